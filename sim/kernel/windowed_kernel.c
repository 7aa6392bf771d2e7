/* This is the fast kernel. It cuts time into "windows" so short that nothing sent in one takes
 * effect in it. Within a window the nodes are therefore independent: each runs all its events in
 * one "activation", on any thread. Nodes that short links join run together, as a "group"
 * (group.c). Nodes that must act on each other at once run in "lockstep" (lockstep.h).
 *
 * A node is "due" in a window if it may have a packet or a timer there. Each thread has an "inbox"
 * for each node and each of the next few windows, which take the inbox "slots" in rotation. Packets
 * beyond the slots are "far", and wait by link (far_packets.h). A node whose next timer is beyond
 * them has an "alarm" (alarms.h). A window is "cut" if the caller's limit falls inside it, and is
 * opened again later for the rest.
 *
 * Invariants:
 * - A window starts at a multiple of the width, and every packet in its slot lies within it.
 * - A node is due at most once each time a window opens, so only one thread touches it.
 * - A thread posts only to its own inboxes, and empties other threads' only for the node that it is
 *   running.
 * - After its activation a node has no timer before the cut, and its next timer is booked in a slot
 *   or has an alarm.
 * - Far packets, notices and alarms are filed only between windows, by one thread. */
#include "sim/kernel/activation.h"
#include "sim/kernel/alarms.h"
#include "sim/kernel/far_packets.h"
#include "sim/kernel/group.h"
#include "sim/kernel/kernel.h"
#include "sim/kernel/lockstep.h"
#include "sim/kernel/sort.h"
#include "sim/kernel/thread_choice.h"
#include "sim/kernel/thread_pool.h"

#include <assert.h>
#include <stdatomic.h>

/* A packet's sort key holds, from the top bit down: its time within the window, its tie order, and
 * its index in the inbox. */
enum { TIME_BITS = 22, INDEX_BITS = 64 - TIME_BITS - LOOM_TIE_BITS };
enum {
    EVENTS_PER_STRETCH = 500000,
    EVENTS_WORTH_A_THREAD = 125,
    BEYOND_DOUBT = 8, /* with this many times the work that is worth threads, no trial is run */
    CACHE_LINE = 128,
    NODE_HOT_BYTES = 384 /* how much of a node is prefetched */
};

/* A thread's state. Other threads claim nodes from `due`, so that part has its own cache line. */
typedef struct {
    /* Entries of `due` claimed so far, by any thread. */
    _Alignas(CACHE_LINE) _Atomic uint32_t taken;
    uint32_t due_count;
    uint32_t *due; /* ids of the due nodes that this thread starts with */

    _Alignas(CACHE_LINE) loom_worker *worker;
    loom_node_list sleepers; /* nodes whose alarm must be moved after the window */
    uint64_t events;         /* run in this window */
    loom_node_group *group;  /* NULL if there are no groups */

    /* The inbox of the node that is running. */
    const loom_packet **packets; /* in the order in which they were posted */
    const loom_packet **sorted;  /* in the order in which they take effect */
    uint64_t *keys;              /* a sort key for each of `packets` */
    uint64_t *scratch;           /* for sorting `keys` */
    loom_packet **chunk_ends;    /* just past the last packet of each of its chunks */
    size_t capacity;             /* entries allocated in each of the inbox's arrays */
} thread_state;

/* What the kernel keeps for each node. */
typedef struct {
    uint64_t last_round; /* the latest round in which the node was due */
    uint32_t home;       /* the index of the thread that runs it, unless another takes it first */
} node_slot;

/* One entry for each node. Together they chain each group's due nodes into a list. */
typedef struct {
    uint32_t first; /* at a leader: its group's first due node, or LOOM_NO_NODE */
    uint32_t next;  /* the next due node of the same group, or LOOM_NO_NODE */
} due_link;

