/* Works out what a stage's GPUs hold. Activations are counted as in arXiv:2205.05198, and their
 * peak comes from walking the stage's passes. */
#include "workloads/llm/training/schedule.h"

#include <math.h>

enum { WEIGHT_BYTES = 2, OPTIMIZER_BYTES = 12, LOGIT_BYTES = 4 };

loom_weights loom_layer_weights(const loom_llm *llm) {
    double tp = (double)llm->tp, own_experts = (double)llm->experts / (double)llm->ep;
    return (loom_weights){loom_llm_dense_weights(llm) / tp,
                          loom_llm_expert_weights(llm) * own_experts / (double)llm->expert_tp};
}

/* Of the embedding and the head, where the chunk has them. */
static double end_weights(const loom_llm *llm, int64_t chunk) {
    bool is_last = chunk == llm->pp * llm->interleave - 1;
    int tables = (chunk == 0) + is_last;
    return ((llm->tied_embeddings ? MIN(tables, 1) : tables) * loom_llm_embedding_weights(llm) +
            is_last * loom_llm_joining_weights(llm)) /
           (double)llm->tp;
}

loom_weights loom_stage_weights(const loom_parallel_plan *plan, int64_t stage) {
    const loom_llm *llm = plan->llm;
    loom_weights layer = loom_layer_weights(llm), all = {0};
    for (int64_t i = 0; i < loom_plan_chunks_on_stage(plan); i++) {
        int64_t chunk = loom_plan_chunk(plan, stage, i);
        double dense = (double)loom_plan_dense_layers(plan, chunk),
               rest = (double)plan->chunk_layers[chunk] - dense;
        all.dense += dense * loom_layer_weights(&plan->dense).dense + rest * layer.dense +
                     end_weights(llm, chunk);
        all.expert += rest * layer.expert;
    }
    return all;
}

double loom_shard_of(const loom_llm *llm, loom_weights weights) {
    return weights.dense / (double)llm->shard +
           weights.expert / (double)loom_role_size(llm, LOOM_ROLE_EXPERT_DATA);
}

/* A routed token is kept as it comes and as it goes. Under DeepEP it is kept as DeepSeek does:
 * only as it comes, and like the experts' projections in the precision of their products. */
static double kept_by_experts(const loom_llm *llm, double load, double *outside) {
    bool is_lean = llm->dispatcher == LOOM_DEEPEP;
    double routed = load * (double)llm->top_k,
           bytes = is_lean ? loom_value_bytes(llm->precision) : 2;
    *outside += (is_lean ? 1 : 2) * bytes * routed * (double)llm->hidden;
    return 2 * bytes * (double)llm->ffn * (routed + (double)llm->shared_experts);
}

/* What a layer keeps for each token. Dropout's masks are a byte for each value. A gated MLP keeps
 * both projections, and not their product. Selective recomputation keeps latent attention's
 * compressed vectors, and neither what they expand to nor the norms' outputs. */
static double kept_bytes(const loom_llm *llm, double load, bool keeps_scores) {
    double hidden = (double)llm->hidden, tp = (double)llm->tp;
    bool expands_again = llm->kv_rank && !keeps_scores;
    double outside = ((llm->gated ? 8 : 10) - 4 * expands_again) * hidden +
                     4 * (double)(llm->q_rank + llm->kv_rank);
    double inside = 2 * loom_llm_output_width(llm) +
                    (llm->experts ? kept_by_experts(llm, load, &outside) : 4 * (double)llm->ffn);
    if (!expands_again)
        inside += 2 * (loom_llm_query_width(llm) + loom_llm_key_value_width(llm, 1));
    double scores =
        keeps_scores && !llm->flash_attention ? 5 * (double)llm->heads * (double)llm->sequence : 0;
    return outside / (llm->sequence_parallel ? tp : 1) + (inside + scores) / tp;
}

static double peak_activations(const loom_parallel_plan *plan, const GArray *passes, double load) {
    const loom_llm *llm = plan->llm;
    int64_t held = 0, most = 0;
    bool has_head = false;
    for (guint i = 0; i < passes->len; i++) {
        loom_pass pass = g_array_index(passes, loom_pass, i);
        held += ((pass.kind == LOOM_FORWARD) - loom_pass_ends_micro_batch(pass)) *
                plan->chunk_layers[pass.chunk];
        most = MAX(most, held);
        has_head |= pass.chunk == llm->pp * llm->interleave - 1;
    }
    double tp = (double)llm->tp, whole = kept_bytes(llm, load, true);
    double kept = llm->recompute == LOOM_FULL_RECOMPUTE
                      ? 2 * (double)llm->hidden / (llm->sequence_parallel ? tp : 1)
                      : kept_bytes(llm, load, llm->recompute == LOOM_NO_RECOMPUTE);
    if (llm->recompute == LOOM_SELECTIVE)
        kept *= 1 - llm->habits.selective_share;
    double logits = has_head ? LOGIT_BYTES * (double)(llm->vocab * (1 + llm->mtp_layers)) / tp : 0;
    return ((double)most * kept + fmax(whole - kept, logits)) * (double)llm->micro_batch *
           (double)llm->sequence / (double)llm->cp;
}

static int64_t whole_bytes(double bytes) {
    return llround(fmin(bytes, 1e18));
}

loom_memory_use loom_stage_memory(const loom_parallel_plan *plan, int64_t stage,
                                  const GArray *passes, double load) {
    const loom_llm *llm = plan->llm;
    loom_weights own = loom_stage_weights(plan, stage), layer = loom_layer_weights(llm);
    double all = own.dense + own.expert, shard = loom_shard_of(llm, own);
    /* Beside its shard it holds the layer that runs, and the next or the last. */
    double passing = fmin(shard + 2 * (layer.dense + layer.expert), all);
    bool reshards = llm->zero == 3 && llm->reshard;
    return (loom_memory_use){
        whole_bytes(WEIGHT_BYTES * (reshards ? passing : all)),
        whole_bytes((double)llm->gradient_bits / 8 * (llm->zero == 2 || reshards ? passing : all)),
        whole_bytes(OPTIMIZER_BYTES * (llm->zero ? shard : all)),
        whole_bytes(peak_activations(plan, passes, load))};
}
