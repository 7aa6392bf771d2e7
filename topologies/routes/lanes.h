/* Virtual lanes prevent deadlock: a packet moves to the next lane wherever it could otherwise close
 * a cycle of waits.
 *
 * - Switches have an order, and a path that only climbs it and then only descends is part of no
 *   cycle. So one such place is a *valley*: a switch that comes before both of its neighbours on
 *   the path. In a torus that is the dateline of each ring.
 * - A torus's routes take the dimensions in turn, so another is a detour's turn to an earlier one.
 * - In a dragonfly it is the end of each global link. That also keeps what has arrived in a group
 *   from waiting behind what is leaving it. */
#pragma once

#include "topologies/routes/routes.h"

/* Both are edges of `node`, and `out` leads to a switch. */
static inline bool loom_takes_next_lane(const loom_graph *graph, uint32_t node, const loom_edge *in,
                                        const loom_edge *out) {
    if (graph->group_size &&
        (loom_graph_is_global_link(graph, node, in) || loom_graph_is_global_link(graph, node, out)))
        return loom_graph_is_global_link(graph, node, in);
    return in->dimension == out->dimension ? in->peer > node && out->peer > node
                                           : out->dimension < in->dimension;
}

/* One more than the most such places on any route. */
uint32_t loom_lanes_needed(const loom_graph *graph, const loom_routes *routes);
