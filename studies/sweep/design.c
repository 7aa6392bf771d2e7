/* This file turns a sweep's axes into its points: a grid, or Sobol samples. */
#include "studies/axis.h"
#include "studies/fingerprint.h"
#include "studies/sweep/plan.h"

#include <gsl/gsl_qrng.h>
#include <math.h>
#include <string.h>

enum { MOST_RUNS = 100000, MOST_SOBOL_AXES = 40, MOST_INSPECTED = 64 };
enum { USUAL_COUNT = 5, LINEAR_DIGITS = 8, LOG_DIGITS = 4 };

#define LOOM_CONFIG loom_sweep_config
const loom_param loom_sweep_params[] = {
    {LOOM_KEY(vary), .type = LOOM_PARAM_TEXTS, .fallback = "",
     .help = "Axes, each as --vary takes it: \"KEY=A,B,C\" or \"KEY=FROM..TO:COUNT:log\"."},
    {LOOM_KEY(samples), LOOM_RANGE(COUNT, "1", "100000"), .fallback = "",
     .help = "Sobol samples to take, in place of the whole grid."},
    {LOOM_KEY(seeds), LOOM_RANGE(COUNT, "1", "100000"), .fallback = "1",
     .help = "Runs of each point, with seeds that count up from `seed`."},
    {LOOM_KEY(time_limit), LOOM_RANGE(TIME, "1ms", "30d"), .fallback = "1h",
     .help = "Real time after which a run is killed."},
    {0}};

struct loom_design {
    const loom_source *source;
    loom_sweep_config config;
    GPtrArray *axes;      /* of arrays of loom_variable */
    GPtrArray *variables; /* those of all axes, in order */
    GPtrArray *points;    /* of arrays of values */
    json_t *seeds;
};

void loom_design_free(loom_design *self) {
    g_ptr_array_unref(self->axes);
    g_ptr_array_unref(self->variables);
    g_ptr_array_unref(self->points);
    json_decref(self->seeds);
    g_free(self);
}

static bool read_axes(loom_design *self, const loom_setting *list, const char *const *flags,
                      GError **error) {
    guint count = list ? list->children->len : 0;
    if (count > 0 &&
        !loom_setting_at(list, 0)->source) { /* one string, since split at its commas */
        g_autofree char *whole = g_strjoinv(",", (char **)self->config.vary);
        if (!loom_axes_add(self->axes, self->source, whole, list, error))
            return false;
        count = 0;
    }
    for (guint i = 0; i < count; i++)
        if (!loom_axes_add(self->axes, self->source, self->config.vary[i], loom_setting_at(list, i),
                           error))
            return false;
    g_autoptr(GPtrArray) later = loom_arrays_new();
    for (; flags && *flags; flags++) {
        if (!loom_axes_add(later, self->source, *flags, &(loom_setting){.source = "--vary"}, error))
            return false;
        for (int rival; (rival = loom_axes_rival(self->axes, later->pdata[later->len - 1])) >= 0;)
            g_ptr_array_remove_index(self->axes, (guint)rival);
    }
    g_ptr_array_extend_and_steal(self->axes, g_steal_pointer(&later));
    return true;
}

static guint grid_count(const GPtrArray *axis) {
    const loom_variable *first = loom_axis_at(axis, 0);
    if (loom_axis_count(axis))
        return loom_axis_count(axis);
    double span = fabs(loom_measure_of(first->texts->pdata[1], LOOM_UNIT_COUNT) -
                       loom_measure_of(first->texts->pdata[0], LOOM_UNIT_COUNT));
    return first->param->unit == LOOM_UNIT_COUNT && !first->log
               ? (guint)MIN(span + 1, MOST_RUNS + 1)
               : USUAL_COUNT;
}

static char *value_at(const loom_variable *variable, double position, guint count) {
    return loom_variable_at(variable, position, count,
                            variable->log || !count ? LOG_DIGITS : LINEAR_DIGITS);
}

static bool add_seed(loom_design *self, const char *text, int64_t added, GError **error) {
    loom_quantity seed;
    loom_parse_quantity(text, LOOM_UNIT_COUNT, &seed);
    if (seed.whole >= INT64_MAX - added)
        return loom_fail(error, LOOM_ERROR_INPUT, "seed %s leaves no room for more seeds", text);
    json_array_append_new(self->seeds, json_integer(seed.whole + added));
    return true;
}

/* A seed that came twice would pass for a second sample, and narrow the intervals. */
static void add_distinct_seeds(loom_design *self, const loom_variable *variable, guint count) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    for (guint i = 0; i < count; i++) {
        g_autofree char *text = value_at(variable, (i + 0.5) / count, count);
        loom_quantity seed;
        loom_parse_quantity(text, LOOM_UNIT_COUNT, &seed);
        if (g_hash_table_add(seen, g_memdup2(&seed.whole, sizeof seed.whole)))
            add_seed(self, text, 0, NULL);
    }
}

