/* A collective algorithm is a schedule: a pure function that says what a rank sends and receives at
 * each step. Nothing is stored for steps that have not begun.
 *
 * A collective's bytes are split over channels, each of which runs the schedule by itself. A
 * schedule has lanes, which advance independently, each on its own connections. A message of step i
 * is received in step i of the lane that it is addressed to. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    LOOM_OP_ALL_REDUCE,
    LOOM_OP_ALL_GATHER,
    LOOM_OP_REDUCE_SCATTER,
    LOOM_OP_ALL_TO_ALL,
    LOOM_OP_BROADCAST,
    LOOM_OP_REDUCE,
    LOOM_OP_SEND_RECV, /* each rank to the next */
    LOOM_OP_GATHER,
    LOOM_OP_SCATTER,
    /* The `collective` kind has none of these. */
    LOOM_OP_BARRIER,
    LOOM_OP_SEND,
    LOOM_OP_RECV,
    LOOM_OP_GET, /* of rows that others hold, by one rank alone */
} loom_op;

const char *loom_op_name(loom_op op);

/* Bus bandwidth over algorithm bandwidth, as nccl-tests defines it. */
double loom_op_bus_factor(loom_op op, uint32_t ranks);

/* An uneven all-to-all: the first rank gets `factor` times the mean from each, or returns that. */
typedef struct {
    float factor; /* 0 is as 1 */
    bool returns; /* the first rank sends that much to each instead */
} loom_skew;

static inline double loom_skew_of_rest(double factor, uint32_t ranks) {
    return (ranks - factor) / (ranks - 1);
}

/* An all-to-all whose every pair has its own size. A pair with none has no message. */
typedef struct {
    const uint64_t *bytes; /* by sender, and then by receiver */
    bool is_by_receiver;   /* `bytes` is the other way round */
    uint64_t largest;      /* bytes of any one pair */
    uint64_t busiest;      /* the most bytes that one rank sends or receives */
} loom_traffic;

/* One channel of one collective, as one rank sees it. Ranks are places in the group, and the root
 * is 0. There are at least two. */
typedef struct {
    loom_op op;
    uint32_t ranks;  /* how many */
    uint32_t self;   /* this rank's place */
    uint32_t peer;   /* of a send or receive */
    uint32_t stride; /* from a rank of a ring to the next; 0 is as 1 */
    uint64_t bytes;  /* the whole buffer, as in nccl-tests */
    uint64_t slice;  /* the most bytes in a message of a pipeline; 0 lets the algorithm choose */
    loom_skew skew;
    const loom_traffic *traffic; /* or NULL */
    uint32_t channels;           /* how many share `traffic` */
    uint32_t channel;            /* which of them this is */
} loom_schedule_input;

typedef struct {
    uint64_t steps;
    uint64_t lag; /* step i sends once steps up to i - lag have received */
} loom_shape;

/* As a lag: sends wait for nothing, not even for free slots. */
#define LOOM_ALL_AT_ONCE (UINT64_C(1) << 62)

typedef struct {
    uint32_t sends;    /* how many of `to` count */
    uint32_t receives; /* how many of `from` count */
    uint32_t to[2];    /* places */
    uint32_t from[2];  /* places */
    uint32_t to_lane;  /* the lane in which they receive what is sent */
    uint64_t bytes;    /* of each send */
} loom_step;

enum { LOOM_MOST_LANES = 4, LOOM_MOST_CHANNELS = 64 };

typedef struct {
    const char *name;
    uint32_t ops;   /* a bit for each loom_op that it can do */
    uint32_t lanes; /* in each channel */
    bool pipelined; /* it uses `slice` and can fill its slots */
    loom_shape (*shape)(const loom_schedule_input *plan);
    loom_step (*step)(const loom_schedule_input *plan, uint32_t lane, uint64_t index);
} loom_schedule;

extern const loom_schedule loom_ring, loom_chain, loom_double_tree, loom_halving_doubling,
    loom_direct, loom_pairwise;

/* "auto", then each algorithm's name, up to a NULL. */
extern const char *const loom_algorithm_names[];

/* The schedule of that name for the operation, or NULL. "auto" always finds one. */
const loom_schedule *loom_schedule_for(loom_op op, const char *algorithm);

/* One of `parts` nearly equal parts. */
static inline uint64_t loom_part(uint64_t total, uint64_t parts, uint64_t index) {
    return total / parts + (index < total % parts);
}

static inline uint64_t loom_divide_up(uint64_t total, uint64_t size) {
    return (total + size - 1) / size;
}

static inline uint64_t loom_traffic_between(const loom_traffic *traffic, uint32_t ranks,
                                            uint32_t from, uint32_t to) {
    return traffic
        ->bytes[traffic->is_by_receiver ? (size_t)to * ranks + from : (size_t)from * ranks + to];
}

/* With `traffic`, drops from a step of an all-to-all what is empty, and gives the rest its size. */
static inline loom_step loom_step_in_traffic(const loom_schedule_input *plan, loom_step step) {
    if (!plan->traffic)
        return step;
    uint64_t bytes = loom_traffic_between(plan->traffic, plan->ranks, plan->self, step.to[0]);
    step.sends = bytes > 0;
    step.receives = loom_traffic_between(plan->traffic, plan->ranks, step.from[0], plan->self) > 0;
    step.bytes = loom_part(bytes, plan->channels, plan->channel);
    return step;
}

/* What an all-to-all, gather or scatter sends to that rank. */
static inline uint64_t loom_bytes_for(const loom_schedule_input *plan, uint32_t to) {
    uint64_t even = loom_part(plan->bytes, plan->ranks, to);
    if (plan->skew.factor <= 1)
        return even;
    bool is_first = (plan->skew.returns ? plan->self : to) == 0;
    return (uint64_t)((double)even * (is_first
                                          ? plan->skew.factor
                                          : loom_skew_of_rest(plan->skew.factor, plan->ranks)));
}

/* The number of messages in which `bytes` go down a pipeline: 16 if their size stays between
 * NCCL's 128 KiB and 512 KiB. */
static inline uint64_t loom_slices(const loom_schedule_input *plan, uint64_t bytes) {
    uint64_t slice = plan->slice ? plan->slice : CLAMP(bytes / 16, 128 << 10, 512 << 10);
    return MAX(loom_divide_up(bytes, slice), 1);
}

static inline bool loom_op_goes_in_pairs(loom_op op) {
    return loom_direct.ops >> op & 1;
}

static inline bool loom_op_suits_pat(loom_op op) {
    return op == LOOM_OP_ALL_GATHER || op == LOOM_OP_REDUCE_SCATTER;
}
