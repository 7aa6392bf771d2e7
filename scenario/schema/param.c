/* Reads settings into C structs, by their parameters' rows. */
#include "scenario/schema/param.h"

#include "scenario/syntax.h"

#include <stdlib.h>
#include <string.h>

GPtrArray *loom_param_choices(const loom_param *param) {
    GPtrArray *names = g_ptr_array_new();
    for (const char *const *choice = param->choices; choice && *choice; choice++)
        g_ptr_array_add(names, (char *)*choice);
    for (const loom_alternative *const *member = param->family; member && *member; member++)
        g_ptr_array_add(names, (char *)(*member)->name);
    return names;
}

const char *loom_param_keyword(const loom_param *param) {
    return g_strcmp0(param->fallback, "auto") == 0 ? "auto" : param->keyword;
}

/* So that web_search, web-search and WebSearch are one name. */
static bool is_spelling_of(const char *text, const char *name) {
    for (;; text++, name++) {
        text += strspn(text, "_- ");
        name += strspn(name, "_- ");
        if (!*name || g_ascii_tolower(*text) != *name)
            return !*name && !*text;
    }
}

int loom_param_named(const loom_param *param, const char *text) {
    for (int i = 0; param->choices && param->choices[i]; i++)
        if (is_spelling_of(text, param->choices[i]))
            return i;
    return -1;
}

static bool is_below(loom_unit unit, loom_quantity a, loom_quantity b) {
    return unit == LOOM_UNIT_RATIO ? a.ratio < b.ratio : a.whole < b.whole;
}

bool loom_parse_quantity_of(const loom_param *param, loom_setting *setting, void *field,
                            GError **error) {
    const char *keyword = loom_param_keyword(param), *text = setting->text;
    loom_quantity value, min, max;
    if (keyword && g_ascii_strcasecmp(text, keyword) == 0) {
        *(loom_quantity *)field = param->unit == LOOM_UNIT_RATIO
                                      ? (loom_quantity){.ratio = LOOM_AUTO}
                                      : (loom_quantity){.whole = LOOM_AUTO};
        return true;
    }
    const char *help = param->help ? param->help : "";
    if (!loom_parse_quantity(text, param->unit, &value))
        return loom_refuse(error, setting, "expected %s%s%s; got \"%s\"%s%s",
                           loom_unit_expectation(param->unit), keyword ? ", or " : "",
                           keyword ? keyword : "", text, *help ? ". " : "", help);
    if (!loom_parse_quantity(param->min, param->unit, &min) ||
        !loom_parse_quantity(param->max, param->unit, &max))
        g_error("the range of %s is malformed", param->name);
    if (is_below(param->unit, value, min) || is_below(param->unit, max, value))
        return loom_refuse(error, setting, "%s is out of range: expected %s to %s", text,
                           param->min, param->max);
    if (param->unit == LOOM_UNIT_RATIO)
        *(double *)field = value.ratio;
    else
        *(int64_t *)field = value.whole;
    setting->bare = !text[strspn(text, "0123456789.")];
    return true;
}

static void rewrite(loom_setting *setting, char *text) {
    g_free(setting->text);
    setting->text = text;
}

static bool parse_choice(const GPtrArray *names, loom_setting *setting, int *index,
                         GError **error) {
    for (guint i = 0; i < names->len; i++)
        if (g_ascii_strcasecmp(names->pdata[i], setting->text) == 0) {
            rewrite(setting, g_strdup(names->pdata[i]));
            *index = (int)i;
            return true;
        }
    g_autofree char *all = loom_join_names(names), *hint = loom_hint(setting->text, names);
    return loom_refuse(error, setting, "unknown value \"%s\"%s Choices: %s", setting->text, hint,
                       all);
}

static bool parse_flag(loom_setting *setting, bool *flag, GError **error) {
    *flag = g_ascii_strcasecmp(setting->text, "true") == 0;
    if (!*flag && g_ascii_strcasecmp(setting->text, "false") != 0)
        return loom_refuse(error, setting, "expected true or false; got \"%s\"", setting->text);
    rewrite(setting, g_strdup(*flag ? "true" : "false"));
    setting->bare = true;
    return true;
}

static bool parse_text(const loom_param *param, loom_setting *setting, const char **text,
                       GError **error) {
    if (!*setting->text || strpbrk(setting->text, "\r\n") ||
        !g_utf8_validate(setting->text, -1, NULL))
        return loom_refuse(error, setting, "expected one line of text");
    /* Absolute, so that the saved scenario runs from any folder. */
    setting->is_path = (param->type == LOOM_PARAM_PATHS || param->type == LOOM_PARAM_PATH) &&
                       loom_param_named(param, setting->text) < 0;
    if (setting->is_path && !g_path_is_absolute(setting->text)) {
        g_autofree char *folder = realpath(setting->folder, NULL); /* ".." must follow links */
        rewrite(setting, g_canonicalize_filename(setting->text, folder));
    }
    *text = setting->text;
    return true;
}

/* Where a list is expected, one value is a list of its comma-separated parts. */
static void split_into_list(loom_setting *setting) {
    g_auto(GStrv) parts = g_strsplit(setting->text, ",", 0);
    rewrite(setting, NULL);
    setting->form = LOOM_LIST;
    for (char **part = parts; *part; part++)
        loom_setting_put(setting, loom_setting_new(LOOM_VALUE, NULL, g_strstrip(*part)))->folder =
            setting->folder;
}

