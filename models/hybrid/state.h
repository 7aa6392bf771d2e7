/* The hybrid model's trains, links, NICs, streams and flows. hybrid.h has the terms. */
#pragma once

#include "models/fabric/fabric.h"
#include "models/hybrid/fluid/state.h"
#include "models/hybrid/wheel.h"
#include "models/replays/drift.h"
#include "models/replays/replays.h"

typedef struct loom_hybrid_link loom_hybrid_link;
typedef struct loom_partition loom_partition;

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
    bool ends_slice;
    uint16_t spacing; /* ticks until its flow's next train, as a queue has shown it; or 0 */
    void *contents;   /* the real packet, or its congestion control's header, or NULL */
} loom_train;

/* One direction of a cable, in the traffic class of the data. */
struct loom_hybrid_link {
    _Alignas(64) loom_train *first; /* of its queue */
    loom_time free_at;              /* of trains */
    loom_time busy_until;           /* with the fluid too that it has been given */
    loom_time poured_until;         /* the end of the last step that gave it any */
    double byte_time;               /* picoseconds */
    loom_time flight;               /* its port's */
    loom_queue *queue;              /* its port's, in which only the bytes are kept */
    int32_t lead;                   /* how long fluid takes from its NIC to here */
    bool is_shared : 1;
    bool is_paused : 1;
    bool was_paused : 1;  /* at any time so far */
    bool is_armed : 1;    /* a departure is pending */
    bool is_last : 1;     /* it leads to a host */
    bool is_slowed : 1;   /* by a fault */
    bool is_frozen : 1;   /* by its partition's skip */
    bool may_lose : 1;    /* packets */
    bool stalls : 1;      /* for replays; see trains/stalls.c */
    bool stalls_much : 1; /* it is not faint */

    int64_t packets; /* that its port does not count, as nothing reads them there */
    int64_t bytes;   /* likewise, on the wire */
    loom_train *last;
    loom_port *port;
    loom_port_row *totals;        /* its port's */
    loom_switch *owner;           /* NULL at a NIC */
    const loom_queue_config *ecn; /* NULL at a NIC */
    loom_account *account;        /* at the far end, for what this link brings it; or NULL */

    /* The wait of the latest train to leave, if it had a pause or stalls in it. At a NIC, half a
     * pause. */
    loom_time paused_wait;
    loom_time resumed_at;       /* after its last pause */
    loom_time stalled_until;    /* by replays */
    uint32_t *feeders;          /* by the owner's port: how many active flows come from there */
    int64_t fed_rate;           /* bit/s, summed over the ports that have any */
    int64_t rate;               /* its own, in bit/s */
    uint64_t flow_count;        /* of those flows */
    uint64_t addresses;         /* of their senders, summed */
    uint64_t squared_addresses; /* likewise */
    uint32_t sprayed;           /* active flows that may come from any port */
    GPtrArray *skippers;        /* streams that are skipping over it, or NULL */
    LIST_HEAD(, loom_crossing) fluid;
    loom_partition *partition; /* or NULL */
    uint32_t place;            /* among that one's links */
    loom_replay_load load;
};

/* Means over the marked trains that have lately come to a port, in picoseconds. */
typedef struct {
    loom_time latest;
    float span;   /* that a train's packets would have come in */
    float marked; /* that its marked ones take of the link */
    float gap;    /* from one to the next */
} loom_mark_history;

/* The sending side of a NIC's port. */
typedef struct {
    loom_nic *nic;
    loom_hybrid_link *link;
    loom_port_row *totals; /* the NIC's */
    loom_time frame_time;  /* likewise */
    uint32_t flow_count;
    uint32_t incoming;         /* active flows that end here */
    loom_partition *partition; /* or NULL */
    int64_t train_packets;     /* sent so far */
    int64_t fluid_packets;     /* likewise */

    loom_hybrid_flow *first; /* in the round robin */
    loom_hybrid_flow *last;
    loom_time throttled_until; /* idle time before this is a congestion control's doing */
    int64_t turns_to_review;   /* until it looks again at whether it may skip */
    uint32_t newcomers;        /* flows that have become active since the turns were put in order */
    uint32_t turns;            /* flows in the round robin */
    uint32_t real_packets;     /* of data that it has sent, modulo 2^32 */
    bool is_armed;             /* a turn is pending */
    bool is_clear;             /* all its paths were, at the last review */
    bool is_skipping;
    TAILQ_HEAD(, loom_hybrid_flow) flows; /* the active ones */
    int64_t skipped_packets;              /* so far */

    /* As a receiver, where CNPs are spaced for the whole port. See marks.c. */
    loom_time next_cnp;
    loom_time next_mark; /* when the first after that comes, or LOOM_NEVER */
    GArray *marks;       /* or NULL */
    loom_mark_history mark_history;

    _Alignas(64) loom_fluid_port fluid;
    loom_time skip_began;
    loom_time skip_due;  /* when the skip ends, if nothing ends it sooner */
    double skip_goodput; /* bytes of payload a picosecond */
} loom_hybrid_nic;

