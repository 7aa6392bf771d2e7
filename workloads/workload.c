/* The family of workload kinds, and the settings that every job has. */
#include "workloads/flow_player.h"
#include "workloads/program.h"

#include <string.h>

static const loom_alternative *const kinds[] = {
    &loom_flows_workload.head,       &loom_incast_workload.head,
    &loom_permutation_workload.head, &loom_poisson_workload.head,
    &loom_collective_workload.head,  &loom_data_parallel_workload.head,
    &loom_chakra_workload.head,      NULL};

#define LOOM_CONFIG loom_job
static const loom_param job_params[] = {
    {LOOM_FIELD("kind", kind_choice), .type = LOOM_PARAM_CHOICE, .family = kinds,
     .fallback = "collective", .help = "What the job does."},
    {LOOM_KEY(name), .type = LOOM_PARAM_TEXT, .fallback = "",
     .help = "The job's name in results and for --set. Without it, the kind."},
    {LOOM_KEY(steps), LOOM_RANGE(COUNT, "1", "1000000"), .fallback = "1",
     .help = "Times that the job runs, back to back."},
    {LOOM_KEY(start), LOOM_RANGE(TIME, "0s", "30d"), .fallback = "0s",
     .help = "When the job starts."},
    {LOOM_KEY(dscp), LOOM_RANGE(COUNT, "0", "63"), .fallback = "26",
     .help = "DSCP of its data, which decides the traffic class."},
    {LOOM_KEY(first_host), LOOM_RANK_NUMBER("0"), .fallback = "0",
     .help = "Rank r runs on host first_host + r."},
    {LOOM_KEY(hosts), .type = LOOM_PARAM_NUMBERS, LOOM_RANK_NUMBER("0"), .fallback = "",
     .help = "The host of each rank, in place of first_host."},
    {0}};
#undef LOOM_CONFIG

typedef struct {
    loom_setting *workload;
} workload_config;

#define LOOM_CONFIG workload_config
static const loom_param params[] = {{LOOM_KEY(workload), .type = LOOM_PARAM_GROUPS,
                                     .members = job_params,
                                     .help = "A job, or a list of jobs that run side by side."},
                                    {0}};

void loom_workload_declare(loom_schema *schema) {
    loom_schema_add(schema, "", params);
}

static void free_job(void *data) {
    loom_job *job = data;
    for (guint number = 1; number <= job->triggers->len; number++)
        g_array_unref(loom_job_trigger(job, number)->waiting);
    g_array_unref(job->triggers);
    g_clear_pointer(&job->flows, g_array_unref);
    g_clear_pointer(&job->program, loom_program_free);
    g_free(job->own_name);
    g_free(job);
}

static bool check_placement(const loom_job *job, GError **error) {
    uint32_t hosts = job->graph->host_count;
    loom_setting *first = loom_setting_find(job->settings, "first_host");
    const loom_setting *list = loom_setting_find(job->settings, "hosts");
    first->used = !list;
    if (!list)
        return job->first_host < hosts ||
               loom_refuse(error, first, "there is no such host: expected 0 to %u", hosts - 1);
    g_autofree bool *taken = g_new0(bool, hosts);
    for (size_t rank = 0; rank < job->hosts.count; rank++) {
        uint32_t host = (uint32_t)job->hosts.at[rank];
        if (host >= hosts)
            return loom_refuse(error, list, "there is no host %u: expected 0 to %u", host,
                               hosts - 1);
        if (taken[host])
            return loom_refuse(error, list, "host %u comes twice: expected one rank a host", host);
        taken[host] = true;
    }
    return job->hosts.count > 0 || loom_refuse(error, list, "expected at least one host");
}

static bool name_job(loom_job *job, const GPtrArray *jobs, GError **error) {
    const loom_setting *given = loom_setting_find(job->settings, "name");
    const char *kind = job->kind->head.name;
    job->name = given ? job->name : kind;
    for (uint32_t i = 0; i < job->index; i++) {
        if (strcmp(((const loom_job *)jobs->pdata[i])->name, job->name) != 0)
            continue;
        if (given)
            return loom_refuse(error, given, "another job has this name");
        job->name = job->own_name = g_strdup_printf("%s%u", kind, job->index);
        break;
    }
    return true;
}

static bool build_job(loom_job *job, const GPtrArray *jobs, GError **error) {
    if (!loom_read(job->settings, job_params, job, error))
        return false;
    job->kind = (const loom_workload_ops *)kinds[job->kind_choice];
    if (!name_job(job, jobs, error) || !check_placement(job, error))
        return false;
    g_autofree void *config =
        loom_read_alternative((loom_layers){&job->settings, 1}, &job->kind->head, error);
    if (!config || !job->kind->build(job, config, error))
        return false;
    if (job->program)
        job->dscp_values = UINT64_C(1) << job->dscp;
    return true;
}

GPtrArray *loom_workload_build(loom_scenario *scenario, const loom_graph *graph,
                               const loom_routes *routes, uint64_t seed, GError **error) {
    workload_config config;
    if (!loom_read(scenario->root, params, &config, error))
        return NULL;
    guint count = loom_groups_count(config.workload);
    if (count == 0 || count > LOOM_MOST_JOBS) {
        (void)loom_refuse(error, config.workload, "expected 1 to %d jobs", LOOM_MOST_JOBS);
        return NULL;
    }
    g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func(free_job);
    for (guint i = 0; i < count; i++) {
        loom_job *job = g_new(loom_job, 1);
        *job = (loom_job){.index = i,
                          .scenario = scenario,
                          .settings = loom_groups_at(config.workload, i),
                          .graph = graph,
                          .routes = routes,
                          .triggers = g_array_new(FALSE, FALSE, sizeof(loom_trigger)),
                          .traffic = loom_random_for(seed, LOOM_RANDOM_TRAFFIC, i)};
        g_ptr_array_add(jobs, job);
        if (!build_job(job, jobs, error))
            return NULL;
    }
    return g_steal_pointer(&jobs);
}

loom_job_row loom_job_launch(const loom_job *job, loom_placer *place, void *context) {
    loom_job_row row = {.job = job->index,
                        .ranks = job->ranks,
                        .steps = (uint32_t)job->steps,
                        .start_ps = job->start};
    loom_copy_text(row.name, sizeof row.name, job->name);
    loom_copy_text(row.kind, sizeof row.kind, job->kind->head.name);
    if (job->flows)
        row.ranks = loom_flow_players_launch(job, place, context);
    for (uint32_t rank = 0; job->program && rank < job->ranks; rank++)
        place(context, loom_job_host(job, rank), loom_rank_new(job, rank));
    return row;
}
