/* SDR's receiving end: a bit for each packet of a chunk under way, and marks for each chunk.
 * Receives are posted ahead, one in each slot, and are delivered in order. */
#include "models/transport/sdr/sdr.h"

#include <string.h>

/* A chunk's marks. RECOVERED and FALLING_BACK stand on a submessage's first chunk, for all of it.
 */
enum {
    ARRIVED = 1,
    ARRIVED_AGAIN = 2, /* in a code's fallback, which starts afresh */
    RECOVERED = 4,
    FALLING_BACK = 8
};

/* A chunk of which some packets have come. */
typedef struct {
    uint32_t count; /* of those */
    uint32_t total; /* 0 until its last packet has come */
    uint8_t copy;
    uint64_t bits[]; /* by packet */
} partial;

typedef struct {
    uint32_t number;
    uint32_t frontier;           /* the highest chunk that anything came of */
    const loom_message *message; /* this, the layout and the marks come with the first extension */
    loom_chunk_layout layout;
    uint8_t *marks;       /* by chunk */
    loom_id_map partials; /* by mark and chunk */
    uint64_t arrived_bytes;
    uint64_t recovered_bytes;
    uint64_t recovered_chunks;
    loom_time decoded_at;
    loom_time due;   /* of its NACK or its decoding */
    loom_time timer; /* for that; it may be early */
    bool is_done;
    bool was_resent; /* its latest packet was */
} incoming;

static loom_sdr_receiver *state_of(loom_receiver *receiver) {
    return (loom_sdr_receiver *)receiver->state;
}

void loom_sdr_accept(loom_nic *nic, loom_receiver *receiver) {
    const loom_qp_config *sender = receiver->sender_config;
    const loom_sdr_config *config = sender->own;
    const loom_flow_key flow = {(uint32_t)(receiver->key >> 32), nic->address,
                                (uint32_t)receiver->key, receiver->udp_source};
    loom_time rtt = loom_idle_rtt(nic->fabric, sender, flow);
    int64_t rate = loom_graph_uplink(nic->fabric->graph, flow.src)->cable.rate;
    *state_of(receiver) = (loom_sdr_receiver){
        .nic = nic,
        .receiver = receiver,
        .config = config,
        .sends_receipts = loom_wants_receipts(sender),
        .rtt = rtt,
        .nack_delay = loom_sdr_nack_delay(config, rtt),
        .chunk_time = (loom_time)((double)config->chunk * loom_frame_share(sender) *
                                  LOOM_BYTE_AT_1BPS / (double)rate),
        .timer = LOOM_NEVER};
}

static void free_message(void *data) {
    incoming *message = data;
    loom_id_map_clear(&message->partials, g_free);
    g_free(message->marks);
    g_free(message);
}

void loom_sdr_release(loom_receiver *receiver) {
    loom_sdr_receiver *self = state_of(receiver);
    loom_id_map_clear(&self->messages, free_message);
    g_free(self->timers.heap);
}

static loom_time now_of(const loom_sdr_receiver *self) {
    return loom_nic_now(self->nic);
}

static void say(loom_sdr_receiver *self, loom_sdr_word word, uint32_t message, uint32_t chunk,
                uint32_t detail) {
    bool is_nak = word == LOOM_SDR_MISSED || word == LOOM_SDR_LACKS;
    loom_packet reply =
        loom_receiver_reply(self->nic, self->receiver, is_nak ? LOOM_PACKET_NAK : LOOM_PACKET_ACK,
                            self->receiver->sender_config->ack_bytes);
    reply.psn = chunk;
    reply.header = loom_sdr_pack((loom_sdr_header){
        .message = message & LOOM_SDR_NUMBER_MASK, .word = word & 15U, .detail = detail});
    if (self->echo)
        loom_extension_attach(g_steal_pointer(&self->echo), &reply);
    loom_nic_send_reply(self->nic, &reply);
}

