/* A *program* is the plan of a job whose ranks compute and communicate: their task graphs, and the
 * groups in which their collectives run. A kind begins one, adds graphs and groups, and finishes
 * it.
 *
 * Thousands of ranks may do the same thing in different groups. So that they can share one graph, a
 * program may have *roles*, such as "my data-parallel group". A task then names a role in place of
 * a group, and its peer is a place in the group that the role stands for. */
#pragma once

#include "workloads/tasks/rank_group.h"
#include "workloads/tasks/task_graph.h"

typedef struct loom_program {
    GPtrArray *graphs; /* one for each rank, or one for all, unless `graph_of` says */
    GPtrArray *groups; /* group 0 has all ranks */
    loom_collective_config collectives; /* the job's settings, with the library chosen */
    GPtrArray *traffic;                 /* owns each loom_traffic that a task points to */
    GPtrArray *lookups;                 /* owns each array of look-ups that a task points to */
    GPtrArray *schedules;               /* of loom_msccl; NULL unless the user has some */
    uint32_t *addresses;                /* of each rank's NIC, once a job with gets is launched */
    bool has_gets;
    bool reduces_gets;        /* the switches sum the rows that it gets */
    bool has_sharp;           /* the switches do its all-reduces */
    double length;            /* of a step's critical path, in seconds, if tasks have tails */
    bool matches_at_receiver; /* it has only sends and receives, and those may have wildcards */
    struct loom_reuse *reuse; /* NULL unless it reuses exchanges; changes as the job runs */

    uint32_t roles;     /* how many, or 0 */
    uint32_t *graph_of; /* with roles: by rank, an index into `graphs` */
    uint32_t *group_of; /* with roles: by rank and then role, an index into `groups` */
} loom_program;

extern const loom_param loom_collective_params[];

/* Gives the job an empty program, whose group 0 is all of job->plan.ranks. */
void loom_program_begin(loom_job *job);
void loom_program_free(loom_program *program);

/* Returns the new group's index. Its ranks are left to fill in. */
uint32_t loom_program_add_group(loom_program *program, const char *name);

/* Reads the collectives' settings and schedules, if it has not yet. */
bool loom_program_configure(loom_job *job, GError **error);
/* Call it once the graphs are sealed. It configures the program, and checks that all ranks that
 * talk can reach each other. */
bool loom_program_finish(loom_job *job, GError **error);

static inline loom_task_graph *loom_program_graph(const loom_program *program, uint32_t rank) {
    if (program->graph_of)
        return program->graphs->pdata[program->graph_of[rank]];
    return program->graphs->pdata[program->graphs->len > 1 ? rank : 0];
}

static inline loom_rank_group *loom_program_group(const loom_program *program, uint32_t index) {
    return program->groups->pdata[index];
}

/* The index of the group in which the rank runs the task. For a send or receive without roles,
 * that is the group of all ranks. */
static inline uint32_t loom_task_group(const loom_program *program, uint32_t rank,
                                       const loom_task *task) {
    if (program->roles)
        return program->group_of[(size_t)rank * program->roles + task->group];
    return loom_task_is_collective(task) ? task->group : 0;
}

static inline bool loom_uses_nccl(const loom_program *program) {
    return program->collectives.library == LOOM_LIBRARY_NCCL;
}

/* Whether it is one of the algorithms for all-reduce that have no schedule. */
static inline bool loom_only_reduces(const char *algorithm) {
    return g_str_has_prefix(algorithm, "nvls") || g_str_equal(algorithm, "sharp");
}

/* Gives each rank a group for each role, and a graph. Those are left to fill in. */
void loom_program_share_graphs(loom_job *job, uint32_t roles);
/* Gives all ranks whose `colour` is equal one group, for this role. */
typedef uint32_t loom_colouring(const void *context, uint32_t rank);
void loom_program_split(loom_job *job, uint32_t role, const char *name, loom_colouring *colour,
                        const void *context);

/* The chosen algorithm if it can do the operation, else the usual one. */
const loom_schedule *loom_program_schedule(const loom_program *program, loom_op op);
