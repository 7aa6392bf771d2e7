/* This is what a kind of workload must provide, with the checks that kinds share while they
 * build a job. */
#pragma once

#include "workloads/job/job.h"

/* Ranges for the rows of a table of parameters. */
#define LOOM_MESSAGE_SIZE(least) LOOM_RANGE(SIZE, least, "16TiB")
#define LOOM_RANK_NUMBER(least) LOOM_RANGE(COUNT, least, "4194304")

typedef struct loom_workload_ops {
    loom_alternative head; /* its name and its keys */
    /* Fills in the job's plan. `config` holds the values of the kind's own keys. */
    bool (*build)(loom_job *job, const void *config, GError **error);
    bool has_rank_a_host; /* one rank on each host, unless gpus_per_host says otherwise */
} loom_workload_ops;

extern const loom_workload_ops loom_flows_workload, loom_incast_workload, loom_permutation_workload,
    loom_poisson_workload, loom_collective_workload, loom_data_parallel_workload, loom_llm_workload,
    loom_dlrm_workload, loom_chakra_workload, loom_kineto_workload, loom_goal_workload,
    loom_simai_workload;

typedef struct {
    const char *key; /* NULL ends a list */
    bool used;
} loom_key_use;

typedef struct {
    const char *key;      /* to blame; NULL ends a list */
    const char *expected; /* follows "expected" */
    bool is_wrong;
} loom_key_rule;

/* Refuses the first that is wrong. */
bool loom_job_check_rules(const loom_job *job, const loom_key_rule *rules, GError **error);

/* Notes which keys have an effect, so that the user can be warned of the others. */
void loom_job_mark_used(const loom_job *job, const loom_key_use *keys);

/* Whether two NICs have a path for each of their ports, as a message may take any. */
bool loom_job_joins(const loom_job *job, loom_endpoint from, loom_endpoint to);

/* These blame `setting` if the rank has no host, or if the two ranks or NICs have no path. */
bool loom_job_check_rank(const loom_job *job, int64_t rank, const loom_setting *setting,
                         GError **error);
bool loom_job_check_nics(const loom_job *job, loom_endpoint from, loom_endpoint to,
                         const loom_setting *setting, GError **error);
bool loom_job_check_pair(const loom_job *job, uint32_t a, uint32_t b, const loom_setting *setting,
                         GError **error);

/* Turns a `ranks` setting into a count: as many as there is room for, if it is LOOM_AUTO. */
bool loom_job_count_ranks(loom_job *job, int64_t ranks, GError **error);

/* Refuses, or only warns of, a job whose row has more memory than a GPU. */
bool loom_job_check_memory(const loom_job *job, bool must_fit, const char *subject,
                           const char *advice, GError **error);
