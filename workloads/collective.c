/* The `collective` kind runs one collective, as nccl-tests does. */
#include "workloads/collectives/msccl/msccl.h"
#include "workloads/job/kind.h"

typedef struct {
    int op;        /* a loom_op */
    int64_t size;  /* bytes */
    int64_t ranks; /* or LOOM_AUTO */
    loom_time launch_time;
} collective_config;

#define LOOM_CONFIG collective_config
static const loom_param params[] = {
    {LOOM_KEY(op), .type = LOOM_PARAM_CHOICE, .fallback = "all_reduce", /* in loom_op's order */
     .choices = (const char *const[]){"all_reduce", "all_gather", "reduce_scatter", "all_to_all",
                                      "broadcast", "reduce", "sendrecv", "gather", "scatter", NULL},
     .help = "The operation. A root is rank 0."},
    {LOOM_KEY(size), LOOM_MESSAGE_SIZE("0"), .fallback = "64MiB",
     .help = "The whole buffer on one rank, as in nccl-tests."},
    {LOOM_KEY(ranks), LOOM_RANK_NUMBER("1"), .fallback = "auto",
     .help = "Ranks that take part. auto: one on every GPU."},
    {LOOM_KEY(launch_time), LOOM_RANGE(TIME, "0s", "1s"), .fallback = "0s",
     .help = "The least that a step takes: the host's time to launch it, as when one thread serves "
             "several GPUs."},
    {0}};

static bool can_do(const char *algorithm, loom_op op) {
    return loom_schedule_for(op, algorithm) ||
           (op == LOOM_OP_ALL_REDUCE && loom_only_reduces(algorithm)) ||
           (loom_op_suits_pat(op) && g_str_equal(algorithm, "pat"));
}

static bool check_algorithm(const loom_job *job, loom_op op, GError **error) {
    const loom_setting *algorithm = loom_job_key(job, "algorithm");
    if (can_do(algorithm->text, op))
        return true;
    g_autoptr(GString) able = g_string_new(NULL);
    for (const char *const *name = loom_algorithm_names; *name; name++)
        if (can_do(*name, op))
            g_string_append_printf(able, "%s%s", able->len ? ", " : "", *name);
    return loom_refuse(error, algorithm, "%s cannot do %s: expected one of %s", algorithm->text,
                       loom_op_name(op), able->str);
}

static bool build(loom_job *job, const void *data, GError **error) {
    const collective_config *config = data;
    loom_op op = (loom_op)config->op;
    if (!loom_job_count_ranks(job, config->ranks, error))
        return false;
    if (config->size == 0 || job->plan.ranks == 1)
        loom_warn(job->scenario, loom_job_key(job, config->size ? "ranks" : "size"),
                  "the %s has %s, and sends nothing", loom_op_name(op),
                  config->size ? "one rank" : "0 bytes");
    if (op == LOOM_OP_ALL_TO_ALL && config->size >= job->plan.ranks)
        job->plan.least_connections =
            job->plan.ranks * MAX((double)job->plan.ranks - (double)job->graph->machine.gpus, 0);
    loom_program_begin(job);
    loom_task_graph *graph = loom_task_graph_new();
    g_ptr_array_add(job->plan.program->graphs, graph);
    loom_task_graph_add(graph, (loom_task){.name = loom_op_name(op),
                                           .kind = LOOM_TASK_COMMUNICATION,
                                           .op = op,
                                           .bytes = (uint64_t)config->size,
                                           .empty = config->size == 0});
    if (config->launch_time)
        loom_task_graph_add(graph, (loom_task){.id = 1,
                                               .name = "launch",
                                               .kind = LOOM_TASK_HOST,
                                               .stream = 1,
                                               .duration = config->launch_time});
    g_free(loom_task_graph_seal(graph));
    return loom_program_configure(job, error) && loom_msccl_insist(job, op, error) &&
           loom_program_finish(job, error) && check_algorithm(job, op, error);
}

const loom_workload_ops loom_collective_workload = {
    {"collective", params, sizeof(collective_config), loom_collective_params}, build, false};
