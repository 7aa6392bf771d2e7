/* This is what a model sees of the kernel.
 *
 * A "node" is a part of the network with its own state and clock, such as a switch or a server. It
 * runs "events" of two kinds: packets that reach it, and timers that fire. A "notice" is a timer
 * that one node sets at another. A "window" is a span of time so short that nothing sent in it
 * takes effect in it, and an "activation" is one node's run through its events of a window. A
 * "worker" holds what the thread that runs a node lends to it: memory, and room for what it sends.
 *
 * Invariants:
 * - A node owns its state, and reaches another node only by a packet or a notice. The one exception
 *   is loom_node_enter, which flow and hybrid fidelity use.
 * - A node's events run in order of time, and `now` is the time of the one that is running. Only
 *   `run_ahead` may reorder them, where that changes no result.
 * - A timer is never set in a node's past.
 * - A packet or a notice takes effect after the window that sent it, unless it is a packet that
 *   stays within a group (kernel/group.c).
 * - A node may have another worker in its next activation, so it keeps no pointer to the worker or
 *   to its scratch memory. */
#pragma once

#include "sim/memory/chunk.h"
#include "sim/random.h"
#include "sim/records.h"
#include "sim/timers.h"

#include <assert.h>

typedef struct loom_node loom_node;

typedef struct {
    void (*on_packet)(loom_node *node, const loom_packet *packet);
    void (*on_timer)(loom_node *node, loom_timer_id id);
    /* The heap kernel calls this after each event. Returns a description of the invariant that is
     * broken, or NULL. */
    const char *(*check)(const loom_node *node);
    /* Shows the node its packets of a window, not yet sorted, so that it can fetch into cache what
     * they will need. */
    void (*prefetch)(const loom_node *node, const loom_packet *const *packets, size_t count);
    /* May be NULL. A fast path that runs an activation's packets, which are in order, and its
     * timers up to and including `through`. Returns how many packets it has handled; the kernel
     * runs whatever is left. */
    size_t (*run_ahead)(loom_node *node, const loom_packet *const *packets, size_t count,
                        loom_time through);
} loom_node_ops;

/* Inboxes exist for this many windows, the current one included. Windows take the slots in
 * rotation. */
enum { LOOM_SLOTS = 8 };

/* A growing list of node ids. It is not a GArray, whose calls would be a tenth of the work of a
 * window with few packets. */
typedef struct {
    uint32_t *ids;
    uint32_t count;
    uint32_t capacity;
} loom_node_list;

static inline void loom_node_list_add(loom_node_list *list, uint32_t id) {
    if (G_UNLIKELY(list->count == list->capacity))
        list->ids = g_renew(uint32_t, list->ids, list->capacity = 2 * list->count + 64);
    list->ids[list->count++] = id;
}

/* What belongs to the thread that is running a node. Whatever the node sends stays here, unseen by
 * the other threads, until the window ends. */
typedef struct {
    loom_time window_end; /* the first instant after the current window */
    uint64_t near_span;   /* picoseconds that the inbox slots reach past `window_end` */
    uint64_t per_width;   /* 2^LOOM_WIDTH_SHIFT / a window's width, rounded up */
    uint32_t slot;        /* the current window's index into `inboxes` and `addressed` */
    /* By slot and then node: just past the last packet that this worker has posted, or NULL. */
    loom_packet **inboxes[LOOM_SLOTS];
    loom_node_list addressed[LOOM_SLOTS]; /* by slot, the nodes with a packet or a timer in it */
    GArray *far_packets;     /* of loom_event: packets that take effect beyond the slots */
    GArray *notices;         /* of loom_event */
    loom_time notice_delay;  /* from sending a notice until it fires */
    bool runs_group;         /* it is running a group, whose packets may land within the window */
    loom_fifo group_packets; /* those that do, until the group delivers them */
    loom_node_list group_receivers; /* the node that each of `group_packets` is for */
    loom_batch records;             /* rows of results that its nodes have recorded */
    void *scratch;                  /* see loom_worker_scratch */
    size_t scratch_bytes;
    struct loom_lockstep *lockstep; /* or NULL; see kernel/lockstep.h */
    loom_pool pool;                 /* free chunks for inboxes and queues */
    loom_pool extensions;           /* free blocks for packet extensions */
} loom_worker;

