/* The times of operators, on one GPU of a tensor-parallel group. */
#pragma once

#include "workloads/llm/model/kernels.h"
#include "workloads/llm/model/sizes.h"

typedef struct {
    const loom_machine *machine;
    const loom_llm *llm;
    double tokens; /* in the batch */
} loom_roofline;

/* The picoseconds that an operator takes in each pass. */
typedef struct {
    double forward;
    double input_gradient;
    double weight_gradient;
} loom_cost;

typedef struct {
    /* Attention is split where context parallelism has its exchanges. */
    loom_cost projections;
    loom_cost scores;
    loom_cost output;
    loom_cost mlp;
    loom_cost experts;
    loom_cost embedding;
    loom_cost head;
} loom_layer_costs;

/* `load` is this GPU's share of the experts' tokens, over the mean. */
loom_layer_costs loom_training_costs(const loom_roofline *self, double load);

/* A served batch, as far as one group of GPUs attends to it. */
typedef struct {
    double requests;
    double tokens;
    double prompt_tokens; /* of those */
    double pairs;         /* of a query and a key, in its prompts */
    double cached;        /* tokens that its decoding reads */
} loom_batch_load;

/* The whole model. `loads` has one for each of loom_llm_attention_groups. */
double loom_inference_time(const loom_machine *machine, const loom_llm *llm,
                           const loom_batch_load *loads);

/* A 16-bit layer of that many inputs and outputs, with a bias and an activation. */
loom_cost loom_linear_cost(const loom_machine *machine, double rows, double inputs, double outputs);
