/* A *wiring* is a fabric's nodes and links, and nothing else. A result has one in its tables. An
 * audit keeps one in its JSON, so that its page has a map even if nothing was simulated. */
#pragma once

#include "analysis/json.h"
#include "records/tables.h"
#include "records/tier.h"

typedef struct {
    char name[LOOM_NAME_BYTES];
    loom_tier tier;
    uint32_t group; /* as in loom_node_row */
} loom_wired_node;

typedef struct {
    GArray *nodes; /* of loom_wired_node */
    GArray *links; /* of loom_link_row, whose ends are all among the nodes */
} loom_map_wiring;

loom_map_wiring *loom_wiring_new(void);
void loom_wiring_free(loom_map_wiring *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_map_wiring, loom_wiring_free)

/* A record sink for the rows of nodes, and then of links. */
void loom_wiring_take(void *wiring, loom_table_id table, const void *row);
/* Puts the links in the order of their lower nodes, and of the ports there. */
void loom_wiring_sort(loom_map_wiring *self);

/* It keeps who is joined to whom, but not by how many links or how fast. */
json_t *loom_wiring_json(loom_map_wiring *self);
/* Without nodes if the JSON is NULL. */
loom_map_wiring *loom_wiring_from_json(const json_t *groups);

static inline const loom_wired_node *loom_wiring_node(const loom_map_wiring *self, guint node) {
    return &g_array_index(self->nodes, loom_wired_node, node);
}

static inline const loom_link_row *loom_wiring_link(const loom_map_wiring *self, guint link) {
    return &g_array_index(self->links, loom_link_row, link);
}