typedef struct {
    loom_kernel base;
    loom_kernel_config config;
    loom_time width; /* of a window */
    loom_time start; /* of the current window */
    loom_time cut;   /* events before this run: the window's end, or the caller's limit if sooner */
    uint64_t round;  /* counts the windows opened; one that was cut counts again */
    uint64_t last_events; /* run in the previous round */
    uint32_t slot;        /* the current window's inbox slot */
    bool is_large;        /* the window is expected to have work enough for threads */
    bool is_in_doubt;     /* it is large, but threads may not pay, so `choice` decides */
    bool is_parallel;     /* it runs on all threads */
    loom_thread_choice choice;
    thread_state *threads; /* config.threads of them */
    node_slot *node_slots; /* by node */
    uint32_t *leaders;     /* as in loom_grouping */
    due_link *due_links;   /* by node; NULL if there are no groups */
    loom_worker **senders; /* the workers that hold something for this window */
    uint32_t sender_count;
    loom_far_packets far_packets;
    loom_alarms alarms;
    loom_thread_pool *thread_pool; /* NULL until a window first runs in parallel */
} windowed_kernel;

static void grow_inbox(thread_state *own) {
    own->capacity = MAX(1024, 2 * own->capacity);
    if (own->capacity > (size_t)1 << INDEX_BITS)
        g_error("more packets reach one node in one window than the kernel can sort");
    own->packets = g_renew(const loom_packet *, own->packets, own->capacity);
    own->sorted = g_renew(const loom_packet *, own->sorted, own->capacity);
    own->keys = g_renew(uint64_t, own->keys, own->capacity);
    own->scratch = g_renew(uint64_t, own->scratch, own->capacity);
    own->chunk_ends = g_renew(loom_packet *, own->chunk_ends, own->capacity);
}

static void prefetch_chunk(loom_packet *end) {
    const char *start = (const char *)loom_chunk_before(end);
    loom_prefetch(start, (size_t)((const char *)end - start));
}

static void prefetch_node(const windowed_kernel *kernel, uint32_t node) {
    loom_prefetch(kernel->config.nodes[node], NODE_HOT_BYTES);
    for (uint32_t i = 0; i < kernel->sender_count; i++)
        if (kernel->senders[i]->inboxes[kernel->slot][node])
            prefetch_chunk(kernel->senders[i]->inboxes[kernel->slot][node]);
}

/* Takes the node's chunks from every sender, newest first, and returns their number. */
static size_t take_chunks(const windowed_kernel *kernel, thread_state *own, uint32_t node) {
    size_t count = 0;
    for (uint32_t i = 0; i < kernel->sender_count; i++) {
        loom_packet **inbox = &kernel->senders[i]->inboxes[kernel->slot][node];
        if (!*inbox)
            continue;
        for (loom_packet *end = *inbox; end; end = loom_chunk_before(end)->link) {
            if ((count + 1) * LOOM_CHUNK_PACKETS > own->capacity)
                grow_inbox(own);
            own->chunk_ends[count++] = end;
            prefetch_chunk(end);
        }
        *inbox = NULL;
    }
    return count;
}

/* Fills `sorted` from the chunks that were taken, and returns the number of packets. */
static size_t sort_inbox(const windowed_kernel *kernel, thread_state *own, const loom_node *node,
                         size_t chunks) {
    const loom_time start = kernel->start;
    const uint64_t tie_seed = node->tie_seed;
    uint64_t *keys = own->keys;
    size_t count = 0;
    while (chunks > 0) {
        loom_packet *end = own->chunk_ends[--chunks];
        for (const loom_packet *packet = loom_chunk_before(end)->packets; packet < end; packet++) {
            assert(packet->time >= start && packet->time < start + kernel->width);
            uint64_t order = (uint64_t)(packet->time - start) << LOOM_TIE_BITS |
                             loom_tie_order(tie_seed, packet);
            own->packets[count] = packet;
            keys[count] = order << INDEX_BITS | count;
            count++;
        }
    }
    node->ops->prefetch(node, own->packets, count);
    loom_sort_keys(keys, own->scratch, count);
    for (size_t i = 0; i < count; i++)
        own->sorted[i] = own->packets[keys[i] % (1U << INDEX_BITS)];
    return count;
}

