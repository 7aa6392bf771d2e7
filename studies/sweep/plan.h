/* A plan lists a sweep's points, and the runs that each stands for. It is saved as sweep.json. */
#pragma once

#include "analysis/summary/distribution.h"
#include "analysis/summary/metrics.h"
#include "analysis/summary/nics.h"
#include "studies/source.h"
#include "studies/store.h"

typedef struct {
    const char *const *vary; /* the axes as text, up to a NULL */
    int64_t samples;         /* how many Sobol points to take in place of a grid */
    int64_t seeds;           /* runs for each point */
    loom_time time_limit;    /* real time, for each run */
    bool confirms;           /* the best points are run again, packet by packet */
} loom_sweep_config;

/* The scenario's `sweep` group. */
extern const loom_param loom_sweep_params[];

typedef struct {
    const char *name;
    loom_dimension dimension;
    guint axis; /* keys that move together share one */
    bool log;
} loom_sweep_key;

typedef struct {
    json_t *saved;        /* the JSON, which owns all the texts */
    GArray *keys;         /* of loom_sweep_key */
    GPtrArray *runs;      /* of ids: by point, then by seed */
    guint points;         /* how many there are */
    guint seeds;          /* runs for each point */
    bool sampled;         /* the points are Sobol samples, and not a grid */
    loom_time time_limit; /* real time, for each run */
} loom_plan;

/* What is to be run, before anything is written. */
typedef struct loom_design loom_design;

/* `flags` go over the scenario's group: numbers that are not 0, and axes with the same key. */
loom_design *loom_design_new(const loom_source *source, const loom_sweep_config *flags,
                             GPtrArray *warnings, GError **error);
void loom_design_free(loom_design *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_design, loom_design_free)

/* Saves each run's scenario, and returns the plan's JSON. */
json_t *loom_design_lay_out(const loom_design *self, loom_store *store, GError **error);

/* Takes `saved`. */
loom_plan *loom_plan_new(json_t *saved, const char *folder, GError **error);
loom_plan *loom_plan_read(const char *folder, GError **error);
void loom_plan_free(loom_plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_plan, loom_plan_free)

/* Refuses to go on with a plan whose runs would no longer be those that their ids name. One that
 * `is_done` does not need its files any more, but they must not say something else. */
bool loom_plan_check_current(const loom_plan *plan, loom_store *store, bool is_done,
                             GError **error);
/* For showing a sweep as the record that it is: a sentence for each way in which it is out of date.
 */
GPtrArray *loom_plan_caveats(const loom_plan *plan, loom_store *store);

static inline const loom_sweep_key *loom_plan_key(const loom_plan *plan, guint key) {
    return &g_array_index(plan->keys, loom_sweep_key, key);
}

static inline const char *loom_plan_run(const loom_plan *plan, guint point, guint seed) {
    return plan->runs->pdata[point * plan->seeds + seed];
}

/* Its number in the whole sweep, of which the plan may have only the finalists. */
guint loom_plan_point_number(const loom_plan *plan, guint point);
/* The point's ids, by seed. */
const json_t *loom_plan_runs(const loom_plan *plan, guint point);
const char *loom_plan_text(const loom_plan *plan, guint point, guint key);
/* NAN if the value is no quantity. */
double loom_plan_number(const loom_plan *plan, guint point, guint key);
int64_t loom_plan_seed(const loom_plan *plan, guint seed);
/* "a=1, b=2" */
char *loom_plan_describe(const loom_plan *plan, guint point);

/* Over the point's sound runs. */
loom_estimate loom_plan_estimate(const loom_plan *plan, loom_store *store, guint point,
                                 const char *metric);
double loom_plan_coverage(const loom_plan *plan, loom_store *store, guint point,
                          const char *metric);
/* Each is known by the key that decides it, if one does. */
void loom_plan_add_nics(const loom_plan *plan, loom_store *store, loom_nics *nics);
/* The metric that says most about the workload, where the user names none. */
const char *loom_plan_usual_metric(const loom_plan *plan, loom_store *store);
