/* The sending end of a link, in a switch or a NIC: a queue for each traffic class, the choice among
 * the classes, serialisation and propagation. pfc.c and credits.c add flow control, and
 * impairments.c what a bad link does to frames.
 *
 * A port is *free* once its last frame has left, and *armed* while a departure timer is pending. A
 * class is *paused* by the peer, or *discarding* under the watchdog; either way it is *closed*.
 *
 * Between events these hold:
 * - A port is armed if a class with a backlog is not paused, or a PFC frame is due.
 * - Frames never overlap: only a free port transmits.
 *
 * A frame has three sizes. Its *wire bytes* take the link's time. Its *length* leaves out the
 * preamble and gap, and is what bit errors can hit and credits count. Its *occupancy* is the memory
 * that it takes in a queue. */
#pragma once

#include "models/common/classes.h"
#include "models/common/fabric_config.h"
#include "models/common/timer_kinds.h"
#include "models/link/retry.h"
#include "topologies/faults/optics.h"

#include <assert.h>

typedef struct loom_port loom_port;

typedef struct {
    loom_fifo packets;
    int64_t bytes;      /* their occupancy */
    int64_t peak_bytes; /* the most that it has been */
} loom_queue;

/* Something that watches a port, such as a packet capture. All hooks but `free` may be NULL. */
typedef struct loom_port_observer {
    /* The link is busy with the frame from now on, whether or not it will be lost. */
    void (*on_send)(struct loom_port_observer *self, const loom_port *port, loom_node *node,
                    const loom_packet *frame);
    void (*on_pause)(struct loom_port_observer *self, loom_time now, unsigned traffic_class);
    void (*on_resume)(struct loom_port_observer *self, const loom_port *port, loom_time now,
                      unsigned traffic_class);
    /* A packet that came in by this port has left a NIC's receive buffer. */
    void (*on_drain)(struct loom_port_observer *self, const loom_port *port, loom_time now,
                     const loom_packet *packet);
    void (*free)(struct loom_port_observer *self);
    struct loom_port_observer *next;
} loom_port_observer;

/* What a port may have to do for a frame. The fast path supports none of these. */
typedef enum {
    LOOM_PORT_INEXACT_TIME = 1, /* a byte takes a fraction of a picosecond, or times are rounded */
    LOOM_PORT_IMPAIRED = 2,     /* it may lose, delay or repeat frames, or has had a fault */
    LOOM_PORT_CREDITS = 4,
    LOOM_PORT_OBSERVED = 8,
    LOOM_PORT_VERIFIED = 16,
} loom_port_feature;

/* Credit flow control. Amounts are blocks of 64 bytes. */
typedef struct {
    uint8_t needed_by;               /* mask of classes in which this port spends credit */
    uint8_t granted_for;             /* mask of classes in which it grants credit to its peer */
    bool only_for_data;              /* the peer is a NIC, where other packets need no memory */
    int32_t least;                   /* a class with less credit than this is paused */
    int32_t batch;                   /* a grant is due once this much is owed */
    int32_t left[LOOM_MOST_CLASSES]; /* that it may still send */
    int32_t owed[LOOM_MOST_CLASSES]; /* that it has freed, and not yet granted */
} loom_credits;

/* The chances that a link damages a frame of this length. */
typedef struct {
    int64_t length;
    double damage;
    double by_signal; /* the part of a marginal link */
    double hazard;    /* -log(1 - damage) */
} loom_link_odds;

