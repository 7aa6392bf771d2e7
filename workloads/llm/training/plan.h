/* A *parallel plan* says who is in which group, and which layers a stage has. */
#pragma once

#include "workloads/llm/model/sizes.h"

typedef enum {
    LOOM_ROLE_TENSOR,
    LOOM_ROLE_CONTEXT,
    LOOM_ROLE_EXPERT,
    LOOM_ROLE_PIPELINE,
    LOOM_ROLE_SHARD,   /* those that share one copy of the optimiser's state */
    LOOM_ROLE_REPLICA, /* those that hold the same shard */
    LOOM_ROLE_EXPERT_DATA,
    LOOM_ROLE_ENDS, /* of a pipeline */
    LOOM_ROLE_MODEL,
    LOOM_ROLE_EXPERT_RAIL, /* those of a group of experts that have the same place on their hosts */
    LOOM_ROLE_EXPERT_HOST, /* those of it on one host */
    LOOM_ROLE_MIRROR,      /* the two stages of DualPipe that have the same chunks */
    LOOM_ROLE_COUNT
} loom_role;

typedef struct {
    const loom_llm *llm;
    int64_t micro_batches; /* of one pipeline, in a step */
    int64_t tp_stride;     /* ranks between neighbours in a tensor-parallel group */
    int64_t cp_stride;     /* ranks between neighbours in a context-parallel group */
    int64_t dp_stride;     /* ranks between neighbours in a data-parallel group */
    int64_t pp_stride;     /* ranks between a pipeline's stages */
    int64_t *chunk_layers; /* in the model's order */
    loom_llm dense;        /* the model, as its dense first layers see it */
} loom_parallel_plan;

bool loom_plan_make(loom_job *job, loom_llm *llm, loom_parallel_plan *plan, GError **error);
/* How many of the chunk's layers are dense ones, which come first. */
int64_t loom_plan_dense_layers(const loom_parallel_plan *plan, int64_t chunk);

/* software.c: gives the keys that depend on the software their values. The ranks must be counted.
 */
void loom_software_settle(loom_job *job, loom_llm *llm);

/* range.c: tells the job's row how sure its step time is. */
void loom_plan_state_range(loom_job *job, const loom_llm *llm);

/* groups.c */
void loom_plan_split_ranks(loom_job *job, const loom_parallel_plan *plan);
int64_t loom_role_size(const loom_llm *llm, loom_role role);
/* How many ranks of a group of experts each host has; or 0 if hosts differ in that. */
int64_t loom_plan_ep_on_host(const loom_job *job, const loom_parallel_plan *plan);
uint32_t loom_plan_stage(const loom_parallel_plan *plan, uint32_t rank);
/* The first of each group of experts takes the skew. */
bool loom_plan_is_busiest(const loom_parallel_plan *plan, uint32_t rank);

static inline int64_t loom_plan_chunks_on_stage(const loom_parallel_plan *plan) {
    return plan->llm->schedule == LOOM_DUALPIPE ? 2 : plan->llm->interleave;
}

static inline int64_t loom_plan_chunk(const loom_parallel_plan *plan, int64_t stage,
                                      int64_t index) {
    const loom_llm *llm = plan->llm;
    return llm->schedule == LOOM_DUALPIPE && index == 1 ? llm->pp - 1 - stage
                                                        : stage + index * llm->pp;
}

/* Parameters on one GPU, before any sharding over data. */
typedef struct {
    double dense;
    double expert;
} loom_weights;

/* memory.c */
loom_weights loom_layer_weights(const loom_llm *llm);
loom_weights loom_stage_weights(const loom_parallel_plan *plan, int64_t stage);
/* What one GPU has of them, if they are sharded. */
double loom_shard_of(const loom_llm *llm, loom_weights weights);
/* `passes` are the stage's schedule. */
loom_memory_use loom_stage_memory(const loom_parallel_plan *plan, int64_t stage,
                                  const GArray *passes, double load);
