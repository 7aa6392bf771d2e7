/* Gathers the ranks of each round of an exchange at its venue. reuse.h has the terms. */
#pragma once

#include "workloads/tasks/communication.h"
#include "workloads/tasks/crowd.h"

typedef struct loom_round loom_round;

/* What a pattern's rounds have shown. */
typedef struct {
    loom_pattern alone;
    loom_precedent in_crowd;
    uint32_t failures; /* samples in a row that were of use to neither */
    uint32_t rests;    /* rounds until the next is taken */
} loom_history;

typedef struct {
    loom_round *oldest; /* of those that some rank has yet to join */
    loom_round *newest;
    uint64_t highest;     /* no round's number has been higher */
    uint64_t postings[2]; /* receives and sends so far */
    uint32_t held;        /* rounds in that list which are to be reused */
    uint32_t running;     /* rounds that all have joined, and that have not ended */
    uint32_t in_step;     /* rounds; 0 until they are counted */
    uint64_t latest_size; /* a hash; its history saves a look-up */
    loom_history *latest_history;
} loom_venue;

struct loom_round {
    loom_replay replay;
    loom_round *next; /* at its venue, or among the spare ones */
    struct loom_reuse *reuse;
    loom_venue *venue;
    loom_history *history;
    loom_crowd_member member;
    double company;  /* that its replay should have, if it is the crowd's; or 0 */
    uint64_t number; /* by which its ranks find it */
    uint32_t ranks;
    uint32_t joined;
    uint32_t ended;
    uint32_t room; /* that `members` has */
    bool is_held;  /* its ranks wait for each other, outside their library */
    loom_time first_joined;
    loom_time last_joined;
    double lateness;         /* of the ranks after the first, summed */
    uint64_t signature;      /* as in a sample */
    loom_sample *sample;     /* that it is taking or replaying; or NULL */
    loom_activity **members; /* by place */
    loom_path_tracker path;  /* of the last to join, if it is replayed */
};

/* A job's. */
typedef struct {
    loom_id_map venues;
    loom_id_map histories;
    GPtrArray *all; /* owns them */
    loom_round *spare;
} loom_rounds;

void loom_rounds_init(loom_rounds *self);
void loom_rounds_clear(loom_rounds *self);

/* The round that this activity is part of. If no rank has joined it yet, the caller must decide
 * `is_held` before one does. */
loom_round *loom_rounds_find(loom_rounds *self, const loom_activity *activity);
/* Returns whether it was the last to join. */
bool loom_round_join(loom_round *self, loom_activity *activity);
/* Once all have joined. */
loom_time loom_round_stagger(const loom_round *self, const loom_activity *last);
/* Once it has ended. */
void loom_rounds_release(loom_rounds *self, loom_round *round);

/* How many more the job has at a collective's venue, with this one. */
double loom_rounds_to_come(loom_venue *at, const loom_activity *activity);

/* In a collective's group. A sender has place 0, and its receiver 1. */
uint32_t loom_activity_place(const loom_activity *activity);
/* The rank at the other end of a send or a receive. */
uint32_t loom_activity_peer(const loom_activity *activity);
