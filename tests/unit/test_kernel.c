/* The kernels, with toy nodes that throw packets, timers and notices at every distance. */
#include "sim/kernel/event.h"
#include "sim/kernel/grouping.h"

enum { NODES = 23, LOOKAHEAD = 1000, SHORT_LOOKAHEAD = 250, EVENTS_EACH = 3000 };

typedef struct {
    loom_node node;
    uint64_t history; /* a hash of its events, in their order */
    uint32_t events;
    loom_time last_arrival[NODES]; /* two packets of one link never arrive together */
    uint32_t neighbours;           /* runs of this many nodes are joined by short links */
    bool faulty;
    bool meddles; /* it is in lockstep, and reads and wakes other nodes */
} toy;

/* The nodes from here up to there are free, in a run with a lockstep. */
enum { FIRST_FREE = 9, END_OF_FREE = 21 };

static void meddle(toy *self) {
    toy *other = self - self->node.id + loom_reduce(loom_mix(self->history), NODES);
    loom_node_synchronize(&self->node);
    self->history = loom_hash(self->history, other->history);
    if (!other->meddles || self->events >= EVENTS_EACH)
        return;
    loom_node_enter(&other->node, self->node.now);
    loom_node_set_timer(&other->node, self->node.now + (loom_time)(self->history % 3 * 750), 3);
    loom_node_leave(&other->node);
}

static loom_time lookahead_of(uint32_t from, uint32_t to, uint32_t neighbours) {
    return neighbours && from / neighbours == to / neighbours ? SHORT_LOOKAHEAD : LOOKAHEAD;
}

static void list_short_links(const void *neighbours, loom_time limit, GArray *reaches) {
    for (uint32_t from = 0; from < NODES; from++)
        for (uint32_t to = 0; to < NODES; to++) {
            loom_reach reach = {from, to, lookahead_of(from, to, *(const uint32_t *)neighbours)};
            if (reach.lookahead < limit)
                g_array_append_val(reaches, reach);
        }
}

static loom_kernel_config config_for(loom_node **nodes, uint32_t threads,
                                     const uint32_t *neighbours) {
    return (loom_kernel_config){.nodes = nodes,
                                .node_count = NODES,
                                .lookahead = lookahead_of(0, 1, *neighbours),
                                .notice_delay = 1500,
                                .threads = threads,
                                .force_threads = true,
                                .list_short_links = list_short_links,
                                .context = neighbours};
}

static void act(toy *self, uint64_t event) {
    loom_node *node = &self->node;
    uint64_t draw = self->history = loom_hash(loom_hash(self->history, event), (uint64_t)node->now);
    if (self->meddles && draw % 5 == 0)
        meddle(self);
    for (int n = ++self->events < EVENTS_EACH ? 1 + (draw % 8 == 0) : 0; n > 0; n--) {
        draw = loom_mix(draw);
        uint32_t to = loom_reduce(draw, NODES);
        loom_time wait = (loom_time)(draw >> 8 & 7) * (draw >> 12 & 15 ? 250 : 9000);
        if (draw % 8 == 0) {
            loom_node_notify(node, to, draw >> 60);
        } else if (draw % 8 < 3) {
            loom_node_set_timer(node, node->now + wait, draw >> 60);
        } else {
            loom_time arrival = node->now + lookahead_of(node->id, to, self->neighbours) + wait;
            self->last_arrival[to] = MAX(self->last_arrival[to] + 250, arrival);
            loom_packet packet = {.kind = draw >> 16 & 1, .psn = (uint32_t)draw};
            loom_node_send(node, &packet, to, (uint16_t)node->id, self->last_arrival[to]);
        }
    }
}

static void on_packet(loom_node *node, const loom_packet *packet) {
    act((toy *)node, packet->psn);
}

static void on_timer(loom_node *node, loom_timer_id id) {
    act((toy *)node, id);
}

static const char *check(const loom_node *node) {
    return ((const toy *)node)->faulty ? "faulty" : NULL;
}

static void prefetch(const loom_node *node G_GNUC_UNUSED,
                     const loom_packet *const *packets G_GNUC_UNUSED, size_t count G_GNUC_UNUSED) {}

typedef enum { SOUND, FAULTY, MEDDLING } temper;

/* 0 threads: the heap. The run is cut at every multiple of `stride`. */
static uint64_t run(uint32_t threads, loom_time stride, uint32_t neighbours, temper kind,
                    GError **error) {
    bool faulty = kind == FAULTY;
    static const loom_node_ops ops = {on_packet, on_timer, check, prefetch, NULL};
    g_autofree toy *toys = g_new0(toy, NODES);
    loom_node *nodes[NODES];
    for (uint32_t i = 0; i < NODES; i++) {
        loom_node_init(nodes[i] = &toys[i].node, &ops, i, 5);
        loom_node_set_timer(nodes[i], 0, i);
        nodes[i]->locality = (float)i / NODES;
        toys[i].neighbours = faulty && threads ? NODES : neighbours;
        toys[i].meddles = kind == MEDDLING && (i < FIRST_FREE || i >= END_OF_FREE);
    }
    toys[7].faulty = faulty;
    loom_kernel_config config = config_for(nodes, threads, &neighbours);
    if (kind == MEDDLING) {
        config.free_nodes.first = FIRST_FREE;
        config.free_nodes.end = END_OF_FREE;
        config.list_short_links = NULL;
    }
    loom_kernel *kernel =
        threads ? loom_windowed_kernel_new(&config) : loom_heap_kernel_new(&config);
    while (kernel->next(kernel) != LOOM_NEVER &&
           kernel->advance(kernel, (kernel->now / stride + 1) * stride, error))
        for (uint32_t i = 0; i < NODES; i++)
            g_assert_cmpint(nodes[i]->now, <, kernel->now);
    kernel->free(kernel);
    uint64_t hash = 0;
    for (uint32_t i = 0; i < NODES; i++) {
        g_assert_true(faulty || toys[i].events >= EVENTS_EACH);
        hash = loom_hash(hash, toys[i].history);
        loom_node_clear(nodes[i]);
    }
    return hash;
}