static void wake_by(loom_sdr_receiver *self, loom_time time) {
    if (time >= self->timer)
        return;
    self->timer = time;
    loom_receiver_wake_at(self->nic, self->receiver, time);
}

static void set_timer(loom_sdr_receiver *self, const incoming *message, uint32_t chunk,
                      loom_time time) {
    loom_timers_push(&self->timers, (loom_timer){loom_chunk_id(message->number, chunk), time});
    wake_by(self, time);
}

static void set_due(loom_sdr_receiver *self, incoming *message, loom_time time) {
    message->due = time;
    if (time < message->timer)
        set_timer(self, message, LOOM_NO_CHUNK, message->timer = time);
}

static bool has_mark(const incoming *message, uint32_t chunk, uint8_t mark) {
    return message->marks && message->marks[chunk] & mark;
}

static bool has_enough(const incoming *message) {
    return message->marks && message->recovered_chunks == message->layout.data_chunks;
}

/* Its end is due when the rest could have come at the line rate. */
static void expect_end(loom_sdr_receiver *self, incoming *message) {
    const loom_sdr_config *config = self->config;
    if (config->scheme == LOOM_SDR_RTO)
        return;
    uint64_t left = message->marks ? message->layout.chunks - message->frontier : 1;
    loom_time slack =
        config->m ? loom_sdr_rtts(config->fallback_rtts, self->rtt) : self->nack_delay;
    set_due(self, message, now_of(self) + loom_sdr_rtts((double)left, self->chunk_time) + slack);
}

/* The messages before it have been sent too, even if nothing came of them. */
static incoming *open_up_to(loom_sdr_receiver *self, uint32_t number) {
    for (; self->opened <= number; self->opened++) {
        incoming *message = g_new(incoming, 1);
        *message = (incoming){.number = self->opened, .timer = LOOM_NEVER};
        loom_id_map_set(&self->messages, message->number, message);
        expect_end(self, message);
    }
    return loom_id_map_get(&self->messages, number);
}

/* The message that is posted in the packet's slot, if the packet is of its generation. */
static incoming *find_in_slot(loom_sdr_receiver *self, uint32_t number) {
    uint32_t slots = (uint32_t)self->config->slots,
             generations = (uint32_t)self->config->generations;
    uint32_t posted = self->delivered + (number % slots + slots - self->delivered % slots) % slots;
    if (posted / slots % generations != number / slots % generations)
        return NULL;
    self->is_corrupted |= posted != number; /* which real equipment would never know */
    return self->is_corrupted ? NULL : open_up_to(self, number);
}

static void finish(loom_sdr_receiver *self, incoming *message) {
    loom_nic *nic = self->nic;
    bool was_resent = message->was_resent; /* later messages have waited for it too */
    message->is_done = true;
    say(self, LOOM_SDR_DONE, message->number, 0, 0);
    while ((message = loom_id_map_get(&self->messages, self->delivered)) && message->is_done) {
        if (message->recovered_bytes != message->message->bytes)
            nic->broken = "a message's bytes were not each delivered once";
        loom_host_deliver(nic->host, message->message, was_resent);
        free_message(loom_id_map_take(&self->messages, self->delivered++));
    }
    if (self->messages.count > 0)
        return;
    /* A receiver outlives its queue pair, to know late packets. */
    loom_id_map_clear(&self->messages, NULL);
    g_free(self->timers.heap);
    self->messages = (loom_id_map){0};
    self->timers = (loom_timers){0};
}

static bool has_all_data(const incoming *message, loom_submessage own, uint8_t mark) {
    for (uint32_t i = own.data; i > 0; i--)
        if (!has_mark(message, own.first + i - 1, mark))
            return false;
    return true;
}

