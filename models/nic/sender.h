/* What a transport calls at the sending end of a queue pair. */
#pragma once

#include "models/nic/pacing.h"

/* sender.c */
/* `posted` is earlier than now if the message was staged first. */
void loom_sender_post(loom_nic *nic, const loom_message *message, loom_time posted);
void loom_sender_on_reply(loom_nic *nic, const loom_packet *packet);
/* Reports the oldest message as acknowledged. The NIC does this itself after each reply. */
void loom_sender_complete(loom_nic *nic, loom_qp *qp);
/* For the admission scheme: takes the transfers behind those that have begun out of a queue pair
 * whose transport is sequenced. Returns the first of their list, or NULL. */
loom_transfer *loom_sender_take_back(loom_qp *qp);
/* For a transfer that the admission scheme has taken: queues it after all, or reports it as
 * acknowledged and frees it. */
void loom_sender_enqueue(loom_nic *nic, loom_qp *qp, loom_transfer *transfer);
void loom_sender_finish(loom_nic *nic, loom_qp *qp, loom_transfer *transfer);
void loom_sender_record(const loom_nic *nic, const loom_message *message, const loom_flow_row *row);
/* A CNP has come, or a mark that stands for one. */
void loom_sender_note_cnp(loom_nic *nic, loom_qp *qp);
/* How far an ACK has brought the sender, in packets, as in loom_cc_ack. */
typedef struct {
    int64_t news;
    uint64_t acked;
    uint64_t sent;
} loom_ack_progress;

/* Tells the congestion control of an ACK, and whatever chooses paths. Returns whether that may have
 * changed the limits. */
bool loom_sender_note_ack(loom_nic *nic, loom_qp *qp, const loom_packet *ack,
                          loom_ack_progress progress);
/* Tells it that a switch has trimmed a packet. */
void loom_sender_note_trim(loom_nic *nic, loom_qp *qp, const loom_packet *nak);
/* A packet of the transfer is going again. */
void loom_sender_count_resend(loom_nic *nic, loom_qp *qp, loom_transfer *transfer);
/* The transfer's last packet is leaving for the first time: notes what has held it up. */
void loom_sender_stamp_holdup(loom_nic *nic, const loom_qp *qp, loom_transfer *transfer);
/* Notes in the message's tally what it adds to the counters of its two NICs. */
void loom_sender_tally(loom_nic *nic, loom_nic *receiver, const loom_message *message);
/* At the end of a run. */
void loom_sender_record_unfinished(loom_nic *nic);

/* loss_probe.c */
void loom_probe_send(loom_nic *nic, loom_qp *qp);
/* `stamp` comes back on its echo, as probed_at. */
void loom_probe_send_by(loom_nic *outlet, const loom_qp *qp, uint16_t udp_source, loom_time stamp);
/* How much later than a probe's echo the ACK of earlier data may still come. `rtt` is the longest
 * that an answer has lately taken. */
loom_time loom_probe_reorder_time(const loom_nic *nic, const loom_qp *qp, loom_time rtt);

static inline loom_client *loom_sender_of(const loom_host *host, const loom_message *message) {
    return host->clients[loom_slot(host, message->job, message->from.gpu)];
}

/* A message's row, as far as it is known when it is posted. */
static inline loom_flow_row loom_flow_row_for(const loom_message *message, int64_t id,
                                              loom_time now) {
    return (loom_flow_row){.job = message->job,
                           .src = message->from.server,
                           .dst = message->to.server,
                           .src_gpu = message->from.gpu,
                           .dst_gpu = message->to.gpu,
                           .src_nic = message->from.nic,
                           .dst_nic = message->to.nic,
                           .id = id,
                           .size_bytes = (int64_t)message->bytes,
                           .start_ps = now,
                           .fct_ps = -1,
                           .slowdown = -1,
                           .dst_port = message->dst_port,
                           .warm_up = message->warm_up};
}

