/* A kernel runs nodes (sim/node.h) through simulated time. There are two: the windowed kernel is
 * fast, and the heap kernel is simple enough to check it against.
 *
 * The caller drives a kernel in "stretches", each one call of `advance`. Between two of them it may
 * look at every node, and that is where fabric-wide actions happen. A link's "lookahead" is the
 * least time from sending a packet on it until the packet takes effect.
 *
 * Invariants:
 * - Between stretches, every event before `now` has run, and no other has.
 * - `now` never moves back, so no limit and no booked timer is before it.
 * - No packet takes effect sooner than its link's lookahead allows.
 * - Each node sees the same events in the same order (event.h) on either kernel, and on any number
 *   of threads. */
#pragma once

#include "sim/error.h"
#include "sim/node.h"

typedef struct {
    uint32_t from; /* the id of the node at one end of a link */
    uint32_t to;   /* the id of the node at its other end */
    loom_time lookahead;
} loom_reach;

typedef struct {
    loom_node **nodes; /* by id */
    uint32_t node_count;
    loom_time lookahead;    /* no packet takes effect sooner than this after it is sent */
    loom_time notice_delay; /* from sending a notice until it fires */
    size_t extension_bytes; /* of the largest packet extension that the models will ask for */
    uint32_t threads;
    bool force_threads; /* run every window on all threads, however little work it has */
    /* May be NULL. Appends a loom_reach for each link with a lookahead under `limit`. */
    void (*list_short_links)(const void *context, loom_time limit, GArray *reaches);
    const void *context; /* passed to `list_short_links` */
    /* Unless this range of ids is empty, all other nodes run in lockstep (lockstep.h). That needs
     * one thread, and no `list_short_links`. */
    struct {
        uint32_t first;
        uint32_t end;
    } free_nodes;
} loom_kernel_config;

typedef struct loom_kernel loom_kernel;

struct loom_kernel {
    /* Runs events before `limit`, and moves `now` up. It returns early after a few milliseconds'
     * work, and fails only on a broken invariant. */
    bool (*advance)(loom_kernel *kernel, loom_time limit, GError **error);
    /* Returns a time before which there is no event, or LOOM_NEVER if none is left. */
    loom_time (*next)(const loom_kernel *kernel);
    /* Tells the kernel, between stretches, that the node has been given timers. None of them may be
     * before `now`. */
    void (*book)(loom_kernel *kernel, loom_node *node);
    void (*free)(loom_kernel *kernel);

    loom_time now;            /* every event before this has run, and no other */
    int64_t large_windows_us; /* wall-clock microseconds in windows with work enough for threads */
    loom_worker **workers;    /* one for each thread */
    uint32_t worker_count;
    loom_depot depot;           /* owns the chunks of inboxes and queues */
    loom_depot extension_depot; /* owns the blocks of packet extensions */
};

/* The fast kernel: windows, node by node, on several threads. */
loom_kernel *loom_windowed_kernel_new(const loom_kernel_config *config);

/* The checker: one global heap, with each node's invariants tested after each event. */
loom_kernel *loom_heap_kernel_new(const loom_kernel_config *config);
/* Returns the wire bytes of all packets that are on links, except PFC frames. */
int64_t loom_heap_kernel_bytes_in_flight(const loom_kernel *kernel);

/* Passes on all rows recorded so far, in an order that does not depend on the threads. */
void loom_kernel_drain_records(loom_kernel *kernel, const loom_record_sink *sink);

/* Only the two kernels call these. Initialising gives every node the first worker. */
void loom_kernel_init(loom_kernel *kernel, const loom_kernel_config *config, uint32_t workers);
void loom_kernel_clear(loom_kernel *kernel);
