/* Hybrid fidelity: the network model that spends packets only where they change the answer.
 *
 * A *flow* is a queue pair, with its real congestion control. Each of its messages is a *stream* of
 * one or more slices (streams.c, slices.c). A flow moves in one of three ways.
 *
 * - In *trains*. A train is a run of packets that travels as one. It is paced by the congestion
 *   control, waits in queues, is charged to the switches' real buffers, draws their real pauses,
 *   and is marked by their thresholds (nics.c, queues.c, replies.c).
 * - By a *skip*. A link is *shared* if more can reach it than it can carry, and a path is *clear*
 *   if none of its links is shared, paused or holding a queue (links.c). While all of a NIC's flows
 *   have clear paths and settled congestion controls, they move at steady rates, with no events
 *   (skips.c).
 * - As *packets* of its real transport, where they may be lost. These cross the same queues as the
 *   trains do, so each kind holds up the other (packets.c).
 *
 * An all-to-all that recurs alone on its links may instead be *replayed* as a whole (replay.c).
 *
 * To the NIC the model is an admission scheme, which admits nothing until a flow is to send
 * packets. It is one more node, which acts on the others directly, so it runs on the heap kernel.
 * Its own events are on a wheel (wheel.h). obstacles.c says which runs it leaves to the packet
 * model.
 *
 * Positions in a stream count packets. Between events these hold:
 * - A stream has landed no more than it has sent, and sent only slices that were released.
 * - No train is lost, and none is under way when its flow changes its path or turns to packets.
 * - A flow is listed at its NIC and on its links exactly while it is *active*: from the posting of
 *   data until all of it is acknowledged. */
#pragma once

#include "models/fabric/fabric.h"
#include "models/hybrid/wheel.h"

typedef struct loom_hybrid_flow loom_hybrid_flow;
typedef struct loom_hybrid_link loom_hybrid_link;
typedef struct loom_stream loom_stream;

typedef struct loom_train {
    struct loom_train *next; /* in a queue, or among the spare ones */
    loom_hybrid_flow *flow;  /* NULL if it carries one real packet */
    loom_stream *stream;     /* likewise */
    loom_hybrid_link *from;  /* the link that it crossed last */
    loom_hybrid_link *link;  /* the one that it is waiting for */
    loom_time time;          /* when its first packet reaches the next node */
    loom_time tail;          /* likewise its last */
    loom_time sent_at;
    uint32_t bytes;       /* on the wire */
    uint32_t load;        /* those, and its share of the ACKs that travel the same way */
    uint32_t payload;     /* bytes */
    uint16_t first_bytes; /* of its first packet, on the wire */
    uint16_t packets;
    uint16_t marks;      /* packets that ECN has marked */
    uint16_t udp_source; /* of all its packets */
    uint8_t hops;        /* links that it has crossed */
    void *contents;      /* the real packet, or its congestion control's header, or NULL */
} loom_train;

/* One direction of a cable, in the traffic class of the data. */
struct loom_hybrid_link {
    loom_port *port;
    loom_train *first; /* of its queue */
    loom_train *last;
    loom_time free_at;
    double byte_time; /* picoseconds */
    bool is_shared;
    bool is_armed;  /* a departure is pending */
    bool is_last;   /* it leads to a host */
    bool is_slowed; /* by a fault */
    bool is_replaying;
    loom_switch *owner; /* NULL at a NIC */

    loom_queue *queue;            /* the port's, in which only the bytes are kept */
    const loom_queue_config *ecn; /* NULL at a NIC */
    loom_account *account;        /* at the far end, for what this link brings it; or NULL */
    loom_time resumed_at;         /* after its last pause */
    /* Of the latest train to leave its queue, if a pause was part of that. At a NIC, half a pause.
     */
    loom_time paused_wait;

    uint32_t *feeders;          /* by the owner's port: how many active flows come from there */
    int64_t fed_rate;           /* bit/s, summed over the ports that have any */
    int64_t rate;               /* its own, in bit/s */
    uint64_t flow_count;        /* of those flows */
    uint64_t addresses;         /* of their senders, summed */
    uint64_t squared_addresses; /* likewise */
    uint32_t sprayed;           /* active flows that may come from any port */
    GPtrArray *skippers;        /* streams that are skipping over it, or NULL */
};

