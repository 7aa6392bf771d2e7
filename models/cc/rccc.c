/* This is Ultra Ethernet's receiver-credit congestion control, after the consortium's simulator.
 *
 * A sender spends *credit* on each packet, and starts with some that is *speculative*. Each packet
 * carries a *target*: the total credit that the sender would like to have been granted. One *pacer*
 * at the receiving NIC grants credit to its senders in turn, at a little under its link's rate.
 * Targets and grants are totals since the start, so a later one makes up for one that is lost. */
#include <loomsim/plugin.h>
#include <sys/queue.h>

#define LEAST_SHARE 0.01
#define SHARE_STEP 0.01
#define TOLERATED_MARKS 0.3

enum { QUANTUM = 256, EMPTY_GRANT = 1024 };

typedef struct {
    bool nscc;
    double max_credit; /* in bandwidth-delay products */
    int64_t grant;     /* bytes */
    double pace;       /* the share of the link's rate that is granted */
    bool backs_off;
} rccc_config;

#define LOOM_CONFIG rccc_config
static const loom_cc_param params[] = {
    {LOOM_CC_KEY(nscc, FLAG), NULL, NULL, "false",
     "Whether NSCC's window must allow each packet too. It reads the keys of nic.nscc."},
    {LOOM_CC_KEY(max_credit, RATIO), "0.1", "100", "1.5",
     "The most credit that a sender holds, and what it starts with, in bandwidth-delay products."},
    {LOOM_CC_KEY(grant, SIZE), "256", "1MiB", "16KiB", "The most credit in one grant."},
    {LOOM_CC_KEY(pace, RATIO), "0.1", "2", "0.99",
     "The share of its link's rate at which a receiver grants credit."},
    {LOOM_CC_KEY(backs_off, FLAG), NULL, NULL, "true",
     "Whether, without NSCC on an oversubscribed fabric, marks and trims before the last hop slow "
     "the grants."},
    {0}};

/* A target on the way out, and a grant on the way back. */
typedef struct {
    int64_t bytes;
} rccc_header;

static const char *prepare(void *config, loom_cc_needs *needs) {
    needs->header_wire_bytes = 0; /* Ultra Ethernet's headers have room for it */
    needs->own_timeout = needs->spares_last_hop = true;
    needs->partner = ((const rccc_config *)config)->nscc ? "nscc" : NULL;
    return NULL;
}

static int64_t most_credit(const rccc_config *config, const loom_cc_path *path) {
    double bdp = (double)path->line_rate / 8 * (double)path->base_rtt / LOOM_SECOND;
    return LOOM_MAX((int64_t)(config->max_credit * bdp), path->frame_bytes);
}

/* ---- The sender ---- */

typedef struct {
    loom_cc_end *end;
    const loom_cc *nscc; /* or NULL */
    void *nscc_state;
    int64_t frame;   /* wire bytes of a full packet */
    int64_t most;    /* credit that it may hold */
    int64_t credit;  /* wire bytes; the last packet may overdraw it */
    int64_t granted; /* in total */
    bool is_speculating;
    bool is_idle; /* it has sent all that was posted */
    loom_time rtt;
    loom_time timeout;
    loom_time patience;     /* for a grant, before it asks again */
    loom_time held_since;   /* when it ran out of credit */
    loom_time next_request; /* none is sent before this */
} sender;

static int64_t backlog_bytes(loom_cc_backlog backlog) {
    return backlog.new_bytes + backlog.lost_bytes;
}

static rccc_header target_of(const sender *self, const loom_cc_limits *limits) {
    loom_cc_backlog backlog = loom_cc_backlog_of(self->end);
    int64_t demand = LOOM_MIN(backlog_bytes(backlog), self->most);
    if (self->nscc)
        demand = LOOM_MIN(demand, (limits->window + 1) * self->frame);
    demand -= self->credit;
    if (self->is_speculating && backlog.new_bytes > 0)
        demand = LOOM_MAX(demand, self->frame);
    demand = LOOM_MAX(demand, 0) / LOOM_MAX(backlog.rivals, 1);
    return (rccc_header){(self->granted + demand + QUANTUM - 1) / QUANTUM * QUANTUM};
}

