/* PowerTCP (Addanki, Michel and Schmid, NSDI 2022). Switches stamp their ports' state on packets,
 * as for HPCC. A port's *power* is its rate of traffic, times its queue plus a bandwidth-delay
 * product. That is 1, once normalised, at a full link with no queue. The sender divides its rate by
 * the highest power on its path. The constants and the floor are those of the authors' simulator.
 */
#include <loomsim/plugin.h>

enum { MOST_HOPS = 8 };

typedef struct {
    double gamma;
    double target;
    int64_t additive_step;
    int64_t min_rate;
} power_config;

#define LOOM_CONFIG power_config
static const loom_cc_param params[] = {
    {LOOM_CC_KEY(gamma, RATIO), "0.01", "1", "0.9",
     "The weight of the new rate against the last round trip's."},
    {LOOM_CC_KEY(target, RATIO), "0.01", "2", "0.95", "The power to aim for."},
    {LOOM_CC_KEY(additive_step, RATE), "1kbps", "100Tbps", "150Mbps", "Added each round trip."},
    {LOOM_CC_KEY(min_rate, RATE), "1kbps", "100Tbps", "100Mbps", "The rate never goes below this."},
    {0}};

typedef struct {
    loom_time time;
    int64_t sent_bytes;
    int64_t queue_bytes;
    int64_t rate;
} stamp;

typedef struct {
    const power_config *config;
    double rtt;            /* idle, in seconds */
    double line_rate;      /* bit/s */
    double reference_rate; /* at the start of the round trip */
    double power;          /* smoothed */
    int64_t round_end;     /* the round trip is over when more packets than this are acknowledged */
    stamp last[MOST_HOPS];
} power_state;

static const char *prepare(void *config, loom_cc_needs *needs) {
    (void)config;
    needs->header_wire_bytes = 42;
    needs->scaled_window = true;
    return NULL;
}

static void start(void *state, loom_cc_limits *limits, const void *config, const loom_cc_path *path,
                  loom_time now) {
    (void)now;
    *(power_state *)state =
        (power_state){config, (double)path->base_rtt / LOOM_SECOND, (double)path->line_rate,
                      (double)limits->rate, .power = 1};
}

static bool on_switch(void *port, const void *config, const loom_cc_hop *hop) {
    (void)port, (void)config;
    ((stamp *)hop->header)[LOOM_MIN(hop->index, MOST_HOPS - 1)] =
        (stamp){hop->now, hop->sent_bytes, hop->queue_bytes, hop->rate};
    return false;
}

static void measure(power_state *self, const stamp *stamps, int64_t hops) {
    double highest = 0, weight = 0;
    for (int64_t i = 0; i < hops; i++) {
        const stamp *now = &stamps[i], *before = &self->last[i];
        double seconds = (double)(now->time - before->time) / LOOM_SECOND,
               capacity = (double)now->rate / 8;
        if (seconds <= 0)
            continue;
        /* What arrived is what left, and what the queue gained. */
        double arrived =
            (double)(now->sent_bytes - before->sent_bytes + now->queue_bytes - before->queue_bytes);
        double current = LOOM_MAX(arrived / seconds / capacity, 0.5);
        double power = current * (1 + (double)now->queue_bytes / (capacity * self->rtt));
        weight = power > highest ? LOOM_MIN(seconds / self->rtt, 1) : weight;
        highest = LOOM_MAX(highest, power);
    }
    self->power += (highest - self->power) * weight;
}

static void on_ack(void *state, loom_cc_limits *limits, const loom_cc_ack *ack) {
    power_state *self = state;
    const power_config *config = self->config;
    const stamp *stamps = ack->header;
    int64_t hops = LOOM_MIN(ack->hops, MOST_HOPS);
    if (self->round_end > 0) {
        measure(self, stamps, hops);
        double aim =
            self->reference_rate * config->target / self->power + (double)config->additive_step;
        double rate = config->gamma * aim + (1 - config->gamma) * self->reference_rate;
        limits->rate = (int64_t)LOOM_CLAMP(rate, (double)config->min_rate, self->line_rate);
    }
    for (int64_t i = 0; i < hops; i++)
        self->last[i] = stamps[i];
    if (ack->acked > LOOM_MIN(self->round_end, ack->sent)) {
        self->reference_rate = (double)limits->rate;
        self->round_end = ack->sent;
    }
}

static const loom_cc powertcp = {.name = "powertcp",
                                 .params = params,
                                 .config_size = sizeof(power_config),
                                 .state_size = sizeof(power_state),
                                 .header_size = MOST_HOPS * sizeof(stamp),
                                 .prepare = prepare,
                                 .start = start,
                                 .on_ack = on_ack,
                                 .on_switch = on_switch};
LOOM_PLUGIN(&powertcp);
