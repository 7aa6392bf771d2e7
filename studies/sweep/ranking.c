/* This file ranks a sweep's points, and says which of them tie for the best. */
#include "studies/sweep/ranking.h"

#include "analysis/chance.h"

#include <math.h>

enum { MOST_TIES_PRINTED = 8 };

loom_estimate loom_plan_contender(const loom_plan *plan, loom_store *store, guint point,
                                  const char *metric, double fullest) {
    bool competes = loom_coverage_compares(loom_plan_coverage(plan, store, point, metric), fullest);
    for (guint seed = 0; seed < plan->seeds; seed++) {
        const json_t *note = loom_store_note(store, loom_plan_run(plan, point, seed));
        competes &= loom_note_is_sound(note) && !isnan(loom_note_metric(note, metric));
    }
    return competes
               ? loom_bound_by_chance(loom_plan_estimate(plan, store, point, metric),
                                      loom_store_has_chance(store, loom_plan_run(plan, point, 0)))
               : (loom_estimate){NAN, NAN};
}

loom_ranking loom_plan_rank(const loom_plan *plan, loom_store *store, const char *metric) {
    double fullest = 0;
    for (guint point = 0; point < plan->points; point++)
        fullest = fmax(fullest, loom_plan_coverage(plan, store, point, metric));
    g_autofree loom_estimate *all = g_new0(loom_estimate, plan->points);
    for (guint point = 0; point < plan->points; point++)
        all[point] = loom_plan_contender(plan, store, point, metric, fullest);
    loom_ranking ranking = {
        metric, loom_front_runners(all, plan->points, loom_metric_named(metric)->more_is_better),
        false};
    for (guint i = 0; ranking.front->len > 1 && i < ranking.front->len; i++)
        ranking.lacks_seeds |= isinf(all[loom_ranking_point(&ranking, i)].margin) != 0;
    return ranking;
}

void loom_ranking_clear(loom_ranking *ranking) {
    g_array_unref(ranking->front);
}

const char *loom_plan_caveat(const loom_plan *plan, loom_store *store, guint point) {
    if (loom_plan_estimate(plan, store, point, "fits").mean == 0)
        return "does not fit";
    return loom_plan_estimate(plan, store, point, "like_measured").mean < 1
               ? "is outside what was measured"
               : "";
}

GPtrArray *loom_ranking_ties(const loom_ranking *ranking, const loom_plan *plan, loom_store *store,
                             guint most) {
    GPtrArray *lines = loom_strings_new();
    for (guint i = 0; i < MIN(ranking->front->len, most); i++) {
        guint point = loom_ranking_point(ranking, i);
        g_autofree char *name = loom_plan_describe(plan, point);
        g_autofree char *value =
            loom_show_estimate(loom_plan_estimate(plan, store, point, ranking->metric),
                               loom_metric_named(ranking->metric)->dimension);
        const char *caveat = loom_plan_caveat(plan, store, point);
        g_ptr_array_add(lines, g_strdup_printf("%s, at %s%s%s", value, name,
                                               *caveat ? "; but it " : "", caveat));
    }
    if (ranking->front->len > most)
        g_ptr_array_add(lines, g_strdup_printf("and %u more", ranking->front->len - most));
    return lines;
}

const char *loom_ranking_reason(const loom_ranking *ranking, const loom_plan *plan) {
    if (ranking->lacks_seeds)
        return "Chance plays a part, and one seed cannot tell them apart; try --seeds 5";
    return plan->seeds > 1 ? "Their 95% intervals meet that of the first" : "They are equal";
}

void loom_ranking_print(const loom_ranking *ranking, const loom_plan *plan, loom_store *store,
                        GString *out) {
    g_autoptr(GPtrArray) lines = loom_ranking_ties(ranking, plan, store, MOST_TIES_PRINTED);
    if (lines->len == 1 && plan->points > 1)
        g_string_append_printf(out, "Best %s: %s\n", ranking->metric, (char *)lines->pdata[0]);
    if (lines->len < 2)
        return;
    g_string_append_printf(out, "%u points %s on %s. %s\n", ranking->front->len,
                           ranking->lacks_seeds ? "are not ranked" : "tie", ranking->metric,
                           loom_ranking_reason(ranking, plan));
    for (guint i = 0; i < lines->len; i++)
        g_string_append_printf(out, "  %s\n", (char *)lines->pdata[i]);
}

static json_t *describe_point(const loom_plan *plan, loom_store *store, guint point,
                              const char *metric) {
    loom_estimate estimate = loom_plan_estimate(plan, store, point, metric);
    json_t *values = json_object();
    for (guint key = 0; key < plan->keys->len; key++)
        json_object_set_new(values, loom_plan_key(plan, key)->name,
                            json_string(loom_plan_text(plan, point, key)));
    return json_pack("{so so so sO?}", "values", values, "mean", loom_json_number(estimate.mean),
                     "ci95", loom_json_number(estimate.margin), "nic",
                     json_object_get(loom_store_note(store, loom_plan_run(plan, point, 0)), "nic"));
}

json_t *loom_ranking_json(const loom_ranking *ranking, const loom_plan *plan, loom_store *store) {
    json_t *tied = json_array(), *points = json_array();
    for (guint i = 0; ranking->front->len > 1 && i < ranking->front->len; i++)
        json_array_append_new(tied, json_integer(loom_ranking_point(ranking, i)));
    for (guint point = 0; point < plan->points; point++)
        json_array_append_new(points, describe_point(plan, store, point, ranking->metric));
    return json_pack("{ss si so? so so}", "metric", ranking->metric, "seeds", (int)plan->seeds,
                     "best",
                     ranking->front->len == 1 ? json_integer(loom_ranking_point(ranking, 0)) : NULL,
                     "tied", tied, "points", points);
}
