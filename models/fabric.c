#include "models/fabric.h"

#include "models/in_network/in_network.h"
#include "models/path.h"

static uint32_t port_count(const loom_fabric *fabric, uint32_t node) {
    return loom_graph_ports(fabric->blueprint.graph, node);
}

loom_time loom_fabric_lookahead(const loom_fabric *fabric) {
    loom_time least = LOOM_NEVER;
    for (uint32_t node = 0; node < fabric->node_count; node++)
        for (uint32_t port = 0; port < port_count(fabric, node); port++) {
            loom_time own = loom_port_lookahead(loom_fabric_port(fabric, node, port));
            least = MIN(least, own);
        }
    return least;
}

static const loom_port *first_pause_on(const loom_fabric *fabric, loom_flow_key key,
                                       unsigned traffic_class) {
    loom_path path;
    loom_path_find(&path, &fabric->blueprint, key);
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
    loom_flow_key key = loom_qp_flow(loom_fabric_nic(fabric, src), qp);
    const loom_port *port = first_pause_on(fabric, key, *traffic_class);
    const loom_nic *receiver = loom_fabric_nic(fabric, qp->dst);
    int64_t dscp = qp->is_offloaded
                       ? LOOM_AUTO
                       : loom_nic_transport(receiver, qp->traffic_class, src)->ack_dscp;
    if (!port && qp->is_offloaded)
        *traffic_class = receiver->classes->of_dscp[qp->oldest->message.dscp];
    if (!port && dscp != LOOM_AUTO)
        *traffic_class = receiver->classes->of_dscp[dscp];
    return port ? port : first_pause_on(fabric, loom_flow_back(key), *traffic_class);
}

const loom_port *loom_fabric_first_outage(const loom_fabric *fabric, uint32_t src,
                                          const loom_qp *qp, bool ever) {
    loom_flow_key key = loom_qp_flow(loom_fabric_nic(fabric, src), qp);
    for (int way = 0; way < 2 && (ever || fabric->links_down); way++, key = loom_flow_back(key)) {
        loom_path path;
        loom_path_find(&path, &fabric->blueprint, key);
        for (uint32_t i = 0; i < path.count; i++) {
            const loom_port *port = loom_fabric_port(fabric, path.hops[i].node, path.hops[i].port);
            if (ever ? port->detail->totals.link_downs > 0 : port->detail->is_down)
                return port;
        }
    }
    return NULL;
}

bool loom_fabric_is_finished(const loom_fabric *fabric) {
    for (uint32_t host = 0; host < fabric->host_count; host++) {
        const loom_server *server = loom_fabric_server(fabric, host);
        for (uint32_t slot = 0; slot < server->slot_count; slot++)
            if (server->host.clients[slot] && !server->host.clients[slot]->finished)
                return false;
    }
    return true;
}

static void survey_qp(const loom_fabric *fabric, const loom_nic *nic, const loom_qp *qp,
                      loom_time recently, loom_fabric_state *state) {
    state->failed |= qp->failed;
    if (!qp->oldest)
        return;
    unsigned traffic_class;
    bool paused = loom_fabric_first_pause(fabric, nic->address, qp, &traffic_class) != NULL;
    bool livelocked = loom_qp_keeps_restarting(qp) && qp->restarted_at > recently;
    state->has_messages = true;
    state->paused |= paused;
    state->is_cut_off |= loom_fabric_first_outage(fabric, nic->address, qp, false) != NULL;
    if (qp->deadline != LOOM_NEVER && !livelocked && (!paused || fabric->watchdog_time))
        state->busy_until = MAX(state->busy_until, qp->deadline);
    loom_time paced = loom_pacing_due(nic, qp);
    if (!livelocked && !paused)
        state->busy_until = MAX(state->busy_until, paced);
}

static void expect(loom_fabric_state *state, loom_time due) {
    state->has_messages |= due != LOOM_NEVER;
    state->next_due = MIN(state->next_due, due);
}

loom_fabric_state loom_fabric_survey(const loom_fabric *fabric, loom_time recently) {
    loom_fabric_state state = {.finished = loom_fabric_is_finished(fabric), .next_due = LOOM_NEVER};
    for (uint32_t host = 0; host < fabric->host_count; host++) {
        const loom_server *server = loom_fabric_server(fabric, host);
        state.busy_until = MAX(state.busy_until, server->host.busy_until);
        expect(&state, server->bus ? loom_bus_due(server->bus) : LOOM_NEVER);
    }
    for (uint32_t address = 0; address < loom_fabric_nic_count(fabric) && !fabric->fluid;
         address++) {
        const loom_qp *qp;
        TAILQ_FOREACH (qp, &loom_fabric_nic(fabric, address)->qps, listing)
            survey_qp(fabric, loom_fabric_nic(fabric, address), qp, recently, &state);
    }
    expect(&state, fabric->fluid ? loom_fluid_due(fabric->fluid) : LOOM_NEVER);
    if (!state.finished && state.next_due != LOOM_NEVER)
        state.busy_until = MAX(state.busy_until, state.next_due);
    return state;
}

