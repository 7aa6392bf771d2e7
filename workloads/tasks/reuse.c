/* Gathers the ranks of each round of an exchange, and has it simulated or replayed. */
#include "workloads/tasks/reuse.h"

#include "workloads/collectives/nccl/nccl.h"
#include "workloads/tasks/crowd.h"

#include <math.h>

/* A replay in a crowd may have a stagger that differs by this share of its span. */
#define STAGGER_TOLERANCE 0.1

typedef struct {
    loom_pattern alone;
    loom_precedent in_crowd;
} pattern_state;

typedef struct {
    struct loom_round *oldest; /* of those that some rank has yet to join */
    struct loom_round *newest;
    uint64_t highest;     /* no round's number has been higher */
    uint64_t postings[2]; /* receives and sends so far */
    uint32_t held;        /* rounds in that list which are to be reused */
    uint32_t running;     /* rounds that all have joined, and that have not ended */
    uint64_t latest_size; /* a hash; its pattern saves a look-up */
    pattern_state *latest_pattern;
} venue;

typedef struct loom_round {
    loom_replay replay;
    struct loom_round *next; /* at its venue, or among the spare ones */
    loom_reuse *reuse;
    venue *venue;
    loom_pattern *pattern;
    loom_precedent *precedent;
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
    loom_activity **members; /* by place, if it is held */
    loom_path_tracker path;  /* of the last to join, if it is replayed */
} round_state;

