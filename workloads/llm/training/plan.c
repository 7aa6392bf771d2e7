/* Checks a parallel plan, and lays out its layers and its groups. */
#include "workloads/llm/training/plan.h"
#include "workloads/job/kind.h"

#include <inttypes.h>

static bool count_ranks(loom_job *job, loom_llm *llm, GError **error) {
    double replica = (double)llm->tp * (double)llm->cp * (double)llm->pp;
    bool is_automatic = llm->dp == LOOM_AUTO;
    llm->dp = is_automatic ? MAX((int64_t)(job->plan.room / replica), 1) : llm->dp;
    if (replica * (double)llm->dp > job->plan.room)
        return loom_refuse(error, job->keys,
                           "tp × cp × pp × dp is %.0f GPUs, and it has %u: expected a larger "
                           "topology or server.gpus",
                           replica * (double)llm->dp, job->plan.room);
    job->plan.ranks = (uint32_t)(replica * (double)llm->dp);
    if (is_automatic && job->plan.ranks < job->plan.room)
        loom_warn(job->scenario, loom_job_key(job, "dp"),
                  "it is %d, which leaves %u of the %u GPUs idle", (int)llm->dp,
                  job->plan.room - job->plan.ranks, job->plan.room);
    return true;
}

static bool check_degrees(const loom_job *job, const loom_llm *llm, GError **error) {
    int64_t round = llm->dp * llm->micro_batch, data = llm->dp * llm->cp;
    const struct {
        const char *key;
        const char *expected;
        int64_t of;
        bool is_wrong;
    } rules[] = {
        {"global_batch", "a multiple of dp × micro_batch", round, llm->global_batch % round != 0},
        {"global_batch", "for interleaving a multiple of dp × micro_batch × pp", round * llm->pp,
         llm->interleave > 1 && llm->global_batch % (round * llm->pp)},
        {"cp", "a divisor of the sequence", llm->sequence, llm->sequence % llm->cp != 0},
        {"cp", "for ulysses a divisor of heads / tp", llm->heads / llm->tp,
         llm->cp_method == LOOM_CP_ULYSSES && llm->heads / llm->tp % llm->cp},
        {"ep", "a divisor of the experts", llm->experts, MAX(llm->experts, 1) % llm->ep != 0},
        {"ep", "a divisor of dp × cp", data, data % llm->ep != 0},
        {"expert_skew", "no more than ep", llm->ep, llm->expert_skew > (double)llm->ep},
        {"shard", "a divisor of dp × cp", data, data % llm->shard != 0},
        {"shard", "a multiple of ep", llm->ep, llm->shard % llm->ep != 0},
    };
    if (llm->ep > 1 && !llm->experts)
        return loom_refuse(error, loom_job_key(job, "ep"), "the model has no experts: expected 1");
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        if (rules[i].is_wrong)
            return loom_refuse(error, loom_job_key(job, rules[i].key),
                               "expected %s, which is %" PRId64, rules[i].expected, rules[i].of);
    return true;
}

