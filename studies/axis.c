/* This file parses the values that a study gives its keys, checks them, and picks values from
 * ranges. */
#include "studies/axis.h"

#include "scenario/preset.h"

#include <math.h>
#include <string.h>

enum { MOST_VALUES = 100000 };

static void free_variable(void *data) {
    loom_variable *variable = data;
    g_ptr_array_unref(variable->texts);
    g_free(variable->key);
    g_free(variable);
}

/* Splits at the separators that stand outside brackets and quotes. */
static GPtrArray *split(const char *text, const char *separator) {
    GPtrArray *parts = loom_strings_new();
    bool quoted = false;
    int depth = 0;
    for (const char *c = text;; c++) {
        if (!*c || (!quoted && depth == 0 && c >= text && g_str_has_prefix(c, separator))) {
            g_ptr_array_add(parts, g_strstrip(g_strndup(text, (size_t)MAX(c - text, 0))));
            if (!*c)
                return parts;
            text = c + strlen(separator);
        } else if (quoted && *c == '\\' && c[1]) {
            c++;
        } else if (*c == '"') {
            quoted = !quoted;
        } else if (!quoted) {
            depth += (strchr("{([", *c) != NULL) - (strchr("})]", *c) != NULL);
        }
    }
}

static bool refuse(const loom_variable *variable, GError **error, const char *reason) {
    return loom_fail(error, LOOM_ERROR_INPUT, "%s: %s: %s", variable->origin, variable->key,
                     reason);
}

static double end_of(const loom_variable *variable, guint which) {
    loom_quantity value;
    return loom_parse_quantity(variable->texts->pdata[which], variable->param->unit, &value)
               ? loom_quantity_value(value, variable->param->unit)
               : NAN;
}

static bool parse_range(loom_variable *variable, const char *text, GError **error) {
    g_autoptr(GPtrArray) parts = split(text, ":");
    variable->is_range = true;
    g_ptr_array_extend_and_steal(variable->texts, split(parts->pdata[0], ".."));
    for (guint i = 1; i < parts->len; i++) {
        guint64 count;
        if (strcmp(parts->pdata[i], "log") == 0)
            variable->log = true;
        else if (!variable->count &&
                 g_ascii_string_to_unsigned(parts->pdata[i], 10, 2, MOST_VALUES, &count, NULL))
            variable->count = (guint)count;
        else
            return refuse(variable, error,
                          "expected FROM..TO, then :COUNT (2 to 100000 values), :log or both");
    }
    if (variable->texts->len != 2 || strchr(text, ',') || strstr(text, "..."))
        return refuse(variable, error, "expected a list A,B,C or one range FROM..TO");
    if (!isfinite(end_of(variable, 0) + end_of(variable, 1))) {
        g_autofree char *reason = g_strdup_printf("expected each end of %s to be %s", text,
                                                  loom_unit_expectation(variable->param->unit));
        return refuse(variable, error, reason);
    }
    return !variable->log || (end_of(variable, 0) > 0 && end_of(variable, 1) > 0) ||
           refuse(variable, error, "expected a log range to be above 0");
}

/* --set takes a path from the working folder, but a scenario means its own. */
static void anchor_paths(const loom_variable *variable, const char *folder) {
    const loom_param *param = variable->param;
    bool is_preset = param == loom_preset_params;
    if (!param || (!is_preset && param->type != LOOM_PARAM_PATH && param->type != LOOM_PARAM_PATHS))
        return;
    for (guint i = 0; i < variable->texts->len; i++) {
        char *text = variable->texts->pdata[i];
        g_autofree char *built_in = is_preset ? loom_preset_text(text) : NULL;
        if (built_in || loom_param_named(param, text) >= 0 || strchr("/([\"", *text))
            continue;
        variable->texts->pdata[i] = g_build_filename(folder, text, NULL);
        g_free(text);
    }
}

static bool parse_variable(const loom_schema *schema, const char *text,
                           const loom_setting *written_at, GPtrArray *axis, GError **error) {
    g_auto(GStrv) sides = g_strsplit(text, "=", 2);
    if (g_strv_length(sides) != 2 || !*g_strstrip(sides[0]) || !g_utf8_validate(text, -1, NULL))
        return loom_refuse(error, written_at,
                           "expected KEY=A,B,C or KEY=FROM..TO[:COUNT][:log]; got \"%s\"", text);
    g_autofree char *origin = written_at->line
                                  ? g_strdup_printf("%s:%u", written_at->source, written_at->line)
                                  : g_strdup(written_at->source);
    loom_variable *variable = g_new(loom_variable, 1);
    *variable = (loom_variable){.key = g_strdup(sides[0]),
                                .param = loom_schema_param(schema, sides[0]),
                                .texts = loom_strings_new(),
                                .origin = g_intern_string(origin)};
    g_ptr_array_add(axis, variable);
    if (g_regex_match_simple("^(sweep|audit|plugins)\\b", variable->key, G_REGEX_RAW, 0))
        return refuse(variable, error, "this key cannot be varied");
    if (variable->param && variable->param->type == LOOM_PARAM_QUANTITY && strstr(sides[1], ".."))
        return parse_range(variable, g_strstrip(sides[1]), error);
    g_ptr_array_extend_and_steal(variable->texts, split(sides[1], ","));
    variable->count = variable->texts->len;
    if (g_ptr_array_find_with_equal_func(variable->texts, "", g_str_equal, NULL))
        return refuse(variable, error, "expected a value on each side of every comma");
    if (written_at->folder && strcmp(written_at->folder, ".") != 0)
        anchor_paths(variable, written_at->folder);
    return true;
}

