/* Moves flows' messages, and gives the run its hooks. network.h has the terms. */
#include "models/flow/network.h"
#include "models/flow/pools.h"
#include "models/nic/sender.h"
#include "topologies/faults/faults.h"

#include <math.h>

void loom_flow_wake_by(loom_flow_network *self, loom_time time) {
    if (time >= self->timer)
        return;
    self->timer = time;
    loom_node_set_timer(&self->node, time, 0);
    loom_node_leave(&self->node);
}

static bool is_absent(const loom_graph *graph, uint32_t node) {
    for (uint32_t i = 0; i < graph->fault_count; i++)
        for (uint32_t j = 0; j < graph->faults[i].count; j++)
            if (loom_fault_is_absence(&graph->faults[i]) &&
                graph->faults[i].components[j].node == node)
                return true;
    return false;
}

static double capacity_of(const loom_flow_network *self, uint32_t node, uint32_t port) {
    const loom_graph *graph = self->fabric->config.graph;
    const loom_edge *edge = loom_graph_edge(graph, node, port);
    return is_absent(graph, node) || is_absent(graph, edge->peer)
               ? 0
               : (double)edge->cable.rate / LOOM_BYTE_AT_1BPS;
}

loom_flow_state *loom_flow_take(loom_flow_network *self, uint32_t hops) {
    loom_flow_state *own = self->spare->len ? self->spare->pdata[--self->spare->len] : NULL;
    if (!own) {
        own = g_new0(loom_flow_state, 1);
        own->index = self->flows->len;
        g_ptr_array_add(self->flows, own);
    }
    if (own->hop_room < hops)
        own->share.hops = g_renew(loom_share_hop, own->share.hops, own->hop_room = hops);
    *own = (loom_flow_state){.share.hops = own->share.hops,
                             .index = own->index,
                             .hop_room = own->hop_room,
                             .queued = LOOM_NEVER};
    return own;
}

void loom_flow_set_path(loom_flow_network *self, loom_flow_state *own, const loom_path *path) {
    if (own->hop_room <= path->count)
        own->share.hops = g_renew(loom_share_hop, own->share.hops, own->hop_room = path->count + 1);
    bool has_gate = own->share.hop_count > own->path_hops;
    if (has_gate)
        own->share.hops[path->count] = own->share.hops[own->path_hops];
    own->path_hops = path->count;
    own->share.hop_count = path->count + has_gate;
    for (uint32_t i = 0; i < path->count; i++)
        own->share.hops[i] = loom_plain_hop(loom_flow_link(self, path, i));
    own->slowest_link =
        (double)loom_ideal_rate(own->nic->fabric, own->qp->config, path, own->qp->dst) /
        LOOM_BYTE_AT_1BPS;
}

static loom_flow_state *open_flow(loom_flow_network *self, loom_nic *nic, loom_qp *qp) {
    loom_path path;
    loom_path_find(&path, nic->fabric, loom_qp_flow(qp));
    loom_flow_state *own = loom_flow_take(self, 0);
    own->nic = nic;
    own->qp = qp;
    own->frame_share = loom_frame_share(qp->config);
    loom_flow_set_path(self, own, &path);
    return own;
}

static double wire_bytes(const loom_flow_state *own, const loom_transfer *transfer) {
    return (double)(transfer->end_psn - transfer->first_psn - 1) *
               loom_full_frame(own->qp->config) +
           loom_data_wire_bytes(own->qp->config, transfer->last_payload);
}

void loom_flow_pace(loom_flow_network *self, loom_flow_state *own, double rate, loom_time now) {
    self->sent_bytes += self->total_rate * (double)(now - self->accounted);
    self->accounted = now;
    self->total_rate += (rate - own->paced_rate) / own->frame_share;
    own->left -= own->paced_rate * (double)(now - own->since);
    own->since = now;
    own->paced_rate = rate;
    own->due =
        rate > 0 ? now + (loom_time)CLAMP(round(own->left / rate), 0, LOOM_HORIZON) : LOOM_NEVER;
    if (own->due < own->queued)
        loom_flow_schedule(self, own, LOOM_FLOW_SENT, own->queued = own->due);
}

void loom_flow_share(loom_flow_network *self, loom_flow_state *own) {
    own->is_sharing = true;
    own->due = LOOM_NEVER;
    loom_sharing_add(self->solver, &own->share);
}

