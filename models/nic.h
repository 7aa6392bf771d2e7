/* A RoCE NIC. nic.c owns the port, and pacing.c says whose turn it is; sender.c and receiver.c are
 * the two ends of its queue pairs. */
#pragma once

#include "models/blueprint.h"
#include "models/id_map.h"
#include "models/nic_config.h"
#include "models/reliability/go_back_n.h"

#include <sys/queue.h>

/* A message, from its posting until it is acknowledged. */
typedef struct loom_transfer {
    uint64_t end_psn, last_payload;
    struct loom_transfer *next;
    loom_message message;
    loom_flow_row row;
} loom_transfer;

/* The sending end of a queue pair. */
typedef struct loom_qp {
    TAILQ_ENTRY(loom_qp) turn; /* among those of its class that may send */
    loom_send_window window;
    loom_transfer *oldest, *sending;
    uint64_t oldest_end, sending_end; /* their end_psn, so that most packets need not touch them */
    loom_cc_limits limits;
    loom_time paced_from; /* the next packet may follow this by the last one's time at the rate */
    loom_time deadline;   /* for the awaited ACK */
    int64_t sent_bytes;
    uint32_t number, dst, last_wire_bytes, unrequested;
    uint32_t cnps; /* since the oldest message became so */
    uint16_t udp_source, retries_used;
    uint8_t traffic_class;
    bool has_turn, failed, rewound;
    loom_time pacing_timer; /* the one that counts, or LOOM_NEVER */

    TAILQ_ENTRY(loom_qp) listing;
    struct loom_qp *sibling; /* the next of its connection; NULL if it serves one message */
    loom_transfer *newest;
    loom_time tick_timer; /* with eager timers only */
    loom_time timeout_timer;
    uint64_t ideal_bytes; /* the last size whose ideal time was worked out */
    loom_time ideal_time;
    struct {
        enum { LOOM_UNDECIDED, LOOM_WATCHED, LOOM_IGNORED } choice;
        bool moved;
        int64_t sent_bytes;
    } probe;
    max_align_t cc_state[];
} loom_qp;

typedef TAILQ_HEAD(loom_qp_list, loom_qp) loom_qp_list;

typedef struct {
    loom_host *host;
    const loom_nic_config *config;
    const loom_classes *classes;
    loom_client **clients; /* by job; NULL where a job has no part here */
    int64_t line_rate;
    loom_time frame_time;  /* of a full packet */
    loom_id_map senders;   /* by number */
    loom_id_map receivers; /* by sending host and number */
    int64_t received_bytes, delivered_bytes;
    loom_port port;
    loom_qp_list turns[LOOM_MOST_CLASSES];
    loom_queue replies[LOOM_MOST_CLASSES];

    const loom_blueprint *blueprint;
    loom_qp_list qps;        /* by number */
    loom_id_map connections; /* to the queue pair whose turn is next */
    /* The queue pairs' timeout timers, kept out of the busy heap of the node, which has one for
     * all. */
    loom_timers timeouts;
    loom_time timeout_timer;
    uint32_t qp_counter;
    int64_t message_counter, acknowledged_bytes;
    const char *broken; /* an invariant */
} loom_nic;

void loom_nic_init(loom_nic *nic, loom_host *host, loom_client **clients,
                   const loom_blueprint *blueprint, const loom_nic_config *config,
                   const loom_classes *classes);
void loom_nic_clear(loom_nic *nic);
void loom_nic_on_packet(loom_nic *nic, const loom_packet *packet);
void loom_nic_prefetch(const loom_nic *nic, const loom_packet *const *packets, size_t count);
void loom_nic_on_timer(loom_nic *nic, loom_timer_id id);

static inline loom_node *loom_nic_node(const loom_nic *nic) {
    return &nic->host->node;
}

/* How a receiver knows a queue pair. */
static inline uint64_t loom_qp_key(uint32_t src, uint32_t number) {
    return (uint64_t)src << 32 | number;
}

static inline void loom_qp_prefetch(const loom_nic *nic, const loom_qp *qp) {
    loom_prefetch(qp, offsetof(loom_qp, listing) + 63);
    loom_prefetch(qp->cc_state, nic->config->cc->state_size);
}

/* pacing.c */

/* Runs the congestion control's timers that are due by `time`. */
static inline void loom_qp_catch_up(const loom_nic *nic, loom_qp *qp, loom_time time) {
    while (qp->limits.wake_at <= time)
        nic->config->cc->on_timer(qp->cc_state, &qp->limits, qp->limits.wake_at);
}

/* After any change to what a queue pair may send: gives it a turn, now or by a timer. */
void loom_pacing_schedule(loom_nic *nic, loom_qp *qp);
void loom_pacing_withdraw(loom_nic *nic, loom_qp *qp);
/* The queue pair of the class whose turn it is, or NULL. */
loom_qp *loom_pacing_next(loom_nic *nic, unsigned traffic_class);
void loom_pacing_note_send(loom_nic *nic, loom_qp *qp, uint32_t wire_bytes);
void loom_pacing_on_cnp(loom_nic *nic, loom_qp *qp);
void loom_pacing_on_timer(loom_nic *nic, loom_qp *qp, unsigned kind);

/* sender.c */
void loom_sender_post(loom_nic *nic, const loom_message *message);
void loom_sender_transmit(loom_nic *nic, loom_qp *qp);
void loom_sender_on_reply(loom_nic *nic, const loom_packet *packet);
void loom_sender_on_timeout(loom_nic *nic, uint32_t number);
void loom_sender_record_unfinished(loom_nic *nic);
void loom_sender_clear(loom_nic *nic);

/* receiver.c */
void loom_receiver_on_data(loom_nic *nic, const loom_packet *packet);
void loom_receiver_on_cnp_timer(loom_nic *nic, uint64_t key);
void loom_receiver_close(loom_nic *nic, uint64_t key);