/* For one of its NIC's ports to send. Its PSN and header are left to fill in. */
static inline loom_packet loom_qp_data_packet(const loom_nic *outlet, const loom_qp *qp,
                                              uint64_t payload) {
    return (loom_packet){
        .src = outlet->address,
        .dst = outlet->address + qp->to_peer,
        .qp = qp->number,
        .wire_bytes = (uint16_t)loom_data_wire_bytes(qp->config, payload),
        .udp_source = qp->udp_source,
        .kind = LOOM_PACKET_DATA,
        .traffic_class = qp->traffic_class & 7U,
        .flags = (uint8_t)(loom_padding(qp->config, payload) | qp->packet_flags),
    };
}

/* Which data packet goes next. */
typedef struct {
    uint64_t psn;
    const loom_transfer *ends; /* if it is a message's last */
    bool is_resent;
} loom_next_packet;

/* Takes the one at window.next. It counts as a resend if the window has been wound back. */
static inline loom_next_packet loom_sender_take_next(loom_nic *nic, loom_qp *qp) {
    loom_send_window *window = &qp->window;
    loom_transfer *transfer = qp->sending;
    uint64_t psn = window->next++;
    bool is_last = window->next == qp->sending_end, is_resent = psn < window->highest;
    if (G_UNLIKELY(is_resent))
        loom_sender_count_resend(nic, qp, transfer);
    else
        window->highest = window->next;
    if (is_last && !is_resent)
        loom_sender_stamp_holdup(nic, qp, transfer);
    if (is_last)
        loom_qp_send_from(qp, transfer->next);
    return (loom_next_packet){psn, is_last ? transfer : NULL, is_resent};
}

/* With any extension that the congestion control needs. Returns the bytes of its payload. */
static inline uint64_t loom_sender_make_packet(loom_nic *nic, const loom_qp *qp,
                                               const loom_next_packet *next, loom_packet *packet) {
    const loom_qp_config *config = qp->config;
    uint64_t payload = next->ends ? next->ends->last_payload : (uint64_t)config->mtu;
    *packet = loom_qp_data_packet(qp->outlet, qp, payload);
    packet->header.ends = next->ends ? &next->ends->message : NULL;
    packet->psn = (uint32_t)next->psn;
    packet->is_resent = next->is_resent;
    if (G_UNLIKELY(config->has_extension))
        loom_extension_add(loom_nic_node(nic), &config->extension, packet)->home_class =
            qp->home_class;
    return payload;
}

/* Tells the congestion control of a packet that is about to leave. It may fill in its header. */
static inline void loom_sender_note_sending(loom_nic *nic, loom_qp *qp, const loom_packet *packet) {
    const loom_cc *cc = qp->config->cc;
    if (!cc->on_send)
        return;
    void *header = qp->config->has_extension ? packet->header.extension->data : NULL;
    cc->on_send(qp->cc_state, &qp->limits,
                &(loom_cc_packet){loom_nic_now(nic), packet->wire_bytes, .header = header});
    loom_pacing_follow_limits(nic, qp);
}

/* Sends the packet, and finds the queue pair's next turn. */
__attribute__((always_inline)) static inline void
loom_sender_put_on_wire(loom_nic *nic, loom_qp *qp, const loom_packet *packet, uint64_t payload) {
    loom_node *node = loom_nic_node(nic);
    if (G_UNLIKELY(qp->features & LOOM_QP_GATE)) {
        loom_time fetched_at = loom_gate_fetch(qp->gate, node->now, payload);
        qp->fetched_at = MAX(qp->fetched_at, fetched_at);
    }
    qp->sent_bytes += packet->wire_bytes;
    qp->last_wire_bytes = packet->wire_bytes;
    loom_port *port = &qp->outlet->port;
    loom_port_transmit(port, node, packet);
    if (nic->throttled_qps) {
        loom_pacing_throttled(nic);
        nic->throttled_since = port->free_at;
    }
    loom_port_charge(port, packet);
    loom_pacing_schedule(nic, qp);
}

/* Both of those, for a transport that has nothing to do in between. */
static inline void loom_sender_emit(loom_nic *nic, loom_qp *qp, const loom_packet *packet,
                                    uint64_t payload) {
    loom_sender_note_sending(nic, qp, packet);
    loom_sender_put_on_wire(nic, qp, packet, payload);
}