/* The sending side of a NIC's port. */
typedef struct {
    loom_nic *nic;
    loom_hybrid_link *link;
    loom_hybrid_flow *first; /* in the round robin */
    loom_hybrid_flow *last;
    loom_time throttled_until; /* idle time before this is a congestion control's doing */
    int64_t turns_to_review;   /* until it looks again at whether it may skip */
    uint32_t incoming;         /* active flows that end here */
    loom_time next_cnp;        /* as a receiver, where CNPs are spaced for the whole port */
    loom_time next_mark;       /* likewise: when the first after that comes, or LOOM_NEVER */
    GArray *marks;             /* likewise: see marks.c; or NULL */
    int64_t train_packets;     /* sent so far */
    int64_t skipped_packets;   /* likewise */
    bool is_armed;             /* a turn is pending */
    bool is_clear;             /* all its paths were, at the last review */
    bool is_skipping;
    loom_time skip_began;
    loom_time skip_due;  /* when the skip ends, if nothing ends it sooner */
    double skip_goodput; /* bytes of payload a picosecond */
    uint32_t flow_count;
    uint32_t newcomers; /* flows that have become active since the turns were put in order */
    TAILQ_HEAD(, loom_hybrid_flow) flows; /* the active ones */
} loom_hybrid_nic;

/* A message, from its posting until it is acknowledged. Without `rules` it is a single slice. */
struct loom_stream {
    loom_hybrid_flow *flow;
    const loom_slicing *rules;
    uint64_t size;    /* packets in a slice */
    uint64_t packets; /* in all */
    uint64_t sent;
    uint64_t landed;
    uint64_t sending_end;  /* of the slice that is sent next */
    uint64_t landing_end;  /* likewise of the one that lands next */
    uint64_t slice_bytes;  /* of payload */
    uint32_t last_payload; /* of each slice's last packet */
    uint32_t odd_bytes;    /* that do not divide among the slices, and go with the last of all */
    loom_transfer *transfer;
    uint32_t index;      /* among all streams */
    uint32_t generation; /* rises as it closes */
    TAILQ_ENTRY(loom_stream) listing;

    uint64_t posted;          /* slices that have a time to be released */
    uint64_t cleared;         /* slices for which the receiver has had room */
    loom_time began;          /* when its first slice could be posted */
    loom_time next_free;      /* when its channel can start on another */
    loom_time due;            /* the latest release so far */
    loom_feed *sink;          /* its rules', until it is received */
    loom_stream *next_member; /* of its pipeline */
    loom_stream *previous_member;

    bool is_skipping;
    uint64_t skip_room;  /* the most strides that this skip may cover */
    double skip_rate;    /* strides a picosecond */
    double skip_carry;   /* the fraction of one that earlier skips have left over */
    GArray *held_events; /* of loom_wheel_event: its slices', during a skip; or NULL */
};

/* A skip moves a stream on in *strides* of this many packets. */
static inline uint64_t loom_stream_stride(const loom_stream *stream) {
    return stream->rules ? stream->size : 1;
}

/* The slices that a flow may send, in order. */
typedef struct {
    loom_stream **streams; /* a circular array, with an entry for each slice */
    uint32_t first;
    uint32_t count;
    uint32_t capacity; /* a power of two, or 0 */
} loom_released_slices;

