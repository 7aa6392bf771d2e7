/* The known types of GPU. */
#pragma once

#include "scenario/scenario.h"

/* How its kernels run when each is timed alone. validation/fit/kernels.py fits these to measured
 * tables, and workloads/llm/model/kernels.c has the formulas. */
typedef struct {
    double efficiency;        /* the share of the peak that a large matrix product reaches */
    double memory_efficiency; /* the share of the memory's rate that kernels reach */
    double wasted_waves;      /* of tiles, while a product fills and drains the GPU */
    double tile_start;        /* a tile starts as if it had so many more values to sum */
    double start_us;          /* that any kernel takes beyond its work */
    double attention_efficiency;
    double attention_waves; /* wasted, of blocks of queries */
    double attention_start; /* a block starts as if it had so many more keys to see */
    double decode_start_us; /* of attention over a KV cache */
    double expert_speed;    /* of grouped products, over that of single ones */
    double expert_start_us; /* of routing and sorting a layer's tokens */
} loom_kernel_fit;

/* What is known or fitted of one type of GPU, and gives the keys of `server` their automatic
 * values. */
typedef struct {
    const char *name;
    double processors;   /* streaming multiprocessors */
    int64_t flops;       /* FLOP/s at 16 bits */
    int64_t fp8_flops;   /* FLOP/s, or 0 */
    int64_t fp4_flops;   /* FLOP/s, or 0 */
    int64_t memory;      /* bytes */
    int64_t memory_rate; /* bit/s */
    int64_t nvlink_rate; /* bit/s */
    int64_t pcie_rate;   /* bit/s */
    const loom_kernel_fit *kernels;
    double sustained_clock;   /* under a model's steady load, over that of a kernel timed alone */
    double nvlink_efficiency; /* the share of NVLink's rate that a ring in one server reaches */
    double ring_efficiency;   /* the same, for a ring across servers */
    double nvls_efficiency;   /* the same, for NVLS; 0 if it has none */
    double tree_channel;      /* GB/s of one channel of a tree */
    double ll128_channel;     /* GB/s of one channel of an LL128 ring */
    int64_t ll_rate;          /* bit/s of the LL protocol, at most */
    double ll_latency;        /* its latency within a host, over what NCCL estimates */
    loom_time proxy_delay;    /* that NCCL's proxy thread adds to a hop between hosts */
} loom_gpu_type;

/* In the order of the choices of `server.gpu`. */
extern const loom_gpu_type loom_gpu_types[];
enum { LOOM_GPU_TYPES = 8, LOOM_USUAL_GPU = 3 };