struct loom_reuse {
    loom_id_map venues;
    loom_id_map patterns;
    loom_id_map likenesses;
    GPtrArray *rounds; /* owns them all */
    round_state *spare;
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

bool loom_reuse_takes(const loom_reuse *self, const loom_activity *activity) {
    const loom_job *job = activity->rank->job;
    return loom_reuse_covers(job, activity->task->op) ||
           (self->has_crowd && loom_reuse_covers_in_crowd(job, activity->task->op) &&
            (loom_activity_group(activity)->hosts->count > 1 || !job->settings.nvlink));
}

static void free_round(void *data) {
    round_state *round = data;
    g_clear_pointer(&round->sample, loom_sample_unref);
    g_free(round->members);
    g_free(round);
}

static void free_pattern(void *data) {
    pattern_state *pattern = data;
    loom_pattern_clear(&pattern->alone);
    loom_precedent_clear(&pattern->in_crowd);
    g_free(pattern);
}

loom_reuse *loom_reuse_new(bool has_crowd) {
    loom_reuse *self = g_new0(loom_reuse, 1);
    self->has_crowd = has_crowd;
    self->rounds = g_ptr_array_new_with_free_func(free_round);
    return self;
}

void loom_reuse_free(loom_reuse *self) {
    g_ptr_array_unref(self->rounds);
    loom_id_map_clear(&self->venues, g_free);
    loom_id_map_clear(&self->patterns, free_pattern);
    loom_id_map_clear(&self->likenesses, g_free);
    g_free(self);
}

static void *find_or_make(loom_id_map *map, uint64_t key, size_t bytes) {
    void *found = loom_id_map_get(map, key);
    if (!found)
        loom_id_map_set(map, key, found = g_malloc0(bytes));
    return found;
}

static uint32_t peer_of(const loom_activity *activity) {
    return g_array_index(loom_activity_group(activity)->ranks, uint32_t, activity->task->peer);
}

/* A sender has place 0, and its receiver 1. */
static uint32_t place_of(const loom_activity *activity) {
    if (!loom_task_is_collective(activity->task))
        return activity->task->op == LOOM_OP_RECV;
    return (uint32_t)loom_rank_group_place(loom_activity_group(activity), activity->rank->number);
}

static uint64_t venue_key(const loom_activity *activity) {
    const loom_task *task = activity->task;
    uint64_t own = activity->rank->number;
    if (loom_task_is_collective(task))
        return activity->group;
    uint64_t peer = peer_of(activity);
    return loom_hash(loom_mix(task->op == LOOM_OP_SEND ? own << 32 | peer : peer << 32 | own),
                     task->tag);
}

/* A hash of what the rank has to send. */
static uint64_t size_of(const loom_task *task) {
    if (!loom_task_is_collective(task))
        return task->bytes;
    uint64_t skew = (uint64_t)(task->skew.factor * 0x1p24) << 1 | task->skew.returns;
    return loom_hash(loom_hash(loom_mix(task->bytes), skew << 8 | task->op),
                     (uintptr_t)task->traffic);
}

static pattern_state *pattern_for(loom_reuse *self, venue *at, const loom_activity *activity) {
    uint64_t size = size_of(activity->task);
    if (!at->latest_pattern || at->latest_size != size)
        at->latest_pattern = find_or_make(
            &self->patterns, loom_hash(loom_mix(venue_key(activity)), size), sizeof(pattern_state));
    at->latest_size = size;
    return at->latest_pattern;
}

/* Drops the pattern's samples if a fault has acted since. Returns the time until the next acts. */
static loom_time heed_faults(loom_pattern *pattern, const loom_host *host) {
    loom_calm calm = host->network.calm(host);
    if (pattern->calm_since != calm.since)
        loom_pattern_clear(pattern);
    pattern->calm_since = calm.since;
    return calm.until - host->node.now;
}

static round_state *take_round(loom_reuse *self, uint32_t ranks) {
    round_state *round = self->spare;
    if (round)
        self->spare = round->next;
    else
        g_ptr_array_add(self->rounds, round = g_new0(round_state, 1));
    if (round->room < ranks)
        round->members = g_renew(loom_activity *, round->members, round->room = ranks);
    round->reuse = self;
    round->next = NULL;
    round->ranks = ranks;
    round->joined = round->ended = 0;
    round->lateness = 0;
    round->signature = 0;
    return round;
}

static void release(round_state *round) {
    round->venue->running--;
    g_clear_pointer(&round->sample, loom_sample_unref);
    round->next = round->reuse->spare;
    round->reuse->spare = round;
}

/* A send that follows a held one is held too, so that the library pairs them off in order. */
static round_state *open_round(loom_reuse *self, venue *at, const loom_activity *first) {
    const loom_host *host = first->rank->client.host;
    bool is_collective = loom_task_is_collective(first->task);
    round_state *round =
        take_round(self, is_collective ? loom_activity_group(first)->ranks->len : 2);
    pattern_state *both = pattern_for(self, at, first);
    loom_pattern *pattern = round->pattern = &both->alone;
    round->precedent = &both->in_crowd;
    round->company = 0;
    if (self->has_crowd && loom_crowd_replays(&self->crowd, round->precedent,
                                              host->network.calm(host), host->node.now)) {
        round->sample = loom_sample_ref(round->precedent->sample);
        round->company = round->precedent->company;
    }
    loom_time calm_for = heed_faults(pattern, host);
    /* The venue's own rounds will have ended by the time that this one starts. */
    bool may_reuse = !round->sample && pattern->reuses_left > 0 &&
                     calm_for / LOOM_SPANS_BEFORE_FAULT > pattern->longest &&
                     (at->running > 0 || loom_sample_may_start(pattern->samples[0], host));
    round->venue = at;
    pattern->reuses_left -= may_reuse;
    round->is_held = round->sample || may_reuse || (at->held > 0 && !is_collective);
    if (!round->is_held)
        round->sample = loom_sample_new(host, round->ranks);
    round->first_joined = host->node.now;
    at->held += round->is_held;
    *(at->oldest ? &at->newest->next : &at->oldest) = round;
    return at->newest = round;
}

static round_state *round_for(loom_reuse *self, venue *at, const loom_activity *activity) {
    uint64_t number = loom_task_is_collective(activity->task)
                          ? loom_activity_tag(activity).context
                          : ++at->postings[activity->task->op == LOOM_OP_SEND];
    round_state *round = number > at->highest ? NULL : at->oldest;
    while (round && round->number != number)
        round = round->next;
    round = round ? round : open_round(self, at, activity);
    round->number = number;
    at->highest = MAX(at->highest, number);
    return round;
}

static void leave_venue(venue *at, round_state *round) {
    round_state *before = NULL;
    for (round_state *own = at->oldest; own != round; own = own->next)
        before = own;
    *(before ? &before->next : &at->oldest) = round->next;
    at->newest = at->newest == round ? before : at->newest;
    at->held -= round->is_held;
    at->running++;
}

/* Nothing moves before both a send and its receive are there, so all that matters of those is
 * which came last. */
static loom_time stagger_of(const round_state *round, const loom_activity *last) {
    if (!loom_task_is_collective(last->task))
        return place_of(last);
    return round->last_joined - round->first_joined - (loom_time)(round->lateness / round->ranks);
}

static bool end_part(loom_replay *replay, loom_time now) {
    round_state *round = (round_state *)replay;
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
            round->pattern->agreements = round->pattern->reuses_left = 0;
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

static void replay(round_state *round, const loom_activity *last) {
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
static bool simulate_late(round_state *round, loom_activity *last) {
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

static bool start_in_crowd(round_state *round, loom_activity *last) {
    loom_crowd *crowd = &round->reuse->crowd;
    const loom_sample *sample = round->sample;
    loom_time span = loom_sample_span(sample), now = round->last_joined;
    const loom_host *host = last->rank->client.host;
    loom_calm calm = host->network.calm(host);
    if (sample->signature != round->signature || calm.since > round->first_joined ||
        calm.until - now < span)
        return simulate_late(round, last);
    if (fabs((double)(stagger_of(round, last) - sample->stagger)) >
        STAGGER_TOLERANCE * (double)span)
        loom_crowd_upset(crowd, now);
    crowd->replayed_until = MAX(crowd->replayed_until, now + span);
    replay(round, last);
    return false;
}

static bool start_held(round_state *round, loom_activity *last) {
    if (round->sample)
        return start_in_crowd(round, last);
    loom_time calm_for = heed_faults(round->pattern, last->rank->client.host);
    loom_sample *sample =
        loom_pattern_recall(round->pattern, round->signature, stagger_of(round, last));
    if (!sample || calm_for / LOOM_SPANS_BEFORE_FAULT <= loom_sample_span(sample) ||
        !loom_sample_may_start(sample, last->rank->client.host)) {
        round->pattern->reuses_left = 0;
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
        g_string_append_printf(text, "waits for rank %u", peer_of(activity));
}

const loom_library_ops loom_held_library = {.explain = explain};

bool loom_reuse_start(loom_reuse *self, loom_activity *activity) {
    venue *at = find_or_make(&self->venues, venue_key(activity), sizeof(venue));
    round_state *round = round_for(self, at, activity);
    uint32_t place = place_of(activity);
    round->last_joined = loom_rank_now(activity->rank);
    round->lateness += (double)(round->last_joined - round->first_joined);
    round->signature += loom_hash(loom_mix(size_of(activity->task)), place);
    bool is_last = ++round->joined == round->ranks;
    if (is_last) {
        leave_venue(at, round);
        round->member = loom_crowd_enter(&self->crowd, round->precedent, round->last_joined);
    }
    if (round->is_held) {
        round->members[place] = activity;
        activity->library = &loom_held_library;
        return is_last && start_held(round, activity);
    }
    if (is_last) {
        round->sample->signature = round->signature;
        round->sample->stagger = stagger_of(round, activity);
    }
    activity->round = round;
    activity->tally = round->sample->tally;
    activity->nvlink_bytes = 0;
    if (!activity->library->start(activity))
        return false;
    loom_reuse_note_end(activity, &activity->path, 0, 0);
    return true;
}

/* A round is no sample if a fault acted during it, or if it ended for a rank before all had joined.
 * It may also have left congestion behind, so the next one is simulated too. */
static void conclude(round_state *round, const loom_activity *last) {
    const loom_host *host = last->rank->client.host;
    loom_reuse *self = round->reuse;
    loom_pattern *pattern = round->pattern;
    heed_faults(pattern, host);
    bool is_whole =
        round->first_joined >= pattern->calm_since && round->sample->count == round->ranks;
    loom_tally_times times = is_whole ? loom_sample_close(round->sample, host, round->last_joined)
                                      : (loom_tally_times){0};
    is_whole &= !times.has_packets;
    if (self->has_crowd)
        loom_crowd_end_simulation(&self->crowd, round->member, round->precedent,
                                  is_whole && !times.is_unsettled ? round->sample : NULL,
                                  host->node.now);
    else
        loom_crowd_leave(&self->crowd, round->member, host->node.now);
    if (is_whole && !times.is_crowded && loom_reuse_covers(last->rank->job, last->task->op)) {
        pattern->longest = MAX(pattern->longest, host->node.now - round->first_joined);
        uint64_t key = loom_hash(round->signature, loom_sample_length_class(round->sample));
        loom_likeness *likeness = find_or_make(&self->likenesses, key, sizeof *likeness);
        loom_pattern_learn(pattern, g_steal_pointer(&round->sample), likeness);
    } else {
        pattern->reuses_left = 0;
    }
    release(round);
}

loom_time loom_reuse_note_end(loom_activity *activity, const loom_path_tracker *path,
                              loom_time ideal, loom_time paused) {
    round_state *round = g_steal_pointer(&activity->round);
    activity->tally = NULL;
    loom_time least = round->joined == round->ranks
                          ? loom_crowd_least_end(&round->reuse->crowd, round->member,
                                                 round->precedent, place_of(activity))
                          : 0;
    if (round->joined == round->ranks)
        round->sample->parts[round->sample->count++] =
            (loom_sample_part){.place = place_of(activity),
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
