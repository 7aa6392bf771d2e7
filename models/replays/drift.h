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

double loom_drift_of(const loom_control_change *changes, size_t count);
/* Its rate rises by timers, as DCQCN's does. That can be too slow to measure, and yet go far. */
bool loom_qp_creeps(const loom_qp *qp);

/* As TIMELY's does. With no window, its rate follows every jitter of the round trip. */
static inline bool loom_qp_follows_round_trips(const loom_qp *qp) {
    return qp->config->needs.timestamps && qp->limits.window == LOOM_CC_NO_WINDOW;
}