void loom_flow_withdraw(loom_flow_network *self, loom_flow_state *own, loom_time now) {
    if (!own->is_sharing)
        return;
    loom_flow_pace(self, own, 0, now);
    loom_sharing_remove(self->solver, &own->share);
    own->is_sharing = false;
}

void loom_flow_count_bytes(loom_flow_network *self, loom_flow_state *own, double but_for) {
    double bytes = floor(own->uncounted - fmax(but_for, 0));
    own->uncounted -= bytes;
    if (G_UNLIKELY(self->has_slow_parts))
        loom_flow_count_slowness(self, own, bytes);
    for (uint32_t i = 0; i < own->path_hops; i++)
        self->port_bytes[own->share.hops[i].link] += (int64_t)bytes;
}

static loom_time ideal_time(const loom_flow_state *own) {
    return own->has_moved ? loom_ideal_time(own->nic->fabric, own->qp->config,
                                            loom_qp_flow(own->qp), own->sending->message.bytes)
                          : own->sending->row.ideal_fct_ps;
}

/* Its last byte has left. What remains is what would remain of it alone in the fabric. */
static void send_off(loom_flow_network *self, loom_flow_state *own, loom_time now) {
    const loom_transfer *transfer = own->sending;
    double bytes = wire_bytes(own, transfer);
    loom_time rest =
        MAX(ideal_time(own) - (own->is_sharing ? llround(bytes / own->slowest_link) : 0), 0);
    own->last_received = MAX(own->last_received, now + MAX(rest - own->qp->flight, 0));
    own->last_acknowledged = MAX(own->last_acknowledged, now + rest);
    loom_flow_schedule(self, own, LOOM_FLOW_RECEIVED, own->last_received);
    loom_flow_schedule(self, own, LOOM_FLOW_ACKNOWLEDGED, own->last_acknowledged);
    loom_flow_count_bytes(self, own, 0);
    if (G_UNLIKELY(own->qp->recovery > transfer->recovery_mark)) {
        loom_node_enter(loom_nic_node(own->nic), now);
        loom_sender_stamp_holdup(own->nic, own->qp, own->sending);
    }
    if (transfer->message.tally)
        loom_flow_tally_sent(self, own, bytes, now);
    own->sending = transfer->next;
    loom_flow_withdraw(self, own, now);
}

static void send_next(loom_flow_network *self, loom_flow_state *own, loom_time now) {
    bool is_cut_off = own->sending && loom_flow_meets_outage(self, own);
    for (; own->sending; send_off(self, own, now)) {
        own->left = own->uncounted = wire_bytes(own, own->sending);
        if (own->sending->message.bytes > 0 || is_cut_off)
            break;
    }
    if (!own->sending)
        return;
    const loom_message *message = &own->sending->message;
    const loom_machine *machine = &self->fabric->config.graph->machine;
    int gate = loom_gate_of(machine, message, own->nic->line_rate);
    own->share.hop_count = own->path_hops;
    if (gate != LOOM_NO_GATE)
        own->share.hops[own->share.hop_count++] = loom_plain_hop(
            self->first_gate + message->from.server * loom_gate_count(machine) + (uint32_t)gate);
    own->share.most_rate =
        message->stream.most_rate
            ? own->frame_share * (double)message->stream.most_rate / LOOM_BYTE_AT_1BPS
            : INFINITY;
    double waits =
        message->stream.round_trips * (double)(message->stream.round_delay + 2 * own->qp->flight);
    if (waits > 0)
        own->share.most_rate = fmin(own->share.most_rate, own->left / waits);
    own->began = now;
    if (is_cut_off)
        loom_flow_cut_off(self, own, now);
    else
        loom_flow_share(self, own);
}

static loom_flow_state **flow_of(loom_qp *qp) {
    return (loom_flow_state **)qp->state;
}

static void open_qp(loom_nic *nic, loom_qp *qp, const loom_message *first G_GNUC_UNUSED) {
    loom_qp_survey_path(nic, qp);
    loom_qp_permit(qp, 0);
}

