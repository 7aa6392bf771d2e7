/* A *shape* is a model as it was published, whether by name or in a file. It gives the job's keys
 * their automatic values. */
#pragma once

#include "workloads/llm/llm.h"

/* Its fields are those of loom_llm. A 0 means none, or what follows from the others. */
typedef struct {
    int64_t layers;
    int64_t hidden;
    int64_t heads;
    int64_t kv_heads;
    int64_t head_size;
    int64_t ffn;
    int64_t vocab;
    int64_t sequence;
    int64_t kv_rank;
    int64_t q_rank;
    int64_t rope_size;
    int64_t window;
    int64_t windowed_layers;
    int64_t experts;
    int64_t top_k;
    int64_t shared_experts;
    int64_t token_hosts;
    int64_t dense_layers;
    int64_t dense_ffn;
    int64_t mtp_layers;
    bool is_gpt; /* it has dropout, and no gate */
    bool tied_embeddings;
} loom_model_shape;

/* published.c: in the order of loom_model_names. */
extern const loom_model_shape loom_published_shapes[];

/* huggingface.c: reads a config.json. Warns, at `key`, of the fields that it does not follow. */
bool loom_model_shape_read(loom_scenario *scenario, const loom_setting *key, const char *path,
                           loom_model_shape *shape, GError **error);
