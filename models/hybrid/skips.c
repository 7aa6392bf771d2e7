/* Time is skipped for one NIC at a time.
 *
 * A NIC may skip while no queue can form on any of its paths, and each of its congestion controls
 * is *settled*. Its flows then share its link fairly, each within its own limits. Nothing is
 * simulated, and no congestion control hears of the packets. The skip ends just before the first of
 * the messages does, or as soon as anything changes: a new flow on the NIC or on one of its links,
 * a pause, a CNP or a fault. Only then do the flows move on, so nothing ever has to be undone. */
#include "models/hybrid/hybrid.h"

#define SHORTEST_SKIP (4 * LOOM_US)
/* Limits that move by less than this share count as still. */
#define STILL 0.01

enum {
    CALM_PACKETS = 1024,
    CALM_WINDOWS = 16,
    TURNS_BETWEEN_REVIEWS = 8 /* for each flow, so that reviews cost little */
};

void loom_flow_follow_limits(loom_hybrid *self, loom_hybrid_flow *flow) {
    const loom_cc_limits *limits = &flow->qp->limits, *calm = &flow->calm_limits;
    loom_qp_mend_limits(flow->qp, loom_flow_control_time(flow));
    if (limits->window == calm->window &&
        fabs((double)(limits->rate - calm->rate)) <= STILL * (double)calm->rate)
        return;
    flow->calm = 0;
    flow->calm_limits = *limits;
    loom_nic_end_skip(self, flow->sender, flow->clock);
}

/* One that reads ACKs must have kept its limits for a good while. Any other changes only by CNPs,
 * by its timer or by what it sends, and has nothing left to do once it is back at the line rate. */
static bool is_settled(const loom_hybrid_flow *flow) {
    const loom_qp *qp = flow->qp;
    const loom_cc *cc = qp->config->cc;
    bool is_calm = flow->calm >= CALM_PACKETS &&
                   (qp->limits.window == LOOM_CC_NO_WINDOW ||
                    flow->calm / CALM_WINDOWS >= (uint64_t)MAX(qp->limits.window, 0));
    if (cc->on_ack || cc->on_receive || cc->on_switch)
        return is_calm;
    return qp->limits.rate >= qp->line_rate || (is_calm && qp->limits.wake_at == LOOM_NEVER);
}

/* The last window of a stream's slices is left to trains, which finish the message. */
static uint64_t room_of(const loom_hybrid_flow *flow) {
    const loom_slices *slices = &flow->slices;
    uint64_t left = flow->qp->sending_end - flow->qp->window.next;
    uint64_t kept = 1;
    if (slices->rules)
        kept = slices->size * (slices->rules->lag ? MIN(slices->rules->window, slices->rules->lag)
                                                  : slices->rules->window);
    return left > kept ? left - kept : 0;
}

static bool may_skip(const loom_hybrid_flow *flow) {
    const loom_qp *qp = flow->qp;
    return !flow->sends_packets && !flow->is_draining &&
           (!qp->sending || (!qp->gate && flow->landing == qp->sending && is_settled(flow)));
}

/* In packets a picosecond. */
static double line_rate_of(const loom_hybrid_flow *flow) {
    return 1 / (flow->sender->link->byte_time * loom_flow_load(flow));
}

static double own_limit(const loom_hybrid_flow *flow) {
    const loom_qp *qp = flow->qp;
    double rate =
        fmin((double)qp->limits.rate / LOOM_BYTE_AT_1BPS / flow->frame, line_rate_of(flow));
    if (qp->features)
        rate = fmin(rate, (double)loom_flow_window(flow) / (double)(flow->out + flow->back));
    return fmin(rate, loom_slices_rate(flow, qp->sending, rate));
}

/* Flows that are limited below the fair share keep their limits, and the others share the rest. */
static void share_link(loom_hybrid_nic *nic, uint32_t count) {
    loom_hybrid_flow *flow;
    double share = 1.0 / count; /* of the link's time */
    for (uint32_t known = 0, limited = 0;; known = limited) {
        double taken = 0;
        limited = 0;
        TAILQ_FOREACH (flow, &nic->flows, listing) {
            double own = flow->skip_rate / line_rate_of(flow);
            taken += own < share ? own : 0;
            limited += own > 0 && own < share;
        }
        if (limited <= known || limited == count)
            break;
        share = (1 - taken) / (count - limited);
    }
    TAILQ_FOREACH (flow, &nic->flows, listing)
        flow->skip_rate = fmin(flow->skip_rate, share * line_rate_of(flow));
}

/* Returns how long all of the NIC's flows can go on at their rates. A ring that waits for its own
 * slices goes at the pace of all its hops, which no one NIC knows. */
