/* Counts the virtual lanes that a fabric's routes need, by following every route to each leaf. */
#include "topologies/routes/lanes.h"

#include <string.h>

typedef struct {
    const loom_graph *graph;
    const loom_routes *routes;
    uint32_t column; /* of the destination at hand */
    uint8_t *lanes;  /* by link and direction: those needed from its far end on; 0 until known */
} counter;

static uint8_t lanes_after(const counter *self, uint32_t from, const loom_edge *edge) {
    uint32_t node = edge->peer;
    uint8_t *known = &self->lanes[2 * (size_t)edge->link + (from > node)];
    if (*known)
        return *known;
    const loom_edge *in = loom_graph_edge(self->graph, node, edge->peer_port);
    const uint16_t *set = loom_routes_towards(self->routes, node, self->column);
    uint8_t most = 1;
    for (uint32_t i = 1; i <= set[0]; i++) {
        const loom_edge *out = loom_graph_edge(self->graph, node, set[i]);
        uint8_t own = (uint8_t)(lanes_after(self, node, out) +
                                loom_takes_next_lane(self->graph, node, in, out));
        most = MAX(most, own);
    }
    return *known = most;
}

uint32_t loom_lanes_needed(const loom_graph *graph, const loom_routes *routes) {
    size_t size = 2 * (size_t)graph->link_count;
    g_autofree uint8_t *lanes = g_malloc(size);
    uint32_t most = 1;
    for (counter self = {graph, routes, 0, lanes}; self.column < routes->column_count;
         self.column++) {
        memset(lanes, 0, size);
        for (uint32_t leaf = graph->host_count; leaf < graph->host_count + routes->leaf_count;
             leaf++) {
            const uint16_t *set = loom_routes_towards(routes, leaf, self.column);
            for (uint32_t i = 1; i <= set[0]; i++) {
                uint32_t own = lanes_after(&self, leaf, loom_graph_edge(graph, leaf, set[i]));
                most = MAX(most, own);
            }
        }
    }
    return most;
}
