#include "workloads/exchange.h"

/* A tag's context is either this bit and the user's tag, or a collective's group, step and
 * sequence: no tag that a user can write belongs to a collective. */
#define POINT_TO_POINT (UINT64_C(1) << 63)

enum { LANE_SHIFT = 48, LANES_PER_GROUP = LOOM_MOST_CHANNELS * LOOM_MOST_LANES };

struct loom_lane {
    loom_exchange *exchange;
    loom_plan plan;
    loom_shape shape;
    uint32_t channel, number;
    uint64_t sent_steps, received_steps;
    uint32_t received_parts;                 /* of the step after those */
    uint32_t unacknowledged[2], second_host; /* a lane of a pipeline has at most two peers */
    bool listening;                          /* it has a letter in the mailbox */
};

typedef struct {
    uint32_t peer;
    loom_tag tag;
    union {
        loom_lane *listener; /* NULL: the data is here first */
        uint64_t count;      /* in `postings` */
    };
} letter;

static guint hash_letter(const void *data) {
    const letter *key = data;
    return (guint)loom_hash(loom_hash(key->tag.context, key->peer), key->tag.index);
}

static gboolean same_letter(const void *left, const void *right) {
    const letter *a = left, *b = right;
    return a->peer == b->peer && a->tag.context == b->tag.context && a->tag.index == b->tag.index;
}

void loom_mailbox_init(loom_mailbox *mailbox, loom_client *client, const loom_job *job,
                       uint32_t rank) {
    *mailbox = (loom_mailbox){client, job, rank,
                              g_hash_table_new_full(hash_letter, same_letter, g_free, NULL),
                              g_hash_table_new_full(hash_letter, same_letter, g_free, NULL)};
}

void loom_mailbox_clear(loom_mailbox *mailbox) {
    g_hash_table_unref(mailbox->letters);
    g_hash_table_unref(mailbox->postings);
}

/* Whichever of the data and its listener comes second takes the other's letter. */
static letter *meet(loom_mailbox *mailbox, letter own) {
    void *other = NULL;
    if (!g_hash_table_steal_extended(mailbox->letters, &own, &other, NULL))
        g_hash_table_add(mailbox->letters, g_memdup2(&own, sizeof own));
    return other;
}

static uint32_t lane_id(const loom_lane *lane, uint32_t number) {
    return lane->channel * LOOM_MOST_LANES + number;
}

static loom_tag tag_of(const loom_lane *lane, uint32_t number, uint64_t step) {
    loom_tag tag = lane->exchange->tag;
    tag.index += (uint64_t)lane_id(lane, number) << LANE_SHIFT | step;
    return tag;
}

static loom_step step_of(const loom_lane *lane, uint64_t index) {
    return lane->exchange->schedule->step(&lane->plan, lane->number, index);
}

static void receive_what_is_here(loom_lane *lane) {
    while (!lane->listening && lane->received_steps < lane->shape.steps) {
        loom_step step = step_of(lane, lane->received_steps);
        if (lane->received_parts == step.receives) {
            lane->received_steps++;
            lane->received_parts = 0;
            continue;
        }
        letter wanted = {lane->exchange->members[step.from[lane->received_parts]],
                         tag_of(lane, lane->number, lane->received_steps),
                         {.listener = lane}};
        g_autofree letter *early = meet(lane->exchange->mailbox, wanted);
        lane->listening = !early;
        lane->received_parts += !lane->listening;
    }
}

static void send_what_is_ready(loom_lane *lane) {
    const loom_exchange *exchange = lane->exchange;
    const loom_mailbox *mailbox = exchange->mailbox;
    int64_t slots = mailbox->job->program->collectives.slots;
    for (; lane->sent_steps < MIN(lane->shape.steps, lane->received_steps + lane->shape.lag);
         lane->sent_steps++) {
        loom_step step = step_of(lane, lane->sent_steps);
        if (exchange->schedule->pipelined && step.sends &&
            MAX(lane->unacknowledged[0], lane->unacknowledged[1]) >= slots)
            return;
        for (uint32_t i = 0; i < step.sends; i++) {
            loom_message message =
                loom_job_message(mailbox->job, mailbox->rank, exchange->members[step.to[i]]);
            message.connection = exchange->first_connection + lane_id(lane, lane->number);
            message.bytes = step.bytes;
            message.tag = tag_of(lane, step.to_lane, lane->sent_steps);
            message.cookie = lane;
            lane->second_host = i ? message.to.server : lane->second_host;
            lane->unacknowledged[i]++;
            mailbox->client->host->post(mailbox->client->host, &message);
        }
    }
}

