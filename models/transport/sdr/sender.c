/* SDR's sending end. */
#include "models/transport/sdr/sdr.h"

typedef enum {
    UNSENT,
    COVERED, /* sent under a code, with no timer of its own */
    AWAITED,
    QUEUED, /* to be sent again */
    ACKNOWLEDGED
} chunk_status;

typedef struct {
    loom_time sent_at; /* the last packet of its latest copy */
    loom_time due;     /* its timer */
    uint8_t status;    /* a chunk_status */
    uint8_t copies;
} chunk_state;

/* A message that has begun. */
typedef struct loom_sdr_outgoing {
    loom_transfer *transfer;
    loom_chunk_layout layout;
    uint32_t number;
    uint32_t passed;      /* chunks of the first pass that are out */
    uint32_t outstanding; /* chunks that are awaited or queued */
    bool is_done;
    loom_time began;
    loom_time parity_at; /* when that of the submessage under way is encoded */
    loom_time timed_out_at;
    loom_time sent_at;  /* its latest chunk */
    loom_time word_due; /* from the receiver, under a code */
    chunk_state chunks[];
} outgoing;

static loom_sdr_sender *state_of(loom_qp *qp) {
    return (loom_sdr_sender *)qp->state;
}

void loom_sdr_open(loom_nic *nic, loom_qp *qp, const loom_message *first G_GNUC_UNUSED) {
    loom_sdr_sender *self = state_of(qp);
    loom_time rtt = loom_qp_idle_rtt(nic, qp);
    *self = (loom_sdr_sender){
        .config = qp->config->own, .idle_rtt = rtt, .rtt = rtt, .probing = LOOM_PROBING_INIT};
    loom_timers_grow(&self->resends);
    loom_timers_grow(&self->timers);
    qp->window.span = UINT32_MAX;
    if (loom_wants_receipts(qp->config))
        loom_receipts_open(&self->receipts);
}

void loom_sdr_close(loom_qp *qp) {
    loom_sdr_sender *self = state_of(qp);
    loom_id_map_clear(&self->messages, g_free);
    g_clear_pointer(&self->receipts.packets, g_array_unref);
    g_free(self->resends.heap);
    g_free(self->timers.heap);
}

void loom_sdr_on_post(loom_nic *nic, loom_qp *qp) {
    if (loom_layout_of(qp->config->own, qp->newest->message.bytes).chunks > LOOM_MOST_CHUNKS)
        loom_qp_fail(nic, qp, "a message has over 2^28 chunks: raise nic.sdr.chunk");
}

static loom_time timeout_of(const loom_sdr_sender *self) {
    return MAX(loom_sdr_rtts(self->config->timeout_rtts, self->rtt), self->config->min_timeout);
}

/* For a chunk, or with LOOM_NO_CHUNK for the word on a coded message. */
static void set_timer(loom_sdr_sender *self, outgoing *message, uint32_t number, loom_time due) {
    *(number == LOOM_NO_CHUNK ? &message->word_due : &message->chunks[number].due) = due;
    loom_timers_push(&self->timers, (loom_timer){loom_chunk_id(message->number, number), due});
}

static loom_time doubt(loom_nic *nic, loom_qp *qp, loom_time sent_at) {
    loom_sdr_sender *self = state_of(qp);
    return loom_probing_doubt(&self->probing, nic, qp, sent_at, timeout_of(self));
}

static loom_sdr_cursor cursor_at(outgoing *message, uint32_t chunk) {
    loom_submessage own = loom_submessage_of(&message->layout, chunk);
    return (loom_sdr_cursor){message, chunk, 0, loom_chunk_bytes(&message->layout, chunk),
                             chunk >= own.first + own.data};
}

static outgoing *unfinished(const loom_sdr_sender *self, uint32_t number) {
    outgoing *message = loom_id_map_get(&self->messages, number);
    return message && !message->is_done ? message : NULL;
}

