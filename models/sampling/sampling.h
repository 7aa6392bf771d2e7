/* Hybrid fidelity for the runs that trains cannot stand for. It *samples* the packet model: the
 * real NICs and switches run, with every hook of every plug-in, and what they do is then
 * extrapolated in two ways.
 *
 * - A round that recurs is *replayed* (tallies.c, and replays/replays.h).
 * - Traffic is measured in *windows* (windows.c). When two in a row agree, a *skip* begins. Its
 *   messages never enter their queue pairs. Each takes as long to leave, and to be acknowledged, as
 *   that queue pair's did in the windows (skips.c). The workload goes on slice by slice, so a ring
 *   still waits for its slowest hop.
 *
 * Windows and skips are of the whole fabric, as sprayed flows all meet somewhere. The *members* are
 * the queue pairs that have had messages in the latest two windows. A message for any other, the
 * start or end of a collective, a member that changes its pace and a fault each *upset* the
 * measuring, and end a skip.
 *
 * The hosts and the sampler's own node run in lockstep (sim/kernel/lockstep.h). The switches do
 * not, and each notes what it sends. Whatever reads a link, or changes how frames are noted,
 * therefore calls loom_sampler_synchronize first. */
#pragma once

#include "models/fabric/fabric.h"
#include "models/replays/replays.h"

/* A NIC that stands idle for its congestion controls for less than this share is not held up. */
#define LOOM_LITTLE_THROTTLING 0.03

typedef struct loom_sampler loom_sampler;

/* Those of a link's counters that are read by name. links.c has the rest. */
enum {
    LOOM_BYTES,
    LOOM_PACKETS,
    LOOM_DATA_PACKETS,
    LOOM_FRAME_COUNTS, /* those so far count frames */
    LOOM_RESENT_PACKETS = LOOM_FRAME_COUNTS,
    LOOM_MARKS,
    LOOM_TRIMS,
    LOOM_PAUSED_TIME,
    LOOM_CREDIT_WAIT,
    LOOM_THROTTLED_TIME,
    LOOM_LINK_COUNTS = 27
};

typedef struct {
    int64_t at[LOOM_LINK_COUNTS];
    int64_t losses; /* and timeouts, which are never extrapolated */
} loom_link_counts;

/* One direction of a cable. */
typedef struct {
    loom_port_observer observer; /* its port's, which frees it */
    loom_sampler *sampler;
    const loom_port *port;
    uint64_t window;       /* the number of the latest in which it has sent */
    int64_t queued_before; /* bytes, as that window began */
    loom_time stray_at;    /* when it last sent data that was in no tally, or 0 */
    uint32_t open_tallies; /* that have crossed it */
    /* To save a look-up: the open tally that it last sent for, or NULL, and its place in that. */
    const void *latest_tally;
    uint32_t place;
    loom_replay_load load;
    loom_link_counts in_window; /* as that window began; and during its skip, their gains */
    loom_link_counts skipped;   /* what past skips have added */
    loom_link_counts replayed;  /* likewise replays */
} loom_sampled_link;

/* Sums over the messages that a queue pair has completed in one window. */
typedef struct {
    int64_t messages;
    int64_t packets;
    int64_t payload;   /* bytes */
    loom_time sending; /* from each one's turn until its last packet left */
    loom_time latency; /* from then until it was acknowledged */
    loom_time throttled;
    loom_time recovery;
} loom_window_sums;

typedef struct {
    loom_qp *qp;
    bool is_member;
    bool has_posted;
    uint32_t operation;            /* of its latest message */
    loom_cc_limits earlier_limits; /* as the window before began */
    loom_cc_limits latest_limits;
    loom_window_sums earlier; /* of the window before */
    loom_window_sums latest;  /* during a skip, of both */
    loom_time last_sent_at;   /* of its latest message to be completed */
    loom_time posted_at;      /* of its latest message */
    loom_time longest_gap;    /* between two postings, since it became a member */

    int64_t skipped_packets; /* in this skip */
    loom_time free_at;       /* when the last of those has left */
    loom_time queueing;      /* the part of their latency that an idle fabric would not have */
    struct loom_skipped_message *leaving; /* until `free_at`, or NULL; it is stale after that */
    struct loom_skipped_message *first;   /* of the messages that wait for `free_at` */
    struct loom_skipped_message *last;
} loom_sampled_qp;

