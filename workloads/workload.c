/* This file lists the kinds of workload, declares the settings that every job has, and builds
 * the jobs. */
#include "workloads/workload.h"

#include "workloads/job/flow_list.h"
#include "workloads/job/kind.h"
#include "workloads/job/placement.h"
#include "workloads/tasks/rank.h"
#include "workloads/traffic/flow_player.h"

#include <assert.h>
#include <string.h>

static const loom_alternative *const kinds[] = {&loom_flows_workload.head,
                                                &loom_incast_workload.head,
                                                &loom_permutation_workload.head,
                                                &loom_poisson_workload.head,
                                                &loom_collective_workload.head,
                                                &loom_data_parallel_workload.head,
                                                &loom_llm_workload.head,
                                                &loom_dlrm_workload.head,
                                                &loom_chakra_workload.head,
                                                &loom_kineto_workload.head,
                                                &loom_goal_workload.head,
                                                &loom_simai_workload.head,
                                                NULL};

#define LOOM_CONFIG loom_job_settings
static const loom_param job_params[] = {
    {LOOM_KEY(kind), .type = LOOM_PARAM_CHOICE, .family = kinds, .fallback = "collective",
     .help = "What the job does."},
    {LOOM_KEY(name), .type = LOOM_PARAM_TEXT, .fallback = "",
     .help = "The job's name in results and for --set. Without it, the kind."},
    {LOOM_KEY(steps), LOOM_RANGE(COUNT, "1", "1000000"), .fallback = "1",
     .help = "Times that the job runs, back to back."},
    {LOOM_KEY(start), LOOM_RANGE(TIME, "0s", "30d"), .fallback = "0s",
     .help = "When the job starts."},
    {LOOM_KEY(dscp), LOOM_RANGE(COUNT, "0", "63"), .fallback = "26", .packets = LOOM_NEEDS_PACKETS,
     .help = "DSCP of its data, which decides the traffic class."},
    {LOOM_KEY(placement), .type = LOOM_PARAM_CHOICE, .fallback = "fixed",
     .choices =
         (const char *const[]){"fixed", "packed", "spread", "random", "topology_aware", NULL},
     .help = "fixed: as first_host, hosts or gpus say, whatever else runs there. With the others "
             "it queues for GPUs of its own: the first free hosts, hosts under each leaf in turn, "
             "random hosts, or the smallest part of the fabric that holds it."},
    {LOOM_KEY(first_host), LOOM_RANK_NUMBER("0"), .fallback = "0", .only_if = "placement = fixed",
     .help = "Ranks fill the hosts from this one on."},
    {LOOM_KEY(hosts), .type = LOOM_PARAM_NUMBERS, LOOM_RANK_NUMBER("0"), .fallback = "",
     .only_if = "placement = fixed", .help = "The hosts that ranks fill, in place of first_host."},
    {LOOM_KEY(nodes), .type = LOOM_PARAM_TEXT, .fallback = "", .only_if = "placement = fixed",
     .help = "Those hosts by name, as in Slurm's node lists: \"srv[01-04],srv09\"."},
    {LOOM_KEY(gpus), .type = LOOM_PARAM_NUMBERS, LOOM_RANK_NUMBER("0"), .fallback = "",
     .only_if = "placement = fixed",
     .help = "The GPU of each rank, counted over all hosts, in place of those."},
    {LOOM_KEY(gpus_per_host), LOOM_RANGE(COUNT, "1", "128"), .fallback = "auto",
     .help = "Ranks on each host. auto: one for flows and incast, and otherwise one on each GPU."},
    {LOOM_KEY(nvlink), .type = LOOM_PARAM_FLAG, .fallback = "true",
     .help = "Whether ranks of one host use NVLink, and not the network."},
    {0}};
#undef LOOM_CONFIG

typedef struct {
    loom_setting *workload; /* one job, or a list of them */
} workload_config;

#define LOOM_CONFIG workload_config
static const loom_param params[] = {{LOOM_KEY(workload), .type = LOOM_PARAM_GROUPS,
                                     .members = job_params,
                                     .help = "A job, or a list of jobs that run side by side."},
                                    {0}};

static const loom_param nic_params[] = {{.name = "sharp.by_default",
                                         .type = LOOM_PARAM_FLAG,
                                         .fallback = "false",
                                         .help = "Whether a job whose algorithm is auto has the "
                                                 "switches do its all-reduces, where they can."},
                                        {0}};

void loom_workload_declare(loom_schema *schema) {
    loom_schema_add(schema, "nic", nic_params);
    loom_schema_add(schema, "", params);
}

