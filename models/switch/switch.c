/* A packet's way through a switch, from its arrival to its departure. The code is written once, and
 * compiled twice: as the general path, and as a fast path without the features that most switches
 * lack. pipeline.h says how. */
#include "models/switch/in_network/in_network.h"
#include "models/switch/pipeline.h"
#include "models/switch/steering.h"
#include "topologies/routes/lanes.h"

#define ALWAYS_INLINE __attribute__((always_inline)) static inline

enum {
    FAST_PATH = LOOM_SWITCH_WATCHDOG | LOOM_SWITCH_ARRIVAL_MARKS | LOOM_SWITCH_NS3_RESUME |
                LOOM_SWITCH_OFFLOADS | LOOM_SWITCH_PAUSING,
    GENERAL_PATH = LOOM_SWITCH_ALL_FEATURES
};

/* The class in which the packet crosses the next link. */
static unsigned lane_for(const loom_switch *self, const loom_packet *packet, const loom_port *out) {
    const loom_classes *classes = &self->config->classes;
    if (out->peer < self->routes->host_count)
        return classes->first_lane[packet->traffic_class];
    const loom_edge *in = self->ports[packet->port].detail->edge;
    bool climbs =
        loom_takes_next_lane(self->steering->routing->graph, self->node.id, in, out->detail->edge);
    return climbs ? classes->next_lane[packet->traffic_class] : packet->traffic_class;
}

/* The packet is about to leave. Until now it has had the class that it came in by, as that is the
 * one that it is charged to. */
ALWAYS_INLINE void hand_on(loom_switch *self, loom_packet *packet, unsigned lane,
                           unsigned supported) {
    if (loom_switch_has(self, supported, LOOM_SWITCH_CREDITS))
        loom_credits_free(&self->ports[packet->port], &self->node, packet);
    if (supported & LOOM_SWITCH_LANES)
        packet->traffic_class = lane & 7U;
}

static inline bool is_lossy_data(const loom_switch *self, const loom_packet *packet) {
    return packet->kind == LOOM_PACKET_DATA && !loom_switch_is_lossless(self, packet);
}

static inline bool is_over_limit(const loom_switch *self, const loom_packet *packet, uint32_t out) {
    return is_lossy_data(self, packet) &&
           self->ports[out].queues[packet->traffic_class].bytes >= self->queue_limits[out];
}

/* For a packet that finds its port open. */
ALWAYS_INLINE void pass_through(loom_switch *self, const loom_packet *packet, loom_port *port,
                                unsigned lane, unsigned supported) {
    if (!loom_switch_has(self, supported, LOOM_SWITCH_CREDITS | LOOM_SWITCH_LANES)) {
        loom_switch_transmit(self, port, packet, 0);
        return;
    }
    loom_packet leaving = *packet;
    hand_on(self, &leaving, lane, supported);
    loom_switch_transmit(self, port, &leaving, 0);
}

static void trim(loom_switch *self, const loom_packet *packet, uint32_t out);

ALWAYS_INLINE void forward(loom_switch *self, const loom_packet *packet, uint32_t out,
                           unsigned supported) {
    loom_port *port = &self->ports[out];
    unsigned lane = loom_switch_has(self, supported, LOOM_SWITCH_LANES)
                        ? lane_for(self, packet, port)
                        : packet->traffic_class;
    if (loom_port_is_open(port, self->node.now, lane)) {
        pass_through(self, packet, port, lane, supported);
        return;
    }
    if (G_UNLIKELY(port->discarding) && port->discarding >> lane & 1) {
        loom_switch_drop(self, packet, &port->detail->totals.watchdog_drops);
        return;
    }
    int64_t occupancy = loom_occupancy(port, packet);
    if ((loom_switch_has(self, supported, LOOM_SWITCH_QUEUE_LIMITS) &&
         is_over_limit(self, packet, out)) ||
        !loom_switch_admit(self, packet, out, occupancy)) {
        if (loom_switch_has(self, supported, LOOM_SWITCH_TRIMMING) && is_lossy_data(self, packet)) {
            trim(self, packet, out);
            return;
        }
        if (!loom_switch_overflow(self, packet, out))
            return;
    }
    int64_t ahead = port->queues[lane].bytes;
    loom_packet *queued = loom_port_hold(port, &self->node, lane, packet, occupancy);
    loom_port_arm(port, &self->node);
    if (ahead > self->markers[out].arrival_threshold && loom_may_be_marked(queued))
        loom_ecn_decide(self, out, queued, ahead, LOOM_MARK_ON_ARRIVAL);
}

