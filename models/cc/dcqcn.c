/* DCQCN's sender, as in "Congestion Control for Large-Scale RDMA Deployments" (SIGCOMM 2015). The
 * paper's values were for 40G, and leave 400G links idle; the defaults react and recover faster. */
#include "models/cc/cc.h"

/* Below this, alpha no longer moves a rate, and its timer can stop. */
#define NEGLIGIBLE_ALPHA 1e-9

typedef struct {
    double g, initial_alpha;
    loom_time alpha_period, increase_period;
    int64_t byte_counter, fast_recovery_steps, additive_step, hyper_step, min_rate;
} dcqcn_config;

#define LOOM_CONFIG dcqcn_config
static const loom_param params[] = {
    {LOOM_KEY(g), LOOM_RANGE(RATIO, "0.00001", "1"), .fallback = "0.00390625",
     .help = "Weight of the newest sample in alpha, the estimate of congestion."},
    {LOOM_KEY(initial_alpha), LOOM_RANGE(RATIO, "0", "1"), .fallback = "1",
     .help = "Alpha at the first CNP, which cuts the rate by half of it."},
    {LOOM_KEY(alpha_period), LOOM_RANGE(TIME, "100ns", "1s"), .fallback = "11us",
     .help = "Alpha decays after each such time without a CNP."},
    {LOOM_KEY(increase_period), LOOM_RANGE(TIME, "100ns", "1s"), .fallback = "11us",
     .help = "The rate rises after each such time without a CNP."},
    {LOOM_KEY(byte_counter), LOOM_RANGE(SIZE, "1kB", "1TB"), .fallback = "10MB",
     .help = "The rate also rises after this many bytes sent without a CNP."},
    {LOOM_KEY(fast_recovery_steps), LOOM_RANGE(COUNT, "0", "1000"), .fallback = "5",
     .help = "The paper's F: the count of rises at which the target rate starts to grow."},
    {LOOM_KEY(additive_step), LOOM_RANGE(RATE, "1kbps", "100Tbps"), .fallback = "auto",
     .help = "Additive increase of the target rate. auto: 1/400 of the line rate."},
    {LOOM_KEY(hyper_step), LOOM_RANGE(RATE, "1kbps", "100Tbps"), .fallback = "auto",
     .help = "Increase once both the timer and the byte counter are past F. auto: 1/80 of the "
             "line rate."},
    {LOOM_KEY(min_rate), LOOM_RANGE(RATE, "1kbps", "100Tbps"), .fallback = "10Mbps",
     .help = "No cut goes below this."},
    {0}};

typedef struct {
    loom_time increase_at, alpha_at; /* LOOM_NEVER while there is nothing left to change */
    int64_t bytes, line_rate, target;
    int64_t timer_count, byte_count;
    double alpha;
    const dcqcn_config *config;
} dcqcn_state;

static void start(void *data, const void *config, int64_t line_rate) {
    dcqcn_state *state = data;
    state->config = config;
    state->line_rate = state->target = line_rate;
    state->alpha = state->config->initial_alpha;
    state->increase_at = state->alpha_at = LOOM_NEVER;
}

static int64_t target_step(const dcqcn_state *state) {
    const dcqcn_config *config = state->config;
    int64_t past = MIN(state->timer_count, state->byte_count) - config->fast_recovery_steps;
    if (MAX(state->timer_count, state->byte_count) < config->fast_recovery_steps)
        return 0;
    if (past <= 0)
        return config->additive_step == LOOM_AUTO ? state->line_rate / 400 : config->additive_step;
    return (past + 1) *
           (config->hyper_step == LOOM_AUTO ? state->line_rate / 80 : config->hyper_step);
}

static void increase(dcqcn_state *state, loom_cc_limits *limits) {
    int64_t raised = state->target + target_step(state);
    state->target = MIN(raised, state->line_rate);
    limits->rate = (limits->rate + state->target + 1) / 2;
    if (limits->rate == state->line_rate)
        state->increase_at = LOOM_NEVER;
    limits->wake_at = MIN(state->increase_at, state->alpha_at);
}

static void on_send(void *data, loom_cc_limits *limits, uint32_t wire_bytes) {
    dcqcn_state *state = data;
    state->bytes += wire_bytes;
    while (state->increase_at != LOOM_NEVER && state->bytes >= state->config->byte_counter) {
        state->bytes -= state->config->byte_counter;
        state->byte_count++;
        increase(state, limits);
    }
}

static void on_cnp(void *data, loom_cc_limits *limits, loom_time now) {
    dcqcn_state *state = data;
    const dcqcn_config *config = state->config;
    int64_t cut = (int64_t)((double)limits->rate * (1 - state->alpha / 2));
    state->target = limits->rate;
    limits->rate = MIN(MAX(cut, config->min_rate), state->line_rate);
    state->alpha = (1 - config->g) * state->alpha + config->g;
    state->bytes = state->timer_count = state->byte_count = 0;
    state->increase_at = now + config->increase_period;
    state->alpha_at = now + config->alpha_period;
    limits->wake_at = MIN(state->increase_at, state->alpha_at);
}

static void on_timer(void *data, loom_cc_limits *limits, loom_time now) {
    dcqcn_state *state = data;
    if (now == state->alpha_at) {
        state->alpha *= 1 - state->config->g;
        state->alpha_at =
            state->alpha < NEGLIGIBLE_ALPHA ? LOOM_NEVER : now + state->config->alpha_period;
    }
    if (now == state->increase_at) {
        state->increase_at = now + state->config->increase_period;
        state->timer_count++;
        increase(state, limits);
    }
    limits->wake_at = MIN(state->increase_at, state->alpha_at);
}

const loom_cc_ops loom_dcqcn = {
    .head = {"dcqcn", params, sizeof(dcqcn_config), NULL},
    .state_size = sizeof(dcqcn_state),
    .start = start,
    .on_send = on_send,
    .on_cnp = on_cnp,
    .on_timer = on_timer,
};