static double plan_skip(loom_hybrid_nic *nic) {
    loom_hybrid_flow *flow;
    uint32_t count = 0;
    TAILQ_FOREACH (flow, &nic->flows, listing) {
        flow->skip_room = flow->qp->sending ? room_of(flow) : 0;
        if (flow->qp->sending && !flow->skip_room)
            return 0;
        flow->skip_rate = flow->skip_room ? own_limit(flow) : 0;
        count += flow->skip_room > 0;
    }
    if (count == 0)
        return 0;
    share_link(nic, count);
    double length = LOOM_HORIZON;
    TAILQ_FOREACH (flow, &nic->flows, listing) {
        if (!flow->skip_room)
            continue;
        if (flow->skip_rate > loom_slices_ring_rate(flow, flow->qp->sending, line_rate_of(flow)))
            return 0;
        length = fmin(length, (double)flow->skip_room / flow->skip_rate);
    }
    return length;
}

static void begin_skip(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now, loom_time length) {
    nic->is_skipping = true;
    nic->skip_began = now;
    nic->skip_due = now + length;
    nic->skip_goodput = 0;
    loom_hybrid_appoint(self, nic->skip_due, LOOM_SKIP_ENDS, nic->nic->address);
    loom_hybrid_flow *flow;
    TAILQ_FOREACH (flow, &nic->flows, listing) {
        flow->is_skipping = flow->skip_room > 0;
        nic->skip_goodput += flow->skip_rate * flow->mtu;
        for (uint32_t i = 0; flow->is_skipping && i < flow->hops; i++) {
            loom_hybrid_link *link = flow->path[i];
            link->skippers = link->skippers ? link->skippers : g_ptr_array_new();
            g_ptr_array_add(link->skippers, flow);
        }
        if (flow->slices.follower)
            loom_slices_post(self, flow->slices.follower, now);
    }
}

void loom_nic_review(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now) {
    nic->turns_to_review = TURNS_BETWEEN_REVIEWS * (int64_t)nic->flow_count;
    nic->is_clear = false;
    bool may = true;
    loom_hybrid_flow *flow;
    TAILQ_FOREACH (flow, &nic->flows, listing) {
        if (!loom_flow_is_clear(self, flow))
            return;
        loom_flow_catch_up(flow, now);
        may = may && may_skip(flow);
    }
    nic->is_clear = true;
    double length = may && KNOB("SKIP", 1) ? plan_skip(nic) : 0;
    if (length >= SHORTEST_SKIP)
        begin_skip(self, nic, now, (loom_time)ceil(length));
}

static double progress_of(const loom_hybrid_flow *flow, loom_time now) {
    return flow->skip_carry + flow->skip_rate * (double)MAX(now - flow->sender->skip_began, 0);
}

uint64_t loom_flow_skipped(const loom_hybrid_flow *flow, loom_time now) {
    return flow->is_skipping ? MIN((uint64_t)progress_of(flow, now), flow->skip_room) : 0;
}

static void move_on(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    loom_qp *qp = flow->qp;
    uint64_t packets = loom_flow_skipped(flow, now);
    int64_t bytes = (int64_t)packets * flow->frame;
    flow->skip_carry = packets < flow->skip_room ? progress_of(flow, now) - (double)packets : 0;
    flow->is_skipping = false;
    for (uint32_t i = 0; i < flow->hops; i++) {
        loom_port *port = flow->path[i]->port;
        g_ptr_array_remove_fast(flow->path[i]->skippers, flow);
        port->tx_packets += (int64_t)packets;
        port->tx_data_packets += (int64_t)packets;
        port->tx_bytes += bytes;
        if (flow->path[i]->is_slowed)
            port->detail->totals.slowed_ps +=
                (loom_time)((double)bytes * flow->path[i]->byte_time) -
                loom_port_time_for(port, bytes);
    }
    qp->sent_bytes += bytes;
    qp->window.highest = qp->window.next += packets;
    qp->window.acked += packets;
    flow->landed += packets;
    flow->sender->skipped_packets += (int64_t)packets;
    flow->receiver->nic->delivered_bytes += (int64_t)packets * flow->mtu;
    loom_slices_shift(self, flow, packets, now);
}

void loom_nic_end_skip(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now) {
    if (G_LIKELY(!nic->is_skipping))
        return;
    now = MAX(now, nic->skip_began);
    nic->is_skipping = false;
    nic->skip_due = LOOM_NEVER;
    nic->link->free_at = MAX(nic->link->free_at, now);
    nic->turns_to_review = 0;
    loom_hybrid_flow *flow;
    TAILQ_FOREACH (flow, &nic->flows, listing)
        if (flow->is_skipping)
            move_on(self, flow, now);
    loom_nic_arm(self, nic, now);
}

void loom_link_end_skips(loom_hybrid *self, const loom_hybrid_link *link, loom_time now) {
    while (link->skippers && link->skippers->len > 0)
        loom_nic_end_skip(self, ((loom_hybrid_flow *)link->skippers->pdata[0])->sender, now);
}