/* Sees to it that the node is due in the window of its next timer. */
static void book_next_timer(const windowed_kernel *kernel, thread_state *own,
                            const loom_node *node) {
    loom_time time = loom_timers_next(&node->timers), ahead = time - kernel->start;
    assert(time >= kernel->cut);
    if (ahead < LOOM_SLOTS * kernel->width) {
        uint32_t slot =
            (kernel->slot + loom_worker_windows_in(own->worker, (uint64_t)ahead)) % LOOM_SLOTS;
        if (!own->worker->inboxes[slot][node->id])
            loom_node_list_add(&own->worker->addressed[slot], node->id);
    } else if (time != loom_alarm_of(&kernel->alarms, node->id)) {
        loom_node_list_add(&own->sleepers, node->id);
    }
}

/* Returns the packets from the cut on to the node's inbox. The result is how many are left to
 * run. */
static size_t put_back_late_packets(const windowed_kernel *kernel, thread_state *own,
                                    const loom_node *node, size_t count) {
    while (count > 0 && own->sorted[count - 1]->time >= kernel->cut)
        *loom_worker_post(own->worker, kernel->slot, node->id) = *own->sorted[--count];
    return count;
}

static void free_chunks(thread_state *own, size_t count) {
    for (size_t i = 0; i < count; i++)
        loom_pool_give(&own->worker->pool, loom_chunk_before(own->chunk_ends[i]));
}

static void run_node(const windowed_kernel *kernel, thread_state *own, loom_node *node) {
    node->worker = own->worker;
    size_t chunks = take_chunks(kernel, own, node->id);
    size_t count = sort_inbox(kernel, own, node, chunks);
    if (G_UNLIKELY(kernel->cut < own->worker->window_end))
        count = put_back_late_packets(kernel, own, node, count);
    own->events += loom_activate(node, own->sorted, count, kernel->cut - 1);
    free_chunks(own, chunks);
    book_next_timer(kernel, own, node);
}

static void run_group(const windowed_kernel *kernel, thread_state *own, uint32_t leader) {
    assert(own->group->count == 0);
    due_link *links = kernel->due_links;
    for (uint32_t id = links[leader].first; id != LOOM_NO_NODE; id = links[id].next) {
        loom_node *node = kernel->config.nodes[id];
        node->worker = own->worker;
        size_t chunks = take_chunks(kernel, own, id), count = sort_inbox(kernel, own, node, chunks);
        loom_group_admit(own->group, node, own->sorted, count);
        free_chunks(own, chunks);
    }
    links[leader].first = LOOM_NO_NODE;
    own->events += loom_group_run(own->group, kernel->cut);
    for (const loom_node *node; (node = loom_group_dismiss(own->group));)
        book_next_timer(kernel, own, node);
}

/* Returns the next unclaimed index into `from->due`. One thread alone is spared the atomic add. */
static uint32_t claim(const windowed_kernel *kernel, thread_state *from) {
    if (kernel->is_parallel)
        return from->taken++;
    uint32_t place = atomic_load_explicit(&from->taken, memory_order_relaxed);
    atomic_store_explicit(&from->taken, place + 1, memory_order_relaxed);
    return place;
}

/* Each node is claimed one activation early, so that its inbox can be fetched meanwhile. */
__attribute__((flatten)) static void run_due_nodes(const windowed_kernel *kernel, thread_state *own,
                                                   thread_state *from) {
    for (uint32_t place = claim(kernel, from), next; place < from->due_count; place = next) {
        next = claim(kernel, from);
        if (next < from->due_count)
            prefetch_node(kernel, from->due[next]);
        uint32_t node = from->due[place];
        if (kernel->leaders && kernel->leaders[node] != LOOM_NO_NODE)
            run_group(kernel, own, kernel->leaders[node]);
        else
            run_node(kernel, own, kernel->config.nodes[node]);
    }
}

/* A thread runs its own nodes, whose state is in its cache, and then helps the others. */
static void run_thread(void *context, uint32_t member) {
    const windowed_kernel *kernel = context;
    uint32_t threads = kernel->config.threads;
    for (uint32_t i = 0; i < (kernel->config.force_threads ? 1 : threads); i++)
        run_due_nodes(kernel, &kernel->threads[member], &kernel->threads[(member + i) % threads]);
}

