/* With this header, one C file adds congestion controls, sprayers or load balancers to loomsim. The
 * built-in ones use this header alone too.
 *
 *     cc -O2 -shared -fPIC -I include mine.c -o mine.so
 *
 * A congestion control turns signals into limits, which the NIC obeys. One that also grants credit,
 * sends packets of its own or chooses priorities is called a *transport*. The NIC still numbers,
 * acknowledges and resends its data. A *sprayer* chooses each packet's port and path at the NIC,
 * and a load balancer does so at each switch.
 *
 * Hooks run on any thread, so they may write only to what they are handed at their own NIC or
 * switch: no globals, no rand(), no clock but `now`. Results then repeat, whatever the number of
 * threads.
 *
 * Later releases only add members at the ends of structs that are passed by pointer, so a plug-in
 * that is built with this header keeps loading. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LOOM_PLUGIN_VERSION 4

typedef int64_t loom_time; /* picoseconds */

#define LOOM_NS INT64_C(1000)
#define LOOM_US (1000 * LOOM_NS)
#define LOOM_MS (1000 * LOOM_US)
#define LOOM_SECOND (1000 * LOOM_MS)
#define LOOM_NEVER INT64_MAX

#define LOOM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define LOOM_MAX(a, b) ((a) > (b) ? (a) : (b))
/* `most` wins if the two cross. */
#define LOOM_CLAMP(value, least, most) LOOM_MIN(LOOM_MAX(value, least), most)

/* A number in [0, 1), from random bits that it moves on, such as a copy of path->seed. */
static inline double loom_random_fraction(uint64_t *bits) {
    *bits = *bits * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (double)(*bits >> 11) * 0x1p-53;
}

/* ---- Parameters ---- */

/* The comment gives the C type of the field. */
typedef enum {
    LOOM_CC_COUNT,  /* int64_t */
    LOOM_CC_SIZE,   /* int64_t, bytes */
    LOOM_CC_RATE,   /* int64_t, bit/s */
    LOOM_CC_TIME,   /* loom_time */
    LOOM_CC_RATIO,  /* double */
    LOOM_CC_FLAG,   /* bool; it has no range */
    LOOM_CC_UNUSED, /* no field: a count that is accepted, with a warning that it has no effect */
} loom_cc_type;

/* What a field holds if its fallback is "auto" and the user left it so. */
#define LOOM_AUTO (-1)

/* The key is nic.ALGORITHM.NAME, nic.SPRAYER.NAME or routing.BALANCER.NAME. */
typedef struct {
    const char *name; /* NULL ends a table */
    size_t offset;    /* of its field in the configuration struct, in bytes */
    loom_cc_type type;
    const char *min;      /* the least value, as a user writes it, such as "10us" */
    const char *max;      /* the largest value, in the same form */
    const char *fallback; /* the default, in the same form; or "auto" */
    const char *help;     /* one sentence for `loomsim params` */
} loom_cc_param;

/* Starts a table's row. The file defines LOOM_CONFIG as the struct being filled. A field of the
 * wrong type does not compile. */
