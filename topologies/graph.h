/* A *graph* describes a fabric. Its *nodes* are hosts and switches, and a *link* joins a *port*
 * of one node to a port of another. Each of the two ports has an *edge*, which is the link's
 * direction that leaves from it. A host's ports are those of its NICs, and packets name them by
 * *address*: host × ports + port. A *tier* is a level of the fabric, such as the leaves. A
 * *site* is a data centre, and a *long link* joins two of them.
 *
 * Invariants:
 * - Hosts are nodes 0 to host_count - 1. The switches follow, tier by tier, with the leaves
 *   first.
 * - Every host has the same number of ports, and each is joined to a switch.
 * - The two edges of a link have the same `link`, and each names the other's node and port. */
#pragma once

#include "records/tables.h"
#include "records/tier.h"
#include "topologies/machine.h"

#include <glib.h>
#include <stdbool.h>

enum {
    LOOM_MOST_PORTS = 32768,
    LOOM_MOST_LINKS = 1 << 24,
    LOOM_MOST_HOPS = 64,
    LOOM_MOST_ENDPOINTS = 1 << 22
};

typedef struct {
    int64_t rate;    /* bit/s */
    loom_time delay; /* one way */
    double loss;     /* the chance that a packet is lost */
} loom_cable;

/* What else a link does to packets, beside its cable's independent losses. */
typedef struct {
    double bit_error_rate;
    double burst;                    /* packets in the mean bad spell, or LOOM_AUTO */
    double burst_loss;               /* the chance of a loss within a bad spell */
    double reorder;                  /* the chance that a packet comes late */
    double duplicate;                /* the chance that a packet comes again */
    loom_time stray_delay;           /* the most by which either is late */
    loom_setting *dependent_keys[3]; /* where burst, burst_loss and stray_delay were set */
} loom_flaws;

/* One direction of a link, named by the port that it leaves from. */
typedef struct {
    uint32_t link; /* its number, from 0 */
    uint32_t peer; /* the node at the far end */
    uint16_t peer_port;
    uint8_t dimension; /* a route takes the lowest that brings it nearer */
    uint8_t spares;    /* further cables that are bonded with it, and count in its rate */
    loom_cable cable;
    const int64_t *drops;    /* packets to lose, counted from 1, rising; ends with a 0; or NULL */
    int64_t drop_every;      /* each packet whose count is a multiple of this is lost; or 0 */
    const loom_flaws *flaws; /* or NULL */
} loom_edge;

typedef struct {
    char *name;
    loom_tier tier;
    uint32_t file_id; /* its number in an ns-3 topology file, or else its own */
    uint32_t site;    /* counted from 0 */
    float position;   /* within its tier, in [0, 1) */
    GArray *edges;    /* of loom_edge, by port */
} loom_vertex;

/* What an imported link is called. Any may be NULL. */
typedef struct {
    const char *ports[2]; /* at its lower node, and at the other */
    const char *label;    /* what is written on the cable */
    const char *type;     /* of cable, for the bill */
} loom_link_names;

typedef struct {
    GArray *vertices; /* of loom_vertex, by node */
    uint32_t host_count;
    uint32_t link_count;
    uint32_t nics;               /* ports in each host */
    uint32_t sites;              /* how many */
    uint32_t group_size;         /* switches in each group of a dragonfly, numbered in turn; or 0 */
    loom_cable long_link;        /* the cable between sites, before any override */
    bool has_strays;             /* a link reorders or duplicates */
    bool is_direct;              /* hosts forward: each leaf is the router inside one */
    bool is_patched;             /* it is wired through a patch panel, to suit the jobs' traffic */
    loom_link_names *link_names; /* by link, or NULL */
    /* Slurm's levels, innermost first; or none. Each gives every host the first of its part. */
    GPtrArray *domains;
    uint32_t aggregation_nodes; /* SHARP's, which an import has left out */
    const struct loom_fault *faults;
    uint32_t fault_count;
    loom_machine machine; /* what every host is made of */
    GPtrArray *owned;     /* what edges point to */
} loom_graph;

loom_graph *loom_graph_new(void);
void loom_graph_free(loom_graph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_graph, loom_graph_free)

/* Adds nodes named after the tier ("leaf0", "leaf1", ...) and returns the first one's id. */
uint32_t loom_graph_add_tier(loom_graph *graph, loom_tier tier, uint32_t count);

/* Joins the next free port of each node. */
void loom_graph_connect(loom_graph *graph, uint32_t a, uint32_t b, loom_cable cable);

void loom_graph_rename(loom_graph *graph, uint32_t node, const char *name);
/* A copy that lives as long as the graph. */
const char *loom_graph_keep(loom_graph *graph, const char *text);

