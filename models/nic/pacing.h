/* When a queue pair may send, and the calls into its congestion control. */
#pragma once

#include "models/nic/queue_pair.h"

/* In bit/s. Below this a packet takes half a minute, and a run does not wait for it. */
enum { LOOM_HALTED_RATE = 1000 };

/* After any change to what a queue pair may send: gives it a turn, now or by a timer. */
void loom_pacing_schedule(loom_nic *nic, loom_qp *qp);
/* When the queue pair sends next, if only its rate holds it back; or else 0. */
loom_time loom_pacing_due(const loom_nic *nic, const loom_qp *qp);
void loom_pacing_withdraw(loom_qp *qp);
/* The queue pair of the class whose turn it is at this port, or NULL. */
loom_qp *loom_pacing_next(loom_nic *nic, unsigned traffic_class);
/* After a hook of the congestion control. */
void loom_pacing_follow_limits(loom_nic *nic, loom_qp *qp);
/* Calls a hook that is told only the time, if there is one. */
void loom_pacing_signal(loom_nic *nic, loom_qp *qp,
                        void (*hook)(void *, loom_cc_limits *, loom_time));
/* Brings the NIC's throttled time up to now, and returns it. */
loom_time loom_pacing_throttled(loom_nic *nic);
/* Marks whether the queue pair has data that only its congestion control holds back. */
void loom_pacing_set_throttled(loom_nic *nic, loom_qp *qp, bool is_throttled);
void loom_pacing_check_hold(const loom_qp *qp);
void loom_pacing_on_timer(loom_nic *nic, loom_qp *qp, unsigned kind);

static inline bool loom_qp_has_data(const loom_qp *qp) {
    if (G_LIKELY(!qp->features))
        return qp->window.next < qp->window.limit;
    return (qp->window.next < qp->window.limit || qp->window.resend != LOOM_NO_PSN) && !qp->failed;
}

/* Whether a new packet may go, as far as windows are concerned. */
static inline bool loom_qp_has_room(const loom_qp *qp) {
    if (G_LIKELY(!qp->features))
        return true;
    uint64_t span = qp->window.next - qp->window.acked;
    int64_t in_flight = loom_window_in_flight(&qp->window);
    if (qp->features & LOOM_QP_BDP_WINDOW &&
        in_flight * qp->rate_per_packet >=
            (qp->config->bdp_window == LOOM_WINDOW_SCALED ? qp->limits.rate : qp->line_rate))
        return false;
    return in_flight < qp->limits.window && (span < qp->window.span || qp->window.lost);
}

/* After each hook, so that no algorithm can stop time or divide by zero. */
static inline void loom_qp_mend_limits(loom_qp *qp, loom_time now) {
    if (G_UNLIKELY(qp->limits.window != LOOM_CC_NO_WINDOW || qp->limits.timeout))
        qp->features |= LOOM_QP_WINDOW;
    if (G_UNLIKELY(qp->limits.is_held))
        loom_pacing_check_hold(qp);
    if (G_UNLIKELY(qp->limits.rate < 1))
        qp->limits.rate = 1;
    if (G_UNLIKELY(qp->limits.wake_at <= now))
        qp->limits.wake_at = now + LOOM_NS;
}

/* Runs the congestion control's timers that are due by `time`. */
static inline void loom_qp_catch_up(loom_qp *qp, loom_time time) {
    for (loom_time due; (due = qp->limits.wake_at) <= time; loom_qp_mend_limits(qp, due)) {
        qp->limits.wake_at = LOOM_NEVER;
        if (qp->config->cc->on_timer)
            qp->config->cc->on_timer(qp->cc_state, &qp->limits, due);
    }
}
