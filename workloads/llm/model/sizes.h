/* The widths, the parameters and the arithmetic that follow from a model's shape alone. */
#pragma once

#include "workloads/llm/llm.h"

/* The same model with the MLP of its dense first layers. */
loom_llm loom_llm_as_dense(const loom_llm *llm);

/* The tensor-parallel ranks that have different experts. */
static inline int64_t loom_llm_expert_span(const loom_llm *llm) {
    return llm->tp / llm->expert_tp;
}

/* In a served replica, the groups of GPUs that each attend to requests of their own. */
static inline int64_t loom_llm_attention_groups(const loom_llm *llm) {
    return llm->dp_attention ? llm->tp : 1;
}

/* Values for one token, over all heads: of Q, or of the attention's output. */
static inline double loom_llm_query_width(const loom_llm *llm) {
    return (double)llm->heads * (llm->head_width + (double)llm->rope_size);
}

static inline double loom_llm_output_width(const loom_llm *llm) {
    return (double)llm->heads * llm->head_width;
}

/* Of K and V together, on one GPU of `tp`, as attention reads them. */
double loom_llm_key_value_width(const loom_llm *llm, int64_t tp);
/* What a layer's KV cache holds for one token, on a GPU that attends to it. */
double loom_llm_cache_bytes(const loom_llm *llm);

/* The keys that a token with so many before it sees, in the mean over the layers. */
double loom_llm_keys_seen(const loom_llm *llm, double context);
/* Likewise in the mean over the tokens of a sequence. */
double loom_llm_mean_keys_seen(const loom_llm *llm, double sequence);

/* The parameters of a layer, without its routed experts. */
double loom_llm_dense_weights(const loom_llm *llm);
/* The parameters of one expert. */
double loom_llm_expert_weights(const loom_llm *llm);

/* The parameters of one embedding table. */
static inline double loom_llm_embedding_weights(const loom_llm *llm) {
    return (double)llm->vocab * (double)llm->hidden;
}

/* Each layer of multi-token prediction first joins two hidden states into one. */
static inline double loom_llm_joining_weights(const loom_llm *llm) {
    return (double)llm->mtp_layers * 2 * (double)llm->hidden * (double)llm->hidden;
}

double loom_llm_all_weights(const loom_llm *llm);
/* Forward and backward, without recomputation. */
double loom_llm_step_flops(const loom_llm *llm);
