/* Time is skipped for one NIC at a time. (partitions.h has the skips of NICs that contend.)
 *
 * A NIC may skip while no queue can form on any of its paths, and each of its congestion controls
 * is *settled*. A stream that is part of a ring or a tree also needs that of all the others there.
 * The NIC's streams then move at steady rates (shares.c). Nothing is simulated, and no congestion
 * control hears of the packets. The skip ends just before the first of the streams does, or as soon
 * as anything changes: a new flow on the NIC or on one of its links, a pause, a CNP or a fault.
 * Only then do the streams move on, so nothing ever has to be undone. */
#include "models/hybrid/hybrid.h"

#define SHORTEST_SKIP (4 * LOOM_US)
#define SHORTEST_SKIP_OF_FLUID (200 * LOOM_US)
/* What was found out about a relay is trusted for this long. */
#define RELAY_CHECK_PERIOD (20 * LOOM_US)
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

/* Its congestion control is at rest, or has kept its limits for a good while. */
static bool is_settled(loom_hybrid_flow *flow, loom_time now) {
    const loom_qp *qp = flow->qp;
    loom_flow_catch_up(flow, now);
    bool is_calm = flow->calm >= CALM_PACKETS &&
                   (qp->limits.window == LOOM_CC_NO_WINDOW ||
                    flow->calm / CALM_WINDOWS >= (uint64_t)MAX(qp->limits.window, 0));
    return loom_flow_is_at_rest(flow) || (is_calm && !loom_qp_creeps(flow->qp));
}

static bool is_relay_clear(const loom_hybrid *self, loom_relay *relay) {
    loom_time now = self->node.now;
    if (relay->unposted > 0)
        return false;
    if (now - relay->checked_at < RELAY_CHECK_PERIOD)
        return relay->is_clear;
    const loom_stream *member = relay->members;
    while (member && loom_flow_is_clear(member->flow) && is_settled(member->flow, now))
        member = member->next_member;
    relay->checked_at = now;
    return relay->is_clear = !member;
}

/* Its last slice or packet is left to a train, which finishes it. Its first slice must have landed,
 * so that a ring takes its time to fill. */
uint64_t loom_stream_room(const loom_stream *stream) {
    if (!stream->rules)
        return stream->packets - stream->sent - 1;
    bool is_filling = stream->posted == 0 ||
                      (stream->sink && !stream->rules->lag && stream->sink->landed.count == 0);
    return is_filling || stream->posted == stream->rules->count
               ? 0
               : stream->rules->count - stream->posted - 1;
}

/* Gives room to the streams that would move. Messages without slices go one after another. */
static bool find_room(const loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    const loom_stream *first = NULL;
    loom_stream *stream;
    TAILQ_FOREACH (stream, &flow->streams, listing) {
        stream->skip_room = 0;
        if (stream->sent == stream->packets || (first && !first->rules && !stream->rules))
            continue;
        if (first && !(first->rules && stream->rules))
            return false;
        first = first ? first : stream;
        stream->skip_room = loom_stream_room(stream);
        if (stream->skip_room == 0 ||
            (stream->rules && stream->rules->relay && !is_relay_clear(self, stream->rules->relay)))
            return false;
    }
    return !flow->sends_packets && !flow->is_draining &&
           (!first || (!flow->qp->gate && is_settled(flow, now)));
}

static void begin_skipping(loom_hybrid *self, loom_stream *stream, loom_time now) {
    const loom_hybrid_flow *flow = stream->flow;
    stream->is_skipping = true;
    flow->sender->skip_goodput +=
        stream->skip_rate * (double)loom_stream_payload(stream, loom_stream_stride(stream));
    for (uint32_t i = 0; i < flow->hops; i++) {
        loom_hybrid_link *link = flow->path[i];
        link->skippers = link->skippers ? link->skippers : g_ptr_array_new();
        g_ptr_array_add(link->skippers, stream);
    }
    if (stream->rules)
        loom_slices_hold(self, stream, now);
}

