/* A *mode* is a way to give a collective's data to the network. There are three. sliced.c posts
 * every slice and every clearance, as NCCL does. streamed.c posts one stream in place of a whole
 * run of slices, and works out what the pipeline would have added. followed.c posts streams too,
 * and leaves the pipeline to the network.
 *
 * The mode is chosen as a collective, send or receive starts, and nothing else asks which it is.
 * All the ranks that take part must come to the same choice. */
#pragma once

#include "workloads/collectives/nccl/host_collective.h"

typedef struct loom_nccl_mode {
    /* Sets a new lane's window, and may change the number of its steps. */
    void (*open_lane)(loom_lane *lane);
    void (*close_lane)(loom_lane *lane); /* may be NULL */
    /* Tells a source that the lane has room for more. */
    void (*clear_to_send)(loom_lane *lane, loom_peer source);
    /* The limits that the lane's next stream to that sink carries. NULL if it sends slices. */
    loom_stream_limits (*limits)(const loom_lane *lane, uint32_t sink);

    /* All of a host's ranks have joined. The mode launches the collective, now or later. */
    void (*joined)(loom_host_collective *collective, const loom_activity *last);
    /* Changes the plan of a ring's or a tree's lane before it is added. May be NULL. */
    void (*adapt_lane)(const loom_host_collective *collective, loom_lane_plan *lane);
    /* Its lanes and local messages have all ended. The mode finishes it, now or later. */
    void (*drained)(loom_host_collective *collective);
} loom_nccl_mode;

/* Whether what starts now, and would take `ideal` alone, must go slice by slice for a network that
 * follows slices. */
bool loom_may_meet_losses(const loom_host *host, double ideal);

extern const loom_nccl_mode loom_sliced_mode, loom_streamed_mode, loom_followed_mode;
