/* A *stage* is one position in a pipeline, with a share of the model's layers. This is what the
 * files of this folder share while they write its task graph. */
#pragma once

#include "workloads/llm/model/roofline.h"
#include "workloads/llm/training/schedule.h"
#include "workloads/tasks/task_writer.h"

typedef enum {
    LOOM_MAIN_STREAM,
    LOOM_HOST_STREAM,
    LOOM_TENSOR_STREAM,
    LOOM_CONTEXT_STREAM,
    LOOM_GATHER_STREAM,
    LOOM_REDUCE_STREAM,
    LOOM_EXPERT_STREAM,
    LOOM_EXPERT_HOST_STREAM,
    LOOM_EXPERT_COPY_STREAM,
    LOOM_SEND_STREAMS, /* forward and backward, of each direction through the pipeline */
    LOOM_RECEIVE_STREAMS = LOOM_SEND_STREAMS + 4, /* likewise */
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
    loom_cost dense_mlp; /* of a layer without experts */

    bool is_paired;          /* the present pass is */
    bool defers_weights;     /* it is the first part of a split one */
    uint32_t gathered;       /* the task that gathers the next part's weights, or LOOM_NO_TASK */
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

/* Slows the compute that follows, for a collective that has started beside it; or LOOM_NO_TASK. */
void loom_stage_share_processors(loom_stage *self, uint32_t task);

/* A pass goes through its chunk's *parts*. */
typedef enum { LOOM_EMBEDDING, LOOM_DENSE_LAYER, LOOM_SPARSE_LAYER, LOOM_HEAD } loom_model_part;

/* Exchanges that have started, and that what comes next in their pass must wait for. */
typedef struct {
    uint32_t tasks[3]; /* an all-to-all, and DeepEP's second and its copying; or LOOM_NO_TASK */
} loom_dispatch;

#define LOOM_NO_DISPATCH ((loom_dispatch){{LOOM_NO_TASK, LOOM_NO_TASK, LOOM_NO_TASK}})

/* A layer with experts has a *phase* for each of its exchanges, and any other part only one. Writes
 * that phase of the part, counted from 0. Returns whether it was the last. */
bool loom_stage_phase(loom_stage *self, loom_model_part part, loom_pass_kind kind, int phase,
                      loom_dispatch *started);

/* dispatch.c */
loom_dispatch loom_stage_dispatch(loom_stage *self, bool returns, bool is_fp8);

/* gradients.c: what data parallelism does with weights and gradients. */

/* Starts to gather a part's weights if they are sharded in that pass, and returns the task. */
uint32_t loom_stage_prefetch(loom_stage *self, loom_pass pass, loom_model_part part);
/* Once the pass has made the part's gradients. */
void loom_stage_take_gradients(loom_stage *self, loom_pass pass, loom_model_part part);
/* Once it has made all of them. */
void loom_stage_end_gradients(loom_stage *self, loom_pass pass);
/* After the last pass. */
void loom_stage_update(loom_stage *self);

/* step.c */
void loom_stage_step(loom_stage *self, const GArray *passes);
