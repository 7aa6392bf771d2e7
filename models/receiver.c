/* The receiving end of queue pairs, which it learns of from their packets. */
#include "models/nic.h"

typedef struct {
    loom_receive_window window;
    uint64_t message_bytes; /* accepted of the message under way */
    loom_time next_cnp;     /* none may be sent before this */
    uint16_t udp_source;
    bool cnp_pending;
} receiver;

static void reply(loom_nic *nic, uint64_t key, const receiver *state, loom_packet_kind kind,
                  unsigned traffic_class) {
    loom_node *node = loom_nic_node(nic);
    loom_packet packet = {
        .src = node->id,
        .dst = (uint32_t)(key >> 32),
        .qp = (uint32_t)key,
        .psn = state->window.expected,
        .wire_bytes = kind == LOOM_PACKET_CNP ? LOOM_CNP_BYTES : LOOM_ACK_BYTES,
        .udp_source = state->udp_source,
        .kind = kind & 15U,
        .traffic_class = traffic_class & 15U,
    };
    if (loom_port_is_open(&nic->port, node->now, traffic_class))
        loom_port_transmit(&nic->port, node, &packet);
    else
        loom_port_enqueue(&nic->port, node, &packet);
}

static void send_cnp(loom_nic *nic, uint64_t key, receiver *state) {
    state->cnp_pending = false;
    state->next_cnp = loom_nic_node(nic)->now + nic->config->cnp_interval;
    nic->port.detail->totals.cnps_sent++;
    reply(nic, key, state, LOOM_PACKET_CNP, nic->classes->of_dscp[nic->config->cnp_dscp]);
}

/* A mark is answered at once, or at the end of the interval since the last CNP. */
static void note_mark(loom_nic *nic, uint64_t key, receiver *state) {
    if (loom_nic_node(nic)->now >= state->next_cnp) {
        send_cnp(nic, key, state);
    } else if (!state->cnp_pending) {
        state->cnp_pending = true;
        loom_node_set_timer(loom_nic_node(nic), state->next_cnp,
                            loom_timer_id_of(LOOM_TIMER_CNP, key));
    }
}

static void deliver(loom_nic *nic, receiver *state, const loom_packet *packet) {
    nic->delivered_bytes += loom_payload_of(packet);
    state->message_bytes += loom_payload_of(packet);
    loom_host_expect_progress(nic->host, packet->time);
    if (!packet->ends)
        return;
    if (state->message_bytes != packet->ends->bytes)
        nic->broken = "a message's bytes were not each delivered once";
    state->message_bytes = 0;
    loom_client *client = nic->clients[packet->ends->job];
    if (client && client->ops->received)
        client->ops->received(client, packet->ends);
}

void loom_receiver_on_data(loom_nic *nic, const loom_packet *packet) {
    uint64_t key = loom_qp_key(packet->src, packet->qp);
    receiver *state = loom_id_map_get(&nic->receivers, key);
    if (G_UNLIKELY(!state)) {
        state = g_new0(receiver, 1);
        state->udp_source = packet->udp_source;
        loom_id_map_set(&nic->receivers, key, state);
    }
    if (packet->flags & LOOM_PACKET_MARKED && packet->flags & LOOM_PACKET_WANTS_CNP)
        note_mark(nic, key, state);

    loom_arrival arrival = loom_window_receive(&state->window, packet->psn);
    bool in_order = arrival == LOOM_ARRIVAL_IN_ORDER;
    if (in_order ? packet->flags & LOOM_PACKET_WANTS_ACK : arrival != LOOM_ARRIVAL_BEYOND_GAP) {
        int64_t dscp = nic->config->ack_dscp;
        reply(nic, key, state,
              arrival == LOOM_ARRIVAL_OPENS_GAP ? LOOM_PACKET_NAK : LOOM_PACKET_ACK,
              dscp == LOOM_AUTO ? packet->traffic_class : nic->classes->of_dscp[dscp]);
    }
    if (in_order)
        deliver(nic, state, packet);
}

void loom_receiver_on_cnp_timer(loom_nic *nic, uint64_t key) {
    receiver *state = loom_id_map_get(&nic->receivers, key);
    if (state)
        send_cnp(nic, key, state);
}

void loom_receiver_close(loom_nic *nic, uint64_t key) {
    g_free(loom_id_map_take(&nic->receivers, key));
}