static void on_post(loom_nic *nic, loom_qp *qp) {
    loom_flow_network *self = nic->fabric->model_state;
    loom_time now = loom_nic_now(nic);
    loom_flow_state *own = *flow_of(qp) = *flow_of(qp) ? *flow_of(qp) : open_flow(self, nic, qp);
    own->arriving = own->arriving ? own->arriving : qp->newest;
    if (G_UNLIKELY(own->is_cut_off))
        loom_flow_post_while_cut_off(self, own, now);
    if (own->sending)
        return;
    own->sending = qp->newest;
    send_next(self, own, now);
    loom_flow_wake_by(self, own->is_sharing ? now : loom_timers_next(&self->events));
}

static const loom_transport flow_transport = {
    .sender_size = sizeof(loom_flow_state *), .open = open_qp, .on_post = on_post};

static void receive(const loom_flow_network *self, loom_flow_state *own, loom_time now) {
    const loom_message *message = &own->arriving->message;
    loom_server *server = (loom_server *)self->fabric->nodes[message->to.server];
    own->arriving = own->arriving->next;
    loom_node_enter(&server->host.node, now);
    server->nics[own->qp->dst % server->nic_count].delivered_bytes += (int64_t)message->bytes;
    loom_host_expect_progress(&server->host, now);
    loom_host_deliver(&server->host, message, false);
    loom_node_leave(&server->host.node);
}

static void acknowledge(loom_flow_network *self, loom_flow_state *own, loom_time now) {
    loom_qp *qp = own->qp;
    loom_node *node = loom_nic_node(own->nic);
    loom_node_enter(node, now);
    loom_sender_complete(own->nic, qp);
    if (!qp->oldest && !qp->sibling) {
        loom_qp_close(own->nic, qp);
        own->qp = NULL;
        g_ptr_array_add(self->spare, own);
    }
    loom_node_leave(node);
}

static void handle(loom_flow_network *self, loom_timer event) {
    loom_flow_state *own = self->flows->pdata[event.id / LOOM_FLOW_EVENTS];
    if (event.id % LOOM_FLOW_EVENTS == LOOM_FLOW_RECEIVED) {
        receive(self, own, event.time);
    } else if (event.id % LOOM_FLOW_EVENTS == LOOM_FLOW_ACKNOWLEDGED) {
        acknowledge(self, own, event.time);
    } else if (event.id % LOOM_FLOW_EVENTS == LOOM_FLOW_MARKED) {
        loom_flow_replay_step(self, own, event.time);
    } else if (event.id % LOOM_FLOW_EVENTS == LOOM_FLOW_RETRIED) {
        loom_flow_retry(self, own, event.time);
    } else if (own->queued == event.time) { /* or else an earlier one has taken its place */
        own->queued = LOOM_NEVER;
        if (own->due == event.time && own->replay) {
            loom_flow_replay_step(self, own, event.time);
        } else if (own->due == event.time) {
            send_off(self, own, event.time);
            send_next(self, own, event.time);
        } else if (own->due != LOOM_NEVER) {
            loom_flow_schedule(self, own, LOOM_FLOW_SENT, own->queued = own->due);
        }
    }
}

/* It has the highest number, so it runs after all that the hosts do at an instant. */
static void on_timer(loom_node *node, loom_timer_id id G_GNUC_UNUSED) {
    loom_flow_network *self = (loom_flow_network *)node;
    loom_time now = node->now;
    if (self->timer != now)
        return;
    while (loom_timers_next(&self->events) <= now)
        handle(self, loom_timers_pop(&self->events));
    const GPtrArray *changed = loom_sharing_solve(self->solver);
    for (guint i = 0; i < changed->len; i++)
        loom_flow_pace(self, changed->pdata[i], ((loom_share *)changed->pdata[i])->rate, now);
    self->timer = LOOM_NEVER;
    loom_flow_wake_by(self, loom_timers_next(&self->events));
}

static const char *check(const loom_node *node G_GNUC_UNUSED) {
    return NULL;
}

static void free_flow(void *data) {
    g_free(((loom_flow_state *)data)->share.hops);
    g_free(data);
}

