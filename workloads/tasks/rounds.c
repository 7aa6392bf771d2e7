/* Finds the venue and the round of each activity, and keeps rounds for use again. */
#include "workloads/tasks/rounds.h"

static void free_round(void *data) {
    loom_round *round = data;
    g_clear_pointer(&round->sample, loom_sample_unref);
    g_free(round->members);
    g_free(round);
}

static void free_history(void *data) {
    loom_history *history = data;
    loom_pattern_clear(&history->alone);
    loom_precedent_clear(&history->in_crowd);
    g_free(history);
}

void loom_rounds_init(loom_rounds *self) {
    *self = (loom_rounds){.all = g_ptr_array_new_with_free_func(free_round)};
}

void loom_rounds_clear(loom_rounds *self) {
    g_ptr_array_unref(self->all);
    loom_id_map_clear(&self->venues, g_free);
    loom_id_map_clear(&self->histories, free_history);
}

uint32_t loom_activity_peer(const loom_activity *activity) {
    return g_array_index(loom_activity_group(activity)->ranks, uint32_t, activity->task->peer);
}

uint32_t loom_activity_place(const loom_activity *activity) {
    if (!loom_task_is_collective(activity->task))
        return activity->task->op == LOOM_OP_RECV;
    return (uint32_t)loom_rank_group_place(loom_activity_group(activity), activity->rank->number);
}

static uint64_t venue_key(const loom_activity *activity) {
    const loom_task *task = activity->task;
    uint64_t own = activity->rank->number;
    if (loom_task_is_collective(task))
        return activity->group;
    uint64_t peer = loom_activity_peer(activity);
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

static loom_history *history_for(loom_rounds *self, loom_venue *at, const loom_activity *activity) {
    uint64_t size = size_of(activity->task);
    if (!at->latest_history || at->latest_size != size)
        at->latest_history = loom_id_map_get_or_zero(
            &self->histories, loom_hash(loom_mix(venue_key(activity)), size), sizeof(loom_history));
    at->latest_size = size;
    return at->latest_history;
}

static loom_round *take_round(loom_rounds *self, uint32_t ranks) {
    loom_round *round = self->spare;
    if (round)
        self->spare = round->next;
    else
        g_ptr_array_add(self->all, round = g_new0(loom_round, 1));
    if (round->room < ranks)
        round->members = g_renew(loom_activity *, round->members, round->room = ranks);
    round->next = NULL;
    round->ranks = ranks;
    round->joined = round->ended = 0;
    round->lateness = 0;
    round->signature = 0;
    return round;
}

void loom_rounds_release(loom_rounds *self, loom_round *round) {
    round->venue->running--;
    g_clear_pointer(&round->sample, loom_sample_unref);
    round->next = self->spare;
    self->spare = round;
}

static loom_round *open_round(loom_rounds *self, loom_venue *at, const loom_activity *first) {
    loom_round *round = take_round(
        self, loom_task_is_collective(first->task) ? loom_activity_group(first)->ranks->len : 2);
    round->history = history_for(self, at, first);
    round->venue = at;
    round->first_joined = loom_rank_now(first->rank);
    *(at->oldest ? &at->newest->next : &at->oldest) = round;
    return at->newest = round;
}

loom_round *loom_rounds_find(loom_rounds *self, const loom_activity *activity) {
    loom_venue *at = loom_id_map_get_or_zero(&self->venues, venue_key(activity), sizeof *at);
    uint64_t number = loom_task_is_collective(activity->task)
                          ? loom_activity_tag(activity).context
                          : ++at->postings[activity->task->op == LOOM_OP_SEND];
    loom_round *round = number > at->highest ? NULL : at->oldest;
    while (round && round->number != number)
        round = round->next;
    round = round ? round : open_round(self, at, activity);
    round->number = number;
    at->highest = MAX(at->highest, number);
    return round;
}

static void leave_venue(loom_venue *at, loom_round *round) {
    loom_round *before = NULL;
    for (loom_round *own = at->oldest; own != round; own = own->next)
        before = own;
    *(before ? &before->next : &at->oldest) = round->next;
    at->newest = at->newest == round ? before : at->newest;
    at->held -= round->is_held;
    at->running++;
}

bool loom_round_join(loom_round *self, loom_activity *activity) {
    uint32_t place = loom_activity_place(activity);
    self->last_joined = loom_rank_now(activity->rank);
    self->lateness += (double)(self->last_joined - self->first_joined);
    self->signature += loom_hash(loom_mix(size_of(activity->task)), place);
    self->members[place] = activity;
    self->venue->held += self->is_held && self->joined == 0;
    if (++self->joined < self->ranks)
        return false;
    leave_venue(self->venue, self);
    return true;
}

/* Nothing moves before both a send and its receive are there, so all that matters of those is
 * which came last. */
loom_time loom_round_stagger(const loom_round *self, const loom_activity *last) {
    if (!loom_task_is_collective(last->task))
        return loom_activity_place(last);
    return self->last_joined - self->first_joined - (loom_time)(self->lateness / self->ranks);
}

static uint32_t count_collectives(const loom_task_graph *graph, uint32_t group) {
    uint32_t count = 0;
    for (guint i = 0; i < graph->tasks->len; i++)
        count += loom_task_is_collective(loom_task_at(graph, i)) &&
                 loom_task_at(graph, i)->group == group;
    return count;
}

double loom_rounds_to_come(loom_venue *at, const loom_activity *activity) {
    const loom_rank *rank = activity->rank;
    const loom_task *task = loom_task_at(rank->graph, activity->index);
    if (at->in_step == 0)
        at->in_step = count_collectives(rank->graph, task->group);
    return (double)(rank->job->settings.steps - rank->row.step) * at->in_step - task->sequence;
}
