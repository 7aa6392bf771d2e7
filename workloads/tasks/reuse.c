/* Has each round of an exchange simulated or replayed, and learns from those simulated. */
#include "workloads/tasks/reuse.h"

#include "workloads/collectives/msccl/msccl.h"
#include "workloads/collectives/nccl/nccl.h"
#include "workloads/tasks/rounds.h"

#include <math.h>

/* A replay in a crowd may have a stagger that differs by this share of its span. */
#define STAGGER_TOLERANCE 0.1

/* Samples cost time. After this many useless ones in a row, ever fewer rounds are sampled. */
enum { FAILURES_BEFORE_REST = 3, MOST_FAILURES = FAILURES_BEFORE_REST + 3 };

struct loom_reuse {
    loom_rounds rounds;
    loom_id_map likenesses;
    bool has_crowd;
    loom_crowd crowd;
};

/* The plain library's sends wait for no receive, and its other schedules have steps. Sends seldom
 * have their links to themselves. */
bool loom_reuse_covers(const loom_job *job, loom_op op) {
    const loom_program *program = job->plan.program;
    if (op == LOOM_OP_SEND || op == LOOM_OP_RECV || op == LOOM_OP_SEND_RECV)
        return loom_uses_nccl(program) && !job->network.replays->has_idle_links;
    return op == LOOM_OP_ALL_TO_ALL && loom_program_schedule(program, op) == &loom_direct;
}

bool loom_reuse_covers_in_crowd(const loom_job *job, loom_op op) {
    return loom_uses_nccl(job->plan.program) && job->network.replays->has_idle_links &&
           (op == LOOM_OP_ALL_REDUCE || op == LOOM_OP_ALL_GATHER || op == LOOM_OP_REDUCE_SCATTER);
}

/* A replay knows nothing of the waits between the steps of a user's schedule. */
bool loom_reuse_takes(const loom_reuse *self, const loom_activity *activity) {
    const loom_job *job = activity->rank->job;
    if (loom_msccl_for(job->plan.program, loom_activity_group(activity)->ranks->len,
                       activity->task))
        return false;
    return loom_reuse_covers(job, activity->task->op) ||
           (self->has_crowd && loom_reuse_covers_in_crowd(job, activity->task->op) &&
            (loom_activity_group(activity)->hosts->count > 1 || !job->settings.nvlink));
}

loom_reuse *loom_reuse_new(bool has_crowd) {
    loom_reuse *self = g_new0(loom_reuse, 1);
    self->has_crowd = has_crowd;
    loom_rounds_init(&self->rounds);
    return self;
}

void loom_reuse_free(loom_reuse *self) {
    loom_rounds_clear(&self->rounds);
    loom_id_map_clear(&self->likenesses, g_free);
    g_free(self);
}

/* Drops the pattern's samples if a fault has acted since. Returns the time until the next acts. */
static loom_time heed_faults(loom_pattern *pattern, const loom_host *host) {
    loom_calm calm = host->network.calm(host);
    if (pattern->calm_since != calm.since)
        loom_pattern_clear(pattern);
    pattern->calm_since = calm.since;
    return calm.until - host->node.now;
}

/* A send that follows a held one is held too, so that the library pairs them off in order. */
static void decide(loom_reuse *self, loom_round *round, const loom_activity *first) {
    const loom_host *host = first->rank->client.host;
    const loom_venue *at = round->venue;
    loom_pattern *pattern = &round->history->alone;
    round->reuse = self;
    round->company = 0;
    if (self->has_crowd && loom_crowd_replays(&self->crowd, &round->history->in_crowd,
                                              host->network.calm(host), host->node.now)) {
        round->sample = loom_sample_ref(round->history->in_crowd.sample);
        round->company = round->history->in_crowd.company;
    }
    loom_time calm_for = heed_faults(pattern, host);
    /* The venue's own rounds will have ended by the time that this one starts. */
    bool may_reuse = !round->sample && pattern->reuses_left > 0 &&
                     calm_for / LOOM_SPANS_BEFORE_FAULT > pattern->longest &&
                     (at->running > 0 || loom_sample_may_start(pattern->samples[0], host));
    pattern->reuses_left -= may_reuse;
    round->is_held =
        round->sample || may_reuse || (at->held > 0 && !loom_task_is_collective(first->task));
    if (round->is_held)
        return;
    if (round->history->rests > 0)
        round->history->rests--;
    else
        round->sample = loom_sample_new(host, round->ranks);
}

static void release(loom_round *round) {
    loom_rounds_release(&round->reuse->rounds, round);
}

