/* A *topology* is a recipe for a graph, such as a fat tree or a file. This is what each must
 * provide, and how one is built. */
#pragma once

#include "scenario/scenario.h"
#include "topologies/graph.h"

#define LOOM_LINK_RATE LOOM_RANGE(RATE, "1Mbps", "100Tbps")
#define LOOM_LINK_DELAY LOOM_RANGE(DELAY, "0s", "10s")

/* What the jobs send in a step, in bytes, for a fabric that is wired to suit them. */
typedef struct {
    GArray *hosts; /* of uint32_t, in the ring's order */
    double bytes;  /* from each to the next */
} loom_ring_demand;

typedef struct {
    GArray *rings; /* of loom_ring_demand, largest first */
    double *pairs; /* bytes, by sending host and then receiving host */
} loom_traffic_demand;

/* What a topology is built from, beside its own settings. */
typedef struct {
    loom_cable cable;    /* of the hosts' links */
    loom_setting *group; /* its settings */
    loom_scenario *scenario;
    const loom_traffic_demand *demand; /* or NULL */
} loom_topology_input;

typedef struct {
    loom_alternative head;
    bool (*build)(loom_graph *graph, const void *config, const loom_topology_input *input,
                  GError **error);
} loom_topology_ops;

extern const loom_topology_ops loom_star, loom_leaf_spine, loom_fat_tree, loom_clos, loom_rail,
    loom_torus, loom_dragonfly, loom_topoopt, loom_sites, loom_topology_file;

/* Refuses a fabric that would be too large. */
bool loom_topology_check_size(const loom_topology_input *input, double most_ports, double links,
                              GError **error);

/* A higher tier's links: the rate and delay are those of the tier below unless given. */
static inline loom_cable loom_cable_above(loom_cable below, int64_t rate, loom_time delay) {
    return (loom_cable){rate == LOOM_AUTO ? below.rate : rate,
                        delay == LOOM_AUTO ? below.delay : delay, below.loss};
}

void loom_topology_declare(loom_schema *schema);
/* If a graph comes out patched without a demand, it is to be built again with one. */
loom_graph *loom_topology_build(loom_scenario *scenario, const loom_traffic_demand *demand,
                                GError **error);
/* The last layer gives the shape, and any may give the hosts' cable. */
loom_graph *loom_topology_build_from(loom_scenario *scenario, loom_layers layers,
                                     const loom_traffic_demand *demand, GError **error);
