/* Sends and receives as in MPI: a send leaves at once, and a receive takes the first message that
 * fits it, which may be from any rank or have any tag. */
#include "workloads/rank.h"

typedef struct {
    uint32_t sender, tag;
} envelope;

static bool fits(const loom_activity *receive, envelope letter) {
    const loom_task *task = receive->task;
    return (task->peer == LOOM_ANY || task->peer == letter.sender) &&
           (task->tag == LOOM_ANY || task->tag == letter.tag);
}

static void conclude(loom_activity *activity) {
    const loom_host *host = activity->rank->client.host;
    loom_time ideal =
        (loom_time)MIN((double)activity->task->bytes * host->byte_time, LOOM_HORIZON) +
        2 * host->flight;
    loom_rank_finish(activity, &activity->cause, ideal, 0);
}

static bool start(loom_activity *activity) {
    loom_rank *rank = activity->rank;
    if (activity->task->op == LOOM_OP_SEND) {
        loom_message message = loom_activity_message(activity, activity->task->peer);
        message.bytes = activity->task->bytes;
        message.tag.index = activity->task->tag;
        message.cookie = activity;
        message.note = activity->cause.note;
        loom_client_post(&rank->client, &message);
        return false;
    }
    for (GList *entry = rank->unexpected.head; entry; entry = entry->next)
        if (fits(activity, *(envelope *)entry->data)) {
            g_free(entry->data);
            g_queue_delete_link(&rank->unexpected, entry);
            return true;
        }
    g_queue_push_tail(&rank->posted, activity);
    return false;
}

static void received(loom_rank *rank, const loom_message *message) {
    envelope letter = {message->sender_rank, (uint32_t)message->tag.index};
    for (GList *entry = rank->posted.head; entry; entry = entry->next) {
        loom_activity *activity = entry->data;
        if (!fits(activity, letter))
            continue;
        g_queue_delete_link(&rank->posted, entry);
        activity->last_peer = letter.sender;
        loom_cause_received(&activity->cause, message);
        conclude(activity);
        return;
    }
    g_queue_push_tail(&rank->unexpected, g_memdup2(&letter, sizeof letter));
}

static void acknowledged(const loom_message *message) {
    loom_activity *activity = message->cookie;
    loom_cause_acknowledged(&activity->cause, message);
    if (activity->task->peer == activity->rank->number) /* a server delivers none of these */
        received(activity->rank, message);
    conclude(activity);
}

static void explain(const loom_activity *activity, GString *text) {
    if (activity->task->op == LOOM_OP_SEND)
        g_string_append(text, "waits for its data to be acknowledged");
    else if (activity->task->peer == LOOM_ANY)
        g_string_append(text, "waits for any rank");
    else
        g_string_append_printf(text, "waits for rank %u", activity->task->peer);
}

static void clear(loom_rank *rank) {
    g_queue_clear(&rank->posted);
    g_queue_clear_full(&rank->unexpected, g_free);
}

const loom_library_ops loom_matching_library = {start,   acknowledged, received,
                                                explain, NULL,         clear};