/* An axis of seeds gives each point its runs, and makes no points. */
static bool choose_seeds(loom_design *self, const loom_setting *first, GError **error) {
    for (guint i = 0; i < self->axes->len; i++) {
        const GPtrArray *axis = self->axes->pdata[i];
        for (guint j = 0; j < axis->len; j++) {
            const loom_variable *variable = loom_axis_at(axis, j);
            if (strcmp(variable->key, "seed") != 0)
                continue;
            if (axis->len > 1 || self->config.seeds > 1)
                return loom_fail(error, LOOM_ERROR_INPUT,
                                 "%s: seed: expected it alone, and without `seeds`",
                                 variable->origin);
            add_distinct_seeds(self, variable, grid_count(axis));
            g_ptr_array_remove_index(self->axes, i);
            return true;
        }
    }
    for (int64_t i = 0; i < self->config.seeds; i++)
        if (!add_seed(self, first ? first->text : "1", i, error))
            return false;
    return true;
}

static void add_point(loom_design *self, const double *positions, GHashTable *seen) {
    g_autoptr(GPtrArray) values = loom_strings_new();
    for (guint i = 0; i < self->axes->len; i++) {
        const GPtrArray *axis = self->axes->pdata[i];
        guint count = self->config.samples ? loom_axis_count(axis) : grid_count(axis);
        for (guint j = 0; j < axis->len; j++)
            g_ptr_array_add(values, value_at(loom_axis_at(axis, j), positions[i], count));
    }
    if (g_hash_table_add(seen, loom_join_names(values)))
        g_ptr_array_add(self->points, g_steal_pointer(&values));
}

static bool choose_points(loom_design *self, GError **error) {
    guint axes = self->axes->len;
    double total = 1;
    for (guint i = 0; i < axes; i++)
        total *= grid_count(self->axes->pdata[i]);
    total = self->config.samples ? (double)self->config.samples : total;
    if (total * (double)json_array_size(self->seeds) > MOST_RUNS)
        return loom_fail(error, LOOM_ERROR_INPUT,
                         "that is over %s runs: expected fewer, or --samples in place of the grid",
                         loom_show_count(MOST_RUNS).text);
    if (self->config.samples && (axes == 0 || axes > MOST_SOBOL_AXES))
        return loom_fail(error, LOOM_ERROR_INPUT, "samples: expected 1 to %d axes to sample",
                         MOST_SOBOL_AXES);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree double *positions = g_new0(double, axes + 1);
    gsl_qrng *sobol = self->config.samples ? gsl_qrng_alloc(gsl_qrng_sobol, axes) : NULL;
    for (guint point = 0; point < (guint)total; point++) {
        for (guint i = axes, rest = point; !sobol && i-- > 0;) {
            guint count = grid_count(self->axes->pdata[i]);
            positions[i] = (rest % count + 0.5) / count;
            rest /= count;
        }
        if (sobol)
            gsl_qrng_get(sobol, positions);
        add_point(self, positions, seen);
    }
    gsl_qrng_free(sobol);
    return true;
}

static GPtrArray *assignments_of(const loom_design *self, guint point) {
    const GPtrArray *values = self->points->pdata[point];
    GPtrArray *assignments = loom_strings_new();
    for (guint i = 0; i < values->len; i++)
        g_ptr_array_add(assignments,
                        loom_variable_assign(self->variables->pdata[i], values->pdata[i]));
    return assignments;
}

/* A setting is idle only if it is so at every point. Of many, a spread stands for all. */
static void warn_of_idle_settings(const loom_design *self, GPtrArray *warnings) {
    g_autoptr(GPtrArray) sets = loom_arrays_new();
    guint count = self->points->len;
    for (guint i = 0; i < MIN(count, MOST_INSPECTED); i++) {
        double golden = fmod(i * 0.6180339887, 1);
        g_ptr_array_add(sets,
                        assignments_of(self, count > MOST_INSPECTED ? (guint)(golden * count) : i));
    }
    loom_warn_of_all(self->source, sets, "--vary", warnings);
}

loom_design *loom_design_new(const loom_source *source, const loom_sweep_config *flags,
                             GPtrArray *warnings, GError **error) {
    g_autoptr(loom_design) self = g_new(loom_design, 1);
    *self = (loom_design){source,      {0}, loom_arrays_new(), g_ptr_array_new(), loom_arrays_new(),
                          json_array()};
    g_autoptr(loom_scenario) base = loom_source_load(source, NULL, error);
    loom_setting *group = base ? loom_setting_group(base->root, "sweep") : NULL;
    if (!base || !loom_read(group, loom_sweep_params, &self->config, error) ||
        !read_axes(self, loom_setting_find(group, "vary"), flags->vary, error))
        return NULL;
    self->config = (loom_sweep_config){
        .samples = flags->samples ? flags->samples : self->config.samples,
        .seeds = flags->seeds ? flags->seeds : self->config.seeds,
        .time_limit = flags->time_limit ? flags->time_limit : self->config.time_limit,
        .confirms = flags->confirms};
    if (self->axes->len == 0 && self->config.seeds == 1) {
        g_set_error(error, LOOM_ERROR, LOOM_ERROR_INPUT,
                    "nothing varies: expected --vary KEY=A,B,C, --seeds N, or a sweep group in %s",
                    source->path);
        return NULL;
    }
    if (!choose_seeds(self, loom_setting_find(base->root, "seed"), error) ||
        !choose_points(self, error))
        return NULL;
    for (guint i = 0; i < self->axes->len; i++)
        g_ptr_array_extend(self->variables, self->axes->pdata[i], NULL, NULL);
    for (guint i = 0; self->config.confirms && i < self->variables->len; i++)
        if (g_str_equal(((const loom_variable *)self->variables->pdata[i])->key, "fidelity")) {
            g_set_error(error, LOOM_ERROR, LOOM_ERROR_INPUT,
                        "--hybrid chooses the fidelity: expected either it or an axis of fidelity");
            return NULL;
        }
    if (self->points->len < self->config.samples)
        g_ptr_array_add(warnings,
                        g_strdup_printf("only %u of the samples differ", self->points->len));
    warn_of_idle_settings(self, warnings);
    return g_steal_pointer(&self);
}

