/* The paths of the Multipath Reliable Connection (MRC). An *entropy value* (EV) names a port and a
 * path. Each port has some that are *active*, which its packets take in rotation, and some
 * *spares*. A congested one is skipped once. One that loses a packet is *bad*: a spare of the same
 * port takes its place, and it is probed until it answers again. */
#include <loomsim/plugin.h>

enum { MOST_VALUES = 1024 };

typedef struct {
    int64_t active;
    int64_t spares;
    loom_time probe_period;
    int64_t answers;
} mrc_config;

#define LOOM_CONFIG mrc_config
static const loom_cc_param params[] = {
    {LOOM_CC_KEY(active, COUNT), "1", "512", "256",
     "Entropy values that a queue pair rotates through, shared out evenly over its ports."},
    {LOOM_CC_KEY(spares, COUNT), "0", "504", "64", "Further ones, to replace those that go bad."},
    {LOOM_CC_KEY(probe_period, TIME), "1us", "100s", "100us",
     "Each bad one is probed this often, while the queue pair sends."},
    {LOOM_CC_KEY(answers, COUNT), "1", "100", "3",
     "Probes in a row that must be answered before it is good again."},
    {0}};

enum { SPARE, ACTIVE, SKIPPED, BAD };

typedef struct {
    uint8_t health;
    uint8_t answers; /* to its latest probes */
    bool is_awaited; /* its latest probe has not been answered */
} entropy_value;

typedef struct {
    const mrc_config *config;
    loom_cc_end *end;
    int64_t ports;
    int64_t paths; /* of each port */
    int64_t quota; /* of active ones for each port */
    int64_t active[LOOM_MOST_NIC_PORTS];
    int64_t next[LOOM_MOST_NIC_PORTS]; /* the path that is next in each rotation */
    loom_time probes_due;              /* or LOOM_NEVER */
    entropy_value values[MOST_VALUES]; /* by port, then path */
} mrc_state;

static entropy_value *value_of(mrc_state *self, int64_t port, int64_t path) {
    return &self->values[port * self->paths + path];
}

/* Switches hash a path's number, so counting through them is already a shuffled order. */
static void start(void *state, const void *settings, const loom_cc_path *path, loom_time now) {
    const mrc_config *config = settings;
    mrc_state *self = state;
    (void)now;
    self->config = config;
    self->end = path->end;
    self->ports = path->ports;
    self->quota = LOOM_MAX(config->active / path->ports, 1);
    self->paths = self->quota + config->spares / path->ports;
    self->probes_due = LOOM_NEVER;
    for (int64_t port = 0; port < self->ports; port++)
        for (; self->active[port] < self->quota; self->active[port]++)
            value_of(self, port, self->active[port])->health = ACTIVE;
}

static uint64_t ports(void *state) {
    const mrc_state *self = state;
    uint64_t good = 0;
    for (int64_t port = 0; port < self->ports; port++)
        good |= (uint64_t)(self->active[port] > 0) << port;
    return good ? good : (UINT64_C(1) << self->ports) - 1;
}

static void probe_bad_ones(mrc_state *self, loom_time now) {
    self->probes_due = LOOM_NEVER;
    for (int64_t i = 0; i < self->ports * self->paths; i++) {
        entropy_value *own = &self->values[i];
        if (own->health != BAD)
            continue;
        *own = (entropy_value){BAD, own->is_awaited ? 0 : own->answers, true};
        loom_cc_probe(self->end, i / self->paths, i % self->paths);
        self->probes_due = now + self->config->probe_period;
    }
}

/* With no good one left, the bad ones are better than none. */
static int64_t choose(void *state, int64_t port, loom_time now) {
    mrc_state *self = state;
    if (now >= self->probes_due)
        probe_bad_ones(self, now);
    for (;;) {
        int64_t path = self->next[port];
        entropy_value *own = value_of(self, port, path);
        self->next[port] = (path + 1) % self->paths;
        if (own->health == ACTIVE || self->active[port] == 0)
            return path;
        own->health = own->health == SKIPPED ? ACTIVE : own->health;
    }
}

static void fill_quota(mrc_state *self, int64_t port) {
    for (int64_t path = 0; path < self->paths && self->active[port] < self->quota; path++)
        if (value_of(self, port, path)->health == SPARE) {
            value_of(self, port, path)->health = ACTIVE;
            self->active[port]++;
        }
}

static void on_news(void *state, const loom_path_news *news) {
    mrc_state *self = state;
    entropy_value *own = value_of(self, news->port, news->path);
    bool is_in_use = own->health == ACTIVE || own->health == SKIPPED;
    if (is_in_use && (news->event == LOOM_PATH_MARKED || news->event == LOOM_PATH_TRIMMED)) {
        own->health = SKIPPED;
    } else if (is_in_use && news->event == LOOM_PATH_LOST) {
        *own = (entropy_value){.health = BAD};
        self->active[news->port]--;
        self->probes_due = LOOM_MIN(self->probes_due, news->now + self->config->probe_period);
        fill_quota(self, news->port);
    } else if (own->health == BAD && news->event == LOOM_PATH_ANSWERED) {
        own->is_awaited = false;
        own->health = ++own->answers < self->config->answers ? BAD : SPARE;
        fill_quota(self, news->port);
    }
}

const loom_sprayer loom_mrc = {.name = "mrc",
                               .params = params,
                               .config_size = sizeof(mrc_config),
                               .state_size = sizeof(mrc_state),
                               .start = start,
                               .ports = ports,
                               .choose = choose,
                               .on_news = on_news};