/* The payload is dropped, and the header goes on in a class of its own. It keeps its extension only
 * for a congestion control that will read it. */
G_GNUC_NO_INLINE static void trim(loom_switch *self, const loom_packet *packet, uint32_t out) {
    loom_port_detail *detail = self->ports[out].detail;
    const loom_extension *extension = loom_extension_of(packet);
    loom_packet header = *packet;
    header.kind = LOOM_PACKET_TRIMMED;
    header.flags &= LOOM_PACKET_TRANSPORT;
    header.flags |=
        self->ports[out].peer < self->routes->host_count ? LOOM_PACKET_CUT_AT_LAST_HOP : 0;
    header.wire_bytes = (uint16_t)detail->wire->data_header;
    header.traffic_class = self->config->classes.of_dscp[self->config->trim_dscp] & 7U;
    if (extension && extension->format->cc->on_trimmed) {
        header.flags |= LOOM_PACKET_HAS_EXTENSION;
        header.wire_bytes = (uint16_t)extension->format->header_bytes;
    } else {
        loom_packet_discard(&self->node, packet);
    }
    detail->totals.trimmed_packets++;
    self->dropped_bytes += packet->wire_bytes - header.wire_bytes;
    forward(self, &header, out, GENERAL_PATH);
}

ALWAYS_INLINE void receive(loom_node *node, const loom_packet *packet, unsigned supported) {
    loom_switch *self = (loom_switch *)node;
    if (G_UNLIKELY(loom_packet_is_for_switch(packet))) {
        if (packet->kind == LOOM_PACKET_OFFLOAD)
            loom_in_network_on_packet(self, packet);
        else if (loom_switch_has(self, supported, LOOM_SWITCH_WATCHDOG))
            loom_watchdog_on_pfc(self, packet);
        else
            loom_pfc_obey(&self->ports[packet->port], node, packet);
        return;
    }
    self->received_bytes += packet->wire_bytes;
    if (!loom_switch_has(self, supported, LOOM_SWITCH_STEERING)) {
        forward(self, packet, loom_ecmp_port(self->routes, node->id, self->ecmp_seed, packet),
                supported);
        return;
    }
    loom_packet own = *packet;
    forward(self, &own, loom_steer(self, &own), supported);
}

ALWAYS_INLINE void depart(loom_switch *self, loom_port *port, unsigned supported) {
    const loom_departure next = loom_switch_choose(self, port);
    if (G_UNLIKELY(loom_departure_may_be_marked(self, port, &next)))
        loom_ecn_decide(self, port->index, next.packet, next.behind, LOOM_MARK_ON_DEPARTURE);
    /* An offloaded packet waits in memory of its own, and is charged to no account. */
    bool is_offloaded = loom_extension_of(next.packet) && next.packet->kind == LOOM_PACKET_OFFLOAD;
    if (!is_offloaded)
        hand_on(self, next.packet, next.lane, supported);
    loom_switch_dequeue(self, port, &next);
    if (is_offloaded)
        self->in_network->queued_bytes -= next.occupancy;
    else
        loom_switch_release(self, next.account, next.occupancy, supported);
}

void loom_switch_flush(loom_switch *self, loom_port *port, unsigned traffic_class) {
    const loom_queue *queue = &port->queues[traffic_class];
    for (int64_t left = queue->bytes; left > 0;) {
        const loom_packet packet = *queue->packets.head;
        int64_t occupancy = loom_occupancy(port, &packet);
        left -= occupancy;
        loom_port_dequeue(port, &self->node, traffic_class, occupancy);
        if (packet.kind == LOOM_PACKET_OFFLOAD) { /* nothing would send it again */
            loom_port_enqueue(port, &self->node, traffic_class, &packet);
            continue;
        }
        loom_switch_drop(self, &packet, &port->detail->totals.watchdog_drops);
        loom_switch_release(self, loom_switch_account(self, &packet, port->index), occupancy,
                            GENERAL_PATH);
    }
}

