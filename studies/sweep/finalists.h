/* A sweep with --hybrid runs every point at hybrid fidelity, and then its best few, the
 * *finalists*, packet by packet. Their runs make a small plan of their own. */
#pragma once

#include "analysis/grid.h"
#include "studies/sweep/plan.h"

enum { LOOM_MOST_FINALISTS = 5 };

/* NULL if there is nothing to confirm, or not yet. */
loom_plan *loom_plan_finalists(const loom_plan *plan, loom_store *store);

/* Each one's value of the metric at both fidelities. */
loom_grid *loom_finalists_grid(const loom_plan *finalists, const loom_plan *plan, loom_store *store,
                               const char *metric);
