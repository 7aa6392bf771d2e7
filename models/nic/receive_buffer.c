/* The NIC's receive buffer. Data waits here until its payload has crossed PCIe, and is only then
 * delivered and acknowledged. ACKs and CNPs need no host memory, and pass it by. */
#include "models/nic/receiver.h"

static bool is_frozen(const loom_nic_config *config, loom_time time) {
    return time >= config->freeze_start && time < config->freeze_end;
}

static void start_draining(loom_nic *nic) {
    const loom_nic_config *config = nic->config;
    loom_node *node = loom_nic_node(nic);
    loom_time done = node->now;
    if (nic->drain_rate) {
        int64_t work =
            nic->drain_carry +
            loom_payload_of(nic->wire, nic->receive_buffer.packets.head) * LOOM_BYTE_AT_1BPS;
        nic->drain_carry = work % nic->drain_rate;
        done += work / nic->drain_rate;
    }
    done = is_frozen(config, done) ? config->freeze_end : done;
    if (done == LOOM_NEVER)
        return;
    if (done == config->freeze_end)
        loom_host_expect_progress(nic->host, done);
    loom_node_set_timer(node, done, loom_timer_id_of(LOOM_TIMER_DRAIN, nic->port.index));
}

/* A packet does not fit in the buffer. Returns whether it is kept, in headroom. */
static bool overflow(loom_nic *nic, const loom_packet *packet, int64_t bytes) {
    loom_port_row *totals = loom_nic_totals(nic);
    if (!(nic->classes->lossless >> packet->traffic_class & 1)) {
        totals->buffer_drops++;
        return false;
    }
    loom_pfc_stop_peer(&nic->port, loom_nic_node(nic), packet->traffic_class);
    int64_t headroom = totals->headroom_bytes * __builtin_popcount(nic->port.detail->stopping);
    headroom +=
        (int64_t)((double)nic->fabric->run_ahead * (double)nic->line_rate / LOOM_BYTE_AT_1BPS);
    bool kept = bytes <= nic->config->buffer + headroom;
    totals->headroom_drops += !kept;
    return kept;
}

void loom_receive_buffer_admit(loom_nic *nic, const loom_packet *packet) {
    loom_node *node = loom_nic_node(nic);
    bool was_empty = loom_fifo_is_empty(&nic->receive_buffer.packets);
    int64_t bytes = nic->receive_buffer.bytes + loom_occupancy(&nic->port, packet);
    if (bytes > nic->config->buffer &&
        !(nic->port.detail->credits.granted_for >> packet->traffic_class & 1) &&
        !overflow(nic, packet, bytes)) {
        loom_packet_discard(node, packet);
        return;
    }
    nic->receive_buffer.bytes = bytes;
    *loom_fifo_push(&nic->receive_buffer.packets, &node->worker->pool) = *packet;
    if (!was_empty)
        return;
    nic->draining_since = node->now;
    start_draining(nic);
}

void loom_receive_buffer_on_timer(loom_nic *nic) {
    loom_node *node = loom_nic_node(nic);
    loom_packet packet = *nic->receive_buffer.packets.head;
    loom_fifo_drop_head(&nic->receive_buffer.packets, &node->worker->pool);
    nic->receive_buffer.bytes -= loom_occupancy(&nic->port, &packet);
    loom_nic_totals(nic)->slow_drain_ps +=
        MAX(node->now - nic->draining_since - loom_port_time_for(&nic->port, packet.wire_bytes), 0);
    nic->draining_since = node->now;
    for (loom_port_observer *own = nic->port.detail->observers; own; own = own->next)
        if (own->on_drain)
            own->on_drain(own, &nic->port, node->now, &packet);
    loom_credits_free(&nic->port, node, &packet);
    if (nic->receive_buffer.bytes <= MAX(nic->config->buffer - 2 * nic->fabric->largest_frame, 0))
        for (unsigned c = 0; nic->port.detail->stopping; c++)
            loom_pfc_resume_peer(&nic->port, node, c);
    if (!loom_fifo_is_empty(&nic->receive_buffer.packets))
        start_draining(nic);
    loom_nic_take(nic, &packet);
}
