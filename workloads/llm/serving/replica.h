/* A replica's first rank is its *batcher* (batcher.c), which forms *batches* of requests. On
 * each of the replica's hosts, the first rank is a *worker* (worker.c), which runs every batch for
 * that host's GPUs. Ranks of different hosts know of each other only by messages. */
#pragma once

#include "workloads/llm/serving/service.h"

typedef struct loom_batcher loom_batcher;

typedef struct {
    loom_client client;
    const loom_job *job;
    const loom_service *service;
    uint32_t number;  /* within the job */
    loom_time worked; /* by this GPU, where the row has its host's slowest one's */

    /* The rest is a worker's. */
    loom_batcher *batcher; /* NULL but on the replica's first host */
    loom_step_row row;
    bool has_failed;
    bool is_stopping;    /* no batch is to come */
    uint32_t sending;    /* unacknowledged messages of caches and orders */
    uint32_t exchanging; /* unacknowledged messages of the running batch */
    uint32_t awaited;    /* of the batcher's: hosts that have yet to end the running batch */
    int64_t batches;     /* that have ended */
    const char *name;    /* of the running batch */
    loom_time began;     /* when that did */
    loom_time computed;  /* how long its compute takes */
    GHashTable *pieces;  /* by request: how many pieces of its cache have come */
    GHashTable *landed;  /* of the batcher's, by request: the hosts that have all their pieces */
    loom_random random;  /* for the jitter of its compute */
} loom_replica_worker;

/* worker.c: the batcher's worker passes each of these on to the others. */

/* `time` is the compute at the rated speed. Returns about how long the batch takes. */
loom_time loom_replica_run(loom_replica_worker *first, bool prefills, double time, double tokens);
/* Sends a request's cache to its decoder, piece by piece over `duration`. */
void loom_replica_send_cache(loom_replica_worker *first, uint32_t request, loom_time duration);
void loom_replica_stop(loom_replica_worker *first);
void loom_replica_wake_at(loom_replica_worker *first, loom_time time);

/* batcher.c */

loom_batcher *loom_batcher_new(loom_replica_worker *worker);
void loom_batcher_free(loom_batcher *self);
/* Starts a batch if it can, or waits for the next request, or stops. */
void loom_batcher_go_on(loom_batcher *self);
void loom_batcher_end_batch(loom_batcher *self);
/* The cache of a request that was prefilled elsewhere is whole. */
void loom_batcher_take_over(loom_batcher *self, uint32_t request);
double loom_batcher_progress(const loom_batcher *self);
