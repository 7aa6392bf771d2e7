/* What a train's landing leads to: CNPs, an ACK, and the end of slices and messages. Replies are
 * not simulated hop by hop. They take their flight, and any wait in the queues of the data's class.
 */
#include "models/hybrid/hybrid.h"

enum { WARY_BYTES = 3 << 21 }; /* for a ConnectX, three rises of its fast recovery */

/* Spreads the marks evenly over the train. */
static bool is_marked(const loom_train *train, uint32_t packet) {
    return (packet + 1) * train->marks % train->packets < train->marks;
}

G_GNUC_NO_INLINE static void show_to_receiver(loom_hybrid *self, const loom_train *train) {
    loom_hybrid_flow *flow = train->flow;
    const loom_qp_config *config = flow->qp->config;
    if (!flow->receiver_state)
        flow->receiver_state = g_malloc0(config->cc->receiver_size);
    for (uint32_t i = 0; i < train->packets; i++) {
        flow->receiver_clock = MAX(flow->receiver_clock, train->time + i * flow->landing_gap);
        const loom_cc_packet packet = {flow->receiver_clock, train->bytes / train->packets,
                                       is_marked(train, i), .header = train->contents};
        loom_flow_send_cnps(
            self, flow, config->cc->on_receive(flow->receiver_state, config->cc_config, &packet),
            flow->receiver_clock);
    }
}

/* A long gap may be only a pause in the flow's data. So beyond a round of its NIC's flows, it is
 * believed by degrees. */
static void note_landing(const loom_hybrid *self, const loom_train *train) {
    loom_hybrid_flow *flow = train->flow;
    loom_time frame = flow->sender->frame_time, round = frame * MAX(flow->sender->flow_count, 1);
    loom_time span = MIN(train->time - flow->landed_at, 2 * self->longest_span);
    flow->landing_gap = CLAMP((loom_time)((float)span / (float)train->packets), frame,
                              MAX(2 * flow->landing_gap, round));
    flow->landed_at = train->time;
}

/* An ACK waits for the packet that each busy link is sending. Only single packets feel that, but
 * without it like flows would stay exactly alike, where a control makes packets swing apart. */
static loom_time ack_jitter(loom_hybrid *self, const loom_hybrid_flow *flow, loom_time now) {
    double wait = 0;
    for (uint32_t i = 0; i < flow->back_hops; i++) {
        const loom_hybrid_link *link = flow->path[flow->hops + i];
        if (link->first || link->free_at + flow->out > now)
            wait += loom_random_unit(&self->random) * flow->frame * link->byte_time;
    }
    return (loom_time)wait;
}

void loom_train_land(loom_hybrid *self, loom_train *train) {
    loom_hybrid_flow *flow = train->flow;
    loom_qp *qp = flow->qp;
    loom_stream *stream = train->stream;
    uint32_t packets = train->packets;
    flow->receiver->nic->delivered_bytes += train->payload;
    note_landing(self, train);
    if (train->marks)
        loom_train_answer_marks(self, train);
    if (G_UNLIKELY(self->has_stalls))
        loom_stream_stall_acks(self, stream, packets);
    if (G_UNLIKELY(flow->visits_receiver))
        show_to_receiver(self, train);
    loom_time tail = train->tail;
    if (loom_flow_hears_acks(flow)) {
        loom_time acked_at = train->time + loom_flow_return_time(self, flow, flow->acks_queue);
        if (flow->longest_train == 1 && qp->config->needs.timestamps)
            acked_at = MAX(acked_at + ack_jitter(self, flow, train->time), flow->last_acked);
        flow->last_acked = MAX(flow->last_acked, acked_at);
        loom_hybrid_at(self, acked_at, LOOM_TRAIN_IS_ACKED, train, 0);
    } else {
        qp->window.acked += train->packets;
        loom_train_free(self, train);
    }
    loom_stream_count_landed(self, stream, packets, tail);
    if (G_UNLIKELY(flow->is_draining))
        loom_flow_finish_draining(self, flow, MAX(tail, self->node.now));
}

static void signal_congestion(loom_hybrid_flow *flow) {
    loom_qp *qp = flow->qp;
    flow->sender->totals->cnps_handled++;
    qp->cnps += qp->oldest != NULL;
    if (qp->config->cc->on_cnp)
        qp->config->cc->on_cnp(qp->cc_state, &qp->limits, loom_flow_control_time(flow));
    loom_qp_mend_limits(qp, loom_flow_control_time(flow));
}

void loom_flow_take_cnp(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    if (loom_flow_stands_still(flow)) {
        flow->sender->totals->cnps_handled++;
        return;
    }
    loom_nic_end_skip(self, flow->sender, now);
    loom_fluid_report(self, flow);
    loom_flow_catch_up(flow, now);
    loom_flow_settle_pace(flow, now);
    flow->calm = 0;
    flow->wary = WARY_BYTES / flow->mtu;
    signal_congestion(flow);
    loom_flow_follow_limits(self, flow);
    (flow->rate ? loom_fluid_heed : loom_flow_schedule)(self, flow, now);
}

/* The congestion control hears as many ACKs as the packets would have drawn. */
static void tell_of_acks(loom_hybrid_flow *flow, const loom_train *train, loom_time now) {
    loom_qp *qp = flow->qp;
    const loom_qp_config *config = qp->config;
    loom_cc_ack ack = {.now = loom_flow_control_time(flow), .sent = (int64_t)qp->window.next};
    if (config->has_extension) {
        ack.rtt = now - train->sent_at;
        ack.host_delay =
            flow->sender->nic->config->latency.packet + flow->receiver->nic->config->latency.packet;
        ack.hops = train->hops - 1;
        ack.header = train->contents;
        qp->sampling.rtt_sum += (double)ack.rtt;
        qp->sampling.rtt_samples++;
    }
    for (uint32_t i = 0; i < train->packets; i++) {
        ack.marked |= train->marks && is_marked(train, i);
        if (++ack.packets < config->ack_every && i + 1 < train->packets)
            continue;
        ack.acked = (int64_t)(qp->window.acked += (uint64_t)ack.packets);
        if (ack.marked && config->needs.marks_on_acks)
            signal_congestion(flow);
        if (config->cc->on_ack)
            config->cc->on_ack(qp->cc_state, &qp->limits, &ack);
        ack.packets = 0;
        ack.marked = false;
    }
}

void loom_train_acknowledge(loom_hybrid *self, loom_train *train, loom_time now) {
    loom_hybrid_flow *flow = train->flow;
    loom_qp *qp = flow->qp;
    loom_flow_catch_up(flow, now);
    if (qp->features & LOOM_QP_READS_ACKS && !loom_flow_stands_still(flow))
        tell_of_acks(flow, train, now);
    else
        qp->window.acked += train->packets;
    if (qp->features & LOOM_QP_SPRAYS && !train->marks)
        loom_entropy_recycle(qp->entropy, train->udp_source, 1);
    loom_train_free(self, train);
    if (flow->is_blocked)
        flow->sender->throttled_until = MAX(flow->sender->throttled_until, now);
    loom_flow_follow_limits(self, flow);
    if (G_UNLIKELY(flow->is_draining))
        loom_flow_finish_draining(self, flow, now);
    loom_flow_schedule(self, flow, now);
}