static void run_free_nodes(void *context, loom_time cut) {
    windowed_kernel *kernel = context;
    thread_state *own = kernel->threads;
    loom_time whole_cut = kernel->cut;
    kernel->cut = cut;
    for (uint32_t i = 0; i < own->due_count; i++)
        if (!loom_lockstep_has(own->worker->lockstep, own->due[i]))
            run_node(kernel, own, kernel->config.nodes[own->due[i]]);
    kernel->cut = whole_cut;
}

G_GNUC_NO_INLINE static void run_in_lockstep(windowed_kernel *kernel, thread_state *own) {
    loom_lockstep *lockstep = own->worker->lockstep;
    loom_node_list *addressed = &own->worker->addressed[kernel->slot];
    loom_lockstep_open(lockstep, kernel->start, kernel->cut);
    for (uint32_t i = 0; i < own->due_count; i++) {
        const loom_node *node = kernel->config.nodes[own->due[i]];
        if (!loom_lockstep_has(lockstep, node->id))
            continue;
        size_t chunks = take_chunks(kernel, own, node->id);
        size_t count = sort_inbox(kernel, own, node, chunks);
        loom_lockstep_admit(lockstep, node, own->sorted,
                            put_back_late_packets(kernel, own, node, count));
        free_chunks(own, chunks);
    }
    uint32_t with_late_packets = addressed->count;
    own->events += loom_lockstep_run(lockstep);
    addressed->count = with_late_packets; /* the others are free nodes that have run in part */
    run_free_nodes(kernel, kernel->cut);
    for (const loom_node *node; (node = loom_lockstep_dismiss(lockstep));)
        book_next_timer(kernel, own, node);
}

static void make_due(windowed_kernel *kernel, uint32_t node) {
    node_slot *place = &kernel->node_slots[node];
    if (place->last_round == kernel->round)
        return;
    place->last_round = kernel->round;
    thread_state *home = &kernel->threads[kernel->is_parallel ? place->home : 0];
    assert(home->due_count < kernel->config.node_count);
    home->due[home->due_count++] = node;
}

/* Chains each group's due nodes together, and leaves only one of them in `due` to stand for all. */
static void gather_groups(windowed_kernel *kernel, thread_state *own) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < own->due_count; i++) {
        uint32_t node = own->due[i], leader = kernel->leaders[node];
        if (leader == LOOM_NO_NODE || kernel->due_links[leader].first == LOOM_NO_NODE)
            own->due[kept++] = node;
        if (leader != LOOM_NO_NODE) {
            kernel->due_links[node].next = kernel->due_links[leader].first;
            kernel->due_links[leader].first = node;
        }
    }
    own->due_count = kept;
}

/* Decides whether this window runs on threads, taking the last window's work as a forecast. */
static void choose_threads(windowed_kernel *kernel) {
    uint32_t threads = kernel->config.threads;
    uint64_t least = (uint64_t)EVENTS_WORTH_A_THREAD * CLAMP(threads, 2, 8);
    kernel->is_large = kernel->last_events >= least;
    kernel->is_in_doubt =
        threads > 1 && kernel->is_large && kernel->last_events < BEYOND_DOUBT * least;
    kernel->is_parallel =
        threads > 1 && (kernel->config.force_threads ||
                        (kernel->is_in_doubt ? loom_thread_choice_wants_threads(&kernel->choice)
                                             : kernel->is_large));
}

