/* The sampler as a node, and its answers to the rest of a run. sampling.h has the terms. */
#include "models/common/facts.h"
#include "models/sampling/sampling.h"

/* A round costs about this many times as much here as it does in trains. */
enum { COST_OF_PACKETS = 100 };

static loom_sampler *model_of(const loom_fabric *fabric) {
    return fabric->config.model_state;
}

/* Each reason completes "this run is simulated packet by packet, because". */
const char *loom_sampling_obstacle(const loom_fabric *fabric, loom_scenario *scenario) {
    static const char *const of_packets[] = {"record.packets", "record.delays"};
    if (fabric->node_count == fabric->host_count)
        return "it has no switch";
    for (size_t i = 0; i < G_N_ELEMENTS(of_packets); i++) {
        const loom_setting *setting = loom_setting_find(scenario->root, of_packets[i]);
        if (setting && (setting->children->len > 0 || (setting->text && *setting->text)))
            return "record.packets and record.delays follow single packets";
    }
    if (loom_scenario_holds(scenario, LOOM_IF_GETS) || loom_scenario_holds(scenario, LOOM_IF_SHARP))
        return "its switches compute on packets";
    g_autoptr(GPtrArray) configs = loom_fabric_qp_configs(fabric);
    for (guint i = 0; i < configs->len; i++) {
        const loom_qp_config *config = configs->pdata[i];
        if (config->is_sprayed && !config->tolerates_reordering)
            return "its NICs take sprayed packets that come out of order for losses";
        if (config->is_sprayed && config->cc->on_switch)
            return "its congestion control reads what switches write into each sprayed packet";
    }
    if (fabric->routing.balancer == &loom_te)
        return "its controller meters every packet";
    for (uint32_t host = 0; host < fabric->host_count; host++)
        if (fabric->nic_plans[host].config->freeze_start != LOOM_NEVER)
            return "a NIC freezes";
    return fabric->config.admission ? "an arbiter grants its transfers" : NULL;
}

static int64_t bytes_of(const void *link, loom_time now) {
    const loom_sampled_link *own = link;
    return own->port->tx_bytes + own->skipped.at[LOOM_BYTES] + own->replayed.at[LOOM_BYTES] +
           loom_replay_load_bytes(&own->load, now);
}

static double byte_time_of(const void *link) {
    return (double)LOOM_BYTE_AT_1BPS /
           (double)((const loom_sampled_link *)link)->port->detail->rate;
}

static void appoint(void *sampler, loom_time time, uint32_t index) {
    loom_sampler_wake_at(sampler, time, LOOM_REPLAY_IS_DUE, index);
    loom_sampler_hold_until(sampler, time);
}

/* A replay must see what a skip has put on its links. */
static void go_on_with_replay(loom_sampler *self, uint32_t index) {
    loom_sampler_synchronize(self);
    if (self->state == LOOM_SKIPPING)
        loom_sampler_upset(self);
    loom_replays_go_on(&self->replays, index, self->node.now);
}

static void on_timer(loom_node *node, loom_timer_id id) {
    loom_sampler *self = (loom_sampler *)node;
    if (loom_timer_kind(id) == LOOM_PARCEL_IS_DUE)
        loom_sampler_move_parcel(self, loom_timer_argument(id));
    else if (loom_timer_kind(id) == LOOM_LOOK_IS_DUE)
        loom_sampler_look(self);
    else if (loom_timer_kind(id) == LOOM_HOLD_IS_DUE)
        loom_sampler_end_hold_if_due(self);
    else
        go_on_with_replay(self, (uint32_t)id);
}

static const char *check(const loom_node *node G_GNUC_UNUSED) {
    return NULL;
}

static void prefetch(const loom_node *node G_GNUC_UNUSED,
                     const loom_packet *const *packets G_GNUC_UNUSED, size_t count G_GNUC_UNUSED) {}

static bool take_on(loom_fabric *fabric, loom_scenario *scenario, const char **obstacle,
                    GError **error G_GNUC_UNUSED) {
    static const loom_node_ops node_ops = {
        .on_timer = on_timer, .check = check, .prefetch = prefetch};
    static const loom_replays_ops replays_ops = {bytes_of, byte_time_of, appoint, NULL};
    *obstacle = loom_sampling_obstacle(fabric, scenario);
    if (*obstacle)
        return true;
    loom_sampler *self = fabric->config.model_state = g_new(loom_sampler, 1);
    *self = (loom_sampler){.fabric = fabric,
                           .open_tallies = g_ptr_array_new(),
                           .abandoned_tallies = g_ptr_array_new(),
                           .members = g_ptr_array_new(),
                           .window = 1,
                           .hold.timers = loom_held_timers_new(),
                           .window_links = g_ptr_array_new(),
                           .steady_since = LOOM_NEVER,
                           .replays = loom_replays_for(&replays_ops, self),
                           .failovers = g_array_new(FALSE, FALSE, sizeof(loom_time))};
    loom_node_init(&self->node, &node_ops, fabric->node_count, fabric->config.seed);
    loom_sampler_build_links(self);
    g_autoptr(GPtrArray) configs = loom_fabric_qp_configs(fabric);
    for (guint i = 0; i < configs->len; i++)
        self->has_cnps |= ((const loom_qp_config *)configs->pdata[i])->wants_cnps;
    fabric->nodes[self->node.id] = &self->node;
    fabric->config.admission = &loom_sampler_admission;
    return true;
}

