/* The family of topologies. */
#pragma once

#include "scenario/schema.h"
#include "topologies/graph.h"

#define LOOM_LINK_RATE LOOM_RANGE(RATE, "1Mbps", "100Tbps")
#define LOOM_LINK_DELAY LOOM_RANGE(DELAY, "0s", "10s")

typedef struct {
    loom_alternative head;
    /* `cable` is that of the hosts' links; `group` is for blame. */
    bool (*build)(loom_graph *graph, const void *config, loom_cable cable,
                  const loom_setting *group, GError **error);
} loom_topology_ops;

extern const loom_topology_ops loom_star, loom_leaf_spine, loom_fat_tree;

/* A higher tier's links: the rate and delay are those of the tier below unless given. */
static inline loom_cable loom_cable_above(loom_cable below, int64_t rate, loom_time delay) {
    return (loom_cable){rate == LOOM_AUTO ? below.rate : rate,
                        delay == LOOM_AUTO ? below.delay : delay, below.loss};
}

void loom_topology_declare(loom_schema *schema);
loom_graph *loom_topology_build(loom_setting *root, GError **error);