static void try_to_recover(loom_sdr_receiver *self, incoming *message, uint32_t chunk,
                           uint8_t mark) {
    loom_nic *nic = self->nic;
    loom_submessage own = loom_submessage_of(&message->layout, chunk);
    if (has_mark(message, own.first, RECOVERED))
        return;
    if (!has_all_data(message, own, mark)) {
        if (!loom_submessage_decodes(self->config, own, message->marks, ARRIVED))
            return;
        message->decoded_at =
            loom_sdr_code(&loom_sdr_coders_of(nic)->decoder_free_at, now_of(self), own.bytes,
                          loom_cc_or(self->config->decode_rate, nic->line_rate));
    }
    message->marks[own.first] |= RECOVERED;
    message->recovered_chunks += own.data;
    message->recovered_bytes += own.bytes;
    loom_receiver_accept_bytes(nic, (int64_t)own.bytes);
    loom_host_expect_progress(nic->host, message->decoded_at);
}

static void acknowledge(loom_sdr_receiver *self, const incoming *message, uint32_t chunk,
                        uint8_t mark) {
    uint32_t history = 0;
    for (uint32_t back = 0; back < MIN(chunk, 32); back++)
        history |= (uint32_t)has_mark(message, chunk - 1 - back, mark) << back;
    say(self, LOOM_SDR_HAS, message->number, chunk, history);
}

static void advance_frontier(loom_sdr_receiver *self, incoming *message, uint32_t chunk) {
    for (; message->frontier < chunk; message->frontier++)
        if (self->config->scheme == LOOM_SDR_NACK && !has_mark(message, message->frontier, ARRIVED))
            set_timer(self, message, message->frontier, now_of(self) + self->nack_delay);
    expect_end(self, message);
}

/* Returns whether that completes the chunk. */
static bool set_bit(loom_sdr_receiver *self, incoming *message, const loom_packet *packet,
                    uint8_t mark) {
    loom_sdr_header header = loom_sdr_header_of(packet);
    size_t size =
        sizeof(partial) + ((size_t)(self->config->chunk / self->config->mtu) + 63) / 64 * 8;
    uint64_t key = loom_chunk_id(mark, packet->psn), bit = UINT64_C(1) << header.packet % 64;
    partial *own = loom_id_map_get(&message->partials, key);
    if (!own)
        loom_id_map_set(&message->partials, key, own = g_malloc0(size));
    if (!self->config->keep_bits && header.copy > own->copy) {
        memset(own, 0, size);
        own->copy = header.copy;
    }
    if (own->bits[header.packet / 64] & bit || header.copy < own->copy) {
        loom_nic_totals(self->nic)->duplicate_packets++;
        return false;
    }
    own->bits[header.packet / 64] |= bit;
    own->total = loom_sdr_chunk_end(packet) ? header.packet + 1U : own->total;
    if (++own->count != own->total)
        return false;
    g_free(loom_id_map_take(&message->partials, key));
    return true;
}

static void take(loom_sdr_receiver *self, incoming *message, const loom_packet *packet) {
    loom_extension *extension = loom_sdr_chunk_end(packet);
    loom_port_row *totals = loom_nic_totals(self->nic);
    uint32_t chunk = packet->psn;
    bool is_coded = self->config->m > 0, is_fallback = is_coded && loom_sdr_header_of(packet).copy;
    uint8_t mark = is_fallback ? ARRIVED_AGAIN : ARRIVED;
    if (extension && !message->marks) {
        message->message = loom_sdr_tail_of(extension)->message;
        message->layout = loom_layout_of(self->config, message->message->bytes);
        message->marks = g_malloc0(message->layout.chunks);
    }
    message->was_resent = loom_sdr_header_of(packet).copy > 0;
    message->arrived_bytes += loom_payload_of(self->nic->wire, packet);
    if (chunk >= message->frontier)
        advance_frontier(self, message, chunk);
    if (is_fallback && extension)
        message->marks[loom_submessage_of(&message->layout, chunk).first] |= FALLING_BACK;
    bool had = has_mark(message, chunk, mark),
         completes = !had && set_bit(self, message, packet, mark);
    totals->duplicate_packets += had;
    if (completes) {
        message->marks[chunk] |= mark;
        try_to_recover(self, message, chunk, mark);
    }
    if (has_enough(message)) {
        totals->wasted_bytes += (int64_t)(message->arrived_bytes - message->recovered_bytes);
        if (message->decoded_at > now_of(self))
            set_due(self, message, message->decoded_at);
        else
            finish(self, message);
    } else if ((completes || (had && extension)) && is_coded == is_fallback) {
        acknowledge(self, message, chunk, mark);
    }
}

