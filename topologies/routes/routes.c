/* Fills the table of routes, by a breadth-first search from each leaf. In a dragonfly a path
 * is shorter if it has fewer global links, as minimal routing has it. */
#include "topologies/routes/routes.h"

#include <assert.h>
#include <string.h>

#define UNREACHED UINT32_MAX

enum { GLOBAL_LINK = 1 << 19 }; /* what one adds to a distance, beside its count of links */

/* One direction of a link between two switches. */
typedef struct {
    uint32_t peer; /* a switch, counted from 0 */
    uint16_t port;
    uint8_t dimension;
    bool is_global;
} trunk;

/* The links between switches, packed for searching. */
typedef struct {
    uint32_t switches; /* how many */
    uint32_t *first;   /* a switch's trunks are first[s] to first[s + 1] */
    trunk *trunks;
    uint32_t *distance;  /* by switch: to the leaf at hand, or UNREACHED */
    uint32_t *queue;     /* of switches, for the search; a ring */
    bool *is_queued;     /* by switch */
    GArray *sets;        /* of uint16_t; it becomes the routes' own */
    GHashTable *offsets; /* a set, as GBytes, to its offset in `sets` */
} router;

static void pack_trunks(router *work, const loom_graph *graph, const bool *withdrawn) {
    GArray *trunks = g_array_sized_new(FALSE, FALSE, sizeof(trunk), 1);
    work->first = g_new0(uint32_t, work->switches + 1);
    for (uint32_t s = 0; s < work->switches; s++) {
        for (uint32_t port = 0; port < loom_graph_ports(graph, graph->host_count + s); port++) {
            const loom_edge *edge = loom_graph_edge(graph, graph->host_count + s, port);
            if (edge->peer >= graph->host_count && !(withdrawn && withdrawn[edge->link]))
                g_array_append_vals(
                    trunks,
                    &(trunk){edge->peer - graph->host_count, (uint16_t)port, edge->dimension,
                             loom_graph_is_global_link(graph, graph->host_count + s, edge)},
                    1);
        }
        work->first[s + 1] = trunks->len;
    }
    work->trunks = (trunk *)g_array_free(trunks, FALSE);
}

static uint32_t length_of(const trunk *own) {
    return own->is_global ? GLOBAL_LINK + 1 : 1;
}

static void measure_from(router *work, uint32_t leaf) {
    for (uint32_t s = 0; s < work->switches; s++)
        work->distance[s] = s == leaf ? 0 : UNREACHED;
    work->queue[0] = leaf;
    for (uint32_t head = 0, queued = 1; queued > 0; head = (head + 1) % work->switches, queued--) {
        uint32_t s = work->queue[head];
        work->is_queued[s] = false;
        for (const trunk *own = &work->trunks[work->first[s]];
             own < &work->trunks[work->first[s + 1]]; own++) {
            if (work->distance[own->peer] <= work->distance[s] + length_of(own))
                continue;
            work->distance[own->peer] = work->distance[s] + length_of(own);
            if (!work->is_queued[own->peer])
                work->queue[(head + queued++) % work->switches] = own->peer;
            work->is_queued[own->peer] = true;
        }
    }
}

/* Returns the set's offset, and adds the set if it is new. `guess` is the offset for the leaf
 * before, which is often right. */
static uint32_t intern(router *work, const uint16_t *set, uint32_t guess) {
    size_t size = (set[0] + (size_t)1) * sizeof *set;
    const uint16_t *guessed = &g_array_index(work->sets, uint16_t, guess);
    if (guessed[0] == set[0] && memcmp(guessed, set, size) == 0)
        return guess;
    g_autoptr(GBytes) key = g_bytes_new(set, size);
    uint32_t offset = GPOINTER_TO_UINT(g_hash_table_lookup(work->offsets, key));
    if (offset == 0 && set[0] > 0) {
        offset = work->sets->len;
        g_array_append_vals(work->sets, set, set[0] + 1U);
        g_hash_table_insert(work->offsets, g_steal_pointer(&key), GUINT_TO_POINTER(offset));
    }
    return offset;
}

/* A switch's trunks stand in order of dimension. */
static void gather_ports(const router *work, uint32_t s, uint16_t *set) {
    uint8_t dimension = UINT8_MAX;
    set[0] = 0;
    for (const trunk *own = &work->trunks[work->first[s]]; own < &work->trunks[work->first[s + 1]];
         own++)
        if ((uint64_t)work->distance[own->peer] + length_of(own) == work->distance[s] &&
            own->dimension <= dimension) {
            set[++set[0]] = own->port;
            dimension = own->dimension;
        }
}

/* Whether the leaf is a *twin* of the one before it: both are joined to the same switches. */
static bool is_twin(const router *work, uint32_t leaf) {
    uint32_t count = work->first[leaf + 1] - work->first[leaf];
    bool same = leaf > 0 && count == work->first[leaf] - work->first[leaf - 1];
    for (uint32_t i = work->first[leaf]; same && i < work->first[leaf + 1]; i++)
        same = work->trunks[i].peer == work->trunks[i - count].peer && !work->trunks[i].is_global &&
               !work->trunks[i - count].is_global;
    return same;
}

