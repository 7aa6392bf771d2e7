/* Hands a rank's tasks of communication to a library, phase by phase, and gives them their tags. */
#include "workloads/tasks/communication.h"

#include "workloads/tasks/reuse.h"

#include <inttypes.h>

/* A tag's context is either this bit and the user's tag, or a collective's group, step and
 * sequence: no tag that a user can write belongs to a collective. */
#define POINT_TO_POINT (UINT64_C(1) << 63)

typedef struct {
    loom_match_key key;
    uint64_t count; /* of the sends or receives so far */
} posting;

static guint hash_key(const void *data) {
    const loom_match_key *key = data;
    return (guint)loom_hash(loom_hash(key->tag.context, key->peer), key->tag.index);
}

static gboolean same_key(const void *left, const void *right) {
    const loom_match_key *a = left, *b = right;
    return a->peer == b->peer && a->tag.context == b->tag.context && a->tag.index == b->tag.index;
}

GHashTable *loom_match_table_new(void) {
    return g_hash_table_new_full(hash_key, same_key, g_free, NULL);
}

loom_tag loom_activity_tag(const loom_activity *activity) {
    const loom_task *task = activity->task;
    loom_rank *rank = activity->rank;
    if (loom_task_is_collective(task))
        return (loom_tag){
            (uint64_t)activity->group << 44 | (uint64_t)rank->row.step << 24 | task->sequence, 0};
    posting key = {{task->peer, {task->tag, task->op}}, 0};
    posting *posted = g_hash_table_lookup(rank->postings, &key);
    if (!posted) {
        posted = g_memdup2(&key, sizeof key);
        g_hash_table_add(rank->postings, posted);
    }
    return (loom_tag){POINT_TO_POINT | task->tag, posted->count++};
}

const loom_library_ops *loom_library_for(const loom_program *program) {
    return program->schedules ? &loom_msccl_library : loom_usual_library(program);
}

const loom_library_ops *loom_usual_library(const loom_program *program) {
    if (program->matches_at_receiver)
        return &loom_matching_library;
    return loom_uses_nccl(program) ? &loom_nccl_library : &loom_plain_library;
}

bool loom_activity_run_phases(loom_activity *activity) {
    loom_rank *self = activity->rank;
    const loom_task *whole = loom_task_at(self->graph, activity->index);
    while (activity->phase < activity->phase_count) {
        loom_phase phase = activity->phases[activity->phase++];
        activity->part = *whole;
        activity->part.op = phase.op;
        activity->part.bytes = phase.bytes;
        /* The group inside a site may run two phases of one collective, which need different
         * tags. */
        activity->part.sequence =
            2 * whole->sequence + (phase.op == LOOM_OP_ALL_GATHER || phase.op == LOOM_OP_BROADCAST);
        activity->task = &activity->part;
        activity->group = phase.group;
        activity->work = NULL;
        activity->device_time = self->device_time;
        loom_path_clear(&activity->path);
        loom_path_begin(&activity->path, &self->path_breakdown, loom_rank_now(self));
        activity->library =
            loom_activity_group(activity)->tree ? &loom_offload_library : self->library;
        if (!activity->library->start(activity))
            return false;
    }
    activity->task = whole;
    activity->group = activity->whole_group;
    return true;
}

bool loom_activity_communicate(loom_activity *activity) {
    loom_rank *self = activity->rank;
    const loom_task *task = activity->task;
    activity->whole_group = activity->group =
        loom_task_group(self->job->plan.program, self->number, task);
    const loom_rank_group *group = loom_activity_group(activity);
    if (loom_task_is_collective(task) && (task->empty || group->ranks->len == 1))
        return true;
    activity->library = task->op == LOOM_OP_GET ? &loom_offload_library : self->library;
    activity->phase = 0;
    activity->phase_count =
        loom_phases_of(self->job->plan.program, group, self->number, task, activity->phases);
    if (activity->phase_count)
        return loom_activity_run_phases(activity);
    const loom_program *program = self->job->plan.program;
    return program->reuse && loom_reuse_takes(program->reuse, activity)
               ? loom_reuse_start(program->reuse, activity)
               : activity->library->start(activity);
}

char *loom_activity_explain(const loom_activity *activity) {
    const loom_rank *self = activity->rank;
    const loom_task *task = activity->task;
    GString *line = g_string_new(NULL);
    g_string_printf(line, "job %s, rank %u, node %" PRId64 " (%s): ", self->job->plan.name,
                    self->number, task->id, loom_task_kind_name(task));
    activity->library->explain(activity, line);
    if (loom_task_is_collective(task))
        g_string_append_printf(line, ", in collective %u of group \"%s\"",
                               loom_task_at(self->graph, activity->index)->sequence,
                               loom_activity_group(activity)->name);
    else if (task->tag != LOOM_ANY)
        g_string_append_printf(line, ", tag %u", task->tag);
    return g_string_free(line, FALSE);
}
