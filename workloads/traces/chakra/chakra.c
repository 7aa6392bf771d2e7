/* The `chakra` kind replays a Chakra execution trace, which has a file for each rank. */
#include "workloads/traces/chakra/chakra.h"

#define USUAL_GROUP_FILE "comm_group.json"

typedef struct {
    const char *path;
    const char *groups; /* the path of a file of process groups, or NULL */
    int64_t flop_rate;  /* FLOP/s */
    int64_t ranks;      /* or LOOM_AUTO */
} chakra_config;

#define LOOM_CONFIG chakra_config
static const loom_param params[] = {
    {LOOM_KEY(path), .type = LOOM_PARAM_PATH,
     .help = "The trace: a folder of NAME.RANK.et files, plain or gzipped, or one of them, or "
             "their NAME."},
    {LOOM_KEY(groups), .type = LOOM_PARAM_PATH, .fallback = "",
     .help = "A JSON file of each process group's ranks. Without it, " USUAL_GROUP_FILE
             " beside the trace, if there is one."},
    {LOOM_KEY(flop_rate), LOOM_RANGE(FLOPS, "1MFLOP/s", "1000PFLOP/s"), .fallback = "400TFLOP/s",
     .help = "Speed of compute nodes that give an operation count and no duration."},
    {LOOM_REPLAY_RANKS},
    {0}};

/* Nobody makes a group to talk to itself, so its other users' files are missing. */
static bool check_inferred_groups(const loom_trace_groups *groups, GError **error) {
    loom_job *job = groups->job;
    bool any = false;
    for (guint i = 1; i < job->plan.program->groups->len; i++) {
        const loom_rank_group *group = loom_program_group(job->plan.program, i);
        if (loom_trace_group_is_defined(groups, group->name))
            continue;
        any = true;
        if (group->ranks->len == 1 && job->plan.ranks > 1)
            return loom_refuse(error, loom_job_key(job, "path"),
                               "its files end at rank %u, and only rank %u uses group \"%s\": "
                               "expected the files of the other members, or `groups`",
                               job->plan.ranks - 1, g_array_index(group->ranks, uint32_t, 0),
                               group->name);
    }
    if (any)
        loom_warn(
            job->scenario, loom_job_key(job, "path"),
            "no file of groups was found, so each group is taken to be the ranks that use it");
    return true;
}

static bool build(loom_job *job, const void *data, GError **error) {
    const chakra_config *config = data;
    const loom_setting *path = loom_job_key(job, "path");
    g_auto(loom_extent) extent = {0};
    g_autoptr(GPtrArray) files = loom_chakra_find_files(path, &extent, error);
    if (!files || !loom_job_check_rank(job, files->len - 1, path, error))
        return false;
    job->plan.ranks = files->len;
    loom_program_begin(job);

    g_auto(loom_trace_groups) groups;
    loom_trace_groups_init(&groups, job);
    g_autofree char *folder = g_path_get_dirname(files->pdata[0]);
    g_autofree char *beside = g_build_filename(folder, USUAL_GROUP_FILE, NULL);
    if ((config->groups || g_file_test(beside, G_FILE_TEST_EXISTS)) &&
        !loom_trace_groups_read(&groups, config->groups ? config->groups : beside, error))
        return false;

    loom_chakra_reader reader = {
        .groups = &groups, .extent = &extent, .flop_rate = config->flop_rate};
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++) {
        loom_task_graph *graph = loom_task_graph_new();
        g_ptr_array_add(job->plan.program->graphs, graph);
        if (!loom_chakra_decode(&reader, files->pdata[rank], rank, graph, error))
            return false;
    }
    loom_job_key(job, "flop_rate")->used = reader.used_flop_rate;
    if (config->groups)
        loom_job_key(job, "groups")->used = job->plan.program->groups->len > 1;
    if (job->plan.ranks == 1 && config->ranks <= 1)
        loom_warn(job->scenario, path,
                  "the trace has one rank's file, so nothing is sent; `ranks` replays it on more");
    else if (reader.communication_nodes == 0)
        loom_warn(job->scenario, path, "no device node communicates, so nothing is sent");
    if (reader.untimed_nodes > 0)
        loom_warn(job->scenario, path,
                  "%s nodes have a tensor_size but no duration or num_ops, and take no time",
                  loom_show_count((int64_t)reader.untimed_nodes).text);
    loom_warn_of_kept_kernels(job, &reader.kept, "");
    loom_extent_raise(&extent, (int64_t)groups.highest_rank + 1,
                      groups.file ? groups.file : path->text, "a group in");
    return loom_trace_groups_resolve(&groups, error) &&
           loom_extent_check(&extent, job, config->ranks, error) &&
           check_inferred_groups(&groups, error) && loom_trace_match(job, files, error) &&
           loom_trace_replay_on(job, extent.ranks, config->ranks, error) &&
           loom_program_finish(job, error);
}

const loom_workload_ops loom_chakra_workload = {
    {"chakra", params, sizeof(chakra_config), loom_collective_params}, build, false};
