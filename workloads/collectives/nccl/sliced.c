/* The sliced mode posts every slice, as NCCL does. A receiver clears a window of slices when it
 * starts, and one more for each that arrives. Each host starts and ends by itself, and learns of
 * the others only from their messages. */
#include "workloads/collectives/nccl/mode.h"

static void open_lane(loom_lane *lane) {
    lane->window = lane->channels->plan.window;
}

static void joined(loom_host_collective *self, const loom_activity *last) {
    loom_host_collective_launch(self, &last->path.first.breakdown);
}

/* The last slice from another host may still have to reach all the ranks of this one. */
static void drained(loom_host_collective *self) {
    loom_time left = self->channels->lanes_ended + loom_host_collective_spreading_time(self) -
                     loom_client_now(&self->leader->client);
    if (self->hosts->count > 1 && left > 0)
        loom_host_collective_finish_after(self, left);
    else
        loom_host_collective_finish(self);
}

const loom_nccl_mode loom_sliced_mode = {
    .open_lane = open_lane,
    .clear_to_send = loom_lane_post_clearance,
    .joined = joined,
    .drained = drained,
};
