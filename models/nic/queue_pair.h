/* The sending end of a queue pair: a queue of messages for one peer, in one traffic class.
 *
 * A *connection* is one or more queue pairs that take a job's messages between two GPUs in turn,
 * and lasts for the run. A message without one has a queue pair to itself, which closes after it. A
 * *transfer* is a message from its posting until it is acknowledged.
 *
 * Between events these hold:
 * - The transfers cover the packets from before window.acked up to queued_end, without a gap.
 * - A queue pair that may send is in its class's round robin, or has a pacing timer, or is blocked
 *   by a window that an awaited ACK will open.
 * - A transfer stays allocated while any packet in flight can point to its message. */
#pragma once

#include "models/nic/cc_end.h"
#include "models/nic/nic.h"
#include "models/nic/paths/entropy.h"
#include "models/nic/paths/path.h"
#include "models/nic/send_window.h"

typedef struct loom_transfer {
    uint64_t first_psn;
    uint64_t end_psn;       /* past its last packet */
    uint64_t last_payload;  /* bytes in its last packet */
    uint64_t payload_bytes; /* in all its packets, with any parity */
    loom_time queued_at;    /* after any staging */
    loom_time
        recovery_mark; /* its queue pair's `recovery` at its posting, then at its last packet */
    loom_time throttled_mark; /* its NIC's throttled time at its posting */
    struct loom_transfer *next;
    loom_message message;
    loom_flow_row row;
} loom_transfer;

/* What the NIC may have to consider for each packet. Once a queue pair has a feature it keeps it.
 * The fast path supports none: it looks only at the rate, and at what is left to send. */
typedef enum {
    LOOM_QP_WINDOW = 1,     /* of the congestion control, or its timeout */
    LOOM_QP_BDP_WINDOW = 2, /* nic.bdp_window */
    LOOM_QP_GATE = 4,
    LOOM_QP_SPRAYS = 8,
    LOOM_QP_READS_ACKS = 16, /* the congestion control does */
    LOOM_QP_TRANSPORT = 32,  /* its transport resends, holds packets back, or has a window */
    LOOM_QP_VERIFIED = 64,
    LOOM_QP_STEERED = 128, /* its class or its port may change from packet to packet */
} loom_qp_feature;

/* What `record.flows` has seen of a queue pair since the last sample. */
typedef struct {
    enum { LOOM_UNDECIDED, LOOM_WATCHED, LOOM_IGNORED } choice;
    bool moved;         /* in the interval before */
    int64_t sent_bytes; /* the queue pair's, at the last sample */
    int64_t rtt_samples;
    double rtt_sum; /* picoseconds */
} loom_qp_sampling;

/* The fields up to `window` are those that most packets touch. */
typedef struct loom_qp {
    TAILQ_ENTRY(loom_qp) round_robin;
    const loom_qp_config *config;
    const struct loom_transport *transport;
    void *cc_state;
    loom_nic *home;         /* where it lives; ports.h has the terms */
    loom_nic *outlet;       /* by which its next packet leaves */
    loom_transfer *sending; /* the one that window.next is in, or NULL */
    uint64_t sending_end;   /* its end_psn, so that most packets need not touch it */
    uint64_t oldest_end;    /* likewise of `oldest`; UINT64_MAX once none is left */
    loom_time paced_from;   /* the next packet may follow this by the last one's time at the rate */
    loom_time pacing_timer; /* the one that counts, or LOOM_NEVER */
    loom_time deadline;     /* the transport's, or LOOM_NEVER */
    int64_t sent_bytes;     /* on the wire */
    uint32_t number;        /* modulo the host's NICs, this is its NIC */
    uint32_t dst;           /* an address */
    uint32_t to_peer;       /* `dst` less its home's address, which holds for each pair of ports */
    uint16_t last_wire_bytes;
    uint16_t udp_source;
    uint8_t traffic_class; /* of its next packet */
    uint8_t home_class;    /* the first, which its settings go by */
    bool has_eager_ticks;  /* each of its congestion control's is an event of its own */
    uint8_t packet_flags;  /* of all that it sends: its transport's id */
    uint8_t features;      /* mask of loom_qp_feature */
    bool is_in_round_robin;
    bool failed;
    bool blocked;      /* by a window */
    bool is_throttled; /* it has data that only its congestion control holds back */
    /* Its receiver is not to be closed with it: there is none, or copies of packets may still come,
     * which that must know for duplicates. */
    bool spares_receiver;
    loom_cc_limits limits;
    loom_send_window window;

    TAILQ_ENTRY(loom_qp) listing;
    struct loom_qp *sibling; /* the next of its connection; NULL if it serves one message */
    loom_transfer *oldest;
    loom_transfer *newest;
    uint64_t queued_end;     /* past the newest message's last packet */
    uint64_t permitted_end;  /* see loom_qp_permit */
    uint64_t admitted_end;   /* see loom_qp_admit */
    void *admission;         /* the admission scheme's state, or NULL */
    const char *failure;     /* why it failed */
    uint32_t cnps;           /* since the oldest message became so */
    int8_t reply_class;      /* in which its answers come; -1: as the receiver's ack_dscp says */
    uint8_t tier;            /* the highest on its path */
    loom_time flight;        /* of an empty message, one way */
    loom_time base_rtt;      /* as nic.base_rtt chooses */
    int64_t line_rate;       /* bit/s */
    int64_t rate_per_packet; /* bit/s of the bandwidth-delay window that a packet in flight takes */
    loom_time tick_timer;    /* of the congestion control; with eager timers only */
    loom_time deadline_timer; /* the one that counts, which may be early */
    loom_time recovery;       /* all its time in timeouts, and in sending packets again */
    uint64_t ideal_bytes;     /* the last size whose ideal time was worked out */
    loom_time ideal_time;     /* of that size */
    loom_gate *gate;          /* that its payload crosses, if that can hold it back */
    loom_time fetched_at;     /* its next packet's payload is not there before this */
    loom_entropy *entropy;    /* if it sprays by nic.entropy */
    struct loom_spray *spray; /* if it has a sprayer */
    bool was_throttled;       /* at any time since a network model last cleared this */
    loom_qp_sampling sampling;
    loom_end end;
    max_align_t state[]; /* the transport's; the congestion control's follows it */
} loom_qp;

