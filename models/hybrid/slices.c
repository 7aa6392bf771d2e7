/* A stream is sent slice by slice, as sim/stream.h describes, but without a message for each.
 *
 * A slice is *posted* once its receiver has *cleared* it and, in a ring, once the slice that it
 * passes on has come. It is *released* to the NIC a little later. Its landing clears another.
 *
 * In a ring a flow meets its *source* and its *follower* by their streams' ids. While it has no
 * source that sends trains, it takes its own landings for the source's, as all are alike.
 *
 * During a skip the slices stand still. They go on afterwards where they were, only further on. */
#include "models/hybrid/hybrid.h"

uint64_t loom_slice_packets(const loom_transfer *transfer) {
    uint64_t slices = (transfer->message.bytes + transfer->message.stream.slicing->bytes / 2) /
                      transfer->message.stream.slicing->bytes;
    return loom_packets_in(transfer->end_psn - transfer->first_psn, MAX(slices, 1));
}

static uint64_t meeting_key(const loom_message *message, uint32_t id) {
    return loom_hash(loom_hash(loom_hash(message->job, message->tag.context), message->connection),
                     id);
}

/* Returns the flow that came to the meeting first, or NULL if this one has. */
static loom_hybrid_flow *meet(loom_hybrid *self, loom_hybrid_flow *flow, uint64_t key) {
    loom_hybrid_flow *other = loom_id_map_take(&self->meetings, key);
    if (!other)
        loom_id_map_set(&self->meetings, key, flow);
    return other;
}

static void join(loom_hybrid_flow *source, loom_hybrid_flow *follower) {
    if (!source || !follower)
        return;
    source->slices.follower = follower;
    follower->slices.source = source;
    follower->slices.fed = MAX(source->landed, source->slices.first) - source->slices.first;
}

static bool is_in_ring(const loom_message *message) {
    return message->stream.slicing->lag && !message->whole;
}

void loom_slices_begin(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    const loom_transfer *transfer = flow->qp->sending;
    if (!transfer)
        return;
    const loom_message *message = &transfer->message;
    const loom_slicing *rules = message->stream.slicing;
    if (!rules) {
        flow->released = transfer->end_psn;
        return;
    }
    uint64_t size = loom_slice_packets(transfer), first = transfer->first_psn;
    int64_t rate = message->stream.most_rate;
    flow->stream++;
    flow->slices = (loom_slices){
        .rules = rules,
        .first = first,
        .size = size,
        .posted = first,
        .cleared = first + rules->window * size,
        .next_end = first + size,
        .next_free = now - rules->delay, /* the message's own delay has had that in it */
        .busy_time =
            rate ? (loom_time)((double)(size * flow->mtu) * LOOM_BYTE_AT_1BPS / (double)rate) : 0};
    if (is_in_ring(message)) {
        join(meet(self, flow, meeting_key(message, message->stream.follows)), flow);
        join(flow, meet(self, flow, meeting_key(message, message->stream.id)));
    }
    loom_slices_post(self, flow, now - rules->delay);
}

static void leave_meeting(loom_hybrid *self, const loom_hybrid_flow *flow, uint64_t key) {
    if (loom_id_map_get(&self->meetings, key) == flow)
        loom_id_map_take(&self->meetings, key);
}

void loom_slices_end(loom_hybrid *self, loom_hybrid_flow *flow, const loom_message *message,
                     loom_time now) {
    loom_slices *own = &flow->slices;
    if (!own->rules)
        return;
    if (is_in_ring(message)) {
        leave_meeting(self, flow, meeting_key(message, message->stream.follows));
        leave_meeting(self, flow, meeting_key(message, message->stream.id));
    }
    if (own->source)
        own->source->slices.follower = NULL;
    loom_hybrid_flow *follower = own->follower;
    *own = (loom_slices){.next_end = UINT64_MAX};
    if (!follower)
        return;
    follower->slices.source = NULL;
    loom_slices_post(self, follower, now);
}

static bool follows_trains(const loom_slices *own) {
    return own->source && !own->source->sender->is_skipping;
}

