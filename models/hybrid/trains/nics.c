/* A NIC's sending of trains. As in the packet model, the flows that are within their rate and
 * window take turns, and the others wait for an event. The congestion control hears of each packet,
 * unless it is at rest on a clear path.
 *
 * A train leaves when its first packet would have, and its flow then waits for the time that all of
 * them take at its rate. */
#include "models/hybrid/hybrid.h"

/* Where no train can wait, its length hardly matters. */
enum { LONGER_IF_CLEAR = 16, TRAINS_IN_SLICE = 8, FLIGHTS_IN_AMPLE_WINDOW = 4 };
/* Turns are put in order again only when many flows are new, so that it costs little. */
enum { FLOWS_FOR_EACH_NEWCOMER = 4 };

int64_t loom_flow_window(const loom_hybrid_flow *flow) {
    const loom_qp *qp = flow->qp;
    int64_t window = MIN(qp->limits.window, (int64_t)qp->window.span);
    if (qp->features & LOOM_QP_BDP_WINDOW) {
        int64_t rate =
            qp->config->bdp_window == LOOM_WINDOW_SCALED ? qp->limits.rate : qp->line_rate;
        window = MIN(window, (rate + qp->rate_per_packet - 1) / qp->rate_per_packet);
    }
    return MAX(window, 1);
}

static int64_t room_in_window(const loom_hybrid_flow *flow) {
    const loom_qp *qp = flow->qp;
    return loom_flow_hears_acks(flow)
               ? loom_flow_window(flow) - (int64_t)(qp->window.next - qp->window.acked)
               : INT32_MAX;
}

/* A NIC that receives as well sends ACKs, which go much the same way as its data. */
uint32_t loom_flow_load(const loom_hybrid_flow *flow) {
    return flow->frame + (flow->sender->incoming ? flow->ack_share : 0);
}

double loom_flow_allowed_share(const loom_hybrid_flow *flow) {
    const loom_qp *qp = flow->qp;
    double rate = (double)qp->limits.rate / LOOM_BYTE_AT_1BPS / flow->frame;
    if (loom_flow_hears_acks(flow))
        rate = fmin(rate, (double)loom_flow_window(flow) / (double)(flow->out + flow->back));
    return fmin(rate * loom_flow_load(flow) * flow->sender->link->byte_time, 1);
}

int64_t loom_flow_packets_in_span(const loom_hybrid_flow *flow) {
    return 1 + (int64_t)((double)flow->qp->limits.rate * flow->packets_in_span);
}

static loom_time time_at_rate(const loom_qp *qp, uint32_t bytes) {
    return (loom_time)MIN(bytes * (double)LOOM_BYTE_AT_1BPS / (double)qp->limits.rate,
                          LOOM_HORIZON);
}

loom_time loom_flow_paced_until(const loom_hybrid_flow *flow) {
    const loom_qp *qp = flow->qp;
    return qp->limits.rate < qp->line_rate ? flow->paced_from + time_at_rate(qp, flow->last_bytes)
                                           : 0;
}

/* Those packets of its last train that would have left by now have had their time, at the old rate.
 * Were they all to wait at the new one, a cut would silence the flow, and so spare it the next. */
void loom_flow_settle_pace(loom_hybrid_flow *flow, loom_time now) {
    if (flow->last_bytes <= flow->frame || now <= flow->paced_from)
        return;
    loom_time gap = MAX(time_at_rate(flow->qp, flow->frame), 1);
    int64_t packets = MIN((now - flow->paced_from) / gap, (flow->last_bytes - 1) / flow->frame);
    flow->paced_from += packets * gap;
    flow->last_bytes -= (uint32_t)packets * flow->frame;
}

loom_time loom_flow_next_send(const loom_hybrid_flow *flow) {
    const loom_qp *qp = flow->qp;
    loom_time paced = MAX(loom_flow_paced_until(flow), MAX(flow->released_at, flow->held_until));
    return qp->features & LOOM_QP_GATE ? MAX(paced, qp->fetched_at) : paced;
}

