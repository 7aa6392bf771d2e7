/* The `simai` kind runs a SimAI or AICB workload. Ranks are in Megatron's order: tensor, then
 * data, then pipeline. */
#include "workloads/traces/simai/simai.h"

#include "scenario/formats/file.h"
#include "workloads/job/kind.h"

typedef struct {
    const char *path;
    int64_t ranks; /* or LOOM_AUTO */
} simai_config;

#define LOOM_CONFIG simai_config
static const loom_param params[] = {
    {LOOM_KEY(path), .type = LOOM_PARAM_PATH,
     .help = "A workload of SimAI's, or a CSV file of AICB's."},
    {LOOM_KEY(ranks), LOOM_RANK_NUMBER("1"), .fallback = "auto",
     .help = "Ranks that take part. auto: as the file says, or else one on every GPU."},
    {0}};

typedef struct {
    const loom_simai_job *file;
    loom_simai_role role;
} grouping;

static uint32_t stage_of(const loom_simai_job *file, uint32_t rank) {
    return (uint32_t)(rank / (file->tp * file->dp));
}

static uint32_t colour(const void *context, uint32_t rank) {
    const grouping *self = context;
    const loom_simai_job *file = self->file;
    int64_t tp = file->tp, ep = file->ep, in_stage = rank % (tp * file->dp);
    int64_t stride = file->experts_span_tp ? 1 : tp, place = in_stage / stride;
    int64_t before_stage = rank - in_stage;
    const int64_t to_first[] = {[LOOM_SIMAI_TP] = rank % tp,
                                [LOOM_SIMAI_DP] = in_stage / tp * tp,
                                [LOOM_SIMAI_EP] = place % ep * stride,
                                [LOOM_SIMAI_DP_EP] = place / ep * ep * stride,
                                [LOOM_SIMAI_EP_TP] = in_stage % (ep * stride),
                                [LOOM_SIMAI_PP] = before_stage,
                                [LOOM_SIMAI_EMBEDDING] =
                                    stage_of(file, rank) == file->pp - 1 ? before_stage : 0,
                                [LOOM_SIMAI_ALL] = rank};
    return rank - (uint32_t)to_first[self->role];
}

static bool is_used(const GPtrArray *graphs, loom_simai_role role) {
    for (guint stage = 0; stage < graphs->len; stage++) {
        const loom_task_graph *graph = graphs->pdata[stage];
        for (uint32_t i = 0; i < graph->tasks->len; i++)
            if (loom_task_at(graph, i)->kind == LOOM_TASK_COMMUNICATION &&
                loom_task_at(graph, i)->group == role)
                return true;
    }
    return false;
}

static bool form_groups(loom_job *job, loom_simai_job *file, int64_t ranks, GError **error) {
    static const char *const names[] = {"tensor",        "data",     "expert",    "expert data",
                                        "expert tensor", "pipeline", "embedding", "everyone"};
    ranks = ranks != LOOM_AUTO ? ranks : file->gpus ? file->gpus : job->plan.room;
    if (!loom_job_count_ranks(job, ranks, error))
        return false;
    file->dp = ranks / file->tp / file->pp;
    if (file->experts_fill_dp)
        file->ep = MAX(file->dp, 1);
    int64_t tp_of_experts = file->experts_span_tp ? 1 : file->tp;
    if (file->dp == 0 || file->dp * file->tp * file->pp != ranks ||
        ranks / file->pp / tp_of_experts % file->ep)
        return loom_refuse(error, loom_job_key(job, "ranks"),
                           "there are %d: expected a multiple of the file's %s, which is %.0f",
                           (int)ranks,
                           file->experts_span_tp ? "tp × pp, and of its pp × ep" : "tp × pp × ep",
                           (double)tp_of_experts * (double)file->pp * (double)file->ep);
    if (file->lacks_stages)
        loom_warn(
            job->scenario, loom_job_key(job, "path"),
            "the file has the rows of one stage, so its %d stages run side by side, with no bubble",
            (int)file->pp);
    loom_program_begin(job);
    loom_program_share_graphs(job, LOOM_SIMAI_ROLES);
    for (uint32_t rank = 0; file->graphs->len > 1 && rank < job->plan.ranks; rank++)
        job->plan.program->graph_of[rank] = stage_of(file, rank);
    /* A group's ranks must reach each other, and a fabric that is cabled for the job joins only
     * those that talk. */
    for (loom_simai_role role = 0; role < LOOM_SIMAI_ROLES; role++)
        if (is_used(file->graphs, role))
            loom_program_split(job, role, names[role], colour, &(grouping){file, role});
    return true;
}

static bool build(loom_job *job, const void *data, GError **error) {
    const simai_config *config = data;
    g_autofree char *text = loom_read_text(config->path, error);
    if (!text)
        return false;
    g_autoptr(loom_lines) lines =
        g_regex_match_simple("comm[-_ ]type", text, G_REGEX_CASELESS | G_REGEX_RAW, 0)
            ? NULL
            : loom_lines_new(g_steal_pointer(&text), config->path);
    g_autoptr(GPtrArray) graphs =
        g_ptr_array_new_with_free_func((GDestroyNotify)loom_task_graph_free);
    loom_simai_job file = {.tp = 1, .ep = 1, .pp = 1, .graphs = graphs};
    bool is_read = lines ? loom_simai_read_layers(&file, lines, job->scenario, error)
                         : loom_simai_read_aicb(&file, text, config->path, job->scenario, error);
    if (!is_read || !form_groups(job, &file, config->ranks, error))
        return false;
    g_ptr_array_extend_and_steal(job->plan.program->graphs, g_steal_pointer(&graphs));
    job->plan.wants_nccl = true;
    return loom_program_finish(job, error);
}

const loom_workload_ops loom_simai_workload = {
    {"simai", params, sizeof(simai_config), loom_collective_params}, build, false};