guint loom_axis_count(const GPtrArray *axis) {
    guint count = 0;
    for (guint i = 0; i < axis->len; i++)
        count = MAX(count, loom_axis_at(axis, i)->count);
    return count;
}

static GPtrArray *parse_axis(const loom_schema *schema, const char *text,
                             const loom_setting *written_at, GError **error) {
    g_autoptr(GPtrArray) axis = g_ptr_array_new_with_free_func(free_variable);
    g_autoptr(GPtrArray) parts = split(text, " with ");
    for (guint i = 0; i < parts->len; i++)
        if (!parse_variable(schema, parts->pdata[i], written_at, axis, error))
            return NULL;
    for (guint i = 0; i < axis->len; i++) {
        const loom_variable *variable = loom_axis_at(axis, i);
        if (variable->count == 0 || variable->count == loom_axis_count(axis))
            continue;
        g_autofree char *reason =
            g_strdup_printf("expected %u values, like the keys that it moves with; got %u",
                            loom_axis_count(axis), variable->count);
        refuse(variable, error, reason);
        return NULL;
    }
    return g_steal_pointer(&axis);
}

char *loom_variable_assign(const loom_variable *variable, const char *value) {
    return g_strconcat(variable->key, "=", value, NULL);
}

static bool check_axis(const GPtrArray *axis, const loom_source *source, GError **error) {
    for (guint i = 0; i < axis->len; i++) {
        const loom_variable *variable = loom_axis_at(axis, i);
        for (guint j = 0; j < variable->texts->len; j++) {
            g_autoptr(GPtrArray) assignments = loom_strings_new();
            g_ptr_array_add(assignments, loom_variable_assign(variable, variable->texts->pdata[j]));
            g_autoptr(GError) problem = NULL;
            g_autoptr(loom_scenario) scenario = loom_source_load(source, assignments, &problem);
            if (scenario)
                continue;
            loom_set_input_error(error, loom_reblamed(problem->message, variable->origin));
            return false;
        }
    }
    return true;
}

int loom_axes_rival(const GPtrArray *axes, const GPtrArray *axis) {
    for (guint i = 0; i < axes->len; i++) {
        const GPtrArray *other = axes->pdata[i];
        for (guint j = 0; j < other->len * axis->len; j++) {
            const loom_variable *a = other->pdata[j / axis->len], *b = axis->pdata[j % axis->len];
            if (a != b && strcmp(a->key, b->key) == 0)
                return (int)i;
        }
    }
    return -1;
}

bool loom_axes_add(GPtrArray *axes, const loom_source *source, const char *text,
                   const loom_setting *written_at, GError **error) {
    GPtrArray *axis = parse_axis(source->schema, text, written_at, error);
    if (!axis)
        return false;
    g_ptr_array_add(axes, axis);
    return (loom_axes_rival(axes, axis) < 0 ||
            loom_refuse(error, written_at, "%s: expected each key only once", text)) &&
           check_axis(axis, source, error);
}

char *loom_variable_at(const loom_variable *variable, double position, guint count, int digits) {
    guint index = MIN((guint)(position * count), count - 1);
    if (!variable->is_range)
        return g_strdup(variable->texts->pdata[index]);
    loom_unit unit = variable->param->unit;
    double from = end_of(variable, 0), to = end_of(variable, 1);
    double along = count > 1 ? (double)index / (count - 1) : position;
    double value = variable->log ? from * pow(to / from, along) : from + (to - from) * along;
    loom_shown written = loom_write_quantity(value, unit, digits);
    loom_quantity rounded;
    loom_parse_quantity(written.text, unit, &rounded);
    value = loom_quantity_value(rounded, unit);
    bool inside = along > 0 && along < 1 && value > MIN(from, to) && value < MAX(from, to);
    return g_strdup(inside ? written.text : variable->texts->pdata[along > 0.5]);
}

static bool is_from_command_line(const loom_source *source, const char *warning) {
    for (const char *const *own = source->assignments; own && *own; own++) {
        g_autofree char *opening = g_strdup_printf("--set: %.*s", (int)strcspn(*own, "= "), *own);
        if (g_str_has_prefix(warning, opening))
            return true;
    }
    return false;
}

void loom_warn_of_all(const loom_source *source, const GPtrArray *sets, const char *flag,
                      GPtrArray *warnings) {
    g_autoptr(GPtrArray) common = NULL;
    for (guint i = 0; i < sets->len && (!common || common->len > 0); i++) {
        g_autoptr(loom_scenario) scenario = loom_source_load(source, sets->pdata[i], NULL);
        g_autoptr(loom_facts) facts = scenario ? loom_source_inspect(source, scenario, NULL) : NULL;
        if (facts && !common)
            common = g_ptr_array_ref(scenario->warnings);
        for (guint j = facts ? common->len : 0; j-- > 0;)
            if (!g_ptr_array_find_with_equal_func(scenario->warnings, common->pdata[j], g_str_equal,
                                                  NULL))
                g_ptr_array_remove_index(common, j);
    }
    g_autoptr(GPtrArray) blamed = loom_strings_new();
    for (guint i = 0; common && i < common->len; i++)
        g_ptr_array_add(
            blamed, loom_reblamed(common->pdata[i],
                                  is_from_command_line(source, common->pdata[i]) ? "--set" : flag));
    loom_gather_warnings(warnings, blamed);
}