static void test_same_order(void) {
    for (uint32_t neighbours = 0; neighbours <= 10; neighbours += 5) {
        uint64_t expected = run(0, LOOM_SECOND, neighbours, SOUND, NULL);
        for (uint32_t threads = 1; threads <= 8; threads *= 2) {
            g_assert_cmphex(run(threads, LOOM_SECOND, neighbours, SOUND, NULL), ==, expected);
            g_assert_cmphex(run(threads, 625, neighbours, SOUND, NULL), ==, expected);
        }
    }
}

static void test_lockstep(void) {
    uint64_t expected = run(0, LOOM_SECOND, 0, MEDDLING, NULL);
    g_assert_cmphex(run(0, LOOM_SECOND, 0, SOUND, NULL), !=, expected);
    g_assert_cmphex(run(1, LOOM_SECOND, 0, MEDDLING, NULL), ==, expected);
    g_assert_cmphex(run(1, 625, 0, MEDDLING, NULL), ==, expected);
}

static void test_groups_leave_work_to_share(void) {
    uint32_t neighbours = 2;
    loom_kernel_config config = config_for(NULL, 1, &neighbours);
    loom_grouping grouping = loom_group_nodes(&config, 1500);
    g_assert_cmpint(grouping.width, ==, LOOKAHEAD);
    g_assert_cmpuint(grouping.leaders[0], ==, 1);
    g_assert_cmpuint(grouping.leaders[20], ==, 21);
    g_assert_cmpuint(grouping.leaders[22], ==, LOOM_NO_NODE);
    g_free(grouping.leaders);

    neighbours = 6;
    grouping = loom_group_nodes(&config, 1500);
    g_assert_cmpint(grouping.width, ==, SHORT_LOOKAHEAD);
    g_assert_null(grouping.leaders);
}

static void test_broken_invariant(void) {
    g_autoptr(GError) error = NULL;
    run(0, LOOM_SECOND, 0, FAULTY, &error);
    g_assert_error(error, LOOM_ERROR, LOOM_ERROR_CHECK);
}

static void test_broken_lookahead(void) {
    if (g_test_subprocess()) {
        loom_node node = {.worker = &(loom_worker){.window_end = 10, .near_span = 70}};
        loom_node_send(&node, &(loom_packet){0}, 0, 0, 9);
        return;
    }
    g_test_trap_subprocess(NULL, 0, 0);
    g_test_trap_assert_failed();
    g_test_trap_assert_stderr("*lands in the window*");
}

static void test_short_link_between_groups(void) {
    if (g_test_subprocess()) {
        run(1, LOOM_SECOND, 5, FAULTY, NULL);
        return;
    }
    g_test_trap_subprocess(NULL, 0, 0);
    g_test_trap_assert_failed();
    g_test_trap_assert_stderr("*lands in the window*");
}

static void test_ties_are_fair(void) {
    enum { INSTANTS = 60000 };
    for (uint16_t ports = 2; ports <= 12; ports++) {
        int wins[12] = {0};
        for (loom_time instant = 0; instant < INSTANTS; instant++) {
            uint32_t least = UINT32_MAX, winner = 0;
            for (uint16_t port = 0; port < ports; port++) {
                uint32_t order = loom_tie_order(
                    loom_mix(ports), &(loom_packet){.time = instant * 83560, .port = port});
                g_assert_cmpuint(order, !=, least);
                winner = order < least ? port : winner;
                least = MIN(least, order);
            }
            wins[winner]++;
        }
        for (uint16_t port = 0; port < ports; port++)
            g_assert_cmpfloat_with_epsilon((double)wins[port] * ports / INSTANTS, 1, 0.06);
    }
}

int main(int count, char **arguments) {
    g_test_init(&count, &arguments, NULL);
    g_test_add_func("/kernel/same_order", test_same_order);
    g_test_add_func("/kernel/lockstep", test_lockstep);
    g_test_add_func("/kernel/groups", test_groups_leave_work_to_share);
    g_test_add_func("/kernel/broken_invariant", test_broken_invariant);
    g_test_add_func("/kernel/broken_lookahead", test_broken_lookahead);
    g_test_add_func("/kernel/short_link_between_groups", test_short_link_between_groups);
    g_test_add_func("/kernel/ties_are_fair", test_ties_are_fair);
    return g_test_run();
}