static bool end_part(loom_replay *replay, loom_time now) {
    loom_round *round = (loom_round *)replay;
    const loom_sample_part *part = &round->sample->parts[round->ended++];
    loom_activity *activity = round->members[part->place];
    loom_host *host = activity->rank->client.host;
    round->path.first.tier = part->tier;
    round->path.first.lateness = part->lateness;
    round->path.first.throttled = part->throttled;
    round->path.first.queued = part->queued;
    activity->last_peer = part->last_peer;
    activity->rank->row.reused_bytes += part->place == 0 ? round->sample->tally->bytes : 0;
    loom_node_enter(&host->node, now);
    loom_host_expect_progress(host, now);
    loom_rank_finish(activity, &round->path, part->ideal, part->paused);
    loom_node_leave(&host->node);
    if (round->ended == round->ranks) {
        if (replay->was_disturbed)
            round->history->alone.agreements = round->history->alone.reuses_left = 0;
        if (replay->has_same_company)
            loom_crowd_end_replay(&round->reuse->crowd, round->member, round->company, now);
        else
            loom_crowd_leave(&round->reuse->crowd, round->member, now);
        release(round);
        return false;
    }
    replay->mark = part[1].end;
    return true;
}

/* So that a collective beside it feels it. Nobody waits for this message. */
static void load_nvlink(const loom_activity *activity, uint64_t bytes, loom_time now) {
    loom_rank *rank = activity->rank;
    if (bytes == 0 || rank->in_collectives == loom_task_is_collective(activity->task))
        return;
    loom_message message = loom_job_message(rank->job, rank->number, rank->number);
    message.flags = LOOM_MESSAGE_UNRECORDED | LOOM_MESSAGE_STEADY_PATH;
    message.bytes = bytes;
    loom_node_enter(&rank->client.host->node, now);
    loom_client_post(&rank->client, &message);
    loom_node_leave(&rank->client.host->node);
}

static void replay(loom_round *round, const loom_activity *last) {
    const loom_sample *sample = round->sample;
    loom_path_begin(&round->path, &last->path.first.breakdown, round->last_joined);
    for (const loom_sample_part *part = sample->parts; part < sample->parts + sample->count; part++)
        load_nvlink(round->members[part->place], part->nvlink_bytes, round->last_joined);
    round->replay = (loom_replay){
        .mark = sample->parts[0].end, .reached = end_part, .has_same_company = round->company > 0};
    sample->network->replay(last->rank->client.host, sample->tally, &round->replay);
}

/* No sample will do after all. The ranks that came early start late, so it is no sample either.
 * Returns whether the last rank is done already. */
static bool simulate_late(loom_round *round, loom_activity *last) {
    bool is_done = false;
    loom_crowd_leave(&round->reuse->crowd, round->member, round->last_joined);
    loom_crowd_upset(&round->reuse->crowd, round->last_joined);
    for (uint32_t i = 0; i < round->ranks; i++) {
        loom_activity *activity = round->members[i];
        loom_node *node = &activity->rank->client.host->node;
        loom_node_enter(node, round->last_joined);
        activity->library = activity->rank->library;
        if (activity == last)
            is_done = activity->library->start(activity);
        else if (activity->library->start(activity))
            loom_rank_finish(activity, &activity->path, 0, 0);
        loom_node_leave(node);
    }
    release(round);
    return is_done;
}

static bool start_in_crowd(loom_round *round, loom_activity *last) {
    loom_crowd *crowd = &round->reuse->crowd;
    const loom_sample *sample = round->sample;
    loom_time span = loom_sample_span(sample), now = round->last_joined;
    const loom_host *host = last->rank->client.host;
    loom_calm calm = host->network.calm(host);
    if (sample->signature != round->signature || calm.since > round->first_joined ||
        calm.until - now < span)
        return simulate_late(round, last);
    if (fabs((double)(loom_round_stagger(round, last) - sample->stagger)) >
        STAGGER_TOLERANCE * (double)span)
        loom_crowd_upset(crowd, now);
    crowd->replayed_until = MAX(crowd->replayed_until, now + span);
    replay(round, last);
    return false;
}

static bool start_held(loom_round *round, loom_activity *last) {
    if (round->sample)
        return start_in_crowd(round, last);
    loom_time calm_for = heed_faults(&round->history->alone, last->rank->client.host);
    loom_sample *sample = loom_pattern_recall(&round->history->alone, round->signature,
                                              loom_round_stagger(round, last));
    if (!sample || calm_for / LOOM_SPANS_BEFORE_FAULT <= loom_sample_span(sample) ||
        !loom_sample_may_start(sample, last->rank->client.host)) {
        round->history->alone.reuses_left = 0;
        return simulate_late(round, last);
    }
    round->sample = loom_sample_ref(sample);
    replay(round, last);
    return false;
}

