/* Estimates the time of compute. A kernel takes the longer of its arithmetic and its memory
 * traffic, and kernels run in a row. docs/accuracy.md says which constants were fitted, and to
 * what. */
#include "workloads/llm/model/roofline.h"

#include <math.h>

/* A matrix product is cut into square tiles. Filling and draining the GPU wastes WASTED_WAVES
 * waves of them, and each tile starts as if it had TILE_START more to sum. Both are fitted. */
#define TILE 128.0
#define WASTED_WAVES 0.9
#define TILE_START 78.0
/* With fewer tokens, kernels split the sum instead, and the waste shrinks. */
#define MANY_TOKENS 1024.0
#define FLASH_EFFICIENCY 0.75 /* of a matrix product's */
#define KERNEL_GAP (2.0 * LOOM_US)
enum { KERNELS_IN_LAYER = 8 }; /* when a model is served */

/* Bytes of memory traffic in a forward pass, for each value that an operator works on. The norms
 * work on the hidden state. */
enum {
    NORM_BYTES = 22,
    FUSED_NORM_BYTES = 16,
    EMBEDDING_BYTES = 4,
    MLP_BYTES = 4,
    GATED_BYTES = 6,
    SCORE_BYTES = 13,
    LOGIT_BYTES = 7
};
#define BACKWARD_TRAFFIC 1.5
#define BACKWARD_SCORE_TRAFFIC 1.3

double loom_memory_time(const loom_machine *machine, double bytes) {
    return bytes * LOOM_BYTE_AT_1BPS / ((double)machine->memory_rate * machine->memory_efficiency);
}

static double arithmetic_time(const loom_machine *machine, double flops, loom_precision precision) {
    return flops * (double)LOOM_SECOND /
           (loom_peak_flops(machine, precision) * machine->compute_efficiency);
}

/* `count` products of rows × depth and depth × columns. */
typedef struct {
    double rows;
    double columns;
    double depth;
    double count;
} product;

static double product_time(const loom_roofline *self, product shape, loom_precision precision) {
    double height = fmin(TILE, 16 * ceil(shape.rows / 16));
    double tiles = shape.count * ceil(shape.rows / height) * ceil(shape.columns / TILE);
    double wasted =
        WASTED_WAVES * self->machine->type->processors * fmin(1, self->tokens / MANY_TOKENS);
    double flops = (tiles + wasted) * 2 * height * TILE * (shape.depth + TILE_START);
    double bytes =
        shape.count * (loom_value_bytes(precision) * shape.depth * (shape.rows + shape.columns) +
                       2 * shape.rows * shape.columns);
    return fmax(arithmetic_time(self->machine, flops, precision),
                loom_memory_time(self->machine, bytes));
}

static loom_cost sum(loom_cost a, loom_cost b) {
    return (loom_cost){a.forward + b.forward, a.input_gradient + b.input_gradient,
                       a.weight_gradient + b.weight_gradient};
}

static loom_cost elementwise(const loom_roofline *self, double bytes) {
    double time = loom_memory_time(self->machine, bytes);
    return (loom_cost){time, BACKWARD_TRAFFIC * time, 0};
}

/* Below 16 bits its input is first cast: read in 16, and written in fewer. */
static loom_cost linear(const loom_roofline *self, product shape, loom_precision precision) {
    double cast = precision == LOOM_BF16 ? 0 : 2 + loom_value_bytes(precision);
    loom_cost cost = {
        product_time(self, shape, precision),
        product_time(self, (product){shape.rows, shape.depth, shape.columns, shape.count},
                     precision),
        product_time(self, (product){shape.depth, shape.columns, shape.rows, shape.count},
                     precision)};
    return sum(cost, elementwise(self, cast * shape.count * shape.rows * shape.depth));
}

/* `count` of them, each split over `gpus`. */
static loom_cost mlp(const loom_roofline *self, double rows, double count, int64_t gpus) {
    const loom_llm *llm = self->llm;
    double hidden = (double)llm->hidden, width = (double)llm->ffn / (double)gpus;
    if (rows * count == 0)
        return (loom_cost){0};
    loom_cost up =
        linear(self, (product){rows, (llm->gated ? 2 : 1) * width, hidden, count}, llm->precision);
    loom_cost down = linear(self, (product){rows, hidden, width, count}, llm->precision);
    return sum(sum(up, down),
               elementwise(self, (llm->gated ? GATED_BYTES : MLP_BYTES) * rows * count * width));
}

