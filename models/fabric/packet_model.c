/* Packet fidelity: the network model in which every frame crosses the links and switches. */
#include "models/fabric/fabric.h"
#include "models/transport/offload/offload.h"

const loom_transport *loom_packet_transport_for(const loom_qp_config *config,
                                                const loom_message *message) {
    return message->offload ? &loom_offload_transport : config->reliability->transport;
}

void loom_fabric_add_packet_transports(loom_fabric *fabric) {
    g_autoptr(GPtrArray) configs = loom_fabric_qp_configs(fabric);
    for (guint i = 0; i < configs->len; i++)
        loom_fabric_add_transport(
            fabric, ((const loom_qp_config *)configs->pdata[i])->reliability->transport);
    loom_fabric_add_transport(fabric, &loom_offload_transport);
}

/* No frame takes effect sooner than this after it is sent. */
static loom_time lookahead_of(const loom_fabric *fabric) {
    loom_time least = LOOM_NEVER;
    for (uint32_t node = 0; node < fabric->node_count; node++)
        for (uint32_t port = 0; port < loom_graph_ports(fabric->config.graph, node); port++) {
            loom_time own = loom_port_lookahead(loom_fabric_port(fabric, node, port));
            least = MIN(least, own);
        }
    return least;
}

static void list_short_links(const void *context, loom_time limit, GArray *reaches) {
    const loom_fabric *fabric = context;
    for (uint32_t node = 0; node < fabric->node_count; node++)
        for (uint32_t i = 0; i < loom_graph_ports(fabric->config.graph, node); i++) {
            const loom_port *port = loom_fabric_port(fabric, node, i);
            loom_reach reach = {node, port->peer, loom_port_lookahead(port)};
            if (reach.lookahead < limit)
                g_array_append_val(reaches, reach);
        }
}

static void plan_kernel(const loom_fabric *fabric, loom_kernel_config *kernel) {
    kernel->node_count = fabric->node_count;
    kernel->lookahead = lookahead_of(fabric);
    kernel->list_short_links = list_short_links;
    kernel->context = fabric;
}

static const loom_port *first_pause_on(const loom_fabric *fabric, loom_flow_key key,
                                       unsigned traffic_class) {
    loom_path path;
    loom_path_find(&path, &fabric->config, key);
    for (uint32_t i = 0; i < path.count; i++) {
        const loom_port *port = loom_fabric_port(fabric, path.hops[i].node, path.hops[i].port);
        if (port->paused >> traffic_class & 1)
            return port;
    }
    return NULL;
}

const loom_port *loom_fabric_first_pause(const loom_fabric *fabric, uint32_t src, const loom_qp *qp,
                                         unsigned *traffic_class) {
    *traffic_class = qp->traffic_class;
    loom_flow_key key = loom_qp_flow(qp);
    const loom_port *port = first_pause_on(fabric, key, *traffic_class);
    if (port)
        return port;
    const loom_nic *receiver = loom_fabric_nic(fabric, qp->dst);
    if (qp->reply_class >= 0) {
        *traffic_class = (uint8_t)qp->reply_class;
    } else {
        int64_t dscp = loom_nic_qp_config(receiver, qp->traffic_class, src)->ack_dscp;
        *traffic_class = dscp == LOOM_AUTO ? qp->traffic_class : receiver->classes->of_dscp[dscp];
    }
    return first_pause_on(fabric, loom_flow_back(key), *traffic_class);
}

const loom_port *loom_fabric_first_outage(const loom_fabric *fabric, const loom_qp *qp, bool ever) {
    loom_flow_key key = loom_qp_flow(qp);
    for (int way = 0; way < 2 && (ever || fabric->links_down); way++, key = loom_flow_back(key)) {
        loom_path path;
        loom_path_find(&path, &fabric->config, key);
        for (uint32_t i = 0; i < path.count; i++) {
            const loom_port *port = loom_fabric_port(fabric, path.hops[i].node, path.hops[i].port);
            if (ever ? port->detail->totals.link_downs > 0 : port->detail->is_down)
                return port;
        }
    }
    return NULL;
}

static void survey_qp(const loom_fabric *fabric, const loom_nic *nic, const loom_qp *qp,
                      loom_time recently, loom_fabric_state *state) {
    state->failed |= qp->failed;
    if (!qp->oldest)
        return;
    unsigned traffic_class;
    bool paused = loom_fabric_first_pause(fabric, nic->address, qp, &traffic_class) != NULL;
    bool livelocked =
        qp->transport->livelocked_restarts && qp->transport->livelocked_restarts(qp, recently);
    state->has_messages = true;
    state->paused |= paused;
    state->is_cut_off |= loom_fabric_first_outage(fabric, qp, false) != NULL;
    if (qp->deadline != LOOM_NEVER && !livelocked && (!paused || fabric->watchdog_time))
        state->busy_until = MAX(state->busy_until, qp->deadline);
    loom_time paced = loom_pacing_due(nic, qp);
    if (!livelocked && !paused)
        state->busy_until = MAX(state->busy_until, paced);
}

static void survey(const loom_fabric *fabric, loom_time recently, loom_fabric_state *state) {
    for (uint32_t address = 0; address < loom_fabric_nic_count(fabric); address++) {
        const loom_nic *nic = loom_fabric_nic(fabric, address);
        const loom_qp *qp;
        TAILQ_FOREACH (qp, &nic->qps, listing)
            survey_qp(fabric, nic, qp, recently, state);
    }
}

static int64_t carried_bytes(const loom_fabric *fabric, loom_time now G_GNUC_UNUSED) {
    return loom_fabric_delivered_bytes(fabric);
}

const loom_network_model loom_packet_model = {
    .name = "packet",
    .traits = {.runs_offloads = true},
    .has_packets = true,
    .open = loom_fabric_add_packet_transports,
    .plan_kernel = plan_kernel,
    .transport_for = loom_packet_transport_for,
    .survey = survey,
    .carried_bytes = carried_bytes,
    .explain = loom_fabric_explain_packets,
};
