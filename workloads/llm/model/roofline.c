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

static double arithmetic_time(const loom_machine *machine, double flops, bool is_fp8) {
    return flops * (double)LOOM_SECOND /
           ((double)(is_fp8 ? machine->fp8_flops : machine->flops) * machine->compute_efficiency);
}

/* `count` products of rows × depth and depth × columns. */
typedef struct {
    double rows;
    double columns;
    double depth;
    double count;
} product;

static double product_time(const loom_roofline *self, product shape, bool is_fp8) {
    double height = fmin(TILE, 16 * ceil(shape.rows / 16));
    double tiles = shape.count * ceil(shape.rows / height) * ceil(shape.columns / TILE);
    double wasted =
        WASTED_WAVES * self->machine->type->processors * fmin(1, self->tokens / MANY_TOKENS);
    double flops = (tiles + wasted) * 2 * height * TILE * (shape.depth + TILE_START);
    double bytes = shape.count * ((is_fp8 ? 1 : 2) * shape.depth * (shape.rows + shape.columns) +
                                  2 * shape.rows * shape.columns);
    return fmax(arithmetic_time(self->machine, flops, is_fp8),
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

/* In fp8 its input is first cast: two bytes are read for each that is written. */
static loom_cost linear(const loom_roofline *self, product shape, bool is_fp8) {
    loom_cost cost = {
        product_time(self, shape, is_fp8),
        product_time(self, (product){shape.rows, shape.depth, shape.columns, shape.count}, is_fp8),
        product_time(self, (product){shape.depth, shape.columns, shape.rows, shape.count}, is_fp8)};
    return sum(cost, elementwise(self, is_fp8 * 3 * shape.count * shape.rows * shape.depth));
}

static loom_cost mlp(const loom_roofline *self, double rows, double count) {
    const loom_llm *llm = self->llm;
    double hidden = (double)llm->hidden, width = (double)llm->ffn / (double)llm->tp;
    if (rows * count == 0)
        return (loom_cost){0};
    loom_cost up =
        linear(self, (product){rows, (llm->gated ? 2 : 1) * width, hidden, count}, llm->fp8);
    loom_cost down = linear(self, (product){rows, hidden, width, count}, llm->fp8);
    return sum(sum(up, down),
               elementwise(self, (llm->gated ? GATED_BYTES : MLP_BYTES) * rows * count * width));
}

/* All but the attention scores and the routed experts. */
static loom_layer_costs dense_costs(const loom_roofline *self, bool splits_sequence) {
    const loom_llm *llm = self->llm;
    double tokens = self->tokens, hidden = (double)llm->hidden, tp = (double)llm->tp;
    double kv_width = fmax(loom_llm_kv_width(llm) / tp, hidden / (double)llm->heads);
    double logits = (double)llm->vocab / tp;
    loom_cost norms = elementwise(self, (llm->gated ? FUSED_NORM_BYTES : NORM_BYTES) / 2.0 *
                                            tokens * hidden / (splits_sequence ? tp : 1));
    loom_cost router = llm->experts
                           ? linear(self, (product){tokens, (double)llm->experts, hidden, 1}, false)
                           : (loom_cost){0};
    return (loom_layer_costs){
        .projections =
            sum(norms,
                linear(self, (product){tokens, hidden / tp + 2 * kv_width, hidden, 1}, llm->fp8)),
        .output = linear(self, (product){tokens, hidden, hidden / tp, 1}, llm->fp8),
        .mlp = sum(sum(norms, router),
                   mlp(self, tokens, (double)(llm->experts ? llm->shared_experts : 1))),
        .embedding = elementwise(self, 4 * tokens * hidden),
        .head = sum(linear(self, (product){tokens, logits, hidden, 1}, false),
                    elementwise(self, LOGIT_BYTES * tokens * logits))};
}

/* Tokens are also sorted by expert, and back. */
static loom_cost routed_experts(const loom_roofline *self, double tokens, double experts) {
    if (!self->llm->experts)
        return (loom_cost){0};
    return sum(mlp(self, tokens / experts, experts),
               elementwise(self, 8 * tokens * (double)self->llm->hidden / (double)self->llm->tp));
}

static double flash_time(const loom_roofline *self, double pairs) {
    return arithmetic_time(self->machine,
                           4 * pairs * (double)self->llm->hidden / (double)self->llm->tp, false) /
           FLASH_EFFICIENCY;
}

static loom_cost scores(const loom_roofline *self) {
    const loom_llm *llm = self->llm;
    double keys = (double)llm->sequence, queries = keys / (double)llm->cp;
    if (llm->flash_attention) {
        double forward = flash_time(self, self->tokens * keys / 2);
        return (loom_cost){forward, 2.5 * forward, 0};
    }
    double width = (double)llm->hidden / (double)llm->heads;
    double count = (double)llm->micro_batch * (double)llm->heads / (double)llm->tp;
    double wide = product_time(self, (product){queries, keys, width, count}, false);
    double deep = product_time(self, (product){queries, width, keys, count}, false);
    double softmax = loom_memory_time(self->machine, SCORE_BYTES * count * queries * keys);
    return (loom_cost){wide + deep + softmax, wide + 3 * deep + BACKWARD_SCORE_TRAFFIC * softmax,
                       0};
}

loom_layer_costs loom_training_costs(const loom_roofline *self, double load) {
    const loom_llm *llm = self->llm;
    loom_layer_costs costs = dense_costs(self, llm->sequence_parallel);
    costs.scores = scores(self);
    costs.experts = routed_experts(self, load * self->tokens * (double)llm->top_k,
                                   (double)llm->experts / (double)llm->ep);
    return costs;
}

double loom_inference_time(const loom_roofline *self, double requests, double pairs,
                           double cached) {
    const loom_llm *llm = self->llm;
    loom_layer_costs costs = dense_costs(self, false);
    double experts = (double)llm->experts, top_k = (double)llm->top_k;
    /* Only the experts that some token goes to are read. */
    double touched = llm->experts ? experts * (1 - pow(1 - top_k / experts, self->tokens)) : 0;
    double cache = cached * 4 * loom_llm_kv_width(llm) / (double)MIN(llm->tp, llm->kv_heads);
    double layer = costs.projections.forward + costs.output.forward + costs.mlp.forward +
                   routed_experts(self, self->tokens * top_k, touched).forward +
                   fmax(flash_time(self, pairs), loom_memory_time(self->machine, cache)) +
                   KERNELS_IN_LAYER * KERNEL_GAP;
    return (double)llm->layers * layer + costs.embedding.forward +
           dense_costs(&(loom_roofline){self->machine, llm, requests}, false).head.forward;
}

loom_cost loom_linear_cost(const loom_machine *machine, double rows, double inputs,
                           double outputs) {
    const loom_roofline self = {machine, NULL, rows};
    return sum(linear(&self, (product){rows, outputs, inputs, 1}, false),
               elementwise(&self, MLP_BYTES * rows * outputs));
}
