/* This is the simplest kernel possible: all events wait in one heap, and run one at a time. It
 * checks the windowed kernel under --verify, and it runs flow fidelity. */
#include "sim/kernel/event.h"
#include "sim/kernel/kernel.h"

#include <assert.h>

enum { EVENTS_PER_STRETCH = 2000 }; /* few enough that their records stay in cache */

typedef struct {
    loom_kernel base;
    loom_kernel_config config;
    GArray *heap; /* of loom_event: every pending timer and packet */
} heap_kernel;

/* Moves whatever the node has just scheduled onto the global heap. */
static void collect(heap_kernel *kernel, loom_node *node) {
    loom_worker *worker = node->worker;
    while (node->timers.count) {
        loom_timer timer = loom_timers_pop(&node->timers);
        loom_events_push(kernel->heap,
                         &(loom_event){.time = timer.time, .node = node->id, .order = timer.id});
    }
    for (guint i = 0; i < worker->notices->len; i++)
        loom_events_push(kernel->heap, &g_array_index(worker->notices, loom_event, i));
    for (guint i = 0; i < worker->far_packets->len; i++) {
        loom_event *event = &g_array_index(worker->far_packets, loom_event, i);
        event->order = loom_tie_order(kernel->config.nodes[event->node]->tie_seed, &event->packet);
        loom_events_push(kernel->heap, event);
    }
    g_array_set_size(worker->notices, 0);
    g_array_set_size(worker->far_packets, 0);
}

static bool run_event(heap_kernel *kernel, const loom_event *event, GError **error) {
    loom_node *node = kernel->config.nodes[event->node];
    const char *broken = event->time < node->now ? "time ran backwards" : NULL;
    node->now = event->time;
    node->worker->window_end =
        event->time + MIN(kernel->config.lookahead, kernel->config.notice_delay);
    if (event->is_packet)
        node->ops->on_packet(node, &event->packet);
    else
        node->ops->on_timer(node, event->order);
    collect(kernel, node);
    if (!broken)
        broken = node->ops->check(node);
    return !broken || loom_fail(error, LOOM_ERROR_CHECK, "node %u at %" G_GINT64_FORMAT " ps: %s",
                                node->id, (gint64)event->time, broken);
}

static loom_time next(const loom_kernel *base) {
    return loom_events_next(((const heap_kernel *)base)->heap);
}

static bool advance(loom_kernel *base, loom_time limit, GError **error) {
    heap_kernel *kernel = (heap_kernel *)base;
    assert(limit >= base->now);
    for (uint32_t done = 1; next(base) < limit; done++) {
        loom_event event = loom_events_pop(kernel->heap);
        if (!run_event(kernel, &event, error))
            return false;
        if (done == EVENTS_PER_STRETCH)
            limit = event.time + 1;
    }
    base->now = limit;
    return true;
}

int64_t loom_heap_kernel_bytes_in_flight(const loom_kernel *kernel) {
    const GArray *heap = ((const heap_kernel *)kernel)->heap;
    int64_t bytes = 0;
    for (guint i = 0; i < heap->len; i++) {
        const loom_event *event = &g_array_index(heap, loom_event, i);
        if (event->is_packet && event->packet.kind != LOOM_PACKET_PFC)
            bytes += event->packet.wire_bytes;
    }
    return bytes;
}

static void book(loom_kernel *base, loom_node *node) {
    collect((heap_kernel *)base, node);
}

static void destroy(loom_kernel *base) {
    g_array_unref(((heap_kernel *)base)->heap);
    loom_kernel_clear(base);
    g_free(base);
}

loom_kernel *loom_heap_kernel_new(const loom_kernel_config *config) {
    heap_kernel *kernel = g_new(heap_kernel, 1);
    *kernel =
        (heap_kernel){.base = {.advance = advance, .next = next, .book = book, .free = destroy},
                      .config = *config,
                      .heap = g_array_new(FALSE, FALSE, sizeof(loom_event))};
    if (config->free_nodes.end > 0) /* those in lockstep act on each other at once */
        kernel->config.lookahead = 0;
    loom_kernel_init(&kernel->base, config, 1);
    for (uint32_t i = 0; i < config->node_count; i++)
        collect(kernel, config->nodes[i]);
    return &kernel->base;
}
