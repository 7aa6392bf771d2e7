/* The receiving end of a reliable connection. */
#include "models/transport/rc/rc.h"
#include "models/transport/rc/selective.h"

enum { WITHIN_NEXT_BITMAP = 16 };

static loom_rc_receiver *state_of(loom_receiver *receiver) {
    return (loom_rc_receiver *)receiver->state;
}

void loom_rc_accept(loom_nic *nic G_GNUC_UNUSED, loom_receiver *receiver) {
    const loom_rc_config *sender = receiver->sender_config->own;
    bool has_own = receiver->config->reliability->transport == &loom_rc_transport;
    const loom_rc_config *own = has_own ? receiver->config->own : sender;
    *state_of(receiver) =
        (loom_rc_receiver){.scheme = sender->scheme,
                           .nak_interval = own->nak_interval,
                           .sends_bitmaps = own->scheme == &loom_reorder_tolerant_scheme};
}

void loom_rc_release(loom_receiver *receiver) {
    g_free(state_of(receiver)->window.held);
}

void loom_rc_expect(loom_receiver *receiver, uint32_t psn, uint64_t message_bytes) {
    loom_rc_receiver *self = state_of(receiver);
    assert(!self->window.held);
    self->window = (loom_receive_window){.expected = psn, .highest = psn};
    self->asked_end = psn;
    self->message_bytes = message_bytes;
}

/* The data packet's extension goes back with it. */
__attribute__((always_inline)) static inline void acknowledge(loom_nic *nic,
                                                              loom_receiver *receiver,
                                                              const loom_packet *data,
                                                              loom_packet_kind kind) {
    const loom_rc_receiver *self = state_of(receiver);
    loom_extension *extension = loom_extension_of(data);
    loom_packet ack = loom_receiver_reply(nic, receiver, kind,
                                          extension ? extension->format->ack_bytes
                                                    : loom_ack_bytes(nic->wire, 0));
    ack.psn = self->window.expected;
    ack.header.answers = data->psn;
    if (kind == LOOM_PACKET_NAK && self->sends_bitmaps)
        ack.header.arrived_before = loom_selective_bitmap(&self->window, data->psn);
    ack.udp_source = data->udp_source;
    ack.flags |= receiver->echo;
    receiver->echo = 0;
    if (extension)
        loom_extension_attach(extension, &ack);
    loom_nic_send_reply(nic, &ack);
}

static inline loom_piece piece_of(const loom_nic *nic, const loom_packet *packet) {
    return (loom_piece){loom_header_of(packet).ends, loom_payload_of(nic->wire, packet), true};
}

static inline void accept_bytes(loom_nic *nic, loom_rc_receiver *self, uint32_t payload) {
    loom_receiver_accept_bytes(nic, payload);
    self->message_bytes += payload;
}

static inline void deliver(loom_nic *nic, loom_rc_receiver *self, loom_piece piece,
                           bool was_resent) {
    nic->delivered_bytes += piece.payload;
    self->message_bytes += piece.payload;
    if (!piece.ends)
        return;
    if (self->message_bytes != piece.ends->bytes)
        nic->broken = "a message's bytes were not each delivered once";
    self->message_bytes = 0;
    loom_host_deliver(nic->host, piece.ends, was_resent);
}

static bool may_repeat_nak(const loom_nic *nic, const loom_rc_receiver *self) {
    return self->nak_interval != LOOM_AUTO && loom_nic_now(nic) >= self->next_nak;
}

/* Where gaps are waited for, a packet draws a reply only if it asks for one, is marked, or comes
 * too late for the next bitmap to show it. So does one that fills the last gap below one that
 * asked. */
static bool is_worth_a_reply(loom_rc_receiver *self, const loom_packet *packet,
                             uint32_t expected_before) {
    if ((int32_t)(self->asked_end - expected_before) < 0)
        self->asked_end = expected_before;
    int32_t behind = (int32_t)(self->asked_end - packet->psn);
    bool asks = packet->flags & LOOM_PACKET_WANTS_ACK;
    self->asked_end = asks && behind <= 0 ? packet->psn + 1 : self->asked_end;
    return asks || packet->flags & LOOM_PACKET_MARKED || behind > WITHIN_NEXT_BITMAP ||
           (behind > 0 && (int32_t)(self->window.expected - self->asked_end) >= 0);
}

