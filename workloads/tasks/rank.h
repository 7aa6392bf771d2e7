/* A *rank* is the client (sim/message.h) that runs one task graph on one GPU, once for each step.
 *
 * A task is *released* when all that it needs has finished. It then starts at once, unless it must
 * queue for a processor. While it runs it is an *activity*. An activity of compute waits for a
 * timer. One of communication goes to a library (communication.h), which calls loom_rank_finish
 * when its messages are through. accounting.h adds up where the time goes.
 *
 * Invariants:
 * - Each task starts once in a step, and only after all that it needs.
 * - A step begins only when no task of the step before is running.
 * - Each processor runs one of its queued tasks at a time, in the order of their release. */
#pragma once

#include "workloads/collectives/hierarchy.h"
#include "workloads/job/launch.h"
#include "workloads/tasks/critical_path.h"

typedef struct loom_rank loom_rank;

/* A task while it runs. */
typedef struct loom_activity {
    loom_rank *rank;
    const loom_task *task; /* NULL while the activity is spare */
    uint32_t index;        /* of the task, in its graph */
    uint32_t slot;         /* among the rank's activities */
    uint32_t group;        /* an index into the program's groups, with any role resolved */
    int64_t released_by;   /* the id of the task that it waited for last, or -1 */
    int64_t last_peer;     /* the rank whose data came last, or -1 */
    loom_time start;
    loom_time device_time;                  /* the rank's, when the activity or its phase began */
    const struct loom_library_ops *library; /* the rank's, unless it is offloaded */
    void *work;                             /* the library's own state, or NULL */
    struct loom_round *round;               /* of which it is a sample's part (reuse.h), or NULL */
    struct loom_tally *tally;               /* that round's */
    uint64_t nvlink_bytes;                  /* that leave its GPU by NVLink, if its library says */
    loom_time ideal;                        /* as for loom_rank_finish, while its end is put off */
    loom_path_tracker path;

    /* While a hierarchical collective runs, `task` points to `part`, and `group` is the phase's. */
    uint32_t phase;       /* the next to start */
    uint32_t phase_count; /* 0 if it runs as a whole */
    uint32_t whole_group; /* the task's own */
    loom_phase phases[LOOM_MOST_PHASES];
    loom_task part; /* the running phase, as a task */
} loom_activity;

/* A task that has been released, and has not yet started. */
struct loom_release {
    uint32_t index; /* in the graph */
    int64_t by;     /* the id of the task that released it, or -1 */
};

typedef struct {
    struct loom_release *tasks;
    uint32_t head; /* the next to take */
    uint32_t tail; /* where the next is put */
    uint32_t capacity;
} loom_task_queue;

struct loom_rank {
    loom_client client;
    const loom_job *job;
    uint32_t number; /* within the job */

    /* Communication. */
    const struct loom_library_ops *library;
    GHashTable *match_table; /* the library's: what is expected, or has come early */
    GHashTable *postings;    /* how many sends or receives each peer and tag has had */
    struct loom_host_collective *host_collectives; /* a list of those that it leads */

    loom_breakdown path_breakdown; /* of the critical path to the present moment */
    loom_step_row row;             /* of the running step */

    /* Running the graph. */
    const loom_task_graph *graph;
    uint32_t *unmet;       /* by task: how many it still needs; once it runs, its activity's slot */
    GPtrArray *activities; /* by slot */
    GPtrArray *spare;      /* those of them that are free to use again */
    loom_task_queue ready; /* tasks that are about to start */
    loom_task_queue *for_device; /* by processor; the head of each is running */
    loom_activity *meeting;      /* the latest whose folded collectives wait for other ranks */
    uint32_t met;                /* if it is its group's first: the ranks that are in that one */
    uint32_t unfinished;         /* tasks of this step */
    bool failed;                 /* a message of its job has */
    double slowdown;             /* multiplies the time of its compute */
    loom_random random;          /* for the jitter of its compute */

    /* Accounting. The sums are over all steps. */
    loom_time accounted;    /* the sums are complete up to then */
    loom_time working_time; /* in which `working` was above 0 */
    loom_time
        transfer_time; /* of its collectives and transfers, without waiting for others to join */
    loom_time device_time;    /* in which `computing` was above 0 */
    loom_time computed_until; /* when that was last so */
    int computing;            /* running tasks of compute */
    int communicating;        /* running tasks of communication, simulated or recorded */
    int in_collectives;       /* running collectives */
    int working;              /* running tasks, but for communication outside a model's passes */
};

extern const loom_driver loom_rank_driver;

/* A library calls this to end the activity, or its phase. It starts whatever that releases. `path`
 * says when the last rank joined. Of the time since, `ideal` is what the communication takes alone,
 * and `paused` is how long its NICs stood paused. */
void loom_rank_finish(loom_activity *activity, const loom_path_tracker *path, loom_time ideal,
                      loom_time paused);

static inline loom_time loom_rank_now(const loom_rank *rank) {
    return loom_client_now(&rank->client);
}

static inline const loom_rank_group *loom_activity_group(const loom_activity *activity) {
    return loom_program_group(activity->rank->job->plan.program, activity->group);
}
