/* Counts a model's parameters and its arithmetic. */
#include "workloads/llm/model/sizes.h"

#include <math.h>

loom_llm loom_llm_as_dense(const loom_llm *llm) {
    loom_llm dense = *llm;
    dense.experts = 0;
    dense.ffn = llm->dense_ffn;
    return dense;
}

/* A GPU has at least one head of keys and values. */
double loom_llm_key_value_width(const loom_llm *llm, int64_t tp) {
    return (2 * llm->head_width + (double)llm->rope_size) * (double)llm->kv_heads /
           (double)MIN(tp, llm->kv_heads);
}

/* All heads share a latent vector, so every GPU keeps the whole of it. */
double loom_llm_cache_bytes(const loom_llm *llm) {
    return loom_value_bytes(llm->kv_precision) *
           (llm->kv_rank ? (double)(llm->kv_rank + llm->rope_size)
                         : loom_llm_key_value_width(llm, llm->tp / loom_llm_attention_groups(llm)));
}

static double over_layers(const loom_llm *llm, double whole, double windowed) {
    return whole + (windowed - whole) * (double)llm->windowed_layers / (double)llm->layers;
}

double loom_llm_keys_seen(const loom_llm *llm, double context) {
    return over_layers(llm, context, llm->window ? fmin(context, (double)llm->window) : context);
}

double loom_llm_mean_keys_seen(const loom_llm *llm, double sequence) {
    double window = llm->window ? fmin((double)llm->window, sequence) : sequence;
    return over_layers(llm, sequence / 2, window - window * window / sequence / 2);
}

static double attention_weights(const loom_llm *llm) {
    double hidden = (double)llm->hidden, queries = loom_llm_query_width(llm),
           outputs = loom_llm_output_width(llm);
    double query = llm->q_rank ? (double)llm->q_rank * (hidden + queries) : hidden * queries;
    double key_value = llm->kv_rank ? hidden * (double)(llm->kv_rank + llm->rope_size) +
                                          (double)llm->kv_rank * 2 * outputs
                                    : hidden * loom_llm_key_value_width(llm, 1);
    return query + key_value + outputs * hidden;
}

static double mlp_weights(const loom_llm *llm) {
    return (llm->gated ? 3 : 2) * (double)llm->hidden * (double)llm->ffn;
}

double loom_llm_dense_weights(const loom_llm *llm) {
    return attention_weights(llm) + (double)llm->hidden * (double)llm->experts +
           mlp_weights(llm) * (double)(llm->experts ? llm->shared_experts : 1);
}

double loom_llm_expert_weights(const loom_llm *llm) {
    return llm->experts ? mlp_weights(llm) : 0;
}

/* Of all layers, counting so many of each one's routed experts. */
static double layer_weights(const loom_llm *llm, int64_t experts) {
    const loom_llm dense = loom_llm_as_dense(llm);
    return (double)(llm->layers + llm->mtp_layers - llm->dense_layers) *
               (loom_llm_dense_weights(llm) + (double)experts * loom_llm_expert_weights(llm)) +
           (double)llm->dense_layers * loom_llm_dense_weights(&dense) +
           loom_llm_joining_weights(llm);
}

double loom_llm_all_weights(const loom_llm *llm) {
    return layer_weights(llm, llm->experts) +
           (llm->tied_embeddings ? 1 : 2) * loom_llm_embedding_weights(llm);
}

/* What attention's mask hides counts only if it is computed. */
double loom_llm_step_flops(const loom_llm *llm) {
    double sequence = (double)llm->sequence;
    double keys = llm->flash_attention ? loom_llm_mean_keys_seen(llm, sequence) : sequence;
    double attention = (double)(llm->layers + llm->mtp_layers) * keys *
                       (loom_llm_query_width(llm) + loom_llm_output_width(llm));
    double heads = (double)(1 + llm->mtp_layers) * loom_llm_embedding_weights(llm);
    return 6 * (layer_weights(llm, llm->top_k) + attention + heads) * sequence *
           (double)llm->global_batch;
}
