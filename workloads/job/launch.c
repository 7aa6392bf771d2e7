/* Completes a job's program once its ranks have their GPUs, and makes their clients. */
#include "workloads/job/launch.h"

#include "topologies/generators/direct.h"
#include "workloads/collectives/hierarchy.h"
#include "workloads/collectives/nccl/nccl.h"
#include "workloads/job/flow_list.h"
#include "workloads/job/kind.h"
#include "workloads/tasks/tails.h"
#include "workloads/traffic/flow_player.h"

#include <assert.h>

static void find_strides(const loom_job *job, loom_rank_group *group) {
    const loom_group_hosts *by_host = group->hosts;
    uint32_t count = by_host ? by_host->count : group->ranks->len;
    g_autofree uint32_t *hosts = g_new(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        hosts[i] = loom_job_host(job, by_host ? by_host->members[by_host->at[i].first]
                                              : g_array_index(group->ranks, uint32_t, i));
    group->strides = loom_direct_strides(job->graph, hosts, count);
}

static void lay_out(const loom_job *job) {
    loom_job_split_groups(job);
    job->plan.program->addresses =
        job->plan.program->has_gets ? g_new(uint32_t, job->plan.ranks) : NULL;
    for (uint32_t rank = 0; job->plan.program->has_gets && rank < job->plan.ranks; rank++)
        job->plan.program->addresses[rank] = loom_job_address(job, rank);
    if (loom_uses_nccl(job->plan.program))
        loom_nccl_sort_ranks_by_host(job);
    for (guint i = 0; job->graph->is_direct && i < job->plan.program->groups->len; i++)
        find_strides(job, loom_program_group(job->plan.program, i));
    if (g_str_equal(loom_setting_find(job->scenario->root, "cut.policy")->text, "critical") &&
        job->plan.driver == &loom_rank_driver)
        loom_job_find_tails(job);
}

bool loom_job_has_paths(const loom_job *job) {
    for (guint i = 0; job->plan.flows && i < job->plan.flows->len; i++) {
        const loom_flow *flow = &g_array_index(job->plan.flows, loom_flow, i);
        if (!loom_job_check_pair(job, (uint32_t)flow->src, (uint32_t)flow->dst, job->keys, NULL))
            return false;
    }
    return job->plan.flows || job->plan.driver->check_paths(job, NULL);
}

void loom_job_launch(loom_job *job, loom_placer *place, void *context) {
    assert(!job->state.clients);
    job->state.clients = g_new0(loom_client *, job->plan.ranks);
    if (job->plan.flows)
        loom_flow_players_make(job);
    else
        lay_out(job);
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++) {
        if (!job->plan.flows)
            job->state.clients[rank] = job->plan.driver->make(job, rank);
        if (job->state.clients[rank])
            place(context, loom_job_host(job, rank), job->state.clients[rank]);
    }
    if (!job->plan.flows && loom_uses_nccl(job->plan.program))
        loom_nccl_find_slowest_hosts(job);
}

double loom_job_progress(const loom_job *job) {
    enum { SAMPLES = 16 };
    double sum = 0;
    for (uint32_t i = 0; job->state.clients && !job->plan.flows && i < SAMPLES; i++)
        sum += job->plan.driver->progress(job->state.clients[i * job->plan.ranks / SAMPLES]);
    return sum / SAMPLES;
}