/* clang-format off */
#define LOOM_CC_KEY(field, kind) #field, \
    _Generic(((LOOM_CONFIG *)0)->field, LOOM_CC_##kind##_FIELD: offsetof(LOOM_CONFIG, field)), \
    LOOM_CC_##kind
/* clang-format on */
#define LOOM_CC_COUNT_FIELD int64_t
#define LOOM_CC_SIZE_FIELD int64_t
#define LOOM_CC_RATE_FIELD int64_t
#define LOOM_CC_TIME_FIELD loom_time
#define LOOM_CC_RATIO_FIELD double
#define LOOM_CC_FLAG_FIELD bool

/* Ends the help of a key that has no effect unless the NIC has timeouts, so that it is warned of.
 */
#define LOOM_CC_NEEDS_TIMEOUTS " It needs timeouts."

static inline int64_t loom_cc_or(int64_t setting, int64_t automatic) {
    return setting == LOOM_AUTO ? automatic : setting;
}

/* What an algorithm asks of the NIC and the fabric. */
typedef struct {
    int64_t header_wire_bytes; /* added to each data packet and ACK; starts as header_size */
    bool timestamps;           /* ACKs give rtt, host_delay and hops */
    bool marks_on_acks;        /* marks reach on_cnp on the next ACK, and no CNP is sent */
    bool scaled_window;        /* at most rate × idle RTT is in flight */
    bool own_rtt;     /* `auto` for nic.base_rtt is the queue pair's own path, not the longest */
    bool own_timeout; /* it sets a timeout, which replaces those of selective repeat */
    int64_t ecn_step; /* unless it is 0, `auto` ECN is a step at these bytes for each Gb/s */
    loom_time cnp_interval; /* replaces the NIC's setting, unless it stays LOOM_AUTO */
    int64_t cnp_dscp;       /* replaces the NIC's setting, unless it stays LOOM_AUTO */
    bool cnps_by_port; /* cnp_interval holds for a receiver's whole port, not each queue pair */
    /* Optional, for an on_send that only counts bytes: how many more it takes to change the limits,
     * or INT64_MAX. Hybrid fidelity then tells it of many packets as one. */
    int64_t (*bytes_to_change)(const void *state);
    /* It holds data back with is_held, or sends control packets, so it must hear of each packet and
     * timer on time. Any of a transport's hooks implies this, and so does dscp_values. */
    bool is_transport;
    uint64_t dscp_values; /* a bit for each DSCP that it may give its data */
    bool spares_last_hop; /* `auto` ECN marks nothing at a switch's ports to hosts */
    const char *partner;  /* the name of an algorithm for senders, whose hooks it calls itself */
} loom_cc_needs;

/* ---- What a transport may call ---- */

typedef struct {
    int64_t new_bytes;     /* on the wire, of packets that are posted and not yet sent */
    int64_t lost_bytes;    /* on the wire, of packets that are to go again */
    int64_t message_bytes; /* the size of the message that new packets come from, or 0 */
    int64_t message_left;  /* bytes of that message which are not yet sent */
    int64_t rivals;        /* other queue pairs that are waiting for its port */
} loom_cc_backlog;

/* A queue pair's sender, its receiver, or a whole NIC. It may be kept, and used in any hook at the
 * same NIC, until its own `stop` or `release`. */
typedef struct loom_cc_end {
    const struct loom_cc_calls *calls;
    void *state; /* its block */
} loom_cc_end;

struct loom_cc_calls {
    void (*send)(loom_cc_end *end, const void *header);
    void (*wake)(loom_cc_end *end, loom_time time);
    loom_cc_backlog (*backlog)(const loom_cc_end *sender);
    void (*probe)(loom_cc_end *sender, int64_t port, int64_t path);
};

/* Sends header_size bytes to the queue pair's other end, in a control packet that has an ACK's size
 * and class. It may be lost. */
static inline void loom_cc_send(loom_cc_end *end, const void *header) {
    end->calls->send(end, header);
}

/* Sets the one timer of a receiver or a NIC, in place of any earlier time. LOOM_NEVER cancels it,
 * and a time that is not in the future means 1 ns from now. */
static inline void loom_cc_wake(loom_cc_end *end, loom_time time) {
    end->calls->wake(end, time);
}

static inline loom_cc_backlog loom_cc_backlog_of(const loom_cc_end *sender) {
    return sender->calls->backlog(sender);
}

/* For a sprayer: sends an empty packet by that port and path, in the class of the data. If its echo
 * comes back, on_news is told. */
static inline void loom_cc_probe(loom_cc_end *sender, int64_t port, int64_t path) {
    sender->calls->probe(sender, port, path);
}

/* ---- What hooks are told ---- */

typedef struct {
    int64_t line_rate;    /* bit/s */
    int64_t mtu;          /* bytes of payload in a full packet */
    int64_t frame_bytes;  /* of a full packet on the wire, headers included */
    loom_time base_rtt;   /* of a full packet in an idle fabric, as nic.base_rtt chooses */
    loom_time host_delay; /* the part of base_rtt that is spent in the NICs */
    uint32_t src;         /* the sending host */
    uint32_t dst;         /* the receiving host */
    uint64_t seed;        /* random bits of this queue pair's own */
    bool trims;           /* switches cut packets that find a queue full, and each draws on_loss */
    loom_time own_rtt;    /* as base_rtt, but always of its own path; 0 without timestamps */
    loom_cc_end *end;     /* the sender or receiver that is being told this */
    loom_cc_end *nic;     /* its NIC; NULL if nic_size is 0 */
    double oversubscription; /* of the fabric: its tiers' worst ratios multiplied; at least 1 */
    const struct loom_cc *partner; /* at a sender, the one that `prepare` named; or NULL */
    const void *partner_config;
    void *partner_state;
    int64_t ports; /* of the NIC that the queue pair uses; line_rate is that of them all */
} loom_cc_path;

#define LOOM_CC_NO_WINDOW INT64_MAX

/* What the NIC obeys. It starts as line rate, no window, no timer and no timeout. A rate below 1
 * counts as 1, and a timer that is not in the future fires after a nanosecond. */
typedef struct {
    int64_t rate;      /* of wire bytes, in bit/s */
    int64_t window;    /* packets in flight; one always may be */
    loom_time wake_at; /* when on_timer is due, which must set it anew; or LOOM_NEVER */
    /* Unless it is 0, lost ACKs are noticed after this, before nic.ack_timeout. */
    loom_time timeout;
    bool is_held; /* a transport's data waits, lost packets too, as for credit */
    int16_t dscp; /* of the next packets, from needs->dscp_values; at first LOOM_AUTO, the job's */
} loom_cc_limits;

/* A data packet that is leaving its sender, or has reached its receiver. */
typedef struct {
    loom_time now;
    int64_t wire_bytes;
    bool marked;      /* by ECN */
    void *header;     /* header_size bytes that start as zeros and come back on the packet's ACK */
    bool at_last_hop; /* for on_trimmed: it was the receiver's own switch that cut it */
} loom_cc_packet;

/* An ACK or a NAK. There is one for each packet, unless the user sets nic.ack_every. */
typedef struct {
    loom_time now;
    int64_t packets; /* newly known to have arrived */
    int64_t acked;   /* packets acknowledged in order, since the start */
    int64_t sent;    /* packets sent in order, since the start; going back after a loss lowers it */
    bool marked;     /* ECN marked some packet since the last ACK */
    loom_time rtt;   /* only with timestamps or a header */
    /* The part of `rtt` that was spent in the NICs: their pipelines, the wait for PCIe, and the
     * ACK's wait for the link. */
    loom_time host_delay;
    int64_t hops;       /* switches on the way out */
    const void *header; /* the data packet's, as it reached the receiver */
} loom_cc_ack;

/* A data packet that is starting to leave a switch. */
typedef struct {
    loom_time now;
    int64_t index; /* 0 at the first switch */
    int64_t wire_bytes;
    int64_t rate;        /* of the egress port, in bit/s */
    int64_t sent_bytes;  /* by that port so far */
    int64_t queue_bytes; /* left behind in its queue */
    void *header;        /* the packet's; the hook may write to it */
} loom_cc_hop;

/* ---- A sprayer ---- */

/* A *path* is a number below LOOM_MOST_PATHS. It becomes the packet's UDP source port, which
 * switches hash. A packet reaches the receiver's port of the same number as the one that it left
 * by, and is answered there. */
enum { LOOM_MOST_NIC_PORTS = 8, LOOM_MOST_PATHS = 16384 };

typedef enum {
    LOOM_PATH_CLEAR,   /* a packet has drawn an ACK, and was not marked */
    LOOM_PATH_MARKED,  /* by ECN */
    LOOM_PATH_TRIMMED, /* before the last hop */
    LOOM_PATH_TRIMMED_AT_LAST_HOP,
    LOOM_PATH_LOST,     /* without a trim. It is told as selective repeat resends the packet */
    LOOM_PATH_ANSWERED, /* a probe's echo has come */
} loom_path_event;

typedef struct {
    loom_time now;
    int64_t port;
    int64_t path;
    loom_path_event event;
} loom_path_news;

/* Under a sprayer, one queue pair uses all of its NIC's ports. Only `choose` is required. */
typedef struct {
    const char *name; /* the value of nic.sprayer */
    const loom_cc_param *params;
    size_t config_size; /* bytes of the struct that `params` fill */
    size_t state_size;  /* bytes for each queue pair, at the sender */

    /* Returns NULL, or what is wrong with the parameters. */
    const char *(*prepare)(void *config);
    void (*start)(void *state, const void *config, const loom_cc_path *path, loom_time now);
    /* Returns a bit for each port that the next packet may take; without it, any may. The NIC takes
     * the one of those that is free soonest, and none that it has failed over from. */
    uint64_t (*ports)(void *state);
    /* Returns the path of a packet that is leaving by that port. */
    int64_t (*choose)(void *state, int64_t port, loom_time now);
    void (*on_news)(void *state, const loom_path_news *news);
} loom_sprayer;

/* ---- The algorithm ---- */

enum { LOOM_CC_MOST_HEADER = 512, LOOM_CC_MOST_SERIES = 16 };

/* Any hook may be NULL. Each block of state starts as zeros, and belongs to loomsim, which never
 * moves it. `config` lives as long as the run. */
typedef struct loom_cc {
    const char *name;    /* the value of nic.cc */
    const char *variant; /* if several share the name: the value of nic.NAME.variant */
    const loom_cc_param *params;
    size_t config_size;   /* bytes of the struct that `params` fill */
    size_t state_size;    /* bytes for each queue pair, at the sender */
    size_t receiver_size; /* bytes for each queue pair, at the receiver */
    size_t port_size;     /* bytes for each switch port */
    size_t header_size;   /* bytes that travel with each data packet and return on its ACK */

    /* Once the parameters are read. Returns NULL, or what is wrong with them. */
    const char *(*prepare)(void *config, loom_cc_needs *needs);

    /* The sender. */
    void (*start)(void *state, loom_cc_limits *limits, const void *config, const loom_cc_path *path,
                  loom_time now);
    void (*on_send)(void *state, loom_cc_limits *limits, const loom_cc_packet *packet);
    void (*on_ack)(void *state, loom_cc_limits *limits, const loom_cc_ack *ack);
    void (*on_cnp)(void *state, loom_cc_limits *limits, loom_time now);
    void (*on_loss)(void *state, loom_cc_limits *limits, loom_time now); /* a NAK showed a gap */
    void (*on_timeout)(void *state, loom_cc_limits *limits, loom_time now);
    /* `now` is the time that was asked for, though the call may wait until it matters. */
    void (*on_timer)(void *state, loom_cc_limits *limits, loom_time now);

    /* The receiver. Returns whether to send a CNP at once. Without this hook, a sender that has
     * on_cnp is sent them for marks, at most one each nic.cnp_interval. */
    bool (*on_receive)(void *receiver, const void *config, const loom_cc_packet *packet);

    /* Each switch. Returns whether to mark the packet. */
    bool (*on_switch)(void *port, const void *config, const loom_cc_hop *hop);

    /* Time series of the queue pairs that record.flows names: up to a NULL, names of under 32 bytes
     * that carry their unit; and their values. */
    const char *const *series;
    void (*sample)(const void *state, loom_time now, double *values);

    /* A transport's hooks. */
    size_t nic_size; /* bytes for each NIC, which all its senders and receivers share */
    /* At the sender. */
    void (*on_post)(void *state, loom_cc_limits *limits, int64_t message_bytes, loom_time now);
    void (*on_control)(void *state, loom_cc_limits *limits, const loom_cc_packet *packet);
    /* In place of on_loss, for a packet that a switch has trimmed. */
    void (*on_trim_nak)(void *state, loom_cc_limits *limits, bool at_last_hop, loom_time now);
    void (*stop)(void *state, loom_time now); /* the queue pair closes */
    /* At the receiver. `accept` comes before any other hook, and `release` after all. A receiver
     * that may yet be sent a late packet is never released. */
    void (*accept)(void *receiver, const void *config, const loom_cc_path *path, loom_time now);
    void (*on_trimmed)(void *receiver, const void *config, const loom_cc_packet *packet);
    void (*on_receiver_control)(void *receiver, const void *config, const loom_cc_packet *packet);
    void (*on_receiver_timer)(void *receiver, const void *config, loom_time now);
    void (*release)(void *receiver, loom_time now);
    /* At the NIC. */
    void (*on_nic_timer)(void *nic, const void *config, loom_time now);
    /* To choose ports and paths itself. Those hooks are then handed its own state and config. */
    const loom_sprayer *sprayer;
} loom_cc;

/* ---- A load balancer ---- */

/* A *way* is one of a switch's ports that lie on a shortest path, counted from 0. For a balancer
 * that takes detours, it is any port, by its own number. Switches are numbered from 0 too, and the
 * *leaves*, which have hosts, come first. */
typedef struct {
    int64_t rate;        /* bit/s */
    int64_t sent_bytes;  /* by the port so far */
    int64_t queue_bytes; /* in all classes, with what is left of the packet that is leaving */
    bool paused;         /* for the packet's class, by PFC or for want of credit */
} loom_lb_way;

typedef struct {
    int64_t port; /* its number at this switch */
    int64_t peer; /* the switch that it leads to, or -1 for a host */
    bool is_down;
    void *state; /* port_size bytes */
} loom_lb_link;

typedef struct {
    int64_t number;
    int64_t leaves; /* in the fabric */
    int64_t
        group_size; /* switches in each group of a dragonfly, which are numbered in turn; or 1 */
} loom_lb_switch;

/* A packet at a switch. */
typedef struct loom_lb_packet {
    loom_time now;
    uint32_t src; /* the number of the sending NIC's port */
    uint32_t dst; /* the number of the receiving NIC's port */
    uint32_t qp;  /* the queue pair */
    uint32_t psn; /* the packet sequence number */
    int64_t wire_bytes;
    int64_t ways;      /* how many ports it can choose among */
    int64_t usual;     /* the way that routing.base gives it, counted from 0 */
    bool is_first_hop; /* this is the first switch on its path */
    uint64_t random;   /* fresh bits */
    void *flow;        /* flow_size bytes for its queue pair and direction, at this switch */
    loom_lb_way (*look)(const struct loom_lb_packet *packet, int64_t way);

    const loom_lb_switch *at;
    int64_t src_leaf;
    int64_t dst_leaf;
    bool is_data;
    void *header; /* header_size bytes, which start as zeros at its first switch */
    loom_lb_link (*link)(const struct loom_lb_packet *packet, int64_t way);
    /* Returns the leaf_size bytes that this switch keeps about a leaf. */
    void *(*leaf_state)(const struct loom_lb_packet *packet, int64_t leaf);
    /* For detours: the port that routing.base would take to a leaf; -1 at that leaf, or if none.
     * No detour leads to another site, so there is none to any leaf there but the packet's own. */
    int64_t (*towards)(const struct loom_lb_packet *packet, int64_t leaf);
    /* The links on the route from a switch to a leaf, or -1 if there is none. */
    int64_t (*distance)(const struct loom_lb_packet *packet, int64_t from, int64_t leaf);
} loom_lb_packet;

typedef struct {
    /* It usually splits a flow over several ways, so a gap at the receiver is no sign of a loss. */
    bool sprays;
    loom_time forget_after; /* a flow that is idle for longer starts as zeros again; at first 1 s */
    int64_t header_wire_bytes; /* added to each data packet and ACK; starts as header_size */
    /* Above 1, it takes detours. Data may then cross this many times as many links between switches
     * as on the longest route. If its path is at most this many routes, end to end, the lanes of a
     * lossless class rule out a deadlock. At most 16. */
    int64_t stretch;
} loom_lb_needs;

typedef struct {
    const char *name; /* the value of routing.kind */
    const loom_cc_param *params;
    size_t config_size; /* bytes of the struct that `params` fill */
    size_t switch_size; /* bytes of state for each switch */
    size_t flow_size;   /* bytes of state for each flow at each switch */

    /* May be NULL. Returns NULL, or what is wrong with the parameters. */
    const char *(*prepare)(void *config, loom_lb_needs *needs);
    /* Returns the way of a data packet that has several; or, if it sprays, of an ACK or NAK too.
     * Any other number stands for the usual one. With detours it is asked about data alone, at each
     * switch before the last, and must return -1 or a port that leads to a switch. */
    int64_t (*choose)(void *at_switch, const void *config, const loom_lb_packet *packet);

    size_t port_size;   /* bytes of state for each port */
    size_t leaf_size;   /* bytes of state for each leaf at each switch */
    size_t header_size; /* bytes that travel from a packet's first switch to its last */
    /* May be NULL. Is shown every packet of a queue pair, either way, at every switch, once its way
     * is chosen. That is -1 at the last. Feedback can thus ride on the header of ACKs. */
    void (*on_forward)(void *at_switch, const void *config, const loom_lb_packet *packet,
                       int64_t way);
} loom_lb;

static inline int64_t loom_lb_any(const loom_lb_packet *packet) {
    return (int64_t)((packet->random >> 32) * (uint64_t)packet->ways >> 32);
}

/* Each way in turn, from a random one on. `turns` is a flow's own, and starts as 0. */
static inline int64_t loom_lb_next(const loom_lb_packet *packet, int64_t *turns) {
    *turns = *turns ? *turns + 1 : packet->ways + loom_lb_any(packet);
    return *turns % packet->ways;
}

/* The way with the fewest whole steps of bytes queued, a paused one last. Among equals it is the
 * first from `start` on. */
static inline int64_t loom_lb_emptiest(const loom_lb_packet *packet, int64_t step, int64_t start) {
    int64_t best = 0, least = INT64_MAX;
    for (int64_t i = 0, way = start; i < packet->ways && least > 0; i++) {
        loom_lb_way own = packet->look(packet, way);
        int64_t load = own.queue_bytes / step + (own.paused ? INT64_MAX / 2 : 0);
        best = load < least ? way : best;
        least = LOOM_MIN(least, load);
        way = way + 1 < packet->ways ? way + 1 : 0;
    }
    return best;
}

/* ---- The file ---- */

typedef struct {
    int version;                         /* LOOM_PLUGIN_VERSION when it was built */
    const loom_cc *const *algorithms;    /* up to a NULL; or NULL */
    const loom_lb *const *balancers;     /* likewise */
    const loom_sprayer *const *sprayers; /* likewise */
} loom_plugin;

/* A plug-in's file ends with one of these, each of which takes one table or several:
 *
 *     LOOM_PLUGIN(&my_control);
 *     LOOM_LB_PLUGIN(&my_balancer);
 *     LOOM_PLUGIN_OF(LOOM_CONTROLS(&a, &b), LOOM_SPRAYERS(&c), LOOM_BALANCERS(&d));
 */
#define LOOM_PLUGIN_OF(...)                                                                        \
    __attribute__((visibility("default")))                                                         \
    const loom_plugin loom_plugin_entry = {.version = LOOM_PLUGIN_VERSION, __VA_ARGS__}
/* clang-format off */
#define LOOM_CONTROLS(...) .algorithms = (const loom_cc *const[]){__VA_ARGS__, NULL}
#define LOOM_BALANCERS(...) .balancers = (const loom_lb *const[]){__VA_ARGS__, NULL}
#define LOOM_SPRAYERS(...) .sprayers = (const loom_sprayer *const[]){__VA_ARGS__, NULL}
/* clang-format on */
#define LOOM_PLUGIN(...) LOOM_PLUGIN_OF(LOOM_CONTROLS(__VA_ARGS__))
#define LOOM_LB_PLUGIN(...) LOOM_PLUGIN_OF(LOOM_BALANCERS(__VA_ARGS__))