static bool has_data(const loom_hybrid_flow *flow) {
    return flow->sending && !flow->is_draining;
}

void loom_flow_wake_at(loom_hybrid *self, loom_hybrid_flow *flow, loom_time time) {
    if (time >= flow->wake_at)
        return;
    flow->wake_at = time;
    if (G_LIKELY(time - self->node.now < (loom_time)LOOM_BUCKETS << LOOM_TICK_BITS))
        loom_hybrid_at(self, time, LOOM_FLOW_WAKES, flow, 0);
    else
        loom_hybrid_appoint(self, time, LOOM_SLOW_FLOW_WAKES, flow->index);
}

void loom_flow_wake(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    loom_hybrid_nic *nic = flow->sender;
    if (flow->wake_at != now)
        return;
    flow->wake_at = LOOM_NEVER;
    if (flow->sends_packets) {
        loom_flow_admit_packets(self, flow, now);
    } else if (flow->rate) {
        loom_fluid_report(self, flow);
        loom_fluid_heed(self, flow, now);
    } else if (nic->is_armed || flow->is_in_turn || nic->is_skipping || nic->link->free_at > now ||
               nic->link->is_paused) {
        loom_flow_schedule(self, flow, now);
    } else if (flow->is_active) { /* an idle NIC needs no event for its turn */
        nic->is_armed = true;
        loom_flow_join_turns(flow);
        loom_nic_take_turn(self, nic, now);
    }
}

/* Returns whether the flow may send at `time`. If not, sees to it that it is woken. */
static bool may_send(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now, loom_time time) {
    if (!has_data(flow))
        return false;
    loom_flow_catch_up(flow, now);
    flow->is_blocked = room_in_window(flow) <= 0;
    loom_time next = flow->is_blocked ? LOOM_NEVER : loom_flow_next_send(flow);
    if (next <= MAX(flow->clock, time))
        return true;
    loom_time tick = flow->qp->limits.wake_at;
    loom_flow_wake_at(self, flow,
                      tick < next - flow->lag && tick != LOOM_NEVER ? tick + flow->lag : next);
    return false;
}

void loom_nic_arm(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now) {
    if (nic->is_armed || !nic->first || nic->is_skipping)
        return;
    nic->is_armed = true;
    loom_hybrid_at(self, MAX(nic->link->free_at, now), LOOM_NIC_IS_FREE, nic, 0);
}

void loom_flow_schedule(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    if (flow->rate) {
        loom_fluid_follow(self, flow, now);
        return;
    }
    if (flow->is_in_turn || !flow->is_active || flow->sends_packets ||
        !may_send(self, flow, now, flow->sender->link->free_at))
        return;
    loom_flow_join_turns(flow);
    loom_nic_arm(self, flow->sender, now);
}

/* Unless a slice is passed on, or its slot is soon needed again, nobody waits for it alone. */
static bool is_awaited_by_slice(const loom_stream *stream) {
    const loom_hybrid_flow *flow = stream->flow;
    const loom_slicing *rules = stream->rules;
    return !rules || rules->relay ||
           (loom_time)(rules->window * stream->size) * flow->sender->frame_time <
               FLIGHTS_IN_AMPLE_WINDOW * flow->out;
}

/* Slices that are awaited should leave a NIC side by side, and not one after the other. */
static int64_t longest_clear_train(const loom_hybrid *self, const loom_hybrid_flow *flow) {
    int64_t most = LONGER_IF_CLEAR * self->config.train;
    return flow->sender->first && is_awaited_by_slice(flow->sending)
               ? CLAMP((int64_t)flow->sending->size / TRAINS_IN_SLICE, self->config.train, most)
               : most;
}

