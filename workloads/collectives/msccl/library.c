/* The library of a job that has schedules. It hands the collectives that they serve to the
 * interpreter, and all else to the job's usual library. */
#include "workloads/collectives/msccl/interpreter.h"
#include "workloads/collectives/msccl/msccl.h"

static const loom_library_ops *usual(const loom_rank *rank) {
    return loom_usual_library(rank->job->plan.program);
}

static bool start(loom_activity *activity) {
    const loom_msccl *schedule =
        loom_msccl_for(activity->rank->job->plan.program, loom_activity_group(activity)->ranks->len,
                       activity->task);
    if (schedule && activity->phase_count == 0)
        return loom_msccl_start(activity, schedule);
    activity->library = usual(activity->rank);
    return activity->library->start(activity);
}

static void acknowledged(loom_rank *rank, const loom_message *message) {
    if (message->tag.index & LOOM_MSCCL_MESSAGE)
        loom_msccl_acknowledged(message);
    else
        usual(rank)->acknowledged(rank, message);
}

static void received(loom_rank *rank, const loom_message *message) {
    (message->tag.index & LOOM_MSCCL_MESSAGE ? loom_msccl_received
                                             : usual(rank)->received)(rank, message);
}

static void clear(loom_rank *rank) {
    if (usual(rank)->clear)
        usual(rank)->clear(rank);
}

const loom_library_ops loom_msccl_library = {
    start, acknowledged, received, loom_msccl_explain, loom_msccl_abandon, clear};
