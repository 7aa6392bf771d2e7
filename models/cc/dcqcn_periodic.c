/* This is DCQCN as NVIDIA documents it for ConnectX, and as the ns-3 HPCC simulator imitates that.
 * A CNP does not cut the rate itself. It is only noted, and two periodic clocks, which start at the
 * first CNP, update alpha and cut the rate. Rises pass through three stages: fast recovery,
 * additive increase and hyper increase. Each variant has keys with its own names and units, which
 * are translated into one set of rules. */
#include <loomsim/plugin.h>

#define MBPS INT64_C(1000000)

enum { NEVER_RELEASED = -1, CNPS_PER_FLOW = 2 };

typedef struct {
    loom_time alpha_period;    /* between updates of alpha */
    loom_time cut_period;      /* the least time between two cuts */
    loom_time increase_period; /* the rate rises after this long without a cut */
    double gain;               /* weight of the newest sample in alpha, 0 to 1 */
    double first_alpha;        /* alpha at the first CNP, 0 to 1 */
    double cut_per_alpha;      /* a cut takes alpha times this fraction of the rate */
    double least_kept;         /* the least fraction of the rate that a cut keeps */
    int64_t first_rate;        /* bit/s at the first CNP; 0 to use `first_share` */
    double first_share;        /* the fraction of the rate that the first CNP keeps */
    int64_t min_rate;          /* bit/s */
    int64_t additive_step;     /* bit/s, or LOOM_AUTO */
    int64_t hyper_step;        /* bit/s, or LOOM_AUTO */
    int64_t byte_counter;      /* wire bytes sent that earn a rise; 0 if bytes earn none */
    int64_t recovery_rises;    /* rises in fast recovery */
    int64_t additive_rises;    /* rises in additive increase */
    int64_t release_rate; /* bit/s that ends the limiting; 0 for the line rate, or NEVER_RELEASED */
    bool always_clamps;   /* every cut first sets the target to the rate */
    bool timer_arms_clamp; /* a rise by the timer arms the clamp, as one by bytes does */
} dcqcn_rules;

typedef struct {
    const dcqcn_rules *rules;
    int64_t line_rate;     /* bit/s */
    int64_t target;        /* bit/s; each rise takes the rate halfway to this */
    int64_t bytes;         /* wire bytes sent towards the byte counter's next rise */
    double alpha;          /* the estimate of congestion, 0 to 1 */
    loom_time first_cnp;   /* when the clocks started; LOOM_NEVER without a rate limiter */
    loom_time alpha_at;    /* alpha's next update; LOOM_NEVER without a rate limiter */
    loom_time cut_at;      /* the next cut; LOOM_NEVER if no CNP calls for one */
    loom_time increase_at; /* the timer's next rise; LOOM_NEVER if none is needed */
    int64_t rises;         /* since the last cut, by timer or by bytes */
    bool cnp_for_alpha;    /* a CNP has come since alpha's last update */
    bool clamp_is_armed;   /* the next cut first sets the target to the rate */
} dcqcn_state;

/* A queue pair has no rate limiter until a CNP comes. */
static void release(dcqcn_state *state, loom_cc_limits *limits) {
    limits->rate = state->line_rate;
    *state = (dcqcn_state){.rules = state->rules,
                           .line_rate = state->line_rate,
                           .target = state->line_rate,
                           .first_cnp = LOOM_NEVER,
                           .alpha_at = LOOM_NEVER,
                           .cut_at = LOOM_NEVER,
                           .increase_at = LOOM_NEVER};
}

static void start(void *data, loom_cc_limits *limits, const void *rules, const loom_cc_path *path,
                  loom_time now) {
    dcqcn_state *state = data;
    (void)now;
    state->rules = rules;
    state->line_rate = path->line_rate;
    release(state, limits);
}

/* Alpha matters only at a cut, so its ticks, one a microsecond, need no events. */
static void catch_up_alpha(dcqcn_state *state, loom_time now) {
    const dcqcn_rules *rules = state->rules;
    if (state->alpha_at > now)
        return;
    int64_t quiet_ticks = (now - state->alpha_at) / rules->alpha_period;
    state->alpha_at += (quiet_ticks + 1) * rules->alpha_period;
    double decay = 1 - rules->gain;
    state->alpha = decay * state->alpha + (state->cnp_for_alpha ? rules->gain : 0);
    state->cnp_for_alpha = false;
    for (; quiet_ticks > 0; quiet_ticks /= 2, decay *= decay)
        state->alpha *= quiet_ticks % 2 ? decay : 1;
}

