/* The sending end of a reliable connection: messages into packets, and what ACKs and NAKs mean. */
#include "models/transport/rc/rc.h"

static void open_scoreboard(loom_qp *qp) {
    loom_rc_sender *self = loom_rc_sender_of(qp);
    const loom_rc_config *config = self->config;
    if (!config->scheme->open)
        return;
    bool has_window = qp->features & LOOM_QP_BDP_WINDOW || qp->limits.window != LOOM_CC_NO_WINDOW;
    int64_t in_rtt = qp->line_rate / qp->rate_per_packet, bdp = in_rtt + config->ack_every;
    self->board =
        config->scheme->open(&qp->window, &config->selective,
                             (loom_scheme_path){has_window ? 0 : bdp, qp->base_rtt, in_rtt});
    qp->features |= LOOM_QP_TRANSPORT;
}

void loom_rc_open(loom_nic *nic, loom_qp *qp, const loom_message *first G_GNUC_UNUSED) {
    loom_rc_sender_of(qp)->config = qp->config->own;
    loom_rc_open_timeouts(nic, qp);
    open_scoreboard(qp);
}

void loom_rc_close(loom_qp *qp) {
    const loom_rc_sender *self = loom_rc_sender_of(qp);
    if (self->board)
        self->config->scheme->close(self->board);
}

void loom_rc_take_over(loom_nic *nic, loom_qp *qp, loom_nic *far) {
    uint64_t next = qp->window.next, mtu = (uint64_t)qp->config->mtu;
    loom_rc_sender_of(qp)->best_acked = qp->window.awaited = next;
    loom_rc_close(qp);
    open_scoreboard(qp);
    const loom_packet data = loom_qp_data_packet(nic, qp, mtu);
    loom_rc_expect(loom_receiver_for(far, &data), (uint32_t)next,
                   (next - qp->sending->first_psn) * mtu);
}

static inline bool asks_for_ack(loom_qp *qp, const loom_next_packet *next) {
    loom_rc_sender *self = loom_rc_sender_of(qp);
    bool asks =
        self->unrequested + 1 == self->config->ack_every || next->ends || !loom_qp_has_room(qp);
    self->unrequested = asks ? 0 : self->unrequested + 1;
    return asks;
}

G_GNUC_NO_INLINE static loom_next_packet take_resend(loom_nic *nic, loom_qp *qp) {
    const loom_rc_sender *self = loom_rc_sender_of(qp);
    uint64_t psn = qp->window.resend;
    loom_transfer *transfer = qp->oldest;
    while (transfer->end_psn <= psn)
        transfer = transfer->next;
    loom_sender_count_resend(nic, qp, transfer);
    if (qp->window.lost && psn == qp->window.acked) /* its timeout begins anew */
        qp->deadline = LOOM_NEVER;
    self->config->scheme->on_resend(self->board, &qp->window);
    return (loom_next_packet){psn, psn + 1 == transfer->end_psn ? transfer : NULL, true};
}

void loom_rc_transmit(loom_nic *nic, loom_qp *qp) {
    bool is_single = G_UNLIKELY(qp->features && qp->window.resend != LOOM_NO_PSN);
    const loom_next_packet next = is_single ? take_resend(nic, qp) : loom_sender_take_next(nic, qp);
    bool wants_ack = is_single || asks_for_ack(qp, &next);
    loom_packet packet;
    uint64_t payload = loom_sender_make_packet(nic, qp, &next, &packet);
    loom_sender_note_sending(nic, qp, &packet);
    if (wants_ack || qp->limits.is_held) {
        packet.flags |= LOOM_PACKET_WANTS_ACK;
        qp->window.awaited = MAX(qp->window.awaited, next.psn + 1);
        if (qp->deadline == LOOM_NEVER)
            loom_rc_start_timeout(nic, qp);
    }
    loom_sender_put_on_wire(nic, qp, &packet, payload);
}