void loom_sdr_on_data(loom_nic *nic, loom_receiver *receiver, const loom_packet *packet) {
    loom_sdr_receiver *self = state_of(receiver);
    uint32_t number = loom_sdr_number(loom_sdr_header_of(packet), self->delivered);
    if (self->sends_receipts)
        loom_receipts_answer(nic, receiver, packet);
    bool ends_chunk = (self->echo = loom_sdr_chunk_end(packet)) != NULL;
    incoming *message = self->is_corrupted ? NULL : loom_id_map_get(&self->messages, number);
    message = message ? message : find_in_slot(self, number);
    if (message && !has_enough(message)) {
        take(self, message, packet);
    } else {
        loom_port_row *totals = loom_nic_totals(self->nic);
        totals->late_packets++;
        totals->wasted_bytes += loom_payload_of(self->nic->wire, packet);
        /* The last word may have been lost. */
        loom_sdr_word word = message && !message->is_done ? LOOM_SDR_DECODES : LOOM_SDR_DONE;
        if (ends_chunk)
            say(self, self->is_corrupted ? LOOM_SDR_CORRUPTED : word, number, packet->psn, 0);
    }
    if (g_steal_pointer(&self->echo) || !ends_chunk)
        loom_packet_discard(loom_nic_node(self->nic), packet);
}

static void ask_for_rest(loom_sdr_receiver *self, const incoming *message) {
    uint32_t next = self->config->m ? 0 : message->frontier;
    while (message->marks && next <= message->frontier) {
        if (!has_mark(message, next, RECOVERED | FALLING_BACK))
            say(self, LOOM_SDR_LACKS, message->number, next, 1);
        next = loom_submessage_of(&message->layout, next).end;
    }
    if (!message->marks || next < message->layout.chunks)
        say(self, LOOM_SDR_LACKS, message->number, next, UINT32_MAX);
}

static void on_timer(loom_sdr_receiver *self, incoming *message, uint32_t chunk) {
    loom_time now = now_of(self), again = now + self->rtt + self->nack_delay;
    if (chunk != LOOM_NO_CHUNK) {
        if (has_mark(message, chunk, ARRIVED))
            return;
        say(self, LOOM_SDR_MISSED, message->number, chunk, 1);
        set_timer(self, message, chunk, again);
        return;
    }
    if (message->timer != now)
        return;
    message->timer = LOOM_NEVER;
    if (message->due > now) {
        set_due(self, message, message->due);
    } else if (has_enough(message)) {
        finish(self, message);
    } else {
        ask_for_rest(self, message);
        set_due(self, message, again);
    }
}

void loom_sdr_on_receiver_timer(loom_nic *nic G_GNUC_UNUSED, loom_receiver *receiver) {
    loom_sdr_receiver *self = state_of(receiver);
    if (self->timer != now_of(self))
        return;
    while (self->timers.count && loom_timers_next(&self->timers) <= now_of(self)) {
        uint64_t id = loom_timers_pop(&self->timers).id;
        incoming *message = loom_id_map_get(&self->messages, id >> 32);
        if (message && !message->is_done)
            on_timer(self, message, (uint32_t)id);
    }
    self->timer = LOOM_NEVER;
    if (self->timers.count)
        wake_by(self, loom_timers_next(&self->timers));
}