static void on_cnp(void *data, loom_cc_limits *limits, loom_time now) {
    dcqcn_state *state = data;
    const dcqcn_rules *rules = state->rules;
    if (state->first_cnp == LOOM_NEVER) {
        int64_t rate = rules->first_rate ? rules->first_rate
                                         : (int64_t)(rules->first_share * (double)limits->rate);
        limits->rate = state->target = LOOM_CLAMP(rate, rules->min_rate, state->line_rate);
        state->alpha = rules->first_alpha;
        state->first_cnp = now;
        state->alpha_at = now + rules->alpha_period;
    } else {
        catch_up_alpha(state, now);
        state->cnp_for_alpha = true;
    }
    if (state->cut_at == LOOM_NEVER)
        state->cut_at = now + rules->cut_period - (now - state->first_cnp) % rules->cut_period;
    limits->wake_at = LOOM_MIN(state->cut_at, state->increase_at);
}

static void cut(dcqcn_state *state, loom_cc_limits *limits, loom_time now) {
    const dcqcn_rules *rules = state->rules;
    catch_up_alpha(state, now);
    if (rules->always_clamps || state->clamp_is_armed)
        state->target = limits->rate;
    double kept = LOOM_MAX(1 - state->alpha * rules->cut_per_alpha, rules->least_kept);
    int64_t rate = (int64_t)((double)limits->rate * kept);
    limits->rate = LOOM_CLAMP(rate, rules->min_rate, state->line_rate);
    state->bytes = state->rises = 0;
    state->clamp_is_armed = false;
    state->cut_at = LOOM_NEVER;
    state->increase_at = now + rules->increase_period;
}

static int64_t target_step(const dcqcn_state *state) {
    const dcqcn_rules *rules = state->rules;
    if (state->rises <= rules->recovery_rises)
        return 0;
    return state->rises <= rules->recovery_rises + rules->additive_rises
               ? loom_cc_or(rules->additive_step, state->line_rate / 5000)
               : loom_cc_or(rules->hyper_step, state->line_rate / 500);
}

static void increase(dcqcn_state *state, loom_cc_limits *limits) {
    int64_t release_rate = state->rules->release_rate;
    state->rises++;
    int64_t raised = state->target + target_step(state);
    state->target = LOOM_MIN(raised, state->line_rate);
    limits->rate = (limits->rate + state->target + 1) / 2;
    bool is_full = limits->rate == state->line_rate;
    if (is_full)
        state->increase_at = LOOM_NEVER;
    /* A cut that is due comes first. */
    if (release_rate != NEVER_RELEASED && state->cut_at == LOOM_NEVER &&
        (is_full || (release_rate && limits->rate >= release_rate)))
        release(state, limits);
}

static void on_timer(void *data, loom_cc_limits *limits, loom_time now) {
    dcqcn_state *state = data;
    if (now >= state->increase_at) {
        state->increase_at = now + state->rules->increase_period;
        state->clamp_is_armed |= state->rules->timer_arms_clamp;
        increase(state, limits);
    }
    if (now >= state->cut_at)
        cut(state, limits, now);
    limits->wake_at = LOOM_MIN(state->cut_at, state->increase_at);
}

static void count_bytes(void *data, loom_cc_limits *limits, const loom_cc_packet *packet) {
    dcqcn_state *state = data;
    state->bytes += packet->wire_bytes;
    while (state->increase_at != LOOM_NEVER && state->rules->byte_counter &&
           state->bytes >= state->rules->byte_counter) {
        state->bytes -= state->rules->byte_counter;
        state->clamp_is_armed = true;
        increase(state, limits);
        limits->wake_at = LOOM_MIN(state->cut_at, state->increase_at);
    }
}

static int64_t bytes_to_rise(const void *data) {
    const dcqcn_state *state = data;
    int64_t counter = state->rules->byte_counter;
    return state->increase_at == LOOM_NEVER || !counter ? INT64_MAX : counter - state->bytes;
}

static const char *const series[] = {"alpha", "target_rate_bps", NULL};

static void sample(const void *data, loom_time now, double *values) {
    dcqcn_state copy = *(const dcqcn_state *)data;
    catch_up_alpha(&copy, now);
    values[0] = copy.alpha;
    values[1] = (double)copy.target;
}