static bool parse_list(const loom_param *param, loom_setting *list, void *field, GError **error) {
    if (list->form == LOOM_VALUE)
        split_into_list(list);
    if (list->form != LOOM_LIST)
        return loom_refuse(error, list, "expected a list in [ ]");
    guint count = list->children->len;
    if (!list->parsed)
        list->parsed = g_new0(int64_t, count + 1);
    int64_t *numbers = list->parsed;
    const char **texts = list->parsed;
    for (guint i = 0; i < count; i++) {
        loom_setting *item = loom_setting_at(list, i);
        if (item->form != LOOM_VALUE)
            return loom_refuse(error, item, "expected a single value");
        if (param->type == LOOM_PARAM_NUMBERS
                ? !loom_parse_quantity_of(param, item, &numbers[i], error)
                : !parse_text(param, item, &texts[i], error))
            return false;
    }
    if (param->type == LOOM_PARAM_NUMBERS)
        *(loom_numbers *)field = (loom_numbers){numbers, count};
    else
        *(const char ***)field = texts;
    return true;
}

static bool parse_groups(loom_setting *list, loom_setting **field, GError **error) {
    bool well_formed = list->form != LOOM_VALUE;
    for (guint i = 0; list->form == LOOM_LIST && i < list->children->len; i++)
        well_formed &= loom_setting_at(list, i)->form == LOOM_GROUP;
    *field = list;
    return well_formed ||
           loom_refuse(error, list, "expected a group { ... } or a list of groups ({ ... }, ...)");
}

static bool parse(const loom_param *param, loom_setting *setting, void *field, GError **error) {
    if (param->type == LOOM_PARAM_GROUPS)
        return parse_groups(setting, field, error);
    if (param->type == LOOM_PARAM_NUMBERS || param->type == LOOM_PARAM_TEXTS ||
        param->type == LOOM_PARAM_PATHS)
        return parse_list(param, setting, field, error);
    if (setting->form != LOOM_VALUE)
        return loom_refuse(error, setting, "expected a single value");
    if (param->type == LOOM_PARAM_QUANTITY)
        return loom_parse_quantity_of(param, setting, field, error);
    if (param->type == LOOM_PARAM_FLAG)
        return parse_flag(setting, field, error);
    if (param->type != LOOM_PARAM_CHOICE)
        return parse_text(param, setting, field, error);
    g_autoptr(GPtrArray) names = loom_param_choices(param);
    return parse_choice(names, setting, field, error);
}

bool loom_param_accepts(const loom_param *param, loom_setting *setting, GError **error) {
    max_align_t field[2];
    return parse(param, setting, field, error);
}

loom_setting *loom_param_default(const loom_param *param, const char *name) {
    if (strchr("([", *param->fallback))
        return loom_parse_value(name, param->fallback, NULL, NULL);
    return loom_setting_new(LOOM_VALUE, name, param->fallback);
}

loom_setting *loom_layers_find(loom_layers layers, const char *path) {
    loom_setting *found = NULL;
    for (size_t i = layers.count; !found && i > 0; i--)
        found = loom_setting_find(layers.groups[i - 1], path);
    return found;
}

bool loom_condition_holds(const char *condition, const loom_setting *subject) {
    g_auto(GStrv) words = g_strsplit(condition, " ", 3);
    bool is_equal = subject && subject->text && g_ascii_strcasecmp(subject->text, words[2]) == 0;
    return is_equal == (words[1][0] == '=');
}

static bool applies(loom_layers layers, const loom_param *param) {
    if (!param->only_if)
        return true;
    g_auto(GStrv) conditions = g_strsplit(param->only_if, " and ", 0);
    bool all = true;
    for (char **condition = conditions; *condition; condition++) {
        g_autofree char *key = g_strndup(*condition, strcspn(*condition, " "));
        all &= loom_condition_holds(*condition, loom_layers_find(layers, key));
    }
    return all;
}

bool loom_read_layers(loom_layers layers, const loom_param *params, void *config, GError **error) {
    for (const loom_param *param = params; param->name; param++) {
        loom_setting *setting = loom_layers_find(layers, param->name);
        if (param->idle)
            continue;
        if (!setting && !param->fallback)
            return loom_refuse(error, layers.groups[0], "expected the key %s. %s", param->name,
                               param->help ? param->help : "");
        if (!setting && !*param->fallback)
            continue;
        if (!setting)
            setting =
                loom_setting_place(layers.groups[0], param->name, loom_param_default(param, NULL));
        if (!parse(param, setting, (char *)config + param->offset, error))
            return false;
        setting->used |= applies(layers, param);
        setting->needs = param->needs;
    }
    return true;
}

bool loom_read(loom_setting *group, const loom_param *params, void *config, GError **error) {
    return loom_read_layers((loom_layers){&group, 1}, params, config, error);
}

void *loom_read_alternative(loom_layers layers, const loom_alternative *alternative,
                            GError **error) {
    g_autofree void *config = g_malloc0(MAX(alternative->config_size, 1));
    if (alternative->params && !loom_read_layers(layers, alternative->params, config, error))
        return NULL;
    return g_steal_pointer(&config);
}

void *loom_read_grouped(loom_layers layers, const char *name, const loom_alternative *alternative,
                        GError **error) {
    g_autofree loom_setting **groups = g_new(loom_setting *, layers.count);
    groups[0] = loom_setting_group(layers.groups[0], name);
    for (size_t i = 1; i < layers.count; i++)
        groups[i] = loom_setting_find(layers.groups[i], name);
    return loom_read_alternative((loom_layers){groups, layers.count}, alternative, error);
}
