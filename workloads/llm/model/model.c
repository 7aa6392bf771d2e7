/* Settles a model's shape, and counts the parameters and the arithmetic that follow from that
 * alone. */
#include "workloads/llm/llm.h"

/* A published model. Its fields are those of loom_llm. */
typedef struct {
    int64_t layers;
    int64_t hidden;
    int64_t heads;
    int64_t kv_heads;
    int64_t ffn;
    int64_t vocab;
    int64_t sequence;
    int64_t experts;
    bool is_gpt;
} shape;

const char *const loom_model_names[] = {"custom",      "gpt3-175b",    "llama3-8b", "llama3-70b",
                                        "llama3-405b", "mixtral-8x7b", NULL};
static const shape shapes[] = {
    {0, 0, 0, 0, 0, 51200, 2048, 0, true},
    {96, 12288, 96, 0, 0, 51200, 2048, 0, true},
    {32, 4096, 32, 8, 14336, 128256, 8192, 0, false},
    {80, 8192, 64, 8, 28672, 128256, 8192, 0, false},
    {126, 16384, 128, 8, 53248, 128256, 8192, 0, false},
    {32, 4096, 32, 8, 14336, 32000, 4096, 8, false},
};

static void fill(int64_t *field, int64_t automatic) {
    *field = *field == LOOM_AUTO ? automatic : *field;
}

static void decide(int *field, bool automatic) {
    *field = *field == LOOM_UNDECIDED ? automatic : *field;
}

static bool check_shape(const loom_job *job, const loom_llm *llm, GError **error) {
    const char *missing = !llm->layers   ? "layers"
                          : !llm->hidden ? "hidden"
                          : !llm->heads  ? "heads"
                                         : NULL;
    if (missing)
        return loom_refuse(error, loom_job_key(job, missing),
                           "expected a number, or a `model` such as \"llama3-70b\"");
    if (llm->heads % llm->kv_heads)
        return loom_refuse(error, loom_job_key(job, "kv_heads"),
                           "expected a divisor of the %d heads", (int)llm->heads);
    if (llm->heads % llm->tp)
        return loom_refuse(error, loom_job_key(job, "tp"), "expected a divisor of the %d heads",
                           (int)llm->heads);
    if (llm->experts && llm->top_k > llm->experts)
        return loom_refuse(error, loom_job_key(job, "top_k"),
                           "expected no more than the %d experts", (int)llm->experts);
    return !llm->fp8 || job->graph->machine.fp8_flops > 0 ||
           loom_refuse(error, loom_job_key(job, "precision"),
                       "the %s has no fp8: expected an h100 or later",
                       job->graph->machine.type->name);
}

bool loom_llm_settle_model(loom_job *job, loom_llm *llm, GError **error) {
    const shape *own = &shapes[llm->model];
    fill(&llm->layers, own->layers);
    fill(&llm->hidden, own->hidden);
    fill(&llm->heads, own->heads);
    fill(&llm->kv_heads, own->is_gpt ? llm->heads : own->kv_heads);
    fill(&llm->ffn, own->is_gpt ? 4 * llm->hidden : own->ffn);
    fill(&llm->vocab, own->vocab);
    fill(&llm->sequence, own->sequence);
    fill(&llm->experts, own->experts);
    fill(&llm->top_k, MIN(2, llm->experts));
    fill(&llm->shared_experts, 0);
    decide(&llm->gated, !own->is_gpt);
    decide(&llm->tied_embeddings, own->is_gpt);
    decide(&llm->flash_attention, llm->gated || llm->cp > 1 || job->graph->machine.fp8_flops > 0);
    decide(&llm->sequence_parallel, llm->recompute != LOOM_FULL_RECOMPUTE);
    llm->sequence_parallel &= llm->tp > 1;
    loom_job_key(job, "top_k")->used = loom_job_key(job, "shared_experts")->used = llm->experts > 0;
    return check_shape(job, llm, error);
}

static double mlp_weights(const loom_llm *llm) {
    return (llm->gated ? 3 : 2) * (double)llm->hidden * (double)llm->ffn;
}

double loom_llm_dense_weights(const loom_llm *llm) {
    double hidden = (double)llm->hidden;
    return 2 * hidden * (hidden + loom_llm_kv_width(llm)) + hidden * (double)llm->experts +
           mlp_weights(llm) * (double)(llm->experts ? llm->shared_experts : 1);
}

double loom_llm_expert_weights(const loom_llm *llm) {
    return llm->experts ? mlp_weights(llm) : 0;
}

double loom_llm_all_weights(const loom_llm *llm) {
    return (double)llm->layers *
               (loom_llm_dense_weights(llm) + (double)llm->experts * loom_llm_expert_weights(llm)) +
           (llm->tied_embeddings ? 1 : 2) * loom_llm_embedding_weights(llm);
}

/* The masked half of attention counts only if it is computed. */
double loom_llm_step_flops(const loom_llm *llm) {
    double active = loom_llm_dense_weights(llm) + (double)llm->top_k * loom_llm_expert_weights(llm);
    double attention = (llm->flash_attention ? 2 : 4) * (double)llm->sequence * (double)llm->hidden;
    double token =
        (double)llm->layers * (2 * active + attention) + 2 * loom_llm_embedding_weights(llm);
    return 3 * token * (double)llm->sequence * (double)llm->global_batch;
}
