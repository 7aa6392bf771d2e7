/* Keeps a pattern's samples, and checks each new one against them. */
#include "workloads/tasks/samples.h"

#include <math.h>
#include <stdlib.h>

enum {
    LEAST_AGREEMENTS = 2, /* before anything is reused */
    MOST_AGREEMENTS = 6,
};

loom_sample *loom_sample_new(const loom_host *host, uint32_t ranks) {
    loom_sample *self = g_malloc(sizeof *self + ranks * sizeof *self->parts);
    const loom_replay_ops *network = host->network.replays;
    *self = (loom_sample){.network = network, .tally = network->open(host), .references = 1};
    return self;
}

void loom_sample_unref(loom_sample *self) {
    if (--self->references > 0)
        return;
    self->network->free(self->tally);
    g_free(self);
}

/* A part that ended while the network was busy was held up in proportion, and one that ended later
 * by all of the delay. */
loom_tally_times loom_sample_close(loom_sample *self, const loom_host *host, loom_time since) {
    loom_tally_times times = self->network->close(host, self->tally, since);
    for (loom_sample_part *part = self->parts; part < self->parts + self->count; part++)
        part->end = part->end >= times.taken
                        ? part->end - times.taken + times.alone
                        : (loom_time)((__int128_t)part->end * times.alone / times.taken);
    self->was_contended = times.is_contended;
    return times;
}

void loom_pattern_clear(loom_pattern *self) {
    for (uint32_t i = 0; i < self->count; i++)
        loom_sample_unref(self->samples[i]);
    *self = (loom_pattern){0};
}

static loom_time distance(const loom_sample *sample, loom_time stagger) {
    return llabs(sample->stagger - stagger);
}

static loom_time tolerance_of(const loom_sample *sample) {
    return llround(LOOM_REUSE_TOLERANCE * (double)loom_sample_span(sample));
}

/* Returns the place of the sample whose stagger is nearest, or else `count`. The latest wins a tie.
 */
static uint32_t find_nearest(const loom_pattern *self, uint64_t signature, loom_time stagger) {
    uint32_t best = self->count;
    for (uint32_t i = 0; i < self->count; i++)
        if (self->samples[i]->signature == signature &&
            (best == self->count ||
             distance(self->samples[i], stagger) <= distance(self->samples[best], stagger)))
            best = i;
    return best;
}

static void drop(loom_pattern *self, uint32_t place) {
    loom_sample_unref(self->samples[place]);
    for (self->count--; place < self->count; place++)
        self->samples[place] = self->samples[place + 1];
}

uint64_t loom_sample_length_class(const loom_sample *self) {
    return (uint64_t)(log((double)MAX(loom_sample_span(self), 1)) / (2 * LOOM_REUSE_TOLERANCE));
}

/* Those that are alike can double a pattern's own agreements, but stand in for none. */
static uint32_t reuses_earned(const loom_pattern *self, const loom_likeness *likeness) {
    uint32_t agreements = CLAMP(likeness->agreements, self->agreements, 2 * self->agreements);
    return agreements < LEAST_AGREEMENTS
               ? 0
               : LOOM_FIRST_REUSES *
                     (uint32_t)pow(LOOM_REUSE_GROWTH, agreements - LEAST_AGREEMENTS);
}

void loom_pattern_learn(loom_pattern *self, loom_sample *sample, loom_likeness *likeness) {
    uint32_t place = find_nearest(self, sample->signature, sample->stagger);
    const loom_sample *like = place < self->count ? self->samples[place] : NULL;
    loom_time tolerance = tolerance_of(sample);
    bool is_near = like && distance(like, sample->stagger) <= tolerance;
    if (like && llabs(loom_sample_span(like) - loom_sample_span(sample)) <= tolerance) {
        self->agreements = MIN(self->agreements + 1, MOST_AGREEMENTS);
        likeness->agreements = MIN(likeness->agreements + 1, MOST_AGREEMENTS);
    } else if (is_near || self->count == LOOM_MOST_SAMPLES) { /* or else it is only something new */
        self->agreements = likeness->agreements = 0;
    }
    if (self->count == LOOM_MOST_SAMPLES || (like && like->stagger == sample->stagger))
        drop(self, like ? place : 0);
    self->samples[self->count++] = sample;
    self->reuses_left = reuses_earned(self, likeness);
}

loom_sample *loom_pattern_recall(loom_pattern *self, uint64_t signature, loom_time stagger) {
    uint32_t place = find_nearest(self, signature, stagger);
    loom_sample *sample = place < self->count ? self->samples[place] : NULL;
    if (!sample || distance(sample, stagger) > tolerance_of(sample))
        self->reuses_left = 0;
    return sample;
}
