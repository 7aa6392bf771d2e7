/* This is DCQCN's sender, as in "Congestion Control for Large-Scale RDMA Deployments" (SIGCOMM
 * 2015). The paper's values were for 40G, and leave 400G links idle. The defaults here react and
 * recover faster; they are those of the preset dcqcn-tuned, and not of any product. */
#include <loomsim/plugin.h>

/* Below this, alpha no longer moves a rate, and its timer can stop. */
#define NEGLIGIBLE_ALPHA 1e-9

typedef struct {
    double g;                    /* weight of the newest sample in alpha, 0 to 1 */
    double initial_alpha;        /* 0 to 1 */
    loom_time alpha_period;      /* alpha decays after this long without a CNP */
    loom_time increase_period;   /* the rate rises after this long without a CNP */
    int64_t byte_counter;        /* wire bytes sent after which it also rises */
    int64_t fast_recovery_steps; /* the paper's F: rises before the target starts to grow */
    int64_t additive_step;       /* bit/s, or LOOM_AUTO */
    int64_t hyper_step;          /* bit/s, or LOOM_AUTO */
    int64_t min_rate;            /* bit/s */
    int64_t initial_rate;        /* bit/s, or LOOM_AUTO */
} dcqcn_config;

#define LOOM_CONFIG dcqcn_config
static const loom_cc_param params[] = {
    {LOOM_CC_KEY(g, RATIO), "0.00001", "1", "0.00390625",
     "Weight of the newest sample in alpha, the estimate of congestion."},
    {LOOM_CC_KEY(initial_alpha, RATIO), "0", "1", "1",
     "Alpha at the first CNP, which cuts the rate by half of it."},
    {LOOM_CC_KEY(alpha_period, TIME), "100ns", "1s", "11us",
     "Alpha decays after each such time without a CNP."},
    {LOOM_CC_KEY(increase_period, TIME), "100ns", "1s", "11us",
     "The rate rises after each such time without a CNP."},
    {LOOM_CC_KEY(byte_counter, SIZE), "1kB", "1TB", "10MB",
     "The rate also rises after this many bytes sent without a CNP."},
    {LOOM_CC_KEY(fast_recovery_steps, COUNT), "0", "1000", "5",
     "The paper's F: the count of rises at which the target rate starts to grow."},
    {LOOM_CC_KEY(additive_step, RATE), "1kbps", "100Tbps", "auto",
     "Additive increase of the target rate. auto: 1/400 of the line rate."},
    {LOOM_CC_KEY(hyper_step, RATE), "1kbps", "100Tbps", "auto",
     "Increase once both the timer and the byte counter are past F. auto: 1/80 of the line rate."},
    {LOOM_CC_KEY(min_rate, RATE), "1kbps", "100Tbps", "10Mbps", "No cut goes below this."},
    {LOOM_CC_KEY(initial_rate, RATE), "1kbps", "100Tbps", "auto",
     "A new queue pair's rate and target. auto: the line rate."},
    {0}};

typedef struct {
    loom_time increase_at; /* the timer's next rise; LOOM_NEVER once at the line rate */
    loom_time alpha_at;    /* alpha's next decay; LOOM_NEVER before a CNP, or once negligible */
    int64_t bytes;         /* wire bytes sent towards the byte counter's next rise */
    int64_t line_rate;     /* bit/s */
    int64_t target;        /* bit/s; each rise takes the rate halfway to this */
    int32_t timer_count;   /* rises by the timer since the last CNP */
    int32_t byte_count;    /* rises by the byte counter since the last CNP */
    double alpha;          /* the estimate of congestion, 0 to 1 */
    const dcqcn_config *config;
} dcqcn_state;

static void start(void *data, loom_cc_limits *limits, const void *settings,
                  const loom_cc_path *path, loom_time now) {
    const dcqcn_config *config = settings;
    limits->rate = LOOM_MIN(loom_cc_or(config->initial_rate, path->line_rate), path->line_rate);
    limits->wake_at = limits->rate < path->line_rate ? now + config->increase_period : LOOM_NEVER;
    *(dcqcn_state *)data = (dcqcn_state){.increase_at = limits->wake_at,
                                         .alpha_at = LOOM_NEVER,
                                         .line_rate = path->line_rate,
                                         .target = limits->rate,
                                         .alpha = config->initial_alpha,
                                         .config = config};
}

