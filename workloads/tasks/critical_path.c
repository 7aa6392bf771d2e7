/* Merges what messages tell of their delays, and divides a communication's time among the
 * causes. */
#include "workloads/tasks/critical_path.h"

#include <assert.h>

/* Field by field, as a compound literal would copy the large breakdown twice. */
void loom_path_begin(loom_path_tracker *path, const loom_breakdown *breakdown, loom_time now) {
    loom_path_snapshot *first = path->snapshot = &path->first;
    first->breakdown = *breakdown;
    first->since = now;
    first->lateness = first->recovery = first->recovered_at = first->throttled = first->queued = 0;
    first->tier = 0;
    first->older = NULL;
}

void loom_path_clear(loom_path_tracker *path) {
    while (path->snapshot && path->snapshot != &path->first) {
        loom_path_snapshot *older = path->snapshot->older;
        g_free(path->snapshot);
        path->snapshot = older;
    }
}

/* Returns a copy of the latest snapshot, which takes its place and may be changed. */
static loom_path_snapshot *renew(loom_path_tracker *path) {
    loom_path_snapshot *snapshot = g_memdup2(path->snapshot, sizeof *snapshot);
    snapshot->older = path->snapshot;
    return path->snapshot = snapshot;
}

/* Only a message that is later by an eighth is worth a new snapshot. Until any is late, the one
 * that went farthest gets the blame. */
static void consider(loom_path_tracker *path, loom_time lateness, uint8_t tier) {
    bool is_farther = path->snapshot->lateness == 0 && tier > path->snapshot->tier;
    if (lateness - lateness / 8 <= path->snapshot->lateness && !is_farther)
        return;
    renew(path)->lateness = MAX(lateness, 0);
    path->snapshot->tier = tier;
}

static void consider_congestion(loom_path_tracker *path, loom_time throttled, loom_time queued) {
    loom_time both = throttled + queued;
    if (both - both / 8 <= path->snapshot->throttled + path->snapshot->queued)
        return;
    renew(path)->throttled = throttled;
    path->snapshot->queued = queued;
}

static void consider_recovery(loom_path_tracker *path, loom_time recovery, loom_time recovered_at) {
    if (recovery <= path->snapshot->recovery)
        return;
    renew(path)->recovery = recovery;
    path->snapshot->recovered_at = MAX(path->snapshot->recovered_at, recovered_at);
}

static void consider_holdup(loom_path_tracker *path, loom_holdup holdup) {
    const loom_path_snapshot *snapshot = path->snapshot;
    loom_time uncounted = holdup.until - MAX(snapshot->recovered_at, snapshot->since);
    consider_recovery(path, snapshot->recovery + MIN(holdup.recovery, uncounted), holdup.until);
    /* A window stays shut for as long as a timeout lasts. */
    consider_congestion(path, MAX(holdup.throttled - holdup.recovery, 0), holdup.queued);
}

void loom_path_merge(loom_path_tracker *path, const loom_path_snapshot *other) {
    if (other->since > path->snapshot->since) {
        renew(path)->since = other->since;
        path->snapshot->breakdown = other->breakdown;
    }
    consider(path, other->lateness, other->tier);
    consider_recovery(path, other->recovery, other->recovered_at);
    consider_congestion(path, other->throttled, other->queued);
}

void loom_path_received(loom_path_tracker *path, const loom_message *message) {
    loom_path_merge(path, message->note);
    consider(path, 0, message->tier);
    consider_holdup(path, message->holdup);
}

void loom_path_acknowledged(loom_path_tracker *path, const loom_message *message) {
    consider(path, message->lateness, message->tier);
    consider_holdup(path, message->holdup);
}

/* What it took beyond its ideal goes to recovery and to pauses, as far as those were measured. The
 * rest is shared between rate cuts and queueing as the worst message's wait was. */
loom_breakdown loom_path_conclude(const loom_path_tracker *path, loom_use use,
                                  loom_communication_span span) {
    const loom_path_snapshot *snapshot = path->snapshot;
    assert(snapshot->since <= span.end);
    loom_breakdown breakdown = snapshot->breakdown;
    loom_time elapsed = span.end - snapshot->since, exposed = elapsed - span.hidden;
    loom_time held = CLAMP(elapsed - span.ideal, 0, exposed);
    loom_time recovery = MIN(snapshot->recovery, held), paused = MIN(span.paused, held - recovery);
    loom_time rest = held - recovery - paused;
    loom_time cut = (loom_time)((__int128_t)rest * snapshot->throttled /
                                MAX(snapshot->throttled + snapshot->queued, 1));
    breakdown.compute += span.hidden;
    breakdown.communication[use][LOOM_ON_WIRE] += exposed - held;
    breakdown.communication[use][LOOM_IN_RECOVERY] += recovery;
    breakdown.communication[use][LOOM_IN_PAUSE] += paused;
    breakdown.communication[use][LOOM_IN_RATE_CUT] += cut;
    breakdown.communication[use][LOOM_IN_QUEUE] += rest - cut;
    breakdown.held_up[snapshot->tier] += held - recovery;
    return breakdown;
}
