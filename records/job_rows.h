/* These rows describe jobs, and how their steps and tasks went. A name that ends in _ps is in
 * picoseconds. No field may move; tables.h says why. */
#pragma once

#include "records/text.h"
#include "sim/clock.h"

#include <glib.h>
#include <stdbool.h>

/* Bytes of memory on one GPU. */
typedef struct {
    int64_t weights;
    int64_t gradients;
    int64_t optimizer;
    int64_t activations; /* in inference, the room for the KV cache */
} loom_memory_use;

static inline int64_t loom_memory_total(loom_memory_use use) {
    return use.weights + use.gradients + use.optimizer + use.activations;
}

typedef struct {
    uint32_t job;
    uint32_t ranks; /* how many it has */
    uint32_t steps; /* how many it has */
    char name[LOOM_NAME_BYTES];
    char kind[LOOM_WORD_BYTES]; /* the value of workload.kind */
    int64_t start_ps;           /* when it arrives; it may then wait for GPUs */

    /* The fields down to capacity_bytes are 0 unless the job runs a model. */
    uint32_t stages;                 /* of its pipeline */
    uint32_t requests;               /* that it serves, in inference */
    int64_t tokens;                  /* of a step, or of all answers */
    double model_flops;              /* operations in a step */
    double peak_flops;               /* operations a second, of all its GPUs together */
    char precision[LOOM_WORD_BYTES]; /* the number format of peak_flops */
    loom_memory_use memory;          /* of the fullest GPU */
    int64_t capacity_bytes;          /* the memory of one GPU */

    /* In training, a real step is likely within this factor of the simulated one; otherwise 0. */
    double range_factor;
    char unmeasured[LOOM_NAME_BYTES]; /* what no measured run had, such as "the V100"; or empty */

    int64_t recorded_ps; /* what a trace's step took where it was recorded, or 0 */
    int64_t samples;     /* in a DLRM's step */
    int64_t lookups;     /* of embedding rows, in a DLRM's step */
    int64_t rows_read;   /* in a DLRM's step; 0 if no index was drawn */
} loom_job_row;

/* A GPU's part of an embedding table. A replicated one has a single row, of rank -1. */
typedef struct {
    uint32_t job;
    uint32_t table;
    char sharding[LOOM_WORD_BYTES]; /* how the table is split, such as "row" */
    int64_t rank;                   /* that holds it; -1 if replicated */
    int64_t rows;
    int64_t columns;
    int64_t lookups; /* in a step */
} loom_shard_row;

/* Where one rank runs. */
typedef struct {
    uint32_t job;
    uint32_t rank;
    uint32_t node;        /* its host */
    uint32_t gpu;         /* counted within the host */
    int64_t start_ps;     /* when the job got the GPU */
    int64_t memory_bytes; /* that it uses there */
} loom_place_row;

/* What communication is for. */
typedef enum {
    LOOM_FOR_OTHER,
    LOOM_FOR_TENSOR,
    LOOM_FOR_CONTEXT,
    LOOM_FOR_EXPERT,
    LOOM_FOR_PIPELINE,
    LOOM_FOR_DATA,
    LOOM_FOR_EMBEDDING,
    LOOM_USE_COUNT
} loom_use;
typedef enum {
    LOOM_ON_WIRE,
    LOOM_IN_QUEUE,
    LOOM_IN_PAUSE,
    LOOM_IN_RECOVERY,
    LOOM_IN_RATE_CUT,
    LOOM_WAIT_COUNT
} loom_wait;
enum { LOOM_PATH_TIERS = 5 };

/* Whether this communication happens inside a forward or backward pass, and not between passes. */
static inline bool loom_is_within_pass(unsigned use) {
    return use >= LOOM_FOR_TENSOR && use <= LOOM_FOR_EXPERT;
}

/* How the chain of tasks that led to a moment spent its time. */
typedef struct {
    loom_time compute;
    loom_time host;                                           /* software's time on the CPU */
    loom_time communication[LOOM_USE_COUNT][LOOM_WAIT_COUNT]; /* by loom_use, then loom_wait */
    /* The time lost to congestion again, by the highest tier crossed; 0 is NVLink. */
    loom_time held_up[LOOM_PATH_TIERS];
} loom_breakdown;

/* The critical path to the end of one rank's last step. */
typedef struct {
    uint32_t job;
    uint32_t rank;
    int64_t end_ps;
    int64_t working_ps;  /* the rank's own time in compute, on the host, or in a pass's exchanges */
    int64_t transfer_ps; /* in its collectives, from when the last rank had joined each */
    loom_breakdown breakdown;
} loom_path_row;

/* One inference request. */
typedef struct {
    uint32_t job;
    uint32_t request;
    uint32_t prompt_tokens;
    uint32_t output_tokens;
    int64_t arrival_ps;
    int64_t first_token_ps;
    int64_t end_ps;
} loom_request_row;

/* Picoseconds for each token after the first. The request must have more than one. */
static inline double loom_time_per_token(const loom_request_row *row) {
    return (double)(row->end_ps - row->first_token_ps) / (row->output_tokens - 1);
}

/* One rank's part of one step. */
typedef struct {
    uint32_t job;
    uint32_t rank;
    uint32_t step;
    int64_t start_ps;
    int64_t end_ps;
    int64_t device_ps;        /* computing on the GPU */
    int64_t exposed_comm_ps;  /* communication that no compute hid */
    int64_t collective_ps;    /* while any collective ran */
    int64_t collective_bytes; /* the sizes of its collectives */
    int64_t bus_bytes;        /* those sizes, scaled as nccl-tests does for bus bandwidth */
    int64_t work_ps;          /* its compute tasks at a GPU's rated speed */
    int64_t worked_ps;        /* the same tasks, as long as they really took */
    int64_t reused_bytes;     /* of messages without rows, in exchanges that it is first in */
} loom_step_row;

/* One finished task. */
typedef struct {
    uint32_t job;
    uint32_t rank;
    uint32_t step;
    uint32_t node; /* its host */
    int64_t id;
    int64_t released_by; /* the `id` of the task whose end let it start, or -1 */
    int64_t last_peer;   /* the rank whose data it last waited for, or -1 */
    char name[LOOM_NAME_BYTES];
    char kind[LOOM_WORD_BYTES];
    int64_t bytes; /* of a collective, its whole buffer */
    int64_t start_ps;
    int64_t end_ps;
} loom_operation_row;
