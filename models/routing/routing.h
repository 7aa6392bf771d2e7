/* The settings under `routing`, and the rules that give a packet its way from its header alone. */
#pragma once

#include "models/common/catalog.h"
#include "models/routing/ecmp.h"

typedef enum { LOOM_BY_HASH, LOOM_BY_DOWNLINK, LOOM_BY_DESTINATION } loom_fixed_rule;

typedef struct {
    loom_time period;
    loom_time delay; /* from a period's end to its rules being in the switches */
} loom_te_config;

typedef struct loom_routing {
    const loom_graph *graph;
    const loom_routes *routes;
    int rule;            /* a loom_fixed_rule */
    uint64_t tuple_mask; /* of the fields that are hashed */
    bool hashes_qp;
    uint32_t *numbers; /* by address: its number as a destination; NULL under LOOM_BY_HASH */
    uint32_t *strides; /* by switch: what it divides that number by; likewise */

    const loom_lb *balancer;
    void *config; /* the balancer's */
    loom_lb_needs needs;
    uint32_t lanes;       /* that each lossless class has */
    uint32_t most_trunks; /* links between switches that a detour may cross */
    size_t header_offset; /* of the balancer's part in a packet's extension */
} loom_routing;

/* The built-in kinds that have no `choose`. */
extern const loom_lb loom_ecmp, loom_pinned, loom_by_destination, loom_te;

void loom_routing_declare(loom_schema *schema, const loom_catalog *catalog);
/* `routing` comes with its graph and routes. */
bool loom_routing_read(loom_routing *routing, const loom_catalog *catalog, loom_setting *root,
                       GError **error);
void loom_routing_clear(loom_routing *self);

/* Whether a packet's way depends on more than its header. */
static inline bool loom_routing_is_dynamic(const loom_routing *routing) {
    return routing->balancer->choose || routing->balancer == &loom_te;
}

static inline bool loom_routing_takes_detours(const loom_routing *routing) {
    return routing->needs.stretch > 1;
}

/* Whether packets carry something from switch to switch: a header, or a detour's count of hops. */
static inline bool loom_routing_has_header(const loom_routing *routing) {
    return routing->balancer->header_size || loom_routing_takes_detours(routing);
}

static inline bool loom_routing_follows_entropy(const loom_routing *routing) {
    return routing->rule == LOOM_BY_HASH && routing->tuple_mask & UINT16_MAX;
}

/* Whether loom_ecmp_port says it all. */
static inline bool loom_routing_is_default(const loom_routing *routing) {
    return routing->balancer == &loom_ecmp && routing->tuple_mask == UINT64_MAX &&
           !routing->hashes_qp && routing->lanes == 1;
}

/* fixed.c */
void loom_routing_number_destinations(loom_routing *self);
/* A place in `set`, from 0, which the switch `node` has for the packet. `seed` is the switch's. */
uint32_t loom_fixed_way(const loom_routing *self, uint32_t node, uint64_t seed, const uint16_t *set,
                        const loom_packet *packet);
