/* The hybrid model's settings, and its answers to the rest of a run. hybrid.h has the terms. */
#include "models/hybrid/hybrid.h"

#define IF_HYBRID "fidelity hybrid"
#define SPAN_FOR_EACH_PACKET LOOM_US

#define LOOM_CONFIG loom_hybrid_config
const loom_param loom_hybrid_params[] = {
    {LOOM_KEY(train), LOOM_RANGE(COUNT, "1", "256"), .fallback = "16", .needs = IF_HYBRID,
     .help = "The most packets that travel as one where flows contend. Fewer is closer to fidelity "
             "packet, and more is faster."},
    {0}};

static loom_hybrid *model_of(const loom_fabric *fabric) {
    return fabric->config.model_state;
}

static void build_nics(loom_hybrid *self) {
    uint32_t count = loom_fabric_nic_count(self->fabric);
    self->nics = g_aligned_alloc(count, sizeof *self->nics, _Alignof(loom_hybrid_nic));
    for (uint32_t address = 0; address < count; address++) {
        loom_nic *nic = loom_fabric_nic(self->fabric, address);
        self->nics[address] = (loom_hybrid_nic){
            .nic = nic,
            .totals = loom_nic_totals(nic),
            .frame_time = nic->frame_time,
            .link = loom_hybrid_link_at(self, loom_nic_node(nic)->id, nic->port.index),
            .next_mark = LOOM_NEVER,
            .skip_due = LOOM_NEVER};
        TAILQ_INIT(&self->nics[address].flows);
    }
}

static bool sprays(const loom_fabric *fabric) {
    g_autoptr(GPtrArray) configs = loom_fabric_qp_configs(fabric);
    bool any = false;
    for (guint i = 0; i < configs->len; i++)
        any |= ((const loom_qp_config *)configs->pdata[i])->is_sprayed;
    return any;
}

static void take_charge(loom_fabric *fabric, loom_hybrid_config config) {
    const loom_switch *first = loom_fabric_switch(fabric, fabric->host_count);
    loom_hybrid *self = fabric->config.model_state = g_new0(loom_hybrid, 1);
    self->fabric = fabric;
    self->config = config;
    self->longest_span = config.train * SPAN_FOR_EACH_PACKET;
    self->traffic_class = first->config->classes.of_dscp[__builtin_ctzll(fabric->dscp_values)];
    self->has_credits = first->config->has_credits;
    self->sprays = sprays(fabric);
    self->timer = LOOM_NEVER;
    self->random = loom_random_for(fabric->config.seed, LOOM_RANDOM_REPLIES, 0);
    self->flows = g_ptr_array_new_with_free_func(loom_flow_free);
    self->spare_flows = g_ptr_array_new();
    self->streams = g_ptr_array_new_with_free_func(loom_stream_free);
    self->spare_streams = g_ptr_array_new();
    self->replays = loom_replays_for(&loom_hybrid_replays, self);
    self->train_blocks = loom_train_blocks_new();
    loom_node_init(&self->node, &loom_hybrid_node_ops, fabric->node_count, fabric->config.seed);
    loom_timers_grow(&self->appointments);
    loom_links_build(self);
    build_nics(self);
    loom_links_refresh(self);
    loom_fluid_open(self);
    fabric->nodes[self->node.id] = &self->node;
    fabric->config.run_ahead = 1 << LOOM_BATCH_BITS;
    fabric->config.admission = &loom_hybrid_admission;
    fabric->notice_bytes = loom_outage_notice_bytes(fabric);
    for (uint32_t node = fabric->host_count; node < fabric->node_count; node++) {
        fabric->nodes[node]->ops = &loom_hybrid_switch_ops;
        loom_fabric_switch(fabric, node)->model_state = self;
    }
}

static bool take_on(loom_fabric *fabric, loom_scenario *scenario, const char **obstacle,
                    GError **error) {
    loom_hybrid_config config;
    *obstacle = loom_hybrid_obstacle(fabric, scenario);
    if (*obstacle)
        return true;
    if (!loom_read(loom_setting_group(scenario->root, "hybrid"), loom_hybrid_params, &config,
                   error))
        return false;
    loom_scenario_establish(scenario, IF_HYBRID, true);
    take_charge(fabric, config);
    return true;
}

static void close_model(loom_fabric *fabric) {
    loom_hybrid *self = model_of(fabric);
    for (uint32_t i = 0; i < loom_fabric_nic_count(fabric); i++)
        g_clear_pointer(&self->nics[i].partition, loom_partition_free);
    loom_fluid_close(self);
    loom_links_free(self);
    loom_wheel_clear(&self->wheel);
    loom_node_clear(&self->node);
    g_ptr_array_unref(self->flows);
    g_ptr_array_unref(self->spare_flows);
    g_ptr_array_unref(self->train_blocks);
    g_ptr_array_unref(self->streams);
    g_ptr_array_unref(self->spare_streams);
    loom_replays_clear(&self->replays);
    g_free(self->appointments.heap);
    for (uint32_t i = 0; i < loom_fabric_nic_count(fabric); i++)
        g_clear_pointer(&self->nics[i].marks, g_array_unref);
    g_aligned_free(self->nics);
    g_free(self);
}

static void plan_kernel(const loom_fabric *fabric, loom_kernel_config *kernel) {
    kernel->node_count = fabric->node_count + 1;
    kernel->lookahead = 0;
}

