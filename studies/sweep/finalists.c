/* This file picks a hybrid sweep's finalists, and compares what the two fidelities make of them. */
#include "studies/sweep/finalists.h"

#include "studies/sweep/ranking.h"
#include "studies/sweep/sweep.h"

#include <math.h>

/* Hybrid fidelity may be a few percent off, so even a clear winner gets rivals. */
enum { LEAST_FINALISTS = 3 };

/* A run that hybrid fidelity left to packets is exact already. */
static bool has_hybrid_runs(const loom_plan *plan, loom_store *store) {
    bool any = false;
    for (guint i = 0; i < plan->runs->len; i++)
        any |= loom_note_is_hybrid(loom_store_note(store, plan->runs->pdata[i]));
    return any;
}

static bool is_among(const GArray *points, guint point) {
    bool found = false;
    for (guint i = 0; i < points->len; i++)
        found |= g_array_index(points, guint, i) == point;
    return found;
}

/* Adds the best of the other points, if any of them competes. */
static bool add_rival(const loom_plan *plan, loom_store *store, const loom_ranking *ranking) {
    double sign = loom_metric_named(ranking->metric)->more_is_better ? -1 : 1, least = INFINITY;
    double fullest =
        loom_plan_coverage(plan, store, loom_ranking_point(ranking, 0), ranking->metric);
    guint best = 0;
    for (guint point = 0; point < plan->points; point++) {
        double own = sign * loom_plan_contender(plan, store, point, ranking->metric, fullest).mean;
        if (own < least && !is_among(ranking->front, point)) {
            least = own;
            best = point;
        }
    }
    if (isfinite(least))
        g_array_append_val(ranking->front, best);
    return isfinite(least);
}

loom_plan *loom_plan_finalists(const loom_plan *plan, loom_store *store) {
    const json_t *points = json_object_get(plan->saved, "points");
    if (!json_object_get(json_array_get(points, 0), "exact_runs") ||
        !loom_sweep_is_whole(plan, store) || !has_hybrid_runs(plan, store))
        return NULL;
    g_auto(loom_ranking) ranking = loom_plan_rank(plan, store, loom_plan_usual_metric(plan, store));
    for (bool more = ranking.front->len > 0; more && ranking.front->len < LEAST_FINALISTS;)
        more = add_rival(plan, store, &ranking);
    json_t *saved = json_copy(plan->saved), *chosen = json_array();
    for (guint i = 0; i < MIN(ranking.front->len, LOOM_MOST_FINALISTS); i++) {
        guint point = loom_ranking_point(&ranking, i);
        json_t *own = json_copy(json_array_get(points, point));
        json_object_set(own, "runs", json_object_get(own, "exact_runs"));
        json_object_set_new(own, "number", json_integer(point));
        json_array_append_new(chosen, own);
    }
    json_object_set_new(saved, "points", chosen);
    return loom_plan_new(saved, store->folder, NULL);
}

loom_grid *loom_finalists_grid(const loom_plan *finalists, const loom_plan *plan, loom_store *store,
                               const char *metric) {
    loom_grid *grid = loom_grid_headed(
        (const char *const[]){"Finalist", "By packets", "At hybrid fidelity", "Its error", NULL});
    for (guint i = 0; i < finalists->points; i++) {
        g_autofree char *name = loom_plan_describe(finalists, i);
        loom_estimate exact = loom_plan_estimate(finalists, store, i, metric);
        loom_estimate hybrid =
            loom_plan_estimate(plan, store, loom_plan_point_number(finalists, i), metric);
        loom_grid_begin_row(grid, NULL);
        loom_grid_add(grid, "%s", name);
        loom_grid_add_estimate(grid, exact, loom_metric_named(metric)->dimension);
        loom_grid_add_estimate(grid, hybrid, loom_metric_named(metric)->dimension);
        const json_t *first =
            loom_store_note(store, loom_plan_run(plan, loom_plan_point_number(finalists, i), 0));
        if (!loom_note_is_hybrid(first))
            loom_grid_add(grid, "%s", "none, as it was left to packets");
        else if (isfinite(hybrid.mean / exact.mean))
            loom_grid_add(grid, "%+.1f%%", 100 * (hybrid.mean / exact.mean - 1));
        else
            loom_grid_add(grid, "%s",
                          loom_note_status(loom_store_note(store, loom_plan_run(finalists, i, 0))));
    }
    return grid;
}