int64_t loom_fabric_delivered_bytes(const loom_fabric *fabric) {
    int64_t bytes = 0;
    for (uint32_t host = 0; host < fabric->host_count; host++) {
        const loom_server *server = loom_fabric_server(fabric, host);
        for (uint32_t i = 0; i < server->nic_count; i++)
            bytes += server->nics[i].delivered_bytes;
    }
    return bytes;
}

static void record_cable(const loom_graph *graph, const loom_link_row *link,
                         const loom_record_sink *sink) {
    const loom_link_names *names = &graph->link_names[link->link];
    loom_cable_row row = {link->link, link->a_node, link->a_port, link->b_node,
                          .b_port = link->b_port};
    const char *const texts[] = {names->ports[0], names->ports[1], names->label, names->type};
    char *const columns[] = {row.a_port_name, row.b_port_name, row.label, row.type};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        loom_copy_text(columns[i], LOOM_NAME_BYTES, texts[i] ? texts[i] : "");
    sink->take(sink->context, LOOM_TABLE_CABLES, &row);
}

void loom_fabric_record_layout(const loom_fabric *fabric, const loom_record_sink *sink) {
    const loom_graph *graph = fabric->blueprint.graph;
    g_autofree loom_link_row *links = g_new0(loom_link_row, graph->link_count);
    for (uint32_t node = 0; node < fabric->node_count; node++) {
        loom_node_row row = {.node = node,
                             .ports = port_count(fabric, node),
                             .gpus = node < fabric->host_count ? (uint32_t)graph->machine.gpus : 0,
                             .file_id = loom_graph_vertex(graph, node)->file_id};
        loom_copy_text(row.name, sizeof row.name, loom_graph_name(graph, node));
        loom_copy_text(row.tier, sizeof row.tier,
                       loom_tier_name(loom_graph_vertex(graph, node)->tier));
        if (node >= fabric->host_count) {
            row.buffer_bytes = loom_fabric_switch(fabric, node)->buffer_size;
            row.shared_pool_bytes = loom_fabric_switch(fabric, node)->buffer.pool;
        }
        sink->take(sink->context, LOOM_TABLE_NODES, &row);
        for (uint32_t port = 0; port < row.ports; port++) {
            const loom_edge *edge = loom_graph_edge(graph, node, port);
            if (node < edge->peer)
                links[edge->link] = (loom_link_row){edge->link,
                                                    node,
                                                    port,
                                                    edge->peer,
                                                    edge->peer_port,
                                                    edge->cable.rate,
                                                    edge->cable.delay,
                                                    edge->cable.loss,
                                                    edge->flaws ? edge->flaws->bit_error_rate : 0,
                                                    edge->flaws ? MAX(edge->flaws->burst, 0) : 0};
        }
    }
    for (uint32_t link = 0; link < graph->link_count; link++)
        sink->take(sink->context, LOOM_TABLE_LINKS, &links[link]);
    for (uint32_t link = 0; graph->link_names && link < graph->link_count; link++)
        record_cable(graph, &links[link], sink);
}

static loom_port_row port_totals(const loom_fabric *fabric, uint32_t node, uint32_t port,
                                 loom_time now) {
    loom_port_row row = loom_port_totals(loom_fabric_port(fabric, node, port), now);
    const loom_nic *nic =
        node < fabric->host_count ? &loom_fabric_server(fabric, node)->nics[port] : NULL;
    if (nic && !loom_fifo_is_empty(&nic->intake.packets))
        row.slow_drain_ps += now - nic->draining_since;
    if (fabric->fluid)
        row.tx_bytes = loom_fluid_port_bytes(fabric->fluid, node, port);
    return row;
}