static void open_window(windowed_kernel *kernel, loom_time first, loom_time limit) {
    loom_time index = first / kernel->width;
    loom_time end = (index + 1) * kernel->width;
    kernel->start = end - kernel->width;
    kernel->cut = MIN(end, limit);
    kernel->slot = (uint32_t)(index % LOOM_SLOTS);
    kernel->round++;
    choose_threads(kernel);

    if (loom_far_packets_next(&kernel->far_packets) < end)
        loom_far_packets_deliver(&kernel->far_packets, kernel->base.workers[0], kernel->slot, end);
    while (loom_alarms_next(&kernel->alarms) < end)
        make_due(kernel, loom_alarms_pop(&kernel->alarms));
    kernel->sender_count = 0;
    for (uint32_t i = 0; i < kernel->config.threads; i++) {
        loom_worker *worker = kernel->base.workers[i];
        loom_node_list *addressed = &worker->addressed[kernel->slot];
        worker->window_end = end;
        worker->slot = kernel->slot;
        if (addressed->count == 0)
            continue;
        kernel->senders[kernel->sender_count++] = worker;
        for (uint32_t j = 0; j < addressed->count; j++)
            make_due(kernel, addressed->ids[j]);
        addressed->count = 0;
    }
    for (uint32_t i = 0; kernel->leaders && i < kernel->config.threads; i++)
        gather_groups(kernel, &kernel->threads[i]);
}

static void set_alarm(windowed_kernel *kernel, uint32_t node) {
    loom_alarms_set(&kernel->alarms, node, loom_timers_next(&kernel->config.nodes[node]->timers));
}

/* Files what the thread could not during the window: far packets, notices and alarms. */
static void file_far_events(windowed_kernel *kernel, thread_state *own) {
    loom_worker *worker = own->worker;
    for (guint i = 0; i < worker->far_packets->len; i++)
        loom_far_packets_add(&kernel->far_packets, &worker->pool,
                             &g_array_index(worker->far_packets, loom_event, i));
    for (guint i = 0; i < worker->notices->len; i++) {
        const loom_event *notice = &g_array_index(worker->notices, loom_event, i);
        loom_node_set_timer(kernel->config.nodes[notice->node], notice->time, notice->order);
        set_alarm(kernel, notice->node);
    }
    for (uint32_t i = 0; i < own->sleepers.count; i++)
        set_alarm(kernel, own->sleepers.ids[i]);
    own->sleepers.count = 0;
    if (worker->far_packets->len + worker->notices->len == 0)
        return;
    g_array_set_size(worker->far_packets, 0);
    g_array_set_size(worker->notices, 0);
}

static void run_window(windowed_kernel *kernel) {
    int64_t began = kernel->is_large ? g_get_monotonic_time() : 0;
    if (kernel->is_parallel) {
        if (!kernel->thread_pool)
            kernel->thread_pool = loom_thread_pool_new(kernel->config.threads, run_thread, kernel);
        loom_thread_pool_run(kernel->thread_pool);
    } else if (G_UNLIKELY(kernel->threads->worker->lockstep)) {
        run_in_lockstep(kernel, kernel->threads);
    } else {
        run_due_nodes(kernel, kernel->threads, kernel->threads);
    }
    int64_t took = kernel->is_large ? g_get_monotonic_time() - began : 0;
    kernel->base.large_windows_us += took;
    kernel->last_events = 0;
    for (uint32_t i = 0; i < (kernel->is_parallel ? kernel->config.threads : 1); i++) {
        thread_state *own = &kernel->threads[i];
        file_far_events(kernel, own);
        kernel->last_events += own->events;
        own->events = own->due_count = 0;
        atomic_store_explicit(&own->taken, 0, memory_order_relaxed);
    }
    if (kernel->is_in_doubt)
        loom_thread_choice_note(&kernel->choice, took, kernel->last_events);
}

static loom_time next(const loom_kernel *base) {
    const windowed_kernel *kernel = (const windowed_kernel *)base;
    loom_time far =
        MIN(loom_far_packets_next(&kernel->far_packets), loom_alarms_next(&kernel->alarms));
    for (uint32_t ahead = 0; ahead < LOOM_SLOTS; ahead++)
        for (uint32_t i = 0; i < base->worker_count; i++)
            if (base->workers[i]->addressed[(kernel->slot + ahead) % LOOM_SLOTS].count)
                return MAX(base->now, MIN(far, kernel->start + ahead * kernel->width));
    return MAX(base->now, far);
}

static void book(loom_kernel *base, loom_node *node) {
    assert(loom_timers_next(&node->timers) >= base->now);
    set_alarm((windowed_kernel *)base, node->id);
}

