/* Adds flows to a job's plan, and checks each. */
#include "workloads/job/flow_list.h"

#include "workloads/job/kind.h"

#include <inttypes.h>

bool loom_job_add_flow(loom_job *job, loom_flow flow, const loom_setting *setting, GError **error) {
    if (!loom_job_check_rank(job, MAX(flow.src, flow.dst), setting, error))
        return false;
    if (flow.src == flow.dst)
        return loom_refuse(error, setting, "src and dst are both %" PRId64 ": expected two hosts",
                           flow.src);
    if (!job->plan.flows)
        job->plan.flows = g_array_new(FALSE, FALSE, sizeof flow);
    if (job->plan.flows->len == LOOM_MOST_FLOWS)
        return loom_refuse(error, setting, "too many flows: expected at most %s in a job",
                           loom_show_count(LOOM_MOST_FLOWS).text);
    g_array_append_val(job->plan.flows, flow);
    job->plan.ranks = (uint32_t)MAX(job->plan.ranks, MAX(flow.src, flow.dst) + 1);
    job->plan.dscp_values |= UINT64_C(1) << (flow.has_dscp ? flow.dscp : job->settings.dscp);
    job->plan.step_bytes += (double)flow.size;
    return loom_job_check_pair(job, (uint32_t)flow.src, (uint32_t)flow.dst, setting, error);
}

typedef struct {
    loom_time jitter;
    bool keep_connections;
} posting_config;

#define LOOM_CONFIG posting_config
const loom_param loom_posting_params[] = {
    {LOOM_KEY(jitter), LOOM_RANGE(TIME, "0s", "1d"), .fallback = "0s",
     .help = "Each flow's start is delayed by a random time below this."},
    {LOOM_KEY(keep_connections), .type = LOOM_PARAM_FLAG, .fallback = "false",
     .help = "Whether each flow keeps its queue pairs, with their paths and rates, from step to "
             "step."},
    {0}};

bool loom_job_read_posting(loom_job *job, GError **error) {
    posting_config config;
    if (!loom_read(job->keys, loom_posting_params, &config, error))
        return false;
    loom_time jitter = config.jitter;
    if (job->plan.keeps_connections) /* as the file of flows asks */
        loom_job_key(job, "keep_connections")->used = false;
    job->plan.keeps_connections |= config.keep_connections;
    for (guint i = 0; jitter > 0 && i < job->plan.flows->len; i++) {
        loom_time *start = &g_array_index(job->plan.flows, loom_flow, i).start;
        if (*start != LOOM_NEVER)
            *start += (loom_time)(loom_random_unit(&job->traffic) * (double)jitter);
    }
    return true;
}
