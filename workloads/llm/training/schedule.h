/* A *schedule* is the order in which a stage runs its *passes*. A pass takes one micro-batch
 * through one chunk of layers. A backward pass may be *split*, so that the gradients of its
 * weights, which no other stage waits for, come later. A forward pass may be *paired* with a
 * backward one, so that each computes while the other exchanges tokens with its experts. */
#pragma once

#include "workloads/llm/training/plan.h"

typedef enum {
    LOOM_FORWARD,
    LOOM_BACKWARD,
    LOOM_INPUT_GRADIENTS,  /* the first part of a split backward pass */
    LOOM_WEIGHT_GRADIENTS, /* its second */
} loom_pass_kind;

typedef struct {
    loom_pass_kind kind;
    int64_t chunk;  /* counted over the whole model */
    bool is_first;  /* of the chunk's micro-batches on this stage */
    bool is_last;   /* likewise */
    bool is_paired; /* with the next pass */
} loom_pass;

static inline bool loom_pass_is_backward(loom_pass pass) {
    return pass.kind != LOOM_FORWARD;
}

/* After it, the chunk's gradients are whole, and its activations are free. */
static inline bool loom_pass_ends_micro_batch(loom_pass pass) {
    return pass.kind == LOOM_BACKWARD || pass.kind == LOOM_WEIGHT_GRADIENTS;
}

/* Returns the stage's passes, as loom_pass. */
GArray *loom_schedule_passes(const loom_parallel_plan *plan, int64_t stage);