/* A sender without credit may have nothing in flight to time out, so it has a timer of its own. */
static void follow_credit(sender *self, loom_cc_limits *limits, loom_time now) {
    self->held_since = limits->is_held ? self->held_since : now;
    limits->is_held = self->credit <= 0;
    if (!limits->is_held)
        limits->wake_at = LOOM_NEVER;
    else if (limits->wake_at == LOOM_NEVER)
        limits->wake_at = now + self->patience;
}

static void stop_speculating(sender *self, loom_cc_limits *limits, loom_time now) {
    self->credit = self->is_speculating ? LOOM_MIN(self->credit, 0) : self->credit;
    self->is_speculating = false;
    follow_credit(self, limits, now);
}

static void request(sender *self, const loom_cc_limits *limits, loom_time now) {
    if (!limits->is_held || now < self->next_request)
        return;
    const rccc_header header = target_of(self, limits);
    loom_cc_send(self->end, &header);
    self->next_request = now + self->rtt;
}

static void start(void *state, loom_cc_limits *limits, const void *config, const loom_cc_path *path,
                  loom_time now) {
    limits->timeout = 15 * LOOM_US + 6 * path->base_rtt * (path->trims ? 1 : 5);
    if (path->partner)
        path->partner->start(path->partner_state, limits, path->partner_config, path, now);
    *(sender *)state = (sender){.end = path->end,
                                .nscc = path->partner,
                                .nscc_state = path->partner_state,
                                .frame = path->frame_bytes,
                                .most = most_credit(config, path),
                                .credit = most_credit(config, path),
                                .is_speculating = true,
                                .rtt = path->base_rtt,
                                .timeout = limits->timeout,
                                .patience = limits->timeout};
}

/* Without a backlog it has asked for nothing, so no grant is on its way. */
static void on_post(void *state, loom_cc_limits *limits, int64_t message_bytes, loom_time now) {
    sender *self = state;
    (void)message_bytes;
    if (self->is_idle) {
        self->held_since = now;
        request(self, limits, now);
    }
    self->is_idle = false;
    follow_credit(self, limits, now);
}

static void on_send(void *state, loom_cc_limits *limits, const loom_cc_packet *packet) {
    sender *self = state;
    if (self->nscc)
        self->nscc->on_send(self->nscc_state, limits, packet);
    self->credit -= packet->wire_bytes;
    self->is_idle = loom_cc_backlog_of(self->end).new_bytes == 0;
    *(rccc_header *)packet->header = target_of(self, limits);
    follow_credit(self, limits, packet->now);
}

static void on_grant(void *state, loom_cc_limits *limits, const loom_cc_packet *packet) {
    sender *self = state;
    int64_t total = ((const rccc_header *)packet->header)->bytes;
    stop_speculating(self, limits, packet->now);
    if (total <= self->granted)
        return;
    /* Among many senders a turn is long in coming, and asking sooner would only take up the link.
     */
    if (limits->is_held)
        self->patience = LOOM_MAX(self->timeout, 2 * (packet->now - self->held_since));
    self->credit = LOOM_MIN(self->credit + total - self->granted, self->most);
    self->granted = total;
    follow_credit(self, limits, packet->now);
}

static void on_ack(void *state, loom_cc_limits *limits, const loom_cc_ack *ack) {
    sender *self = state;
    if (self->nscc)
        self->nscc->on_ack(self->nscc_state, limits, ack);
    stop_speculating(self, limits, ack->now);
}

static void on_loss(void *state, loom_cc_limits *limits, loom_time now) {
    sender *self = state;
    if (self->nscc)
        self->nscc->on_loss(self->nscc_state, limits, now);
    stop_speculating(self, limits, now);
}

