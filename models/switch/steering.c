/* Asks the load balancer, or the controller's rules, which port a packet takes. */
#include "models/switch/steering.h"

#include <string.h>

enum { FEW_FLOWS = 64 };

typedef struct {
    loom_time last_seen;
    max_align_t state[];
} flow;

loom_steering *loom_steering_new(const loom_routing *routing, uint64_t seed, uint32_t node) {
    loom_steering *self = g_new(loom_steering, 1);
    *self = (loom_steering){.routing = routing,
                            .random = loom_random_for(seed, LOOM_RANDOM_BALANCE, node),
                            .state = g_malloc0(routing->balancer->switch_size)};
    return self;
}

void loom_steering_free(loom_steering *self) {
    loom_id_map_clear(&self->flows, g_free);
    loom_id_map_clear(&self->rules, NULL);
    loom_id_map_clear(&self->demands, NULL);
    g_free(self->state);
    g_free(self);
}

static bool is_forgotten(const loom_steering *self, const flow *own, loom_time now) {
    return now - own->last_seen > self->routing->needs.forget_after;
}

static void sweep_flows(loom_steering *self, loom_time now) {
    loom_id_map kept = {0};
    for (uint32_t i = 0; i < self->flows.capacity; i++) {
        loom_id_entry entry = self->flows.entries[i];
        if (entry.value && !is_forgotten(self, entry.value, now))
            loom_id_map_set(&kept, entry.key, entry.value);
        else
            g_free(entry.value);
    }
    loom_id_map_clear(&self->flows, NULL);
    self->flows = kept;
    self->flows_kept = kept.count;
}

static void *flow_state(loom_steering *self, const loom_packet *packet, loom_time now) {
    size_t size = self->routing->balancer->flow_size;
    if (size == 0)
        return NULL;
    bool is_reply = !loom_packet_goes_as_data(packet);
    uint64_t key =
        ((uint64_t)(is_reply ? packet->dst : packet->src) << 1 | is_reply) << 32 | packet->qp;
    flow *own = loom_id_map_get(&self->flows, key);
    if (!own) {
        if (self->flows.count > 2 * self->flows_kept + FEW_FLOWS)
            sweep_flows(self, now);
        loom_id_map_set(&self->flows, key, own = g_malloc0(sizeof *own + size));
    } else if (is_forgotten(self, own, now)) {
        memset(own->state, 0, size);
    }
    own->last_seen = now;
    return own->state;
}

typedef struct {
    loom_lb_packet packet;
    const loom_port *ports;
    const uint16_t *set;
    unsigned traffic_class;
    unsigned class_count;
} question;

static loom_lb_way look(const loom_lb_packet *packet, int64_t way) {
    const question *self = (const question *)packet;
    if (way < 0 || way >= packet->ways)
        return (loom_lb_way){0};
    const loom_port *port = &self->ports[self->set[1 + way]];
    int64_t bytes = MAX(port->free_at - packet->now, 0) / MAX(port->ps_per_byte, 1);
    for (unsigned c = 0; c < self->class_count; c++)
        bytes += port->queues[c].bytes;
    return (loom_lb_way){port->detail->rate, port->tx_bytes, bytes,
                         port->paused >> self->traffic_class & 1};
}

static bool is_first_hop(const loom_switch *self, const loom_packet *packet) {
    return self->ports[packet->port].peer < self->routes->host_count;
}

static uint32_t ask_balancer(loom_switch *self, const loom_packet *packet, const uint16_t *set,
                             uint32_t usual) {
    loom_steering *own = self->steering;
    const question asked = {{.now = self->node.now,
                             .src = packet->src,
                             .dst = packet->dst,
                             .qp = packet->qp,
                             .psn = packet->psn,
                             .wire_bytes = packet->wire_bytes,
                             .ways = set[0],
                             .usual = usual,
                             .is_first_hop = is_first_hop(self, packet),
                             .random = loom_random_next(&own->random),
                             .flow = flow_state(own, packet, self->node.now),
                             .look = look},
                            self->ports,
                            set,
                            packet->traffic_class,
                            self->class_count};
    int64_t way = own->routing->balancer->choose(own->state, own->routing->config, &asked.packet);
    return way >= 0 && way < set[0] ? (uint32_t)way : usual;
}

/* Returns a port plus 1, or 0. */
static size_t meter_and_match(const loom_switch *self, const loom_packet *packet) {
    loom_steering *own = self->steering;
    uint64_t key = loom_pair_key(packet->src, packet->dst);
    if (is_first_hop(self, packet))
        loom_id_map_set(&own->demands, key,
                        GSIZE_TO_POINTER(GPOINTER_TO_SIZE(loom_id_map_get(&own->demands, key)) +
                                         packet->wire_bytes));
    return GPOINTER_TO_SIZE(loom_id_map_get(&own->rules, key));
}

uint16_t loom_steer(loom_switch *self, const loom_packet *packet) {
    const loom_routing *routing = self->steering->routing;
    const loom_attachment *target = &self->routes->attachments[packet->dst];
    if (target->leaf == self->node.id)
        return target->port;
    bool is_data = loom_packet_goes_as_data(packet);
    size_t rule = is_data && routing->balancer == &loom_te ? meter_and_match(self, packet) : 0;
    if (rule)
        return (uint16_t)(rule - 1);
    const uint16_t *set = loom_routes_towards(self->routes, self->node.id, target->column);
    if (set[0] == 1)
        return set[1];
    uint32_t way = loom_fixed_way(routing, self->node.id, self->ecmp_seed, set, packet);
    bool is_steered = is_data || (routing->needs.sprays && (packet->kind == LOOM_PACKET_ACK ||
                                                            packet->kind == LOOM_PACKET_NAK));
    return set[1 + (is_steered && routing->balancer->choose ? ask_balancer(self, packet, set, way)
                                                            : way)];
}
