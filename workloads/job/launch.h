/* Launching a job makes a client (sim/message.h) for each of its ranks. */
#pragma once

#include "workloads/job/job.h"

/* What makes the clients of a job that has a program. Unless its kind has a driver of its own, each
 * rank runs its task graph. */
typedef struct loom_driver {
    loom_client *(*make)(const loom_job *job, uint32_t rank);
    double (*progress)(const loom_client *client); /* from 0 to 1 */
    /* Refuses a job whose ranks, as they are placed now, need a path that the fabric lacks. */
    bool (*check_paths)(const loom_job *job, GError **error);
} loom_driver;

/* Takes a client, which is to run on the host. */
typedef void loom_placer(void *context, uint32_t host, loom_client *client);

/* Completes the job's program for the GPUs that it has now, and makes its clients. */
void loom_job_launch(loom_job *job, loom_placer *place, void *context);

/* From 0 to 1, as far as its tasks tell. */
double loom_job_progress(const loom_job *job);

/* The head of the rank's client. */
static inline loom_client loom_job_client(const loom_job *job, uint32_t rank,
                                          const loom_client_ops *ops) {
    return (loom_client){.ops = ops,
                         .job = job->index,
                         .gpu = loom_job_endpoint(job, rank).gpu,
                         .start = job->state.start};
}

/* Whether its ranks, as they are placed now, have all the paths that they need. */
bool loom_job_has_paths(const loom_job *job);
