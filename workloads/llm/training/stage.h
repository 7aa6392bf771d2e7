/* A *stage* is one position in a pipeline, with a share of the model's layers. This is what layer.c
 * and step.c share while they write its task graph. */
#pragma once

#include "workloads/llm/model/roofline.h"
#include "workloads/llm/training/plan.h"
#include "workloads/tasks/task_writer.h"

typedef enum {
    LOOM_MAIN_STREAM,
    LOOM_HOST_STREAM,
    LOOM_TENSOR_STREAM,
    LOOM_CONTEXT_STREAM,
    LOOM_GATHER_STREAM,
    LOOM_REDUCE_STREAM,
    LOOM_SEND_STREAMS,                            /* forward, and backward */
    LOOM_RECEIVE_STREAMS = LOOM_SEND_STREAMS + 2, /* likewise */
} loom_stream_id;

/* Which tensor-parallel collectives are folded into compute. */
typedef enum {
    LOOM_FOLDS_NOTHING,
    LOOM_FOLDS_UNTIL_REDUCING, /* as the gradients then share NVLink with them */
    LOOM_FOLDS_ALL,
} loom_folding;

typedef struct {
    loom_task_writer writer;
    const loom_parallel_plan *plan;
    const loom_llm *llm;
    const loom_machine *machine;
    const loom_job *job;
    loom_folding folding;
    int64_t number;          /* in the pipeline, from 0 */
    double load;             /* of its experts, over the mean */
    double tokens;           /* of a micro-batch, on one GPU */
    double activation_bytes; /* of those tokens, between two layers */
    loom_layer_costs costs;
    loom_cost dense_mlp; /* of a dense first layer */

    double busy;             /* picoseconds of work in the present pass so far, roughly */
    loom_weights unreduced;  /* parameters whose gradients wait to be reduced */
    uint32_t last_reduction; /* a task, or LOOM_NO_TASK */
} loom_stage;

/* A collective, to be added to the stage's graph. */
typedef struct {
    const char *name;
    loom_role role; /* the group in which it runs */
    loom_op op;
    double bytes;
    loom_stream_id stream;
} loom_stage_communication;

/* layer.c */

/* Returns its task, or LOOM_NO_TASK if the group has one rank or there are no bytes. */
uint32_t loom_stage_exchange(loom_stage *self, loom_stage_communication exchange);
void loom_stage_layer(loom_stage *self, bool is_backward);
void loom_stage_dense_layer(loom_stage *self, bool is_backward);
void loom_stage_embedding(loom_stage *self, bool is_backward);
void loom_stage_head(loom_stage *self, bool is_backward);

/* step.c */
void loom_stage_step(loom_stage *self);