struct loom_hybrid_flow {
    loom_qp *qp; /* NULL while it is spare */
    loom_hybrid_nic *sender;
    loom_hybrid_flow *next_in_turn;
    loom_hybrid_link **path; /* `hops` links out, and then `back_hops` for the replies */
    loom_stream *sending;    /* that of the first released slice, or NULL */
    loom_time clock;         /* up to which its congestion control has run */
    loom_time lag;           /* of that control's own time, which replays set back */
    loom_time paced_from;    /* the next train may follow this by the last one's time at the rate */
    loom_time wake_at;       /* of the one pacing event that counts, or LOOM_NEVER */
    loom_time last_sent_at;  /* of the last train */
    double packets_in_span;  /* that the longest span of a train has, for each bit/s */
    uint32_t last_bytes;     /* of the last train */
    uint32_t frame;          /* wire bytes of a full packet */
    uint32_t mtu;            /* its payload */
    uint32_t ack_share;      /* wire bytes of ACKs for each packet */
    uint32_t generation;     /* rises as it is used for another queue pair */
    uint16_t longest_train;  /* packets, on a path that is not clear */
    uint8_t hops;
    uint8_t back_hops;
    bool is_active;
    bool is_in_turn;
    bool is_blocked;       /* by a window */
    bool is_sprayed;       /* each train finds its own way, and only the ends of `path` count */
    bool visits_switches;  /* its congestion control has a hook for them */
    bool visits_receiver;  /* likewise for the receiver */
    bool acks_queue;       /* they are in the data's class */
    bool has_cnps_by_port; /* its receiver spaces them for all flows together */
    bool cnps_queue;       /* likewise */
    bool clearances_queue; /* likewise */
    bool is_draining;      /* its path has changed, and it waits for its trains to land */
    bool sends_packets;    /* its real transport does the sending */
    bool is_exposed;       /* to losses, as of `epoch` */
    bool has_overflowed;   /* a buffer, so it sends packets for the rest of the run */

    uint64_t calm;              /* packets sent since its limits last moved */
    loom_cc_limits calm_limits; /* what they were then */
    loom_released_slices released;
    loom_hybrid_nic *receiver;

    loom_time landed_at;    /* of its last train */
    loom_time landing_gap;  /* between two of its packets, of late */
    loom_time cnp_interval; /* its receiver's */
    loom_time out;          /* a full packet's flight */
    loom_time back;         /* a reply's flight */
    loom_time next_cnp;     /* the receiver sends none for it before this */
    TAILQ_HEAD(, loom_stream) streams;

    loom_time last_received;  /* of the latest message to have landed */
    loom_time last_acked;     /* when the latest ACK so far comes */
    uint32_t index;           /* among all flows */
    uint32_t epoch;           /* the model's, when `path` was found */
    void *receiver_state;     /* the congestion control's, or NULL */
    loom_time receiver_clock; /* the latest time that this has been told */
    TAILQ_ENTRY(loom_hybrid_flow) listing;
};

typedef struct {
    int64_t train; /* packets */
} loom_hybrid_config;

typedef struct {
    loom_node node;
    loom_fabric *fabric;
    loom_hybrid_config config;
    loom_time longest_span; /* of a train, so that a slow flow still hears of congestion in time */
    unsigned traffic_class; /* of all data */
    bool is_lossless;       /* that class is */
    bool has_credits;       /* in place of PFC */
    bool sprays;            /* the NICs or the switches do */
    bool has_losses;        /* some link loses packets at present */
    bool has_slow_receivers;
    uint32_t epoch;       /* rises whenever links or routes change */
    loom_time changed_at; /* when they last did */
    loom_time timer;      /* the node's */
    uint32_t *first_link; /* by node: the index of its first port's link */
    loom_hybrid_link *links;
    loom_hybrid_nic *nics;    /* by address */
    GPtrArray *flows;         /* by index */
    GPtrArray *spare_flows;   /* those without a queue pair */
    GPtrArray *streams;       /* by index */
    GPtrArray *spare_streams; /* those without a message */
    GPtrArray *train_blocks;  /* the memory of all trains */
    loom_train *spare_trains; /* a list */
    GArray *replays;          /* see replay.c */
    loom_time replayed_until; /* some replay is sure to go on until then */
    loom_timers appointments; /* events that must keep their exact time; see loom_appointment */
    loom_wheel wheel;
} loom_hybrid;

/* Events of the wheel, by their target. */
typedef enum {
    LOOM_TRAIN_ARRIVES,
    LOOM_TRAIN_IS_ACKED,
    LOOM_LINK_IS_FREE,
    LOOM_NIC_IS_FREE,
    LOOM_FLOW_WAKES,
    LOOM_MARK_COMES,        /* the target is the receiving NIC */
    LOOM_FLOW_GETS_CNP,     /* the argument is its generation */
    LOOM_SLICE_IS_CLEARED,  /* the target is its stream, and the argument that one's generation */
    LOOM_SLICE_IS_RELEASED, /* likewise */
    LOOM_SLICE_HAS_LANDED,  /* likewise */
} loom_hybrid_event;