struct loom_node {
    const loom_node_ops *ops;
    loom_worker *worker; /* of the thread that is running it, or ran it last */
    loom_time now;       /* the time of its current or latest event */
    loom_timers timers;
    uint64_t tie_seed; /* shuffles packets that arrive at one instant; see loom_tie_order */
    uint32_t id;       /* its index among the kernel's nodes */
    float locality;    /* in [0, 1); nodes with close values run on the same thread if they can */
};

void loom_node_init(loom_node *node, const loom_node_ops *ops, uint32_t id, uint64_t seed);
void loom_node_clear(loom_node *node);

static inline void loom_node_set_timer(loom_node *node, loom_time time, loom_timer_id id) {
    assert(time >= node->now);
    loom_timers_push(&node->timers, (loom_timer){id, time});
}

/* A notice is a timer that fires at another node, one notice delay from now. */
void loom_node_notify(loom_node *node, uint32_t to, loom_timer_id id);

/* On the heap kernel, or if both are in lockstep, a running node may act as another between these
 * two calls. Leaving hands the other's new timers to the kernel. */
static inline void loom_node_enter(loom_node *other, loom_time now) {
    other->now = now;
}
void loom_node_leave(loom_node *other);
/* After this, such a node sees every other as it is at this event. */
void loom_node_synchronize(const loom_node *node);

/* Returns memory that the running node may use until its handler returns. Asking for more keeps the
 * contents, but may move them. */
static inline void *loom_worker_scratch(loom_worker *worker, size_t bytes) {
    if (G_UNLIKELY(bytes > worker->scratch_bytes))
        worker->scratch = g_realloc(worker->scratch, worker->scratch_bytes = 2 * bytes);
    return worker->scratch;
}

enum { LOOM_WIDTH_SHIFT = 50 };

/* Returns how many whole windows fit in `time`. Multiplying by a reciprocal is quicker than
 * dividing, and is exact over the span of the slots. */
static inline uint32_t loom_worker_windows_in(const loom_worker *worker, uint64_t time) {
    return (uint32_t)(time * worker->per_width >> LOOM_WIDTH_SHIFT);
}

/* These are the slow paths of loom_node_send and loom_worker_post. */
loom_packet *loom_worker_post_far(loom_worker *worker, uint32_t to, loom_time time);
loom_packet *loom_worker_extend_inbox(loom_worker *worker, uint32_t slot, uint32_t to);

/* Returns the place for one more packet in the inbox of node `to`. */
static inline loom_packet *loom_worker_post(loom_worker *worker, uint32_t slot, uint32_t to) {
    loom_packet *place = worker->inboxes[slot][to];
    if (G_UNLIKELY(loom_chunk_ends_at(place)))
        place = loom_worker_extend_inbox(worker, slot, to);
    worker->inboxes[slot][to] = place + 1;
    return place;
}

/* Hands a copy of the packet to a port of node `to`, where it takes effect at `time`. Returns the
 * copy. */
static inline loom_packet *loom_node_send(loom_node *node, const loom_packet *packet, uint32_t to,
                                          uint16_t port, loom_time time) {
    loom_worker *worker = node->worker;
    /* A time inside the window wraps round to a huge number, so the slow path handles it. */
    uint64_t ahead = (uint64_t)(time - worker->window_end);
    loom_packet *copy;
    if (G_LIKELY(ahead < worker->near_span)) {
        uint32_t slot = (worker->slot + 1 + loom_worker_windows_in(worker, ahead)) % LOOM_SLOTS;
        copy = loom_worker_post(worker, slot, to);
    } else {
        copy = loom_worker_post_far(worker, to, time);
    }
    *copy = *packet;
    copy->time = time;
    copy->port = port;
    return copy;
}
