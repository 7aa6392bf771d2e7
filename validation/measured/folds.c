/* The constants that validation/fit/steps.py finds when it leaves a set of runs out. A row that
 * none of these matches was in no fit, and keeps the usual constants. */
#include "validation/measured/measured.h"

const loom_fold_constants loom_folds[] = {
    {"dense: HuggingFace", "nanotron", "h100", 0.886, 0.486, 0.807, 0.773, 2.999},
    {"dense: NVIDIA", "fsdp", "h100", 0.875, 0.442, 0.750, 1.000, 3.333},
    {"dense: NVIDIA", "nemo", "b200", 0.890, 1.000, 1.076, 1.000, 3.322},
    {"dense: NVIDIA", "nemo", "b300", 0.890, 1.000, 1.076, 1.000, 3.322},
    {"dense: NVIDIA", "nemo", "h100", 0.875, 1.000, 1.076, 1.000, 3.322},
    {"dense: NVIDIA", "typical", "h100", 0.875, 0.634, 0.881, 1.000, 3.339},
    {"dense: MosaicML", "fsdp", "a100", 0.914, 1.000, 0.731, 0.768, 3.078},
    {"dense: MosaicML", "fsdp", "h100", 0.887, 0.482, 0.731, 0.768, 3.078},
    {"experts: DeepSeek-V3", "fsdp", "h100", 0.887, 0.434, 0.723, 0.747, 3.096},
    {"experts: DeepSeek-V3", "nemo", "b200", 0.868, 1.094, 1.117, 0.677, 2.806},
    {"experts: DeepSeek-V3", "nemo", "b300", 0.915, 1.094, 1.117, 0.677, 2.806},
    {"experts: GPT-OSS", "nemo", "b200", 0.871, 1.100, 1.140, 0.772, 2.784},
    {"experts: GPT-OSS", "nemo", "b300", 0.925, 1.100, 1.140, 0.772, 2.784},
    {"experts: GPT-OSS", "nemo", "h100", 0.883, 1.100, 1.140, 0.772, 2.784},
    {"experts: Qwen3 30B", "fsdp", "h100", 0.889, 0.431, 0.715, 0.736, 2.917},
    {"experts: Qwen3 30B", "nemo", "b200", 0.870, 1.090, 1.088, 0.685, 2.459},
    {"experts: Qwen3 30B", "nemo", "b300", 0.920, 1.090, 1.088, 0.685, 2.459},
    {"experts: Qwen3 30B", "nemo", "h100", 0.889, 1.090, 1.088, 0.685, 2.459},
    {"experts: Qwen3 235B", "megatron", "h100", 0.884, 1.032, 1.184, 0.757, 3.221},
    {"experts: Qwen3 235B", "nemo", "b200", 0.868, 1.097, 1.146, 0.701, 2.743},
    {"experts: Qwen3 235B", "nemo", "b300", 0.920, 1.097, 1.146, 0.701, 2.743},
    {"experts: Qwen3 235B", "nemo", "h100", 0.884, 1.097, 1.146, 0.701, 2.743},
    {"experts: Kimi K2", "fsdp", "h100", 0.885, 0.436, 0.727, 0.812, 3.089},
    {"experts: Kimi K2", "nemo", "b300", 0.920, 1.100, 1.128, 0.703, 2.796},
    {"experts: Grok-1", "nemo", "b200", 0.860, 1.086, 1.191, 0.663, 2.791},
    {"experts: Grok-1", "nemo", "h100", 0.887, 1.086, 1.191, 0.663, 2.791},
    {"dense: Meta", "torchtitan", "h100", 0.886, 0.646, 0.736, 0.774, 3.071},
    {"dense: Trainy", "torchtitan", "h100", 0.883, 0.510, 0.770, 0.775, 3.090},
    {0}};