/* An appointment's id is its kind, and the index or the address of what it concerns. */
typedef enum {
    LOOM_STREAM_IS_RECEIVED,
    LOOM_STREAM_IS_ACKED,
    LOOM_SKIP_ENDS,
    LOOM_SLOW_FLOW_WAKES,
    LOOM_REPLAY_GOES_ON,
    LOOM_APPOINTMENT_KINDS
} loom_appointment;

static inline void loom_hybrid_at(loom_hybrid *self, loom_time time, loom_hybrid_event kind,
                                  void *target, uint32_t argument) {
    assert(time >= loom_tick_start(self->node.now));
    loom_wheel_add(&self->wheel, (loom_wheel_event){time, target, kind, argument});
}

static inline void loom_hybrid_appoint(loom_hybrid *self, loom_time time, loom_appointment kind,
                                       uint32_t index) {
    loom_timers_push(
        &self->appointments,
        (loom_timer){(uint64_t)index * LOOM_APPOINTMENT_KINDS + kind, MAX(time, self->node.now)});
}

static inline loom_hybrid_link *loom_hybrid_link_at(const loom_hybrid *self, uint32_t node,
                                                    uint32_t port) {
    return &self->links[self->first_link[node] + port];
}

/* Of a link that has no owner. */
static inline loom_hybrid_nic *loom_link_nic(const loom_hybrid *self,
                                             const loom_hybrid_link *link) {
    return &self->nics[link - self->links];
}

static inline bool loom_link_is_paused(const loom_hybrid *self, const loom_hybrid_link *link) {
    return link->port->paused >> self->traffic_class & 1;
}

/* Whether a train that reaches the link may have to wait. */
static inline bool loom_link_may_queue(const loom_hybrid *self, const loom_hybrid_link *link) {
    return link->is_shared || link->first || loom_link_is_paused(self, link);
}

static inline loom_hybrid *loom_hybrid_of(const loom_host *host) {
    return ((const loom_server *)host)->nics->fabric->model_state;
}

/* events.c */
extern const loom_node_ops loom_hybrid_node_ops;
/* Another node's event calls this before it touches the model, and loom_hybrid_leave after. */
static inline void loom_hybrid_enter(loom_hybrid *self, loom_time now) {
    loom_node_enter(&self->node, now);
}
void loom_hybrid_leave(loom_hybrid *self);
GPtrArray *loom_train_blocks_new(void);
loom_train *loom_train_new(loom_hybrid *self);
void loom_train_free(loom_hybrid *self, loom_train *train);

/* flows.c */
extern const loom_admission loom_hybrid_admission;
/* Links or routes have changed. Starts it draining if that concerns it. */
void loom_flow_reconsider(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);
/* If it is draining and all has landed, it goes on, by its new path. */
void loom_flow_finish_draining(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);
loom_hybrid_flow *loom_flow_of(const loom_qp *qp);
void loom_flow_free(void *flow);

/* links.c */
void loom_links_build(loom_hybrid *self);
void loom_links_free(loom_hybrid *self);
/* Once the NICs are there, and after faults. */
void loom_links_refresh(loom_hybrid *self);
void loom_links_add_flow(loom_hybrid *self, const loom_hybrid_flow *flow, loom_time now);
void loom_links_remove_flow(loom_hybrid *self, const loom_hybrid_flow *flow, loom_time now);
bool loom_flow_is_clear(const loom_hybrid *self, const loom_hybrid_flow *flow);
/* Wire bytes that it has carried, with those of skips that are under way. */
int64_t loom_link_bytes(const loom_hybrid_link *link, loom_time now);
/* How long the queues hold up a packet of the data's class, on `count` links. */
loom_time loom_links_wait(const loom_hybrid *self, loom_hybrid_link *const *links, uint32_t count);

/* From its receiver to its sender, for a reply that does or does not wait in the data's queues. */
static inline loom_time loom_flow_return_time(const loom_hybrid *self, const loom_hybrid_flow *flow,
                                              bool queues) {
    return flow->back +
           (queues ? loom_links_wait(self, flow->path + flow->hops, flow->back_hops) : 0);
}