static uint32_t packets_in_next_train(const loom_hybrid *self, const loom_hybrid_flow *flow) {
    const loom_qp *qp = flow->qp;
    int64_t most = flow->sender->is_clear && loom_flow_is_clear(flow)
                       ? longest_clear_train(self, flow)
                       : flow->longest_train;
    if (qp->limits.rate < qp->line_rate)
        most = MIN(most, loom_flow_packets_in_span(flow));
    if (loom_flow_hears_acks(flow)) /* so that ACKs clock a window out piece by piece */
        most = MIN(MIN(most, room_in_window(flow)), 1 + loom_flow_window(flow) / 4);
    return (uint32_t)MIN((uint64_t)most, flow->sending->sending_end - flow->sending->sent);
}

void loom_flow_tell_of_sending(loom_hybrid *self, loom_hybrid_flow *flow, uint32_t packets,
                               uint32_t wire_bytes, void *header) {
    loom_qp *qp = flow->qp;
    const loom_cc *cc = qp->config->cc;
    flow->calm += packets;
    flow->wary -= MIN(flow->wary, packets);
    if (!cc->on_send || (flow->sender->is_clear && loom_flow_is_at_rest(flow)))
        return;
    loom_cc_packet packet = {loom_flow_control_time(flow), flow->frame, .header = header};
    for (; packets > 1 && !flow->counts_only_bytes; packets--, wire_bytes -= flow->frame)
        cc->on_send(qp->cc_state, &qp->limits, &packet);
    packet.wire_bytes = wire_bytes;
    cc->on_send(qp->cc_state, &qp->limits, &packet);
    loom_flow_follow_limits(self, flow);
}

/* From one of the next so many packets to another, or 0 if they leave back to back. */
static loom_time gap_of(const loom_hybrid *self, loom_stream *stream, uint32_t packets,
                        loom_time now) {
    const loom_hybrid_flow *flow = stream->flow;
    const loom_qp *qp = flow->qp;
    loom_time gap = qp->limits.rate < qp->line_rate ? time_at_rate(qp, flow->frame) : 0;
    if (stream->rules || !stream->pace)
        return gap;
    double share =
        flow->rate ? flow->leg.most_share : loom_send_most_share(self, stream, packets, now);
    return MAX(gap, (loom_time)(loom_flow_load(flow) * flow->sender->link->byte_time / share));
}

static loom_train *make_train(loom_hybrid *self, loom_hybrid_flow *flow, uint32_t packets,
                              loom_time now) {
    loom_qp *qp = flow->qp;
    loom_stream *stream = flow->sending;
    uint32_t bytes = packets * flow->frame, payload = packets * flow->mtu;
    loom_time gap = gap_of(self, stream, packets, now);
    stream->sent += packets;
    if (stream->sent == stream->sending_end) {
        uint32_t odd = stream->sent == stream->packets ? stream->odd_bytes : 0;
        bytes += odd + loom_data_wire_bytes(qp->config, stream->last_payload) - flow->frame;
        payload += odd + stream->last_payload - flow->mtu;
    }
    qp->window.highest = qp->window.next += packets;
    qp->sent_bytes += bytes;
    size_t header_size = qp->config->cc->header_size;
    if (G_UNLIKELY(qp->features & LOOM_QP_SPRAYS))
        qp->udp_source = loom_entropy_next(qp->entropy, now);
    loom_train *train = loom_train_new(self);
    *train = (loom_train){.flow = flow,
                          .stream = stream,
                          .link = flow->sender->link,
                          .tail = now + (packets - 1) * gap,
                          .sent_at = now,
                          .ends_slice = stream->sent == stream->sending_end,
                          .bytes = bytes,
                          .load = bytes + packets * (loom_flow_load(flow) - flow->frame),
                          .payload = payload,
                          .first_bytes = (uint16_t)MIN(bytes, flow->frame),
                          .packets = (uint16_t)packets,
                          .udp_source = qp->udp_source,
                          .contents = header_size ? g_malloc0(header_size) : NULL};
    return train;
}

