/* What simulating an exchange has shown, and whether that has earned its reuse. reuse.h has the
 * terms.
 *
 * A *sample* is one simulated round: its tally, and when each rank's part ended. Its times count
 * from when the last rank joined, and are as they would have been alone in the fabric. Its
 * *stagger* is how much sooner the ranks joined on average, as those can get on among themselves.
 */
#pragma once

#include "sim/tally.h"
#include "workloads/tasks/critical_path.h"

/* Two times agree if they differ by no more than this share of an exchange's span. */
#define LOOM_REUSE_TOLERANCE 0.02

enum {
    LOOM_FIRST_REUSES = 8,
    LOOM_REUSE_GROWTH = 4, /* multiplies those, with each further agreement */
    /* A replay cannot follow an outage, so none begins within this many of its spans before one. */
    LOOM_SPANS_BEFORE_FAULT = 8,
};

/* What one rank would tell loom_rank_finish. */
typedef struct {
    uint32_t place;
    uint8_t tier;
    loom_time end;
    loom_time ideal;
    loom_time paused;
    loom_time lateness;
    loom_time throttled;
    loom_time queued;
    int64_t last_peer;
    uint64_t nvlink_bytes;
} loom_sample_part;

typedef struct {
    const loom_replay_ops *network;
    loom_tally *tally;
    uint32_t references;
    uint32_t count;     /* of parts */
    uint64_t signature; /* a hash of what each rank had to send */
    loom_time stagger;
    bool was_contended;       /* on some link, by its own messages or by others */
    loom_sample_part parts[]; /* in the order of their ends */
} loom_sample;

/* It has one reference, and room for `ranks` parts. */
loom_sample *loom_sample_new(const loom_host *host, uint32_t ranks);
static inline loom_sample *loom_sample_ref(loom_sample *self) {
    self->references++;
    return self;
}
void loom_sample_unref(loom_sample *self);
/* Once it has all its parts, with their ends counted from `since`. */
loom_tally_times loom_sample_close(loom_sample *self, const loom_host *host, loom_time since);

static inline bool loom_sample_may_start(const loom_sample *self, const loom_host *host) {
    return !self->network->has_idle_links || self->network->has_idle_links(host, self->tally);
}

static inline loom_time loom_sample_span(const loom_sample *self) {
    return self->parts[self->count - 1].end;
}

enum { LOOM_MOST_SAMPLES = 16 };

/* Patterns of different venues are *alike* if their exchanges have the same size and ranks, and
 * take about as long. Each has its own paths, and so its own samples, but they vouch for each
 * other. All zero is a new likeness. */
typedef struct {
    uint32_t agreements; /* as a pattern's, over all that are alike */
} loom_likeness;

/* All zero is a pattern that knows nothing. */
typedef struct {
    loom_time calm_since; /* of the fabric, when its samples were taken */
    uint32_t agreements;  /* samples in a row that those before them foretold */
    uint32_t reuses_left; /* until a round is simulated again */
    loom_time longest;    /* that a sampled round took, from its first rank's joining */
    uint32_t count;       /* of samples */
    loom_sample *samples[LOOM_MOST_SAMPLES];
} loom_pattern;

/* Forgets all. */
void loom_pattern_clear(loom_pattern *self);
/* The same for samples that take about as long. */
uint64_t loom_sample_length_class(const loom_sample *self);
/* Takes the caller's reference, and decides how many rounds may now be reused. */
void loom_pattern_learn(loom_pattern *self, loom_sample *sample, loom_likeness *likeness);
/* Returns the sample for a round that is being reused, or NULL. If none fits well, the next round
 * is simulated. */
loom_sample *loom_pattern_recall(loom_pattern *self, uint64_t signature, loom_time stagger);