static void find_resend(loom_qp *qp) {
    loom_sdr_sender *self = state_of(qp);
    loom_sdr_cursor *at = &self->again;
    while (!at->message || at->message->is_done ||
           at->message->chunks[at->chunk].status != QUEUED) {
        at->message = NULL;
        if (self->resends.count == 0)
            break;
        uint64_t id = loom_timers_pop(&self->resends).id;
        outgoing *message = unfinished(self, (uint32_t)(id >> 32));
        if (message)
            *at = cursor_at(message, (uint32_t)id);
    }
    qp->window.resend = at->message ? 0 : LOOM_NO_PSN;
}

/* The message that the timer is for, if it still counts. */
static outgoing *timed_by(const loom_sdr_sender *self, loom_timer timer) {
    outgoing *message = unfinished(self, (uint32_t)(timer.id >> 32));
    if (!message)
        return NULL;
    if ((uint32_t)timer.id == LOOM_NO_CHUNK)
        return message->word_due == timer.time && message->outstanding == 0 ? message : NULL;
    const chunk_state *chunk = &message->chunks[(uint32_t)timer.id];
    return chunk->status == AWAITED && chunk->due == timer.time ? message : NULL;
}

static void follow_timers(loom_nic *nic, loom_qp *qp) {
    loom_sdr_sender *self = state_of(qp);
    while (self->timers.count && !timed_by(self, self->timers.heap[0]))
        loom_timers_pop(&self->timers);
    loom_time due = loom_timers_next(&self->timers);
    if (self->receipts.packets) {
        uint64_t chunks = self->again.message ? 1 + self->resends.count : 0;
        loom_receipts_show(
            &self->receipts, &qp->window,
            (uint32_t)MIN(chunks * (uint64_t)(self->config->chunk / self->config->mtu), INT32_MAX));
        due = MIN(due,
                  MAX(loom_receipts_due(&self->receipts, qp, timeout_of(self)), loom_nic_now(nic)));
    }
    loom_qp_set_deadline(nic, qp, qp->failed ? LOOM_NEVER : due);
}

/* Once nothing of a message is due from this end: it is done, or under a code awaits the word. */
static void settle(loom_sdr_sender *self, outgoing *message, loom_time now) {
    if (message->outstanding > 0 || message->passed < message->layout.chunks)
        return;
    message->is_done |= self->config->m == 0;
    if (message->is_done)
        return;
    set_timer(self, message, LOOM_NO_CHUNK,
              now +
                  MAX(timeout_of(self), loom_sdr_rtts(2 + self->config->fallback_rtts, self->rtt)));
}

static void follow_slots(loom_qp *qp) {
    const loom_sdr_sender *self = state_of(qp);
    bool has_slot = self->passing - self->oldest < self->config->slots;
    loom_qp_permit(qp, has_slot ? UINT64_MAX : qp->window.next);
}

static void end_pass(loom_qp *qp) {
    loom_sdr_sender *self = state_of(qp);
    qp->window.next = qp->window.highest = qp->sending->end_psn;
    loom_qp_send_from(qp, qp->sending->next);
    self->passing++;
    self->fresh.message = NULL;
    follow_slots(qp);
}

static outgoing *begin_message(loom_sdr_sender *self, loom_transfer *transfer, loom_time now) {
    loom_chunk_layout layout = loom_layout_of(self->config, transfer->message.bytes);
    outgoing *message = g_malloc0(sizeof *message + layout.chunks * sizeof(chunk_state));
    *message =
        (outgoing){.transfer = transfer, .layout = layout, .number = self->passing, .began = now};
    loom_id_map_set(&self->messages, message->number, message);
    return message;
}

static void begin_fresh_chunk(loom_nic *nic, loom_qp *qp) {
    loom_sdr_sender *self = state_of(qp);
    const loom_sdr_config *config = self->config;
    loom_time now = loom_nic_now(nic);
    outgoing *message = loom_id_map_get(&self->messages, self->passing);
    message = message ? message : begin_message(self, qp->sending, now);
    self->fresh = cursor_at(message, message->passed);
    loom_submessage own = loom_submessage_of(&message->layout, message->passed);
    if (config->m && own.first == message->passed)
        message->parity_at =
            loom_sdr_code(&loom_sdr_coders_of(nic)->encoder_free_at, message->began, own.bytes,
                          loom_cc_or(config->encode_rate, nic->line_rate));
    loom_host_expect_progress(nic->host, MAX(now, message->parity_at) + self->rtt);
}

