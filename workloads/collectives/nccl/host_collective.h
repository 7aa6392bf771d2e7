/* A *host collective* is one host's part in one ring or tree. The host's ranks join it one by one.
 * Once it is launched, it loads their NVLinks with all that they pass among themselves, and
 * meanwhile runs the algorithm's hops to other hosts. The first of them, its *leader*, owns it and
 * posts its messages.
 *
 * Invariants:
 * - It is launched once, after all of the host's ranks have joined.
 * - Its ranks finish together, and it is freed then. */
#pragma once

#include "workloads/collectives/nccl/channels.h"

/* What the hosts of one collective share, in the modes in which they may act on each other. */
typedef struct {
    const struct loom_nccl_mode *mode;
    uint32_t ready;        /* hosts whose ranks have all joined */
    uint32_t drained;      /* hosts whose messages have all ended */
    loom_time lanes_ended; /* the latest on any of those */
    loom_path_tracker path;
    loom_relay relays[LOOM_MOST_CHANNELS];
    struct loom_host_collective *hosts[]; /* NULL for one that has finished */
} loom_shared_collective;

typedef struct loom_host_collective {
    struct loom_host_collective *next; /* in its leader's list */
    loom_rank *leader;
    uint64_t context; /* of its tag, which is the same on every host */
    const loom_group_hosts *hosts;
    uint32_t host_index; /* which of the group's hosts this is */
    uint32_t joined;     /* ranks so far */
    const struct loom_nccl_mode *mode;
    loom_nccl_plan plan;
    loom_path_tracker path;
    loom_channels *channels;        /* NULL until it is launched */
    bool is_closing;                /* only a last wait is left */
    bool is_waiting;                /* for the other hosts to drain */
    loom_shared_collective *shared; /* or NULL */

    loom_activity *leading;   /* the leader's */
    loom_activity *members[]; /* in the order of their joining */
} loom_host_collective;

void loom_host_collective_join(loom_activity *activity, const struct loom_nccl_mode *mode);
/* Appends what the activity waits for. */
void loom_host_collective_explain(const loom_activity *activity, GString *text);
/* Frees those that the rank leads and that never finished. */
void loom_host_collectives_clear(loom_rank *rank);

/* The rest is for the modes. */

/* Posts the first messages. `breakdown` is the last rank's to join. */
void loom_host_collective_launch(loom_host_collective *self, const loom_breakdown *breakdown);
/* Finishes its ranks' activities, and frees it. */
void loom_host_collective_finish(loom_host_collective *self);
/* Does that after a wait. */
void loom_host_collective_finish_after(loom_host_collective *self, loom_time delay);

/* Whether data goes round and round, and not along a chain or through a tree. */
bool loom_host_collective_is_ring(const loom_host_collective *self);
/* How long a slice takes between the NIC and the farthest of the host's ranks. */
loom_time loom_host_collective_spreading_time(const loom_host_collective *self);
