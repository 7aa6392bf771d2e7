/* SDR: reliability in software, over unreliable writes that may land in any order.
 *
 * A message is cut into *chunks* of several packets, and the receiver keeps a bit for each. Under
 * an erasure code, every k chunks and their m of parity form a *submessage*. A message's *first
 * pass* sends each chunk once; the queue pair's window counts only those packets. A chunk that is
 * sent again is a *copy*, and goes ahead of them. Every such retransmission starts in sender.c's
 * queue_again. */
#pragma once

#include "models/nic/transport.h"
#include "models/transport/sdr/header.h"
#include "models/transport/sdr/layout.h"
#include "models/transport/sdr/probing.h"
#include "models/transport/sdr/receipts.h"

/* A NIC's host has one encoder and one decoder, for all its queue pairs. */
typedef struct {
    loom_time encoder_free_at;
    loom_time decoder_free_at;
} loom_sdr_coders;

/* How far the sending of one chunk has come. */
typedef struct {
    struct loom_sdr_outgoing *message; /* NULL between chunks */
    uint32_t chunk;
    uint32_t packet; /* within the chunk */
    uint64_t bytes_left;
    bool is_parity;
} loom_sdr_cursor;

/* A queue pair's private state. */
typedef struct {
    const loom_sdr_config *config;
    loom_time idle_rtt;
    loom_time rtt;         /* as measured: it follows a rise at once, and a fall slowly */
    loom_id_map messages;  /* those that have begun, by number */
    uint32_t oldest;       /* the number of the first that is not done */
    uint32_t passing;      /* the number of the one that is in its first pass, or next */
    loom_sdr_cursor fresh; /* in that pass */
    loom_sdr_cursor again; /* in a copy */
    loom_probing probing;
    loom_receipts receipts;
    loom_timers resends; /* by loom_chunk_id, in the order in which they were asked for */
    loom_timers timers;  /* by loom_chunk_id */
} loom_sdr_sender;

/* A receiver's private state. */
typedef struct {
    loom_nic *nic;
    const loom_receiver *receiver;
    const loom_sdr_config *config; /* the sender's */
    loom_time rtt;                 /* of the idle path */
    loom_time nack_delay;
    loom_time chunk_time; /* at the sender's line rate */
    loom_id_map messages; /* those that are open, by number */
    uint32_t delivered;   /* how many messages have been */
    uint32_t opened;      /* likewise */
    bool is_corrupted;
    bool sends_receipts;
    loom_extension *echo; /* of the packet being read, until a reply takes it back */
    loom_timers timers;   /* by loom_chunk_id */
    loom_time timer;      /* the node's, for the first of those */
} loom_sdr_receiver;

extern const loom_transport loom_sdr_transport;

static inline loom_sdr_coders *loom_sdr_coders_of(loom_nic *nic) {
    return loom_nic_state(nic, &loom_sdr_transport);
}

/* The timer of a whole message has this as its chunk. */
#define LOOM_NO_CHUNK UINT32_MAX

static inline uint64_t loom_chunk_id(uint32_t message, uint32_t chunk) {
    return (uint64_t)message << 32 | chunk;
}

static inline loom_time loom_sdr_rtts(double count, loom_time rtt) {
    return (loom_time)MIN(count * (double)rtt, LOOM_HORIZON);
}

static inline loom_time loom_sdr_nack_delay(const loom_sdr_config *config, loom_time idle_rtt) {
    return loom_cc_or(config->nack_delay, MAX(idle_rtt / 50, 50 * LOOM_US));
}

/* When a coder that is busy until `*free_at` has done these bytes, which it could begin at `from`.
 */
static inline loom_time loom_sdr_code(loom_time *free_at, loom_time from, uint64_t bytes,
                                      int64_t rate) {
    double time = (double)bytes * (double)LOOM_BYTE_AT_1BPS / (double)rate;
    return *free_at = (loom_time)MIN((double)MAX(*free_at, from) + time, LOOM_HORIZON);
}

/* sender.c */
void loom_sdr_open(loom_nic *nic, loom_qp *qp, const loom_message *first);
void loom_sdr_close(loom_qp *qp);
void loom_sdr_on_post(loom_nic *nic, loom_qp *qp);
void loom_sdr_transmit(loom_nic *nic, loom_qp *qp);
bool loom_sdr_on_reply(loom_nic *nic, loom_qp *qp, const loom_packet *packet);
void loom_sdr_on_deadline(loom_nic *nic, loom_qp *qp);

/* receiver.c */
void loom_sdr_accept(loom_nic *nic, loom_receiver *receiver);
void loom_sdr_release(loom_receiver *receiver);
void loom_sdr_on_data(loom_nic *nic, loom_receiver *receiver, const loom_packet *packet);
void loom_sdr_on_receiver_timer(loom_nic *nic, loom_receiver *receiver);
