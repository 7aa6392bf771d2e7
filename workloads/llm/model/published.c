/* The models that `workload.model` knows by name, as their makers' configurations give them. */
#include "workloads/llm/model/shape.h"

const char *const loom_model_names[] = {
    "custom",      "gpt3-175b",   "llama3-8b",     "llama3-70b",      "llama3-405b", "mixtral-8x7b",
    "deepseek-v2", "deepseek-v3", "qwen3-30b-a3b", "qwen3-235b-a22b", NULL};

#define GPT .vocab = 51200, .sequence = 2048, .is_gpt = true, .tied_embeddings = true
#define LLAMA3 .kv_heads = 8, .vocab = 128256, .sequence = 8192
#define DEEPSEEK                                                                                   \
    .heads = 128, .head_size = 128, .kv_rank = 512, .q_rank = 1536, .rope_size = 64,               \
    .sequence = 4096
#define QWEN3                                                                                      \
    .kv_heads = 4, .head_size = 128, .experts = 128, .top_k = 8, .vocab = 151936, .sequence = 4096

const loom_model_shape loom_published_shapes[] = {
    {GPT},
    {GPT, .layers = 96, .hidden = 12288, .heads = 96},
    {LLAMA3, .layers = 32, .hidden = 4096, .heads = 32, .ffn = 14336},
    {LLAMA3, .layers = 80, .hidden = 8192, .heads = 64, .ffn = 28672},
    {LLAMA3, .layers = 126, .hidden = 16384, .heads = 128, .ffn = 53248},
    {.layers = 32,
     .hidden = 4096,
     .heads = 32,
     .kv_heads = 8,
     .ffn = 14336,
     .vocab = 32000,
     .sequence = 4096,
     .experts = 8},
    {DEEPSEEK, .layers = 60, .hidden = 5120, .vocab = 102400, .ffn = 1536, .experts = 160,
     .top_k = 6, .shared_experts = 2, .token_hosts = 3, .dense_layers = 1, .dense_ffn = 12288},
    {DEEPSEEK, .layers = 61, .hidden = 7168, .vocab = 129280, .ffn = 2048, .experts = 256,
     .top_k = 8, .shared_experts = 1, .token_hosts = 4, .dense_layers = 3, .dense_ffn = 18432,
     .mtp_layers = 1},
    {QWEN3, .layers = 48, .hidden = 2048, .heads = 32, .ffn = 768},
    {QWEN3, .layers = 94, .hidden = 4096, .heads = 64, .ffn = 1536},
};
G_STATIC_ASSERT(G_N_ELEMENTS(loom_published_shapes) + 1 == G_N_ELEMENTS(loom_model_names));