static void explain(const loom_activity *activity, GString *text) {
    if (loom_task_is_collective(activity->task))
        g_string_append(text, "waits for the rest of its group");
    else
        g_string_append_printf(text, "waits for rank %u", loom_activity_peer(activity));
}

const loom_library_ops loom_held_library = {.explain = explain};

bool loom_reuse_start(loom_reuse *self, loom_activity *activity) {
    loom_round *round = loom_rounds_find(&self->rounds, activity);
    if (round->joined == 0)
        decide(self, round, activity);
    bool is_last = loom_round_join(round, activity);
    if (is_last)
        round->member =
            loom_crowd_enter(&self->crowd, &round->history->in_crowd, round->last_joined);
    if (round->is_held) {
        activity->library = &loom_held_library;
        return is_last && start_held(round, activity);
    }
    if (is_last && round->sample) {
        round->sample->signature = round->signature;
        round->sample->stagger = loom_round_stagger(round, activity);
    }
    activity->round = round;
    activity->tally = round->sample ? round->sample->tally : NULL;
    activity->nvlink_bytes = 0;
    if (!activity->library->start(activity))
        return false;
    loom_reuse_note_end(activity, &activity->path, 0, 0);
    return true;
}

static void note_worth(loom_history *history, bool was_useful) {
    history->failures = was_useful ? 0 : MIN(history->failures + 1, MOST_FAILURES);
    history->rests = history->failures < FAILURES_BEFORE_REST
                         ? 0
                         : (2U << (history->failures - FAILURES_BEFORE_REST)) - 1;
}

/* A round is no sample if a fault acted during it, or if it ended for a rank before all had joined.
 * Nor is it if congestion controls would drift too far by the job's end. It may also have left
 * congestion behind, so the next one is simulated too. */
static void conclude(loom_round *round, const loom_activity *last) {
    const loom_host *host = last->rank->client.host;
    loom_reuse *self = round->reuse;
    loom_pattern *pattern = &round->history->alone;
    heed_faults(pattern, host);
    bool is_whole = round->sample && round->first_joined >= pattern->calm_since &&
                    round->sample->count == round->ranks;
    loom_tally_times times = is_whole ? loom_sample_close(round->sample, host, round->last_joined)
                                      : (loom_tally_times){0};
    is_whole &= !times.is_lossy &&
                (times.drift == 0 || times.drift * loom_rounds_to_come(round->venue, last) < 1);
    bool serves_crowd = is_whole && self->has_crowd;
    bool serves_alone =
        is_whole && !times.is_crowded && loom_reuse_covers(last->rank->job, last->task->op);
    if (round->sample)
        note_worth(round->history, serves_crowd || serves_alone);
    if (self->has_crowd)
        loom_crowd_end_simulation(&self->crowd, round->member, &round->history->in_crowd,
                                  serves_crowd ? round->sample : NULL, host->node.now);
    else
        loom_crowd_leave(&self->crowd, round->member, host->node.now);
    if (serves_alone) {
        pattern->longest = MAX(pattern->longest, host->node.now - round->first_joined);
        uint64_t key = loom_hash(round->signature, loom_sample_length_class(round->sample));
        loom_likeness *likeness = loom_id_map_get_or_zero(&self->likenesses, key, sizeof *likeness);
        loom_pattern_learn(pattern, g_steal_pointer(&round->sample), likeness);
    } else {
        pattern->reuses_left = 0;
    }
    release(round);
}

loom_time loom_reuse_note_end(loom_activity *activity, const loom_path_tracker *path,
                              loom_time ideal, loom_time paused) {
    loom_round *round = g_steal_pointer(&activity->round);
    activity->tally = NULL;
    loom_time least =
        round->joined == round->ranks
            ? loom_crowd_least_end(&round->reuse->crowd, round->member, &round->history->in_crowd,
                                   loom_activity_place(activity))
            : 0;
    if (round->joined == round->ranks && round->sample)
        round->sample->parts[round->sample->count++] =
            (loom_sample_part){.place = loom_activity_place(activity),
                               .tier = path->snapshot->tier,
                               .end = loom_rank_now(activity->rank) - round->last_joined,
                               .ideal = ideal,
                               .paused = paused,
                               .lateness = path->snapshot->lateness,
                               .throttled = path->snapshot->throttled,
                               .queued = path->snapshot->queued,
                               .last_peer = activity->last_peer,
                               .nvlink_bytes = activity->nvlink_bytes};
    if (++round->ended == round->ranks)
        conclude(round, activity);
    return least;
}
