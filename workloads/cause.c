#include "workloads/cause.h"

void loom_cause_begin(loom_cause *cause, const loom_trail *trail, loom_time now) {
    cause->first = (loom_note){.since = now, .trail = *trail};
    cause->note = &cause->first;
}

void loom_cause_clear(loom_cause *cause) {
    while (cause->note && cause->note != &cause->first) {
        loom_note *older = cause->note->older;
        g_free(cause->note);
        cause->note = older;
    }
}

static loom_note *renew(loom_cause *cause) {
    loom_note *note = g_memdup2(cause->note, sizeof *note);
    note->older = cause->note;
    return cause->note = note;
}

/* Only a clear difference is worth a new note. Until one is late, the farthest gets the blame. */
static void consider(loom_cause *cause, loom_time lateness, uint8_t tier) {
    bool is_farther = cause->note->lateness == 0 && tier > cause->note->tier;
    if (lateness - lateness / 8 <= cause->note->lateness && !is_farther)
        return;
    renew(cause)->lateness = MAX(lateness, 0);
    cause->note->tier = tier;
}

void loom_cause_hear(loom_cause *cause, const loom_note *other) {
    if (other->since > cause->note->since) {
        renew(cause)->since = other->since;
        cause->note->trail = other->trail;
    }
    consider(cause, other->lateness, other->tier);
}

void loom_cause_received(loom_cause *cause, const loom_message *message) {
    loom_cause_hear(cause, message->note);
    consider(cause, 0, message->tier);
}

void loom_cause_acknowledged(loom_cause *cause, const loom_message *message) {
    consider(cause, message->lateness, message->tier);
}

loom_trail loom_cause_conclude(const loom_cause *cause, loom_use use, loom_passage passage) {
    loom_trail trail = cause->note->trail;
    loom_time elapsed = passage.end - cause->note->since, exposed = elapsed - passage.hidden;
    loom_time held = CLAMP(elapsed - passage.ideal, 0, exposed), paused = MIN(passage.paused, held);
    trail.compute += passage.hidden;
    trail.communication[use][LOOM_ON_WIRE] += exposed - held;
    trail.communication[use][LOOM_IN_PAUSE] += paused;
    trail.communication[use][LOOM_IN_QUEUE] += held - paused;
    trail.held_up[cause->note->tier] += held;
    return trail;
}