/* Latent attention first compresses its input, which each GPU does whole for its share of the
 * tokens. */
static loom_cost queries_keys_and_values(const loom_roofline *self, double own_tokens) {
    const loom_llm *llm = self->llm;
    double tokens = self->tokens, hidden = (double)llm->hidden, tp = (double)llm->tp;
    double queries = loom_llm_query_width(llm) / tp;
    if (!llm->kv_rank)
        return linear(
            self, (product){tokens, queries + loom_llm_key_value_width(llm, llm->tp), hidden, 1},
            llm->precision);
    const product parts[] = {
        {own_tokens, (double)(llm->q_rank + llm->kv_rank + llm->rope_size), hidden, 1},
        {tokens, queries, llm->q_rank ? (double)llm->q_rank : hidden, 1},
        {tokens, 2 * loom_llm_output_width(llm) / tp, (double)llm->kv_rank, 1}};
    loom_cost cost = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        cost = sum(cost, linear(self, parts[i], llm->precision));
    return cost;
}

/* Multi-token prediction goes through it again for each of its layers. */
static loom_cost head(const loom_roofline *self) {
    const loom_llm *llm = self->llm;
    double tokens = self->tokens, hidden = (double)llm->hidden, tp = (double)llm->tp;
    double logits = (double)llm->vocab / tp;
    loom_cost once = sum(linear(self, (product){tokens, logits, hidden, 1}, LOOM_BF16),
                         elementwise(self, LOGIT_BYTES * tokens * logits));
    loom_cost joining = linear(self, (product){tokens, hidden / tp, 2 * hidden, 1}, llm->precision);
    loom_cost cost = once;
    for (int64_t i = 0; i < llm->mtp_layers; i++)
        cost = sum(cost, sum(joining, once));
    return cost;
}

/* All but the attention scores and the routed experts. */
static loom_layer_costs dense_costs(const loom_roofline *self, bool splits_sequence) {
    const loom_llm *llm = self->llm;
    double tokens = self->tokens, hidden = (double)llm->hidden, tp = (double)llm->tp;
    double own_tokens = tokens / (splits_sequence ? tp : 1);
    loom_cost norms =
        elementwise(self, (llm->gated ? FUSED_NORM_BYTES : NORM_BYTES) / 2.0 * own_tokens * hidden);
    loom_cost router =
        llm->experts ? linear(self, (product){tokens, (double)llm->experts, hidden, 1}, LOOM_BF16)
                     : (loom_cost){0};
    return (loom_layer_costs){
        .projections = sum(norms, queries_keys_and_values(self, own_tokens)),
        .output = linear(self, (product){tokens, hidden, loom_llm_output_width(llm) / tp, 1},
                         llm->precision),
        .mlp = sum(sum(norms, router),
                   mlp(self, tokens, (double)(llm->experts ? llm->shared_experts : 1), llm->tp)),
        .embedding = elementwise(self, EMBEDDING_BYTES * tokens * hidden),
        .head = head(self)};
}

/* Tokens are also sorted by expert, and back. */
static loom_cost routed_experts(const loom_roofline *self, double tokens, double experts,
                                int64_t gpus) {
    if (!self->llm->experts)
        return (loom_cost){0};
    return sum(mlp(self, tokens / experts, experts, gpus),
               elementwise(self, 8 * tokens * (double)self->llm->hidden / (double)gpus));
}

/* `width` is the values that a pair of a query and a key multiplies, over all heads. */
static double flash_time(const loom_roofline *self, double pairs, double width) {
    return arithmetic_time(self->machine, 2 * pairs * width / (double)self->llm->tp, LOOM_BF16) /
           FLASH_EFFICIENCY;
}

static double pair_width(const loom_llm *llm) {
    return loom_llm_query_width(llm) + loom_llm_output_width(llm);
}

