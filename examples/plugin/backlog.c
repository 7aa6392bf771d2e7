/* An example plug-in. Each switch writes on the packet how long its queue takes to drain, if that
 * is the longest so far. Once a round trip the sender then cuts its window in proportion to the
 * excess over a target, or else adds to it. */
#include <loomsim/plugin.h>

typedef struct {
    loom_time target;
    double increase;
} backlog_config;

#define LOOM_CONFIG backlog_config
static const loom_cc_param params[] = {
    {LOOM_CC_KEY(target, TIME), "100ns", "1s", "5us", "The queueing delay to aim for."},
    {LOOM_CC_KEY(increase, RATIO), "0.01", "100", "1", "Packets added each round trip."},
    {0}};

typedef struct {
    int32_t delay_ns;
} backlog_header;

typedef struct {
    const backlog_config *config;
    double window, most;
    loom_time delay;
    int64_t round_end;
} backlog_state;

static void start(void *data, loom_cc_limits *limits, const void *config, const loom_cc_path *path,
                  loom_time now) {
    (void)now;
    double bytes = (double)path->line_rate / 8 * (double)path->base_rtt / LOOM_SECOND;
    double packets = bytes / (double)path->frame_bytes + 1;
    *(backlog_state *)data =
        (backlog_state){.config = config, .window = packets, .most = 2 * packets};
    limits->window = (int64_t)packets;
}

static bool on_switch(void *port, const void *config, const loom_cc_hop *hop) {
    backlog_header *header = hop->header;
    (void)port, (void)config;
    double delay_ns = 8e9 * (double)hop->queue_bytes / (double)hop->rate;
    header->delay_ns = (int32_t)LOOM_CLAMP(delay_ns, header->delay_ns, INT32_MAX);
    return false;
}

static void resize(backlog_state *state, loom_cc_limits *limits, double window) {
    state->window = LOOM_CLAMP(window, 1, state->most);
    limits->window = (int64_t)state->window;
}

static void on_ack(void *data, loom_cc_limits *limits, const loom_cc_ack *ack) {
    backlog_state *state = data;
    state->delay = ((const backlog_header *)ack->header)->delay_ns * LOOM_NS;
    if (ack->acked <= state->round_end)
        return;
    state->round_end = ack->sent;
    double excess = (double)(state->delay - state->config->target) / (double)ack->rtt;
    resize(state, limits,
           excess > 0 ? state->window * (1 - excess / 2) : state->window + state->config->increase);
}

static void on_loss(void *data, loom_cc_limits *limits, loom_time now) {
    backlog_state *state = data;
    (void)now;
    resize(state, limits, state->window / 2);
}

static void sample(const void *data, loom_time now, double *values) {
    const backlog_state *state = data;
    (void)now;
    values[0] = state->window;
    values[1] = (double)state->delay / LOOM_US;
}

static const loom_cc backlog = {
    .name = "backlog",
    .params = params,
    .config_size = sizeof(backlog_config),
    .state_size = sizeof(backlog_state),
    .header_size = sizeof(backlog_header),
    .start = start,
    .on_ack = on_ack,
    .on_loss = on_loss,
    .on_timeout = on_loss,
    .on_switch = on_switch,
    .series = (const char *const[]){"window_packets", "queue_delay_us", NULL},
    .sample = sample,
};

LOOM_PLUGIN(&backlog);
