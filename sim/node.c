/* These are the parts of node.h and timers.h that run too seldom to be worth inlining. */
#include "sim/kernel/event.h"
#include "sim/kernel/lockstep.h"

void loom_timers_grow(loom_timers *timers) {
    timers->capacity = MAX(8, 2 * timers->capacity);
    timers->heap = g_renew(loom_timer, timers->heap, timers->capacity);
    for (uint32_t i = timers->count; i < timers->capacity; i++)
        timers->heap[i] = (loom_timer){.time = LOOM_NEVER};
}

void loom_node_init(loom_node *node, const loom_node_ops *ops, uint32_t id, uint64_t seed) {
    *node = (loom_node){
        .ops = ops, .id = id, .tie_seed = loom_random_for(seed, LOOM_RANDOM_TIES, id).state};
    loom_timers_grow(&node->timers);
}

void loom_node_clear(loom_node *node) {
    g_free(node->timers.heap);
}

/* Keeps the event with the worker until the kernel collects it. Every build checks the lookahead
 * here, since breaking it would silently make results depend on the threads. */
static loom_event *stage(const loom_worker *worker, GArray *events, loom_event event) {
    if (event.time < worker->window_end)
        g_error("an event for node %u lands in the window that sent it", event.node);
    g_array_append_val(events, event);
    return &g_array_index(events, loom_event, events->len - 1);
}

void loom_node_notify(loom_node *node, uint32_t to, loom_timer_id id) {
    loom_worker *worker = node->worker;
    stage(worker, worker->notices,
          (loom_event){.time = node->now + worker->notice_delay, .node = to, .order = id});
}

void loom_node_synchronize(const loom_node *node) {
    if (node->worker->lockstep)
        loom_lockstep_synchronize(node->worker->lockstep);
}

void loom_node_leave(loom_node *other) {
    if (other->worker->lockstep) {
        loom_lockstep_admit(other->worker->lockstep, other, NULL, 0);
        return;
    }
    while (other->timers.count) {
        loom_timer timer = loom_timers_pop(&other->timers);
        stage(other->worker, other->worker->notices,
              (loom_event){.time = timer.time, .node = other->id, .order = timer.id});
    }
}

loom_packet *loom_worker_post_far(loom_worker *worker, uint32_t to, loom_time time) {
    if (time < worker->window_end && worker->runs_group) {
        loom_node_list_add(&worker->group_receivers, to);
        return loom_fifo_push(&worker->group_packets, &worker->pool);
    }
    loom_event event = {.time = time, .node = to, .is_packet = true};
    return &stage(worker, worker->far_packets, event)->packet;
}

loom_packet *loom_worker_extend_inbox(loom_worker *worker, uint32_t slot, uint32_t to) {
    loom_chunk *chunk = loom_pool_take(&worker->pool);
    chunk->link = worker->inboxes[slot][to];
    if (!chunk->link)
        loom_node_list_add(&worker->addressed[slot], to);
    return chunk->packets;
}
