/* A replay does not move congestion controls on. Their limits can sink for hundreds of rounds
 * before any holds its flow back, and reuse would hide that. This works out a tally's *drift*
 * (sim/tally.h) from what its round did to them. */
#pragma once

#include "models/nic/queue_pair.h"

/* Of one queue pair, over one round. */
typedef struct {
    const loom_qp *qp;
    loom_cc_limits before; /* as the round's first message found them */
    loom_cc_limits after;  /* as its last left them */
    int64_t bytes;         /* of those messages, on the wire */
    double share_of_nic;   /* of what the round had its NIC send */
} loom_control_change;

/* The queue pair's among `changes`, which may be new. `places` takes its address to its place
 * there, plus one. */
loom_control_change *loom_control_change_of(GArray *changes, loom_id_map *places,
                                            const loom_qp *qp);

/* Under real packets, windows swing from round to round even where nothing drifts. */
typedef enum { LOOM_EVERY_WINDOW_COUNTS, LOOM_TREND_OF_WINDOWS_COUNTS } loom_window_rule;

double loom_drift_of(const GArray *changes, loom_window_rule rule);
/* Its rate rises by timers, as DCQCN's does. That can be too slow to measure, and yet go far. */
bool loom_qp_creeps(const loom_qp *qp);

/* As TIMELY's does. With no window, its rate follows every jitter of the round trip. */
static inline bool loom_qp_follows_round_trips(const loom_qp *qp) {
    return qp->config->needs.timestamps && qp->limits.window == LOOM_CC_NO_WINDOW;
}
