/* When a queue pair may send. Those within their rate and window take turns, a packet each; the
 * others wait for a timer or an ACK.
 *
 * The congestion control's timers are lazy: they are caught up when the queue pair is next touched.
 * Only one that waits is woken for them, as a tick may let it send sooner. Under --verify each tick
 * is an event of its own, and the results must be the same. So is a transport's, which may send. */
#include "models/nic/pacing.h"

#include "models/common/breach.h"
#include "models/nic/paths/ports.h"

/* `full_rate` is that of the ports that it uses, at which it needs no pacing. */
static loom_time next_send(const loom_nic *nic, const loom_qp *qp, int64_t full_rate) {
    if (qp->limits.rate >= full_rate)
        return 0;
    loom_time gap = qp->last_wire_bytes * LOOM_BYTE_AT_1BPS / qp->limits.rate;
    return qp->paced_from + (G_LIKELY(!nic->port.features) ? gap : loom_wire_round(nic->wire, gap));
}

/* A window that no awaited ACK will open lets one more packet through, to ask for one. */
static inline loom_time next_chance(const loom_nic *nic, loom_qp *qp) {
    if (G_LIKELY(!qp->features))
        return next_send(nic, qp, nic->line_rate);
    bool has_timed_out = qp->deadline == LOOM_NEVER && qp->config->has_timeouts;
    bool may_resend = qp->window.resend != LOOM_NO_PSN && (!qp->window.lost || has_timed_out);
    qp->blocked = qp->limits.is_held ||
                  (!loom_qp_has_room(qp) && !may_resend && loom_window_awaits_ack(&qp->window));
    return qp->blocked
               ? qp->limits.wake_at
               : MAX(next_send(nic, qp, MAX(nic->line_rate, qp->line_rate)), qp->fetched_at);
}

static void set_timer(loom_nic *nic, const loom_qp *qp, unsigned kind, loom_time *pending,
                      loom_time time) {
    if (*pending != time && time != LOOM_NEVER)
        loom_node_set_timer(loom_nic_node(nic), time, loom_timer_id_of(kind, qp->number));
    *pending = time;
}

void loom_pacing_follow_limits(loom_nic *nic, loom_qp *qp) {
    loom_qp_mend_limits(qp, loom_nic_now(nic));
    if (G_UNLIKELY(qp->has_eager_ticks))
        set_timer(nic, qp, LOOM_TIMER_CC_TICK, &qp->tick_timer, qp->limits.wake_at);
}

void loom_pacing_check_hold(const loom_qp *qp) {
    if (!qp->config->needs.is_transport)
        loom_breach_note(qp->home->fabric, loom_nic_node(qp->home), qp->config->cc->name,
                         "set is_held: expected its prepare to set is_transport");
}

/* It must not be in a round robin. */
static void choose_class(loom_nic *nic, loom_qp *qp) {
    int dscp = qp->limits.dscp;
    if (dscp == LOOM_AUTO)
        qp->traffic_class = qp->home_class;
    else if (dscp >= 0 && dscp < LOOM_DSCP_VALUES && qp->config->needs.dscp_values >> dscp & 1)
        qp->traffic_class = nic->classes->of_dscp[dscp];
    else
        loom_breach_note(nic->fabric, loom_nic_node(nic), qp->config->cc->name,
                         "chose DSCP %d: expected one that its prepare has put in dscp_values",
                         dscp);
}

loom_time loom_pacing_throttled(loom_nic *nic) {
    loom_time now = loom_nic_now(nic), *total = &loom_nic_totals(nic)->throttled_ps;
    if (nic->throttled_qps && now > nic->throttled_since) {
        *total += now - nic->throttled_since;
        nic->throttled_since = now;
    }
    return *total;
}

void loom_pacing_set_throttled(loom_nic *nic, loom_qp *qp, bool is_throttled) {
    if (qp->is_throttled == is_throttled)
        return;
    if (nic->throttled_qps == 0)
        nic->throttled_since = MAX(loom_nic_now(nic), nic->port.free_at);
    loom_pacing_throttled(nic);
    qp->is_throttled = is_throttled;
    qp->was_throttled = true;
    nic->throttled_qps += is_throttled ? 1 : UINT32_MAX;
}

/* As against the PCIe, the recovery scheme's own window, or the rate of a torus's one link. */
static bool waits_for_control(const loom_qp *qp, loom_time time) {
    if (qp->features && qp->blocked)
        return qp->window.next - qp->window.acked < qp->window.span;
    return qp->limits.rate < qp->line_rate && (!qp->features || time > qp->fetched_at);
}

