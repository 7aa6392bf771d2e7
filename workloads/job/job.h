/* A *job* is one entry of the scenario's `workload`: some ranks, placed on GPUs, and what they do.
 *
 * A *rank* is one process of the job, numbered from 0, and has one GPU. The job's *kind*, such as
 * "llm" or "incast", decides what the ranks do. It builds either a list of flows (flow_list.h) or a
 * program of task graphs (tasks/program.h), which the ranks repeat for a number of *steps*.
 *
 * A job has three parts. Its *settings* are what the user wrote. Its *plan* is what its kind
 * derives from them. Its *state* is what changes as it is scheduled and run.
 *
 * Invariants, once it is built:
 * - It has flows or a program, and never both.
 * - It has no more ranks than it has room for, and no two of its ranks share a GPU.
 * - Its settings and its plan no longer change, with one exception: when it is launched, its
 * program gains what depends on where its ranks are. That happens once, before any of them runs. */
#pragma once

#include "scenario/scenario.h"
#include "sim/message.h"
#include "topologies/routes/routes.h"
#include "workloads/collectives/config.h"

typedef enum {
    LOOM_FIXED,
    LOOM_PACKED,
    LOOM_SPREAD,
    LOOM_RANDOM,
    LOOM_TOPOLOGY_AWARE
} loom_placement;

/* What the user wrote. The tables of parameters fill it in, and their help explains each key. */
typedef struct {
    int kind;         /* an index into the list of kinds */
    const char *name; /* or NULL */
    int64_t steps;
    loom_time start; /* when it arrives */
    int64_t dscp;

    int placement; /* a loom_placement */
    int64_t first_host;
    loom_numbers hosts;
    const char *nodes;     /* a Slurm node list, or NULL */
    loom_numbers gpus;     /* by rank; GPUs are counted over all hosts */
    int64_t gpus_per_host; /* or LOOM_AUTO */
    bool nvlink;           /* ranks of one host talk by NVLink */

    /* These are read only for a job that has a program. */
    loom_collective_config collectives;
    double compute_speed;      /* divides the time of compute */
    double compute_jitter;     /* the standard deviation of a task's time, over its mean */
    loom_numbers stragglers;   /* ranks */
    double straggler_slowdown; /* multiplies the time of their compute */
} loom_job_settings;

/* What building the job derives from its settings. */
typedef struct {
    const struct loom_workload_ops *kind;
    char *name; /* no other job has it */
    uint32_t ranks;
    uint32_t room;          /* how many ranks its placement has GPUs for */
    int64_t ranks_per_host; /* gpus_per_host, with "auto" resolved */

    GArray *flows;                    /* of loom_flow, or NULL */
    GArray *triggers;                 /* of loom_trigger */
    bool keeps_connections;           /* each flow has the same queue pairs in every step */
    struct loom_program *program;     /* or NULL */
    const struct loom_driver *driver; /* makes the clients that run the program */
    void *driver_data;                /* for a kind's own driver; freed with the job */
    bool wants_nccl;                  /* library = "auto" means NCCL, whatever the server */

    /* What the results and the rest of the run need to know of it. */
    loom_job_row row;               /* a kind fills in what it knows of its model */
    GArray *shards;                 /* of loom_shard_row, or NULL */
    uint64_t dscp_values;           /* a bit for each DSCP that its data has */
    bool stays_in_hosts;            /* its ranks talk only to others of their own host */
    double step_bytes;              /* sent in one step, roughly; for the progress bar */
    double least_connections;       /* that it will have open at once, as far as is known */
    loom_software_speeds speeds;    /* that a model's training has use for; otherwise 0 */
    const char *setup;              /* interned, as in server.calibrated_on; or NULL */
    const char *recorded_gpu;       /* interned: its name in a trace; or NULL */
    int64_t recorded_ranks;         /* of a trace's whole job; or 0 */
    loom_time recorded_collectives; /* what a trace's took, if it has all ranks; otherwise 0 */
    uint32_t recorded_steps;        /* that a trace marks, within row.recorded_ps */
} loom_job_plan;

/* What changes as the job is scheduled and run. */
typedef struct {
    bool must_queue; /* the scheduler chooses its GPUs, once enough are free */
    loom_time start; /* its arrival, until the scheduler has started it */
    /* By rank, its GPU, counted over all hosts. While a job queues, these are what it would get in
     * an empty cluster. */
    uint32_t *places;
    loom_client **clients; /* by rank, once it is launched; NULL for a rank with no part */
} loom_job_state;

typedef struct loom_job {
    uint32_t index; /* among the scenario's jobs */
    bool is_alone;  /* there is no other */
    loom_job_settings settings;
    loom_job_plan plan;
    loom_job_state state;

    /* Its surroundings, which outlive it. */
    loom_scenario *scenario;
    loom_setting *keys; /* its own group of the scenario, for reading keys and blaming them */
    const loom_graph *graph;
    const loom_routes *routes;
    loom_network_traits network;
    uint64_t seed;
    loom_random traffic; /* the stream from which its kind draws, while it is built */
} loom_job;

/* Returns the job's setting of that name, or NULL if it has no value. */
static inline loom_setting *loom_job_key(const loom_job *job, const char *key) {
    return loom_setting_find(job->keys, key);
}

static inline loom_endpoint loom_job_endpoint(const loom_job *job, uint32_t rank) {
    uint32_t gpus = (uint32_t)job->graph->machine.gpus, gpu = job->state.places[rank] % gpus;
    return (loom_endpoint){job->state.places[rank] / gpus, (uint16_t)gpu,
                           job->graph->machine.nic_of[gpu]};
}

static inline uint32_t loom_job_address(const loom_job *job, uint32_t rank) {
    loom_endpoint own = loom_job_endpoint(job, rank);
    return loom_graph_address(job->graph, own.server, own.nic);
}

static inline uint32_t loom_job_host(const loom_job *job, uint32_t rank) {
    return job->state.places[rank] / (uint32_t)job->graph->machine.gpus;
}

/* A message from one rank to another; its size, tag and connection are left to fill in. */
loom_message loom_job_message(const loom_job *job, uint32_t from, uint32_t to);

/* The factor by which all of the rank's compute tasks take longer. */
double loom_job_slowdown(const loom_job *job, uint32_t rank);
/* A further factor, drawn for one task. */
double loom_job_jitter(const loom_job *job, loom_random *random);

static inline loom_random loom_job_compute_random(const loom_job *job, uint32_t rank) {
    return loom_random_for(job->seed, LOOM_RANDOM_COMPUTE, (uint64_t)job->index << 32 | rank);
}