/* queues.c */
/* Sends the train over its link, which is free at `now`, and on as far as it need not wait. */
void loom_train_depart(loom_hybrid *self, loom_train *train, loom_time now);
/* Takes it on from the link that it has just crossed. */
void loom_train_travel(loom_hybrid *self, loom_train *train);
void loom_train_arrive(loom_hybrid *self, loom_train *train);
void loom_link_serve(loom_hybrid *self, loom_hybrid_link *link, loom_time now);
/* Has the link served, if it has a queue. */
void loom_link_arm(loom_hybrid *self, loom_hybrid_link *link, loom_time now);

/* buffers.c */
/* Charges the train to its switch's buffer, and pauses whom that pauses. Returns false if the train
 * is a real packet that was dropped. */
bool loom_train_charge(loom_hybrid *self, loom_train *train, int64_t occupancy);
void loom_train_discharge(loom_hybrid *self, const loom_train *train, int64_t occupancy,
                          loom_time now);

/* nics.c */
/* After any change to what a flow may send: gives it a turn, now or by an event. */
void loom_flow_schedule(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);
void loom_flow_wake(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);
void loom_flow_wake_at(loom_hybrid *self, loom_hybrid_flow *flow, loom_time time);
static inline loom_time loom_flow_control_time(const loom_hybrid_flow *flow) {
    return flow->clock - flow->lag;
}
/* Runs its congestion control's timers. */
static inline void loom_flow_catch_up(loom_hybrid_flow *flow, loom_time now) {
    flow->clock = MAX(flow->clock, now);
    loom_qp_catch_up(flow->qp, loom_flow_control_time(flow));
}
/* A flow that has only a rate needs no event for each ACK. */
static inline bool loom_flow_hears_acks(const loom_hybrid_flow *flow) {
    return flow->qp->features & ~LOOM_QP_VERIFIED;
}
static inline bool loom_flow_reads_packets(const loom_hybrid_flow *flow) {
    const loom_cc *cc = flow->qp->config->cc;
    return cc->on_ack || cc->on_receive || cc->on_switch;
}
/* A congestion control that reads no packets has nothing left to do at the line rate. */
static inline bool loom_flow_is_at_rest(const loom_hybrid_flow *flow) {
    return flow->qp->limits.rate >= flow->qp->line_rate && !loom_flow_reads_packets(flow);
}
/* When its rate next lets it send. */
loom_time loom_flow_next_send(const loom_hybrid_flow *flow);
/* The packets that all its windows allow in flight. */
int64_t loom_flow_window(const loom_hybrid_flow *flow);
/* Wire bytes that a full packet takes of a link, with its share of the ACKs. */
uint32_t loom_flow_load(const loom_hybrid_flow *flow);
void loom_nic_take_turn(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now);
/* Has the next turn taken, if any flow waits for one. */
void loom_nic_arm(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now);

/* turns.c */
static inline void loom_flow_join_turns(loom_hybrid_flow *flow) {
    loom_hybrid_nic *nic = flow->sender;
    flow->is_in_turn = true;
    flow->next_in_turn = NULL;
    *(nic->first ? &nic->last->next_in_turn : &nic->first) = flow;
    nic->last = flow;
}
void loom_nic_interleave(loom_hybrid *self, loom_hybrid_nic *nic);

/* streams.c */
/* For the flow's newest message. */
loom_stream *loom_stream_open(loom_hybrid *self, loom_hybrid_flow *flow);
void loom_stream_close(loom_hybrid *self, loom_stream *stream);
void loom_stream_free(void *stream);
/* These two are of its first `packets`. */
uint64_t loom_stream_payload(const loom_stream *stream, uint64_t packets);
int64_t loom_stream_wire_bytes(const loom_stream *stream, uint64_t packets);
/* Lets its flow send one more slice of it. */
void loom_stream_release(loom_hybrid *self, loom_stream *stream, loom_time now);
/* A slice's last train has left. */
void loom_stream_end_slice(loom_stream *stream, loom_time last_sent_at);
/* Its last packet lands then. Makes the appointments for the next two. */
void loom_stream_land(loom_hybrid *self, loom_stream *stream, loom_time now);
void loom_stream_receive(loom_hybrid *self, loom_stream *stream, loom_time now);
void loom_stream_acknowledge(loom_hybrid *self, loom_stream *stream, loom_time now);
/* So that the NIC neither sends nor completes what the model carries. */
static inline void loom_qp_hide_transfers(loom_qp *qp) {
    loom_qp_send_from(qp, NULL);
    qp->oldest_end = qp->oldest ? UINT64_MAX - 1 : UINT64_MAX;
}