static bool advance(loom_kernel *base, loom_time limit, GError **error G_GNUC_UNUSED) {
    windowed_kernel *kernel = (windowed_kernel *)base;
    assert(limit >= base->now);
    for (uint64_t events = 0; events < EVENTS_PER_STRETCH; events += kernel->last_events) {
        loom_time first = next(base);
        if (first >= limit) {
            base->now = limit;
            break;
        }
        open_window(kernel, first, limit);
        run_window(kernel);
        base->now = kernel->cut;
    }
    return true;
}

static void destroy(loom_kernel *base) {
    windowed_kernel *kernel = (windowed_kernel *)base;
    g_clear_pointer(&kernel->thread_pool, loom_thread_pool_free);
    for (uint32_t i = 0; i < kernel->config.threads; i++) {
        thread_state *own = &kernel->threads[i];
        for (uint32_t slot = 0; slot < LOOM_SLOTS; slot++) {
            g_free(own->worker->inboxes[slot]);
            g_free(own->worker->addressed[slot].ids);
        }
        g_clear_pointer(&own->group, loom_group_free);
        g_clear_pointer(&own->worker->lockstep, loom_lockstep_free);
        g_free(own->sleepers.ids);
        g_free(own->due);
        g_free(own->packets);
        g_free(own->sorted);
        g_free(own->keys);
        g_free(own->scratch);
        g_free(own->chunk_ends);
    }
    g_aligned_free(kernel->threads);
    g_free(kernel->node_slots);
    g_free(kernel->leaders);
    g_free(kernel->due_links);
    g_free(kernel->senders);
    g_free(kernel->alarms.tree);
    loom_far_packets_clear(&kernel->far_packets);
    loom_kernel_clear(base);
    g_free(kernel);
}

static void init_thread(windowed_kernel *kernel, thread_state *own, loom_worker *worker) {
    own->worker = worker;
    own->due = g_new(uint32_t, kernel->config.node_count);
    if (kernel->leaders)
        own->group = loom_group_new(&kernel->config, kernel->leaders, worker);
    if (kernel->config.free_nodes.end > 0)
        worker->lockstep = loom_lockstep_new(&kernel->config, run_free_nodes, kernel);
    worker->per_width = (UINT64_C(1) << LOOM_WIDTH_SHIFT) / (uint64_t)kernel->width + 1;
    worker->near_span = (uint64_t)kernel->width * (LOOM_SLOTS - 1);
    for (uint32_t slot = 0; slot < LOOM_SLOTS; slot++)
        worker->inboxes[slot] = g_new0(loom_packet *, kernel->config.node_count);
}

loom_kernel *loom_windowed_kernel_new(const loom_kernel_config *config) {
    loom_grouping grouping = loom_group_nodes(config, MIN(config->notice_delay, 1 << TIME_BITS));
    windowed_kernel *kernel = g_new(windowed_kernel, 1);
    *kernel = (windowed_kernel){
        .base = {.advance = advance, .next = next, .book = book, .free = destroy},
        .config = *config,
        .width = grouping.width,
        .leaders = grouping.leaders,
        .due_links = grouping.leaders ? g_new(due_link, config->node_count) : NULL,
        .threads = g_aligned_alloc0(config->threads, sizeof(thread_state), CACHE_LINE),
        .node_slots = g_new0(node_slot, config->node_count),
        .senders = g_new(loom_worker *, config->threads),
        .far_packets = loom_far_packets_new(),
        .alarms = loom_alarms_new(config->node_count),
    };
    loom_kernel_init(&kernel->base, config, config->threads);
    for (uint32_t i = 0; i < config->threads; i++)
        init_thread(kernel, &kernel->threads[i], kernel->base.workers[i]);
    for (uint32_t i = 0; i < config->node_count; i++) {
        uint32_t home = (uint32_t)(config->nodes[i]->locality * (float)config->threads);
        kernel->node_slots[i].home = MIN(home, config->threads - 1);
        if (kernel->due_links)
            kernel->due_links[i].first = LOOM_NO_NODE;
        set_alarm(kernel, i);
    }
    return &kernel->base;
}
