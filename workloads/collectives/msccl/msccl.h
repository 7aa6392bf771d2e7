/* This folder runs a job's collectives by the user's own schedules (schedule.h), as MSCCL does.
 *
 * A schedule *serves* a collective that has its operation and its number of ranks, and a size in
 * its range. The job's usual library runs all others.
 *
 * Invariant: all ranks of a collective choose the same schedule, or none. */
#pragma once

#include "workloads/collectives/msccl/schedule.h"
#include "workloads/tasks/program.h"

/* Gives the program the schedules that its job names, if any. */
bool loom_msccl_load_all(loom_job *job, GError **error);
/* For a job of one collective, which some schedule must fit in all but size. Those that name no
 * operation take this one. */
bool loom_msccl_insist(const loom_job *job, loom_op op, GError **error);
/* Once those that serve are marked as used. */
void loom_msccl_warn_of_unused(const loom_job *job);

loom_msccl *loom_msccl_search(const GPtrArray *schedules, uint32_t ranks, const loom_task *task);

/* The first schedule that serves the task in a group of so many ranks, or NULL. */
static inline loom_msccl *loom_msccl_for(const loom_program *program, uint32_t ranks,
                                         const loom_task *task) {
    return program->schedules ? loom_msccl_search(program->schedules, ranks, task) : NULL;
}

/* Whether some schedule is for groups of this size. */
bool loom_msccl_has_ranks(const loom_program *program, int64_t ranks);
