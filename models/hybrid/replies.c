/* What a train's landing leads to: CNPs, an ACK, and the end of slices and messages. Replies are
 * not simulated hop by hop. They take their flight, and any wait in the queues of the data's class.
 */
#include "models/hybrid/hybrid.h"

/* A train's marked packets would have come over a stretch of time, and so do its CNPs. */
static void send_cnps(loom_hybrid *self, const loom_train *train, uint32_t count, loom_time first) {
    loom_hybrid_flow *flow = train->flow;
    if (count == 0)
        return;
    loom_nic_totals(flow->receiver->nic)->cnps_sent += count;
    loom_time time = first + loom_flow_return_time(self, flow, flow->cnps_queue);
    for (uint32_t i = 0; i < count; i++, time += train->span / count)
        loom_hybrid_at(self, time, LOOM_FLOW_GETS_CNP, flow, flow->generation);
}

/* Where one interval serves the whole port, the marks within it go unanswered. Other flows' packets
 * would have come between the train's, so its marks are spread over the time since the last marked
 * train. */
static uint32_t cnps_by_port(const loom_train *train, loom_time interval) {
    loom_hybrid_nic *receiver = train->flow->receiver;
    loom_time since = CLAMP(train->time - receiver->marked_at, 0, train->span);
    uint32_t count = 0;
    receiver->marked_at = MAX(receiver->marked_at, train->time);
    if (train->time < receiver->next_cnp)
        return 0;
    for (loom_time gap = since / train->marks, left = train->marks; left-- > 0;) {
        loom_time time = train->time - left * gap;
        count += time >= receiver->next_cnp;
        receiver->next_cnp = time >= receiver->next_cnp ? time + interval : receiver->next_cnp;
    }
    return count;
}

/* Where each queue pair has its own, a mark within the interval is answered at its end. */
static void send_cnps_by_flow(loom_hybrid *self, const loom_train *train, loom_time interval) {
    loom_hybrid_flow *flow = train->flow;
    for (loom_time i = 0; i < train->marks; i++) {
        loom_time time = train->time + i * train->span / train->marks;
        if (time <= flow->next_cnp - interval)
            continue;
        time = MAX(time, flow->next_cnp);
        flow->next_cnp = time + interval;
        send_cnps(self, train, 1, time);
    }
}

static void answer_marks(loom_hybrid *self, const loom_train *train) {
    const loom_hybrid_flow *flow = train->flow;
    const loom_qp_config *far = flow->receiver_config;
    loom_nic_totals(flow->receiver->nic)->marks_received += train->marks;
    if (!flow->qp->config->wants_cnps)
        return;
    if (far->needs.cnps_by_port)
        send_cnps(self, train, cnps_by_port(train, far->cnp_interval), train->time);
    else
        send_cnps_by_flow(self, train, far->cnp_interval);
}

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
        flow->receiver_clock =
            MAX(flow->receiver_clock, train->time + i * train->span / train->packets);
        const loom_cc_packet packet = {flow->receiver_clock, train->bytes / train->packets,
                                       is_marked(train, i), train->contents};
        send_cnps(self, train,
                  config->cc->on_receive(flow->receiver_state, config->cc_config, &packet),
                  flow->receiver_clock);
    }
}

void loom_train_land(loom_hybrid *self, loom_train *train) {
    loom_hybrid_flow *flow = train->flow;
    loom_qp *qp = flow->qp;
    loom_stream *stream = train->stream;
    stream->landed += train->packets;
    flow->receiver->nic->delivered_bytes += train->payload;
    if (train->marks)
        answer_marks(self, train);
    if (G_UNLIKELY(flow->visits_receiver))
        show_to_receiver(self, train);
    loom_time tail = train->tail;
    if (loom_flow_hears_acks(flow)) {
        loom_time acked_at = train->time + loom_flow_return_time(self, flow, flow->acks_queue);
        flow->last_acked = MAX(flow->last_acked, acked_at);
        loom_hybrid_at(self, acked_at, LOOM_TRAIN_IS_ACKED, train, 0);
    } else {
        qp->window.acked += train->packets;
        loom_train_free(self, train);
    }
    for (; stream->rules && stream->landed >= stream->landing_end;
         stream->landing_end += stream->size)
        loom_slices_land(self, stream, tail);
    if (stream->landed == stream->packets)
        loom_stream_land(self, stream, tail);
    if (G_UNLIKELY(flow->is_draining))
        loom_flow_finish_draining(self, flow, MAX(tail, self->node.now));
}

static void signal_congestion(loom_hybrid_flow *flow) {
    loom_qp *qp = flow->qp;
    loom_nic_totals(flow->sender->nic)->cnps_handled++;
    qp->cnps += qp->oldest != NULL;
    if (qp->config->cc->on_cnp)
        qp->config->cc->on_cnp(qp->cc_state, &qp->limits, loom_flow_control_time(flow));
    loom_qp_mend_limits(qp, loom_flow_control_time(flow));
}

void loom_flow_take_cnp(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    loom_nic_end_skip(self, flow->sender, now);
    loom_flow_catch_up(flow, now);
    flow->calm = 0;
    signal_congestion(flow);
    loom_flow_follow_limits(self, flow);
    loom_flow_schedule(self, flow, now);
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
    if (qp->features & LOOM_QP_READS_ACKS)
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