void loom_slices_post(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    loom_slices *own = &flow->slices;
    const loom_slicing *rules = own->rules;
    if (flow->is_skipping)
        return;
    uint64_t end = MIN(own->cleared, flow->qp->sending_end), lag = rules->lag * own->size;
    uint64_t fed = follows_trains(own) ? own->first + own->fed : own->next_end - own->size;
    for (; own->posted < end && (!lag || own->posted + own->size <= fed + lag);
         own->posted += own->size) {
        loom_time ready = MAX(now, own->next_free);
        if (lag && own->posted - own->first >= lag)
            ready = MAX(ready, own->fed_at + rules->forward_delay);
        own->next_free = ready + own->busy_time;
        loom_hybrid_at(self, MAX(ready + rules->delay, self->node.now), LOOM_SLICE_IS_RELEASED,
                       flow, flow->stream);
    }
}

void loom_slices_on_event(loom_hybrid *self, loom_wheel_event event) {
    loom_hybrid_flow *flow = event.target;
    if (flow->stream != event.argument || !flow->slices.rules)
        return;
    if (G_UNLIKELY(flow->is_skipping)) {
        if (!flow->held_events)
            flow->held_events = g_array_new(FALSE, FALSE, sizeof event);
        g_array_append_val(flow->held_events, event);
    } else if (event.kind == LOOM_SLICE_IS_CLEARED) {
        flow->slices.cleared += flow->slices.size;
        loom_slices_post(self, flow, event.time);
    } else {
        flow->released = MIN(flow->released + flow->slices.size, flow->qp->sending_end);
        loom_flow_schedule(self, flow, event.time);
    }
}

static void feed_follower(loom_hybrid *self, const loom_slices *own, loom_time now) {
    if (!own->follower)
        return;
    own->follower->slices.fed = own->next_end - own->size - own->first;
    own->follower->slices.fed_at = MAX(own->follower->slices.fed_at, now);
    loom_slices_post(self, own->follower, now);
}

void loom_slices_land(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    loom_slices *own = &flow->slices;
    for (; own->next_end <= flow->landed; own->next_end += own->size)
        if (own->cleared < flow->qp->sending_end)
            loom_hybrid_at(self, now + loom_flow_return_time(flow, flow->clearances_queue),
                           LOOM_SLICE_IS_CLEARED, flow, flow->stream);
    if (!own->rules->lag)
        return;
    feed_follower(self, own, now);
    if (follows_trains(own))
        return;
    own->fed_at = now;
    loom_slices_post(self, flow, now);
}

void loom_slices_shift(loom_hybrid *self, loom_hybrid_flow *flow, uint64_t packets, loom_time now) {
    loom_slices *own = &flow->slices;
    if (!own->rules)
        return;
    flow->released = MIN(flow->released + packets, flow->qp->sending_end);
    own->posted += packets;
    own->cleared += packets;
    own->next_end += packets;
    loom_time began = flow->sender->skip_began;
    own->next_free += now - began;
    for (guint i = 0; flow->held_events && i < flow->held_events->len; i++) {
        const loom_wheel_event *held = &g_array_index(flow->held_events, loom_wheel_event, i);
        loom_hybrid_at(self, now + MAX(held->time - began, 0), held->kind, flow, held->argument);
    }
    if (flow->held_events)
        g_array_set_size(flow->held_events, 0);
    loom_slices_post(self, flow, now);
    feed_follower(self, own, now);
}

/* From a slice's posting until it has landed. */
static double time_to_land(const loom_hybrid_flow *flow, const loom_transfer *transfer,
                           double rate) {
    return (double)(transfer->message.stream.slicing->delay + flow->out) +
           (double)(loom_slice_packets(transfer) - 1) / rate;
}

/* A slot is free again once its slice has been released, has landed and has been cleared. In a ring
 * the slice must also have been passed on, which may take longer than the clearance does. */
double loom_slices_rate(const loom_hybrid_flow *flow, const loom_transfer *transfer, double rate) {
    const loom_stream_limits *stream = &transfer->message.stream;
    const loom_slicing *rules = stream->slicing;
    if (!rules)
        return INFINITY;
    double most =
        rules->window * (double)loom_slice_packets(transfer) /
        (time_to_land(flow, transfer, rate) + (double)MAX(flow->back, rules->forward_delay));
    return stream->most_rate ? fmin(most, (double)stream->most_rate / LOOM_BYTE_AT_1BPS / flow->mtu)
                             : most;
}

double loom_slices_ring_rate(const loom_hybrid_flow *flow, const loom_transfer *transfer,
                             double rate) {
    const loom_slicing *rules = transfer->message.stream.slicing;
    if (!rules || !rules->lag)
        return INFINITY;
    return rules->lag * (double)loom_slice_packets(transfer) /
           (time_to_land(flow, transfer, rate) + (double)rules->forward_delay);
}
