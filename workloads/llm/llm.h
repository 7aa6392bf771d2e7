/* The files of the `llm` workload share these declarations. Sizes are bytes, and times
 * picoseconds. */
#pragma once

#include "workloads/tasks/program.h"

typedef enum { LOOM_NO_RECOMPUTE, LOOM_SELECTIVE, LOOM_FULL_RECOMPUTE } loom_recompute;
typedef enum {
    LOOM_EXPOSED,
    LOOM_BACKWARD_OVERLAP,
    LOOM_FULL_OVERLAP,
    LOOM_USUAL_OVERLAP
} loom_tp_overlap;
typedef enum { LOOM_CP_RING, LOOM_CP_ALL_GATHER, LOOM_CP_ULYSSES } loom_cp_method;
typedef enum { LOOM_NO, LOOM_YES, LOOM_UNDECIDED } loom_decision;
typedef enum { LOOM_1F1B, LOOM_ZERO_BUBBLE, LOOM_DUALPIPE } loom_pipeline_schedule;
typedef enum { LOOM_NCCL_DISPATCH, LOOM_DEEPEP, LOOM_USUAL_DISPATCH } loom_dispatcher;
typedef enum { LOOM_BF16, LOOM_FP8, LOOM_FP4 } loom_precision;

/* The limits of a shape, whether a key or a file gives it. */
#define LOOM_MOST_LAYERS 4096
#define LOOM_MOST_WIDTH 1048576
#define LOOM_MOST_HEADS 65536
#define LOOM_MOST_FFN 4194304
#define LOOM_MOST_TOKENS 16777216
#define LOOM_MOST_EXPERTS 4096
#define LOOM_MOST_MTP_LAYERS 16

/* What a training framework does that no key says. */
typedef struct {
    bool fuses_gradients; /* the product that makes a weight's gradient also adds it to the sum */
    bool balances_stages; /* the head counts as the layers that have as many weights */
    bool never_scatters;  /* with zero = 1 it still all-reduces, and only after the backward pass */
    bool prefers_deepep;  /* where a token has many experts, on several hosts */
    double selective_share; /* of a layer's forward pass, that selective recomputation repeats */
} loom_software_habits;

/* The job's own keys, which the table in llm.c explains. Once they are settled, none is
 * automatic or undecided. */
typedef struct {
    const char *model; /* one of loom_model_names, or a path */
    int serves;        /* 1 for inference, 0 for training */
    loom_precision precision;
    int64_t layers;
    int64_t hidden; /* values in a token's hidden state */
    int64_t heads;
    int64_t kv_heads;  /* heads of keys and values */
    int64_t head_size; /* as given, or 0 */
    double head_width; /* values in a head, without `rope_size` */
    int64_t kv_rank;   /* of latent attention's keys and values; 0 for ordinary attention */
    int64_t q_rank;    /* of its queries; 0 if they are not compressed */
    int64_t rope_size; /* the further values of its queries' and keys' heads, for position */
    int64_t window;    /* tokens that sliding attention looks back; 0 for none */
    int64_t windowed_layers;
    int64_t ffn;            /* the width of the MLP, or of one expert */
    int64_t vocab;          /* tokens */
    int64_t experts;        /* routed ones in a layer; 0 for a dense model */
    int64_t top_k;          /* experts that a token goes to */
    int64_t shared_experts; /* that every token goes to */
    int64_t token_hosts;    /* the most that a token's experts are on; 0 for any number */
    int64_t dense_layers;   /* the first, which have no experts */
    int64_t dense_ffn;      /* the width of their MLP */
    int64_t mtp_layers;     /* of multi-token prediction, after the others */
    int gated;              /* a loom_decision */
    int tied_embeddings;    /* a loom_decision */
    int flash_attention;    /* a loom_decision */
    int64_t tp;             /* the tensor-parallel degree */

    loom_software_speeds speeds;
    double pace;  /* the speed of the slowest GPU, over the mean */
    int software; /* an index into loom_software_names */
    loom_software_habits habits;
    double overlap_slowdown; /* the share of an overlap's time that compute loses */

    int64_t sequence;     /* tokens */
    int64_t global_batch; /* sequences in a step */
    int64_t micro_batch;  /* sequences */
    int64_t pp;           /* pipeline stages */
    int64_t dp;           /* the data-parallel degree */
    int64_t cp;           /* the context-parallel degree */
    int64_t ep;           /* the expert-parallel degree */
    int64_t expert_tp;    /* the GPUs that one expert is split over: 1 or `tp` */
    int64_t ep_on_host;   /* under DeepEP, the ranks that a group of experts has on each host */
    int64_t interleave;   /* chunks of the model on each stage */
    int64_t zero;         /* the stage of ZeRO, from 0 to 3 */
    int64_t shard;        /* ranks that ZeRO shards over */
    int64_t gradient_bits;
    int64_t bucket;        /* bytes of gradients that are reduced together */
    int recompute;         /* a loom_recompute */
    int sequence_parallel; /* a loom_decision */
    int tp_overlap;        /* a loom_tp_overlap */
    int cp_method;         /* a loom_cp_method */
    int schedule;          /* a loom_pipeline_schedule */
    int dispatcher;        /* a loom_dispatcher */
    bool ep_overlap;
    int pp_overlap;            /* a loom_decision */
    int dp_overlap;            /* a loom_decision */
    int gather_overlap;        /* a loom_decision */
    int reshard;               /* a loom_decision: whether every pass gathers its weights */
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
    int64_t concurrency; /* requests that each replica always has; 0 if they arrive at random */
    loom_precision kv_precision;
    bool dp_attention;
    bool chunked_prefill;
    double request_rate;  /* requests a second */
    double length_spread; /* lengths vary by this share of their mean, each way */
    bool kv_overlap;      /* a cache is sent while its prefill still runs */
} loom_llm;

#define LOOM_AS_MEASURED ((loom_software_speeds){1, 1, 1, 0})

extern const char *const loom_model_names[];
extern const char *const loom_precision_names[];
extern const char *const loom_software_names[];

/* 0 if the GPU lacks that precision. */
static inline double loom_peak_flops(const loom_machine *machine, loom_precision precision) {
    return (double)(precision == LOOM_FP4   ? machine->fp4_flops
                    : precision == LOOM_FP8 ? machine->fp8_flops
                                            : machine->flops);
}

static inline double loom_value_bytes(loom_precision precision) {
    return 2.0 / (1 << precision);
}

static inline void loom_decide(int *decision, bool automatic) {
    *decision = *decision == LOOM_UNDECIDED ? automatic : *decision;
}

/* model/model.c */
bool loom_llm_settle_model(loom_job *job, loom_llm *llm, GError **error);

/* training/training.c */
bool loom_llm_build_training(loom_job *job, loom_llm *llm, GError **error);

/* serving/inference.c */
bool loom_llm_build_inference(loom_job *job, loom_llm *llm, GError **error);