static int64_t target_step(const dcqcn_state *state) {
    const dcqcn_config *config = state->config;
    int64_t past = LOOM_MIN(state->timer_count, state->byte_count) - config->fast_recovery_steps;
    if (LOOM_MAX(state->timer_count, state->byte_count) < config->fast_recovery_steps)
        return 0;
    if (past <= 0)
        return loom_cc_or(config->additive_step, state->line_rate / 400);
    return (past + 1) * loom_cc_or(config->hyper_step, state->line_rate / 80);
}

static void increase(dcqcn_state *state, loom_cc_limits *limits, int32_t *count) {
    *count += *count < INT32_MAX;
    int64_t raised = state->target + target_step(state);
    state->target = LOOM_MIN(raised, state->line_rate);
    limits->rate = (limits->rate + state->target + 1) / 2;
    if (limits->rate == state->line_rate)
        state->increase_at = LOOM_NEVER;
    limits->wake_at = LOOM_MIN(state->increase_at, state->alpha_at);
}

static void on_send(void *data, loom_cc_limits *limits, const loom_cc_packet *packet) {
    dcqcn_state *state = data;
    state->bytes += packet->wire_bytes;
    while (state->increase_at != LOOM_NEVER && state->bytes >= state->config->byte_counter) {
        state->bytes -= state->config->byte_counter;
        increase(state, limits, &state->byte_count);
    }
}

static int64_t bytes_to_rise(const void *data) {
    const dcqcn_state *state = data;
    return state->increase_at == LOOM_NEVER ? INT64_MAX
                                            : state->config->byte_counter - state->bytes;
}

static const char *prepare(void *config, loom_cc_needs *needs) {
    (void)config;
    needs->bytes_to_change = bytes_to_rise;
    return NULL;
}

static void on_cnp(void *data, loom_cc_limits *limits, loom_time now) {
    dcqcn_state *state = data;
    const dcqcn_config *config = state->config;
    int64_t cut = (int64_t)((double)limits->rate * (1 - state->alpha / 2));
    state->target = limits->rate;
    limits->rate = LOOM_CLAMP(cut, config->min_rate, state->line_rate);
    state->alpha = (1 - config->g) * state->alpha + config->g;
    state->bytes = state->timer_count = state->byte_count = 0;
    state->increase_at = now + config->increase_period;
    state->alpha_at = now + config->alpha_period;
    limits->wake_at = LOOM_MIN(state->increase_at, state->alpha_at);
}

static void on_timer(void *data, loom_cc_limits *limits, loom_time now) {
    dcqcn_state *state = data;
    if (now >= state->alpha_at) {
        state->alpha *= 1 - state->config->g;
        state->alpha_at =
            state->alpha < NEGLIGIBLE_ALPHA ? LOOM_NEVER : now + state->config->alpha_period;
    }
    if (now >= state->increase_at) {
        state->increase_at = now + state->config->increase_period;
        increase(state, limits, &state->timer_count);
    }
    limits->wake_at = LOOM_MIN(state->increase_at, state->alpha_at);
}

static void sample(const void *data, loom_time now, double *values) {
    const dcqcn_state *state = data;
    (void)now;
    values[0] = state->alpha;
    values[1] = (double)state->target;
}

const loom_cc loom_dcqcn = {
    .name = "dcqcn",
    .variant = "paper",
    .params = params,
    .config_size = sizeof(dcqcn_config),
    .state_size = sizeof(dcqcn_state),
    .prepare = prepare,
    .start = start,
    .on_send = on_send,
    .on_cnp = on_cnp,
    .on_timer = on_timer,
    .series = (const char *const[]){"alpha", "target_rate_bps", NULL},
    .sample = sample,
};
