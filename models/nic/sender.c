/* The life of a message at its sender, whatever the transport: its posting, the replies that come
 * for it, and its completion. */
#include "models/nic/admission.h"
#include "models/nic/paths/spray.h"
#include "models/nic/transport.h"
#include "sim/tally.h"

static loom_time ideal_time_of(const loom_nic *nic, loom_qp *qp, uint64_t bytes) {
    if (!qp->ideal_time || qp->ideal_bytes != bytes) {
        uint64_t ports = qp->spray ? (uint64_t)qp->config->ports : 1,
                 mtu = (uint64_t)qp->config->mtu;
        uint64_t share = MAX((bytes + ports - 1) / ports, MIN(bytes, mtu)); /* of one port */
        qp->ideal_bytes = bytes;
        qp->ideal_time = loom_ideal_time(nic->fabric, qp->config, loom_qp_flow(qp), share);
    }
    return qp->ideal_time;
}

static loom_transfer *new_transfer(loom_nic *nic, loom_qp *qp, const loom_message *message,
                                   loom_time posted) {
    uint64_t mtu = (uint64_t)qp->config->mtu, packets = loom_packets_in(message->bytes, mtu);
    loom_first_pass extent = qp->transport->measure ? qp->transport->measure(qp, message)
                                                    : (loom_first_pass){packets, message->bytes};
    loom_transfer *transfer = g_new(loom_transfer, 1);
    *transfer = (loom_transfer){
        .first_psn = qp->queued_end,
        .end_psn = qp->queued_end + extent.packets,
        .last_payload = message->bytes - (packets - 1) * mtu,
        .payload_bytes = extent.payload_bytes,
        .queued_at = loom_nic_now(nic),
        .recovery_mark = qp->recovery,
        .throttled_mark = loom_pacing_throttled(nic),
        .message = *message,
        .row = loom_flow_row_for(message, nic->next_message_id++, posted),
    };
    transfer->message.tier = qp->tier;
    transfer->message.flight = qp->flight;
    transfer->row.qp = qp->number;
    transfer->row.ideal_fct_ps = ideal_time_of(nic, qp, message->bytes);
    return transfer;
}

static inline void enqueue(loom_nic *nic, loom_qp *qp, loom_transfer *transfer) {
    qp->queued_end = transfer->end_psn;
    *(qp->oldest ? &qp->newest->next : &qp->oldest) = transfer;
    qp->newest = transfer;
    qp->oldest_end = qp->oldest->end_psn;
    if (!qp->sending)
        loom_qp_send_from(qp, transfer);
    if (qp->transport->on_post)
        qp->transport->on_post(nic, qp);
    if (qp->admission && nic->fabric->admission->on_post)
        nic->fabric->admission->on_post(nic, qp);
    loom_qp_update_limit(qp);
    if (G_UNLIKELY(qp->config->cc->on_post) && qp->transport->has_congestion_control) {
        qp->config->cc->on_post(qp->cc_state, &qp->limits, (int64_t)transfer->message.bytes,
                                loom_nic_now(nic));
        loom_pacing_follow_limits(nic, qp);
    }
    loom_pacing_schedule(nic, qp);
}

void loom_sender_post(loom_nic *nic, const loom_message *message, loom_time posted) {
    loom_qp *qp = loom_qp_for(nic, message);
    loom_transfer *transfer = new_transfer(nic, qp, message, posted);
    nic->posted_bytes += (int64_t)message->bytes;
    const loom_admission *admission = nic->fabric->admission;
    if (G_LIKELY(!qp->admission) || !admission->takes || !admission->takes(nic, qp, transfer))
        enqueue(nic, qp, transfer);
}

void loom_sender_enqueue(loom_nic *nic, loom_qp *qp, loom_transfer *transfer) {
    transfer->end_psn += qp->queued_end - transfer->first_psn;
    transfer->first_psn = qp->queued_end;
    transfer->queued_at = loom_nic_now(nic);
    enqueue(nic, qp, transfer);
}

