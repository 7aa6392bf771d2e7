/* SDR's own replies come once for each chunk or message, which is too seldom for a congestion
 * control that reads ACKs. Under such a one the receiver answers each packet with a *receipt*.
 * Receipts drive the window, and say nothing of what is to be sent again. Packets are counted for
 * them by a *serial* number, copies too. */
#pragma once

#include "models/nic/transport.h"

typedef struct {
    GArray *packets; /* by serial, from `first` on; NULL if the queue pair has no receipts */
    uint64_t first;
    uint64_t settled; /* all below this have a receipt, or are given up */
    int64_t unheard;  /* of the others, those that have no receipt */
    int64_t trimmed;  /* of those, how many a NAK has told of */
    loom_time waiting_since;
} loom_receipts;

static inline bool loom_wants_receipts(const loom_qp_config *config) {
    return loom_reads_acks(config) || config->has_extension ||
           config->bdp_window != LOOM_WINDOW_NONE;
}

void loom_receipts_open(loom_receipts *self);
/* Returns the packet's serial. */
uint64_t loom_receipts_on_send(loom_receipts *self, loom_time now);
void loom_receipts_on_receipt(loom_receipts *self, loom_nic *nic, loom_qp *qp,
                              const loom_packet *receipt);
void loom_receipts_on_trim(loom_receipts *self, loom_nic *nic, loom_qp *qp, const loom_packet *nak);
/* When all that is in flight is to be given up, or LOOM_NEVER. */
loom_time loom_receipts_due(const loom_receipts *self, const loom_qp *qp, loom_time timeout);
void loom_receipts_time_out(loom_receipts *self, loom_nic *nic, loom_qp *qp);
/* Makes the send window show what is in flight, and how many packets wait to go again. */
void loom_receipts_show(const loom_receipts *self, loom_send_window *window, uint32_t waiting);

/* At the receiver. The packet keeps its extension. */
void loom_receipts_answer(loom_nic *nic, loom_receiver *receiver, const loom_packet *data);