void loom_rc_recover(loom_qp *qp, loom_recovery recovery) {
    qp->spares_receiver = true;
    qp->features |= LOOM_QP_TRANSPORT;
    if (recovery != LOOM_RECOVERY_REWINDS)
        return;
    loom_qp_send_from(qp, qp->oldest);
    qp->deadline = LOOM_NEVER;
    loom_rc_sender_of(qp)->unrequested = 0;
}

/* Returns whether the reply shows a loss. */
static bool consult_scheme(loom_nic *nic, loom_qp *qp, const loom_packet *packet) {
    loom_rc_sender *self = loom_rc_sender_of(qp);
    const loom_transfer *oldest = qp->oldest;
    while (oldest && oldest->end_psn <= qp->window.acked) /* done, though not yet reported */
        oldest = oldest->next;
    loom_reply reply = {packet->kind == LOOM_PACKET_NAK, loom_header_of(packet).answers,
                        loom_header_of(packet).arrived_before,
                        oldest ? oldest->first_psn : qp->window.acked};
    self->best_acked = MAX(self->best_acked, reply.is_nak ? qp->window.acked : 0);
    loom_recovery recovery = self->config->scheme->on_reply(self->board, &qp->window, &reply);
    if (recovery == LOOM_RECOVERY_REWINDS) {
        self->set_back = true;
        self->restarts++;
        self->restarted_at = loom_nic_now(nic);
    }
    if (recovery != LOOM_RECOVERY_NONE)
        loom_rc_recover(qp, recovery);
    return recovery != LOOM_RECOVERY_NONE;
}

static bool on_trim_nak(loom_nic *nic, loom_qp *qp, const loom_packet *packet) {
    const loom_rc_sender *self = loom_rc_sender_of(qp);
    const loom_recovery_scheme *scheme = self->config->scheme;
    if (!scheme->on_trim || !scheme->on_trim(self->board, &qp->window, packet->header.answers))
        return false;
    loom_rc_recover(qp, LOOM_RECOVERY_RESENDS);
    loom_sender_note_trim(nic, qp, packet);
    return true;
}

G_GNUC_NO_INLINE static bool on_any_reply(loom_nic *nic, loom_qp *qp, const loom_packet *packet) {
    loom_send_window *window = &qp->window;
    const loom_qp_config *config = qp->config;
    if (packet->kind == LOOM_PACKET_ECHO) {
        loom_rc_on_echo(nic, qp, packet->header.probed_at);
        return false;
    }
    loom_nic_totals(nic)->naks_received += packet->kind != LOOM_PACKET_ACK;
    if (packet->kind == LOOM_PACKET_TRIM_NAK)
        return on_trim_nak(nic, qp, packet);
    uint64_t arrived = window->acked + window->held;
    if (loom_window_acknowledge(window, packet->psn))
        loom_rc_note_progress(nic, qp);
    bool lost = (packet->kind == LOOM_PACKET_NAK || loom_rc_sender_of(qp)->board) &&
                consult_scheme(nic, qp, packet);
    int64_t news = (int64_t)(window->acked + window->held - arrived);
    bool has_acted = loom_sender_note_ack(nic, qp, packet,
                                          (loom_ack_progress){news, window->acked, window->next});
    if (lost)
        loom_pacing_signal(nic, qp, config->cc->on_loss);
    return lost || has_acted || qp->blocked;
}

/* For an ACK, on a queue pair without features, on_any_reply comes to this fast path. */
bool loom_rc_on_reply(loom_nic *nic, loom_qp *qp, const loom_packet *packet) {
    if (G_UNLIKELY(qp->features || packet->kind != LOOM_PACKET_ACK))
        return on_any_reply(nic, qp, packet);
    if (loom_window_acknowledge(&qp->window, packet->psn) && qp->deadline != LOOM_NEVER)
        qp->deadline = loom_window_awaits_ack(&qp->window)
                           ? loom_nic_now(nic) + loom_rc_sender_of(qp)->timeout_length
                           : LOOM_NEVER;
    return false;
}
