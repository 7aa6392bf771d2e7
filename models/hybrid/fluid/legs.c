/* The legs of a fluid flow.
 *
 * A leg's end concerns only its stream. The counters and the congestion control get a *report*
 * less often, once the flow's *patience* has run out, and before anything else happens to them. A
 * flow's rate moves fast soon after a CNP, so it then reports as each rise falls due. So it does
 * always if its congestion control does not say when that is. */
#include "models/hybrid/fluid/fluid.h"

#define LONGEST_SILENCE LOOM_MS

enum {
    MOST_PATIENCE = 2048,
    LITTLE_PATIENCE = 512,
    SHORT_SLICE = 128,
    PACKETS_IN_TURN = 256
}; /* packets */
enum { STEPS_IN_DEEP_QUEUE = 8, LONGER_IF_DEEP = 2 };
enum { SPANS_IN_POUR = 4 }; /* at most; shorter pours made long sends come out too long */

void loom_leg_list_links(const loom_hybrid *self, loom_hybrid_flow *flow) {
    loom_leg *leg = &flow->leg;
    leg->link_count = 0;
    for (uint32_t i = 1; i < flow->hops; i++)
        if (loom_link_may_queue(flow->path[i]))
            leg->links[leg->link_count++] = (uint32_t)(flow->path[i] - self->links);
}

static int64_t packets_ahead(const loom_fluid_rate *rate, loom_time now) {
    return rate->most_share > 0 && rate->next > now
               ? (int64_t)((float)(rate->next - now) / rate->gap)
               : 0;
}

void loom_leg_rewind(loom_hybrid_flow *flow, loom_time now) {
    loom_leg *leg = &flow->leg;
    if (leg->link_count > 0)
        return;
    uint16_t packets =
        (uint16_t)MIN(packets_ahead(flow->rate, now), MIN(leg->poured, leg->unreported));
    flow->rate->next -= (loom_time)((float)packets * flow->rate->gap);
    leg->left += packets;
    leg->poured -= packets;
    leg->unreported -= packets;
}

void loom_link_alert_fluid(loom_hybrid *self, const loom_hybrid_link *link, loom_time now) {
    const loom_crossing *crossing;
    LIST_FOREACH (crossing, &link->fluid, listing) {
        loom_leg_rewind(crossing->flow, now);
        loom_leg_list_links(self, crossing->flow);
        loom_fluid_wake(self, &crossing->flow->sender->fluid, now);
    }
}

int64_t loom_fluid_unreported(const loom_hybrid_flow *flow, loom_time now) {
    return flow->rate ? flow->leg.unreported - MIN(packets_ahead(flow->rate, now), flow->leg.poured)
                      : 0;
}

/* Its trains will land as if its fluid had been trains too. */
static void imitate_trains(loom_hybrid_flow *flow) {
    flow->last_sent_at = MAX(flow->last_sent_at, flow->clock);
    if (flow->rate->most_share == 0)
        return;
    flow->landing_gap = (loom_time)flow->rate->gap;
    flow->landed_at = flow->rate->next + flow->out - flow->longest_train * flow->landing_gap;
}

void loom_fluid_report(loom_hybrid *self, loom_hybrid_flow *flow) {
    loom_stream *stream = flow->leg.stream;
    uint32_t packets = flow->leg.unreported;
    if (packets == 0)
        return;
    flow->leg.unreported = 0;
    uint64_t end = stream->sent + flow->leg.poured;
    int64_t bytes =
        loom_stream_wire_bytes(stream, end) - loom_stream_wire_bytes(stream, end - packets);
    uint64_t payload =
        loom_stream_payload(stream, end) - loom_stream_payload(stream, end - packets);
    loom_flow_count_landed(flow, packets, bytes, payload);
    flow->sender->fluid_packets += packets;
    imitate_trains(flow);
    loom_flow_tell_of_sending(self, flow, packets, (uint32_t)bytes, NULL);
}

/* What the packet that was poured last finds waiting on its path. One link's wait shows at the next
 * as well, so they do not add up. */
static loom_time wait_of(const loom_hybrid *self, const loom_leg *leg, loom_time sent_at) {
    loom_time wait = 0;
    for (uint32_t i = 0; i < leg->link_count; i++)
        wait = MAX(wait, self->links[leg->links[i]].busy_until - self->links[leg->links[i]].lead -
                             MAX(sent_at, self->fluid.step_ends));
    return wait;
}

