/* One file with a transport, a sprayer and a load balancer. Each breaks the rule that its key
 * `fault` names, or with 0 behaves and shows what it can do. */
#include <loomsim/plugin.h>

typedef struct {
    int64_t fault;
} rogue_config;

#define LOOM_CONFIG rogue_config
static const loom_cc_param params[] = {{LOOM_CC_KEY(fault, COUNT), "0", "9", "0", "Which."}, {0}};

/* The transport lets one packet go for each tick of a timer at its receiver. Its own sprayer keeps
 * to the last port. */
typedef struct {
    int64_t fault;
    loom_cc_end *end;
    int64_t ports;
    int64_t message_bytes;
    int64_t message_left;
} end_state;

static const char *prepare(void *config, loom_cc_needs *needs) {
    (void)config;
    needs->dscp_values = UINT64_C(1) << 26;
    return NULL;
}

static void open_end(void *state, const void *config, const loom_cc_path *path, loom_time now) {
    (void)now;
    *(end_state *)state =
        (end_state){((const rogue_config *)config)->fault, path->end, .ports = path->ports};
}

static void on_send(void *state, loom_cc_limits *limits, const loom_cc_packet *packet) {
    end_state *self = state;
    self->message_bytes = loom_cc_backlog_of(self->end).message_bytes;
    self->message_left = loom_cc_backlog_of(self->end).message_left;
    limits->is_held = true;
    limits->dscp = self->fault == 1 ? 27 : 26;
    if (self->fault == 2)
        loom_cc_wake(self->end, packet->now + LOOM_US);
}

static void on_tick(void *state, loom_cc_limits *limits, const loom_cc_packet *packet) {
    (void)state, (void)packet;
    limits->is_held = false;
}

static void tick(void *state, const void *config, loom_time now) {
    const end_state *self = state;
    (void)config;
    for (int i = 0; i < (self->fault == 3 ? 100 : 1); i++)
        loom_cc_send(self->end, NULL);
    loom_cc_wake(self->end, self->fault == 3 ? now : now + 10 * LOOM_US);
}

static void accept(void *state, const void *config, const loom_cc_path *path, loom_time now) {
    open_end(state, config, path, now);
    loom_cc_wake(path->end, now + LOOM_MS);
    loom_cc_wake(path->end, now + 10 * LOOM_US);
}

static void sample(const void *state, loom_time now, double *values) {
    (void)now;
    values[0] = (double)((const end_state *)state)->message_bytes;
    values[1] = (double)((const end_state *)state)->message_left;
}

static uint64_t last_port(void *state) {
    const end_state *self = state;
    return self->fault == 4 ? 0 : UINT64_C(1) << (self->ports - (self->fault != 5));
}

static int64_t choose_path(void *state, int64_t port, loom_time now) {
    const end_state *self = state;
    (void)now;
    if (self->fault == 7)
        loom_cc_probe(self->end, port + 1, 0);
    return self->fault == 6 ? LOOM_MOST_PATHS : 0;
}

static const loom_sprayer pinner = {.name = "pinner",
                                    .params = params,
                                    .config_size = sizeof(rogue_config),
                                    .state_size = sizeof(end_state),
                                    .start = open_end,
                                    .ports = last_port,
                                    .choose = choose_path};

static const loom_cc ticker = {.name = "ticker",
                               .params = params,
                               .config_size = sizeof(rogue_config),
                               .state_size = sizeof(end_state),
                               .receiver_size = sizeof(end_state),
                               .prepare = prepare,
                               .on_send = on_send,
                               .on_control = on_tick,
                               .accept = accept,
                               .on_receiver_timer = tick,
                               .series =
                                   (const char *const[]){"message_bytes", "message_left", NULL},
                               .sample = sample,
                               .sprayer = &pinner};

/* The balancer takes each packet by way of the last leaf. */
static const char *prepare_detours(void *config, loom_lb_needs *needs) {
    (void)config;
    needs->stretch = 2;
    return NULL;
}

static int64_t choose_port(void *at_switch, const void *config, const loom_lb_packet *packet) {
    int64_t fault = ((const rogue_config *)config)->fault, via = packet->at->leaves - (fault != 4);
    bool *has_passed = packet->header;
    (void)at_switch;
    if (fault == 1 || fault == 2)
        return fault == 1 ? packet->ways : 0;
    if (fault == 5) /* up to the border, and over it */
        return packet->ways - 1;
    *has_passed |= packet->at->number == via;
    if (*has_passed)
        return fault == 3 && packet->at->number != via ? packet->towards(packet, via) : -1;
    return packet->towards(packet, via);
}

static const loom_lb wanderer = {.name = "wanderer",
                                 .params = params,
                                 .config_size = sizeof(rogue_config),
                                 .header_size = 8,
                                 .prepare = prepare_detours,
                                 .choose = choose_port};

LOOM_PLUGIN_OF(LOOM_CONTROLS(&ticker), LOOM_SPRAYERS(&pinner), LOOM_BALANCERS(&wanderer));
