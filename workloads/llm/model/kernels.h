/* The picoseconds that single kernels take, as fitted to measured tables (topologies/gpus.h). */
#pragma once

#include "workloads/llm/llm.h"

/* `count` products of rows × depth and depth × columns, in one kernel. */
typedef struct {
    double rows;
    double columns;
    double depth;
    double count;
} loom_product;

/* `output_bytes` is the memory traffic for each value of the result. */
double loom_product_time(const loom_machine *machine, loom_product shape, loom_precision precision,
                         double output_bytes);

/* One kernel of flash attention, forward. */
typedef struct {
    double queries; /* over all heads */
    double keys;    /* that each sees, in the mean */
    double width;   /* values that a pair of a query and a key multiplies: Q's and V's */
} loom_attention;

double loom_attention_time(const loom_machine *machine, loom_attention shape);
/* Attention of single tokens, over `bytes` of cache. */
double loom_decode_time(const loom_machine *machine, double bytes, double flops);

/* Of traffic alone, without a kernel's start. */
double loom_memory_time(const loom_machine *machine, double bytes);

static inline double loom_kernel_start(const loom_machine *machine) {
    return machine->type->kernels->start_us * LOOM_US / machine->kernel_speed;
}
