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

bool loom_plan_check_current(const loom_plan *plan, const char *folder, GError **error) {
    const char *changed =
        strcmp(loom_json_text_at(plan->saved, "loomsim_version"), LOOM_VERSION) != 0
            ? "the version of loomsim"
            : loom_changed_input(json_object_get(plan->saved, "inputs"));
    return !changed || loom_fail(error, LOOM_ERROR_INPUT,
                                 "%s has changed since %s was planned: run the sweep from its "
                                 "scenario again",
                                 changed, folder);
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

double loom_plan_rival_mean(const loom_plan *plan, loom_store *store, guint point,
                            const char *metric, double fullest) {
    g_autoptr(GArray) values = values_of(plan, store, point, metric);
    bool competes = values->len == plan->seeds &&
                    loom_coverage_compares(loom_plan_coverage(plan, store, point, metric), fullest);
    return competes ? loom_estimate_of(values).mean : NAN;
}

int loom_plan_best(const loom_plan *plan, loom_store *store, const char *metric) {
    double sign = loom_metric_named(metric)->more_is_better ? -1 : 1, least = INFINITY;
    int best = -1;
    double fullest = 0;
    for (guint point = 0; point < plan->points; point++)
        fullest = fmax(fullest, loom_plan_coverage(plan, store, point, metric));
    for (guint point = 0; point < plan->points; point++) {
        double cost = sign * loom_plan_rival_mean(plan, store, point, metric, fullest);
        if (cost < least) {
            least = cost;
            best = (int)point;
        }
    }
    return best;
}

/* Then a shorter step may only be less work. */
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