static loom_cost scores(const loom_roofline *self) {
    const loom_llm *llm = self->llm;
    double keys = (double)llm->sequence, queries = keys / (double)llm->cp;
    if (llm->flash_attention) {
        double forward =
            flash_time(self, self->tokens * loom_llm_mean_keys_seen(llm, keys), pair_width(llm));
        return (loom_cost){forward, 2.5 * forward, 0};
    }
    double width = pair_width(llm) / 2 / (double)llm->heads;
    double count = (double)llm->micro_batch * (double)llm->heads / (double)llm->tp;
    double wide = product_time(self, (product){queries, keys, width, count}, LOOM_BF16);
    double deep = product_time(self, (product){queries, width, keys, count}, LOOM_BF16);
    double softmax = loom_memory_time(self->machine, SCORE_BYTES * count * queries * keys);
    return (loom_cost){wide + deep + softmax, wide + 3 * deep + BACKWARD_SCORE_TRAFFIC * softmax,
                       0};
}

loom_layer_costs loom_training_costs(const loom_roofline *self, double load) {
    const loom_llm *llm = self->llm;
    loom_layer_costs costs = dense_costs(self, llm->sequence_parallel);
    costs.scores = scores(self);
    double tokens = load * self->tokens * (double)llm->top_k / (double)loom_llm_expert_span(llm);
    costs.experts =
        routed_experts(self, tokens, (double)llm->experts / (double)llm->ep, llm->expert_tp);
    return costs;
}

/* While it decodes, latent attention works on the compressed keys themselves. */
static double served_attention(const loom_roofline *self, loom_batch_load load,
                               double cache_bytes) {
    const loom_llm *llm = self->llm;
    double width =
        llm->kv_rank ? (double)(llm->heads * (2 * llm->kv_rank + llm->rope_size)) : pair_width(llm);
    return flash_time(self, load.pairs, pair_width(llm)) +
           fmax(flash_time(self, load.cached, width),
                loom_memory_time(self->machine, load.cached * cache_bytes));
}

/* But for attention itself and the routed experts. */
static double served_layer(const loom_roofline *self) {
    loom_layer_costs costs = dense_costs(self, false);
    return costs.projections.forward + costs.output.forward + costs.mlp.forward +
           KERNELS_IN_LAYER * KERNEL_GAP;
}

/* All but the routed experts, on one group of GPUs. */
static double served_group(const loom_machine *machine, const loom_llm *whole,
                           loom_batch_load load) {
    loom_llm llm = *whole;
    llm.tp /= loom_llm_attention_groups(whole);
    const loom_llm dense = loom_llm_as_dense(&llm);
    const loom_roofline self = {machine, &llm, load.tokens};
    double time = (double)llm.layers * served_attention(&self, load, loom_llm_cache_bytes(whole)) +
                  (double)(llm.layers - llm.dense_layers) * served_layer(&self);
    if (llm.dense_layers)
        time +=
            (double)llm.dense_layers * served_layer(&(loom_roofline){machine, &dense, load.tokens});
    return time + loom_memory_time(machine, EMBEDDING_BYTES * load.tokens * (double)llm.hidden) +
           head(&(loom_roofline){machine, &llm, load.requests}).forward;
}

/* Only the experts that some token goes to are read. All wait for the GPU that has most of those.
 */
static double served_experts(const loom_roofline *self) {
    const loom_llm *llm = self->llm;
    double own = (double)llm->experts / (double)llm->ep, top_k = (double)llm->top_k;
    double chance = 1 - pow(1 - top_k / (double)llm->experts, self->tokens), mean = own * chance;
    double most = fmin(mean + sqrt(2 * log((double)llm->ep) * mean * (1 - chance)),
                       fmin(own, self->tokens * top_k));
    return routed_experts(self, self->tokens * top_k / (double)llm->ep * most / mean, most,
                          llm->expert_tp)
        .forward;
}

double loom_inference_time(const loom_machine *machine, const loom_llm *llm,
                           const loom_batch_load *loads) {
    double slowest = 0, tokens = 0;
    for (int64_t i = 0; i < loom_llm_attention_groups(llm); i++) {
        slowest = fmax(slowest, loads[i].tokens > 0 ? served_group(machine, llm, loads[i]) : 0);
        tokens += loads[i].tokens;
    }
    return slowest + (llm->experts ? (double)(llm->layers - llm->dense_layers) *
                                         served_experts(&(loom_roofline){machine, llm, tokens})
                                   : 0);
}

loom_cost loom_linear_cost(const loom_machine *machine, double rows, double inputs,
                           double outputs) {
    const loom_roofline self = {machine, NULL, rows};
    return sum(linear(&self, (product){rows, outputs, inputs, 1}, LOOM_BF16),
               elementwise(&self, MLP_BYTES * rows * outputs));
}
