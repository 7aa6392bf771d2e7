/* A ranking says which point of a sweep is the best, as far as its seeds can tell. */
#pragma once

#include "studies/sweep/plan.h"

/* The point's estimate, as loom_front_runners takes it. It is out unless its runs are all sound,
 * and its coverage compares with `fullest`. */
loom_estimate loom_plan_contender(const loom_plan *plan, loom_store *store, guint point,
                                  const char *metric, double fullest);

typedef struct {
    const char *metric;
    GArray *front;    /* of guint: the point with the best mean, and then those that tie with it */
    bool lacks_seeds; /* they tie because one of them is a single draw */
} loom_ranking;

loom_ranking loom_plan_rank(const loom_plan *plan, loom_store *store, const char *metric);
void loom_ranking_clear(loom_ranking *ranking);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(loom_ranking, loom_ranking_clear)

static inline guint loom_ranking_point(const loom_ranking *ranking, guint place) {
    return g_array_index(ranking->front, guint, place);
}

/* "1.5 ms ± 20 us, at a=1" for each of the first that tie, and a last line for any more. */
GPtrArray *loom_ranking_ties(const loom_ranking *ranking, const loom_plan *plan, loom_store *store,
                             guint most);
/* Why they tie, as a sentence without its stop. */
const char *loom_ranking_reason(const loom_ranking *ranking, const loom_plan *plan);

/* For a terminal, and for scripts. */
void loom_ranking_print(const loom_ranking *ranking, const loom_plan *plan, loom_store *store,
                        GString *out);
json_t *loom_ranking_json(const loom_ranking *ranking, const loom_plan *plan, loom_store *store);

/* What speaks against a point's model, such as "does not fit"; or "". */
const char *loom_plan_caveat(const loom_plan *plan, loom_store *store, guint point);
