/* CONGA (Alizadeh and others, SIGCOMM 2014), for a leaf-spine fabric. Each port estimates its load,
 * and a packet gathers the highest on its way. The far leaf remembers that for each uplink of the
 * source leaf, and sends it back on any packet that goes the other way. A new flowlet takes the
 * uplink whose path is least loaded. */
#include <loomsim/plugin.h>
#include <math.h>

enum { TAGS = 64, LEVELS = 8 };

typedef struct {
    loom_time gap;
    loom_time tau;
    loom_time aging;
} conga_config;

#define LOOM_CONFIG conga_config
static const loom_cc_param params[] = {
    {LOOM_CC_KEY(gap, TIME), "1ns", "1s", "500us", "A longer gap in a flow starts a new flowlet."},
    {LOOM_CC_KEY(tau, TIME), "1us", "1s", "160us",
     "The time constant of a port's estimate of its load."},
    {LOOM_CC_KEY(aging, TIME), "1us", "100s", "10ms",
     "A load that was last fed back this long ago counts as none."},
    {0}};

/* A *tag* names an uplink of the source leaf. Loads are in eighths of a link. */
typedef struct {
    uint8_t tag;
    uint8_t load;
    bool has_feedback;
    uint8_t feedback_tag;
    uint8_t feedback_load;
} conga_header;

typedef struct {
    double bytes; /* sent of late: they decay with the time constant */
    loom_time updated_at;
} port_state;

typedef struct {
    uint8_t load_to[TAGS]; /* as that leaf has fed it back */
    loom_time heard_at[TAGS];
    uint8_t load_from[TAGS]; /* to be fed back to it */
    uint64_t known;          /* a bit for each tag that has come from it */
    unsigned turn;           /* the tag that was fed back last */
} leaf_state;

typedef struct {
    bool has_begun;
    int64_t port;
    loom_time last_seen;
} flowlet;

static const char *prepare(void *config, loom_lb_needs *needs) {
    (void)config;
    needs->header_wire_bytes = 0; /* it fits in spare bits of the overlay's header */
    return NULL;
}

/* Adds the bytes first. */
static uint8_t load_of(const conga_config *config, const loom_lb_packet *packet, int64_t way,
                       int64_t bytes) {
    port_state *port = packet->link(packet, way).state;
    port->bytes =
        port->bytes * exp((double)(port->updated_at - packet->now) / (double)config->tau) +
        (double)bytes;
    port->updated_at = packet->now;
    double full = (double)packet->look(packet, way).rate / 8 * (double)config->tau / LOOM_SECOND;
    return (uint8_t)LOOM_MIN(LEVELS * port->bytes / full, LEVELS - 1);
}

/* Among equals the flow keeps its uplink, or else takes one at random. */
static int64_t choose(void *at_switch, const void *settings, const loom_lb_packet *packet) {
    const conga_config *config = settings;
    flowlet *own = packet->flow;
    (void)at_switch;
    if (!packet->is_first_hop)
        return packet->usual;
    const leaf_state *far = packet->leaf_state(packet, packet->dst_leaf);
    bool goes_on = own->has_begun && packet->now - own->last_seen <= config->gap;
    int64_t best = 0, least = INT64_MAX;
    for (int64_t i = 0, first = loom_lb_any(packet); i < packet->ways && least >= 0; i++) {
        int64_t way = (first + i) % packet->ways, port = packet->link(packet, way).port;
        int64_t remote = packet->now - far->heard_at[port % TAGS] < config->aging
                             ? far->load_to[port % TAGS]
                             : 0;
        int64_t local = load_of(config, packet, way, 0);
        bool is_own = own->has_begun && port == own->port;
        int64_t cost = is_own && goes_on ? -1 : 2 * LOOM_MAX(local, remote) + !is_own;
        best = cost < least ? way : best;
        least = LOOM_MIN(least, cost);
    }
    *own = (flowlet){true, packet->link(packet, best).port, packet->now};
    return best;
}

static void start_header(const loom_lb_packet *packet, int64_t way) {
    leaf_state *far = packet->leaf_state(packet, packet->dst_leaf);
    if (far->known)
        do
            far->turn = (far->turn + 1) % TAGS;
        while (!(far->known >> far->turn & 1));
    *(conga_header *)packet->header =
        (conga_header){.tag = (uint8_t)(packet->link(packet, way).port % TAGS),
                       .has_feedback = far->known != 0,
                       .feedback_tag = (uint8_t)far->turn,
                       .feedback_load = far->load_from[far->turn]};
}

static void read_header(const loom_lb_packet *packet) {
    const conga_header *header = packet->header;
    leaf_state *far = packet->leaf_state(packet, packet->src_leaf);
    far->load_from[header->tag] = header->load;
    far->known |= UINT64_C(1) << header->tag;
    if (!header->has_feedback)
        return;
    far->load_to[header->feedback_tag] = header->feedback_load;
    far->heard_at[header->feedback_tag] = packet->now;
}

static void on_forward(void *at_switch, const void *config, const loom_lb_packet *packet,
                       int64_t way) {
    conga_header *header = packet->header;
    (void)at_switch;
    if (packet->src_leaf == packet->dst_leaf)
        return;
    if (way < 0) {
        read_header(packet);
        return;
    }
    if (packet->is_first_hop)
        start_header(packet, way);
    uint8_t load = load_of(config, packet, way, packet->wire_bytes);
    header->load = LOOM_MAX(header->load, load);
}

static const loom_lb conga = {.name = "conga",
                              .params = params,
                              .config_size = sizeof(conga_config),
                              .flow_size = sizeof(flowlet),
                              .port_size = sizeof(port_state),
                              .leaf_size = sizeof(leaf_state),
                              .header_size = sizeof(conga_header),
                              .prepare = prepare,
                              .choose = choose,
                              .on_forward = on_forward};
LOOM_LB_PLUGIN(&conga);
