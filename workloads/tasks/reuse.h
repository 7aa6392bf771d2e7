/* A large job repeats the same few exchanges thousands of times. On a network that can replay them
 * (sim/tally.h), most of those are *reused*: no message is posted, and the ranks end as they did
 * when the exchange was simulated, or later if other traffic is in the way.
 *
 * An *exchange* is an all-to-all, a shift round a group, or a send with its receive. Its *venue* is
 * its group, or its two ranks and their tag. A *round* is one occurrence, which its ranks *join*
 * one by one. The rounds of one venue and one size are a *pattern*, whose *samples* (samples.h) say
 * whether its next round is simulated. Like groups need fewer, as they vouch for each other.
 *
 * Invariants:
 * - A round is simulated for all its ranks or for none. The first to join decides.
 * - A reused round ends for no rank before the last has joined.
 * - No sample is used across a change that a fault has made.
 * - A venue's simulated rounds reach the library in the same order on each of its ranks. */
#pragma once

#include "workloads/tasks/communication.h"

typedef struct loom_reuse loom_reuse;

/* Whether tasks of this operation are exchanges in this job, whose network can replay. */
bool loom_reuse_covers(const loom_job *job, loom_op op);

loom_reuse *loom_reuse_new(void);
void loom_reuse_free(loom_reuse *self);

/* Starts an exchange's activity, in its library or not. Returns whether it is done already. */
bool loom_reuse_start(loom_reuse *self, loom_activity *activity);
/* An activity that has a round is ending. The arguments are those of loom_rank_finish. */
void loom_reuse_note_end(loom_activity *activity, const loom_path_tracker *path, loom_time ideal,
                         loom_time paused);
