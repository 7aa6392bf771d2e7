/* What faults do to flows. A slow link or receiver has less to share. A flow whose path has a dead
 * link, either way, is *cut off*: it leaves its links, and tries again whenever its transport would
 * time out, by the routes of that moment. So even a short outage costs a whole timeout. */
#include "models/flow/network.h"
#include "models/nic/transport.h"

static void set_capacity(loom_flow_network *self, uint32_t node, uint32_t index) {
    const loom_fabric *fabric = self->fabric;
    const loom_port *port = loom_fabric_port(fabric, node, index);
    uint32_t link = self->first_link[node] + index;
    int64_t rate = port->detail->rate;
    if (port->peer < fabric->host_count) {
        const loom_nic *nic = &loom_fabric_server(fabric, port->peer)->nics[port->peer_port];
        rate = nic->drain_rate != nic->config->pcie_rate ? MIN(rate, nic->drain_rate) : rate;
    }
    double capacity = (double)rate / LOOM_BYTE_AT_1BPS;
    if (self->capacities[link] == capacity || self->capacities[link] == 0)
        return;
    self->capacities[link] = capacity;
    loom_sharing_touch(self->solver, link);
}

/* The links that spraying pools are never struck, as such a run is refused. */
static void set_capacities(loom_flow_network *self) {
    const loom_fabric *fabric = self->fabric;
    for (uint32_t node = 0; node < fabric->node_count; node++)
        for (uint32_t port = 0; port < loom_graph_ports(fabric->config.graph, node); port++)
            if (!self->has_pools || node < fabric->host_count ||
                loom_fabric_port(fabric, node, port)->peer < fabric->host_count)
                set_capacity(self, node, port);
}

static bool is_on(const loom_flow_network *self, const loom_flow_state *own,
                  const loom_path *path) {
    bool is_same = path->count == own->path_hops;
    for (uint32_t i = 0; is_same && i < path->count; i++)
        is_same = own->share.hops[i].link == loom_flow_link(self, path, i);
    return is_same;
}

/* The old path keeps the bytes that it has carried. */
static void follow_routes(loom_flow_network *self, loom_flow_state *own, loom_time now) {
    loom_path path;
    loom_path_find(&path, own->nic->fabric, loom_qp_flow(own->nic, own->qp));
    if (is_on(self, own, &path))
        return;
    loom_flow_withdraw(self, own, now);
    if (own->sending)
        loom_flow_count_bytes(self, own, own->left);
    loom_flow_set_path(self, own, &path);
    own->has_moved = true;
}

static const loom_port *dead_link_of(const loom_flow_network *self, const loom_flow_state *own) {
    return loom_fabric_first_outage(self->fabric, own->nic->address, own->qp, false);
}

bool loom_flow_meets_outage(const loom_flow_network *self, const loom_flow_state *own) {
    return self->fabric->links_down && dead_link_of(self, own);
}

static loom_retry next_retry(const loom_flow_state *own) {
    return own->qp->config->reliability->transport->plan_retry(own->nic, own->qp, own->retries);
}

static void await_retry(loom_flow_network *self, const loom_flow_state *own) {
    loom_time wait = next_retry(own).after;
    if (wait < LOOM_HORIZON)
        loom_flow_schedule(self, own, LOOM_FLOW_RETRIED, own->cut_off_at + wait);
}

void loom_flow_cut_off(loom_flow_network *self, loom_flow_state *own, loom_time now) {
    loom_flow_withdraw(self, own, now);
    own->is_cut_off = true;
    own->cut_off_at = now;
    own->retries = 0;
    await_retry(self, own);
}

void loom_flow_retry(loom_flow_network *self, loom_flow_state *own, loom_time now) {
    const char *failure = next_retry(own).failure;
    own->retries++;
    if (!failure && loom_flow_meets_outage(self, own)) {
        await_retry(self, own);
        return;
    }
    loom_node *node = loom_nic_node(own->nic);
    loom_node_enter(node, now);
    loom_qp_count_timeout(own->nic, own->qp, own->sending, own->retries, now - own->cut_off_at);
    loom_host_expect_progress(own->nic->host, now);
    if (failure) {
        loom_qp_fail(own->nic, own->qp, failure);
    } else {
        own->is_cut_off = false;
        loom_flow_share(self, own);
    }
    loom_node_leave(node);
}

void loom_flow_links_changed(loom_fabric *fabric, loom_time now) {
    loom_flow_network *self = fabric->config.model_state;
    self->changed_at = now;
    set_capacities(self);
    for (guint i = 0; i < self->flows->len; i++) {
        loom_flow_state *own = self->flows->pdata[i];
        if (!own->qp)
            continue;
        follow_routes(self, own, now);
        if (!own->sending || own->is_cut_off)
            continue;
        if (loom_flow_meets_outage(self, own))
            loom_flow_cut_off(self, own, now);
        else if (!own->is_sharing)
            loom_flow_share(self, own);
    }
    loom_node_enter(&self->node, now);
    loom_flow_wake_by(self, now);
}

void loom_flow_survey(const loom_fabric *fabric, loom_time recently G_GNUC_UNUSED,
                      loom_fabric_state *state) {
    const loom_flow_network *self = fabric->config.model_state;
    for (guint i = 0; i < self->flows->len; i++) {
        const loom_flow_state *own = self->flows->pdata[i];
        state->failed |= own->is_cut_off && own->qp->failed;
        state->has_messages |= own->is_cut_off;
        state->is_cut_off |= own->is_cut_off;
    }
}
