/* The wait for an ACK. nic.ack_timeout is the longest, and the only one that spends retries. A
 * congestion control or a scheme may ask for a shorter one, which backs off towards it. */
#include "models/sdr/sdr.h"

enum { TIMEOUTS_BEFORE_BACKOFF = 3 };

static void set_nic_timer(loom_nic *nic) {
    if (loom_timers_next(&nic->timeouts) >= nic->timeout_timer)
        return;
    nic->timeout_timer = loom_timers_next(&nic->timeouts);
    loom_node_set_timer(loom_nic_node(nic), nic->timeout_timer,
                        loom_timer_id_of(LOOM_TIMER_ACK_TIMEOUT, nic->port.index));
}

/* A timer that is too early is set again when it fires, so ACKs seldom need to move one. */
static void watch_deadline(loom_nic *nic, loom_qp *qp) {
    if (qp->deadline >= qp->timeout_timer)
        return;
    qp->timeout_timer = qp->deadline;
    if (nic->eager_timers)
        loom_node_set_timer(loom_nic_node(nic), qp->deadline,
                            loom_timer_id_of(LOOM_TIMER_ACK_TIMEOUT, qp->number));
    else
        loom_timers_push(&nic->timeouts, (loom_timer){qp->number, qp->deadline});
}

static loom_time length_of_timeout(const loom_qp *qp) {
    const loom_transport *transport = qp->transport;
    loom_time length = qp->limits.timeout;
    if (length <= 0)
        length = transport->scheme->early_timeout ? transport->scheme->early_timeout(&qp->window)
                                                  : transport->timeout;
    for (int i = TIMEOUTS_BEFORE_BACKOFF; i <= qp->timeouts_in_a_row && length < transport->timeout;
         i++)
        length *= 2;
    return MIN(length, transport->timeout);
}

void loom_timeout_set(loom_nic *nic, loom_qp *qp, loom_time deadline) {
    qp->deadline = deadline;
    watch_deadline(nic, qp);
    set_nic_timer(nic);
}

void loom_timeout_start(loom_nic *nic, loom_qp *qp) {
    if (!qp->transport->timeout)
        return;
    qp->has_early_timeout |= qp->limits.timeout > 0;
    if (qp->has_early_timeout)
        qp->timeout_length = length_of_timeout(qp);
    loom_timeout_set(nic, qp, loom_nic_node(nic)->now + qp->timeout_length);
}

void loom_timeout_note_progress(loom_nic *nic, loom_qp *qp) {
    /* Ground that is only being regained refills no retries, or a livelock would never end. */
    if (qp->set_back && qp->window.acked > qp->best_acked) {
        qp->set_back = false;
        qp->timeouts_in_a_row = qp->retries_used = 0;
        qp->restarts = 0;
    }
    if (!loom_window_awaits_ack(&qp->window))
        qp->deadline = LOOM_NEVER;
    else
        loom_timeout_start(nic, qp);
}

/* Those of closed queue pairs would otherwise pile up for as long as the timeout lasts. */
void loom_timeouts_sweep(loom_nic *nic) {
    if (nic->timeouts.count <= 2 * nic->senders.count)
        return;
    while (nic->timeouts.count)
        loom_timers_pop(&nic->timeouts);
    const loom_qp *qp;
    TAILQ_FOREACH (qp, &nic->qps, listing)
        if (qp->timeout_timer != LOOM_NEVER)
            loom_timers_push(&nic->timeouts, (loom_timer){qp->number, qp->timeout_timer});
}

/* Waits that overlap count once. */
void loom_timeout_count(loom_nic *nic, loom_time length) {
    loom_time now = loom_nic_node(nic)->now;
    nic->port.detail->totals.ack_timeouts++;
    nic->port.detail->totals.timeout_wait_ps += MIN(length, now - nic->timed_out_at);
    nic->timed_out_at = now;
}

static void time_out(loom_nic *nic, loom_qp *qp) {
    const loom_transport *transport = qp->transport;
    loom_timeout_count(nic, qp->timeout_length);
    qp->oldest->row.timeouts++;
    qp->oldest->row.timeout_wait_ps += qp->timeout_length;
    if (!loom_qp_keeps_restarting(qp))
        loom_host_expect_progress(nic->host, qp->deadline);
    qp->deadline = LOOM_NEVER;
    qp->set_back = true;
    qp->plain = false;
    qp->timeouts_in_a_row++;
    if (qp->timeout_length == transport->timeout && qp->retries_used++ == transport->retry_count) {
        loom_qp_fail(nic, qp, NULL);
        return;
    }
    if (qp->sprays)
        loom_entropy_on_timeout(qp->entropy, loom_nic_node(nic)->now);
    loom_pacing_signal(nic, qp, transport->cc->on_timeout);
    qp->best_acked = MAX(qp->best_acked, qp->window.acked);
    loom_sender_recover(qp, transport->scheme->on_timeout(&qp->window, qp->oldest->first_psn));
    loom_pacing_schedule(nic, qp);
}

static void check_deadline(loom_nic *nic, uint64_t number) {
    loom_time now = loom_nic_node(nic)->now;
    loom_qp *qp = loom_id_map_get(&nic->senders, number);
    if (!qp || qp->timeout_timer != now)
        return;
    qp->timeout_timer = LOOM_NEVER;
    if (qp->deadline == now)
        (qp->is_sdr ? loom_sdr_on_timeout : time_out)(nic, qp);
    watch_deadline(nic, qp);
}

void loom_timeouts_on_timer(loom_nic *nic, uint32_t number) {
    loom_time now = loom_nic_node(nic)->now;
    if (nic->eager_timers)
        check_deadline(nic, number);
    if (nic->timeout_timer != now)
        return;
    while (loom_timers_next(&nic->timeouts) == now)
        check_deadline(nic, loom_timers_pop(&nic->timeouts).id);
    nic->timeout_timer = LOOM_NEVER;
    set_nic_timer(nic);
}
