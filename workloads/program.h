/* Building a job that runs task graphs. */
#pragma once

#include "workloads/job.h"

extern const loom_param loom_collective_params[];

/* Gives the job an empty program, whose group 0 is all of job->ranks. */
void loom_program_begin(loom_job *job);
void loom_program_free(loom_program *program);

/* Returns the new group's index. Its ranks are left to fill in. */
uint32_t loom_program_add_group(loom_program *program, const char *name);

/* Once the graphs are sealed: reads the collectives' settings, and checks that
 * all who talk can reach each other. */
bool loom_program_finish(loom_job *job, GError **error);

static inline loom_task_graph *loom_program_graph(const loom_program *program, uint32_t rank) {
    return program->graphs->pdata[program->graphs->len > 1 ? rank : 0];
}

static inline loom_group *loom_program_group(const loom_program *program, uint32_t index) {
    return program->groups->pdata[index];
}

/* The chosen algorithm if it can do the operation, else the usual one. */
const loom_schedule *loom_program_schedule(const loom_program *program, loom_op op);

/* The rank's place in the group, or -1. */
int64_t loom_group_place(const loom_group *group, uint32_t rank);

/* rank.c */
loom_client *loom_rank_new(const loom_job *job, uint32_t rank);
