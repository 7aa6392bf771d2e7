#include "models/port.h"

void loom_port_init(loom_port *port, loom_queue *queues, const loom_port_plan *plan) {
    const loom_edge *edge = plan->edge;
    loom_port_detail *detail = g_new(loom_port_detail, 1);
    *detail = (loom_port_detail){
        .edge = edge,
        .classes = plan->classes,
        .odd_bits = LOOM_BYTE_AT_1BPS % edge->cable.rate,
        .next_drop = edge->drops,
        .random =
            loom_random_for(plan->seed, LOOM_RANDOM_LOSS, (uint64_t)plan->node << 16 | plan->index),
        .pfc_flight = edge->cable.delay + plan->peer_latency.pfc,
        .totals = {.node = plan->node,
                   .port = plan->index,
                   .link = edge->link,
                   .peer_node = edge->peer,
                   .rate_bps = edge->cable.rate},
    };
    *port = (loom_port){
        .flight = edge->cable.delay + plan->peer_latency.packet,
        .ps_per_byte = (uint32_t)(LOOM_BYTE_AT_1BPS / edge->cable.rate),
        .peer = edge->peer,
        .peer_port = edge->peer_port,
        .index = plan->index,
        .strict = plan->classes->strict,
        .contested = plan->classes->contested,
        .plain = detail->odd_bits == 0 && edge->cable.loss == 0 && !edge->drops,
        .queues = queues,
        .detail = detail,
    };
}

void loom_port_clear(loom_port *port) {
    g_free(port->detail);
}

loom_time loom_port_time_for(const loom_port *port, int64_t bytes) {
    return (loom_time)((__int128_t)bytes * LOOM_BYTE_AT_1BPS / port->detail->edge->cable.rate);
}

loom_time loom_port_lookahead(const loom_port *port) {
    return MIN(loom_port_time_for(port, LOOM_HEADER_BYTES) + port->flight,
               loom_port_time_for(port, LOOM_PFC_BYTES) + port->detail->pfc_flight);
}

/* Fractions of a picosecond add up from frame to frame, so that the long-run rate is exact. */
static loom_time carry_fraction(loom_port_detail *detail, int64_t bytes) {
    int64_t sum = detail->carry + bytes * detail->odd_bits;
    detail->carry = sum % detail->edge->cable.rate;
    return sum / detail->edge->cable.rate;
}

static bool is_lost(loom_port *port) {
    loom_port_detail *detail = port->detail;
    bool lost = loom_random_unit(&detail->random) < detail->edge->cable.loss;
    for (; detail->next_drop && *detail->next_drop == port->tx_packets; detail->next_drop++)
        lost = true;
    return lost;
}

void loom_port_transmit_with_care(loom_port *port, loom_node *node, const loom_packet *packet) {
    port->free_at += carry_fraction(port->detail, packet->wire_bytes);
    if (is_lost(port)) {
        port->detail->totals.link_drops++;
        port->detail->lost_bytes += packet->wire_bytes;
    } else {
        loom_node_send(node, packet, port->peer, port->peer_port, port->free_at + port->flight);
    }
}

/* Round robin in which a class sends while it has credit, and pays afterwards. */
unsigned loom_port_choose_by_weight(loom_port *port) {
    loom_port_detail *detail = port->detail;
    for (;; detail->turn = (detail->turn + 1) % detail->classes->count) {
        int64_t *credit = &detail->credit[detail->turn];
        if (!(loom_port_sendable(port) >> detail->turn & 1))
            *credit = MIN(*credit, 0);
        else if (*credit > 0)
            return detail->turn;
        else
            *credit += detail->classes->quantum[detail->turn];
    }
}

void loom_port_signal(loom_port *port, loom_node *node, unsigned traffic_class, bool stop) {
    uint8_t bit = (uint8_t)(1U << traffic_class), *stopping = &port->detail->stopping;
    *stopping = stop ? *stopping | bit : *stopping & (uint8_t)~bit;
    port->pfc_due |= bit;
    loom_port_arm(port, node);
}

void loom_port_transmit_pfc(loom_port *port, loom_node *node) {
    loom_port_detail *detail = port->detail;
    loom_packet frame = {.kind = LOOM_PACKET_PFC, .wire_bytes = LOOM_PFC_BYTES};
    frame.named_classes = port->pfc_due;
    frame.stopped_classes = port->pfc_due & detail->stopping;
    frame.quanta = detail->quanta;
    port->pfc_due = 0;
    detail->pfc_frames++;
    detail->totals.pauses_sent += frame.stopped_classes != 0;
    port->free_at = node->now + (loom_time)LOOM_PFC_BYTES * port->ps_per_byte +
                    carry_fraction(detail, LOOM_PFC_BYTES);
    loom_node_send(node, &frame, port->peer, port->peer_port, port->free_at + detail->pfc_flight);
}

static void pause_until(loom_port *port, loom_node *node, unsigned traffic_class, loom_time until) {
    loom_port_detail *detail = port->detail;
    uint8_t bit = (uint8_t)(1U << traffic_class);
    if (port->paused)
        detail->totals.paused_ps += node->now - detail->paused_since;
    detail->paused_since = node->now;
    detail->paused_until[traffic_class] = until;
    if (until <= node->now) {
        port->paused &= (uint8_t)~bit;
        loom_port_arm(port, node);
        return;
    }
    port->paused |= bit;
    /* A peer's pauses all last as long, so a timer that is pending is never too late. */
    if (!(detail->expiry_timers & bit))
        loom_node_set_timer(node, until,
                            loom_timer_id_of(LOOM_TIMER_PAUSE_EXPIRY,
                                             loom_port_class_id(port->index, traffic_class)));
    detail->expiry_timers |= bit;
}

void loom_port_obey_pfc(loom_port *port, loom_node *node, const loom_packet *frame) {
    loom_time length = loom_port_time_for(port, (int64_t)frame->quanta * LOOM_QUANTUM_BYTES);
    for (unsigned c = 0; c < LOOM_MOST_CLASSES; c++)
        if (frame->named_classes >> c & 1)
            pause_until(port, node, c, node->now + (frame->stopped_classes >> c & 1 ? length : 0));
}

void loom_port_expire_pause(loom_port *port, loom_node *node, unsigned traffic_class) {
    port->detail->expiry_timers &= (uint8_t) ~(1U << traffic_class);
    pause_until(port, node, traffic_class, port->detail->paused_until[traffic_class]);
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
    row.tx_bytes = port->tx_bytes + detail->pfc_frames * LOOM_PFC_BYTES;
    row.tx_data_packets = port->tx_data_packets;
    row.paused_ps += port->paused ? now - detail->paused_since : 0;
    for (unsigned c = 0; c < detail->classes->count; c++)
        row.max_queue_bytes = MAX(row.max_queue_bytes, port->queues[c].peak_bytes);
    return row;
}
