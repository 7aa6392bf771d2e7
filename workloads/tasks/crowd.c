/* Measures a job's crowd, and begins and ends its spells. */
#include "workloads/tasks/crowd.h"

#include <math.h>

/* Company agrees if it differs by no more than this share. */
#define COMPANY_TOLERANCE 0.1

enum { LEAST_CHECKS = 2, MOST_SPELLS = 4 };

void loom_precedent_clear(loom_precedent *self) {
    g_clear_pointer(&self->sample, loom_sample_unref);
}

static void measure_afresh(loom_crowd *self, loom_time since) {
    self->measured_since = since;
    self->time = self->error = 0;
    self->has_contention = false;
}

void loom_crowd_upset(loom_crowd *self, loom_time now) {
    self->spell_ends = MIN(self->spell_ends, now);
    self->spells = 0;
    measure_afresh(self, now);
}

static bool is_trusted(const loom_crowd *self, const loom_precedent *precedent) {
    return precedent->sample && precedent->began >= self->trusted_since;
}

bool loom_crowd_replays(loom_crowd *self, const loom_precedent *precedent, loom_calm calm,
                        loom_time now) {
    if (now >= self->spell_ends)
        return false;
    if (is_trusted(self, precedent) && calm.since <= self->trusted_since &&
        (calm.until - now) / LOOM_SPANS_BEFORE_FAULT > loom_sample_span(precedent->sample))
        return true;
    loom_crowd_upset(self, now);
    return false;
}

static void sum_up(loom_crowd *self, loom_time now) {
    self->round_time += self->running * (double)(now - self->summed_at);
    self->summed_at = now;
}

loom_crowd_member loom_crowd_enter(loom_crowd *self, const loom_precedent *precedent,
                                   loom_time now) {
    sum_up(self, now);
    self->running++;
    self->unforeseen += !precedent->sample;
    return (loom_crowd_member){now, self->round_time, !precedent->sample};
}

double loom_crowd_leave(loom_crowd *self, loom_crowd_member member, loom_time now) {
    sum_up(self, now);
    self->running--;
    self->unforeseen -= member.is_unforeseen;
    return now > member.began
               ? (self->round_time - member.round_time) / (double)(now - member.began)
               : 1;
}

void loom_crowd_end_replay(loom_crowd *self, loom_crowd_member member, double expected_company,
                           loom_time now) {
    if (fabs(loom_crowd_leave(self, member, now) / expected_company - 1) > COMPANY_TOLERANCE)
        loom_crowd_upset(self, now);
}

/* One pattern has come round often enough. The spell is as many of its periods as a pattern would
 * earn by itself. */
static void judge(loom_crowd *self, loom_time now) {
    if (self->error > LOOM_REUSE_TOLERANCE * self->time || !self->has_contention) {
        loom_crowd_upset(self, now);
        return;
    }
    double periods = LOOM_FIRST_REUSES * pow(LOOM_REUSE_GROWTH, self->spells);
    double period = (double)(now - self->measured_since) / LEAST_CHECKS;
    self->trusted_since = self->measured_since;
    self->spell_ends = now + (loom_time)fmin(periods * period, LOOM_HORIZON);
    self->spells = MIN(self->spells + 1, MOST_SPELLS);
    measure_afresh(self, now);
}

static bool has_met_replay(const loom_crowd *self, loom_crowd_member member) {
    return member.began < self->replayed_until;
}

void loom_crowd_end_simulation(loom_crowd *self, loom_crowd_member member,
                               loom_precedent *precedent, loom_sample *sample, loom_time now) {
    double company = loom_crowd_leave(self, member, now);
    if (has_met_replay(self, member) || now < self->spell_ends) {
        measure_afresh(self, now);
        return;
    }
    loom_sample *before = precedent->sample;
    precedent->sample = sample ? loom_sample_ref(sample) : NULL;
    precedent->began = member.began;
    precedent->company = company;
    if (before && sample) {
        if (self->time == 0) /* a spell may have gone before */
            self->measured_since = member.began;
        self->time += (double)loom_sample_span(sample);
        self->error += fabs((double)(loom_sample_span(sample) - loom_sample_span(before)));
        self->has_contention |= sample->was_contended;
        precedent->checks =
            precedent->measured_since == self->measured_since ? precedent->checks + 1 : 1;
        precedent->measured_since = self->measured_since;
        if (precedent->checks >= LEAST_CHECKS && self->unforeseen == 0)
            judge(self, now);
    } else {
        loom_crowd_upset(self, now);
    }
    g_clear_pointer(&before, loom_sample_unref);
}

loom_time loom_crowd_least_end(const loom_crowd *self, loom_crowd_member member,
                               const loom_precedent *precedent, uint32_t place) {
    if (!has_met_replay(self, member) || !is_trusted(self, precedent))
        return 0;
    const loom_sample_part *part = precedent->sample->parts;
    while (part->place != place)
        part++;
    return member.began + part->end;
}