/* Being held up by one other train is made good, so that it does not lower the rate. */
static void pace(loom_hybrid_flow *flow, const loom_train *train, loom_time now) {
    loom_qp *qp = flow->qp;
    loom_hybrid_nic *nic = flow->sender;
    loom_time due = loom_flow_next_send(flow), idle_from = nic->link->free_at;
    flow->paced_from = due ? MAX(due, now - flow->longest_train * nic->frame_time) : now;
    flow->last_bytes = train->bytes;
    if (train->stream->pace)
        flow->held_until =
            flow->paced_from + (train->tail - now) * train->packets / MAX(train->packets - 1, 1);
    if (nic->throttled_until > idle_from && now > idle_from)
        nic->totals->throttled_ps += MIN(now, nic->throttled_until) - idle_from;
    if (qp->limits.rate < qp->line_rate)
        nic->throttled_until = MAX(nic->throttled_until, now + time_at_rate(qp, train->bytes));
    if (G_UNLIKELY(qp->features & LOOM_QP_GATE))
        qp->fetched_at = loom_gate_fetch(qp->gate, now, train->payload);
}

static void launch(loom_hybrid *self, loom_train *train, loom_time now) {
    loom_hybrid_flow *flow = train->flow;
    self->trains_since_survey++;
    flow->last_sent_at = now;
    flow->sender->train_packets += train->packets;
    loom_flow_tell_of_sending(self, flow, train->packets, train->bytes, train->contents);
    loom_stream *stream = train->stream;
    if (stream->sent == stream->sending_end)
        loom_stream_end_slice(
            stream, MAX(train->tail, now + (loom_time)(train->load * train->link->byte_time)));
    loom_train_depart(self, train, now);
}

void loom_flow_send_train(loom_hybrid *self, loom_hybrid_flow *flow, uint32_t packets,
                          loom_time now) {
    launch(self, make_train(self, flow, packets, now), now);
}

/* In an all-to-all a flow is out of the cache by its next turn. What the next one points to can be
 * fetched now, as that flow itself was fetched a turn ago. */
static void prefetch_turns(const loom_hybrid_nic *nic) {
    const loom_hybrid_flow *next = nic->first;
    if (!next || !next->is_active)
        return;
    loom_qp_prefetch(nic->nic, next->qp);
    __builtin_prefetch(&next->qp->line_rate);
    __builtin_prefetch(next->path);
    __builtin_prefetch(next->released.slices);
    if (next->sending)
        loom_prefetch(next->sending, offsetof(loom_stream, transfer));
    if (next->next_in_turn)
        loom_prefetch(next->next_in_turn, offsetof(loom_hybrid_flow, landed_at));
}

void loom_nic_take_turn(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now) {
    loom_time end = loom_tick_end(now);
    if (G_UNLIKELY(FLOWS_FOR_EACH_NEWCOMER * nic->newcomers > nic->flow_count))
        loom_nic_interleave(self, nic);
    for (now = MAX(now, nic->link->free_at);
         nic->first && now < end && !nic->is_skipping && !nic->link->is_paused;
         now = MAX(now, nic->link->free_at)) {
        if (--nic->turns_to_review < 0) {
            loom_nic_review(self, nic, now);
            continue;
        }
        loom_hybrid_flow *flow = nic->first;
        nic->first = flow->next_in_turn;
        nic->turns--;
        prefetch_turns(nic);
        flow->is_in_turn = false;
        if (!flow->is_active || flow->sends_packets || !may_send(self, flow, now, now))
            continue;
        loom_train *train = make_train(self, flow, packets_in_next_train(self, flow), now);
        pace(flow, train, now);
        launch(self, train, now);
        loom_flow_schedule(self, flow, now);
    }
    nic->is_armed = false;
    if (!nic->link->is_paused)
        loom_nic_arm(self, nic, now);
}