/* slices.c, for streams that have rules */
void loom_slices_begin(loom_hybrid *self, loom_stream *stream, loom_time now);
void loom_slices_end(loom_stream *stream);
/* The slice that ends at `landing_end` lands then. */
void loom_slices_land(loom_hybrid *self, loom_stream *stream, loom_time now);
void loom_slices_on_event(loom_hybrid *self, loom_wheel_event event);
/* A skip begins. */
void loom_slices_hold(loom_hybrid *self, const loom_stream *stream, loom_time now);
/* A skip has carried so many, and ends now. */
void loom_slices_shift(loom_hybrid *self, loom_stream *stream, uint64_t slices, loom_time now);
/* Its followers need wait for it no more. */
void loom_feed_set_free(loom_hybrid *self, loom_feed *feed, loom_time now);
/* The least picoseconds between slices that their slots and channel allow on an idle path, if each
 * takes `sending` to leave its NIC. */
double loom_slices_period(const loom_hybrid_flow *flow, const loom_slicing *rules, double sending);
/* Likewise what waiting for its source allows, in a ring whose hops are all like its own. */
double loom_slices_ring_period(const loom_hybrid_flow *flow, const loom_slicing *rules,
                               double sending);
/* What they allow at worst, where that is more than loom_slices_period; or else 0. */
double loom_slices_longest_period(const loom_hybrid_flow *flow, const loom_slicing *rules,
                                  double sending);

/* marks.c */
void loom_train_answer_marks(loom_hybrid *self, const loom_train *train);
void loom_nic_answer_mark(loom_hybrid *self, loom_hybrid_nic *receiver, loom_time now);
/* They leave its receiver then. */
void loom_flow_send_cnps(loom_hybrid *self, loom_hybrid_flow *flow, uint32_t count, loom_time time);

/* replies.c */
void loom_train_land(loom_hybrid *self, loom_train *train);
void loom_train_acknowledge(loom_hybrid *self, loom_train *train, loom_time now);
void loom_flow_take_cnp(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);

/* skips.c */
/* Finds out whether the NIC's paths are clear, and starts a skip if it may. */
void loom_nic_review(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now);
/* These two do nothing if there is no skip. */
void loom_nic_end_skip(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now);
void loom_link_end_skips(loom_hybrid *self, const loom_hybrid_link *link, loom_time now);
/* After a hook of the congestion control. */
void loom_flow_follow_limits(loom_hybrid *self, loom_hybrid_flow *flow);
/* The packets that the present skip has carried so far. */
uint64_t loom_stream_skipped(const loom_stream *stream, loom_time now);

/* shares.c */
/* Sets the rates of the streams that have room to skip. Returns how long all can keep them. */
double loom_nic_share_link(loom_hybrid *self, const loom_hybrid_nic *nic);

/* replay.c */
extern const struct loom_replay_ops loom_hybrid_replays;
GArray *loom_replays_new(void);
void loom_replay_go_on(loom_hybrid *self, uint32_t index, loom_time now);
/* Its message has a tally. A sprayed one's trains note their own ways. */
void loom_tally_post(const loom_hybrid *self, const loom_stream *stream);
void loom_tally_cross(const loom_hybrid *self, struct loom_tally *tally, loom_hybrid_link *link,
                      int64_t packets, int64_t bytes);
void loom_tally_complete(struct loom_tally *tally, const loom_hybrid_flow *flow, loom_time now);

/* packets.c */
extern const loom_node_ops loom_hybrid_switch_ops;
bool loom_port_may_lose(const loom_port *port);
/* Whether its packets or their replies can be lost, or wait in a receive buffer. */
bool loom_flow_is_exposed(const loom_hybrid *self, const loom_hybrid_flow *flow);
/* Nothing of it may be under way. */
void loom_flow_turn_to_packets(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);
/* Of a flow that sends packets, and has a new message. */
void loom_flow_post_packets(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);
/* Lets its transport send what is due. */
void loom_flow_admit_packets(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);
/* For a train that carries a real packet, and has just left a switch. Frees it if it is lost. */
bool loom_packet_survives(loom_hybrid *self, loom_train *train, loom_time now);
void loom_packet_land(loom_hybrid *self, loom_train *train);