static bool is_last_data(const loom_chunk_layout *layout, uint32_t chunk) {
    loom_submessage own = loom_submessage_of(layout, chunk);
    return own.end == layout->chunks && chunk + 1 == own.first + own.data;
}

static void end_chunk(loom_nic *nic, loom_qp *qp, loom_sdr_cursor *at) {
    loom_sdr_sender *self = state_of(qp);
    loom_time now = loom_nic_now(nic);
    outgoing *message = g_steal_pointer(&at->message);
    chunk_state *chunk = &message->chunks[at->chunk];
    bool is_fresh = at == &self->fresh, is_timed = !is_fresh || self->config->m == 0;
    *chunk = (chunk_state){
        .sent_at = now, .status = is_timed ? AWAITED : COVERED, .copies = chunk->copies + 1};
    message->sent_at = now;
    if (is_timed)
        set_timer(self, message, at->chunk, now + timeout_of(self));
    message->outstanding += is_fresh && is_timed;
    if (is_fresh && is_last_data(&message->layout, at->chunk))
        loom_sender_stamp_holdup(nic, qp, message->transfer);
    if (!is_fresh) {
        find_resend(qp);
    } else if (++message->passed == message->layout.chunks) {
        end_pass(qp);
        settle(self, message, now);
    } else if (cursor_at(message, message->passed).is_parity) {
        qp->fetched_at = MAX(qp->fetched_at, message->parity_at);
    }
}

void loom_sdr_transmit(loom_nic *nic, loom_qp *qp) {
    loom_sdr_sender *self = state_of(qp);
    loom_sdr_cursor *at = self->again.message ? &self->again : &self->fresh;
    if (!at->message)
        begin_fresh_chunk(nic, qp);
    outgoing *message = at->message;
    uint64_t payload = MIN(at->bytes_left, (uint64_t)self->config->mtu);
    at->bytes_left -= payload;
    loom_packet packet = loom_qp_data_packet(qp->outlet, qp, payload);
    packet.psn = at->chunk;
    packet.header =
        loom_sdr_pack((loom_sdr_header){.message = message->number & LOOM_SDR_NUMBER_MASK,
                                        .packet = (uint16_t)at->packet++,
                                        .copy = message->chunks[at->chunk].copies});
    loom_port_row *totals = loom_nic_totals(nic);
    if (at == &self->again) {
        totals->resent_bytes += (int64_t)payload;
        loom_sender_count_resend(nic, qp, message->transfer);
    } else {
        totals->parity_bytes += at->is_parity ? (int64_t)payload : 0;
        qp->window.highest = ++qp->window.next;
    }
    bool ends_chunk = at->bytes_left == 0;
    if (ends_chunk || self->receipts.packets) {
        loom_extension *extension =
            loom_extension_add(loom_nic_node(nic), &qp->config->extension, &packet);
        extension->home_class = qp->home_class;
        *loom_sdr_tail_of(extension) = (loom_sdr_tail){
            ends_chunk ? &message->transfer->message : NULL,
            self->receipts.packets ? loom_receipts_on_send(&self->receipts, loom_nic_now(nic)) : 0};
        if (ends_chunk)
            end_chunk(nic, qp, at);
        follow_timers(nic, qp);
    }
    loom_sender_emit(nic, qp, &packet, payload);
    /* No later chunk may come to vouch for this one. Asking now costs a loss no round trip. */
    if (ends_chunk && message->passed == message->layout.chunks && !self->again.message)
        loom_probing_send(&self->probing, nic, qp);
}

static void queue_again(loom_nic *nic, loom_qp *qp, outgoing *message, uint32_t number) {
    loom_sdr_sender *self = state_of(qp);
    chunk_state *chunk = &message->chunks[number];
    if (chunk->copies >= self->config->copies && !qp->failed)
        loom_qp_fail(nic, qp, "a chunk was sent nic.sdr.copies times, and never acknowledged");
    message->outstanding += chunk->status != AWAITED;
    chunk->status = QUEUED;
    loom_timers_push(&self->resends,
                     (loom_timer){loom_chunk_id(message->number, number), loom_nic_now(nic)});
}

