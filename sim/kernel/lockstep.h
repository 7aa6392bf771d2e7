/* Nodes in "lockstep" run their events of a window one at a time, in the heap kernel's order. So
 * they may act on each other at once, as they may there (loom_node_enter). The other nodes are
 * "free", and keep the speed of activations. They run after the lockstep, and so lag behind it,
 * unless a node has them catch up (loom_node_synchronize). It all needs one thread.
 *
 * The "members" are the nodes in lockstep that have something to do in the window. */
#pragma once

#include "sim/kernel/kernel.h"

typedef struct loom_lockstep loom_lockstep;

/* `run_free_nodes` runs those through all their events before `cut`. */
loom_lockstep *loom_lockstep_new(const loom_kernel_config *config,
                                 void (*run_free_nodes)(void *kernel, loom_time cut), void *kernel);
void loom_lockstep_free(loom_lockstep *self);

bool loom_lockstep_has(const loom_lockstep *self, uint32_t node);
/* Begins a window, whose events before `cut` are to run. */
void loom_lockstep_open(loom_lockstep *self, loom_time start, loom_time cut);
/* Makes the node a member, and copies its packets for this window, which must be in order. A member
 * may be admitted again without any, once it has been given timers. */
void loom_lockstep_admit(loom_lockstep *self, const loom_node *node,
                         const loom_packet *const *packets, size_t count);
/* Returns the number of events. */
uint64_t loom_lockstep_run(loom_lockstep *self);
/* Has the free nodes run all that precedes the event that is running. */
void loom_lockstep_synchronize(loom_lockstep *self);
/* Removes a member and returns its node, or NULL if none is left. */
loom_node *loom_lockstep_dismiss(loom_lockstep *self);