static void record_cut(const loom_fabric *fabric, uint32_t index, loom_time now) {
    const loom_cut_plan *plan = fabric->cuts;
    const loom_cut *cut = loom_cut_at(plan->map, index);
    loom_cut_row *row = loom_node_record(fabric->nodes[0], LOOM_TABLE_CUTS);
    *row = (loom_cut_row){.cut = index, .arbiter_node = -1, .links = cut->link_count};
    loom_copy_text(row->name, sizeof row->name, cut->name);
    loom_copy_text(row->policy, sizeof row->policy, loom_cut_policy_names[plan->policy]);
    for (uint32_t i = 0; i < cut->link_count; i++) {
        const loom_cut_link *link = loom_cut_link_at(plan->map, cut->first_link + i);
        loom_port_row port = port_totals(fabric, link->node, link->port, now);
        row->rate_bps += port.rate_bps;
        row->tx_bytes += port.tx_bytes;
        row->max_queue_bytes = MAX(row->max_queue_bytes, port.max_queue_bytes);
    }
    if (plan->arbiters)
        loom_arbiter_report(loom_fabric_nic(fabric, plan->arbiters[cut->side])->arbiter, row, now);
}

void loom_fabric_record_totals(loom_fabric *fabric, loom_time now) {
    for (uint32_t id = 0; id < fabric->node_count; id++) {
        fabric->nodes[id]->now = now;
        loom_server *server = id < fabric->host_count ? loom_fabric_server(fabric, id) : NULL;
        if (server)
            loom_server_record_unfinished(server);
        else if (loom_fabric_switch(fabric, id)->in_network)
            *(loom_offload_row *)loom_node_record(fabric->nodes[id], LOOM_TABLE_OFFLOADS) =
                loom_fabric_switch(fabric, id)->in_network->row;
        for (uint32_t port = 0; port < port_count(fabric, id); port++) {
            loom_port_row *row = loom_node_record(fabric->nodes[id], LOOM_TABLE_PORTS);
            *row = port_totals(fabric, id, port, now);
            if (server)
                row->delivered_bytes =
                    server->nics[port].delivered_bytes + (port ? 0 : server->local_bytes);
            for (unsigned c = 0; c < LOOM_MOST_CLASSES; c++)
                loom_pfc_record_pause(loom_fabric_port(fabric, id, port), fabric->nodes[id], c);
        }
    }
    for (guint i = 0; fabric->cuts->map && i < fabric->cuts->map->cuts->len; i++)
        record_cut(fabric, i, now);
}

static int64_t queued_wire_bytes(const loom_switch *self) {
    int64_t bytes = 0;
    for (uint32_t i = 0; i < self->port_count * self->class_count; i++) {
        const loom_fifo *fifo = &self->queues[i].packets;
        for (loom_packet *packet = fifo->head; packet; packet = loom_fifo_after(fifo, packet))
            bytes += packet->wire_bytes;
    }
    return bytes;
}

bool loom_fabric_check_bytes(const loom_fabric *fabric, int64_t in_flight, GError **error) {
    int64_t on_links = 0, unacknowledged = 0;
    bool is_computing = false;
    for (uint32_t id = 0; id < fabric->node_count; id++) {
        int64_t sent = 0;
        for (uint32_t i = 0; i < port_count(fabric, id); i++) {
            const loom_port *port = loom_fabric_port(fabric, id, i);
            sent += port->tx_bytes;
            on_links += port->tx_bytes - port->detail->lost_bytes;
        }
        for (uint32_t i = 0; id < fabric->host_count && i < port_count(fabric, id); i++) {
            const loom_nic *nic = &loom_fabric_server(fabric, id)->nics[i];
            on_links -= nic->received_bytes;
            unacknowledged += nic->delivered_bytes - nic->acknowledged_bytes;
        }
        if (id < fabric->host_count)
            continue;
        const loom_switch *self = loom_fabric_switch(fabric, id);
        on_links -= self->received_bytes;
        sent += self->in_network ? self->in_network->kept_bytes : 0;
        is_computing |= self->in_network && !loom_in_network_is_idle(self->in_network);
        if (self->received_bytes != sent + self->dropped_bytes + queued_wire_bytes(self))
            return loom_fail(error, LOOM_ERROR_CHECK, "bytes are not conserved in %s",
                             loom_graph_name(fabric->blueprint.graph, id));
    }
    if (on_links != in_flight)
        return loom_fail(error, LOOM_ERROR_CHECK, "bytes are not conserved on the links");
    if (is_computing && loom_fabric_survey(fabric, 0).finished)
        return loom_fail(error, LOOM_ERROR_CHECK, "a switch still holds part of a sum");
    if (unacknowledged < 0 || (unacknowledged > 0 && !loom_fabric_survey(fabric, 0).has_messages))
        return loom_fail(error, LOOM_ERROR_CHECK, "the bytes delivered are not those acknowledged");
    return true;
}