ALWAYS_INLINE void wake(loom_node *node, loom_timer_id id, unsigned supported) {
    loom_switch *self = (loom_switch *)node;
    uint32_t argument = (uint32_t)loom_timer_argument(id);
    if (G_LIKELY(loom_timer_kind(id) == LOOM_TIMER_DEPARTURE)) {
        loom_port *port = &self->ports[argument];
        if (G_UNLIKELY(port->pfc_due))
            loom_pfc_transmit(port, node);
        else if (loom_port_sendable(port))
            depart(self, port, supported);
        port->armed = false;
        loom_port_arm(port, node);
        return;
    }
    loom_port *port = &self->ports[argument / LOOM_MOST_CLASSES];
    if (loom_timer_kind(id) == LOOM_TIMER_WATCHDOG)
        loom_watchdog_on_timer(self, port, argument % LOOM_MOST_CLASSES);
    else
        loom_pfc_on_timer(port, node, loom_timer_kind(id), argument % LOOM_MOST_CLASSES);
}

static const char *check(const loom_node *node) {
    const loom_switch *self = (const loom_switch *)node;
    int64_t queued = self->in_network ? -self->in_network->queued_bytes : 0, charged = 0;
    int64_t shared[LOOM_MOST_PARTITIONS] = {0};
    for (uint32_t i = 0; i < self->port_count * self->class_count; i++) {
        const loom_account *account = &self->accounts[i];
        if (account->bytes < 0 || account->headroom_bytes < 0 ||
            account->headroom_bytes > account->headroom)
            return "an account is out of its bounds";
        queued += self->queues[i].bytes;
        charged += account->bytes + account->headroom_bytes;
        shared[account->buffer - self->buffers] += loom_account_shared(account, 0);
    }
    bool adds_up = queued == charged, fits = queued <= self->buffer_size;
    for (size_t i = 0; i < LOOM_MOST_PARTITIONS; i++) {
        adds_up &= shared[i] == self->buffers[i].used;
        fits &= shared[i] <= self->buffers[i].pool;
    }
    if (!adds_up)
        return "the buffer's accounts do not add up to its queues";
    return fits ? NULL : "the buffer holds more than its size";
}

static void prefetch(const loom_node *node, const loom_packet *const *packets G_GNUC_UNUSED,
                     size_t count) {
    const loom_switch *self = (const loom_switch *)node;
    size_t ports = self->port_count, queues = ports * self->class_count;
    if (count < 2 * ports)
        return; /* most ports will not be touched */
    loom_prefetch(self->ports, ports * sizeof *self->ports);
    loom_prefetch(self->markers, ports * sizeof *self->markers);
    loom_prefetch(self->queues, queues * sizeof *self->queues);
    loom_prefetch(self->accounts, queues * sizeof *self->accounts);
}

static void on_packet_fast(loom_node *node, const loom_packet *packet) {
    receive(node, packet, FAST_PATH);
}

static void on_timer_fast(loom_node *node, loom_timer_id id) {
    wake(node, id, FAST_PATH);
}

static void on_packet(loom_node *node, const loom_packet *packet) {
    receive(node, packet, GENERAL_PATH);
}

static void on_timer(loom_node *node, loom_timer_id id) {
    wake(node, id, GENERAL_PATH);
}

const loom_node_ops loom_general_switch_ops = {on_packet, on_timer, check, prefetch, NULL};

const loom_node_ops *loom_switch_ops_for(unsigned features) {
    static const loom_node_ops fast = {on_packet_fast, on_timer_fast, check, prefetch,
                                       loom_switch_run_ahead};
    return features & ~(unsigned)FAST_PATH ? &loom_general_switch_ops : &fast;
}
