/* Checks that a schedule computes its collective, by running it on numbers. Each chunk of input is
 * a hash of its rank and its place, so a sum tells which chunks went into it and how often. Steps
 * run in one of the orders that they allow, so a race between two of them may go unseen. */
#include "sim/random.h"
#include "workloads/collectives/msccl/schedule.h"

/* A file may claim any number of chunks. It is checked only if they come to no more than so many
 * for each of its steps, and in all. */
enum { MOST_FOR_STEP = 256, MOST_IN_ALL = 1 << 25 };

typedef struct {
    const loom_msccl *schedule;
    uint64_t share;      /* the chunks that are one rank's */
    uint64_t *cells;     /* the value of each chunk, in buffers and on its way */
    uint64_t *buffers;   /* by GPU and then buffer: its first cell */
    uint64_t *in_flight; /* by step that sends: the first cell of what it sent */
} machine;

static bool gathers(loom_op op) {
    return op == LOOM_OP_ALL_GATHER || op == LOOM_OP_GATHER;
}

static bool scatters(loom_op op) {
    return op == LOOM_OP_REDUCE_SCATTER || op == LOOM_OP_SCATTER;
}

static bool has_shares(loom_op op) {
    return gathers(op) || scatters(op) || op == LOOM_OP_ALL_TO_ALL;
}

static uint64_t chunks_in(const machine *self, int buffer) {
    bool is_share = (buffer == LOOM_MSCCL_INPUT ? gathers : scatters)(self->schedule->op);
    return is_share ? self->share : (uint64_t)self->schedule->chunks;
}

static uint64_t *cell_at(const machine *self, uint64_t gpu, loom_msccl_slot slot) {
    return &self->cells[self->buffers[gpu * LOOM_MSCCL_BUFFERS + (uint64_t)slot.buffer] +
                        (uint64_t)slot.offset];
}

/* Returns the number of cells. In place, the smaller buffer is the rank's share of the other. */
static uint64_t lay_out(const machine *self) {
    const loom_msccl *schedule = self->schedule;
    uint64_t count = 0;
    for (uint64_t rank = 0; rank < schedule->gpus->len; rank++) {
        uint64_t *first = &self->buffers[rank * LOOM_MSCCL_BUFFERS];
        const int64_t *claimed = loom_msccl_gpu_at(schedule, (int64_t)rank)->chunks;
        /* Either buffer fits in this, from any share of the other on. */
        int64_t room =
            schedule->chunks + MAX(claimed[LOOM_MSCCL_INPUT], claimed[LOOM_MSCCL_OUTPUT]);
        for (int buffer = 0; buffer < LOOM_MSCCL_BUFFERS; buffer++) {
            first[buffer] = count;
            count += (uint64_t)(buffer == LOOM_MSCCL_SCRATCH ? claimed[buffer] : room);
        }
        if (schedule->is_in_place && gathers(schedule->op))
            first[LOOM_MSCCL_INPUT] = first[LOOM_MSCCL_OUTPUT] + rank * self->share;
        else if (schedule->is_in_place)
            first[LOOM_MSCCL_OUTPUT] =
                first[LOOM_MSCCL_INPUT] + (scatters(schedule->op) ? rank * self->share : 0);
    }
    for (uint32_t i = 0; i < schedule->steps->len; i++) {
        self->in_flight[i] = count;
        count += (uint64_t)loom_msccl_step_at(schedule, i)->count;
    }
    return count;
}

static uint64_t input_of(uint64_t rank, uint64_t chunk) {
    return loom_hash(loom_mix(rank + 1), chunk + 1);
}

