/* The reliable connection (RC) of RoCE and InfiniBand. Packets are numbered in order, the receiver
 * acknowledges them cumulatively, and a recovery scheme (recovery.h) says what a gap leads to.
 *
 * A retransmission starts with a NAK, in sender.c, or a timeout, in timeouts.c. Both ask the scheme
 * which packets go again, and then call loom_rc_recover. */
#pragma once

#include "models/nic/transport.h"
#include "models/transport/rc/recovery.h"

typedef struct {
    int64_t ack_every; /* packets */
    const loom_recovery_scheme *scheme;
    loom_time timeout;        /* the full one; 0: none */
    int64_t timeout_exponent; /* as the user gave it */
    int64_t retry_count;      /* full timeouts in a row that a queue pair survives */
    bool adaptive_retransmission;
    loom_time adaptive_timeout; /* or LOOM_AUTO */
    loom_time nak_interval;     /* LOOM_AUTO: a NAK is never repeated */
    loom_selective_config selective;
} loom_rc_config;

/* A queue pair's private state. */
typedef struct {
    const loom_rc_config *config;
    void *board;              /* its scheme's scoreboard, or NULL */
    loom_time timeout_length; /* from when the wait for an ACK began, to the deadline */
    uint16_t unrequested;     /* packets since the last that asked for an ACK */
    bool has_early_timeout;
    bool set_back;              /* it has gone back, and not yet passed best_acked */
    uint16_t timeouts_in_a_row; /* while it is set back */
    uint16_t retries_used;      /* by the full ones among those */
    uint16_t probes;            /* sent in the present wait */
    bool is_echoed;             /* one of those has come back */
    loom_time adaptive_timeout; /* its first, under adaptive retransmission; or else LOOM_NEVER */
    loom_time longest_wait;     /* for an ACK that did come, of late */
    uint64_t best_acked;        /* the most that was ever acknowledged */
    int64_t restarts;           /* NAKs that have rewound it since then */
    loom_time restarted_at;     /* the latest of those */
} loom_rc_sender;

/* A receiver's private state. */
typedef struct {
    loom_receive_window window;
    const loom_recovery_scheme *scheme; /* the sender's */
    uint64_t message_bytes;             /* accepted of the message under way */
    loom_time nak_interval;             /* this end's */
    loom_time next_nak;                 /* none may be repeated before this */
    uint32_t asked_end;                 /* past the highest packet that has asked for an ACK */
    bool sends_bitmaps;                 /* this end tolerates reordering */
} loom_rc_receiver;

extern const loom_transport loom_rc_transport;

static inline loom_rc_sender *loom_rc_sender_of(const loom_qp *qp) {
    return (loom_rc_sender *)qp->state;
}

/* A livelock: its retries are then no reason to wait for it. */
static inline bool loom_rc_keeps_restarting(const loom_rc_sender *self) {
    return self->restarts > 8;
}

/* sender.c */
void loom_rc_open(loom_nic *nic, loom_qp *qp, const loom_message *first);
void loom_rc_close(loom_qp *qp);
void loom_rc_take_over(loom_nic *nic, loom_qp *qp, loom_nic *far);
void loom_rc_transmit(loom_nic *nic, loom_qp *qp);
bool loom_rc_on_reply(loom_nic *nic, loom_qp *qp, const loom_packet *packet);
/* The scheme has moved the window so that packets go again. */
void loom_rc_recover(loom_qp *qp, loom_recovery recovery);

/* timeouts.c */
void loom_rc_open_timeouts(const loom_nic *nic, loom_qp *qp);
/* A packet has asked for an ACK, and none was awaited. */
void loom_rc_start_timeout(loom_nic *nic, loom_qp *qp);
/* An ACK has covered something new. */
void loom_rc_note_progress(loom_nic *nic, loom_qp *qp);
void loom_rc_on_echo(loom_nic *nic, loom_qp *qp, loom_time probed_at);
void loom_rc_on_deadline(loom_nic *nic, loom_qp *qp);
loom_retry loom_rc_plan_retry(const loom_nic *nic, const loom_qp *qp, uint32_t earlier_tries);

/* receiver.c */
void loom_rc_accept(loom_nic *nic, loom_receiver *receiver);
/* All packets below `psn` have come, and `message_bytes` of them are of the message under way. */
void loom_rc_expect(loom_receiver *receiver, uint32_t psn, uint64_t message_bytes);
void loom_rc_release(loom_receiver *receiver);
void loom_rc_on_data(loom_nic *nic, loom_receiver *receiver, const loom_packet *packet);