static void fall_back(loom_nic *nic, loom_qp *qp, outgoing *message, loom_submessage own) {
    message->transfer->row.fallbacks++;
    for (uint32_t i = 0; i < own.data; i++)
        queue_again(nic, qp, message, own.first + i);
}

/* What left less than an RTT ago had not arrived when the receiver spoke. A queue may have grown
 * since that was measured, and each needless copy would add to it. */
static void on_lack(loom_nic *nic, loom_qp *qp, outgoing *message, uint32_t first, uint32_t count) {
    const loom_sdr_sender *self = state_of(qp);
    loom_time seen_if_by = loom_nic_now(nic) - self->rtt - MAX(self->rtt - self->idle_rtt, 0) -
                           loom_sdr_nack_delay(self->config, self->idle_rtt) / 2;
    for (uint32_t next = first; next < message->passed && next - first < count;) {
        loom_submessage own = loom_submessage_of(&message->layout, next);
        next = own.end;
        if (own.end > message->passed || message->chunks[own.end - 1].sent_at > seen_if_by)
            continue;
        uint8_t status = message->chunks[own.first].status;
        if (status != (self->config->m ? COVERED : AWAITED) ||
            doubt(nic, qp, message->chunks[own.end - 1].sent_at))
            continue;
        if (status == COVERED)
            fall_back(nic, qp, message, own);
        else
            queue_again(nic, qp, message, own.first);
    }
}

static void acknowledge(outgoing *message, uint32_t number) {
    chunk_state *chunk = &message->chunks[number];
    if (chunk->status != AWAITED && chunk->status != QUEUED)
        return;
    chunk->status = ACKNOWLEDGED;
    message->outstanding--;
}

static void hear(loom_nic *nic, loom_qp *qp, outgoing *message, const loom_packet *packet) {
    loom_sdr_sender *self = state_of(qp);
    loom_sdr_header header = loom_sdr_header_of(packet);
    uint32_t outstanding = message->outstanding;
    const chunk_state *named = &message->chunks[packet->psn];
    if (header.word == LOOM_SDR_MISSED && named->status == AWAITED && named->copies == 1) {
        if (!qp->config->may_reorder || !doubt(nic, qp, named->sent_at))
            queue_again(nic, qp, message, packet->psn);
    } else if (packet->kind == LOOM_PACKET_NAK) {
        on_lack(nic, qp, message, packet->psn, header.detail);
    } else if (header.word == LOOM_SDR_DONE) {
        message->is_done = true;
    } else {
        acknowledge(message, packet->psn);
        for (uint32_t bits = header.detail; bits; bits &= bits - 1)
            acknowledge(message, packet->psn - 1 - (uint32_t)__builtin_ctz(bits));
    }
    if (header.word == LOOM_SDR_DECODES) /* so that a slow decoder uses up no copies */
        message->chunks[packet->psn].copies = MIN(message->chunks[packet->psn].copies, 1);
    if (message->outstanding < outstanding)
        settle(self, message, loom_nic_now(nic));
    if (message->is_done && message->number == self->passing) /* its last parity is not needed */
        end_pass(qp);
}

static void measure_rtt(loom_sdr_sender *self, const loom_nic *nic, const loom_packet *reply) {
    loom_time rtt = loom_nic_now(nic) - reply->header.extension->sent_at;
    self->rtt = MAX(rtt, self->rtt - (self->rtt - rtt) / 8);
}

/* Moves the window's `acked` past the messages that are done. */
static void on_word(loom_nic *nic, loom_qp *qp, const loom_packet *packet) {
    loom_sdr_sender *self = state_of(qp);
    if (loom_extension_of(packet)) {
        measure_rtt(self, nic, packet);
        loom_probing_hear(&self->probing, nic, qp, packet->header.extension->sent_at);
    }
    outgoing *message = unfinished(self, loom_sdr_number(loom_sdr_header_of(packet), self->oldest));
    if (loom_sdr_header_of(packet).word == LOOM_SDR_CORRUPTED)
        loom_qp_fail(nic, qp,
                     "a late packet landed in a newer message: raise nic.sdr.generations or slots");
    else if (message)
        hear(nic, qp, message, packet);
    find_resend(qp);
    while ((message = loom_id_map_get(&self->messages, self->oldest)) && message->is_done) {
        qp->window.acked = message->transfer->end_psn;
        g_free(loom_id_map_take(&self->messages, self->oldest++));
        follow_slots(qp);
    }
}

