/* What every node may know of the fabric, because it never changes during a run. */
#pragma once

#include "models/port.h"
#include "topologies/routes.h"

typedef struct {
    const loom_graph *graph;
    const loom_routes *routes;
    const loom_latency *latencies; /* by node */
    int64_t largest_frame;         /* wire bytes */
    uint64_t seed;
    bool eager_timers;
} loom_blueprint;

static inline loom_port_plan loom_blueprint_port(const loom_blueprint *blueprint, uint32_t node,
                                                 uint32_t port, const loom_classes *classes) {
    const loom_edge *edge = loom_graph_edge(blueprint->graph, node, port);
    return (loom_port_plan){.edge = edge,
                            .node = node,
                            .index = (uint16_t)port,
                            .peer_latency = blueprint->latencies[edge->peer],
                            .classes = classes,
                            .seed = blueprint->seed};
}
