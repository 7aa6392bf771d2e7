/* Opens and closes the sending ends of queue pairs. */
#include "models/network_model.h"
#include "models/nic/admission.h"
#include "models/nic/paths/spray.h"
#include "models/nic/transport.h"

static void start_congestion_control(loom_nic *nic, loom_qp *qp) {
    const loom_qp_config *config = qp->config;
    loom_cc_path path = loom_end_open(&qp->end, qp->cc_state, loom_qp_flow(qp), qp->line_rate);
    path.partner = config->partner;
    path.partner_config = config->partner_config;
    path.partner_state = (char *)qp->cc_state + loom_aligned_size(config->cc->state_size);
    if (config->needs.is_transport)
        qp->features |= LOOM_QP_WINDOW | (config->needs.dscp_values ? LOOM_QP_STEERED : 0);
    if (config->bdp_window != LOOM_WINDOW_NONE)
        qp->features |= LOOM_QP_BDP_WINDOW;
    if (config->cc->on_ack || config->needs.marks_on_acks || config->has_extension)
        qp->features |= LOOM_QP_READS_ACKS;
    if (config->cc->start) {
        config->cc->start(qp->cc_state, &qp->limits, config->cc_config, &path, loom_nic_now(nic));
        loom_pacing_follow_limits(nic, qp);
    }
    if (config->sprayer) {
        qp->features |= LOOM_QP_SPRAYS;
        loom_spray_open(nic, qp, &path);
    }
    if (config->sprayer || nic->fabric->port_out_from)
        qp->features |= LOOM_QP_STEERED;
    qp->base_rtt = path.base_rtt;
    qp->rate_per_packet = MAX(path.mtu * LOOM_BYTE_AT_1BPS / path.base_rtt, 1);
}

static uint32_t destination_of(const loom_nic *nic, const loom_message *message) {
    return loom_graph_address(nic->fabric->graph, message->to.server, message->to.nic) +
           message->port;
}

/* GPUs that share a NIC do not share its queue pairs. */
static uint64_t connection_key(const loom_nic *nic, const loom_message *message) {
    uint64_t key = ((uint64_t)message->job * LOOM_MOST_HOSTS + destination_of(nic, message)) << 32 |
                   message->connection;
    uint64_t gpus = (uint64_t)message->from.gpu << 16 | message->to.gpu;
    return gpus ? loom_hash(key, gpus) : key;
}

void loom_qp_survey_path(const loom_nic *nic, loom_qp *qp) {
    qp->flight = 0;
    loom_path path;
    loom_path_find(&path, nic->fabric, loom_qp_flow(qp));
    for (uint32_t i = 0; i < path.count; i++) {
        const loom_edge *edge =
            loom_graph_edge(nic->fabric->graph, path.hops[i].node, path.hops[i].port);
        qp->flight += edge->cable.delay + nic->fabric->latencies[edge->peer].packet;
        qp->tier = (uint8_t)MAX(qp->tier, loom_graph_vertex(nic->fabric->graph, edge->peer)->tier);
    }
}

/* A host that forwards has a NIC as fast as all its links, and a queue pair has only one of them.
 */
static int64_t line_rate_of(const loom_nic *nic, const loom_qp *qp) {
    if (!nic->fabric->graph->is_direct || qp->config->is_sprayed)
        return nic->line_rate * (qp->transport->has_congestion_control ? qp->config->ports : 1);
    loom_path path;
    loom_path_find(&path, nic->fabric, loom_qp_flow(qp));
    return MIN(
        nic->line_rate,
        loom_graph_edge(nic->fabric->graph, path.hops[1].node, path.hops[1].port)->cable.rate);
}

/* The stream that its UDP source ports come from. `place` counts within its connection. */
static loom_random entropy_source(const loom_nic *nic, const loom_qp *qp,
                                  const loom_message *message, uint64_t place) {
    uint64_t identity =
        message->flags & LOOM_MESSAGE_STEADY_PATH
            ? loom_hash(loom_hash(connection_key(nic, message), nic->address), place)
            : loom_qp_key(nic->address, qp->number);
    if (qp->config->entropy == LOOM_ENTROPY_OF_PAIR)
        identity = loom_qp_key(nic->address, qp->dst);
    return loom_random_for(nic->fabric->seed, LOOM_RANDOM_SOURCE_PORT, identity);
}

/* With its two blocks of private state, and nothing yet that depends on its path. */
static loom_qp *new_qp(loom_nic *nic, const loom_message *message) {
    uint8_t traffic_class = nic->classes->of_dscp[message->dscp];
    const loom_qp_config *config =
        loom_nic_qp_config(nic, traffic_class, destination_of(nic, message));
    const loom_transport *transport = nic->fabric->model->transport_for(config, message);
    size_t own_bytes = loom_aligned_size(transport->sender_size);
    size_t cc_bytes = loom_aligned_size(config->cc->state_size) +
                      (config->partner ? config->partner->state_size : 0);
    loom_qp *qp = g_malloc0(sizeof *qp + own_bytes + cc_bytes);
    qp->end = (loom_end){.nic = nic, .config = config, .qp = qp};
    qp->has_eager_ticks = nic->eager_timers || config->needs.is_transport;
    qp->config = config;
    qp->transport = transport;
    qp->cc_state = (char *)qp->state + own_bytes;
    qp->packet_flags =
        (uint8_t)(loom_transport_id(nic->fabric, transport) << LOOM_PACKET_TRANSPORT_SHIFT);
    qp->features = (uint8_t)((transport->may_use_fast_path ? 0 : LOOM_QP_TRANSPORT) |
                             (nic->fabric->is_verified ? LOOM_QP_VERIFIED : 0));
    qp->window = (loom_send_window){.resend = LOOM_NO_PSN, .span = INT32_MAX};
    qp->permitted_end = qp->admitted_end = UINT64_MAX;
    qp->deadline = qp->pacing_timer = qp->tick_timer = qp->deadline_timer = LOOM_NEVER;
    qp->home = qp->outlet = nic;
    qp->dst = destination_of(nic, message);
    qp->to_peer = qp->dst - nic->address;
    qp->traffic_class = qp->home_class = traffic_class;
    qp->reply_class = -1;
    qp->spares_receiver = !transport->closes_receivers;
    uint32_t nics = nic->fabric->graph->nics;
    qp->number = nic->next_qp_number;
    nic->next_qp_number = qp->number > UINT32_MAX - nics ? nic->port.index : qp->number + nics;
    return qp;
}

