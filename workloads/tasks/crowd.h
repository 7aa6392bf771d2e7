/* Contention that recurs, on a network whose replays cannot share links. reuse.h has the terms.
 *
 * Rounds that overlap slow each other down, so none can be reused alone. A job's *crowd* is all its
 * running rounds, and it is reused as a whole. It is first *measured*: each round is simulated, and
 * compared with its pattern's latest sample, its *precedent*. Once all have been as foretold, a
 * *spell* begins, in which each round takes as long as its precedent did, contention and all.
 *
 * A spell ends when its time is up, when a round comes that was not measured, or when a replay has
 * other *company* than its precedent had, which is the mean number of rounds running.
 *
 * Messages do not feel replays. So at either end of a spell, a simulated round that meets one is
 * made to last as long as its precedent, and is no sample. */
#pragma once

#include "workloads/tasks/samples.h"

/* All zero is none. */
typedef struct {
    loom_sample *sample;
    loom_time began; /* when its last rank joined */
    double company;
    loom_time measured_since; /* the crowd's, when `checks` last rose */
    uint32_t checks;          /* rounds of that measurement */
} loom_precedent;

/* All zero is a new one. */
typedef struct {
    uint32_t running;
    uint32_t unforeseen; /* of those, the rounds that had no precedent */
    double round_time;   /* `running`, summed over time */
    loom_time summed_at;

    loom_time measured_since;
    double time;         /* that the measured rounds took together */
    double error;        /* likewise by which they differed from their precedents */
    bool has_contention; /* without any, simulating costs little */

    loom_time trusted_since; /* an older precedent has no part in the latest spell */
    loom_time spell_ends;
    loom_time replayed_until;
    uint32_t spells; /* in a row, with nothing unforeseen */
} loom_crowd;

/* A round's place in the crowd, from when its last rank joins. */
typedef struct {
    loom_time began;
    double round_time; /* the crowd's, then */
    bool is_unforeseen;
} loom_crowd_member;

void loom_precedent_clear(loom_precedent *self);

/* Whether a round that opens now is to be replayed. If not, any spell ends. */
bool loom_crowd_replays(loom_crowd *self, const loom_precedent *precedent, loom_calm calm,
                        loom_time now);
loom_crowd_member loom_crowd_enter(loom_crowd *self, const loom_precedent *precedent,
                                   loom_time now);
/* Returns the company that it had. */
double loom_crowd_leave(loom_crowd *self, loom_crowd_member member, loom_time now);
/* Something was not as foretold, so the spell ends, and measuring begins afresh. */
void loom_crowd_upset(loom_crowd *self, loom_time now);

/* Each of these is in place of loom_crowd_leave. */
void loom_crowd_end_replay(loom_crowd *self, loom_crowd_member member, double expected_company,
                           loom_time now);
/* `sample` is closed, or NULL if it is of no use. */
void loom_crowd_end_simulation(loom_crowd *self, loom_crowd_member member,
                               loom_precedent *precedent, loom_sample *sample, loom_time now);

/* The soonest that a simulated round may end for the rank at that place. */
loom_time loom_crowd_least_end(const loom_crowd *self, loom_crowd_member member,
                               const loom_precedent *precedent, uint32_t place);
