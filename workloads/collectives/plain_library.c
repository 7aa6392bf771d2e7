/* The plain library runs textbook algorithms, with no software delay. Each rank follows its
 * schedule (schedule.h) lane by lane. Data that comes before it is expected waits in the rank's
 * match table. */
#include "workloads/tasks/communication.h"

enum { LANE_SHIFT = 48 };

typedef struct lane lane_state;

/* One rank's part in a collective, send or receive. */
typedef struct {
    loom_activity *activity;
    const loom_schedule *schedule;
    const uint32_t *members; /* the group's ranks, by place */
    loom_tag tag;
    uint32_t first_connection; /* each lane adds its id to this */
    uint32_t lane_count;
    uint32_t lanes_left; /* that are not done */
    lane_state *lanes;
    double sent_bytes;
    loom_time paused_before; /* the host's paused time when it began */
} exchange_state;

struct lane {
    exchange_state *exchange;
    loom_schedule_input plan;
    loom_shape shape;
    uint32_t channel;
    uint32_t number;            /* among its channel's lanes */
    uint64_t sent_steps;        /* whose sends are all posted */
    uint64_t received_steps;    /* whose data has all come */
    uint32_t received_parts;    /* messages that have come for the next step */
    uint32_t unacknowledged[2]; /* messages, by peer; a lane of a pipeline has at most two */
    uint32_t second_peer; /* name_of() the peer that unacknowledged[1] counts, or UINT32_MAX */
    bool listening;       /* it has an entry in the match table */
};

typedef struct {
    loom_match_key key;
    lane_state *listener; /* NULL: the data is here first */
} match_entry;

static match_entry *meet(loom_rank *rank, match_entry own) {
    return loom_match_meet(rank, &own, sizeof own);
}

static uint32_t lane_id(const lane_state *lane, uint32_t number) {
    return lane->channel * LOOM_MOST_LANES + number;
}

static loom_tag tag_of(const lane_state *lane, uint32_t number, uint64_t step) {
    loom_tag tag = lane->exchange->tag;
    tag.index += (uint64_t)lane_id(lane, number) << LANE_SHIFT | step;
    return tag;
}

static loom_step step_of(const lane_state *lane, uint64_t index) {
    return loom_step_in_traffic(&lane->plan,
                                lane->exchange->schedule->step(&lane->plan, lane->number, index));
}

static void receive_what_is_here(lane_state *lane) {
    while (!lane->listening && lane->received_steps < lane->shape.steps) {
        loom_step step = step_of(lane, lane->received_steps);
        if (lane->received_parts == step.receives) {
            lane->received_steps++;
            lane->received_parts = 0;
            continue;
        }
        match_entry wanted = {{lane->exchange->members[step.from[lane->received_parts]],
                               tag_of(lane, lane->number, lane->received_steps)},
                              lane};
        g_autofree match_entry *early = meet(lane->exchange->activity->rank, wanted);
        lane->listening = !early;
        lane->received_parts += !lane->listening;
    }
}

static uint32_t name_of(loom_endpoint endpoint) {
    return endpoint.server * LOOM_MOST_GPUS + endpoint.gpu;
}

static void send_what_is_ready(lane_state *lane) {
    exchange_state *exchange = lane->exchange;
    loom_rank *rank = exchange->activity->rank;
    int64_t slots = rank->job->plan.program->collectives.slots;
    for (; lane->sent_steps < MIN(lane->shape.steps, lane->received_steps + lane->shape.lag);
         lane->sent_steps++) {
        loom_step step = step_of(lane, lane->sent_steps);
        if (exchange->schedule->pipelined && step.sends &&
            MAX(lane->unacknowledged[0], lane->unacknowledged[1]) >= slots)
            return;
        for (uint32_t i = 0; i < step.sends; i++) {
            loom_message message =
                loom_activity_message(exchange->activity, exchange->members[step.to[i]]);
            message.connection = exchange->first_connection + lane_id(lane, lane->number);
            message.bytes = step.bytes;
            message.tag = tag_of(lane, step.to_lane, lane->sent_steps);
            message.cookie = lane;
            message.note = exchange->activity->path.snapshot;
            exchange->sent_bytes += (double)step.bytes;
            lane->second_peer = i ? name_of(message.to) : lane->second_peer;
            lane->unacknowledged[i]++;
            loom_client_post(&rank->client, &message);
        }
    }
}

static bool is_done(const lane_state *lane) {
    return MIN(lane->sent_steps, lane->received_steps) == lane->shape.steps &&
           lane->unacknowledged[0] + lane->unacknowledged[1] == 0;
}

static void advance(lane_state *lane) {
    receive_what_is_here(lane);
    send_what_is_ready(lane);
    lane->exchange->lanes_left -= is_done(lane);
}

static void abandon(loom_activity *activity) {
    exchange_state *exchange = activity->work;
    g_free(exchange->lanes);
    g_free(exchange);
}

