/* Asks the load balancer, or the controller's rules, which port a packet takes. */
#include "models/switch/steering.h"

#include "models/common/breach.h"
#include "models/switch/question.h"

#include <inttypes.h>
#include <string.h>

enum { FEW_FLOWS = 64 };

typedef struct {
    loom_time last_seen;
    max_align_t state[];
} flow;

loom_steering *loom_steering_new(const loom_fabric_config *fabric, uint32_t node) {
    const loom_graph *graph = fabric->graph;
    const loom_lb *balancer = fabric->routing->balancer;
    loom_steering *self = g_new(loom_steering, 1);
    *self = (loom_steering){
        .fabric = fabric,
        .routing = fabric->routing,
        .place = {node - graph->host_count, fabric->routes->leaf_count, MAX(graph->group_size, 1)},
        .format = {&loom_no_control, .header_bytes = (uint32_t)fabric->wire.data_header},
        .random = loom_random_for(fabric->seed, LOOM_RANDOM_BALANCE, node),
        .state = g_malloc0(balancer->switch_size),
        .port_states =
            g_malloc0_n(loom_graph_ports(graph, node), loom_aligned_size(balancer->port_size))};
    return self;
}

void loom_steering_free(loom_steering *self) {
    g_free(self->port_states);
    loom_id_map_clear(&self->leaves, g_free);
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

static bool is_first_hop(const loom_switch *self, const loom_packet *packet) {
    return self->ports[packet->port].peer < self->routes->host_count;
}

static int64_t ask(loom_switch *self, loom_question *asked) {
    loom_steering *own = self->steering;
    asked->seen.random = loom_random_next(&own->random);
    asked->seen.flow = flow_state(own, asked->packet, asked->seen.now);
    return own->routing->balancer->choose(own->state, own->routing->config, &asked->seen);
}

/* A header that a switch has trimmed has lost its extension, and starts again too. */
static loom_lb_header *header_of(loom_switch *self, loom_packet *packet) {
    const loom_routing *routing = self->steering->routing;
    bool is_new = is_first_hop(self, packet) || !loom_extension_of(packet);
    if (!loom_extension_of(packet))
        loom_extension_add(&self->node, &self->steering->format, packet);
    loom_lb_header *own =
        (loom_lb_header *)((char *)packet->header.extension + routing->header_offset);
    if (is_new)
        memset(own, 0, sizeof *own + routing->balancer->header_size);
    else
        own->trunks++;
    return own;
}

/* Only an extension that a switch has added is taken off. NICs give theirs a size for the ACK. */
static void drop_header(loom_switch *self, loom_packet *packet) {
    const loom_packet whole = *packet;
    if (whole.header.extension->format->ack_bytes)
        return;
    packet->header = loom_header_of(&whole);
    packet->flags &= (uint8_t)~LOOM_PACKET_HAS_EXTENSION;
    loom_packet_discard(&self->node, &whole);
}

static uint32_t site_behind(const loom_switch *self, int64_t port) {
    return loom_graph_site(self->steering->fabric->graph, self->ports[port].peer);
}

static int64_t take_detour(loom_switch *self, loom_question *asked, const loom_lb_header *header) {
    const loom_steering *own = self->steering;
    const char *name = own->routing->balancer->name;
    int64_t port = header->trunks < own->routing->most_trunks ? ask(self, asked) : -1;
    if (header->trunks >= own->routing->most_trunks)
        loom_breach_note(own->fabric, &self->node, name,
                         "has sent a packet over %u links between switches, as in a routing loop: "
                         "expected it to arrive within the stretch that its prepare gives",
                         header->trunks);
    else if (port < -1 || port >= self->port_count)
        loom_breach_note(own->fabric, &self->node, name,
                         "chose port %" PRId64 ", which is unknown: expected 0 to %u", port,
                         self->port_count - 1);
    else if (port >= 0 && self->ports[port].peer < self->routes->host_count)
        loom_breach_note(own->fabric, &self->node, name,
                         "chose port %" PRId64 ", which leads to a host: expected one to a switch",
                         port);
    else if (port >= 0 && site_behind(self, port) != site_behind(self, asked->seen.usual) &&
             site_behind(self, port) != loom_graph_site(own->fabric->graph, self->node.id))
        loom_breach_note(own->fabric, &self->node, name,
                         "chose port %" PRId64 ", which is a detour to another site: expected one "
                         "within its own",
                         port);
    else if (port >= 0)
        return port;
    return asked->seen.usual;
}

static bool is_steered(const loom_routing *routing, const loom_packet *packet) {
    return loom_packet_goes_as_data(packet) ||
           (routing->needs.sprays &&
            (packet->kind == LOOM_PACKET_ACK || packet->kind == LOOM_PACKET_NAK));
}

/* `usual` is a place in `set`, which at the packet's last switch has only the port to its host. */
static uint16_t consult_balancer(loom_switch *self, loom_packet *packet, const uint16_t *set,
                                 uint32_t usual) {
    const loom_steering *own = self->steering;
    const loom_routing *routing = own->routing;
    bool is_last = self->ports[set[1]].peer < self->routes->host_count;
    bool takes_detours = loom_routing_takes_detours(routing);
    loom_lb_header *header = loom_routing_has_header(routing) ? header_of(self, packet) : NULL;
    loom_question asked = takes_detours ? loom_question_of(self, packet, NULL, set[1 + usual])
                                        : loom_question_of(self, packet, set, usual);
    asked.seen.header = header ? header->header : NULL;
    int64_t way = asked.seen.usual;
    if (takes_detours && header && !is_last && asked.seen.is_data) {
        way = take_detour(self, &asked, header);
    } else if (!takes_detours && set[0] > 1 && is_steered(routing, packet)) {
        way = ask(self, &asked);
        way = way >= 0 && way < set[0] ? way : usual;
    }
    if (routing->balancer->on_forward)
        routing->balancer->on_forward(own->state, routing->config, &asked.seen, is_last ? -1 : way);
    if (header && is_last)
        drop_header(self, packet);
    return takes_detours ? (uint16_t)way : set[1 + way];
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

uint16_t loom_steer(loom_switch *self, loom_packet *packet) {
    const loom_routing *routing = self->steering->routing;
    const loom_attachment *target = &self->routes->attachments[packet->dst];
    bool is_of_queue_pair =
        packet->kind != LOOM_PACKET_OFFLOAD && !loom_packet_is_of_admission(packet);
    bool sees_all =
        is_of_queue_pair && (routing->balancer->on_forward || loom_routing_has_header(routing));
    if (target->leaf == self->node.id)
        return sees_all ? consult_balancer(self, packet, (uint16_t[]){1, target->port}, 0)
                        : target->port;
    bool is_engineered = routing->balancer == &loom_te && loom_packet_goes_as_data(packet);
    size_t rule = is_engineered ? meter_and_match(self, packet) : 0;
    if (rule)
        return (uint16_t)(rule - 1);
    const uint16_t *set = loom_routes_towards(self->routes, self->node.id, target->column);
    uint32_t way =
        set[0] == 1 ? 0 : loom_fixed_way(routing, self->node.id, self->ecmp_seed, set, packet);
    bool has_choice = set[0] > 1 && routing->balancer->choose && is_steered(routing, packet);
    return sees_all || has_choice ? consult_balancer(self, packet, set, way) : set[1 + way];
}
