/* The family of topologies. */
#pragma once

#include "scenario/scenario.h"
#include "topologies/graph.h"

#define LOOM_LINK_RATE LOOM_RANGE(RATE, "1Mbps", "100Tbps")
#define LOOM_LINK_DELAY LOOM_RANGE(DELAY, "0s", "10s")

/* What a topology is built from, beside its own settings. */
typedef struct {
    loom_cable cable;    /* of the hosts' links */
    loom_setting *group; /* its settings */
    loom_scenario *scenario;
} loom_site;

typedef struct {
    loom_alternative head;
    bool (*build)(loom_graph *graph, const void *config, const loom_site *site, GError **error);
} loom_topology_ops;

extern const loom_topology_ops loom_star, loom_leaf_spine, loom_fat_tree, loom_rail, loom_sites,
    loom_topology_file;

/* Refuses a fabric that would be too large. */
bool loom_site_check_size(const loom_site *site, double most_ports, double links, GError **error);

/* A higher tier's links: the rate and delay are those of the tier below unless given. */
static inline loom_cable loom_cable_above(loom_cable below, int64_t rate, loom_time delay) {
    return (loom_cable){rate == LOOM_AUTO ? below.rate : rate,
                        delay == LOOM_AUTO ? below.delay : delay, below.loss};
}

void loom_topology_declare(loom_schema *schema);
loom_graph *loom_topology_build(loom_scenario *scenario, GError **error);
/* The last layer gives the shape, and any may give the hosts' cable. */
loom_graph *loom_topology_build_from(loom_scenario *scenario, loom_layers layers, GError **error);
