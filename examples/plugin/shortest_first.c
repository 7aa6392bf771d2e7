/* A transport after Homa (SIGCOMM 2018), cut down to its core. A sender sends one round trip's
 * worth of a message unasked, at high priority, and says how much is left. The receiving NIC grants
 * the rest to the sender that has least left, a packet for each packet that arrives. It takes no
 * loss into account, so it needs a lossless fabric. */
#include <loomsim/plugin.h>

enum { UNASKED_DSCP = 34, GRANTED_DSCP = 26 };

/* In packets, counted from the queue pair's first. */
typedef struct {
    int64_t posted;  /* to the receiver */
    int64_t allowed; /* either way */
} header;

static const char *prepare(void *config, loom_cc_needs *needs) {
    (void)config;
    needs->dscp_values = UINT64_C(1) << UNASKED_DSCP | UINT64_C(1) << GRANTED_DSCP;
    return NULL;
}

static int64_t packets_in_rtt(const loom_cc_path *path) {
    return 1 + (int64_t)((double)path->line_rate / 8 * (double)path->base_rtt / LOOM_SECOND) /
                   path->frame_bytes;
}

typedef struct {
    int64_t mtu;
    int64_t rtt_packets;
    int64_t sent;
    int64_t unasked_end;
    header counts;
} sender;

static void follow(const sender *self, loom_cc_limits *limits) {
    limits->is_held = self->sent >= self->counts.allowed && self->sent < self->counts.posted;
    limits->dscp = self->sent < self->unasked_end ? UNASKED_DSCP : GRANTED_DSCP;
}

static void start(void *state, loom_cc_limits *limits, const void *config, const loom_cc_path *path,
                  loom_time now) {
    (void)limits, (void)config, (void)now;
    *(sender *)state = (sender){.mtu = path->mtu, .rtt_packets = packets_in_rtt(path)};
}

static void on_post(void *state, loom_cc_limits *limits, int64_t message_bytes, loom_time now) {
    sender *self = state;
    (void)now;
    if (self->sent >= self->counts.posted)
        self->counts.allowed = self->unasked_end = self->sent + self->rtt_packets;
    self->counts.posted = LOOM_MAX(self->counts.posted, self->sent) +
                          LOOM_MAX((message_bytes + self->mtu - 1) / self->mtu, 1);
    follow(self, limits);
}

static void on_send(void *state, loom_cc_limits *limits, const loom_cc_packet *packet) {
    sender *self = state;
    self->sent++;
    *(header *)packet->header = self->counts;
    follow(self, limits);
}

static void on_grant(void *state, loom_cc_limits *limits, const loom_cc_packet *packet) {
    sender *self = state;
    self->counts.allowed =
        LOOM_MAX(self->counts.allowed, ((const header *)packet->header)->allowed);
    follow(self, limits);
}

typedef struct receiver {
    struct receiver *next; /* at the same NIC */
    struct receiver **first;
    loom_cc_end *end;
    int64_t rtt_packets;
    int64_t arrived;
    header counts;
} receiver;

static void accept(void *state, const void *config, const loom_cc_path *path, loom_time now) {
    receiver **first = path->nic->state;
    (void)config, (void)now;
    *(receiver *)state = (receiver){*first, first, path->end, .rtt_packets = packets_in_rtt(path)};
    *first = state;
}

static void release(void *state, loom_time now) {
    receiver *self = state, **link = self->first;
    (void)now;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
}

static int64_t left_of(const receiver *self) {
    return self->counts.posted - self->arrived;
}

static bool on_receive(void *state, const void *config, const loom_cc_packet *packet) {
    receiver *self = state, *best = NULL;
    const header *told = packet->header;
    (void)config;
    self->arrived++;
    self->counts = (header){LOOM_MAX(self->counts.posted, told->posted),
                            LOOM_MAX(self->counts.allowed, told->allowed)};
    for (receiver *own = *self->first; own; own = own->next)
        if (own->counts.allowed < own->counts.posted && (!best || left_of(own) < left_of(best)))
            best = own;
    if (best && best->counts.allowed < best->arrived + best->rtt_packets) {
        best->counts.allowed = best->arrived + best->rtt_packets;
        loom_cc_send(best->end, &best->counts);
    }
    return false;
}

static const loom_cc shortest_first = {.name = "shortest_first",
                                       .state_size = sizeof(sender),
                                       .receiver_size = sizeof(receiver),
                                       .nic_size = sizeof(receiver *),
                                       .header_size = sizeof(header),
                                       .prepare = prepare,
                                       .start = start,
                                       .on_post = on_post,
                                       .on_send = on_send,
                                       .on_control = on_grant,
                                       .accept = accept,
                                       .on_receive = on_receive,
                                       .release = release};
LOOM_PLUGIN(&shortest_first);