/* Alone it takes its bytes at the NIC's rate, and a flight for each round and for the last ACK. */
static loom_time ideal_time(const exchange_state *exchange) {
    const loom_host *host = exchange->activity->rank->client.host;
    const loom_task *task = exchange->activity->task;
    const lane_state *lane = exchange->lanes;
    double bytes = task->op == LOOM_OP_RECV ? (double)task->bytes : exchange->sent_bytes;
    double rounds = lane->shape.lag ? (double)loom_divide_up(lane->shape.steps, lane->shape.lag)
                                    : 2.0 * g_bit_storage(lane->plan.ranks);
    return (loom_time)MIN(bytes * host->byte_time + (rounds + 1) * (double)host->flight,
                          LOOM_HORIZON);
}

static void follow(lane_state *lane) {
    const exchange_state *exchange = lane->exchange;
    loom_activity *activity = exchange->activity;
    const loom_host *host = activity->rank->client.host;
    advance(lane);
    if (exchange->lanes_left > 0)
        return;
    loom_time ideal = ideal_time(exchange),
              paused = host->ops->paused_time(host) - exchange->paused_before;
    abandon(activity);
    loom_rank_finish(activity, &activity->path, ideal, paused);
}

static bool start(loom_activity *activity) {
    const loom_rank *rank = activity->rank;
    const loom_program *program = rank->job->plan.program;
    const loom_task *task = activity->task;
    const loom_rank_group *group = loom_activity_group(activity);
    bool collective = loom_task_is_collective(task);
    uint32_t channels = collective ? (uint32_t)MAX(program->collectives.channels, 1) : 1;
    if (program->collectives.channels == LOOM_AUTO &&
        loom_program_schedule(program, task->op) == &loom_ring)
        channels = loom_rank_group_channels(group, 1);
    exchange_state *exchange = activity->work = g_new(exchange_state, 1);
    *exchange = (exchange_state){
        .activity = activity,
        .schedule = loom_program_schedule(program, task->op),
        .members = (const uint32_t *)group->ranks->data,
        .tag = loom_activity_tag(activity),
        .first_connection = (collective ? activity->group : LOOM_MOST_GROUPS) * LOOM_LANES_IN_GROUP,
        .paused_before = rank->client.host->ops->paused_time(rank->client.host),
    };
    loom_schedule_input plan = {.op = task->op,
                                .ranks = group->ranks->len,
                                .self = (uint32_t)loom_rank_group_place(group, rank->number),
                                .peer = task->peer,
                                .skew = task->skew,
                                .traffic = task->traffic,
                                .channels = channels,
                                .slice = (uint64_t)MAX(program->collectives.slice, 0)};
    exchange->lane_count = exchange->lanes_left = channels * exchange->schedule->lanes;
    exchange->lanes = g_new(lane_state, exchange->lane_count);
    for (uint32_t i = 0; i < exchange->lane_count; i++) {
        uint32_t channel = i / exchange->schedule->lanes;
        plan.channel = channel;
        plan.stride = loom_rank_group_stride(group, channel);
        plan.bytes = loom_part(task->bytes, channels, channel);
        exchange->lanes[i] = (lane_state){.exchange = exchange,
                                          .plan = plan,
                                          .shape = exchange->schedule->shape(&plan),
                                          .channel = channel,
                                          .second_peer = UINT32_MAX,
                                          .number = i % exchange->schedule->lanes};
        advance(&exchange->lanes[i]);
    }
    bool is_over = exchange->lanes_left == 0;
    if (is_over)
        abandon(activity);
    return is_over;
}

static void acknowledged(loom_rank *rank G_GNUC_UNUSED, const loom_message *message) {
    lane_state *lane = message->cookie;
    lane->unacknowledged[name_of(message->to) == lane->second_peer]--;
    loom_path_acknowledged(&lane->exchange->activity->path, message);
    follow(lane);
}

static void received(loom_rank *rank, const loom_message *message) {
    g_autofree match_entry *wanted =
        meet(rank, (match_entry){{message->sender_rank, message->tag}, NULL});
    if (!wanted)
        return;
    lane_state *lane = wanted->listener;
    lane->listening = false;
    lane->received_parts++;
    lane->exchange->activity->last_peer = message->sender_rank;
    loom_path_received(&lane->exchange->activity->path, message);
    follow(lane);
}

static void explain(const loom_activity *activity, GString *text) {
    const exchange_state *exchange = activity->work;
    const lane_state *lane = exchange->lanes;
    while (is_done(lane))
        lane++;
    if (lane->listening)
        g_string_append_printf(
            text, "waits for rank %u",
            exchange->members[step_of(lane, lane->received_steps).from[lane->received_parts]]);
    else
        g_string_append(text, "waits for its data to be acknowledged");
}

const loom_library_ops loom_plain_library = {start, acknowledged, received, explain, abandon, NULL};