static void close_model(loom_fabric *fabric) {
    loom_sampler *self = model_of(fabric);
    loom_sampler_free_parcels(self);
    g_ptr_array_unref(self->members);
    g_array_unref(self->hold.timers);
    g_ptr_array_unref(self->window_links);
    loom_sampler_let_tallies_go(self);
    loom_id_map_clear(&self->tallies, NULL);
    g_ptr_array_unref(self->open_tallies);
    g_ptr_array_unref(self->abandoned_tallies);
    loom_replays_clear(&self->replays);
    loom_node_clear(&self->node);
    g_array_unref(self->failovers);
    g_free(self->links);
    g_free(self->first_link);
    g_free(self);
}

static void plan_kernel(const loom_fabric *fabric, loom_kernel_config *kernel) {
    loom_packet_model.plan_kernel(fabric, kernel);
    kernel->node_count++;
    kernel->threads = 1;
    kernel->list_short_links = NULL;
    kernel->free_nodes.first = fabric->host_count;
    kernel->free_nodes.end = fabric->node_count;
}

static void links_changed(loom_fabric *fabric, loom_time now) {
    loom_sampler *self = model_of(fabric);
    const loom_time *out_from = fabric->config.port_out_from;
    self->changed_at = now;
    self->has_had_outage |= fabric->links_down > 0;
    loom_sampler_upset(self);
    g_array_set_size(self->failovers, 0);
    for (uint32_t address = 0; out_from && address < loom_fabric_nic_count(fabric); address++)
        if (out_from[address] > now && out_from[address] != LOOM_NEVER)
            g_array_append_val(self->failovers, out_from[address]);
}

/* A fail-over changes paths as a fault does. */
loom_calm loom_sampler_calm(const loom_sampler *self, loom_time now) {
    loom_calm own = {.since = self->changed_at, .until = self->fabric->next_fault};
    for (guint i = 0; i < self->failovers->len; i++) {
        loom_time time = g_array_index(self->failovers, loom_time, i);
        if (time <= now)
            own.since = MAX(own.since, time);
        else
            own.until = MIN(own.until, time);
    }
    return own;
}

static loom_calm calm(const loom_host *host) {
    return loom_sampler_calm(loom_sampler_of(((const loom_server *)host)->nics), host->node.now);
}

static void survey(const loom_fabric *fabric, loom_time recently, loom_fabric_state *state) {
    loom_packet_model.survey(fabric, recently, state);
    state->busy_until = MAX(state->busy_until, model_of(fabric)->replays.sure_until);
    state->has_messages |= model_of(fabric)->parcels.count > 0;
}

static int64_t carried_bytes(const loom_fabric *fabric, loom_time now) {
    return loom_fabric_delivered_bytes(fabric) +
           (int64_t)loom_replays_delivered(&model_of(fabric)->replays, now);
}

static void complete_port_row(const loom_fabric *fabric, loom_time now, loom_port_row *row) {
    const loom_sampler *self = model_of(fabric);
    loom_sampled_link_complete_row(self->links[self->first_link[row->node] + row->port], now, row);
}

static void record_unfinished(const loom_fabric *fabric) {
    loom_sampler_record_parcels(model_of(fabric));
}

const loom_network_model loom_sampling_model = {
    .name = "hybrid",
    .traits = {.runs_offloads = true,
               .calm = calm,
               .replays = &loom_sampler_tallies,
               .transfer_cost = COST_OF_PACKETS},
    .has_packets = true,
    .open = loom_fabric_add_packet_transports,
    .take_on = take_on,
    .close = close_model,
    .plan_kernel = plan_kernel,
    .transport_for = loom_packet_transport_for,
    .links_changed = links_changed,
    .survey = survey,
    .carried_bytes = carried_bytes,
    .complete_port_row = complete_port_row,
    .record_unfinished = record_unfinished,
    .explain = loom_fabric_explain_packets,
};
