/* This file reads a sweep's plan, checks that it is still current, and takes estimates over its
 * seeds. */
#include "studies/sweep/plan.h"

#include "studies/fingerprint.h"

#include <math.h>
#include <string.h>

static const json_t *member_of(const loom_plan *plan, guint point, const char *list, guint index) {
    const json_t *own = json_array_get(json_object_get(plan->saved, "points"), point);
    return json_array_get(json_object_get(own, list), index);
}

static bool list_runs(loom_plan *plan) {
    for (guint point = 0; point < plan->points; point++)
        for (guint seed = 0; seed < plan->seeds; seed++) {
            const char *id = json_string_value(member_of(plan, point, "runs", seed));
            if (!id || !loom_is_fingerprint(id))
                return false;
            g_ptr_array_add(plan->runs, (char *)id);
        }
    return plan->runs->len > 0;
}

loom_plan *loom_plan_new(json_t *saved, const char *folder, GError **error) {
    double time_limit = loom_json_number_at(saved, "time_limit_s");
    g_autoptr(loom_plan) plan = g_new(loom_plan, 1);
    *plan = (loom_plan){.saved = saved,
                        .keys = g_array_new(FALSE, FALSE, sizeof(loom_sweep_key)),
                        .runs = g_ptr_array_new(),
                        .points = (guint)json_array_size(json_object_get(saved, "points")),
                        .seeds = (guint)json_array_size(json_object_get(saved, "seeds")),
                        .sampled = json_is_true(json_object_get(saved, "sampled"))};
    size_t index;
    const json_t *own;
    json_array_foreach (json_object_get(saved, "keys"), index, own) {
        loom_sweep_key key = {loom_json_text_at(own, "name"),
                              loom_dimension_named(loom_json_text_at(own, "unit")),
                              (guint)json_integer_value(json_object_get(own, "axis")),
                              json_is_true(json_object_get(own, "log"))};
        g_array_append_val(plan->keys, key);
    }
    if (time_limit > 0 && time_limit <= loom_seconds(LOOM_HORIZON) && list_runs(plan)) {
        plan->time_limit = llround(time_limit * (double)LOOM_SECOND);
        return g_steal_pointer(&plan);
    }
    g_set_error(error, LOOM_ERROR, LOOM_ERROR_INPUT,
                "%s/sweep.json is damaged: remove it, and run the sweep from its scenario", folder);
    return NULL;
}

loom_plan *loom_plan_read(const char *folder, GError **error) {
    json_t *saved = loom_study_read(folder, "sweep", error);
    return saved ? loom_plan_new(saved, folder, error) : NULL;
}

void loom_plan_free(loom_plan *plan) {
    json_decref(plan->saved);
    g_array_unref(plan->keys);
    g_ptr_array_unref(plan->runs);
    g_free(plan);
}

/* Those of the files that are still there. A trace may be named by the start of its files' names.
 */
static json_t *still_there(json_t *hashes) {
    json_t *kept = json_object(), *hash;
    const char *path;
    json_object_foreach (hashes, path, hash) {
        g_autoptr(GPtrArray) files = loom_files_of_input(path);
        if (files->len > 1 || g_file_test(path, G_FILE_TEST_EXISTS))
            json_object_set(kept, path, hash);
    }
    return kept;
}

static const char *edited_among(loom_store *store, json_t *hashes) {
    g_autoptr(json_t) there = still_there(hashes);
    return g_intern_string(loom_input_monitor_changed(store->monitor, there));
}

bool loom_plan_check_current(const loom_plan *plan, loom_store *store, bool is_done,
                             GError **error) {
    json_t *inputs = json_object_get(plan->saved, "inputs");
    const char *changed =
        is_done ? edited_among(store, inputs) : loom_input_monitor_changed(store->monitor, inputs);
    /* Release 0.1.0 recorded no build. A sweep that it finished is shown, with that caveat. */
    if (!changed && !loom_study_is_of_this_build(plan->saved) &&
        (!is_done || json_object_get(plan->saved, "loomsim_build")))
        changed = "the build of loomsim";
    return !changed || loom_fail(error, LOOM_ERROR_INPUT,
                                 "%s has changed since %s was planned: run the sweep from its "
                                 "scenario again",
                                 changed, store->folder);
}

GPtrArray *loom_plan_caveats(const loom_plan *plan, loom_store *store) {
    g_autoptr(json_t) files = json_object();
    json_object_update(files, json_object_get(plan->saved, "sources"));
    json_object_update(files, json_object_get(plan->saved, "inputs"));
    for (guint i = 0; i < plan->runs->len; i++)
        json_object_update(
            files, json_object_get(loom_store_note(store, plan->runs->pdata[i]), "unnamed_inputs"));
    GPtrArray *caveats = loom_strings_new();
    const char *edited = edited_among(store, files);
    if (edited)
        g_ptr_array_add(caveats, g_strdup_printf("%s has changed: these results are of the file as "
                                                 "it was when the sweep was planned",
                                                 edited));
    if (!loom_study_is_of_this_build(plan->saved))
        g_ptr_array_add(caveats, g_strdup(LOOM_OF_ANOTHER_BUILD));
    return caveats;
}

