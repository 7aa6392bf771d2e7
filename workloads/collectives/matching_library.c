/* The matching library runs sends and receives as MPI does. A send leaves at once, and a receive
 * takes the first message that fits it, which may be from any rank or have any tag. */
#include "workloads/tasks/communication.h"

/* A message fits four kinds of receive: with its sender or any, and with its tag or any. */
enum { ANY_SENDER = 1, ANY_TAG = 2, PATTERNS = 4 };

/* An entry of the rank's match table: what waits under one pattern, oldest first. */
typedef struct {
    loom_match_key key;
    GQueue receives;        /* of loom_activity */
    GQueue messages;        /* of envelope */
    uint64_t receives_ever; /* of any pattern; only the box for all counts them */
} mailbox;

typedef struct {
    GList link;     /* in its mailbox */
    uint64_t order; /* how many receives of the rank waited before it */
} posted_receive;

/* A message that came before its receive lies in the box of each pattern that it fits. */
typedef struct {
    uint32_t sender; /* a rank */
    uint32_t tag;
    GList links[PATTERNS]; /* by pattern */
} envelope;

static loom_match_key pattern_of(uint32_t sender, uint32_t tag, int pattern) {
    return (loom_match_key){pattern & ANY_SENDER ? LOOM_ANY : sender,
                            {0, pattern & ANY_TAG ? LOOM_ANY : tag}};
}

static mailbox *open_box(loom_rank *rank, loom_match_key key) {
    mailbox *box = g_hash_table_lookup(rank->match_table, &key);
    if (!box)
        g_hash_table_add(rank->match_table, box = g_memdup2(&(mailbox){.key = key}, sizeof *box));
    return box;
}

static mailbox *box_for_all(loom_rank *rank) {
    return open_box(rank, pattern_of(LOOM_ANY, LOOM_ANY, 0));
}

static void close_if_empty(loom_rank *rank, mailbox *box) {
    if (!box->receives.length && !box->messages.length && !box->receives_ever)
        g_hash_table_remove(rank->match_table, box);
}

static void keep_message(loom_rank *rank, uint32_t sender, uint32_t tag) {
    envelope *own = g_memdup2(&(envelope){.sender = sender, .tag = tag}, sizeof *own);
    for (int pattern = 0; pattern < PATTERNS; pattern++) {
        own->links[pattern].data = own;
        g_queue_push_tail_link(&open_box(rank, pattern_of(sender, tag, pattern))->messages,
                               &own->links[pattern]);
    }
}

static void take_message(loom_rank *rank, envelope *own) {
    for (int pattern = 0; pattern < PATTERNS; pattern++) {
        mailbox *box = open_box(rank, pattern_of(own->sender, own->tag, pattern));
        g_queue_unlink(&box->messages, &own->links[pattern]);
        close_if_empty(rank, box);
    }
    g_free(own);
}

/* Returns whether its message was there already. */
static bool post_receive(loom_activity *activity) {
    loom_rank *rank = activity->rank;
    mailbox *box = open_box(rank, pattern_of(activity->task->peer, activity->task->tag, 0));
    if (box->messages.length) {
        take_message(rank, g_queue_peek_head(&box->messages));
        return true;
    }
    posted_receive *own = activity->work = g_new(posted_receive, 1);
    *own = (posted_receive){{.data = activity}, box_for_all(rank)->receives_ever++};
    g_queue_push_tail_link(&box->receives, &own->link);
    return false;
}

static uint64_t order_of_first(const mailbox *box) {
    const loom_activity *first = box && box->receives.length ? box->receives.head->data : NULL;
    return first ? ((const posted_receive *)first->work)->order : UINT64_MAX;
}

static void abandon(loom_activity *activity) {
    g_clear_pointer(&activity->work, g_free);
}

/* The oldest that the message fits, or NULL. */
static loom_activity *take_receive(loom_rank *rank, uint32_t sender, uint32_t tag) {
    mailbox *oldest = NULL;
    for (int pattern = 0; pattern < PATTERNS; pattern++) {
        loom_match_key key = pattern_of(sender, tag, pattern);
        mailbox *box = g_hash_table_lookup(rank->match_table, &key);
        oldest = order_of_first(box) < order_of_first(oldest) ? box : oldest;
    }
    if (!oldest)
        return NULL;
    loom_activity *activity = g_queue_pop_head_link(&oldest->receives)->data;
    abandon(activity);
    close_if_empty(rank, oldest);
    return activity;
}

static void conclude(loom_activity *activity) {
    const loom_host *host = activity->rank->client.host;
    loom_time ideal =
        (loom_time)MIN((double)activity->task->bytes * host->byte_time, LOOM_HORIZON) +
        2 * host->flight;
    loom_rank_finish(activity, &activity->path, ideal, 0);
}

static bool start(loom_activity *activity) {
    if (activity->task->op != LOOM_OP_SEND)
        return post_receive(activity);
    loom_message message = loom_activity_message(activity, activity->task->peer);
    message.bytes = activity->task->bytes;
    message.tag.index = activity->task->tag;
    message.cookie = activity;
    message.note = activity->path.snapshot;
    loom_client_post(&activity->rank->client, &message);
    return false;
}

static void received(loom_rank *rank, const loom_message *message) {
    uint32_t tag = (uint32_t)message->tag.index;
    loom_activity *activity = take_receive(rank, message->sender_rank, tag);
    if (!activity) {
        keep_message(rank, message->sender_rank, tag);
        return;
    }
    activity->last_peer = message->sender_rank;
    loom_path_received(&activity->path, message);
    conclude(activity);
}

static void acknowledged(loom_rank *rank, const loom_message *message) {
    loom_activity *activity = message->cookie;
    loom_path_acknowledged(&activity->path, message);
    if (activity->task->peer == rank->number) /* a server delivers none of these */
        received(rank, message);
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
    GQueue *all = &box_for_all(rank)->messages;
    while (all->length)
        g_free(g_queue_pop_head_link(all)->data);
}

const loom_library_ops loom_matching_library = {start,   acknowledged, received,
                                                explain, abandon,      clear};