void loom_leg_end(loom_hybrid *self, loom_hybrid_flow *flow) {
    loom_fluid_rate *rate = flow->rate;
    loom_stream *stream = flow->leg.stream;
    uint32_t packets = flow->leg.poured;
    flow->leg.left = flow->leg.poured = 0;
    if (packets == 0)
        return;
    if (G_UNLIKELY(self->has_stalls))
        loom_fluid_stall(self, flow, packets);
    stream->sent += packets;
    loom_time sent_at = rate->next - (loom_time)rate->gap;
    if (stream->sent == stream->packets)
        loom_nic_count_throttling(flow->sender);
    if (stream->sent == stream->sending_end) {
        rate->next -= (loom_time)(stream->shortfall * rate->gap);
        loom_stream_end_slice(stream, sent_at + (loom_time)flow->sender->fluid.packet_time);
    }
    loom_time landed_at = sent_at + flow->out + wait_of(self, &flow->leg, sent_at);
    loom_stream_count_landed(self, stream, packets, MAX(landed_at, self->node.now));
}

static void set_throttled(loom_hybrid_flow *flow, bool is_throttled) {
    loom_fluid_port *port = &flow->sender->fluid;
    unsigned bit = 1U << (flow->rate - port->rates);
    port->throttled = (uint16_t)(is_throttled ? port->throttled | bit : port->throttled & ~bit);
}

/* The packets that it can send before its congestion control would change its limits. */
static int64_t packets_to_change(const loom_hybrid_flow *flow) {
    const loom_qp_config *config = flow->qp->config;
    if (config->needs.bytes_to_change)
        return config->needs.bytes_to_change(flow->qp->cc_state) / flow->frame + 1;
    return config->cc->on_send ? flow->leg.least : INT64_MAX;
}

/* A report may as well wait for the end of a short slice, and of any if it has much patience. */
static uint16_t packets_to_report(const loom_hybrid_flow *flow) {
    const loom_leg *leg = &flow->leg;
    if (leg->patience > LITTLE_PATIENCE)
        return leg->patience;
    return flow->sending->size <= SHORT_SLICE ? SHORT_SLICE
                                              : (uint16_t)MAX(leg->patience - leg->unreported, 1);
}

static uint16_t longest_leg(const loom_hybrid *self, const loom_hybrid_flow *flow) {
    uint16_t most = packets_to_report(flow);
    return G_UNLIKELY(self->has_stalls) ? MIN(most, loom_flow_packets_between_stalls(flow)) : most;
}

/* Once it has reported. Returns false if the flow is then fluid no more. */
static bool read_limits(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    loom_leg *leg = &flow->leg;
    const loom_cc_limits *limits = &flow->qp->limits;
    loom_flow_catch_up(flow, now);
    if (G_UNLIKELY(loom_flow_hears_acks(flow) || flow->is_draining)) {
        loom_nic_end_fluid(self, flow->sender, MAX(now, self->node.now));
        return false;
    }
    if (!(leg->stream = flow->sending))
        return true;
    double allowed = loom_flow_allowed_share(flow);
    leg->load = loom_flow_load(flow);
    leg->least =
        (uint16_t)MIN(flow->longest_train, SPANS_IN_POUR * loom_flow_packets_in_span(flow));
    float packet_time = flow->sender->fluid.packet_time =
        (float)(leg->load * flow->sender->link->byte_time);
    bool is_patient = !flow->wary && flow->counts_only_bytes;
    int64_t patience =
        is_patient ? (int64_t)(allowed * LONGEST_SILENCE / packet_time) : packets_to_change(flow);
    leg->patience = (uint16_t)CLAMP(patience, 1, is_patient ? MOST_PATIENCE : LITTLE_PATIENCE);
    leg->most_share = (float)allowed;
    if (!leg->stream->rules && leg->stream->pace)
        leg->most_share =
            (float)fmin(allowed, loom_send_most_share(self, leg->stream, leg->patience, now));
    set_throttled(flow, allowed < 1 && leg->most_share == (float)allowed);
    if (leg->patience <= LITTLE_PATIENCE && limits->wake_at != LOOM_NEVER)
        loom_flow_wake_at(self, flow, MAX(limits->wake_at + flow->lag, self->node.now));
    return true;
}

