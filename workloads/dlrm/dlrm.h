/* A recommendation model has embedding tables that are spread over the ranks, and small MLPs on
 * each rank. A *sample* looks up some rows of each table, and *pools* them into one sum. A table
 * is cut into *shards*, each of which has a rank as its *holder*.
 *
 * A holder may also be a whole host. Its GPUs then share each shard's rows, and add up their sums
 * over NVLink, so that each sends only along its own rail. */
#pragma once

#include "workloads/tasks/program.h"

typedef enum { LOOM_HELD_BY_GPUS, LOOM_HELD_BY_HOSTS, LOOM_USUAL_HOLDERS } loom_holders;
typedef enum {
    LOOM_SHARD_AUTO,
    LOOM_SHARD_TABLE,
    LOOM_SHARD_COLUMN,
    LOOM_SHARD_ROW,
    LOOM_SHARD_REPLICATED
} loom_sharding;

typedef enum { LOOM_POOLED, LOOM_BY_GET, LOOM_BY_GET_REDUCE } loom_exchange_kind;
typedef enum { LOOM_UNIFORM, LOOM_ZIPF, LOOM_PRODUCTION, LOOM_FROM_FILE } loom_index_source;

enum { LOOM_MOST_DLRM_RANKS = 8192, LOOM_MOST_LOOKUPS = 1 << 28 };

extern const char *const loom_sharding_names[];

typedef struct {
    int64_t rows;
    int64_t dimension;     /* elements in a row */
    int64_t count;         /* of tables like it, in the user's list */
    int64_t shards;        /* how many; 0 if it is replicated */
    double pooling;        /* look-ups for a sample, on average */
    int sharding;          /* a loom_sharding */
    bool varies;           /* a file's samples differ in their pooling */
    loom_setting *setting; /* to blame */

    uint32_t *holders; /* for each shard; the holder's first rank is `holder_gpus` times this */
    GArray *starts;    /* from a file: each sample's first look-up; or NULL */
    GArray *indices;   /* from a file: each look-up's row; or NULL */
} loom_embedding;

/* The job's own keys, which the table in dlrm.c explains, and its tables. */
typedef struct {
    int serves;   /* 1 for inference, 0 for training */
    int sharding; /* a loom_sharding */
    int exchange; /* a loom_exchange_kind */
    int source;   /* a loom_index_source */
    int holders;  /* a loom_holders */
    int64_t ranks;
    int64_t batch;     /* samples in a step, over all ranks */
    int64_t dimension; /* elements in a row, unless a table has its own */
    int64_t shards;    /* of a table, or LOOM_AUTO */
    int64_t element_bytes;
    int64_t exchange_bytes;
    int64_t index_bytes;
    int64_t dense_features;
    int64_t cross_layers;
    int64_t cross_rank;  /* the inner width of a cross layer */
    loom_numbers bottom; /* the widths of the bottom MLP's layers */
    loom_numbers top;    /* the widths of the top MLP's layers */
    loom_setting *table_list;
    const char *indices; /* a distribution's name, or a file's path */
    double zipf_exponent;
    bool prefetch;
    bool must_fit;

    loom_job *job;
    uint32_t holder_gpus; /* ranks in a holder */
    GArray *tables;       /* of loom_embedding */
} loom_dlrm;

static inline loom_embedding *loom_dlrm_table(const loom_dlrm *dlrm, uint32_t index) {
    return &g_array_index(dlrm->tables, loom_embedding, index);
}

static inline uint32_t loom_dlrm_holders(const loom_dlrm *dlrm) {
    return dlrm->job->plan.ranks / dlrm->holder_gpus;
}

/* The rank's samples end where the next rank's begin. */
static inline uint64_t loom_first_sample(const loom_dlrm *dlrm, uint32_t rank) {
    return (uint64_t)dlrm->batch * rank / dlrm->job->plan.ranks;
}

static inline uint64_t loom_samples_of(const loom_dlrm *dlrm, uint32_t rank) {
    return loom_first_sample(dlrm, rank + 1) - loom_first_sample(dlrm, rank);
}

/* The sample's look-ups end where the next sample's begin. */
static inline uint64_t loom_first_lookup(const loom_embedding *table, uint64_t sample) {
    return table->starts ? g_array_index(table->starts, uint32_t, sample)
                         : (uint64_t)((double)sample * table->pooling);
}

static inline uint64_t loom_shard_columns(const loom_embedding *table, uint32_t shard) {
    return table->sharding == LOOM_SHARD_COLUMN
               ? loom_part((uint64_t)table->dimension, (uint64_t)table->shards, shard)
               : (uint64_t)table->dimension;
}

static inline uint64_t loom_shard_rows(const loom_embedding *table, uint32_t shard) {
    return table->sharding == LOOM_SHARD_ROW
               ? loom_part((uint64_t)table->rows, (uint64_t)table->shards, shard)
               : (uint64_t)table->rows;
}

/* index_file.c: fills in every table's look-ups. A short file may make the batch smaller. */
bool loom_dlrm_read_indices(loom_dlrm *dlrm, bool may_shrink, GError **error);

/* indices.c: the row of each of the table's look-ups. */
uint32_t *loom_dlrm_draw_indices(const loom_dlrm *dlrm, uint32_t number);

/* planner.c: settles each table's sharding and holders, within `room` bytes of a GPU if it can. */
void loom_dlrm_plan(const loom_dlrm *dlrm, double room);

/* exchange.c */
typedef struct {
    double read_bytes;    /* of the rows that the rank looks up */
    double pooled_bytes;  /* of the sums that it makes */
    double held_bytes;    /* of those, the sums for its holder's shards */
    int64_t weight_bytes; /* of its shards */
    int64_t rows;         /* of its shards */
    GArray *forward;      /* of loom_lookup, if it gets rows; the program owns it */
    GArray *backward;     /* the same, for gradients */
} loom_dlrm_load;

/* Who sends what to whom. The program owns the traffic, which is NULL if ranks get rows. */
typedef struct {
    const loom_traffic *indices;  /* to the holders */
    const loom_traffic *forward;  /* sums, from the holders */
    const loom_traffic *backward; /* their gradients, to the holders */
    loom_dlrm_load *loads;        /* by rank */
    int64_t replicated_bytes;     /* of the tables that every rank has */
} loom_dlrm_exchange;

/* Also gives the job its shards' rows, and the counts of its look-ups. */
loom_dlrm_exchange loom_dlrm_exchange_of(const loom_dlrm *dlrm);

/* step.c */
/* The GPU memory that the MLPs take. */
loom_memory_use loom_dlrm_dense_memory(const loom_dlrm *dlrm);
void loom_dlrm_add_steps(const loom_dlrm *dlrm, const loom_dlrm_exchange *exchange);