static bool is_done(const loom_lane *lane) {
    return MIN(lane->sent_steps, lane->received_steps) == lane->shape.steps &&
           lane->unacknowledged[0] + lane->unacknowledged[1] == 0;
}

static loom_exchange *advance(loom_lane *lane) {
    receive_what_is_here(lane);
    send_what_is_ready(lane);
    lane->exchange->lanes_left -= is_done(lane);
    return lane->exchange;
}

/* Sends and receives with one peer and tag pair off in the order in which they are posted. */
static loom_tag next_point_to_point_tag(loom_mailbox *mailbox, const loom_task *task) {
    letter key = {task->peer, {task->tag, task->op}, {.count = 0}};
    letter *posted = g_hash_table_lookup(mailbox->postings, &key);
    if (!posted) {
        posted = g_memdup2(&key, sizeof key);
        g_hash_table_add(mailbox->postings, posted);
    }
    return (loom_tag){POINT_TO_POINT | task->tag, posted->count++};
}

static void start_lanes(loom_exchange *exchange, loom_plan plan, uint32_t channels) {
    exchange->lane_count = exchange->lanes_left = channels * exchange->schedule->lanes;
    exchange->lanes = g_new(loom_lane, exchange->lane_count);
    for (uint32_t i = 0; i < exchange->lane_count; i++) {
        uint32_t channel = i / exchange->schedule->lanes;
        plan.bytes = loom_part(exchange->task->bytes, channels, channel);
        exchange->lanes[i] = (loom_lane){.exchange = exchange,
                                         .plan = plan,
                                         .shape = exchange->schedule->shape(&plan),
                                         .channel = channel,
                                         .second_host = UINT32_MAX,
                                         .number = i % exchange->schedule->lanes};
        advance(&exchange->lanes[i]);
    }
}

loom_exchange *loom_exchange_start(loom_mailbox *mailbox, const loom_task *task, uint32_t step) {
    const loom_program *program = mailbox->job->program;
    bool collective = loom_task_is_collective(task);
    const loom_group *group = loom_program_group(program, collective ? task->group : 0);
    loom_exchange *exchange = g_new(loom_exchange, 1);
    *exchange = (loom_exchange){
        .mailbox = mailbox,
        .task = task,
        .schedule = loom_program_schedule(program, task->op),
        .members = (const uint32_t *)group->ranks->data,
        .tag =
            collective
                ? (loom_tag){(uint64_t)task->group << 44 | (uint64_t)step << 24 | task->sequence, 0}
                : next_point_to_point_tag(mailbox, task),
        .first_connection = (collective ? task->group : LOOM_MOST_GROUPS) * LANES_PER_GROUP,
        .last_peer = -1,
    };
    int64_t slice = program->collectives.slice;
    loom_plan plan = {.op = task->op,
                      .ranks = group->ranks->len,
                      .self = (uint32_t)loom_group_place(group, mailbox->rank),
                      .peer = task->peer,
                      .slice = slice == LOOM_AUTO ? 0 : (uint64_t)slice};
    if (collective && plan.ranks > 1 && !task->empty)
        start_lanes(exchange, plan, (uint32_t)program->collectives.channels);
    else if (!collective)
        start_lanes(exchange, plan, 1);
    return exchange;
}

void loom_exchange_free(loom_exchange *exchange) {
    g_free(exchange->lanes);
    g_free(exchange);
}

loom_exchange *loom_exchange_acknowledged(const loom_message *message) {
    loom_lane *lane = message->cookie;
    lane->unacknowledged[message->to.server == lane->second_host]--;
    return advance(lane);
}

loom_exchange *loom_exchange_received(loom_mailbox *mailbox, const loom_message *message) {
    g_autofree letter *wanted = meet(mailbox, (letter){message->sender_rank, message->tag, {NULL}});
    if (!wanted)
        return NULL;
    loom_lane *lane = wanted->listener;
    lane->listening = false;
    lane->received_parts++;
    lane->exchange->last_peer = message->sender_rank;
    return advance(lane);
}

void loom_exchange_explain(const loom_exchange *exchange, GString *text) {
    const loom_lane *lane = exchange->lanes;
    while (is_done(lane))
        lane++;
    if (lane->listening)
        g_string_append_printf(
            text, "waits for rank %u",
            exchange->members[step_of(lane, lane->received_steps).from[lane->received_parts]]);
    else
        g_string_append(text, "waits for its data to be acknowledged");
    const loom_task *task = exchange->task;
    if (loom_task_is_collective(task))
        g_string_append_printf(
            text, ", in collective %u of group \"%s\"", task->sequence,
            loom_program_group(exchange->mailbox->job->program, task->group)->name);
    else
        g_string_append_printf(text, ", tag %u", task->tag);
}