static bool is_quantity(const loom_variable *variable) {
    return variable->param && variable->param->type == LOOM_PARAM_QUANTITY;
}

static json_t *describe_keys(const loom_design *self) {
    json_t *keys = json_array();
    for (guint i = 0; i < self->axes->len; i++) {
        const GPtrArray *axis = self->axes->pdata[i];
        for (guint j = 0; j < axis->len; j++) {
            const loom_variable *own = loom_axis_at(axis, j);
            loom_dimension dimension =
                is_quantity(own) ? loom_dimension_of_unit(own->param->unit) : LOOM_PLAIN;
            json_array_append_new(keys, json_pack("{ss ss si sb}", "name", own->key, "unit",
                                                  loom_dimension_name(dimension), "axis", (int)i,
                                                  "log", own->log));
        }
    }
    return keys;
}

/* Gives the point a list of that name, with a run for each seed. */
static bool add_runs(const loom_design *self, loom_setting *root, loom_store *store, json_t *point,
                     const char *name, GError **error) {
    json_t *runs = json_array();
    json_object_set_new(point, name, runs);
    for (size_t i = 0; i < json_array_size(self->seeds); i++) {
        loom_set_seed(root, json_integer_value(json_array_get(self->seeds, i)));
        g_autofree char *id = loom_store_add(store, root, error);
        if (!id)
            return false;
        json_array_append_new(runs, json_string(id));
    }
    return true;
}

static bool lay_out_point(const loom_design *self, guint point, loom_store *store, json_t *points,
                          GError **error) {
    const GPtrArray *values = self->points->pdata[point];
    json_t *texts = json_array(), *numbers = json_array();
    json_t *saved = json_pack("{so so}", "values", texts, "numbers", numbers);
    json_array_append_new(points, saved);
    for (guint i = 0; i < values->len; i++) {
        const loom_variable *own = self->variables->pdata[i];
        json_array_append_new(texts, loom_json_text(values->pdata[i]));
        json_array_append_new(
            numbers,
            loom_json_number(is_quantity(own) ? loom_measure_of(values->pdata[i], own->param->unit)
                                              : NAN));
    }
    g_autoptr(GPtrArray) assignments = assignments_of(self, point);
    g_autoptr(loom_scenario) scenario = loom_source_load(self->source, assignments, error);
    if (!scenario || !add_runs(self, scenario->root, store, saved, "runs", error))
        return false;
    if (!self->config.confirms)
        return true;
    loom_settings_make_exact(scenario->root);
    return add_runs(self, scenario->root, store, saved, "exact_runs", error);
}

static void hash_sources(const loom_setting *setting, json_t *hashes) {
    if (setting->source && g_file_test(setting->source, G_FILE_TEST_IS_REGULAR)) {
        g_autofree char *path = g_canonicalize_filename(setting->source, NULL);
        g_autofree char *hash = json_object_get(hashes, path) ? NULL : loom_hash_input(path);
        if (hash)
            json_object_set_new(hashes, path, json_string(hash));
    }
    for (guint i = 0; i < setting->children->len; i++)
        hash_sources(loom_setting_at(setting, i), hashes);
}

/* The files that the settings came from. The runs have copies of those, and do not read them. */
static json_t *describe_sources(const loom_design *self) {
    g_autoptr(loom_scenario) base = loom_source_load(self->source, NULL, NULL);
    json_t *hashes = json_object();
    if (base)
        hash_sources(base->root, hashes);
    return hashes;
}

json_t *loom_design_lay_out(const loom_design *self, loom_store *store, GError **error) {
    g_autoptr(json_t) points = json_array();
    for (guint i = 0; i < self->points->len; i++)
        if (!lay_out_point(self, i, store, points, error))
            return NULL;
    g_autofree char *name = g_path_get_basename(self->source->path);
    json_t *plan = loom_study_new("sweep");
    json_object_update_new(
        plan,
        json_pack("{so sb sf so sO sO so sO}", "scenario", loom_json_text(name), "sampled",
                  self->config.samples > 0, "time_limit_s", loom_seconds(self->config.time_limit),
                  "keys", describe_keys(self), "seeds", self->seeds, "inputs", store->inputs,
                  "sources", describe_sources(self), "points", points));
    return plan;
}