static loom_qp *open_qp(loom_nic *nic, const loom_message *message, uint64_t place) {
    loom_qp *qp = new_qp(nic, message);
    loom_random random = entropy_source(nic, qp, message, place);
    qp->udp_source =
        (uint16_t)(LOOM_FIRST_DYNAMIC_PORT + loom_random_next(&random) % LOOM_DYNAMIC_PORTS);
    qp->line_rate = line_rate_of(nic, qp);
    qp->limits = (loom_cc_limits){qp->line_rate, LOOM_CC_NO_WINDOW, LOOM_NEVER, .dscp = LOOM_AUTO};
    if (message->connection != LOOM_OWN_CONNECTION)
        loom_qp_survey_path(nic, qp);
    int gate = loom_gate_of(&nic->fabric->graph->machine, message, nic->line_rate);
    if (gate != LOOM_NO_GATE) {
        qp->gate = &nic->gates[gate];
        qp->features |= LOOM_QP_GATE;
    }
    if (qp->transport->has_congestion_control) {
        if (qp->config->entropy >= LOOM_ENTROPY_RANDOM) {
            qp->entropy = loom_entropy_new(qp->config, random);
            qp->features |= LOOM_QP_SPRAYS;
        }
        start_congestion_control(nic, qp);
        if (nic->fabric->admission)
            nic->fabric->admission->open(nic, qp);
    }
    if (qp->transport->open)
        qp->transport->open(nic, qp, message);
    loom_id_map_set(&nic->senders, qp->number, qp);
    TAILQ_INSERT_TAIL(&nic->qps, qp, listing);
    return qp;
}

loom_qp *loom_qp_for(loom_nic *nic, const loom_message *message) {
    if (message->connection == LOOM_OWN_CONNECTION)
        return open_qp(nic, message, 0);
    /* The GPUs go in again, as they and the connection can cancel in the first hash. */
    uint64_t key = loom_hash(connection_key(nic, message),
                             (uint64_t)message->from.gpu << 16 | message->to.gpu);
    loom_qp *qp = loom_id_map_get(&nic->connections, key);
    if (!qp) {
        loom_qp *last = qp = open_qp(nic, message, 0);
        for (int64_t i = 1; i < qp->config->qps; i++)
            last = last->sibling = open_qp(nic, message, (uint64_t)i);
        last->sibling = qp;
    }
    loom_id_map_set(&nic->connections, key, qp->sibling);
    return qp;
}

void loom_qp_close(loom_nic *nic, loom_qp *qp) {
    loom_node *node = loom_nic_node(nic);
    /* If packets can still come, the receiver must go on knowing them for duplicates. */
    if (!qp->spares_receiver && !nic->fabric->graph->has_strays)
        loom_node_notify(node, qp->dst / nic->fabric->graph->nics,
                         loom_timer_id_of(LOOM_TIMER_CLOSE, loom_qp_key(nic->address, qp->number)));
    if (qp->config->cc->stop && qp->transport->has_congestion_control)
        qp->config->cc->stop(qp->cc_state, node->now);
    if (qp->admission && nic->fabric->admission->close)
        nic->fabric->admission->close(nic, qp);
    loom_pacing_withdraw(qp);
    loom_pacing_set_throttled(nic, qp, false);
    loom_id_map_take(&nic->senders, qp->number);
    TAILQ_REMOVE(&nic->qps, qp, listing);
    loom_qp_free(qp);
    loom_deadlines_sweep(nic);
}

/* Its messages stay allocated, as packets in flight point to them. */
void loom_qp_fail(loom_nic *nic, loom_qp *qp, const char *reason) {
    loom_nic_totals(nic)->failed_qps++;
    loom_pacing_set_throttled(nic, qp, false);
    qp->failed = true;
    qp->features |= LOOM_QP_TRANSPORT; /* the fast path would go on sending */
    qp->failure = reason;
    for (const loom_transfer *transfer = qp->oldest; transfer; transfer = transfer->next) {
        loom_client *client = loom_sender_of(nic->host, &transfer->message);
        if (client->ops->failed)
            client->ops->failed(client, &transfer->message);
    }
}

void loom_qp_free(void *qp) {
    loom_qp *self = qp;
    for (loom_transfer *transfer = self->oldest, *next; transfer; transfer = next) {
        next = transfer->next;
        loom_part_release(&transfer->message);
        g_free(transfer);
    }
    if (self->transport->close)
        self->transport->close(self);
    g_free(self->admission);
    g_free(self->entropy);
    g_clear_pointer(&self->spray, loom_spray_free);
    g_free(self);
}
