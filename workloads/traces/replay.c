/* Replays a data-parallel trace on another number of ranks than it was recorded on. */
#include "workloads/traces/trace.h"

#include <inttypes.h>

static bool check_data_parallel(const loom_job *job, GError **error) {
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++) {
        const loom_task_graph *graph = loom_program_graph(job->plan.program, rank);
        for (uint32_t i = 0; i < graph->tasks->len; i++) {
            const loom_task *task = loom_task_at(graph, i);
            if (task->kind == LOOM_TASK_COMMUNICATION &&
                (!loom_task_is_collective(task) ||
                 loom_program_group(job->plan.program, task->group)->ranks->len < job->plan.ranks))
                return loom_refuse(error, loom_job_key(job, "ranks"),
                                   "only a data-parallel trace runs on other ranks than its %u, "
                                   "and rank %u's node %" PRId64 " (%s) is not among all of them",
                                   job->plan.ranks, rank, task->id, loom_op_name(task->op));
        }
    }
    return true;
}

/* Each collective keeps its whole buffer, as the model's size stays the same. */
bool loom_trace_replay_on(loom_job *job, int64_t recorded_on, int64_t ranks, GError **error) {
    loom_program *program = job->plan.program;
    for (uint32_t rank = 0; recorded_on > job->plan.ranks && rank < job->plan.ranks; rank++) {
        const loom_task_graph *graph = loom_program_graph(program, rank);
        for (uint32_t i = 0; i < graph->tasks->len; i++)
            loom_trace_widen_gather(loom_task_at(graph, i), job->plan.ranks, (uint64_t)recorded_on);
    }
    if (ranks == LOOM_AUTO || ranks == job->plan.ranks)
        return true;
    if (!check_data_parallel(job, error) || !loom_job_count_ranks(job, ranks, error))
        return false;
    GArray *all = g_array_set_size(loom_program_group(program, 0)->ranks, job->plan.ranks);
    program->graph_of = g_new(uint32_t, job->plan.ranks);
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++) {
        g_array_index(all, uint32_t, rank) = rank;
        program->graph_of[rank] = rank % program->graphs->len;
    }
    for (guint i = 1; i < program->groups->len; i++) {
        g_array_unref(loom_program_group(program, i)->ranks);
        loom_program_group(program, i)->ranks = g_array_ref(all);
    }
    return true;
}
