/* A congestion control or a load balancer for loomsim, in one C file. The built-in ones use this
 * header alone too.
 *
 *     cc -O2 -shared -fPIC -I include mine.c -o mine.so
 *
 * A congestion control turns signals into limits, which the NIC obeys. Hooks run on any thread, so
 * they may write only to what they are handed: no globals, no rand(), no clock but `now`. Results
 * then repeat, whatever the number of threads.
 *
 * Later versions only add members at the ends of these structs, and load older plug-ins. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LOOM_PLUGIN_VERSION 2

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

/* The key is nic.ALGORITHM.NAME, or routing.BALANCER.NAME. */
typedef struct {
    const char *name; /* NULL ends a table */
    size_t offset;
    loom_cc_type type;
    const char *min, *max, *fallback; /* as a user writes them, such as "10us" */
    const char *help;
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
    loom_time cnp_interval; /* unless they stay LOOM_AUTO, these replace the NIC's settings */
    int64_t cnp_dscp;
} loom_cc_needs;

/* ---- What hooks are told ---- */

typedef struct {
    int64_t line_rate;        /* bit/s */
    int64_t mtu, frame_bytes; /* of a full packet: its payload, and all of it on the wire */
    loom_time base_rtt;       /* of a full packet in an idle fabric, as nic.base_rtt chooses */
    loom_time host_delay;     /* the part of it that is spent in the NICs */
    uint32_t src, dst;        /* hosts */
    uint64_t seed;            /* random bits of this queue pair's own */
    bool trims; /* switches cut packets that find a queue full, and each draws on_loss */
    loom_time
        own_rtt; /* as base_rtt, but always of its own path; 0 unless it asks for timestamps */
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
} loom_cc_limits;

/* A data packet that is leaving its sender, or has reached its receiver. */
typedef struct {
    loom_time now;
    int64_t wire_bytes;
    bool marked;  /* by ECN */
    void *header; /* header_size bytes that start as zeros and come back on the packet's ACK */
} loom_cc_packet;

/* An ACK or a NAK. There is one for each packet, unless the user sets nic.ack_every. */
typedef struct {
    loom_time now;
    int64_t packets;     /* newly known to have arrived */
    int64_t acked, sent; /* in order, since the start; going back after a loss lowers `sent` */
    bool marked;         /* some packet since the last ACK was */
    /* With timestamps or a header. `host_delay` is the part of `rtt` that was spent in the NICs:
     * their pipelines, the wait for PCIe, and the ACK's wait for the link. */
    loom_time rtt, host_delay;
    int64_t hops; /* switches on the way out */
    const void *header;
} loom_cc_ack;

/* A data packet that is starting to leave a switch. */
typedef struct {
    loom_time now;
    int64_t index; /* 0 at the first switch */
    int64_t wire_bytes;
    int64_t rate, sent_bytes, queue_bytes; /* of the port: bit/s, so far, left behind */
    void *header;
} loom_cc_hop;

/* ---- The algorithm ---- */

enum { LOOM_CC_MOST_HEADER = 512, LOOM_CC_MOST_SERIES = 16 };

/* Any hook may be NULL. Each block of state starts as zeros, and belongs to loomsim. `config` lives
 * as long as the run. */
typedef struct {
    const char *name;    /* the value of nic.cc */
    const char *variant; /* if several share the name: the value of nic.NAME.variant */
    const loom_cc_param *params;
    size_t config_size;
    size_t state_size;    /* for each queue pair, at the sender */
    size_t receiver_size; /* likewise at the receiver */
    size_t port_size;     /* for each switch port */
    size_t header_size;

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
} loom_cc;

/* ---- A load balancer ---- */

/* One of a switch's ports that lie on a shortest path. */
typedef struct {
    int64_t rate, sent_bytes;
    int64_t queue_bytes; /* in all classes, with what is left of the packet that is leaving */
    bool paused;         /* for the packet's class, by PFC or for want of credit */
} loom_lb_way;

/* A data packet at a switch that has several ways for it; or, if the balancer sprays, an ACK or
 * NAK. */
typedef struct loom_lb_packet {
    loom_time now;
    uint32_t src, dst, qp, psn; /* the first two number the NICs' ports */
    int64_t wire_bytes;
    int64_t ways, usual; /* the second is the way that routing.base gives it */
    bool is_first_hop;
    uint64_t random; /* fresh bits */
    void *flow;      /* flow_size bytes for its queue pair and direction, at this switch */
    loom_lb_way (*look)(const struct loom_lb_packet *packet, int64_t way);
} loom_lb_packet;

typedef struct {
    /* It parts a flow's packets as a rule, so a gap at the receiver is no sign of a loss. */
    bool sprays;
    loom_time forget_after; /* a flow that is idle for longer starts as zeros again; at first 1 s */
} loom_lb_needs;

typedef struct {
    const char *name; /* the value of routing.kind */
    const loom_cc_param *params;
    size_t config_size, switch_size, flow_size;

    /* May be NULL. Returns NULL, or what is wrong with the parameters. */
    const char *(*prepare)(void *config, loom_lb_needs *needs);
    /* Returns a way, counted from 0. Any other number stands for the usual one. */
    int64_t (*choose)(void *at_switch, const void *config, const loom_lb_packet *packet);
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
    int version;
    const loom_cc *const *algorithms;
    const loom_lb *const *balancers; /* from version 2 */
} loom_plugin;

/* Ends a plug-in's file: LOOM_PLUGIN(&mine), or several; for load balancers, the second. */
#define LOOM_PLUGIN(...)                                                                           \
    __attribute__((visibility("default"))) const loom_plugin loom_plugin_entry = {                 \
        LOOM_PLUGIN_VERSION, (const loom_cc *const[]){__VA_ARGS__, NULL}, NULL}
#define LOOM_LB_PLUGIN(...)                                                                        \
    __attribute__((visibility("default")))                                                         \
    const loom_plugin loom_plugin_entry = {LOOM_PLUGIN_VERSION, (const loom_cc *const[]){NULL},    \
                                           (const loom_lb *const[]){__VA_ARGS__, NULL}}
