/* The offload library runs what a rank leaves to its NIC and the switches: a get, or an
 * all-reduce on its group's tree. */
#include "workloads/tasks/communication.h"

typedef struct {
    loom_offload offload;
    uint32_t unacknowledged; /* messages */
    loom_time ideal;         /* what it takes alone in the fabric */
    loom_time paused_before; /* the host's paused time when it began */
} work;

static void post(loom_activity *activity, loom_message message) {
    work *self = activity->work;
    message.connection = LOOM_OWN_CONNECTION;
    message.offload = &self->offload;
    message.cookie = activity;
    self->unacknowledged++;
    loom_client_post(&activity->rank->client, &message);
}

static loom_message begin_get(loom_activity *activity, work *self) {
    const loom_rank *rank = activity->rank;
    const GArray *lookups = activity->task->lookups;
    self->offload = (loom_offload){
        .name = loom_hash(loom_mix((uint64_t)rank->job->index << 32 | rank->row.step),
                          activity->task->sequence),
        .lookups = (const loom_lookup *)lookups->data,
        .lookup_count = lookups->len,
        .addresses = rank->job->plan.program->addresses,
        .reduces = rank->job->plan.program->reduces_gets};
    return loom_activity_message(activity, self->offload.lookups->owner);
}

/* It is addressed to the rank halfway round, which is about as far as any. */
static loom_message begin_all_reduce(loom_activity *activity, work *self) {
    const loom_rank *rank = activity->rank;
    const loom_rank_group *group = loom_activity_group(activity);
    self->offload = (loom_offload){
        .name = loom_hash(loom_hash(0, rank->job->index), loom_activity_tag(activity).context),
        .tree = group->tree,
        .since = activity->path.snapshot->since,
        .breakdown = activity->path.snapshot->breakdown};
    uint32_t far = ((uint32_t)loom_rank_group_place(group, rank->number) + group->ranks->len / 2) %
                   group->ranks->len;
    return loom_activity_message(activity, g_array_index(group->ranks, uint32_t, far));
}

static void load_nvlink(loom_activity *activity, work *self, uint64_t bytes) {
    const loom_machine *machine = &activity->rank->job->graph->machine;
    loom_message message = loom_activity_message(activity, activity->rank->number);
    message.flags = LOOM_MESSAGE_UNRECORDED;
    message.bytes = (uint64_t)((double)bytes / machine->type->nvlink_efficiency);
    self->ideal = MAX(self->ideal, (loom_time)((double)message.bytes * LOOM_BYTE_AT_1BPS /
                                               (double)machine->nvlink_rate));
    post(activity, message);
}

static bool start(loom_activity *activity) {
    const loom_host *host = activity->rank->client.host;
    bool is_get = activity->task->op == LOOM_OP_GET;
    work *self = activity->work = g_new0(work, 1);
    loom_message message = (is_get ? begin_get : begin_all_reduce)(activity, self);
    message.flags |= LOOM_MESSAGE_BY_NETWORK;
    message.bytes = activity->task->bytes;
    self->ideal = (loom_time)((double)message.bytes * host->byte_time) + 2 * host->flight;
    self->paused_before = host->ops->paused_time(host);
    post(activity, message);
    if (!is_get && activity->phases[activity->phase - 1].nvlink_bytes)
        load_nvlink(activity, self, activity->phases[activity->phase - 1].nvlink_bytes);
    return false;
}

static void abandon(loom_activity *activity) {
    g_clear_pointer(&activity->work, g_free);
}

static void acknowledged(loom_rank *rank G_GNUC_UNUSED, const loom_message *message) {
    loom_activity *activity = message->cookie;
    loom_path_acknowledged(&activity->path, message);
    if (--((work *)activity->work)->unacknowledged > 0)
        return;
    const loom_host *host = activity->rank->client.host;
    g_autofree work *self = g_steal_pointer(&activity->work);
    if (self->offload.tree)
        loom_path_merge(&activity->path,
                        &(loom_path_snapshot){.since = self->offload.since,
                                              .breakdown = self->offload.breakdown});
    activity->library = activity->rank->library;
    if (!self->offload.is_refused || activity->library->start(activity))
        loom_rank_finish(activity, &activity->path, self->ideal,
                         host->ops->paused_time(host) - self->paused_before);
}

static void explain(const loom_activity *activity G_GNUC_UNUSED, GString *text) {
    g_string_append(text, "waits for sums from the switches");
}

const loom_library_ops loom_offload_library = {start, acknowledged, NULL, explain, abandon, NULL};