static void set_most_share(loom_hybrid_flow *flow, float share, loom_time now) {
    if (flow->rate->most_share == share)
        return;
    flow->rate->most_share = share;
    loom_port_share_out(&flow->sender->fluid, now);
}

static void begin_leg(const loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    loom_fluid_rate *rate = flow->rate;
    const loom_stream *stream = flow->sending;
    if (stream && flow->released_at <= rate->next) {
        flow->leg.left = (uint16_t)MIN(stream->sending_end - stream->sent, longest_leg(self, flow));
        set_most_share(flow, flow->leg.most_share, now);
        return;
    }
    flow->paced_from = rate->next;
    rate->next = stream ? flow->released_at : LOOM_NEVER;
    rate->gap = 0;
    set_most_share(flow, 0, now);
}

static bool must_report(const loom_hybrid_flow *flow, loom_time now) {
    const loom_leg *leg = &flow->leg;
    if (leg->unreported >= leg->patience || now - flow->clock > LONGEST_SILENCE)
        return true;
    return flow->sending ? flow->sending != leg->stream
                         : leg->stream && leg->stream->sent == leg->stream->packets;
}

void loom_leg_go_on(loom_hybrid *self, loom_hybrid_flow *flow) {
    loom_leg_end(self, flow);
    loom_time now = flow->rate->next;
    if (!must_report(flow, now)) {
        begin_leg(self, flow, now);
        return;
    }
    int64_t packets = flow->leg.unreported;
    loom_fluid_report(self, flow);
    if (!read_limits(self, flow, now))
        return;
    loom_leg_list_links(self, flow);
    begin_leg(self, flow, now);
    if (packets && flow->leg.link_count == 0 && !loom_qp_creeps(flow->qp) &&
        (flow->sender->turns_to_review -= packets / PACKETS_IN_TURN) < 0)
        loom_nic_review(self, flow->sender, MAX(now, self->node.now));
}

/* A train may be longer where it is still a small part of the queue. But not if its marks cut its
 * rate, as it has then been sent too far ahead of those cuts. */
static uint32_t packets_in_train(const loom_hybrid *self, const loom_hybrid_flow *flow) {
    const loom_leg *leg = &flow->leg;
    bool is_deep = false;
    for (uint32_t i = 0; i < leg->link_count && !flow->qp->config->wants_cnps; i++)
        is_deep |=
            loom_link_wait(&self->links[leg->links[i]]) >= STEPS_IN_DEEP_QUEUE * self->fluid.step;
    int64_t most =
        is_deep ? MIN(LONGER_IF_DEEP * leg->least, SPANS_IN_POUR * loom_flow_packets_in_span(flow))
                : leg->least;
    return (uint32_t)MIN((uint64_t)most, flow->sending->sending_end - flow->sending->sent);
}

void loom_leg_send_train(loom_hybrid *self, loom_hybrid_flow *flow) {
    loom_fluid_rate *rate = flow->rate;
    loom_time now = MAX(rate->next, self->node.now);
    if (G_UNLIKELY(loom_nic_nears_pause(self, flow->sender, 2))) {
        loom_nic_end_fluid(self, flow->sender, self->node.now);
        return;
    }
    loom_leg_end(self, flow);
    loom_fluid_report(self, flow);
    uint32_t packets = packets_in_train(self, flow);
    loom_flow_send_train(self, flow, packets, now);
    rate->next += loom_fluid_time_for(rate, packets);
    if (!read_limits(self, flow, now))
        return;
    /* Between slices it must first go on. */
    if (flow->sending && flow->sending->sent % flow->sending->size)
        begin_leg(self, flow, now);
}

void loom_fluid_heed(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    loom_leg *leg = &flow->leg;
    if (!read_limits(self, flow, now) || flow->rate->most_share == 0)
        return;
    loom_fluid_wake(self, &flow->sender->fluid, now);
    if (leg->left)
        leg->left = MIN(leg->left, longest_leg(self, flow));
    set_most_share(flow, leg->most_share, now);
    loom_fluid_advance(self, flow);
}

void loom_fluid_follow(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    if (flow->rate->next != LOOM_NEVER || !flow->sending)
        return;
    flow->rate->next = MAX(MAX(flow->released_at, flow->paced_from), now);
    loom_fluid_wake(self, &flow->sender->fluid, now);
    loom_fluid_advance(self, flow);
}