/* The settings have NVIDIA's names and units; connectx_params describes them. */
typedef struct {
    dcqcn_rules rules; /* made from the settings; it must come first, as `start` casts to it */
    int64_t min_time_between_cnps;      /* microseconds */
    int64_t roce_cc_cnp_moderation;     /* CNPS_PER_FLOW, or else that time is for a whole port */
    int64_t cnp_dscp;                   /* or LOOM_AUTO */
    int64_t dce_tcp_rtt;                /* microseconds */
    int64_t dce_tcp_g;                  /* out of 1024 */
    int64_t initial_alpha_value;        /* out of 1024 */
    int64_t rate_to_set_on_first_cnp;   /* Mb/s; 0 for 85% of the line rate */
    int64_t rate_reduce_monitor_period; /* microseconds */
    int64_t rpg_gd;                     /* log2 of what alpha is divided by in a cut */
    int64_t rpg_min_dec_fac;            /* percent */
    int64_t rpg_min_rate;               /* Mb/s */
    int64_t rpg_max_rate;               /* Mb/s; 0 for the line rate */
    int64_t clamp_tgt_rate;             /* 0 or 1 */
    int64_t clamp_tgt_rate_after_time_inc; /* 0 or 1 */
    int64_t rpg_time_reset;                /* microseconds */
    int64_t rpg_byte_reset;                /* units of 64 bytes; 0 if bytes earn no rise */
    int64_t rpg_threshold; /* rises in fast recovery, and again in additive increase */
    int64_t rpg_ai_rate;   /* Mb/s */
    int64_t rpg_hai_rate;  /* Mb/s */
} connectx_config;

/* The ranges hold all that mstflint's database allows, but an rpg_time_reset of 0, which it does
 * not explain. */
#define MOST_MBPS "4294967295"
#define LOOM_CONFIG connectx_config
static const loom_cc_param connectx_params[] = {
    {LOOM_CC_KEY(min_time_between_cnps, COUNT), "0", "131071", "4",
     "Least microseconds between two CNPs, in place of nic.cnp_interval."},
    {LOOM_CC_KEY(roce_cc_cnp_moderation, COUNT), "0", "2", "0",
     "What that time is kept for. 0 or 1: the whole port. 2: each queue pair."},
    {LOOM_CC_KEY(cnp_dscp, COUNT), "0", "63", "auto", "DSCP of CNPs. auto: nic.cnp_dscp."},
    {"cnp_802p_prio", 0, LOOM_CC_UNUSED, "0", "7", "",
     "Accepted, but without effect: a CNP's class follows its DSCP."},
    {LOOM_CC_KEY(dce_tcp_rtt, COUNT), "1", "131071", "1", "Microseconds between updates of alpha."},
    {LOOM_CC_KEY(dce_tcp_g, COUNT), "0", "1023", "1019", "Weight of the old alpha, of 1024."},
    {LOOM_CC_KEY(initial_alpha_value, COUNT), "0", "1023", "1023",
     "Alpha at the first CNP, of 1024."},
    {LOOM_CC_KEY(rate_to_set_on_first_cnp, COUNT), "0", MOST_MBPS, "0",
     "Rate and target at the first CNP, in Mb/s. 0: 85% of the line rate."},
    {LOOM_CC_KEY(rate_reduce_monitor_period, COUNT), "1", "1000000", "4",
     "Least microseconds between two cuts."},
    {LOOM_CC_KEY(rpg_gd, COUNT), "0", "15", "11",
     "A cut takes alpha / 2^rpg_gd of the rate, with alpha out of 1024."},
    {LOOM_CC_KEY(rpg_min_dec_fac, COUNT), "0", "100", "50",
     "Least percentage of the rate that a cut keeps."},
    {LOOM_CC_KEY(rpg_min_rate, COUNT), "0", MOST_MBPS, "1",
     "No cut goes below this, in Mb/s, or below 1."},
    {LOOM_CC_KEY(rpg_max_rate, COUNT), "0", MOST_MBPS, "0",
     "A queue pair that regains this rate, in Mb/s, is limited no more. 0: the line rate."},
    {LOOM_CC_KEY(clamp_tgt_rate, COUNT), "0", "1", "0",
     "1: every cut sets the target to the rate. 0: only the first cut after an increase does."},
    {LOOM_CC_KEY(clamp_tgt_rate_after_time_inc, COUNT), "0", "1", "1",
     "1: an increase by the timer counts for that, as one by bytes always does."},
    {LOOM_CC_KEY(rpg_time_reset, COUNT), "1", "131071", "300",
     "The rate rises after this many microseconds without a cut."},
    {LOOM_CC_KEY(rpg_byte_reset, COUNT), "0", "4294967295", "32767",
     "The rate also rises after this many units of 64 bytes. 0: it does not."},
    {LOOM_CC_KEY(rpg_threshold, COUNT), "0", "31", "1",
     "Rises in fast recovery, which leaves the target alone, and then in additive increase."},
    {LOOM_CC_KEY(rpg_ai_rate, COUNT), "0", MOST_MBPS, "5",
     "Additive increase of the target, in Mb/s."},
    {LOOM_CC_KEY(rpg_hai_rate, COUNT), "0", MOST_MBPS, "50",
     "Increase of the target at all later rises, in Mb/s."},
    {0}};
