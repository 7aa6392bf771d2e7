/* A kernel takes a time to start, and then the longer of its arithmetic and its memory traffic.
 * validation/fit/kernels.py has the same formulas. */
#include "workloads/llm/model/kernels.h"

#include <math.h>

/* A product is cut into square tiles, and attention into blocks of as many queries. */
#define TILE 128.0
/* With fewer rows, kernels split the sum instead, and waste less. */
#define MANY_ROWS 1024.0
/* The tables' heads have 128 values, so 256 for a pair. A pair's softmax takes the same time at any
 * width: about that of 85 values, which makes heads of 64 a fifth less efficient. */
#define MEASURED_WIDTH 256.0
#define SOFTMAX_WIDTH 85.0

double loom_memory_time(const loom_machine *machine, double bytes) {
    return bytes * LOOM_BYTE_AT_1BPS /
           ((double)machine->memory_rate * machine->memory_efficiency * machine->kernel_speed);
}

static double arithmetic_time(const loom_machine *machine, double flops, loom_precision precision) {
    return flops * (double)LOOM_SECOND /
           (loom_peak_flops(machine, precision) * loom_share_of_peak(machine));
}

double loom_product_time(const loom_machine *machine, loom_product shape, loom_precision precision,
                         double output_bytes) {
    const loom_kernel_fit *fit = machine->type->kernels;
    double height = fmin(TILE, 16 * ceil(shape.rows / 16)), width = loom_value_bytes(precision);
    double tiles = shape.count * ceil(shape.rows / height) * ceil(shape.columns / TILE) +
                   fit->wasted_waves * machine->type->processors *
                       fmin(1, shape.count * shape.rows / MANY_ROWS);
    double work = tiles * 2 * height * TILE;
    double bytes = shape.count * (width * shape.depth * (shape.rows + shape.columns) +
                                  output_bytes * shape.rows * shape.columns);
    return loom_kernel_start(machine) +
           fmax(arithmetic_time(machine, work * shape.depth, precision) +
                    arithmetic_time(machine, work * fit->tile_start, LOOM_BF16),
                loom_memory_time(machine, bytes));
}

static double attention_arithmetic(const loom_machine *machine, double flops) {
    const loom_kernel_fit *fit = machine->type->kernels;
    return arithmetic_time(machine, flops, LOOM_BF16) * fit->efficiency / fit->attention_efficiency;
}

double loom_attention_time(const loom_machine *machine, loom_attention shape) {
    const loom_kernel_fit *fit = machine->type->kernels;
    double queries = shape.queries + fit->attention_waves * machine->type->processors * TILE;
    double width =
        (shape.width + SOFTMAX_WIDTH) * MEASURED_WIDTH / (MEASURED_WIDTH + SOFTMAX_WIDTH);
    return loom_kernel_start(machine) +
           attention_arithmetic(machine, 2 * queries * (shape.keys + fit->attention_start) * width);
}

double loom_decode_time(const loom_machine *machine, double bytes, double flops) {
    return machine->type->kernels->decode_start_us * LOOM_US / machine->kernel_speed +
           fmax(loom_memory_time(machine, bytes), attention_arithmetic(machine, flops));
}
