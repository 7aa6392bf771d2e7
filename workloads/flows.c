/* Flows that the user lists, in the scenario or in a CSV file. */
#include "scenario/csv.h"
#include "workloads/job.h"

#define LOOM_CONFIG loom_flow
static const loom_param flow_params[] = {
    {LOOM_KEY(src), LOOM_RANK_NUMBER("0"), .help = "The sending rank."},
    {LOOM_KEY(dst), LOOM_RANK_NUMBER("0"), .help = "The receiving rank."},
    {LOOM_KEY(size), LOOM_MESSAGE_SIZE("0"), .help = "Payload to send."},
    {LOOM_KEY(start), LOOM_RANGE(TIME, "0s", "30d"), .fallback = "0s",
     .help = "When it is posted, from the start of the step."},
    {0}};
#undef LOOM_CONFIG

typedef struct {
    loom_setting *flows;
    const char *path;
} flows_config;

#define LOOM_CONFIG flows_config
static const loom_param params[] = {
    {LOOM_KEY(flows), .type = LOOM_PARAM_GROUPS, .members = flow_params, .fallback = "",
     .help = "The flows. Each has a queue pair of its own."},
    {LOOM_KEY(path), .type = LOOM_PARAM_PATH, .fallback = "",
     .help = "A CSV file of flows, with the columns src, dst, size and, if wanted, start."},
    {0}};

static bool add_flow(void *job, loom_setting *entry, GError **error) {
    loom_flow flow;
    return loom_read(entry, flow_params, &flow, error) &&
           loom_job_add_flow(job, flow, entry, error);
}

static bool build(loom_job *job, const void *data, GError **error) {
    const flows_config *config = data;
    for (guint i = 0; i < loom_groups_count(config->flows); i++)
        if (!add_flow(job, loom_groups_at(config->flows, i), error))
            return false;
    if (config->path && !loom_read_csv(config->path, flow_params, add_flow, job, error))
        return false;
    return job->flows ||
           loom_refuse(error, job->settings,
                       "expected at least one flow, under flows or in the file at path");
}

const loom_workload_ops loom_flows_workload = {{"flows", params, sizeof(flows_config), NULL},
                                               build};