static void run_step(const machine *self, uint32_t index) {
    const loom_msccl_step *step = loom_msccl_step_at(self->schedule, index);
    uint32_t gpu = loom_msccl_block_at(self->schedule, step->block)->gpu;
    for (int64_t i = 0; step->actions && i < step->count; i++) {
        uint64_t sum = 0;
        if (step->actions & LOOM_MSCCL_RECEIVES)
            sum += self->cells[self->in_flight[step->sender] + (uint64_t)i];
        if (step->actions & LOOM_MSCCL_READS)
            sum += cell_at(self, gpu, step->source)[i];
        if (step->actions & LOOM_MSCCL_ADDS)
            sum += cell_at(self, gpu, step->destination)[i];
        if (step->actions & LOOM_MSCCL_WRITES)
            cell_at(self, gpu, step->destination)[i] = sum;
        self->cells[self->in_flight[index] + (uint64_t)i] = sum;
    }
}

/* `sums` has each chunk's sum over all ranks. */
static uint64_t expected(const machine *self, const uint64_t *sums, uint64_t rank, uint64_t chunk) {
    uint64_t ranks = self->schedule->gpus->len, share = self->share;
    switch (self->schedule->op) {
    case LOOM_OP_ALL_GATHER:
    case LOOM_OP_GATHER:
        return input_of(chunk / share, chunk % share);
    case LOOM_OP_REDUCE_SCATTER:
        return sums[rank * share + chunk];
    case LOOM_OP_ALL_TO_ALL:
        return input_of(chunk / share, rank * share + chunk % share);
    case LOOM_OP_BROADCAST:
        return input_of(0, chunk);
    case LOOM_OP_SCATTER:
        return input_of(0, rank * share + chunk);
    case LOOM_OP_SEND_RECV:
        return input_of((rank + ranks - 1) % ranks, chunk);
    default:
        return sums[chunk];
    }
}

static char *run(const machine *self, const uint32_t *order) {
    const loom_msccl *schedule = self->schedule;
    g_autofree uint64_t *sums = g_new0(uint64_t, schedule->chunks);
    for (uint64_t rank = 0; rank < schedule->gpus->len; rank++)
        for (uint64_t i = 0; i < chunks_in(self, LOOM_MSCCL_INPUT); i++)
            sums[i] += cell_at(self, rank, (loom_msccl_slot){LOOM_MSCCL_INPUT, 0})[i] =
                input_of(rank, i);
    for (uint32_t i = 0; i < schedule->steps->len; i++)
        run_step(self, order[i]);
    bool is_for_root = schedule->op == LOOM_OP_REDUCE || schedule->op == LOOM_OP_GATHER;
    for (uint32_t rank = 0; rank < (is_for_root ? 1 : schedule->gpus->len); rank++)
        for (uint32_t i = 0; i < chunks_in(self, LOOM_MSCCL_OUTPUT); i++)
            if (cell_at(self, rank, (loom_msccl_slot){LOOM_MSCCL_OUTPUT, 0})[i] !=
                expected(self, sums, rank, i))
                return g_strdup_printf(
                    "%s:%u: gpu %u: the schedule does not compute its %s: chunk %u of the output "
                    "is wrong. It is timed all the same",
                    schedule->path, loom_msccl_gpu_at(schedule, rank)->line, rank,
                    loom_op_name(schedule->op), i);
    return NULL;
}

char *loom_msccl_check_outcome(const loom_msccl *self, const uint32_t *order) {
    if (self->is_custom)
        return NULL;
    if (has_shares(self->op) && self->chunks % self->ranks != 0)
        return g_strdup_printf("%s:%u: the schedule cannot compute its %s: expected an "
                               "nchunksperloop that is a multiple of ngpus",
                               self->path, self->line, loom_op_name(self->op));
    g_autofree uint64_t *buffers = g_new(uint64_t, (size_t)self->gpus->len * LOOM_MSCCL_BUFFERS);
    g_autofree uint64_t *in_flight = g_new(uint64_t, self->steps->len);
    machine own = {self, (uint64_t)(self->chunks / self->ranks), NULL, buffers, in_flight};
    uint64_t count = lay_out(&own);
    if (count > MIN((uint64_t)self->steps->len * MOST_FOR_STEP, MOST_IN_ALL))
        return NULL;
    g_autofree uint64_t *cells = g_new0(uint64_t, count);
    own.cells = cells;
    return run(&own, order);
}
