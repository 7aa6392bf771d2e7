/* A fabric's layout and totals as records, and the check that its bytes add up. */
#include "models/fabric/fabric.h"

#include "models/switch/in_network/in_network.h"
#include "topologies/rows.h"

void loom_fabric_record_layout(const loom_fabric *fabric, const loom_record_sink *sink) {
    const loom_graph *graph = fabric->config.graph;
    for (uint32_t node = 0; node < fabric->node_count; node++) {
        loom_node_row row = loom_graph_node_row(graph, node);
        if (node >= fabric->host_count) {
            row.buffer_bytes = loom_fabric_switch(fabric, node)->buffer_size;
            row.shared_pool_bytes = loom_fabric_switch(fabric, node)->pool;
        }
        sink->take(sink->context, LOOM_TABLE_NODES, &row);
    }
    loom_graph_record_links(graph, sink);
    loom_fabric_describe_nics(fabric, sink);
}

loom_port_row loom_fabric_port_totals(const loom_fabric *fabric, uint32_t node, uint32_t port,
                                      loom_time now) {
    loom_port_row row = loom_port_totals(loom_fabric_port(fabric, node, port), now);
    const loom_nic *nic =
        node < fabric->host_count ? &loom_fabric_server(fabric, node)->nics[port] : NULL;
    if (nic)
        row.delivered_bytes =
            nic->delivered_bytes + (port ? 0 : loom_fabric_server(fabric, node)->local_bytes);
    if (nic && !loom_fifo_is_empty(&nic->receive_buffer.packets))
        row.slow_drain_ps += now - nic->draining_since;
    if (nic && nic->throttled_qps)
        row.throttled_ps += MAX(now - nic->throttled_since, 0);
    if (fabric->config.model->port_bytes)
        row.tx_bytes += fabric->config.model->port_bytes(fabric, node, port);
    if (fabric->config.model->complete_port_row)
        fabric->config.model->complete_port_row(fabric, now, &row);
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
        loom_port_row port = loom_fabric_port_totals(fabric, link->node, link->port, now);
        row->rate_bps += port.rate_bps;
        row->tx_bytes += port.tx_bytes;
        row->max_queue_bytes = MAX(row->max_queue_bytes, port.max_queue_bytes);
    }
    if (plan->arbiters)
        loom_arbiter_report(loom_fabric_nic(fabric, plan->arbiters[cut->side])->admission, row,
                            now);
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
        for (uint32_t port = 0; port < loom_graph_ports(fabric->config.graph, id); port++) {
            loom_port_row *row = loom_node_record(fabric->nodes[id], LOOM_TABLE_PORTS);
            *row = loom_fabric_port_totals(fabric, id, port, now);
            for (unsigned c = 0; c < LOOM_MOST_CLASSES; c++)
                loom_pfc_record_pause(loom_fabric_port(fabric, id, port), fabric->nodes[id], c);
        }
    }
    if (fabric->config.model->record_unfinished)
        fabric->config.model->record_unfinished(fabric);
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
    /* Trains do not pass through the switches' own counts. */
    bool is_computing = false, has_trains = fabric->config.model->has_trains;
    for (uint32_t id = 0; id < fabric->node_count; id++) {
        int64_t sent = 0;
        for (uint32_t i = 0; i < loom_graph_ports(fabric->config.graph, id); i++) {
            const loom_port *port = loom_fabric_port(fabric, id, i);
            sent += port->tx_bytes;
            on_links += port->tx_bytes - port->detail->lost_bytes;
        }
        for (uint32_t i = 0;
             id < fabric->host_count && i < loom_graph_ports(fabric->config.graph, id); i++) {
            const loom_nic *nic = &loom_fabric_server(fabric, id)->nics[i];
            on_links -= nic->received_bytes;
            unacknowledged += nic->delivered_bytes - nic->acknowledged_bytes;
        }
        if (id < fabric->host_count || has_trains)
            continue;
        const loom_switch *self = loom_fabric_switch(fabric, id);
        on_links -= self->received_bytes;
        sent += self->in_network ? self->in_network->kept_bytes : 0;
        is_computing |= self->in_network && !loom_in_network_is_idle(self->in_network);
        if (self->received_bytes != sent + self->dropped_bytes + queued_wire_bytes(self))
            return loom_fail(error, LOOM_ERROR_CHECK, "bytes are not conserved in %s",
                             loom_graph_name(fabric->config.graph, id));
    }
    if (on_links != in_flight && !has_trains)
        return loom_fail(error, LOOM_ERROR_CHECK, "bytes are not conserved on the links");
    if (is_computing && loom_fabric_survey(fabric, 0).finished)
        return loom_fail(error, LOOM_ERROR_CHECK, "a switch still holds part of a sum");
    if (unacknowledged < 0 || (unacknowledged > 0 && !loom_fabric_survey(fabric, 0).has_messages))
        return loom_fail(error, LOOM_ERROR_CHECK, "the bytes delivered are not those acknowledged");
    return true;
}
