/* A job: ranks placed on hosts, and what they do. A workload kind fills in either a list of flows
 * or a program. */
#pragma once

#include "scenario/scenario.h"
#include "sim/message.h"
#include "topologies/routes.h"
#include "workloads/task_graph.h"

#define LOOM_MESSAGE_SIZE(least) LOOM_RANGE(SIZE, least, "16TiB")
#define LOOM_RANK_NUMBER(least) LOOM_RANGE(COUNT, least, "4194304")

typedef struct {
    int64_t src, dst; /* ranks */
    int64_t size;
    loom_time start;                   /* after the step's; LOOM_NEVER if it waits for a trigger */
    uint32_t when_sent, when_received; /* the triggers that it activates, counted from 1; or 0 */
    uint16_t dst_port;
    uint8_t dscp;
    bool has_dscp, warm_up;
} loom_flow;

typedef struct {
    GArray *waiting;    /* indexes of flows */
    uint32_t needed;    /* activations that release them all */
    bool one_at_a_time; /* each activation releases the next instead */
    unsigned line;
} loom_trigger;

/* The flows that its `activation`-th activation releases. */
static inline const uint32_t *loom_trigger_releases(const loom_trigger *trigger,
                                                    uint32_t activation, guint *count) {
    const uint32_t *waiting = (const uint32_t *)trigger->waiting->data;
    if (!trigger->one_at_a_time) {
        *count = activation == trigger->needed ? trigger->waiting->len : 0;
        return waiting;
    }
    *count = activation <= trigger->waiting->len;
    return *count ? &waiting[activation - 1] : NULL;
}

enum { LOOM_MOST_GROUPS = 1 << 18, LOOM_MOST_FLOWS = 1 << 26 };

typedef struct {
    char *name;
    GArray *ranks; /* of uint32_t; the first is the root */
} loom_group;

/* How a program's collectives run. */
typedef struct {
    int algorithm; /* in loom_algorithm_names */
    int64_t channels, slice, slots;
} loom_collective_config;

typedef struct {
    GPtrArray *graphs; /* one for each rank, or one for all */
    GPtrArray *groups;
    loom_collective_config collectives;
} loom_program;

typedef struct loom_job loom_job;

typedef struct {
    loom_alternative head;
    bool (*build)(loom_job *job, const void *config, GError **error);
} loom_workload_ops;

struct loom_job {
    uint32_t index;
    const char *name;
    int kind_choice;
    const loom_workload_ops *kind;
    int64_t steps, dscp, first_host;
    loom_time start;
    loom_numbers hosts;

    /* For a kind's `build` to use. */
    loom_scenario *scenario;
    loom_setting *settings;
    const loom_graph *graph;
    const loom_routes *routes;
    loom_random traffic;

    GArray *flows, *triggers;
    uint64_t dscp_values; /* a bit for each that its data has */
    loom_program *program;
    uint32_t ranks;       /* unless the flows are listed */
    double planned_bytes; /* in one step, roughly; for the progress bar */
    char *own_name;
};

extern const loom_workload_ops loom_flows_workload, loom_incast_workload, loom_permutation_workload,
    loom_poisson_workload, loom_collective_workload, loom_data_parallel_workload,
    loom_chakra_workload;

/* workload.c */
void loom_workload_declare(loom_schema *schema);
/* Returns the jobs. They keep pointers to all the arguments. */
GPtrArray *loom_workload_build(loom_scenario *scenario, const loom_graph *graph,
                               const loom_routes *routes, uint64_t seed, GError **error);

/* Takes a client, which is to run on the host. */
typedef void loom_placer(void *context, uint32_t host, loom_client *client);
/* Makes the job's clients, and returns its row. */
loom_job_row loom_job_launch(const loom_job *job, loom_placer *place, void *context);

/* job.c */

/* How many ranks the job has hosts for. */
uint32_t loom_job_room(const loom_job *job);

static inline uint32_t loom_job_host(const loom_job *job, uint32_t rank) {
    return (uint32_t)(job->hosts.at ? job->hosts.at[rank] : job->first_host + rank);
}

/* These blame `setting` if the rank has no host, or if the two ranks' hosts have no path. */
bool loom_job_check_rank(const loom_job *job, int64_t rank, const loom_setting *setting,
                         GError **error);
bool loom_job_check_pair(const loom_job *job, uint32_t a, uint32_t b, const loom_setting *setting,
                         GError **error);

/* Turns a `ranks` setting into a count: as many as there is room for, if it is LOOM_AUTO. */
bool loom_job_count_ranks(loom_job *job, int64_t ranks, GError **error);

bool loom_job_add_flow(loom_job *job, loom_flow flow, const loom_setting *setting, GError **error);

static inline loom_trigger *loom_job_trigger(const loom_job *job, uint32_t number) {
    return &g_array_index(job->triggers, loom_trigger, number - 1);
}

/* Reads loom_jitter_params, and delays the flows by them. */
extern const loom_param loom_jitter_params[];
bool loom_job_add_jitter(loom_job *job, GError **error);

/* A message from one rank to another; its size, tag and connection are left to fill in. */
loom_message loom_job_message(const loom_job *job, uint32_t from, uint32_t to);
