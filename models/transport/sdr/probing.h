/* What an SDR sender knows of which chunks have had their chance to arrive. A timer or a NACK may
 * fire while a chunk only waits in a queue, so it goes again only once something that was sent
 * after it has been answered: a later chunk, or a loss probe. */
#pragma once

#include "models/nic/transport.h"

typedef struct {
    loom_time passed;     /* what was sent by then has arrived, or is lost */
    loom_time echoed;     /* what `passed` becomes at settles_at */
    loom_time settles_at; /* when no slower path can still hold what was sent by `echoed` */
    loom_time probed_at;  /* the latest probe */
} loom_probing;

#define LOOM_PROBING_INIT                                                                          \
    { -1, -1, 0, -1 }

void loom_probing_send(loom_probing *self, loom_nic *nic, loom_qp *qp);
/* Something that left at `sent_at` has been answered. */
void loom_probing_hear(loom_probing *self, const loom_nic *nic, const loom_qp *qp,
                       loom_time sent_at);
/* When to look again at a chunk that is overdue, or 0 if it is to be taken for lost. Sends a probe
 * if none can be expected to tell. */
loom_time loom_probing_doubt(loom_probing *self, loom_nic *nic, loom_qp *qp, loom_time sent_at,
                             loom_time timeout);