/* Joins each of the host's NICs to the switch. */
void loom_graph_plug_in(loom_graph *graph, uint32_t host, uint32_t leaf, loom_cable cable);

static inline loom_vertex *loom_graph_vertex(const loom_graph *graph, uint32_t node) {
    return &g_array_index(graph->vertices, loom_vertex, node);
}

static inline loom_tier loom_graph_tier(const loom_graph *graph, uint32_t node) {
    return loom_graph_vertex(graph, node)->tier;
}

static inline const char *loom_graph_name(const loom_graph *graph, uint32_t node) {
    return loom_graph_vertex(graph, node)->name;
}

static inline uint32_t loom_graph_ports(const loom_graph *graph, uint32_t node) {
    return loom_graph_vertex(graph, node)->edges->len;
}

static inline loom_edge *loom_graph_edge(const loom_graph *graph, uint32_t node, uint32_t port) {
    return &g_array_index(loom_graph_vertex(graph, node)->edges, loom_edge, port);
}

static inline uint32_t loom_graph_addresses(const loom_graph *graph) {
    return graph->host_count * graph->nics;
}

/* Of the NIC's first port. */
static inline uint32_t loom_graph_address(const loom_graph *graph, uint32_t host, uint32_t nic) {
    return host * graph->nics + nic * (uint32_t)graph->machine.nic_ports;
}

static inline loom_edge *loom_graph_uplink(const loom_graph *graph, uint32_t address) {
    return loom_graph_edge(graph, address / graph->nics, address % graph->nics);
}

static inline uint32_t loom_graph_site(const loom_graph *graph, uint32_t node) {
    return loom_graph_vertex(graph, node)->site;
}

static inline bool loom_graph_is_long_link(const loom_graph *graph, uint32_t node,
                                           const loom_edge *edge) {
    return loom_graph_site(graph, node) != loom_graph_site(graph, edge->peer);
}

/* Of a dragonfly's switch, counted from 1. Any other node has 0. */
static inline uint32_t loom_graph_group(const loom_graph *graph, uint32_t node) {
    return graph->group_size && node >= graph->host_count
               ? 1 + (node - graph->host_count) / graph->group_size
               : 0;
}

/* Whether the link joins two groups of a dragonfly. */
static inline bool loom_graph_is_global_link(const loom_graph *graph, uint32_t node,
                                             const loom_edge *edge) {
    return MIN(node, edge->peer) >= graph->host_count &&
           loom_graph_group(graph, node) != loom_graph_group(graph, edge->peer);
}

/* Whether two addresses are at different sites. */
static inline bool loom_graph_are_apart(const loom_graph *graph, uint32_t a, uint32_t b) {
    return graph->sites > 1 &&
           loom_graph_site(graph, a / graph->nics) != loom_graph_site(graph, b / graph->nics);
}

/* Of the host's first NIC. */
static inline int64_t loom_graph_line_rate(const loom_graph *graph, uint32_t host) {
    return loom_graph_edge(graph, host, 0)->cable.rate;
}

/* Finds the connected parts of the fabric, over the links between switches that pass the test,
 * which may be NULL. Returns for each switch the lowest switch of its part, and for each host
 * itself. */
typedef bool loom_edge_test(const loom_graph *graph, uint32_t node, const loom_edge *edge,
                            const void *context);
uint32_t *loom_graph_parts(const loom_graph *graph, loom_edge_test *test, const void *context);
/* The same, over only the links between leaves and spines. */
uint32_t *loom_graph_pods(const loom_graph *graph);

/* Whether no link loses, reorders or repeats a packet. */
bool loom_graph_is_flawless(const loom_graph *graph);
/* Whether any link has losses or bit errors, by itself or through a fault. */
bool loom_graph_damages_frames(const loom_graph *graph);

/* Patterns may use * and ?. An edge matches "FROM->TO", or "FROM" alone. */
bool loom_graph_node_matches(const loom_graph *graph, uint32_t node, const char *pattern);
bool loom_graph_node_matches_any(const loom_graph *graph, uint32_t node,
                                 const char *const *patterns);
bool loom_graph_pair_matches(const loom_graph *graph, uint32_t from, uint32_t to,
                             const char *pattern);

/* `patterns` ends with a NULL, or is one. */
bool loom_graph_pair_matches_any(const loom_graph *graph, uint32_t from, uint32_t to,
                                 const char *const *patterns);

/* "leaf0->host1", or with an import's names "leaf0[swp1]->host1[eth0]". */
char *loom_graph_port_name(const loom_graph *graph, uint32_t node, uint32_t port);

/* For messages: "host0 to host15, leaf0 to leaf3". */
char *loom_graph_describe_names(const loom_graph *graph);
