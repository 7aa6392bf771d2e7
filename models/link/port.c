/* Sets a port up, and sends the frames that its fast path cannot. */
#include "models/link/port.h"

#include "models/common/extension.h"

static uint8_t features_of(const loom_fabric_config *fabric, const loom_edge *edge) {
    bool is_exact = LOOM_BYTE_AT_1BPS % edge->cable.rate == 0 && fabric->wire.resolution == 1;
    bool is_impaired = edge->cable.loss != 0 || edge->drops || edge->drop_every || edge->flaws;
    return (uint8_t)((is_exact ? 0 : LOOM_PORT_INEXACT_TIME) |
                     (is_impaired ? LOOM_PORT_IMPAIRED : 0) |
                     (fabric->is_verified ? LOOM_PORT_VERIFIED : 0));
}

void loom_port_init(loom_port *port, const loom_fabric_config *fabric, uint32_t node,
                    uint32_t index, const loom_classes *classes, loom_queue *queues) {
    const loom_edge *edge = loom_graph_edge(fabric->graph, node, index);
    loom_latency peer_latency = fabric->latencies[edge->peer];
    loom_port_detail *detail = g_new(loom_port_detail, 1);
    *detail = (loom_port_detail){
        .edge = edge,
        .classes = classes,
        .wire = &fabric->wire,
        .rate = edge->cable.rate,
        .odd_bits = LOOM_BYTE_AT_1BPS % edge->cable.rate,
        .next_drop = edge->drops,
        .random = loom_random_for(fabric->seed, LOOM_RANDOM_LOSS, (uint64_t)node << 16 | index),
        /* A tiny frame on a fast link can round to no time, and no window could be that short. */
        .pfc_flight = MAX(edge->cable.delay + peer_latency.pfc, 1),
        .totals = {.node = node,
                   .port = index,
                   .link = edge->link,
                   .peer_node = edge->peer,
                   .rate_bps = edge->cable.rate},
    };
    *port = (loom_port){
        .flight = edge->cable.delay + peer_latency.packet,
        .ps_per_byte = (uint32_t)(LOOM_BYTE_AT_1BPS / edge->cable.rate),
        .peer = edge->peer,
        .peer_port = edge->peer_port,
        .index = (uint16_t)index,
        .strict = classes->strict,
        .contested = classes->contested,
        .features = features_of(fabric, edge),
        .gap = (uint8_t)fabric->wire.gap,
        .queues = queues,
        .detail = detail,
    };
}

void loom_port_clear(loom_port *port) {
    if (!port->detail)
        return;
    g_clear_pointer(&port->detail->late_arrivals, g_hash_table_unref);
    for (loom_port_observer *own = port->detail->observers, *next; own; own = next) {
        next = own->next;
        own->free(own);
    }
    g_free(port->detail);
}

void loom_port_observe(loom_port *port, loom_port_observer *observer) {
    observer->next = port->detail->observers;
    port->detail->observers = observer;
    port->features |= LOOM_PORT_OBSERVED;
}

loom_time loom_port_time_for(const loom_port *port, int64_t bytes) {
    return (loom_time)((__int128_t)bytes * LOOM_BYTE_AT_1BPS / port->detail->edge->cable.rate);
}

loom_time loom_port_lookahead(const loom_port *port) {
    const loom_wire *wire = port->detail->wire;
    return MIN(loom_wire_round(wire, loom_port_time_for(port, wire->least_frame)) + port->flight,
               loom_wire_round(wire, loom_port_time_for(port, wire->pfc)) +
                   port->detail->pfc_flight);
}

void loom_port_occupy(loom_port *port, const loom_node *node, int64_t bytes) {
    loom_port_detail *detail = port->detail;
    /* Fractions of a picosecond add up from frame to frame, so that the long-run rate is exact. */
    int64_t fractions = detail->carry + bytes * detail->odd_bits, rate = detail->rate;
    loom_time time = bytes * port->ps_per_byte + fractions / rate;
    if (detail->wire->resolution == 1)
        detail->carry = fractions % rate;
    else
        time = loom_wire_round(detail->wire, time);
    port->free_at = node->now + time;
    if (rate != detail->totals.rate_bps)
        detail->totals.slowed_ps += MAX(time - loom_port_time_for(port, bytes), 0);
}

void loom_port_tell_of_sending(const loom_port *port, loom_node *node, const loom_packet *frame) {
    for (loom_port_observer *own = port->detail->observers; own; own = own->next)
        if (own->on_send)
            own->on_send(own, port, node, frame);
}

void loom_port_transmit_generally(loom_port *port, loom_node *node, const loom_packet *packet) {
    loom_port_occupy(port, node, packet->wire_bytes);
    loom_port_tell_of_sending(port, node, packet);
    /* A sound link draws nothing, or its later losses would depend on the path that frames took. */
    if (port->features & LOOM_PORT_IMPAIRED && loom_link_loses(port, node->now, packet)) {
        port->detail->totals.link_drops++;
        port->detail->lost_bytes += packet->wire_bytes;
        loom_packet_discard(node, packet);
        return;
    }
    const loom_flaws *flaws = port->detail->edge->flaws;
    if (flaws && flaws->reorder + flaws->duplicate > 0)
        loom_link_propagate_with_strays(port, node, packet);
    else
        loom_port_propagate(port, node, packet);
    loom_credits_spend(port, node, packet);
}

/* Deficit round robin, in which a class sends while it has any allowance, and pays afterwards. */
unsigned loom_port_choose_by_weight(loom_port *port) {
    loom_port_detail *detail = port->detail;
    for (unsigned *at = &detail->round_robin_position;; *at = (*at + 1) % detail->classes->count) {
        int64_t *deficit = &detail->deficits[*at];
        if (!(loom_port_sendable(port) >> *at & 1))
            *deficit = MIN(*deficit, 0);
        else if (*deficit > 0)
            return *at;
        else
            *deficit += detail->classes->quantum[*at];
    }
}

int64_t loom_port_queued_bytes(const loom_port *port) {
    int64_t bytes = 0;
    for (unsigned c = 0; c < port->detail->classes->count; c++)
        bytes += port->queues[c].bytes;
    return bytes;
}

loom_port_row loom_port_totals(const loom_port *port, loom_time now) {
    const loom_port_detail *detail = port->detail;
    loom_port_row row = detail->totals;
    row.tx_packets = port->tx_packets + detail->pfc_frames;
    row.tx_bytes = port->tx_bytes + detail->pfc_frames * detail->wire->pfc;
    row.tx_data_packets = port->tx_data_packets;
    row.paused_ps = detail->credits.needed_by ? 0 : loom_port_paused_time(port, now);
    row.credit_wait_ps = loom_port_paused_time(port, now) - row.paused_ps;
    for (unsigned c = 0; c < detail->classes->count; c++)
        row.max_queue_bytes = MAX(row.max_queue_bytes, port->queues[c].peak_bytes);
    return row;
}