/* See holds.c. */
typedef struct {
    uint64_t transfers; /* in real queue pairs */
    bool is_on;
    loom_time running_since; /* while it is off and there are no transfers */
    loom_time idle_time;  /* that timers have run for since the last transfer ended, up to then */
    loom_time busy_until; /* with extrapolated traffic */
    GArray *timers;       /* that it keeps */
} loom_timer_hold;

typedef enum { LOOM_RESTING, LOOM_MEASURING, LOOM_SKIPPING } loom_sampler_state;

struct loom_sampler {
    loom_node node;
    loom_fabric *fabric;
    loom_sampled_link **links; /* by node, then port */
    uint32_t *first_link;      /* by node */
    loom_time changed_at;      /* when a fault last acted */
    bool has_had_outage;       /* some link has been down */
    bool has_cnps; /* some control is sent them, so that a single mark may cut a rate for long */
    GArray *failovers; /* of loom_time: when NICs give up the ports that are down */

    loom_id_map tallies; /* from a host and its queue pair's number to that one's open tally */
    GPtrArray *open_tallies;
    GPtrArray *abandoned_tallies; /* of those, the ones that will never be closed */
    loom_replays replays;

    loom_sampler_state state;
    GPtrArray *members;       /* of loom_sampled_qp */
    uint64_t unconnected;     /* messages under way that have queue pairs to themselves */
    uint64_t window;          /* its number */
    GPtrArray *window_links;  /* that have sent in it, in no fixed order */
    loom_time began;          /* the window or the skip */
    loom_time earlier_length; /* of the window before, or 0; during a skip, of both */
    loom_time steady_since;   /* or LOOM_NEVER */
    uint32_t disagreements;   /* windows in a row */
    loom_time completed_at;   /* the latest message */
    loom_time traffic_began;  /* after the fabric last stood idle for a window */
    loom_time next_look;      /* the one timer for that which counts */
    loom_time skip_ends;      /* at the latest */
    double signals;           /* marks and trims for each packet, in the latest window to end */
    bool is_calm;             /* that had none, and no link that may stall */
    int64_t window_packets;   /* of new data, that the NICs sent in the skip's window */
    double window_rate;       /* those, a picosecond */
    bool skips_mislead;       /* one has missed that rate, and no newcomer has come since */
    int64_t skipped_packets;  /* in this skip */
    loom_id_map parcels;      /* by number: the messages that skips have taken */
    uint64_t parcel_count;    /* so far */

    loom_timer_hold hold;
};

/* The kinds of the sampler's timers. */
enum { LOOM_REPLAY_IS_DUE, LOOM_PARCEL_IS_DUE, LOOM_LOOK_IS_DUE, LOOM_HOLD_IS_DUE };

static inline loom_sampler *loom_sampler_of(const loom_nic *nic) {
    return nic->fabric->model_state;
}

/* It may be called in any node's event. */
static inline void loom_sampler_wake_at(loom_sampler *self, loom_time time, unsigned kind,
                                        uint64_t argument) {
    loom_node_set_timer(&self->node, time, loom_timer_id_of(kind, argument));
    loom_node_leave(&self->node);
}

/* How many times over the skip has carried what its window did. */
static inline double loom_sampler_skipped_windows(const loom_sampler *self) {
    return self->state == LOOM_SKIPPING
               ? (double)self->skipped_packets / (double)self->window_packets
               : 0;
}

/* Over so long, it has sent next to nothing, as one does that carries only clearances. */
static inline bool loom_sampled_qp_is_light(const loom_sampled_qp *own, loom_time length) {
    enum { PARTS_OF_LINE_RATE = 500 };
    return PARTS_OF_LINE_RATE * (double)own->latest.payload * LOOM_BYTE_AT_1BPS <
           (double)own->qp->line_rate * (double)length;
}