static void links_changed(loom_fabric *fabric, loom_time now) {
    loom_hybrid *self = model_of(fabric);
    uint32_t count = loom_fabric_nic_count(fabric);
    loom_hybrid_enter(self, now);
    for (loom_hybrid_nic *nic = self->nics; nic < self->nics + count; nic++) {
        if (nic->partition)
            loom_partition_end(self, nic->partition, now);
        loom_nic_end_skip(self, nic, now);
        loom_nic_end_fluid(self, nic, now);
    }
    self->epoch++;
    self->changed_at = now;
    loom_links_refresh(self);
    loom_hybrid_flow *flow;
    for (loom_hybrid_nic *nic = self->nics; nic < self->nics + count; nic++)
        TAILQ_FOREACH (flow, &nic->flows, listing)
            loom_flow_reconsider(self, flow, now);
    loom_hybrid_leave(self);
}

/* A skip, a replay, a long flight and a slow flow's wait are progress that is sure to come. */
static void survey(const loom_fabric *fabric, loom_time recently, loom_fabric_state *state) {
    const loom_hybrid *self = model_of(fabric);
    loom_packet_model.survey(fabric, recently, state);
    state->busy_until = MAX(state->busy_until, self->replays.sure_until);
    for (guint i = 0; !state->finished && i < self->flows->len; i++) {
        const loom_hybrid_flow *flow = self->flows->pdata[i];
        if (!flow->is_active || flow->sends_packets)
            continue;
        state->busy_until = MAX(state->busy_until, flow->last_sent_at + flow->out);
        state->busy_until = MAX(state->busy_until, flow->released_at);
        if (flow->rate && flow->sending && flow->qp->limits.rate >= LOOM_HALTED_RATE)
            state->busy_until = MAX(state->busy_until, flow->rate->next);
        else if (flow->sender->is_skipping)
            state->busy_until = MAX(state->busy_until, flow->sender->skip_due);
        else if (flow->wake_at != LOOM_NEVER && !flow->is_blocked &&
                 flow->qp->limits.rate >= LOOM_HALTED_RATE)
            state->busy_until = MAX(state->busy_until, loom_flow_next_send(flow));
    }
}

static int64_t carried_bytes(const loom_fabric *fabric, loom_time now) {
    const loom_hybrid *self = model_of(fabric);
    double uncounted = loom_replays_delivered(&self->replays, now);
    for (const loom_hybrid_nic *nic = self->nics; nic < self->nics + loom_fabric_nic_count(fabric);
         nic++)
        if (nic->is_skipping)
            uncounted += nic->skip_goodput * (double)MAX(now - nic->skip_began, 0);
        else if (nic->fluid.count)
            uncounted += (double)loom_link_uncounted(nic->link, now).payload;
    return loom_fabric_delivered_bytes(fabric) + (int64_t)uncounted;
}

static void complete_port_row(const loom_fabric *fabric, loom_time now, loom_port_row *row) {
    const loom_hybrid *self = model_of(fabric);
    const loom_hybrid_link *link = loom_hybrid_link_at(self, row->node, row->port);
    loom_link_traffic more = loom_link_uncounted(link, now);
    row->tx_bytes += more.wire_bytes;
    row->tx_packets += more.packets;
    row->tx_data_packets += more.packets;
    loom_link_add_skipped_marks(link, now, row);
    if (link->owner)
        return;
    const loom_hybrid_nic *nic = loom_link_nic(self, link);
    row->train_packets = nic->train_packets;
    row->fluid_packets = nic->fluid_packets;
    row->skipped_packets = nic->skipped_packets;
    *(nic->fluid.count ? &row->fluid_packets : &row->skipped_packets) +=
        more.packets - link->packets;
    row->delivered_bytes +=
        loom_link_uncounted(loom_hybrid_link_at(self, link->port->peer, link->port->peer_port), now)
            .payload;
}

static loom_qp_view view_qp(const loom_qp *qp, loom_time now) {
    const loom_hybrid_flow *flow = loom_flow_of(qp);
    loom_qp_view view = {.lag = flow->lag,
                         .uncounted_bytes = loom_fluid_unreported(flow, now) * flow->frame};
    const loom_stream *stream;
    TAILQ_FOREACH (stream, &flow->streams, listing)
        view.uncounted_bytes += loom_stream_wire_bytes(stream, loom_stream_skipped(stream, now));
    return view;
}

static loom_calm calm(const loom_host *host) {
    const loom_hybrid *self = loom_hybrid_of(host);
    return (loom_calm){self->changed_at, self->fabric->next_fault,
                       self->has_losses || self->has_slow_receivers};
}

const loom_network_model loom_hybrid_model = {
    .name = "hybrid",
    .traits = {.takes_streams = true,
               .follows_slices = true,
               .runs_offloads = true,
               .calm = calm,
               .replays = &loom_hybrid_tallies},
    .has_packets = true,
    .has_trains = true,
    .open = loom_fabric_add_packet_transports,
    .take_on = take_on,
    .close = close_model,
    .plan_kernel = plan_kernel,
    .transport_for = loom_packet_transport_for,
    .links_changed = links_changed,
    .survey = survey,
    .carried_bytes = carried_bytes,
    .complete_port_row = complete_port_row,
    .view_qp = view_qp,
    .explain = loom_fabric_explain_packets,
};
