/* Admission: someone other than its two ends may limit what a queue pair sends, whatever its
 * transport. An admission scheme exchanges packets of the kinds REQUEST, GRANT and DONE, and sets
 * the limit with loom_qp_admit. A fabric has one scheme or none.
 *
 * It keeps its state in loom_qp.admission, which the NIC frees with g_free, and in
 * loom_nic.admission. The hooks for a queue pair are called only if `open` gave it any. */
#pragma once

#include "models/nic/queue_pair.h"

typedef struct loom_admission {
    void (*open)(loom_nic *nic, loom_qp *qp);
    /* Optional: returns whether it keeps a new transfer out of the queue pair (sender.h). */
    bool (*takes)(loom_nic *nic, loom_qp *qp, loom_transfer *transfer);
    /* Optional: qp->newest has just been queued. */
    void (*on_post)(loom_nic *nic, loom_qp *qp);
    /* The message is done, perhaps without all of its packets. */
    void (*on_complete)(loom_qp *qp, const loom_transfer *transfer);
    void (*on_qp_timer)(loom_nic *nic, loom_qp *qp); /* LOOM_TIMER_QP_ADMISSION */
    void (*close)(loom_nic *nic, const loom_qp *qp); /* optional */
    /* Appends what a queue pair at its limit waits for. */
    void (*explain)(const loom_nic *nic, const loom_qp *qp, GString *text);

    /* Optional: returns whether it keeps a congestion control's timer, of a receiver or a whole
     * NIC, from firing. It must then set that timer again. */
    bool (*holds_timer)(loom_nic *nic, loom_timer_id id);

    void (*on_packet)(loom_nic *nic, const loom_packet *packet);
    void (*on_nic_timer)(loom_nic *nic); /* LOOM_TIMER_NIC_ADMISSION */
    void (*clear_nic)(loom_nic *nic);    /* if it has state there */
} loom_admission;
