/* Answers a load balancer's questions about its switch's ports and routes. */
#include "models/switch/question.h"

#include "models/common/breach.h"

#include <inttypes.h>

static const loom_port *port_of(const loom_lb_packet *packet, int64_t way) {
    const loom_question *self = (const loom_question *)packet;
    return way < 0 || way >= packet->ways ? NULL
                                          : &self->at->ports[self->set ? self->set[1 + way] : way];
}

static loom_lb_way look(const loom_lb_packet *packet, int64_t way) {
    const loom_question *self = (const loom_question *)packet;
    const loom_port *port = port_of(packet, way);
    if (!port)
        return (loom_lb_way){0};
    loom_time now = ((const loom_question *)packet)->at->node.now; /* not the balancer's clock */
    int64_t bytes = MAX(port->free_at - now, 0) / MAX(port->ps_per_byte, 1);
    for (unsigned c = 0; c < self->at->class_count; c++)
        bytes += port->queues[c].bytes;
    return (loom_lb_way){port->detail->rate, port->tx_bytes, bytes,
                         port->paused >> self->packet->traffic_class & 1};
}

/* Returns the number if it is below `count`, and otherwise 0, so that the balancer can go on. */
static int64_t checked(const loom_lb_packet *packet, const char *what, int64_t number,
                       int64_t count) {
    const loom_switch *at = ((const loom_question *)packet)->at;
    if (number >= 0 && number < count)
        return number;
    loom_breach_note(at->steering->fabric, &at->node, at->steering->routing->balancer->name,
                     "asked about %s %" PRId64 ", which is unknown: expected 0 to %" PRId64, what,
                     number, count - 1);
    return 0;
}

static loom_lb_link link_of(const loom_lb_packet *packet, int64_t way) {
    const loom_switch *at = ((const loom_question *)packet)->at;
    const loom_port *port = port_of(packet, checked(packet, "way", way, packet->ways));
    return (loom_lb_link){port->index, MAX((int64_t)port->peer - at->routes->host_count, -1),
                          port->detail->is_down,
                          loom_steering_port_state(at->steering, port->index)};
}

static void *leaf_state(const loom_lb_packet *packet, int64_t leaf) {
    loom_steering *own = ((const loom_question *)packet)->at->steering;
    uint64_t key = (uint64_t)checked(packet, "leaf", leaf, packet->at->leaves);
    void *state = loom_id_map_get(&own->leaves, key);
    if (!state)
        loom_id_map_set(&own->leaves, key,
                        state = g_malloc0(MAX(own->routing->balancer->leaf_size, 1)));
    return state;
}

static int64_t towards(const loom_lb_packet *packet, int64_t leaf) {
    const loom_question *self = (const loom_question *)packet;
    const loom_switch *at = self->at;
    const loom_graph *graph = at->steering->routing->graph;
    uint32_t column = (uint32_t)checked(packet, "leaf", leaf, packet->at->leaves);
    if (graph->sites > 1 && leaf != packet->dst_leaf &&
        loom_graph_site(graph, graph->host_count + column) != loom_graph_site(graph, at->node.id))
        return -1;
    const uint16_t *set = loom_routes_towards(at->routes, at->node.id, column);
    return set[0] ? set[1 + loom_fixed_way(at->steering->routing, at->node.id, at->ecmp_seed, set,
                                           self->packet)]
                  : -1;
}

static int64_t distance(const loom_lb_packet *packet, int64_t from, int64_t leaf) {
    const loom_routing *routing = ((const loom_question *)packet)->at->steering->routing;
    uint32_t hosts = routing->routes->host_count,
             column = (uint32_t)checked(packet, "leaf", leaf, packet->at->leaves);
    uint32_t node =
        hosts + (uint32_t)checked(packet, "switch", from, routing->graph->vertices->len - hosts);
    for (int64_t links = 0; links < LOOM_MOST_HOPS; links++) {
        const uint16_t *set = loom_routes_towards(routing->routes, node, column);
        if (set[0] == 0)
            return node == hosts + column ? links : -1;
        node = loom_graph_edge(routing->graph, node, set[1])->peer;
    }
    return -1;
}

loom_question loom_question_of(loom_switch *self, const loom_packet *packet, const uint16_t *set,
                               uint32_t usual) {
    const loom_routes *routes = self->routes;
    return (loom_question){{.now = loom_balancer_time(self),
                            .src = packet->src,
                            .dst = packet->dst,
                            .qp = packet->qp,
                            .psn = packet->psn,
                            .wire_bytes = packet->wire_bytes,
                            .ways = set ? set[0] : self->port_count,
                            .usual = usual,
                            .is_first_hop = self->ports[packet->port].peer < routes->host_count,
                            .look = look,
                            .at = &self->steering->place,
                            .src_leaf = routes->attachments[packet->src].leaf - routes->host_count,
                            .dst_leaf = routes->attachments[packet->dst].leaf - routes->host_count,
                            .is_data = loom_packet_goes_as_data(packet),
                            .link = link_of,
                            .leaf_state = leaf_state,
                            .towards = towards,
                            .distance = distance},
                           self,
                           packet,
                           set};
}
