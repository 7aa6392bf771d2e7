/* Next hops on shortest paths, for each (switch, destination leaf). Equal port sets are shared. */
#pragma once

#include "topologies/graph.h"

/* Where a host is plugged in. Switches are counted from 0, and leaves come first. */
typedef struct {
    uint32_t leaf;
    uint16_t port;
} loom_attachment;

typedef struct {
    uint32_t host_count, leaf_count;
    loom_attachment *attachments; /* by host */
    uint32_t *set_of;             /* [switch][leaf]: an offset into `sets` */
    uint16_t *sets;               /* each is a count, then that many ports */
} loom_routes;

loom_routes *loom_routes_new(const loom_graph *graph);
void loom_routes_free(loom_routes *routes);

/* A count, then the ports of the switch `node` that lead towards another leaf. */
static inline const uint16_t *loom_routes_towards(const loom_routes *routes, uint32_t node,
                                                  uint32_t leaf) {
    size_t row = node - routes->host_count;
    return &routes->sets[routes->set_of[row * routes->leaf_count + leaf]];
}

static inline bool loom_routes_join(const loom_routes *routes, uint32_t src, uint32_t dst) {
    uint32_t from = routes->attachments[src].leaf, to = routes->attachments[dst].leaf;
    return from == to || *loom_routes_towards(routes, routes->host_count + from, to) > 0;
}