static void fill_entry(router *work, loom_routes *routes, uint32_t s, uint32_t leaf,
                       uint16_t *set) {
    gather_ports(work, s, set);
    uint32_t *entry = &routes->set_of[(size_t)s * routes->column_count + leaf];
    if (work->distance[s] != UNREACHED)
        routes->most_links = MAX(routes->most_links, work->distance[s] % GLOBAL_LINK + 2);
    if (work->distance[s] != UNREACHED && s < routes->leaf_count)
        routes->diameter = MAX(routes->diameter, work->distance[s] % GLOBAL_LINK + 2);
    *entry = intern(work, set, leaf > 0 ? entry[-1] : 0);
}

/* Twins look alike from everywhere but each other and their neighbours, so the column of one is
 * copied and then corrected. A pod thus needs only one search. */
static void follow_twin(router *work, loom_routes *routes, uint32_t leaf, uint16_t *set) {
    work->distance[leaf - 1] = work->distance[leaf];
    work->distance[leaf] = 0;
    for (uint32_t s = 0; s < work->switches; s++) {
        uint32_t *entry = &routes->set_of[(size_t)s * routes->column_count + leaf];
        *entry = entry[-1];
    }
    fill_entry(work, routes, leaf - 1, leaf, set);
    fill_entry(work, routes, leaf, leaf, set);
    for (uint32_t i = work->first[leaf]; i < work->first[leaf + 1]; i++)
        fill_entry(work, routes, work->trunks[i].peer, leaf, set);
}

static void fill_sets(router *work, loom_routes *routes) {
    g_autofree uint16_t *set = g_new(uint16_t, LOOM_MOST_PORTS + 1);
    for (uint32_t leaf = 0; leaf < routes->leaf_count; leaf++) {
        if (is_twin(work, leaf)) {
            follow_twin(work, routes, leaf, set);
            continue;
        }
        measure_from(work, leaf);
        for (uint32_t s = 0; s < work->switches; s++)
            fill_entry(work, routes, s, leaf, set);
    }
}

static void copy_columns(loom_routes *routes, uint32_t node_count) {
    for (uint32_t address = 0; address < routes->host_count * routes->nics; address++) {
        loom_attachment own = routes->attachments[address];
        uint32_t shared = own.leaf - routes->host_count;
        for (uint32_t node = routes->host_count; own.column != shared && node < node_count; node++)
            *loom_routes_entry(routes, node, own.column) = *loom_routes_entry(routes, node, shared);
    }
}

static uint32_t count_leaves(const loom_graph *graph) {
    uint32_t count = 0;
    for (uint32_t address = 0; address < loom_graph_addresses(graph); address++)
        count = MAX(count, loom_graph_uplink(graph, address)->peer - graph->host_count + 1);
    return count;
}

double loom_routes_least_bytes(const loom_graph *graph) {
    return (double)(graph->vertices->len - graph->host_count) * count_leaves(graph) *
           sizeof(uint32_t);
}

static loom_routes *build(const loom_graph *graph, const bool *apart, const bool *withdrawn) {
    loom_routes *routes = g_new0(loom_routes, 1);
    routes->host_count = graph->host_count;
    routes->nics = graph->nics;
    uint32_t addresses = loom_graph_addresses(graph);
    routes->attachments = g_new(loom_attachment, addresses);
    routes->leaf_count = count_leaves(graph);
    routes->column_count = routes->leaf_count;
    for (uint32_t address = 0; address < addresses; address++) {
        const loom_edge *edge = loom_graph_uplink(graph, address);
        assert(edge->peer >= graph->host_count);
        uint32_t column =
            apart && apart[address] ? routes->column_count++ : edge->peer - graph->host_count;
        routes->attachments[address] = (loom_attachment){edge->peer, column, edge->peer_port};
    }

    router work = {.switches = graph->vertices->len - graph->host_count};
    work.distance = g_new0(uint32_t, work.switches);
    work.queue = g_new(uint32_t, work.switches);
    work.is_queued = g_new0(bool, work.switches);
    work.sets = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint16_t)), 1); /* the empty set */
    work.offsets =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    routes->set_of = g_new0(uint32_t, (size_t)work.switches * routes->column_count);
    pack_trunks(&work, graph, withdrawn);
    fill_sets(&work, routes);
    copy_columns(routes, graph->vertices->len);
    routes->sets_length = work.sets->len;
    routes->sets = (uint16_t *)g_array_free(work.sets, FALSE);
    assert(routes->sets[0] == 0);

    g_hash_table_unref(work.offsets);
    g_free(work.first);
    g_free(work.trunks);
    g_free(work.distance);
    g_free(work.queue);
    g_free(work.is_queued);
    return routes;
}

loom_routes *loom_routes_new(const loom_graph *graph, const bool *apart) {
    return build(graph, apart, NULL);
}

loom_routes *loom_routes_without(const loom_graph *graph, const bool *withdrawn) {
    return build(graph, NULL, withdrawn);
}

uint32_t loom_routes_add_set(loom_routes *routes, const uint16_t *set) {
    uint32_t offset = routes->sets_length, length = set[0] + 1U;
    routes->sets_length += length;
    routes->sets = g_renew(uint16_t, routes->sets, routes->sets_length);
    memcpy(&routes->sets[offset], set, length * sizeof *set);
    return offset;
}

void loom_routes_free(loom_routes *routes) {
    g_free(routes->attachments);
    g_free(routes->set_of);
    g_free(routes->sets);
    g_free(routes);
}