/* queue_pair.c */
/* The one that is to take the message, which may be new. */
loom_qp *loom_qp_for(loom_nic *nic, const loom_message *message);
void loom_qp_close(loom_nic *nic, loom_qp *qp);
/* `reason` completes "failed: ...", and must last for the run. */
void loom_qp_fail(loom_nic *nic, loom_qp *qp, const char *reason);
void loom_qp_free(void *qp);
/* Works out `flight` and `tier`, which a queue pair for one message otherwise goes without. */
void loom_qp_survey_path(const loom_nic *nic, loom_qp *qp);

/* deadlines.c */
/* Has the transport's on_deadline called then, in place of any earlier time. A deadline that only
 * moves later, or to LOOM_NEVER, may be assigned without this. */
void loom_qp_set_deadline(loom_nic *nic, loom_qp *qp, loom_time deadline);
/* Adds a wait that has just run out to the NIC's counters, and to the message's. */
void loom_qp_count_timeout(loom_nic *nic, loom_qp *qp, loom_transfer *transfer, uint32_t expiries,
                           loom_time length);
void loom_deadlines_sweep(loom_nic *nic);
void loom_deadlines_on_timer(loom_nic *nic, uint32_t number);

static inline loom_flow_key loom_qp_flow(const loom_qp *qp) {
    return (loom_flow_key){qp->outlet->address, qp->outlet->address + qp->to_peer, qp->number,
                           qp->udp_source};
}

/* Of one full packet, on the queue pair's own path. */
static inline loom_time loom_qp_idle_rtt(const loom_nic *nic, const loom_qp *qp) {
    return loom_idle_rtt(nic->fabric, qp->config, loom_qp_flow(qp));
}

static inline void loom_qp_update_limit(loom_qp *qp) {
    qp->window.limit = MIN(qp->queued_end, MIN(qp->permitted_end, qp->admitted_end));
}

/* The transport lets it send the packets below `end`. Call loom_pacing_schedule after raising it.
 */
static inline void loom_qp_permit(loom_qp *qp, uint64_t end) {
    qp->permitted_end = end;
    loom_qp_update_limit(qp);
}

/* Likewise for the admission scheme. */
static inline void loom_qp_admit(loom_qp *qp, uint64_t end) {
    qp->admitted_end = end;
    loom_qp_update_limit(qp);
}

/* `transfer` may be NULL. */
static inline void loom_qp_send_from(loom_qp *qp, loom_transfer *transfer) {
    qp->sending = transfer;
    qp->sending_end = transfer ? transfer->end_psn : 0;
}

static inline void loom_qp_prefetch(const loom_nic *nic, const loom_qp *qp) {
    loom_prefetch(qp, offsetof(loom_qp, listing));
    loom_prefetch(qp->state, nic->qp_state_bytes);
}