static bool read_order(const loom_job *job, loom_parallel_plan *plan, GError **error) {
    static const char *const names[] = {"tp", "cp", "dp", "pp"};
    const loom_llm *llm = plan->llm;
    int64_t *strides[] = {&plan->tp_stride, &plan->cp_stride, &plan->dp_stride, &plan->pp_stride};
    int64_t degrees[] = {llm->tp, llm->cp, llm->dp, llm->pp}, stride = 1;
    g_auto(GStrv) words = g_regex_split_simple("[-, ]+", llm->order, G_REGEX_RAW, 0);
    bool is_sound = true;
    for (char **word = words; *word && is_sound; word++) {
        size_t i = 0;
        while (i < G_N_ELEMENTS(names) && g_ascii_strcasecmp(*word, names[i]) != 0)
            i++;
        is_sound = i < G_N_ELEMENTS(names) && !*strides[i];
        if (is_sound) {
            *strides[i] = stride;
            stride *= degrees[i];
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        *strides[i] = MAX(*strides[i], 1);
    return (is_sound && stride == job->plan.ranks) ||
           loom_refuse(error, loom_job_key(job, "order"),
                       "expected tp, cp, dp and pp once each, such as \"tp-cp-pp-dp\"; one of "
                       "degree 1 may be left out");
}

/* The ends also have the embedding and the head, so they give up layers first. The last chunk has
 * those of multi-token prediction. */
static bool divide_layers(const loom_job *job, loom_parallel_plan *plan, GError **error) {
    const loom_llm *llm = plan->llm;
    int64_t chunks = llm->pp * llm->interleave, sum = 0;
    if (chunks > llm->layers + 2)
        return loom_refuse(error, loom_job_key(job, llm->interleave > 1 ? "interleave" : "pp"),
                           "pp × interleave is %" PRId64
                           ": expected no more than the %d layers, the embedding and the head",
                           chunks, (int)llm->layers);
    plan->chunk_layers = g_new(int64_t, (size_t)chunks);
    int64_t all = llm->layers + llm->mtp_layers;
    int64_t most = (all + chunks - 1) / chunks, fewer = most * chunks - all;
    for (int64_t i = 0; i < chunks; i++)
        sum += plan->chunk_layers[i] =
            (size_t)i < llm->stage_layers.count
                ? llm->stage_layers.at[i]
                : most - (i < fewer / 2 || i >= chunks - (fewer + 1) / 2);
    int64_t *last = &plan->chunk_layers[chunks - 1];
    if (llm->stage_layers.count)
        *last += llm->mtp_layers;
    for (int64_t *own = last - 1; *last < llm->mtp_layers; own--) {
        int64_t moved = MIN(*own, llm->mtp_layers - *last);
        *own -= moved;
        *last += moved;
    }
    return !loom_job_key(job, "stage_layers") ||
           (llm->stage_layers.count == (size_t)chunks && sum == llm->layers) ||
           loom_refuse(error, loom_job_key(job, "stage_layers"),
                       "expected %d numbers (pp × interleave) that add up to the %d layers",
                       (int)chunks, (int)llm->layers);
}

int64_t loom_plan_dense_layers(const loom_parallel_plan *plan, int64_t chunk) {
    int64_t left = plan->llm->dense_layers;
    for (int64_t i = 0; i < chunk && left > 0; i++)
        left -= plan->chunk_layers[i];
    return CLAMP(left, 0, plan->chunk_layers[chunk]);
}

static void mark_used(const loom_job *job, const loom_llm *llm) {
    bool has_replicas = llm->dp * llm->cp > 1;
    const loom_key_use keys[] = {
        {"interleave", llm->pp > 1},
        {"pp_overlap", llm->pp > 1},
        {"sequence_parallel", llm->tp > 1},
        {"tp_overlap", llm->tp > 1},
        {"cp_method", llm->cp > 1},
        {"order", (llm->tp > 1) + (llm->cp > 1) + (llm->dp > 1) + (llm->pp > 1) > 1},
        {"zero", has_replicas},
        {"shard", has_replicas && llm->zero > 0},
        {"reshard", has_replicas && llm->zero == 3},
        {"dp_overlap", has_replicas && llm->zero < 3},
        {"bucket", has_replicas && llm->zero < 3 && llm->dp_overlap},
        {0}};
    loom_job_mark_used(job, keys);
    loom_machine_use(&job->graph->machine, "layer_floor");
    if (llm->flash_attention && llm->recompute == LOOM_SELECTIVE &&
        !loom_job_key(job, "recompute")->quiet)
        loom_warn(job->scenario, loom_job_key(job, "recompute"),
                  "selective adds nothing to flash attention, which keeps no scores");
}

bool loom_plan_make(loom_job *job, loom_llm *llm, loom_parallel_plan *plan, GError **error) {
    *plan = (loom_parallel_plan){.llm = llm};
    if (!count_ranks(job, llm, error))
        return false;
    llm->interleave = llm->pp > 1 ? llm->interleave : 1;
    llm->shard = llm->shard == LOOM_AUTO || llm->zero == 0 ? llm->dp * llm->cp : llm->shard;
    if (llm->global_batch == LOOM_AUTO)
        llm->global_batch = 4 * llm->pp * llm->dp * llm->micro_batch;
    plan->micro_batches = llm->global_batch / (llm->dp * llm->micro_batch);
    plan->dense = loom_llm_as_dense(llm);
    mark_used(job, llm);
    return check_degrees(job, llm, error) && read_order(job, plan, error) &&
           divide_layers(job, plan, error);
}

/* A rank's coordinate in each kind of parallelism. */
typedef struct {
    int64_t tensor;
    int64_t context;
    int64_t data;
    int64_t stage;
    int64_t copy; /* among all that hold the same layers: context and data, in the ranks' order */
} position;

static position position_of(const loom_parallel_plan *plan, uint32_t rank) {
    const loom_llm *llm = plan->llm;
    position own = {rank / plan->tp_stride % llm->tp, rank / plan->cp_stride % llm->cp,
                    rank / plan->dp_stride % llm->dp, rank / plan->pp_stride % llm->pp, 0};
    own.copy = plan->cp_stride < plan->dp_stride ? own.data * llm->cp + own.context
                                                 : own.context * llm->dp + own.data;
    return own;
}

uint32_t loom_plan_stage(const loom_parallel_plan *plan, uint32_t rank) {
    return (uint32_t)position_of(plan, rank).stage;
}

bool loom_plan_is_busiest(const loom_parallel_plan *plan, uint32_t rank) {
    return position_of(plan, rank).copy % plan->llm->ep == 0;
}

int64_t loom_role_size(const loom_llm *llm, loom_role role) {
    int64_t copies = llm->dp * llm->cp;
    const int64_t sizes[LOOM_ROLE_COUNT] = {llm->tp,
                                            llm->cp,
                                            llm->ep,
                                            llm->pp,
                                            llm->shard,
                                            copies / llm->shard,
                                            llm->experts ? llm->shard / llm->ep : 1,
                                            llm->tied_embeddings ? MIN(llm->pp, 2) : 1,
                                            llm->tp * llm->pp};
    return sizes[role];
}

typedef struct {
    const loom_parallel_plan *plan;
    loom_role role;
} grouping;

/* What varies within the role's groups is set to 0. */
static uint32_t colour(const void *context, uint32_t rank) {
    const grouping *self = context;
    const loom_llm *llm = self->plan->llm;
    position own = position_of(self->plan, rank);
    switch (self->role) {
    case LOOM_ROLE_TENSOR:
        own.tensor = 0;
        break;
    case LOOM_ROLE_CONTEXT:
        own.copy = own.data;
        break;
    case LOOM_ROLE_EXPERT:
        own.copy /= llm->ep;
        break;
    case LOOM_ROLE_PIPELINE:
        own.stage = 0;
        break;
    case LOOM_ROLE_SHARD:
        own.copy /= llm->shard;
        break;
    case LOOM_ROLE_REPLICA:
        own.copy %= llm->shard;
        break;
    case LOOM_ROLE_EXPERT_DATA:
        own.copy = own.copy / llm->shard * llm->ep + own.copy % llm->ep;
        break;
    case LOOM_ROLE_ENDS:
        own.stage = own.stage > 0 && own.stage < llm->pp - 1;
        break;
    default:
        own.stage = own.tensor = 0;
    }
    return (uint32_t)((own.copy * llm->pp + own.stage) * llm->tp + own.tensor);
}

void loom_plan_split_ranks(loom_job *job, const loom_parallel_plan *plan) {
    static const char *const names[] = {"tensor",   "context",     "expert",    "pipeline", "data",
                                        "replicas", "expert data", "embedding", "model"};
    loom_program_share_graphs(job, LOOM_ROLE_COUNT);
    for (loom_role role = 0; role < LOOM_ROLE_COUNT; role++)
        if (loom_role_size(plan->llm, role) > 1)
            loom_program_split(job, role, names[role], colour, &(grouping){plan, role});
}

/* A stage warms up with forward passes, alternates, and ends with the backward passes left. */
loom_pass loom_plan_pass(const loom_parallel_plan *plan, int64_t stage, int64_t index) {
    int64_t stages = plan->llm->pp, chunks = plan->llm->interleave,
            units = loom_plan_passes(plan) / 2;
    int64_t later = stages - 1 - stage;
    int64_t warm_up = MIN(chunks == 1 ? later : 2 * later + (chunks - 1) * stages, units);
    bool is_warming = index < warm_up, is_cooling = index >= 2 * units - warm_up;
    bool is_backward = is_cooling || (!is_warming && (index - warm_up) % 2);
    int64_t unit = is_warming   ? index
                   : is_cooling ? index - units
                                : (index - warm_up) / 2 + (is_backward ? 0 : warm_up);
    int64_t local = unit / stages % chunks;
    return (loom_pass){is_backward, (is_backward ? chunks - 1 - local : local) * stages + stage,
                       unit / (stages * chunks) * stages + unit % stages};
}