/* What most frames never need, kept apart so that a switch's ports fit in few cache lines. */
typedef struct {
    const loom_edge *edge;
    const loom_classes *classes;
    const loom_wire *wire;
    int64_t rate;     /* bit/s: the cable's, unless a fault has lowered it */
    int64_t odd_bits; /* the part of a byte's time that is under 1 ps, in 1/rate ps */
    int64_t carry;    /* what those have added up to, in 1/rate ps */

    /* Impairments. */
    const int64_t *next_drop; /* in the user's list of packets to drop, or NULL */
    int64_t unnumbered;       /* packets sent that such a list does not count */
    loom_random random;
    GHashTable *late_arrivals; /* the set of times at which delayed packets will land, or NULL */
    guint late_arrivals_kept;  /* its size after it was last pruned */
    bool is_in_bad_spell;      /* of burst loss */
    bool is_down;
    uint16_t outages_ahead; /* that the network model has been given notice of */
    loom_time down_since;
    const loom_signal *signal;      /* of a marginal link, or NULL */
    int64_t longest_frame;          /* the length that both ends' MTUs allow, or 0 for any */
    int64_t lost_bytes;             /* wire bytes, less those of packets that the link made twice */
    const loom_retry_config *retry; /* if the link has it; or NULL */
    loom_time replaying_until;
    loom_time pfc_free_at; /* during a replay, which PFC frames do not wait for */
    loom_time stalled_for; /* by the replays of loom_link_loses, since a reader last cleared this */
    loom_link_odds odds[2]; /* of a short and a long frame, as last worked out */

    /* Weighted round robin. */
    int64_t deficits[LOOM_MOST_CLASSES]; /* wire bytes that each class may still send */
    unsigned round_robin_position;       /* the class that is being served */

    /* PFC. */
    loom_time pfc_flight;   /* from a PFC frame's last bit leaving to the peer obeying it */
    uint32_t quanta;        /* of the pauses that it sends; 0: they never expire */
    uint8_t stopping;       /* mask of classes that the peer is being told to stop */
    uint8_t never_stops;    /* mask of lossless classes for which this port has PFC off */
    uint8_t never_paused;   /* mask of classes in which it does not obey the peer's pauses */
    uint8_t expiry_timers;  /* mask of classes that have one pending */
    uint8_t refresh_timers; /* likewise */
    loom_time refresh_at[LOOM_MOST_CLASSES];
    loom_time pause_began[LOOM_MOST_CLASSES];
    loom_time paused_until[LOOM_MOST_CLASSES];
    loom_time paused_since; /* from when totals.paused_ps has yet to be counted */
    int64_t pfc_frames;     /* sent, with grants of credit */
    bool records_pauses;

    loom_credits credits;
    loom_port_observer *observers; /* a list */
    loom_port_row totals;          /* as far as they are not kept in loom_port */
} loom_port_detail;

struct loom_port {
    loom_time free_at;
    loom_time flight; /* from the last bit leaving to the packet taking effect */
    uint32_t ps_per_byte;
    uint32_t peer; /* a node */
    uint16_t peer_port;
    uint16_t index;     /* among its node's ports */
    uint16_t cell;      /* bytes in which its node's memory is given out; 0: by the byte */
    uint8_t backlog;    /* mask of classes with something to send */
    uint8_t paused;     /* mask of classes */
    uint8_t discarding; /* mask of classes */
    uint8_t pfc_due;    /* mask of classes that the next PFC frame or grant must name */
    uint8_t strict;     /* mask of classes that go before the weighted ones */
    uint8_t closed;     /* paused | discarding */
    uint8_t gap;        /* wire bytes of a frame beyond its length */
    bool armed;
    bool contested;     /* two or more classes share the link by weight */
    uint8_t features;   /* mask of loom_port_feature */
    loom_queue *queues; /* by class */
    int64_t tx_packets;
    int64_t tx_data_packets;
    int64_t tx_bytes; /* wire bytes; PFC frames are not among these three */
    loom_port_detail *detail;
};

/* `queues` has a zeroed entry for each class. */
void loom_port_init(loom_port *port, const loom_fabric_config *fabric, uint32_t node,
                    uint32_t index, const loom_classes *classes, loom_queue *queues);
void loom_port_clear(loom_port *port);
/* Takes the observer. */
void loom_port_observe(loom_port *port, loom_port_observer *observer);
void loom_port_tell_of_sending(const loom_port *port, loom_node *node, const loom_packet *frame);

static inline uint64_t loom_port_class_id(unsigned port, unsigned traffic_class) {
    return (uint64_t)port * LOOM_MOST_CLASSES + traffic_class;
}

static inline int64_t loom_frame_length(const loom_port *port, const loom_packet *packet) {
    return packet->wire_bytes - port->gap;
}