#undef LOOM_CONFIG

static const char *prepare_connectx(void *data, loom_cc_needs *needs) {
    connectx_config *config = data;
    needs->cnp_interval = config->min_time_between_cnps * LOOM_US;
    needs->cnps_by_port = config->roce_cc_cnp_moderation != CNPS_PER_FLOW;
    needs->cnp_dscp = config->cnp_dscp;
    needs->bytes_to_change = bytes_to_rise;
    config->rules = (dcqcn_rules){
        .alpha_period = config->dce_tcp_rtt * LOOM_US,
        .cut_period = config->rate_reduce_monitor_period * LOOM_US,
        .increase_period = config->rpg_time_reset * LOOM_US,
        .gain = 1 - (double)config->dce_tcp_g / 1024,
        .first_alpha = (double)config->initial_alpha_value / 1024,
        .cut_per_alpha = 1024.0 / (1 << config->rpg_gd),
        .least_kept = (double)config->rpg_min_dec_fac / 100,
        .first_rate = config->rate_to_set_on_first_cnp * MBPS,
        .first_share = 0.85,
        .min_rate = LOOM_MAX(config->rpg_min_rate, 1) * MBPS,
        .release_rate = config->rpg_max_rate * MBPS,
        .additive_step = config->rpg_ai_rate * MBPS,
        .hyper_step = config->rpg_hai_rate * MBPS,
        .byte_counter = config->rpg_byte_reset * 64,
        .recovery_rises = config->rpg_threshold,
        .additive_rises = config->rpg_threshold,
        .always_clamps = config->clamp_tgt_rate,
        .timer_arms_clamp = config->clamp_tgt_rate_after_time_inc,
    };
    return NULL;
}

const loom_cc loom_dcqcn_connectx = {
    .name = "dcqcn",
    .variant = "connectx",
    .params = connectx_params,
    .config_size = sizeof(connectx_config),
    .state_size = sizeof(dcqcn_state),
    .prepare = prepare_connectx,
    .start = start,
    .on_send = count_bytes,
    .on_cnp = on_cnp,
    .on_timer = on_timer,
    .series = series,
    .sample = sample,
};

#define NS3_KEY(name, field, kind) name, offsetof(dcqcn_rules, field), LOOM_CC_##kind
static const loom_cc_param ns3_params[] = {
    {NS3_KEY("g", gain, RATIO), "0.00001", "1", "0.00390625",
     "EWMA_GAIN: the weight of the newest sample in alpha."},
    {NS3_KEY("alpha_resume_interval", alpha_period, TIME), "100ns", "1s", "1us",
     "Time between updates of alpha."},
    {NS3_KEY("rate_decrease_interval", cut_period, TIME), "100ns", "1s", "4us",
     "Least time between two cuts."},
    {NS3_KEY("rp_timer", increase_period, TIME), "100ns", "1s", "300us",
     "The rate rises after each such time without a cut."},
    {NS3_KEY("fast_recovery_times", recovery_rises, COUNT), "0", "1000", "1",
     "Rises that leave the target alone."},
    {NS3_KEY("rate_ai", additive_step, RATE), "1kbps", "100Tbps", "auto",
     "Increase of the target at the next rise. auto: 5Mbps for each 25Gbps of line rate."},
    {NS3_KEY("rate_hai", hyper_step, RATE), "1kbps", "100Tbps", "auto",
     "Increase of the target at later rises. auto: 50Mbps for each 25Gbps."},
    {NS3_KEY("min_rate", min_rate, RATE), "1kbps", "100Tbps", "10Mbps", "No cut goes below this."},
    {NS3_KEY("clamp_target_rate", always_clamps, FLAG), NULL, NULL, "false",
     "Whether every cut sets the target to the rate, and not only the first after a rise."},
    {0}};

static const char *prepare_ns3(void *data, loom_cc_needs *needs) {
    dcqcn_rules *rules = data;
    needs->marks_on_acks = true;
    rules->first_alpha = rules->first_share = 1;
    rules->cut_per_alpha = 0.5;
    rules->additive_rises = 1;
    rules->release_rate = NEVER_RELEASED;
    rules->timer_arms_clamp = true;
    return NULL;
}

const loom_cc loom_dcqcn_ns3 = {
    .name = "dcqcn",
    .variant = "ns3",
    .params = ns3_params,
    .config_size = sizeof(dcqcn_rules),
    .state_size = sizeof(dcqcn_state),
    .prepare = prepare_ns3,
    .start = start,
    .on_cnp = on_cnp,
    .on_timer = on_timer,
    .series = series,
    .sample = sample,
};
