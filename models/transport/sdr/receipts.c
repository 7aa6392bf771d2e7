/* Counts an SDR sender's packets in flight, for its congestion control. */
#include "models/transport/sdr/receipts.h"

#include "models/transport/sdr/header.h"

typedef struct {
    loom_time sent_at;
    bool is_heard;
} sent_packet;

void loom_receipts_open(loom_receipts *self) {
    self->packets = g_array_new(FALSE, FALSE, sizeof(sent_packet));
}

static sent_packet *packet_of(const loom_receipts *self, uint64_t serial) {
    return &g_array_index(self->packets, sent_packet, serial - self->first);
}

static uint64_t next_serial(const loom_receipts *self) {
    return self->first + self->packets->len;
}

static int64_t in_flight(const loom_receipts *self) {
    return MAX(self->unheard - self->trimmed, 0);
}

uint64_t loom_receipts_on_send(loom_receipts *self, loom_time now) {
    self->waiting_since = in_flight(self) ? self->waiting_since : now;
    self->unheard++;
    g_array_append_vals(self->packets, &(sent_packet){now, false}, 1);
    return next_serial(self) - 1;
}

/* Gives up the packets that were sent before `time`. Returns whether any was lost without a trim.
 */
static bool settle(loom_receipts *self, loom_time time) {
    int64_t lost = 0;
    for (; self->settled < next_serial(self); self->settled++) {
        const sent_packet *own = packet_of(self, self->settled);
        if (!own->is_heard && own->sent_at >= time)
            break;
        lost += !own->is_heard;
    }
    if (self->settled - self->first > self->packets->len / 2) {
        g_array_remove_range(self->packets, 0, (guint)(self->settled - self->first));
        self->first = self->settled;
    }
    bool is_news = lost > self->trimmed;
    self->unheard -= lost;
    self->trimmed = CLAMP(self->trimmed - lost, 0, self->unheard);
    return is_news;
}

void loom_receipts_on_receipt(loom_receipts *self, loom_nic *nic, loom_qp *qp,
                              const loom_packet *receipt) {
    loom_extension *extension = receipt->header.extension;
    uint64_t serial = loom_sdr_tail_of(extension)->serial;
    bool is_new = serial >= self->settled && !packet_of(self, serial)->is_heard;
    if (is_new)
        packet_of(self, serial)->is_heard = true;
    self->unheard -= is_new;
    self->waiting_since = loom_nic_now(nic);
    loom_time rtt = loom_nic_now(nic) - extension->sent_at;
    bool shows_loss = settle(self, extension->sent_at - (qp->config->may_reorder ? rtt : 0));
    loom_sender_note_ack(nic, qp, receipt,
                         (loom_ack_progress){is_new, self->settled, next_serial(self)});
    if (shows_loss)
        loom_pacing_signal(nic, qp, qp->config->cc->on_loss);
}

void loom_receipts_on_trim(loom_receipts *self, loom_nic *nic, loom_qp *qp,
                           const loom_packet *nak) {
    self->trimmed = MIN(self->trimmed + 1, self->unheard);
    self->waiting_since = loom_nic_now(nic);
    loom_sender_note_trim(nic, qp, nak);
}

loom_time loom_receipts_due(const loom_receipts *self, const loom_qp *qp, loom_time timeout) {
    return in_flight(self) ? self->waiting_since + MAX(timeout, qp->limits.timeout) : LOOM_NEVER;
}

void loom_receipts_time_out(loom_receipts *self, loom_nic *nic, loom_qp *qp) {
    settle(self, LOOM_NEVER);
    if (qp->entropy)
        loom_entropy_on_timeout(qp->entropy, loom_nic_now(nic));
    loom_pacing_signal(nic, qp, qp->config->cc->on_timeout);
}

void loom_receipts_show(const loom_receipts *self, loom_send_window *window, uint32_t waiting) {
    window->lost = waiting;
    window->held = (uint32_t)(window->next - window->acked) - waiting - (uint32_t)in_flight(self);
    window->awaited = in_flight(self) ? UINT64_MAX : 0;
}

void loom_receipts_answer(loom_nic *nic, loom_receiver *receiver, const loom_packet *data) {
    loom_receiver_read_extension(nic, receiver, data);
    loom_packet receipt =
        loom_receiver_reply(nic, receiver, LOOM_PACKET_ACK, receiver->sender_config->ack_bytes);
    receipt.header = loom_sdr_pack((loom_sdr_header){.word = LOOM_SDR_RECEIPT});
    receipt.udp_source = data->udp_source;
    receipt.flags |= receiver->echo;
    receiver->echo = 0;
    loom_extension_attach(loom_extension_copy(loom_nic_node(nic), data->header.extension),
                          &receipt);
    loom_nic_send_reply(nic, &receipt);
}