/* A message, from its posting until it is acknowledged. Without `rules` it is a single slice.
 * A long send is one too, and its slicing only sets its `pace`. */
struct loom_stream {
    _Alignas(64) loom_hybrid_flow *flow;
    const loom_slicing *rules;
    loom_arrivals clearances; /* after the first, which is for a window of slices */
    loom_time next_free;      /* when its channel can start on another slice */
    uint32_t posted;          /* slices that have been released */
    uint32_t window : 31;     /* its rules' */
    uint32_t is_skipping : 1;

    uint64_t size;    /* packets in a slice */
    uint64_t packets; /* in all */
    uint64_t sent;
    uint64_t landed;
    uint64_t sending_end; /* of the slice that is sent next */
    uint64_t landing_end; /* likewise of the one that lands next */
    loom_feed *sink;      /* its rules', until it is received */
    float shortfall;      /* of each slice's last packet, as a share of a full one */

    const loom_slicing *pace;
    uint64_t paced_position; /* for which `next_free` holds, if it has a pace */
    uint64_t slice_bytes;    /* of payload */
    uint32_t last_payload;   /* of each slice's last packet */
    uint32_t odd_bytes;      /* that do not divide among the slices, and go with the last of all */
    loom_transfer *transfer;
    uint32_t index; /* among all streams */
    TAILQ_ENTRY(loom_stream) listing;

    loom_time began;          /* when its first slice could be posted */
    loom_stream *next_member; /* of its relay */
    loom_stream *previous_member;

    uint64_t window_start; /* its position as its partition's window began */
    double window_rate;    /* packets a picosecond, in the window before */
    double mean_rate;      /* likewise in the two before */

    uint64_t skip_room; /* the most strides that this skip may cover */
    double skip_rate;   /* strides a picosecond */
    double skip_carry;  /* the fraction of one that earlier skips have left over */
};

/* A skip moves a stream on in *strides* of this many packets. */
static inline uint64_t loom_stream_stride(const loom_stream *stream) {
    return stream->rules ? stream->size : 1;
}

typedef struct {
    loom_stream *stream;
    loom_time time; /* from which it may leave */
} loom_released_slice;

/* The slices that a flow may send, in order. */
typedef struct {
    loom_released_slice *slices; /* a circular array */
    uint32_t first;
    uint32_t count;
    uint32_t capacity; /* a power of two, or 0 */
} loom_released_slices;

/* The fields that are used together lie together, as a large run finds few flows in the cache. */
struct loom_hybrid_flow {
    _Alignas(64) loom_leg leg;
    loom_fluid_rate *rate; /* NULL unless it is fluid */
    loom_hybrid_nic *sender;

    loom_released_slices released;
    loom_stream *sending;  /* that of the first released slice, or NULL */
    loom_time released_at; /* of that slice */
    loom_time clock;       /* up to which its congestion control has run */
    loom_time paced_from;  /* the next train may follow this by the last one's time at the rate */
    loom_time out;         /* a full packet's flight */