/* Delivers the piece and those that were held behind it. Returns whether any ends a message. */
static bool deliver_in_order(loom_nic *nic, loom_rc_receiver *self, loom_piece piece,
                             bool was_resent) {
    const loom_recovery_scheme *scheme = self->scheme;
    loom_receive_window *window = &self->window;
    if (!scheme->forgets || (int32_t)(window->expected - window->highest) > 0) {
        window->highest = window->expected;
        loom_host_expect_progress(nic->host, loom_nic_now(nic));
    }
    bool ends_message = false;
    for (; piece.present; piece = scheme->release ? scheme->release(window) : (loom_piece){0}) {
        ends_message |= piece.ends != NULL;
        deliver(nic, self, piece, was_resent);
    }
    return ends_message;
}

G_GNUC_NO_INLINE static void receive_by_scheme(loom_nic *nic, loom_receiver *receiver,
                                               const loom_packet *packet) {
    loom_rc_receiver *self = state_of(receiver);
    loom_receive_window *window = &self->window;
    if (loom_extension_of(packet))
        loom_receiver_read_extension(nic, receiver, packet);
    loom_piece piece = piece_of(nic, packet);
    uint32_t expected = window->expected;
    loom_arrival arrival = self->scheme->receive(window, packet->psn, piece);
    bool in_order = arrival == LOOM_ARRIVAL_IN_ORDER, fills_gap = in_order && window->held;
    loom_nic_totals(nic)->out_of_order_packets += arrival >= LOOM_ARRIVAL_OPENS_GAP;
    if (window->expected != expected + in_order) { /* the message starts again */
        nic->delivered_bytes -= (int64_t)self->message_bytes;
        self->message_bytes = 0;
    }
    bool ends_message = in_order && deliver_in_order(nic, self, piece, packet->is_resent);

    if (self->sends_bitmaps && self->scheme->release && arrival != LOOM_ARRIVAL_DUPLICATE) {
        if (is_worth_a_reply(self, packet, expected) || ends_message)
            acknowledge(nic, receiver, packet, in_order ? LOOM_PACKET_ACK : LOOM_PACKET_NAK);
        else
            loom_packet_discard(loom_nic_node(nic), packet);
    } else if (arrival == LOOM_ARRIVAL_OPENS_GAP ||
               (arrival == LOOM_ARRIVAL_BEYOND_GAP && may_repeat_nak(nic, self))) {
        self->next_nak = loom_nic_now(nic) + self->nak_interval;
        acknowledge(nic, receiver, packet, LOOM_PACKET_NAK);
    } else if (arrival == LOOM_ARRIVAL_DUPLICATE || fills_gap ||
               (in_order && packet->flags & LOOM_PACKET_WANTS_ACK)) {
        acknowledge(nic, receiver, packet, LOOM_PACKET_ACK);
    } else {
        loom_packet_discard(loom_nic_node(nic), packet);
    }
}

G_GNUC_NO_INLINE static void acknowledge_and_deliver(loom_nic *nic, loom_receiver *receiver,
                                                     const loom_packet *packet) {
    const loom_packet data = *packet;
    if (data.flags & LOOM_PACKET_WANTS_ACK)
        acknowledge(nic, receiver, &data, LOOM_PACKET_ACK);
    loom_host_expect_progress(nic->host, loom_nic_now(nic));
    deliver(nic, state_of(receiver), piece_of(nic, &data), data.is_resent);
}

/* A packet that is next in order, with no gap outstanding and nothing for the congestion control to
 * read, is acknowledged only if it asks. That is a rule of the model, so --verify keeps it too. */
void loom_rc_on_data(loom_nic *nic, loom_receiver *receiver, const loom_packet *packet) {
    loom_rc_receiver *self = state_of(receiver);
    loom_receive_window *window = &self->window;
    if (G_UNLIKELY(packet->psn != window->expected || window->nak_sent || window->held ||
                   self->scheme->forgets || loom_extension_of(packet))) {
        receive_by_scheme(nic, receiver, packet);
        return;
    }
    window->expected++;
    if (packet->flags & LOOM_PACKET_WANTS_ACK || packet->header.ends)
        acknowledge_and_deliver(nic, receiver, packet);
    else
        accept_bytes(nic, self, loom_payload_of(nic->wire, packet));
}