/* No word has come. The last submessage goes again, or its first chunk, to draw one. */
static void prompt(loom_nic *nic, loom_qp *qp, outgoing *message) {
    loom_submessage last = loom_submessage_of(&message->layout, message->layout.chunks - 1);
    if (message->chunks[last.first].status == COVERED)
        fall_back(nic, qp, message, last);
    else
        queue_again(nic, qp, message, last.first);
}

/* A congestion control learns of losses from receipts. One that holds the sender and has set no
 * timer would never notice a chunk that is queued again later. */
static void rouse(loom_nic *nic, loom_qp *qp, void (*hook)(void *, loom_cc_limits *, loom_time)) {
    if (qp->limits.is_held && qp->limits.wake_at == LOOM_NEVER && state_of(qp)->again.message)
        loom_pacing_signal(nic, qp, hook);
}

bool loom_sdr_on_reply(loom_nic *nic, loom_qp *qp, const loom_packet *packet) {
    loom_sdr_sender *self = state_of(qp);
    if (packet->kind == LOOM_PACKET_ECHO) {
        loom_probing_hear(&self->probing, nic, qp, packet->header.probed_at);
        return false;
    }
    loom_nic_totals(nic)->naks_received += packet->kind != LOOM_PACKET_ACK;
    if (packet->kind == LOOM_PACKET_TRIM_NAK) { /* it names no message, so nothing goes again */
        if (!self->receipts.packets)
            return false;
        loom_receipts_on_trim(&self->receipts, nic, qp, packet);
    } else if (loom_sdr_header_of(packet).word == LOOM_SDR_RECEIPT) {
        measure_rtt(self, nic, packet);
        loom_receipts_on_receipt(&self->receipts, nic, qp, packet);
    } else {
        bool had_resend = self->again.message;
        on_word(nic, qp, packet);
        rouse(nic, qp, had_resend ? NULL : qp->config->cc->on_loss);
    }
    follow_timers(nic, qp);
    return true;
}

void loom_sdr_on_deadline(loom_nic *nic, loom_qp *qp) {
    loom_sdr_sender *self = state_of(qp);
    loom_time now = loom_nic_now(nic);
    while (loom_timers_next(&self->timers) <= now) {
        loom_timer timer = loom_timers_pop(&self->timers);
        outgoing *message = timed_by(self, timer);
        if (!message)
            continue;
        uint32_t chunk = (uint32_t)timer.id;
        loom_time sent_at =
            chunk == LOOM_NO_CHUNK ? message->sent_at : message->chunks[chunk].sent_at;
        bool rtt_has_grown = chunk != LOOM_NO_CHUNK && sent_at + timeout_of(self) > now;
        loom_time later = rtt_has_grown ? sent_at + timeout_of(self) : doubt(nic, qp, sent_at);
        if (later) {
            set_timer(self, message, chunk, later);
            continue;
        }
        loom_qp_count_timeout(nic, qp, message->transfer, 1,
                              now - MAX(sent_at, message->timed_out_at));
        message->timed_out_at = now;
        if (chunk == LOOM_NO_CHUNK)
            prompt(nic, qp, message);
        else
            queue_again(nic, qp, message, chunk);
    }
    if (self->receipts.packets && loom_receipts_due(&self->receipts, qp, timeout_of(self)) <= now)
        loom_receipts_time_out(&self->receipts, nic, qp);
    if (qp->oldest)
        loom_host_expect_progress(nic->host, now);
    find_resend(qp);
    rouse(nic, qp, qp->config->cc->on_timeout);
    follow_timers(nic, qp);
    loom_pacing_schedule(nic, qp);
}
