/* A tree of switches above some NICs, for reducing in the network. */
#pragma once

#include "topologies/graph.h"

enum { LOOM_NO_PARENT = UINT16_MAX };

typedef struct {
    uint16_t parent;  /* a port */
    GArray *children; /* of uint16_t, ports */
} loom_branch;

typedef struct loom_tree {
    GHashTable *branches; /* by switch */
    uint32_t *addresses, count;
} loom_tree;

/* Its root is halfway from the first to the farthest, and `salt` chooses among equal ways. Returns
 * NULL if the NICs are not all different and joined. */
loom_tree *loom_tree_new(const loom_graph *graph, const uint32_t *addresses, uint32_t count,
                         uint64_t salt);
void loom_tree_free(loom_tree *tree);

static inline const loom_branch *loom_tree_branch(const loom_tree *tree, uint32_t node) {
    return g_hash_table_lookup(tree->branches, GUINT_TO_POINTER(node));
}
