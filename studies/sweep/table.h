/* These functions show what a sweep has come to so far. */
#pragma once

#include "analysis/grid.h"
#include "studies/sweep/plan.h"

/* results.csv, with a row for each run, and summary.csv, with one for each point. Any
 * finalists' exact runs are in finalists.csv. */
bool loom_sweep_write_tables(const loom_plan *plan, loom_store *store, GError **error);

guint loom_sweep_count(const loom_plan *plan, loom_store *store, const char *status);
/* "198 completed, 2 invalid" */
char *loom_sweep_statuses(const loom_plan *plan, loom_store *store);
/* The first points, with the chief metrics after `first`. */
loom_grid *loom_sweep_grid(const loom_plan *plan, loom_store *store, const char *first, guint most);
/* A line for each different reason that a run gave for not finishing. */
GPtrArray *loom_sweep_troubles(const loom_plan *plan, loom_store *store, guint most);
/* For a terminal, and for scripts. */
char *loom_sweep_text(const loom_plan *plan, loom_store *store);
char *loom_sweep_json(const loom_plan *plan, loom_store *store);

/* Sets the error that runs which did not end well call for. */
bool loom_sweep_conclude(const loom_plan *plan, loom_store *store, GError **error);