static void free_job(void *data) {
    loom_job *job = data;
    for (guint number = 1; number <= job->plan.triggers->len; number++)
        g_array_unref(loom_job_trigger(job, number)->waiting);
    g_array_unref(job->plan.triggers);
    g_clear_pointer(&job->plan.flows, g_array_unref);
    g_clear_pointer(&job->plan.program, loom_program_free);
    g_clear_pointer(&job->plan.shards, g_array_unref);
    g_free(job->plan.name);
    g_free(job->plan.driver_data);
    g_free(job->state.places);
    g_free(job->state.clients);
    g_free(job);
}

static bool is_name_taken(const loom_job *job, const GPtrArray *jobs) {
    for (uint32_t i = 0; i < job->index; i++)
        if (strcmp(((const loom_job *)jobs->pdata[i])->plan.name, job->plan.name) == 0)
            return true;
    return false;
}

static bool name_job(loom_job *job, const GPtrArray *jobs, GError **error) {
    const loom_setting *given = loom_job_key(job, "name");
    job->plan.name = g_strdup(given ? job->settings.name : job->plan.kind->head.name);
    if (given)
        return !is_name_taken(job, jobs) || loom_refuse(error, given, "another job has this name");
    for (uint32_t number = job->index; is_name_taken(job, jobs); number++) {
        g_free(job->plan.name);
        job->plan.name = g_strdup_printf("%s%u", job->plan.kind->head.name, number);
    }
    return true;
}

static bool build_job(loom_job *job, const GPtrArray *jobs, GError **error) {
    if (!loom_read(job->keys, job_params, &job->settings, error))
        return false;
    job->plan.kind = (const loom_workload_ops *)kinds[job->settings.kind];
    job->state.start = job->settings.start;
    job->state.must_queue = job->settings.placement != LOOM_FIXED;
    if (!name_job(job, jobs, error) || !loom_job_place(job, error))
        return false;
    g_autofree void *config =
        loom_read_alternative((loom_layers){&job->keys, 1}, &job->plan.kind->head, error);
    if (!config || !job->plan.kind->build(job, config, error))
        return false;
    assert(!job->plan.flows != !job->plan.program);
    assert(job->plan.ranks <= job->plan.room);
    if (!job->plan.flows)
        job->plan.dscp_values = UINT64_C(1) << job->settings.dscp;
    loom_job_check_gpudirect(job);
    return true;
}

GPtrArray *loom_workload_build(loom_scenario *scenario, const loom_graph *graph,
                               const loom_routes *routes, loom_network_traits network,
                               uint64_t seed, GError **error) {
    workload_config config;
    bool prefers_sharp;
    if (!loom_read(scenario->root, params, &config, error) ||
        !loom_read(loom_setting_group(scenario->root, "nic"), nic_params, &prefers_sharp, error))
        return NULL;
    loom_setting_find(scenario->root, "nic.sharp.by_default")->used =
        false; /* until a job reduces */
    guint count = loom_groups_count(config.workload);
    if (count == 0 || count > LOOM_MOST_JOBS) {
        (void)loom_refuse(error, config.workload, "expected 1 to %d jobs", LOOM_MOST_JOBS);
        return NULL;
    }
    g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func(free_job);
    for (guint i = 0; i < count; i++) {
        loom_job *job = g_new(loom_job, 1);
        *job = (loom_job){.index = i,
                          .is_alone = count == 1,
                          .scenario = scenario,
                          .keys = loom_groups_at(config.workload, i),
                          .graph = graph,
                          .routes = routes,
                          .network = network,
                          .seed = seed,
                          .settings.compute_speed = 1,
                          .plan.driver = &loom_rank_driver,
                          .plan.triggers = g_array_new(FALSE, FALSE, sizeof(loom_trigger)),
                          .traffic = loom_random_for(seed, LOOM_RANDOM_TRAFFIC, i)};
        g_ptr_array_add(jobs, job);
        if (!build_job(job, jobs, error))
            return NULL;
    }
    return g_steal_pointer(&jobs);
}

loom_job_row loom_job_describe(const loom_job *job) {
    loom_job_row row = job->plan.row;
    row.job = job->index;
    row.ranks = job->plan.flows ? loom_flow_senders(job) : job->plan.ranks;
    row.steps = (uint32_t)job->settings.steps;
    row.start_ps = job->state.start;
    loom_copy_text(row.name, sizeof row.name, job->plan.name);
    loom_copy_text(row.kind, sizeof row.kind, job->plan.kind->head.name);
    return row;
}
