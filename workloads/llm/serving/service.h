/* A *service* is a model that answers requests. Each *replica* is a copy of the model, on one
 * tensor-parallel group, and works off a share of them. */
#pragma once

#include "workloads/job/launch.h"
#include "workloads/llm/model/sizes.h"

typedef struct {
    loom_time arrival; /* after the job's start */
    uint32_t prompt_tokens;
    uint32_t output_tokens;
} loom_request;

/* Requests go to the replicas in turn. Those that only prefill come first. */
typedef struct {
    loom_llm llm;
    double cache_bytes;    /* of one token, on one GPU; with dp_attention, in the mean over them */
    int64_t cache_tokens;  /* that a replica has room for */
    uint32_t gpus_on_host; /* that a replica has on each of its hosts */
    uint32_t hosts;        /* of a replica */
    loom_request requests[];
} loom_service;

/* Where a request's cache goes, if replicas prefill apart. Each GPU writes its share to its
 * counterpart. */
typedef struct {
    uint32_t from; /* the replicas' first ranks */
    uint32_t to;
    uint64_t bytes; /* from each GPU */
} loom_cache_transfer;

/* inference.c */
loom_cache_transfer loom_service_transfer(const loom_service *service, uint32_t request);

/* worker.c */
/* Refuses a service whose replicas, or whose KV caches, have no path. */
bool loom_service_check_paths(const loom_job *job, GError **error);

extern const loom_driver loom_replica_driver;
