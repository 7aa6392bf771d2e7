/* Puts each rank in its group for every role. */
#include "workloads/llm/training/plan.h"

/* A rank's coordinate in each kind of parallelism. */
typedef struct {
    int64_t tensor;
    int64_t context;
    int64_t data;
    int64_t stage;
    int64_t copy;   /* among all that hold the same layers: context and data, in the ranks' order */
    int64_t expert; /* likewise among all over which experts are spread */
} position;

static position position_of(const loom_parallel_plan *plan, uint32_t rank) {
    const loom_llm *llm = plan->llm;
    position own = {rank / plan->tp_stride % llm->tp,
                    rank / plan->cp_stride % llm->cp,
                    rank / plan->dp_stride % llm->dp,
                    rank / plan->pp_stride % llm->pp,
                    0,
                    0};
    own.copy = plan->cp_stride < plan->dp_stride ? own.data * llm->cp + own.context
                                                 : own.context * llm->dp + own.data;
    own.expert = own.copy * loom_llm_expert_span(llm) + own.tensor / llm->expert_tp;
    return own;
}

uint32_t loom_plan_stage(const loom_parallel_plan *plan, uint32_t rank) {
    return (uint32_t)position_of(plan, rank).stage;
}

bool loom_plan_is_busiest(const loom_parallel_plan *plan, uint32_t rank) {
    return position_of(plan, rank).expert % plan->llm->ep == 0;
}

int64_t loom_role_size(const loom_llm *llm, loom_role role) {
    int64_t copies = llm->dp * llm->cp;
    bool is_deepep = llm->dispatcher == LOOM_DEEPEP, is_dual = llm->schedule == LOOM_DUALPIPE;
    const int64_t sizes[LOOM_ROLE_COUNT] = {
        [LOOM_ROLE_TENSOR] = llm->tp,
        [LOOM_ROLE_CONTEXT] = llm->cp,
        [LOOM_ROLE_EXPERT] = is_deepep ? 1 : llm->ep,
        [LOOM_ROLE_PIPELINE] = llm->pp,
        [LOOM_ROLE_SHARD] = llm->shard,
        [LOOM_ROLE_REPLICA] = copies / llm->shard,
        [LOOM_ROLE_EXPERT_DATA] =
            llm->experts ? llm->shard * loom_llm_expert_span(llm) / llm->ep : 1,
        [LOOM_ROLE_ENDS] = llm->tied_embeddings && !is_dual ? MIN(llm->pp, 2) : 1,
        [LOOM_ROLE_MODEL] = llm->tp * llm->pp,
        [LOOM_ROLE_EXPERT_RAIL] = is_deepep ? llm->ep / llm->ep_on_host : 1,
        [LOOM_ROLE_EXPERT_HOST] = is_deepep ? llm->ep_on_host : 1,
        [LOOM_ROLE_MIRROR] = is_dual ? 2 : 1};
    return sizes[role];
}

typedef struct {
    const loom_parallel_plan *plan;
    loom_role role;
} grouping;

/* `set` tells the groups of one stage and one piece of the experts apart. */
static uint32_t among_experts(const loom_llm *llm, position own, int64_t set) {
    return (uint32_t)((set * llm->pp + own.stage) * llm->expert_tp + own.tensor % llm->expert_tp);
}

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
        return among_experts(llm, own, own.expert / llm->ep);
    case LOOM_ROLE_EXPERT_RAIL:
        return among_experts(llm, own,
                             own.expert / llm->ep * llm->ep + own.expert % llm->ep_on_host);
    case LOOM_ROLE_EXPERT_HOST:
        return among_experts(llm, own, own.expert / llm->ep_on_host);
    case LOOM_ROLE_MIRROR:
        own.stage = MIN(own.stage, llm->pp - 1 - own.stage);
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
        return among_experts(llm, own, own.copy / llm->shard * llm->ep + own.expert % llm->ep);
    case LOOM_ROLE_ENDS:
        own.stage = own.stage > 0 && own.stage < llm->pp - 1;
        break;
    default:
        own.stage = own.tensor = 0;
    }
    return (uint32_t)((own.copy * llm->pp + own.stage) * llm->tp + own.tensor);
}

int64_t loom_plan_ep_on_host(const loom_job *job, const loom_parallel_plan *plan) {
    if (!job->settings.nvlink)
        return 1;
    const grouping groups = {plan, LOOM_ROLE_EXPERT};
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++) {
        uint64_t key = loom_hash(loom_mix(colour(&groups, rank)), loom_job_host(job, rank));
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, &key));
        g_hash_table_insert(counts, g_memdup2(&key, sizeof key), GUINT_TO_POINTER(count + 1));
    }
    guint each = job->plan.ranks / g_hash_table_size(counts);
    GHashTableIter iterator;
    void *count;
    for (g_hash_table_iter_init(&iterator, counts);
         g_hash_table_iter_next(&iterator, NULL, &count);)
        if (GPOINTER_TO_UINT(count) != each)
            return 0;
    return each;
}

void loom_plan_split_ranks(loom_job *job, const loom_parallel_plan *plan) {
    static const char *const names[] = {"tensor", "context",     "expert",      "pipeline",
                                        "data",   "replicas",    "expert data", "embedding",
                                        "model",  "expert rail", "expert host", "mirror"};
    loom_program_share_graphs(job, LOOM_ROLE_COUNT);
    for (loom_role role = 0; role < LOOM_ROLE_COUNT; role++)
        if (loom_role_size(plan->llm, role) > 1)
            loom_program_split(job, role, names[role], colour, &(grouping){plan, role});
}
