/* This is NCCL as a rank sees it. It hands rings and trees to a host collective, and the rest to
 * pairs.c. */
#include "workloads/collectives/nccl/pairs.h"

/* A ring or a tree within one host has nothing to stream. The network can follow slices only if all
 * of a lane's go by one port, and none between two ranks of a host. */
static const loom_nccl_mode *mode_for(const loom_activity *activity) {
    const loom_job *job = activity->rank->job;
    if (!job->network.takes_streams || (!loom_op_goes_in_pairs(activity->task->op) &&
                                        loom_activity_group(activity)->hosts->count == 1))
        return &loom_sliced_mode;
    if (!job->network.follows_slices)
        return &loom_streamed_mode;
    bool may_follow = job->graph->machine.nic_ports == 1 &&
                      (job->settings.nvlink || job->graph->machine.gpus == 1);
    return may_follow ? &loom_followed_mode : &loom_sliced_mode;
}

static bool start(loom_activity *activity) {
    bool may_be_pat = loom_op_suits_pat(activity->task->op) &&
                      loom_activity_group(activity)->hosts->most_members == 1;
    loom_nccl_plan plan;
    if (loom_op_goes_in_pairs(activity->task->op))
        loom_pairs_start(activity, mode_for(activity));
    else if (may_be_pat && (plan = loom_nccl_choose(activity)).algorithm == LOOM_PAT)
        loom_pairs_start_pat(activity, mode_for(activity), &plan);
    else
        loom_host_collective_join(activity, mode_for(activity));
    return false;
}

static void acknowledged(loom_rank *rank G_GNUC_UNUSED, const loom_message *message) {
    loom_listener *listener = message->cookie;
    listener->acknowledged(listener, message);
}

static void explain(const loom_activity *activity, GString *text) {
    (activity->work ? loom_pairs_explain : loom_host_collective_explain)(activity, text);
}

const loom_library_ops loom_nccl_library = {
    start,   acknowledged,       loom_channels_received,
    explain, loom_pairs_abandon, loom_host_collectives_clear};