static void measure_links(loom_flow_network *self, const loom_qp_config *config) {
    const loom_graph *graph = self->fabric->config.graph;
    uint32_t gates = loom_gate_count(&graph->machine), count = 0;
    self->first_gate = 2 * graph->link_count;
    const loom_routing *routing = self->fabric->config.routing;
    self->has_pools =
        routing->needs.sprays || (config->is_sprayed && loom_routing_follows_entropy(routing));
    self->pools = loom_pool_ports(graph, self->has_pools);
    self->capacities = g_new0(double, self->first_gate + graph->host_count * gates);
    for (uint32_t node = 0; node < graph->vertices->len; node++) {
        self->first_link[node] = count;
        for (uint32_t port = 0; port < loom_graph_ports(graph, node); port++)
            self->capacities[self->pools[count++]] += capacity_of(self, node, port);
    }
    for (uint32_t i = 0; i < graph->host_count * gates; i++)
        self->capacities[count++] =
            graph->machine.pcie_rate
                ? loom_frame_share(config) / loom_gate_byte_time(&graph->machine, (int)(i % gates))
                : 0;
    self->link_count = count;
    self->solver = loom_sharing_new(self->capacities, count);
    self->port_bytes = g_new0(int64_t, self->first_gate);
}

static void open_model(loom_fabric *fabric) {
    static const loom_node_ops ops = {.on_timer = on_timer, .check = check};
    loom_flow_network *self = fabric->config.model_state = g_new(loom_flow_network, 1);
    *self = (loom_flow_network){.fabric = fabric,
                                .first_link = g_new(uint32_t, fabric->node_count),
                                .flows = g_ptr_array_new_with_free_func(free_flow),
                                .spare = g_ptr_array_new(),
                                .timer = LOOM_NEVER};
    loom_node_init(&self->node, &ops, fabric->node_count, fabric->config.seed);
    loom_timers_grow(&self->events);
    fabric->nodes[self->node.id] = &self->node;
    measure_links(self, loom_nic_first_qp_config(loom_fabric_nic(fabric, 0)));
    loom_fabric_add_transport(fabric, &flow_transport);
}

static void close_model(loom_fabric *fabric) {
    loom_flow_network *self = fabric->config.model_state;
    loom_sharing_free(self->solver);
    g_clear_pointer(&self->lone_solver, loom_sharing_free);
    g_free(self->capacities);
    g_ptr_array_unref(self->flows);
    g_ptr_array_unref(self->spare);
    loom_node_clear(&self->node);
    g_free(self->events.heap);
    g_free(self->first_link);
    g_clear_pointer(&self->ports, g_ptr_array_unref);
    g_free(self->is_receiver_slow);
    g_free(self->pools);
    g_free(self->port_bytes);
    g_free(self);
}

static void plan_kernel(const loom_fabric *fabric, loom_kernel_config *kernel) {
    kernel->node_count = fabric->node_count + 1;
    kernel->lookahead = 0;
}

static const loom_transport *transport_for(const loom_qp_config *config G_GNUC_UNUSED,
                                           const loom_message *message G_GNUC_UNUSED) {
    return &flow_transport;
}

static loom_time next_due(const loom_fabric *fabric) {
    return ((const loom_flow_network *)fabric->config.model_state)->timer;
}

/* What has left its sender, delivered or not. */
static int64_t carried_bytes(const loom_fabric *fabric, loom_time now) {
    const loom_flow_network *self = fabric->config.model_state;
    return (int64_t)(self->sent_bytes + self->total_rate * (double)(now - self->accounted));
}

static int64_t port_bytes(const loom_fabric *fabric, uint32_t node, uint32_t port) {
    const loom_flow_network *self = fabric->config.model_state;
    uint32_t pool = self->pools[self->first_link[node] + port];
    if (!self->has_pools ||
        MIN(node, loom_fabric_port(fabric, node, port)->peer) < fabric->host_count)
        return self->port_bytes[pool];
    double own = capacity_of(self, node, port);
    return own > 0 ? llround((double)self->port_bytes[pool] * (own / self->capacities[pool])) : 0;
}

static loom_calm calm(const loom_host *host) {
    const loom_flow_network *self = loom_flow_network_of(host);
    return (loom_calm){.since = self->changed_at, .until = self->fabric->next_fault};
}

const loom_network_model loom_flow_model = {
    .name = "flow",
    .traits = {.takes_streams = true, .calm = calm, .replays = &loom_flow_replays},
    .nic_title = "fair shares, with no congestion control or recovery",
    .open = open_model,
    .close = close_model,
    .plan_kernel = plan_kernel,
    .transport_for = transport_for,
    .links_changed = loom_flow_links_changed,
    .survey = loom_flow_survey,
    .next_due = next_due,
    .carried_bytes = carried_bytes,
    .port_bytes = port_bytes,
    .explain = loom_fabric_explain_flows,
};