loom_transfer *loom_sender_take_back(loom_qp *qp) {
    loom_transfer *last = qp->sending;
    while (last && last->end_psn < qp->window.highest)
        last = last->next;
    if (!last)
        return NULL;
    qp->newest = last;
    qp->queued_end = last->end_psn;
    loom_qp_update_limit(qp);
    return g_steal_pointer(&last->next);
}

void loom_sender_count_resend(loom_nic *nic, loom_qp *qp, loom_transfer *transfer) {
    qp->recovery += nic->frame_time;
    transfer->row.retransmits++;
    loom_nic_totals(nic)->resent_packets++;
}

void loom_sender_stamp_holdup(loom_nic *nic, const loom_qp *qp, loom_transfer *transfer) {
    transfer->message.last_sent_at = loom_nic_now(nic);
    transfer->message.holdup =
        (loom_holdup){.recovery = qp->recovery - transfer->recovery_mark,
                      .throttled = loom_pacing_throttled(nic) - transfer->throttled_mark};
    transfer->recovery_mark = qp->recovery;
}

void loom_sender_tally(loom_nic *nic, loom_nic *receiver, const loom_message *message) {
    int64_t bytes = (int64_t)message->bytes;
    message->tally->bytes += bytes;
    loom_tally_note(message->tally, &nic->posted_bytes, bytes);
    loom_tally_note(message->tally, &nic->acknowledged_bytes, bytes);
    loom_tally_note(message->tally, &loom_nic_totals(nic)->reused_messages, 1);
    loom_tally_note(message->tally, &receiver->delivered_bytes, bytes);
}

void loom_sender_record(const loom_nic *nic, const loom_message *message,
                        const loom_flow_row *row) {
    if (message->flags & LOOM_MESSAGE_UNRECORDED)
        return;
    row = message->whole ? loom_part_row(message, row) : row;
    if (row)
        *(loom_flow_row *)loom_node_record(loom_nic_node(nic), LOOM_TABLE_FLOWS) = *row;
}

void loom_sender_complete(loom_nic *nic, loom_qp *qp) {
    loom_transfer *transfer = qp->oldest;
    qp->oldest = transfer->next;
    qp->oldest_end = qp->oldest ? qp->oldest->end_psn : UINT64_MAX;
    if (qp->sending == transfer)
        loom_qp_send_from(qp, transfer->next);
    if (qp->admission)
        nic->fabric->admission->on_complete(qp, transfer);
    loom_sender_finish(nic, qp, transfer);
}

void loom_sender_finish(loom_nic *nic, loom_qp *qp, loom_transfer *transfer) {
    loom_node *node = loom_nic_node(nic);
    loom_flow_row *row = &transfer->row;
    row->cnps = qp->cnps;
    qp->cnps = 0;
    row->completed = 1;
    row->fct_ps = node->now - row->start_ps;
    /* A path with shorter cables, or one that a fault has opened, can beat the ideal. */
    row->ideal_fct_ps = MIN(row->ideal_fct_ps, MAX(row->fct_ps, 1));
    row->slowdown = (double)MAX(row->fct_ps, 1) / (double)row->ideal_fct_ps;
    loom_message *message = &transfer->message;
    loom_sender_record(nic, message, row);

    nic->acknowledged_bytes += row->size_bytes;
    message->lateness = row->fct_ps - row->ideal_fct_ps;
    if (!message->last_sent_at)
        loom_sender_stamp_holdup(nic, qp, transfer);
    loom_message_end_holdup(message, node->now, 2, qp->recovery > transfer->recovery_mark);
    loom_host_expect_progress(nic->host, node->now);
    loom_client *client = loom_sender_of(nic->host, message);
    const loom_message *done = message->whole ? loom_part_acknowledged(message) : message;
    if (done)
        client->ops->acknowledged(client, done);
    loom_part_release(message);
    g_free(transfer);
}

void loom_sender_note_cnp(loom_nic *nic, loom_qp *qp) {
    loom_nic_totals(nic)->cnps_handled++;
    qp->cnps += qp->oldest != NULL;
    loom_pacing_signal(nic, qp, qp->config->cc->on_cnp);
}