static inline int64_t loom_occupancy(const loom_port *port, const loom_packet *packet) {
    int64_t length = loom_frame_length(port, packet);
    /* In 32 bits, in which processors divide much faster. */
    return G_UNLIKELY(port->cell) ? ((uint32_t)length + port->cell - 1) / port->cell * port->cell
                                  : length;
}

/* The time that bytes take on the link, rounded down. */
loom_time loom_port_time_for(const loom_port *port, int64_t bytes);

/* The least time from sending any frame to its taking effect. */
loom_time loom_port_lookahead(const loom_port *port);

static inline unsigned loom_port_sendable(const loom_port *port) {
    return port->backlog & ~(unsigned)port->paused;
}

static inline void loom_port_set_masks(loom_port *port, unsigned paused, unsigned discarding) {
    port->paused = (uint8_t)paused;
    port->discarding = (uint8_t)discarding;
    port->closed = (uint8_t)(paused | discarding);
}

/* Whether a packet of the class may leave at once, with no queue and no timer. */
static inline bool loom_port_is_open(const loom_port *port, loom_time now, unsigned traffic_class) {
    return (port->free_at <= now) & !port->armed & !(port->closed >> traffic_class & 1);
}

/* Asks for a departure timer, if there is something to send and none is pending. */
static inline void loom_port_arm(loom_port *port, loom_node *node) {
    if (port->armed || !(loom_port_sendable(port) | port->pfc_due))
        return;
    port->armed = true;
    loom_node_set_timer(node, MAX(port->free_at, node->now),
                        loom_timer_id_of(LOOM_TIMER_DEPARTURE, port->index));
}

/* Keeps the link busy for a frame, from now. */
void loom_port_occupy(loom_port *port, const loom_node *node, int64_t bytes);
void loom_port_transmit_generally(loom_port *port, loom_node *node, const loom_packet *packet);

static inline loom_packet *loom_port_propagate(const loom_port *port, loom_node *node,
                                               const loom_packet *packet) {
    return loom_node_send(node, packet, port->peer, port->peer_port, port->free_at + port->flight);
}

/* On the fast path it returns the packet that is on its way, and otherwise NULL. */
static inline loom_packet *loom_port_transmit(loom_port *port, loom_node *node,
                                              const loom_packet *packet) {
    assert(port->free_at <= node->now);
    port->tx_packets++;
    port->tx_data_packets += packet->kind == LOOM_PACKET_DATA;
    port->tx_bytes += packet->wire_bytes;
    if (G_UNLIKELY(port->features)) {
        loom_port_transmit_generally(port, node, packet);
        return NULL;
    }
    port->free_at = node->now + (loom_time)packet->wire_bytes * port->ps_per_byte;
    return loom_port_propagate(port, node, packet);
}

/* Returns the queued copy. It asks for no timer. */
static inline loom_packet *loom_port_hold(loom_port *port, loom_node *node, unsigned traffic_class,
                                          const loom_packet *packet, int64_t occupancy) {
    loom_queue *queue = &port->queues[traffic_class];
    loom_packet *copy = loom_fifo_push(&queue->packets, &node->worker->pool);
    *copy = *packet;
    queue->bytes += occupancy;
    queue->peak_bytes = MAX(queue->peak_bytes, queue->bytes);
    port->backlog |= (uint8_t)(1U << traffic_class);
    return copy;
}

static inline loom_packet *loom_port_enqueue(loom_port *port, loom_node *node,
                                             unsigned traffic_class, const loom_packet *packet) {
    loom_packet *copy =
        loom_port_hold(port, node, traffic_class, packet, loom_occupancy(port, packet));
    loom_port_arm(port, node);
    return copy;
}

/* Removes the class's first packet, once it has been sent. */
static inline void loom_port_dequeue(loom_port *port, loom_node *node, unsigned traffic_class,
                                     int64_t occupancy) {
    loom_queue *queue = &port->queues[traffic_class];
    queue->bytes -= occupancy;
    loom_fifo_drop_head(&queue->packets, &node->worker->pool);
    port->backlog &= (uint8_t) ~((unsigned)loom_fifo_is_empty(&queue->packets) << traffic_class);
}

unsigned loom_port_choose_by_weight(loom_port *port);

