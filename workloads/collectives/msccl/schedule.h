/* An MSCCL *schedule* is one collective algorithm for one number of ranks, from an XML file.
 *
 * The buffer is cut into *chunks*. Each GPU has *thread blocks*, which run side by side, and each
 * block has *steps*, which run in order. A block sends to at most one GPU and receives from at most
 * one, on its *channel*. A step may also *need* one step of another block of its GPU.
 *
 * Invariants, once it is linked:
 * - GPUs, and each GPU's blocks, are in the order of their ids, which have no gaps.
 * - A *connection* is a sender, a receiver and a channel, and has one block at each end. Its n-th
 *   send and its n-th receive have the same count of chunks.
 * - No step waits for itself, by way of any others. */
#pragma once

#include "scenario/scenario.h"
#include "workloads/collectives/schedule.h"

/* As a peer, or as what a step needs. */
#define LOOM_MSCCL_NONE LOOM_AUTO

enum { LOOM_MSCCL_INPUT, LOOM_MSCCL_OUTPUT, LOOM_MSCCL_SCRATCH, LOOM_MSCCL_BUFFERS };

/* What a step does. It adds up all that it takes in, and gives the sum to all that it puts out. */
enum {
    LOOM_MSCCL_RECEIVES = 1,
    LOOM_MSCCL_READS = 2, /* its source */
    LOOM_MSCCL_ADDS = 4,  /* it reads its destination too */
    LOOM_MSCCL_WRITES = 8,
    LOOM_MSCCL_SENDS = 16,
};

typedef struct {
    int buffer;
    int64_t offset; /* chunks */
} loom_msccl_slot;

typedef struct {
    unsigned line;
    unsigned actions; /* LOOM_MSCCL_SENDS and the like */
    int64_t count;    /* of chunks */
    loom_msccl_slot source;
    loom_msccl_slot destination;
    int64_t needed_block; /* an id, or LOOM_MSCCL_NONE */
    int64_t needed_step;  /* within that block */
    int64_t signals;      /* 1 if the file says that some step needs it */

    /* Linking fills in the rest, with indexes into the whole schedule's arrays. */
    uint32_t block;
    uint32_t needed; /* the step that it needs, if any */
    uint32_t sender; /* the step whose data it receives, if any */
} loom_msccl_step;

typedef struct {
    unsigned line;
    uint32_t gpu;
    int64_t id;
    int64_t sink;   /* the GPU that it sends to; once linked, LOOM_MSCCL_NONE if it never does */
    int64_t source; /* likewise that it receives from */
    int64_t channel;
    uint32_t first_step;
    uint32_t step_count;
    uint64_t sent_chunks; /* by all its steps */
} loom_msccl_block;

typedef struct {
    unsigned line;
    int64_t id;
    int64_t chunks[LOOM_MSCCL_BUFFERS]; /* in each of its buffers */
    uint32_t first_block;
    uint32_t block_count;
    uint32_t first_step;
    uint32_t step_count;
} loom_msccl_gpu;

typedef struct {
    const char *path; /* interned */
    unsigned line;
    loom_op op;
    bool is_custom; /* the file names no operation */
    int protocol;   /* a loom_protocol */
    int64_t ranks;
    int64_t chunks;      /* in the whole buffer */
    int64_t least_bytes; /* of a collective that it serves */
    int64_t most_bytes;  /* likewise; 0 sets no limit */
    int64_t is_in_place; /* 1 if the input and the output overlap */
    uint32_t channels;   /* one more than the highest */
    GArray *gpus;        /* of loom_msccl_gpu */
    GArray *blocks;      /* of loom_msccl_block, GPU by GPU */
    GArray *steps;       /* of loom_msccl_step, block by block */
    bool is_used;        /* it serves some collective of its job */
} loom_msccl;

/* Reads, links and checks a file. What is only doubtful draws a warning. */
loom_msccl *loom_msccl_load(const char *path, loom_scenario *scenario, GError **error);
void loom_msccl_free(loom_msccl *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_msccl, loom_msccl_free)

static inline loom_msccl_gpu *loom_msccl_gpu_at(const loom_msccl *self, int64_t index) {
    return &g_array_index(self->gpus, loom_msccl_gpu, index);
}

static inline loom_msccl_block *loom_msccl_block_at(const loom_msccl *self, uint32_t index) {
    return &g_array_index(self->blocks, loom_msccl_block, index);
}

static inline loom_msccl_step *loom_msccl_step_at(const loom_msccl *self, uint32_t index) {
    return &g_array_index(self->steps, loom_msccl_step, index);
}

/* What so many chunks of a buffer come to, rounded up. */
static inline uint64_t loom_msccl_bytes(const loom_msccl *self, uint64_t buffer, uint64_t chunks) {
    return (uint64_t)(((__uint128_t)buffer * chunks + (uint64_t)self->chunks - 1) /
                      (uint64_t)self->chunks);
}

/* The rest is for the stages of loading. */

/* reader.c: fills in an empty schedule. */
bool loom_msccl_read(loom_msccl *self, GError **error);
/* links.c: returns the indexes of all steps, each after those that it waits for; or NULL. */
uint32_t *loom_msccl_link(loom_msccl *self, GError **error);
/* outcome.c: returns NULL, or a message that says how it fails to compute its collective. */
char *loom_msccl_check_outcome(const loom_msccl *self, const uint32_t *order);

/* Of a step that knows its block: "gpu 1, tb 0, step 4". */
char *loom_msccl_step_name(const loom_msccl *self, uint32_t index);
/* The file, the line, that name and the message. */
char *loom_msccl_blame(const loom_msccl *self, uint32_t index, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