void loom_nic_begin_skip(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now, loom_time length) {
    nic->is_skipping = true;
    nic->skip_began = now;
    nic->skip_due = now + length;
    nic->skip_goodput = 0;
    loom_hybrid_appoint(self, nic->skip_due, LOOM_SKIP_ENDS, nic->nic->address);
    const loom_hybrid_flow *flow;
    loom_stream *stream;
    TAILQ_FOREACH (flow, &nic->flows, listing)
        TAILQ_FOREACH (stream, &flow->streams, listing)
            if (stream->skip_room)
                begin_skipping(self, stream, now);
}

/* Returns how long it may skip. */
static double plan_skip(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now) {
    nic->is_clear = false;
    loom_hybrid_flow *flow;
    TAILQ_FOREACH (flow, &nic->flows, listing)
        if (!loom_flow_is_clear(flow))
            return 0;
    nic->is_clear = true;
    TAILQ_FOREACH (flow, &nic->flows, listing)
        if (!find_room(self, flow, now))
            return 0;
    return loom_nic_share_link(self, nic);
}

/* Fluid flows are not up to date, so they first go back to trains, whose next turn looks again. */
void loom_nic_review(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now) {
    nic->turns_to_review = TURNS_BETWEEN_REVIEWS * (int64_t)nic->flow_count;
    double length = plan_skip(self, nic, now);
    if (length >= SHORTEST_SKIP && !nic->fluid.count)
        loom_nic_begin_skip(self, nic, now, (loom_time)ceil(length));
    else if (length >= SHORTEST_SKIP_OF_FLUID)
        loom_nic_end_fluid(self, nic, now);
    else
        loom_nic_begin_fluid(self, nic, now);
}

static double strides_since(const loom_stream *stream, loom_time now) {
    return stream->skip_rate * (double)MAX(now - stream->flow->sender->skip_began, 0);
}

uint64_t loom_stream_skipped(const loom_stream *stream, loom_time now) {
    double strides = stream->is_skipping ? strides_since(stream, now) : 0;
    return (uint64_t)(fmin(strides, (double)stream->skip_room) *
                      (double)loom_stream_stride(stream));
}

/* To the nearest stride, so that ending a skip neither gains nor loses on average. */
static void move_on(loom_hybrid *self, loom_stream *stream, loom_time now) {
    loom_hybrid_flow *flow = stream->flow;
    double progress = stream->skip_carry + strides_since(stream, now);
    uint64_t strides = MIN((uint64_t)fmax(progress + 0.5, 0), stream->skip_room),
             packets = strides * loom_stream_stride(stream);
    stream->skip_carry = strides < stream->skip_room ? progress - (double)strides : 0;
    stream->is_skipping = false;
    for (uint32_t i = 0; i < flow->hops; i++)
        g_ptr_array_remove_fast(flow->path[i]->skippers, stream);
    loom_flow_count_landed(flow, packets, loom_stream_wire_bytes(stream, packets),
                           loom_stream_payload(stream, packets));
    if (G_UNLIKELY(self->has_stalls))
        loom_stream_count_replays(stream, packets);
    stream->sent += packets;
    stream->landed += packets;
    flow->sender->skipped_packets += (int64_t)packets;
    if (stream->rules)
        loom_slices_shift(self, stream, (uint32_t)strides, now);
}

void loom_nic_end_skip(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now) {
    if (G_LIKELY(!nic->is_skipping))
        return;
    if (nic->partition && loom_partition_is_skipping(nic->partition)) {
        loom_partition_end_skip(self, nic->partition, now);
        return;
    }
    now = MAX(now, nic->skip_began);
    nic->is_skipping = false;
    nic->skip_due = LOOM_NEVER;
    nic->link->free_at = MAX(nic->link->free_at, now);
    nic->turns_to_review = 0;
    loom_hybrid_flow *flow;
    loom_stream *stream;
    TAILQ_FOREACH (flow, &nic->flows, listing) {
        loom_flow_delay_slices(flow, now - nic->skip_began);
        TAILQ_FOREACH (stream, &flow->streams, listing)
            if (stream->is_skipping)
                move_on(self, stream, now);
    }
    loom_nic_arm(self, nic, now);
}

void loom_link_end_skips(loom_hybrid *self, const loom_hybrid_link *link, loom_time now) {
    while (link->skippers && link->skippers->len > 0)
        loom_nic_end_skip(self, ((loom_stream *)link->skippers->pdata[0])->flow->sender, now);
}