/* The last hop is the pacer's business, so a trim there does not cut NSCC's window. */
static void on_trim_nak(void *state, loom_cc_limits *limits, bool at_last_hop, loom_time now) {
    if (at_last_hop)
        stop_speculating(state, limits, now);
    else
        on_loss(state, limits, now);
}

static void on_timeout(void *state, loom_cc_limits *limits, loom_time now) {
    sender *self = state;
    if (self->nscc)
        self->nscc->on_timeout(self->nscc_state, limits, now);
    stop_speculating(self, limits, now);
    request(self, limits, now);
}

static void on_timer(void *state, loom_cc_limits *limits, loom_time now) {
    sender *self = state;
    if (backlog_bytes(loom_cc_backlog_of(self->end)) == 0)
        return;
    request(self, limits, now);
    self->patience = LOOM_MIN(2 * self->patience, LOOM_MAX(100 * LOOM_MS, self->timeout));
    follow_credit(self, limits, now);
}

static void sample(const void *state, loom_time now, double *values) {
    (void)now;
    values[0] = (double)((const sender *)state)->credit;
}

/* ---- The receiver ---- */

typedef TAILQ_HEAD(turns, receiver) turns;

/* Packets that have reached the NIC in one period of backing off. */
typedef struct {
    double whole;
    double marked;
    double cut_early; /* trimmed before the last hop */
    double cut_late;
} tally;

typedef struct {
    loom_cc_end *end;
    turns wanting;   /* senders with unmet demand */
    turns satisfied; /* those that get credit unasked, when nobody wants any */
    bool is_running; /* its timer is set */
    double rate;     /* bit/s at its full share */

    double share;       /* of that rate, as it backs off */
    double least_share; /* a little under what the fabric can always carry */
    double marks;       /* the smoothed fraction of marked packets */
    double step;        /* the next rise of the share, if nothing is marked */
    loom_time rtt;
    loom_time period_end; /* LOOM_NEVER if it does not back off */
    uint64_t random;
    tally seen;
} pacer;

typedef struct receiver {
    TAILQ_ENTRY(receiver) turn;
    turns *line; /* that it stands in, or NULL */
    pacer *pacer;
    loom_cc_end *end;
    int64_t most;    /* credit that it grants unasked */
    int64_t target;  /* the highest that has come */
    int64_t granted; /* in total */
} receiver;

static void adjust_share(pacer *self) {
    const tally seen = self->seen;
    self->seen = (tally){0};
    self->marks = (self->marks + (seen.whole > 0 ? seen.marked / seen.whole : 0)) / 2;
    bool is_marked = self->marks > TOLERATED_MARKS, falls = is_marked || seen.cut_early > 0;
    if (seen.cut_early > 0)
        self->share -= seen.cut_early / (seen.whole + seen.cut_early + seen.cut_late);
    if (is_marked)
        self->share *= 1 - (self->marks - TOLERATED_MARKS) / 2;
    if (!falls)
        self->share += seen.marked > 0 ? SHARE_STEP : self->step;
    self->step = falls ? SHARE_STEP : LOOM_MIN(2 * self->step, 1);
    self->share = LOOM_CLAMP(self->share, self->least_share, 1);
}

/* Periods are 1.5 RTT, give or take a quarter. After many idle ones, more change nothing. */
static void end_periods(pacer *self, loom_time now) {
    enum { MOST_PERIODS = 32 };
    for (int i = 1; now >= self->period_end; i++) {
        adjust_share(self);
        double length = (double)self->rtt * (1.125 + 0.75 * loom_random_fraction(&self->random));
        self->period_end = (i < MOST_PERIODS ? self->period_end : now) + (loom_time)length + 1;
    }
}

static void stand_in(receiver *self, turns *line) {
    if (self->line)
        TAILQ_REMOVE(self->line, self, turn);
    self->line = line;
    if (line)
        TAILQ_INSERT_TAIL(line, self, turn);
}