static void wait_until(loom_nic *nic, loom_qp *qp, loom_time time) {
    set_timer(nic, qp, LOOM_TIMER_PACING, &qp->pacing_timer,
              qp->has_eager_ticks ? time : MIN(time, qp->limits.wake_at));
}

void loom_pacing_schedule(loom_nic *nic, loom_qp *qp) {
    loom_node *node = loom_nic_node(nic);
    if (qp->is_in_round_robin)
        return;
    if (!loom_qp_has_data(qp)) {
        qp->pacing_timer = LOOM_NEVER;
        if (G_UNLIKELY(qp->is_throttled))
            loom_pacing_set_throttled(nic, qp, false);
        return;
    }
    loom_qp_catch_up(qp, node->now);
    loom_time time = next_chance(nic, qp);
    loom_nic *last = qp->outlet;
    if (G_UNLIKELY(qp->features & LOOM_QP_STEERED)) {
        choose_class(nic, qp);
        loom_ports_choose(nic, qp, node->now);
    }
    loom_nic *outlet = qp->outlet;
    if (time > MAX(node->now, outlet->port.free_at)) {
        qp->outlet = last; /* no port loses its turn to a wait */
        loom_pacing_set_throttled(nic, qp, waits_for_control(qp, time));
        wait_until(nic, qp, time);
        return;
    }
    if (G_UNLIKELY(qp->is_throttled))
        loom_pacing_set_throttled(nic, qp, false);
    qp->pacing_timer = LOOM_NEVER;
    qp->is_in_round_robin = true;
    outlet->waiting_qps++;
    TAILQ_INSERT_TAIL(&outlet->round_robins[qp->traffic_class], qp, round_robin);
    outlet->port.backlog |= (uint8_t)(1U << qp->traffic_class);
    loom_port_arm(&outlet->port, node);
}

loom_time loom_pacing_due(const loom_nic *nic, const loom_qp *qp) {
    bool halted = qp->limits.rate < LOOM_HALTED_RATE;
    return halted || qp->is_in_round_robin || qp->blocked || !loom_qp_has_data(qp)
               ? 0
               : next_send(nic, qp, MAX(nic->line_rate, qp->line_rate));
}

void loom_pacing_withdraw(loom_qp *qp) {
    if (!qp->is_in_round_robin)
        return;
    TAILQ_REMOVE(&qp->outlet->round_robins[qp->traffic_class], qp, round_robin);
    qp->outlet->waiting_qps--;
    qp->is_in_round_robin = false;
}

static void prefetch_followers(const loom_nic *nic, const loom_qp *qp) {
    const loom_qp *second = TAILQ_NEXT(qp, round_robin),
                  *third = second ? TAILQ_NEXT(second, round_robin) : NULL;
    if (third)
        loom_qp_prefetch(nic, third);
}

loom_qp *loom_pacing_next(loom_nic *nic, unsigned traffic_class) {
    loom_time now = loom_nic_now(nic);
    for (loom_qp *qp; (qp = TAILQ_FIRST(&nic->round_robins[traffic_class]));) {
        prefetch_followers(nic, qp);
        loom_pacing_withdraw(qp);
        if (!loom_qp_has_data(qp))
            continue;
        loom_qp_catch_up(qp, now);
        loom_time time = next_chance(nic, qp);
        if (time > now) { /* the rate or the window was cut while it waited for its turn */
            loom_pacing_set_throttled(qp->home, qp, waits_for_control(qp, time));
            wait_until(qp->home, qp, time);
            continue;
        }
        /* Being held up by one other packet is made good, so that it does not lower the rate. */
        qp->paced_from = time ? MAX(time, now - nic->frame_time) : now;
        return qp;
    }
    return NULL;
}

void loom_pacing_signal(loom_nic *nic, loom_qp *qp,
                        void (*hook)(void *, loom_cc_limits *, loom_time)) {
    loom_time now = loom_nic_now(nic);
    if (!hook)
        return;
    loom_qp_catch_up(qp, now);
    hook(qp->cc_state, &qp->limits, now);
    loom_pacing_follow_limits(nic, qp);
}

void loom_pacing_on_timer(loom_nic *nic, loom_qp *qp, unsigned kind) {
    loom_time now = loom_nic_now(nic);
    if (kind == LOOM_TIMER_PACING && qp->pacing_timer == now) {
        loom_pacing_schedule(nic, qp);
    } else if (kind == LOOM_TIMER_CC_TICK && qp->limits.wake_at == now &&
               !(nic->fabric->is_over && qp->config->needs.is_transport)) {
        loom_qp_catch_up(qp, now);
        loom_pacing_follow_limits(nic, qp);
        if (qp->pacing_timer != LOOM_NEVER)
            wait_until(nic, qp, now);
    }
}