/* sampling_model.c */
loom_calm loom_sampler_calm(const loom_sampler *self, loom_time now);

/* links.c */
void loom_sampler_build_links(loom_sampler *self);
/* With what past skips have added. */
loom_link_counts loom_sampled_link_counts(const loom_sampled_link *link, loom_time now);
/* As they were before the frame that it is sending. */
loom_link_counts loom_sampled_link_counts_before(const loom_sampled_link *link,
                                                 const loom_packet *frame, loom_time now);
/* Whether what crosses it may be lost, or has been since its counts were `before`. */
bool loom_sampled_link_is_lossy(const loom_sampled_link *link, const loom_link_counts *before,
                                const loom_link_counts *after);
/* Its queue has overflowed, or its NIC has timed out with no outage to blame. Either may recur. */
bool loom_sampled_link_has_lost_to_congestion(const loom_sampled_link *link);
/* Adds what skips and replays have gained it, also those under way. */
void loom_sampled_link_complete_row(const loom_sampled_link *link, loom_time now,
                                    loom_port_row *row);

/* tallies.c */
extern const loom_replay_ops loom_sampler_tallies;
void loom_sampler_synchronize(loom_sampler *self);
void loom_sampler_tally_frame(loom_sampled_link *link, const loom_packet *frame, loom_time now);
/* Whether the message belongs to another round than the queue pair's last did. */
bool loom_sampler_begins_round(const loom_sampler *self, const loom_qp *qp,
                               const loom_message *message);
void loom_sampler_tally_post(loom_sampler *self, loom_qp *qp, const loom_transfer *transfer);
void loom_sampler_tally_completion(const loom_qp *qp, const loom_transfer *transfer);
/* The open ones gain what they did in the skip's window, so many times over. */
void loom_sampler_tally_skip(const loom_sampler *self, double windows);
/* Tallies outlive the sampler. */
void loom_sampler_let_tallies_go(loom_sampler *self);

/* messages.c */
extern const struct loom_admission loom_sampler_admission;

/* windows.c */
loom_time loom_sampler_shortest_window(const loom_sampler *self);
void loom_sampler_note_newcomer(loom_sampler *self);
void loom_sampler_look(loom_sampler *self);
/* During a skip, its node must have been entered and synchronized. */
void loom_sampler_upset(loom_sampler *self);

/* steadiness.c */
/* As the window ends. It also turns the links' counts into gains, and notes their sums. */
bool loom_sampler_judge_window(loom_sampler *self, loom_time length);

/* skips.c */
void loom_sampler_begin_skip(loom_sampler *self, loom_time length);
/* Whether the members still have the traffic that they were measured with. */
bool loom_sampler_skip_holds(const loom_sampler *self);
/* Whether together they send as much as they did then. */
bool loom_sampler_skip_keeps_rate(const loom_sampler *self);
void loom_sampler_end_skip(loom_sampler *self);
/* Returns whether the message is to stay out of its queue pair, for now or for good. */
bool loom_sampler_take(loom_sampler *self, loom_sampled_qp *own, loom_transfer *transfer);
void loom_sampler_move_parcel(loom_sampler *self, uint64_t number);
void loom_sampler_record_parcels(const loom_sampler *self);
void loom_sampler_free_parcels(loom_sampler *self);

/* holds.c */
GArray *loom_held_timers_new(void);
/* Hooks of the admission scheme. */
void loom_sampler_count_transfer(loom_nic *nic, loom_qp *qp);
bool loom_sampler_holds_timer(loom_nic *nic, loom_timer_id id);
void loom_sampler_count_completion(loom_sampler *self);
/* Extrapolated traffic goes on until then. */
void loom_sampler_hold_until(loom_sampler *self, loom_time time);
void loom_sampler_end_hold_if_due(loom_sampler *self);
