/* A large job repeats the same few exchanges thousands of times. On a network that can replay them
 * (sim/tally.h), most of those are *reused*: no message is posted, and the ranks end as they did
 * when the exchange was simulated, or later if other traffic is in the way.
 *
 * An *exchange* is an all-to-all, a shift round a group, or a send with its receive. Its *venue* is
 * its group, or its two ranks and their tag. A *round* is one occurrence, which its ranks *join*
 * one by one. The rounds of one venue and one size are a *pattern*, whose *samples* (samples.h) say
 * whether its next round is simulated. Like groups need fewer, as they vouch for each other.
 * Rings and trees, and rounds that contend with each other, are reused as a crowd (crowd.h).
 *
 * Invariants:
 * - A round is simulated for all its ranks or for none. The first to join decides.
 * - A reused round ends for no rank before the last has joined.
 * - No sample is used across a change that a fault has made.
 * - A venue's simulated rounds reach the library in the same order on each of its ranks. */
#pragma once

#include "workloads/tasks/communication.h"

typedef struct loom_reuse loom_reuse;

/* Of an activity that waits outside its own. It only explains that. */
extern const loom_library_ops loom_held_library;

/* Whether tasks of this operation are exchanges in this job, whose network can replay. */
bool loom_reuse_covers(const loom_job *job, loom_op op);
/* Likewise whether they are so only as part of its crowd. */
bool loom_reuse_covers_in_crowd(const loom_job *job, loom_op op);

/* A job has a crowd only if all that crosses the network is its own exchanges. */
loom_reuse *loom_reuse_new(bool has_crowd);
void loom_reuse_free(loom_reuse *self);

bool loom_reuse_takes(const loom_reuse *self, const loom_activity *activity);
/* Starts an exchange's activity, in its library or not. Returns whether it is done already. */
bool loom_reuse_start(loom_reuse *self, loom_activity *activity);
/* An activity that has a round is ending. The arguments are those of loom_rank_finish. Returns the
 * soonest that it may end. */
loom_time loom_reuse_note_end(loom_activity *activity, const loom_path_tracker *path,
                              loom_time ideal, loom_time paused);
