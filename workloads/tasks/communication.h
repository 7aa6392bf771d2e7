/* How a rank's tasks of communication become messages. A *library* stands for the software that
 * does that, such as NCCL or MPI. The rank starts an activity in a library, the library posts
 * messages and hears what becomes of them, and at last it calls loom_rank_finish.
 *
 * A message may arrive before the activity that wants it has started. Each rank therefore has a
 * *match table*, whose *entries* say what is expected and what has come early. */
#pragma once

#include "workloads/tasks/rank.h"

typedef struct loom_library_ops {
    /* Returns whether it is done already. If not, it calls loom_rank_finish later. */
    bool (*start)(loom_activity *activity);
    /* The message's cookie tells the library whose it was. */
    void (*acknowledged)(loom_rank *rank, const loom_message *message);
    void (*received)(loom_rank *rank, const loom_message *message);
    /* Appends what it waits for: "waits for rank 2". */
    void (*explain)(const loom_activity *activity, GString *text);
    /* Frees the work of an activity that is unfinished when the run ends. */
    void (*abandon)(loom_activity *activity);
    /* Frees whatever else the library keeps in the rank. May be NULL. */
    void (*clear)(loom_rank *rank);
} loom_library_ops;

extern const loom_library_ops loom_plain_library, loom_nccl_library, loom_matching_library,
    loom_offload_library, loom_msccl_library;

/* The head of every entry of a match table. The rest is its library's own. */
typedef struct {
    uint32_t peer; /* a rank */
    loom_tag tag;
} loom_match_key;

/* A lane of a group's collectives has this connection: the group's index times this, plus its id.
 */
enum { LOOM_LANES_IN_GROUP = LOOM_MOST_CHANNELS * LOOM_MOST_LANES };

/* For the rank. */

/* The library that runs all of the program's communication but what is offloaded. */
const loom_library_ops *loom_library_for(const loom_program *program);
/* Likewise, if it had no schedules of the user's. */
const loom_library_ops *loom_usual_library(const loom_program *program);
/* A set of entries, which it owns. */
GHashTable *loom_match_table_new(void);
/* Hands a new activity to its library. Returns whether it is done already. */
bool loom_activity_communicate(loom_activity *activity);
/* Starts the next phase of a hierarchical collective. Returns whether no phase is left. */
bool loom_activity_run_phases(loom_activity *activity);
/* A line that says what an unfinished activity waits for. */
char *loom_activity_explain(const loom_activity *activity);

/* For the libraries. */

/* The tag under which all who take part know the activity's communication. For a send or receive,
 * each call takes the next index, so that the two sides pair off in the order of their posting. */
loom_tag loom_activity_tag(const loom_activity *activity);

/* A message and its listener meet in the match table. The one that comes first leaves a copy of
 * its entry and gets NULL. The other takes that copy, and must free it. */
static inline void *loom_match_meet(loom_rank *rank, const void *entry, size_t size) {
    void *other = NULL;
    if (!g_hash_table_steal_extended(rank->match_table, entry, &other, NULL))
        g_hash_table_add(rank->match_table, g_memdup2(entry, size));
    return other;
}

/* A message of the activity; its size, tag and connection are left to fill in. */
static inline loom_message loom_activity_message(const loom_activity *activity, uint32_t to) {
    const loom_rank *rank = activity->rank;
    loom_message message = loom_job_message(rank->job, rank->number, to);
    message.tally = activity->tally;
    message.operation = (uint32_t)rank->row.step * rank->graph->tasks->len + activity->index;
    message.priority =
        activity->task->tail + (float)((double)(rank->job->settings.steps - 1 - rank->row.step) *
                                       rank->job->plan.program->length);
    return message;
}
