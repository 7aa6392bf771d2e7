/* `overrides`: settings for chosen nodes, links or port rates. */
#pragma once

#include "topologies/topology.h"

typedef struct {
    loom_setting *group;
    const char *const *node, *const *link; /* patterns, or NULL */
    int64_t port_rate;                     /* or 0 */
} loom_override;

void loom_overrides_declare(loom_schema *schema);

/* Returns an array of loom_override, having changed the links that they name. */
GArray *loom_overrides_apply(loom_setting *root, loom_graph *graph, GError **error);

/* Appends the group `name` of each override that covers the node and, unless it is 0, the rate of
 * one of its ports. */
void loom_overrides_collect(const GArray *overrides, const loom_graph *graph, uint32_t node,
                            int64_t port_rate, const char *name, GPtrArray *layers);