    loom_time back; /* a reply's flight */
    struct {
        uint32_t count;
        uint32_t links[7]; /* by index; a longer way counts only these */
    } way_back;            /* where its clearances may wait */
    loom_qp *qp;           /* NULL while it is spare */
    loom_hybrid_flow *next_in_turn;
    loom_hybrid_link **path; /* `hops` links out, and then `back_hops` for the replies */
    loom_time held_until;    /* by its stream's pace */
    loom_time lag;           /* of its congestion control's own time, which replays set back */
    loom_time wake_at;       /* of the one pacing event that counts, or LOOM_NEVER */
    loom_time last_sent_at;  /* of the last train */
    double packets_in_span;  /* that the longest span of a train has, for each bit/s */
    uint32_t last_bytes;     /* of the last train */
    uint32_t frame;          /* wire bytes of a full packet */
    uint32_t mtu;            /* its payload */
    uint32_t ack_share;      /* wire bytes of ACKs for each packet */
    uint32_t generation;     /* rises as it is used for another queue pair */
    uint32_t wary;           /* packets, until its last CNP is long past */
    uint16_t control_offset; /* of its congestion control's state, in its queue pair */
    uint16_t longest_train;  /* packets, on a path that is not clear */
    uint8_t hops;
    uint8_t back_hops;
    bool is_active;
    bool is_in_turn;
    bool is_blocked;        /* by a window */
    bool is_sprayed;        /* each train finds its own way, and only the ends of `path` count */
    bool visits_switches;   /* its congestion control has a hook for them */
    bool visits_receiver;   /* likewise for the receiver */
    bool counts_only_bytes; /* so its congestion control may hear of many packets as one */
    bool acks_queue;        /* they are in the data's class */
    bool has_cnps_by_port;  /* its receiver spaces them for all flows together */
    bool cnps_queue;        /* likewise */
    bool clearances_queue;  /* likewise */
    bool is_draining;       /* its path has changed, and it waits for its trains to land */
    bool sends_packets;     /* its real transport does the sending */
    bool is_exposed;        /* to losses, as of `epoch` */

    uint64_t calm;              /* packets sent since its limits last moved */
    loom_cc_limits calm_limits; /* what they were then */
    loom_hybrid_nic *receiver;

    loom_time landed_at;    /* of its last train */
    loom_time landing_gap;  /* between two of its packets, of late */
    loom_time cnp_interval; /* its receiver's */
    loom_time next_cnp;     /* the receiver sends none for it before this */
    TAILQ_HEAD(, loom_stream) streams;

    loom_time last_received;  /* of the latest message to have landed */
    loom_time last_acked;     /* when the latest ACK so far comes */
    uint32_t index;           /* among all flows */
    uint32_t epoch;           /* the model's, when `path` was found */
    uint32_t real_packets;    /* its NIC's, as of its own last one */
    void *receiver_state;     /* the congestion control's, or NULL */
    loom_time receiver_clock; /* the latest time that this has been told */
    TAILQ_ENTRY(loom_hybrid_flow) listing;
    loom_crossing crossings[LOOM_MOST_FLUID_HOPS];
};

typedef struct {
    int64_t train; /* packets */
} loom_hybrid_config;

enum { LOOM_USUAL_TRAIN = 16 };

typedef struct {
    loom_node node;
    loom_fabric *fabric;
    loom_hybrid_config config;
    loom_time longest_span; /* of a train, so that a slow flow still hears of congestion in time */
    unsigned traffic_class; /* of all data */
    bool has_credits;       /* in place of PFC */
    bool sprays;            /* the NICs or the switches do */
    bool has_losses;        /* some link loses packets at present */
    bool has_stalls;        /* likewise replays them */
    bool has_slow_receivers;
    uint32_t epoch;       /* rises whenever links or routes change */
    loom_time changed_at; /* when they last did */
    loom_time timer;      /* the node's */
    uint32_t *first_link; /* by node: the index of its first port's link */
    loom_hybrid_link *links;
    bool *has_queued;         /* by link: whether it has a queue or a pause. This fits the cache. */
    loom_hybrid_nic *nics;    /* by address */
    GPtrArray *flows;         /* by index */
    GPtrArray *spare_flows;   /* those without a queue pair */
    GPtrArray *streams;       /* by index */
    GPtrArray *spare_streams; /* those without a message */
    GPtrArray *train_blocks;  /* the memory of all trains */
    loom_train *spare_trains; /* a list */
    loom_replays replays;
    loom_timers appointments; /* events that must keep their exact time; see loom_appointment */
    uint64_t active_flows;
    uint64_t trains_since_survey;
    loom_time surveyed_at; /* for partitions */
    loom_random random;    /* for the jitter of CNPs and ACKs */
    loom_fluid fluid;
    loom_wheel wheel;
} loom_hybrid;