void loom_sender_note_trim(loom_nic *nic, loom_qp *qp, const loom_packet *nak) {
    const loom_cc *cc = qp->config->cc;
    if (!cc->on_trim_nak) {
        loom_pacing_signal(nic, qp, cc->on_loss);
        return;
    }
    cc->on_trim_nak(qp->cc_state, &qp->limits, nak->flags & LOOM_PACKET_CUT_AT_LAST_HOP,
                    loom_nic_now(nic));
    loom_pacing_follow_limits(nic, qp);
}

static inline void tell_of_ack(loom_nic *nic, loom_qp *qp, const loom_packet *ack,
                               loom_ack_progress progress) {
    loom_cc_ack told = {.now = loom_nic_now(nic),
                        .packets = MAX(progress.news, 0),
                        .acked = (int64_t)progress.acked,
                        .sent = (int64_t)progress.sent,
                        .marked = ack->flags & LOOM_PACKET_MARKED};
    const loom_extension *extension = loom_extension_of(ack);
    if (extension) {
        told.rtt = told.now - extension->sent_at;
        told.host_delay =
            extension->answered_at - extension->arrived_at + nic->config->latency.packet;
        told.hops = extension->hops;
        told.header = extension->data;
        qp->sampling.rtt_sum += (double)told.rtt;
        qp->sampling.rtt_samples++;
    }

    qp->config->cc->on_ack(qp->cc_state, &qp->limits, &told);
    loom_pacing_follow_limits(nic, qp);
}

bool loom_sender_note_ack(loom_nic *nic, loom_qp *qp, const loom_packet *ack,
                          loom_ack_progress progress) {
    const loom_qp_config *config = qp->config;
    bool is_marked = ack->flags & LOOM_PACKET_MARKED,
         echoes_mark = is_marked && config->needs.marks_on_acks;
    if (G_UNLIKELY(qp->features & LOOM_QP_SPRAYS)) {
        if (qp->spray)
            loom_spray_on_ack(nic, qp, ack);
        else if (!is_marked)
            loom_entropy_recycle(qp->entropy, ack->udp_source, progress.news);
    }
    if (echoes_mark)
        loom_sender_note_cnp(nic, qp);
    if (config->cc->on_ack)
        tell_of_ack(nic, qp, ack, progress);
    return echoes_mark || config->cc->on_ack;
}

static inline void take_reply(loom_nic *nic, loom_qp *qp, const loom_packet *packet) {
    bool changed = packet->kind == LOOM_PACKET_CNP;
    loom_qp_catch_up(qp, loom_nic_now(nic));
    if (changed)
        loom_sender_note_cnp(nic, qp);
    else
        changed = qp->transport->on_reply(nic, qp, packet);
    assert(qp->window.acked <= qp->window.next && qp->window.next <= qp->queued_end);
    while (qp->oldest_end <= qp->window.acked)
        loom_sender_complete(nic, qp);
    if (qp->oldest_end == UINT64_MAX && !qp->sibling)
        loom_qp_close(nic, qp);
    else if (changed)
        loom_pacing_schedule(nic, qp);
}

void loom_sender_on_reply(loom_nic *nic, const loom_packet *packet) {
    loom_qp *qp = loom_nic_qp(nic, packet->qp);
    if (qp && !qp->failed &&
        !(G_UNLIKELY(qp->features & LOOM_QP_STEERED) && qp->spray &&
          loom_spray_on_reply(nic, qp, packet)))
        take_reply(nic, qp, packet);
    loom_packet_discard(loom_nic_node(nic), packet);
}

void loom_sender_record_unfinished(loom_nic *nic) {
    const loom_qp *qp;
    TAILQ_FOREACH (qp, &nic->qps, listing)
        for (const loom_transfer *transfer = qp->oldest; transfer; transfer = transfer->next) {
            loom_flow_row row = transfer->row;
            row.cnps = transfer == qp->oldest ? qp->cnps : 0;
            loom_sender_record(nic, &transfer->message, &row);
        }
}