/* The class to send from. One must be sendable; report what it sent to loom_port_charge. */
static inline unsigned loom_port_choose(loom_port *port) {
    unsigned sendable = loom_port_sendable(port), strict = sendable & port->strict;
    if (G_UNLIKELY(port->contested) && !strict)
        return loom_port_choose_by_weight(port);
    return 31U - (unsigned)__builtin_clz(strict ? strict : sendable);
}

static inline void loom_port_charge(loom_port *port, const loom_packet *sent) {
    if (G_UNLIKELY(port->contested))
        port->detail->deficits[sent->traffic_class] -= sent->wire_bytes;
}

static inline loom_time loom_port_paused_time(const loom_port *port, loom_time now) {
    return port->detail->totals.paused_ps + (port->paused ? now - port->detail->paused_since : 0);
}

int64_t loom_port_queued_bytes(const loom_port *port);
loom_port_row loom_port_totals(const loom_port *port, loom_time now);

/* impairments.c */
/* Between windows. `rate` is in bit/s, and `signal` may be NULL. */
void loom_port_impair(loom_port *port, loom_time now, bool is_down, int64_t rate,
                      const loom_signal *signal);
typedef struct {
    loom_time stall; /* that replays add to the time on the link */
    bool is_lost;
} loom_link_fate;
/* Decides the fate of the packet that the port has just begun to send. */
loom_link_fate loom_link_try(loom_port *port, const loom_packet *packet, loom_time frame_time);
/* Likewise, and keeps the port busy for the replays. */
bool loom_link_loses(loom_port *port, loom_time now, const loom_packet *packet);
static inline bool loom_link_has_bursts(const loom_port *port) {
    const loom_flaws *flaws = port->detail->edge->flaws;
    return flaws && flaws->burst != LOOM_AUTO;
}
/* The mean share of such frames that it damages. */
double loom_link_damage(const loom_port *port, int64_t length);
/* These four are for a link that retries and is up. From a damaged frame's end to its replay: */
loom_time loom_link_replay_wait(const loom_port *port);
/* For each frame. With bursts it errs on the high side. */
double loom_link_give_up_chance(const loom_port *port, int64_t length, loom_time frame_time);
/* The fate of many like frames together. It is lost if any is. */
loom_link_fate loom_link_try_many(loom_port *port, int64_t frames, int64_t length,
                                  loom_time frame_time);
/* What those would count in the mean, without bursts. Each sum is `rounding` more, rounded down. */
void loom_link_add_mean_replays(const loom_port *port, double frames, int64_t length,
                                double rounding, loom_port_row *row);
/* Over a link that may delay it, or make two of it. */
void loom_link_propagate_with_strays(loom_port *port, loom_node *node, const loom_packet *packet);

/* pfc.c */
/* Stopping and resuming do nothing if the peer has been told so already. */
void loom_pfc_stop_peer(loom_port *port, loom_node *node, unsigned traffic_class);
void loom_pfc_resume_peer(loom_port *port, loom_node *node, unsigned traffic_class);
/* The port must be free, and a frame due. */
void loom_pfc_transmit(loom_port *port, loom_node *node);
void loom_pfc_obey(loom_port *port, loom_node *node, const loom_packet *frame);
void loom_pfc_pause_until(loom_port *port, loom_node *node, unsigned traffic_class,
                          loom_time until);
/* Writes the class's pause, as far as it has come, to the records. */
void loom_pfc_record_pause(const loom_port *port, loom_node *node, unsigned traffic_class);
void loom_pfc_on_timer(loom_port *port, loom_node *node, unsigned kind, unsigned traffic_class);

/* credits.c */
/* `far` is the link's other end, which has room for `bytes` in each of the classes. */
void loom_credits_open(loom_port *port, loom_port *far, unsigned classes, int64_t bytes,
                       int64_t largest_frame);
/* The packet is on its way to the peer. */
void loom_credits_spend(loom_port *port, loom_node *node, const loom_packet *packet);
/* The packet, which came in by this port, has left the buffer. */
void loom_credits_free(loom_port *port, loom_node *node, const loom_packet *packet);
/* For one of the classes that are due. */
loom_packet loom_credits_grant(loom_port *port);
void loom_credits_take(loom_port *port, loom_node *node, const loom_packet *grant);
