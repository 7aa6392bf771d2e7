/* A task writer builds a graph in the way that a framework issues its work: to one main stream,
 * and to others that start from it and that it later waits for. Consecutive compute is merged
 * into one task.
 *
 * Work whose time is known may be *folded* into that task, and is then not simulated. The task ends
 * when the last of the separate tasks would have. */
#pragma once

#include "workloads/tasks/task_graph.h"

#define LOOM_NO_TASK UINT32_MAX

typedef struct {
    loom_task_graph *graph;
    const char *activity; /* names the compute that follows */
    double compute;       /* picoseconds of compute that are in no task yet */
    loom_fold fold;       /* what is folded into `compute` */
    uint32_t group;       /* of the folded collectives */
    loom_task launch;     /* that may yet be folded; there is none if its duration is 0 */
    uint32_t launched;    /* the task that it became instead, or LOOM_NO_TASK */
    uint32_t last;   /* the latest task of the main stream, which is stream 0; or LOOM_NO_TASK */
    GArray *awaited; /* indexes of tasks that the main stream's next one needs */
} loom_task_writer;

/* Its graph is the caller's. */
loom_task_writer loom_task_writer_begin(void);
/* Seals the graph. */
void loom_task_writer_end(loom_task_writer *self);

static inline void loom_task_writer_compute(loom_task_writer *self, double picoseconds) {
    self->compute += picoseconds;
}

/* Folds in a collective that takes `time` from when the group's last rank joins, and the compute
 * that runs `beside` it. */
void loom_task_writer_fold(loom_task_writer *self, uint32_t group, loom_time time, double beside);
/* The host starts on this task, beside what follows. */
void loom_task_writer_launch(loom_task_writer *self, loom_task launch);
/* What comes next waits for that task, and then for `stall`. If only compute has come since, and
 * `may_fold`, both are folded in. */
void loom_task_writer_await_launch(loom_task_writer *self, loom_task stall, bool may_fold);

/* Gives the compute that follows a name, and so a task of its own. */
void loom_task_writer_name(loom_task_writer *self, const char *activity);

/* The task starts after all that the main stream has been given. Returns its index. */
uint32_t loom_task_writer_add(loom_task_writer *self, loom_task task);

/* What comes next waits for the task, which may be LOOM_NO_TASK. */
void loom_task_writer_await(loom_task_writer *self, uint32_t task);