static void accept(void *state, const void *settings, const loom_cc_path *path, loom_time now) {
    const rccc_config *config = settings;
    pacer *own = path->nic->state;
    *(receiver *)state =
        (receiver){.pacer = own, .end = path->end, .most = most_credit(config, path)};
    if (own->end)
        return;
    bool backs_off = config->backs_off && !config->nscc && path->oversubscription > 1;
    *own = (pacer){.end = path->nic,
                   .rate = config->pace * (double)path->line_rate,
                   .share = 1,
                   .least_share = LOOM_MAX(0.9 / path->oversubscription, LEAST_SHARE),
                   .step = SHARE_STEP,
                   .rtt = path->base_rtt,
                   .period_end = backs_off ? now : LOOM_NEVER,
                   .random = path->seed};
    TAILQ_INIT(&own->wanting);
    TAILQ_INIT(&own->satisfied);
}

static void release(void *state, loom_time now) {
    (void)now;
    stand_in(state, NULL);
}

/* A trim or a request earns a turn even with an old target, as a grant may have been lost. */
static void hear(receiver *self, const loom_cc_packet *packet, bool needs_turn) {
    pacer *own = self->pacer;
    int64_t target = ((const rccc_header *)packet->header)->bytes;
    end_periods(own, packet->now);
    if (target <= self->target && !needs_turn)
        return;
    self->target = LOOM_MAX(self->target, target);
    if (self->line != &own->wanting)
        stand_in(self, &own->wanting);
    if (!own->is_running)
        loom_cc_wake(own->end, packet->now);
    own->is_running = true;
}

static bool on_receive(void *state, const void *config, const loom_cc_packet *packet) {
    receiver *self = state;
    (void)config;
    hear(self, packet, false);
    self->pacer->seen.whole++;
    self->pacer->seen.marked += packet->marked;
    return false;
}

static void on_trimmed(void *state, const void *config, const loom_cc_packet *packet) {
    receiver *self = state;
    (void)config;
    hear(self, packet, true);
    ++*(packet->at_last_hop ? &self->pacer->seen.cut_late : &self->pacer->seen.cut_early);
}

static void on_request(void *state, const void *config, const loom_cc_packet *packet) {
    (void)config;
    hear(state, packet, true);
}

static void grant_next(void *nic, const void *settings, loom_time now) {
    const rccc_config *config = settings;
    pacer *self = nic;
    bool is_asked = !TAILQ_EMPTY(&self->wanting);
    receiver *next = TAILQ_FIRST(is_asked ? &self->wanting : &self->satisfied);
    self->is_running = next != NULL;
    if (!next)
        return;
    int64_t bytes =
        is_asked ? LOOM_CLAMP(next->target - next->granted, 0, config->grant) : config->grant;
    next->granted += bytes;
    loom_cc_send(next->end, &(rccc_header){next->granted});
    int64_t surplus = next->granted - next->target;
    stand_in(next, surplus < 0                        ? &self->wanting
                   : is_asked || surplus < next->most ? &self->satisfied
                                                      : NULL);
    end_periods(self, now);
    double seconds = 8.0 * (double)(bytes ? bytes : EMPTY_GRANT) / (self->rate * self->share);
    loom_cc_wake(self->end, now + (loom_time)(seconds * LOOM_SECOND));
}

const loom_cc loom_rccc = {
    .name = "rccc",
    .params = params,
    .config_size = sizeof(rccc_config),
    .state_size = sizeof(sender),
    .receiver_size = sizeof(receiver),
    .nic_size = sizeof(pacer),
    .header_size = sizeof(rccc_header),
    .prepare = prepare,
    .start = start,
    .on_post = on_post,
    .on_send = on_send,
    .on_control = on_grant,
    .on_ack = on_ack,
    .on_loss = on_loss,
    .on_trim_nak = on_trim_nak,
    .on_timeout = on_timeout,
    .on_timer = on_timer,
    .accept = accept,
    .on_receive = on_receive,
    .on_trimmed = on_trimmed,
    .on_receiver_control = on_request,
    .release = release,
    .on_nic_timer = grant_next,
    .series = (const char *const[]){"credit_bytes", NULL},
    .sample = sample,
};