guint loom_plan_point_number(const loom_plan *plan, guint point) {
    const json_t *number =
        json_object_get(json_array_get(json_object_get(plan->saved, "points"), point), "number");
    return number ? (guint)json_integer_value(number) : point;
}

const json_t *loom_plan_runs(const loom_plan *plan, guint point) {
    return json_object_get(json_array_get(json_object_get(plan->saved, "points"), point), "runs");
}

const char *loom_plan_text(const loom_plan *plan, guint point, guint key) {
    const char *text = json_string_value(member_of(plan, point, "values", key));
    return text ? text : "";
}

double loom_plan_number(const loom_plan *plan, guint point, guint key) {
    const json_t *number = member_of(plan, point, "numbers", key);
    return json_is_number(number) ? json_number_value(number) : NAN;
}

int64_t loom_plan_seed(const loom_plan *plan, guint seed) {
    return json_integer_value(json_array_get(json_object_get(plan->saved, "seeds"), seed));
}

char *loom_plan_describe(const loom_plan *plan, guint point) {
    GString *text = g_string_new(plan->keys->len ? NULL : "the scenario");
    for (guint key = 0; key < plan->keys->len; key++)
        g_string_append_printf(text, "%s%s=%s", key ? ", " : "", loom_plan_key(plan, key)->name,
                               loom_plan_text(plan, point, key));
    return g_string_free(text, FALSE);
}

static GArray *values_of(const loom_plan *plan, loom_store *store, guint point,
                         const char *metric) {
    GArray *values = g_array_new(FALSE, FALSE, sizeof(double));
    for (guint seed = 0; seed < plan->seeds; seed++) {
        const json_t *note = loom_store_note(store, loom_plan_run(plan, point, seed));
        double value = loom_note_metric(note, metric);
        if (loom_note_is_sound(note) && !isnan(value))
            g_array_append_val(values, value);
    }
    return values;
}

loom_estimate loom_plan_estimate(const loom_plan *plan, loom_store *store, guint point,
                                 const char *metric) {
    g_autoptr(GArray) values = values_of(plan, store, point, metric);
    return loom_estimate_of(values);
}

double loom_plan_coverage(const loom_plan *plan, loom_store *store, guint point,
                          const char *metric) {
    double sum = 0;
    for (guint seed = 0; seed < plan->seeds; seed++) {
        const json_t *note = loom_store_note(store, loom_plan_run(plan, point, seed));
        sum += loom_note_is_sound(note)
                   ? loom_metric_coverage(json_object_get(note, "metrics"), metric)
                   : 0;
    }
    return sum / plan->seeds;
}

static const json_t *nic_of(const loom_plan *plan, loom_store *store, guint point) {
    return json_object_get(loom_store_note(store, loom_plan_run(plan, point, 0)), "nic");
}

static bool decides_nic(const loom_plan *plan, loom_store *store, guint key) {
    g_autoptr(GHashTable) nics = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint point = 0; point < plan->points; point++) {
        const char *value = loom_plan_text(plan, point, key);
        const json_t *own = nic_of(plan, store, point), *other = g_hash_table_lookup(nics, value);
        if (own && other && !json_equal(own, other))
            return false;
        if (own)
            g_hash_table_insert(nics, (char *)value, (json_t *)own);
    }
    return true;
}

/* A name such as "swift" speaks for itself, and a number or a truth does not. */
static char *name_value(const loom_plan *plan, guint point, guint key) {
    const char *value = loom_plan_text(plan, point, key);
    return g_regex_match_simple("^(?!true$|false$|auto$)[a-z]", value, G_REGEX_RAW, 0)
               ? g_strdup(value)
               : g_strconcat(loom_plan_key(plan, key)->name, "=", value, NULL);
}

void loom_plan_add_nics(const loom_plan *plan, loom_store *store, loom_nics *nics) {
    guint key = 0;
    while (key < plan->keys->len && !decides_nic(plan, store, key))
        key++;
    for (guint point = 0; point < plan->points; point++) {
        g_autofree char *user =
            key < plan->keys->len ? name_value(plan, point, key) : loom_plan_describe(plan, point);
        if (nic_of(plan, store, point))
            loom_nics_add(nics, nic_of(plan, store, point), user);
    }
}

/* Whether the points train on different numbers of tokens in a step. A shorter step may then only
 * be less work. */
static bool has_unlike_batches(const loom_plan *plan, loom_store *store) {
    double least = INFINITY, most = 0;
    for (guint i = 0; i < plan->runs->len; i++) {
        const json_t *note = loom_store_note(store, plan->runs->pdata[i]);
        double tokens =
            loom_note_metric(note, "tokens_per_s") * loom_note_metric(note, "step_time_s");
        if (!isnan(loom_note_metric(note, "mfu"))) {
            least = fmin(least, tokens);
            most = fmax(most, tokens);
        }
    }
    return most > least + 0.5;
}

const char *loom_plan_usual_metric(const loom_plan *plan, loom_store *store) {
    if (has_unlike_batches(plan, store))
        return "tokens_per_s";
    const json_t *note = NULL;
    for (guint i = 0; i < plan->runs->len && !loom_note_is_sound(note); i++)
        note = loom_store_note(store, plan->runs->pdata[i]);
    return loom_usual_metric(loom_json_text_at(note, "workload"), loom_note_status(note),
                             json_object_get(note, "metrics"));
}
