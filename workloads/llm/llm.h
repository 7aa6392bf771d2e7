/* The files of the `llm` workload share these declarations. Sizes are bytes, and times
 * picoseconds. */
#pragma once

#include "workloads/tasks/program.h"

typedef enum { LOOM_NO_RECOMPUTE, LOOM_SELECTIVE, LOOM_FULL_RECOMPUTE } loom_recompute;
typedef enum { LOOM_EXPOSED, LOOM_BACKWARD_OVERLAP, LOOM_FULL_OVERLAP } loom_tp_overlap;
typedef enum { LOOM_CP_RING, LOOM_CP_ALL_GATHER, LOOM_CP_ULYSSES } loom_cp_method;
typedef enum { LOOM_NO, LOOM_YES, LOOM_UNDECIDED } loom_decision;

/* The job's own keys, which the table in llm.c explains. Once they are settled, none is
 * automatic or undecided. */
typedef struct {
    int model;  /* an index into loom_model_names */
    int serves; /* 1 for inference, 0 for training */
    int fp8;    /* 1 for fp8, 0 for bf16 */
    int64_t layers;
    int64_t hidden; /* values in a token's hidden state */
    int64_t heads;
    int64_t kv_heads;       /* heads of keys and values */
    int64_t ffn;            /* the width of the MLP, or of one expert */
    int64_t vocab;          /* tokens */
    int64_t experts;        /* routed ones in a layer; 0 for a dense model */
    int64_t top_k;          /* experts that a token goes to */
    int64_t shared_experts; /* that every token goes to */
    int gated;              /* a loom_decision */
    int tied_embeddings;    /* a loom_decision */
    int flash_attention;    /* a loom_decision */
    int64_t tp;             /* the tensor-parallel degree */

    int64_t sequence;     /* tokens */
    int64_t global_batch; /* sequences in a step */
    int64_t micro_batch;  /* sequences */
    int64_t pp;           /* pipeline stages */
    int64_t dp;           /* the data-parallel degree */
    int64_t cp;           /* the context-parallel degree */
    int64_t ep;           /* the expert-parallel degree */
    int64_t interleave;   /* chunks of the model on each stage */
    int64_t zero;         /* the stage of ZeRO, from 0 to 3 */
    int64_t shard;        /* ranks that ZeRO shards over */
    int64_t gradient_bits;
    int64_t bucket;        /* bytes of gradients that are reduced together */
    int recompute;         /* a loom_recompute */
    int sequence_parallel; /* a loom_decision */
    int tp_overlap;        /* a loom_tp_overlap */
    int cp_method;         /* a loom_cp_method */
    bool pp_overlap;
    bool dp_overlap;
    bool reshard;              /* every pass gathers its weights */
    bool must_fit;             /* a plan that needs too much memory is refused */
    double expert_skew;        /* the tokens of the busiest GPU's experts, over the mean */
    loom_numbers stage_layers; /* by chunk */
    const char *order;         /* of ranks, such as "tp-cp-dp-pp" */

    int64_t replicas;
    int64_t prefill_replicas; /* those that only prefill */
    int64_t requests;
    int64_t prompt_tokens;    /* the mean */
    int64_t output_tokens;    /* the mean */
    int64_t max_batch;        /* requests that a replica decodes at once */
    int64_t max_batch_tokens; /* that it prefills at once */
    double request_rate;      /* requests a second */
    double length_spread;     /* lengths vary by this share of their mean, each way */
    bool kv_overlap;          /* a cache is sent while its prefill still runs */
} loom_llm;

/* model/model.c */
extern const char *const loom_model_names[];
bool loom_llm_settle_model(loom_job *job, loom_llm *llm, GError **error);

/* The width of K, or of V. */
static inline double loom_llm_kv_width(const loom_llm *llm) {
    return (double)llm->hidden * (double)llm->kv_heads / (double)llm->heads;
}

/* The parameters of a layer, without its routed experts. */
double loom_llm_dense_weights(const loom_llm *llm);
/* The parameters of one expert. */
double loom_llm_expert_weights(const loom_llm *llm);
/* The parameters of one embedding table. */
static inline double loom_llm_embedding_weights(const loom_llm *llm) {
    return (double)llm->vocab * (double)llm->hidden;
}
double loom_llm_all_weights(const loom_llm *llm);
/* Forward and backward, without recomputation. */
double loom_llm_step_flops(const loom_llm *llm);

/* training/training.c */
bool loom_llm_build_training(loom_job *job, loom_llm *llm, GError **error);

/* serving/inference.c */
bool loom_llm_build_inference(loom_job *job, loom_llm *llm, GError **error);
