/* What NCCL sends straight from rank to rank. Its state is the activity's `work`. */
#pragma once

#include "workloads/collectives/nccl/mode.h"

/* An all-to-all, gather, scatter, send or receive. */
void loom_pairs_start(loom_activity *activity, const loom_nccl_mode *mode);
/* An all-gather or a reduce-scatter whose plan is PAT. */
void loom_pairs_start_pat(loom_activity *activity, const loom_nccl_mode *mode,
                          const loom_nccl_plan *plan);
/* Appends what it waits for. */
void loom_pairs_explain(const loom_activity *activity, GString *text);
void loom_pairs_abandon(loom_activity *activity);
