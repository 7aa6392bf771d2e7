/* Builds every node. */
#include "models/common/breach.h"
#include "models/common/facts.h"
#include "models/common/offload_header.h"
#include "models/fabric/builder.h"
#include "models/nic/paths/path.h"
#include "models/switch/steering.h"
#include "topologies/faults/faults.h"

void loom_fabric_declare(loom_schema *schema, const loom_catalog *catalog) {
    loom_configs_declare(schema, catalog);
    loom_routing_declare(schema, catalog);
    loom_schema_add(schema, "wire", loom_wire_params);
    loom_schema_add(schema, "link_retry", loom_retry_params);
    loom_schema_needs_packets(schema, "link_retry");
    loom_schema_add(schema, "cut", loom_cut_params);
    loom_schema_needs_packets(schema, "cut");
}

static bool is_like_previous(const loom_fabric_builder *work, uint32_t node, uint32_t port) {
    if (port == 0)
        return false;
    const loom_port_match *ports = loom_fleet_node(work->fabric->fleet, node)->ports;
    const loom_edge *own = loom_graph_edge(work->plan->graph, node, port), *previous = own - 1;
    uint32_t hosts = work->fabric->host_count;
    return previous->cable.rate == own->cable.rate &&
           (previous->peer < hosts) == (own->peer < hosts) &&
           (!ports || (ports[port - 1].profile == ports[port].profile &&
                       ports[port - 1].is_exact == ports[port].is_exact));
}

static loom_node *build_switch(const loom_fabric_builder *work, uint32_t node, GError **error) {
    loom_fabric *fabric = work->fabric;
    const loom_switch_config *whole = work->switches[node];
    uint32_t classes = whole->classes.count, ports = loom_graph_ports(work->plan->graph, node);
    g_autofree const loom_queue_config **configs =
        g_new(const loom_queue_config *, (size_t)ports *classes);
    for (uint32_t lane = 0; lane < classes; lane++) {
        unsigned c = whole->classes.first_lane[lane];
        int leaving =
            loom_leaving_class(loom_fleet_node(fabric->fleet, node), ports, fabric->class_uses[c]);
        for (uint32_t port = 0; port < ports; port++) {
            const loom_queue_config *own = configs[port * classes + lane] =
                is_like_previous(work, node, port)
                    ? configs[(port - 1) * classes + lane]
                    : loom_configure_queue(work, node, port, c, leaving, error);
            if (!own)
                return NULL;
            if (!whole->has_credits &&
                (own->watchdog == LOOM_WATCHDOG_DROP || own->watchdog == LOOM_WATCHDOG_FORWARD))
                fabric->watchdog_time = MAX(fabric->watchdog_time, own->watchdog_detection);
        }
    }
    return (loom_node *)loom_switch_new(&fabric->config, node, whole, g_steal_pointer(&configs),
                                        work->plan->scenario, error);
}

static bool allow_for_offloads(const loom_fabric_builder *work, GError **error) {
    loom_fabric *fabric = work->fabric;
    loom_wire *wire = &fabric->config.wire;
    if (loom_scenario_holds(work->plan->scenario, LOOM_IF_GETS) ||
        loom_scenario_holds(work->plan->scenario, LOOM_IF_SHARP))
        fabric->extension_bytes =
            MAX(fabric->extension_bytes, loom_extension_size(sizeof(loom_offload_header)));
    if (loom_scenario_holds(work->plan->scenario, LOOM_IF_GETS))
        wire->least_frame = MIN(wire->least_frame, LOOM_FLIT_BYTES);
    return wire->gap < wire->least_frame ||
           loom_refuse(error, loom_setting_find(fabric->configs.root, "wire.gap"),
                       "expected less than the %d B of a Get request", LOOM_FLIT_BYTES);
}

/* A NIC grants credits too, if received data can have to wait in it. */
static void open_credits(const loom_fabric *fabric, loom_switch *own) {
    int64_t frame = fabric->config.largest_frame;
    for (uint32_t i = 0; own->config->has_credits && own->lossless && i < own->port_count; i++) {
        loom_port *port = &own->ports[i],
                  *far = loom_fabric_port(fabric, port->peer, port->peer_port);
        const loom_account *lane =
            &own->accounts[i * own->class_count + (unsigned)__builtin_ctz(own->lossless)];
        loom_credits_open(far, port, own->lossless, lane->reserve, frame);
        const loom_nic *nic =
            port->peer < fabric->host_count ? loom_fabric_server(fabric, port->peer)->nics : NULL;
        if (!nic || !nic->has_receive_buffer)
            continue;
        loom_credits_open(port, far, own->lossless, MIN(nic->config->buffer, INT64_C(8) << 30),
                          frame);
        port->detail->credits.only_for_data = true;
    }
}

static bool open_link_retry(loom_fabric *fabric, loom_setting *root, GError **error) {
    const loom_graph *graph = fabric->config.graph;
    loom_retry_config *config = &fabric->link_retry;
    loom_setting *group = loom_setting_group(root, "link_retry");
    if (!loom_read(group, loom_retry_params, config, error))
        return false;
    bool any = false;
    for (uint32_t node = 0; config->enabled && node < fabric->node_count; node++)
        for (uint32_t i = 0; i < loom_graph_ports(graph, node); i++) {
            loom_port *port = loom_fabric_port(fabric, node, i);
            if (!loom_graph_pair_matches_any(graph, node, port->peer, config->links))
                continue;
            port->detail->retry =
                loom_fabric_port(fabric, port->peer, port->peer_port)->detail->retry = config;
            any = true;
        }
    g_autofree char *names = config->enabled && !any ? loom_graph_describe_names(graph) : NULL;
    return !names || loom_refuse(error, loom_setting_find(group, "links"),
                                 "no link matches; the nodes are %s", names);
}

static bool plan_cuts(const loom_fabric_builder *work, GError **error) {
    loom_fabric *fabric = work->fabric;
    fabric->cuts = loom_cut_plan_read(work->plan->scenario, work->plan->graph,
                                      loom_fabric_has_packets(fabric), error);
    if (fabric->cuts && fabric->cuts->arbiters)
        fabric->config.admission = &fabric->cuts->admission;
    for (guint i = 0; fabric->cuts && fabric->cuts->arbiters && i < fabric->cuts->map->cuts->len;
         i++) {
        uint32_t side = loom_cut_at(fabric->cuts->map, i)->side;
        loom_nic *nic = loom_fabric_nic(fabric, fabric->cuts->arbiters[side]);
        nic->admission = nic->admission ? nic->admission : loom_arbiter_new(nic, side);
    }
    return fabric->cuts != NULL;
}

static void plan_slow_receivers(const loom_fabric *fabric, const loom_graph *graph) {
    for (uint32_t i = 0; i < graph->fault_count; i++)
        for (uint32_t j = 0;
             graph->faults[i].kind == LOOM_SLOW_RECEIVER && j < graph->faults[i].count; j++)
            fabric->nic_plans[graph->faults[i].components[j].node].may_slow_down = true;
}

static void plan_ports(loom_fabric *fabric, const loom_graph *graph, loom_scenario *scenario) {
    loom_fabric_config *config = &fabric->config;
    bool has_outages = false;
    for (uint32_t i = 0; i < graph->fault_count; i++)
        has_outages |= loom_fault_is_outage(&graph->faults[i]);
    bool may_fail = has_outages && graph->machine.nic_ports > 1, fails_over = false;
    loom_scenario_establish(scenario, LOOM_IF_PORTS_MAY_FAIL, may_fail);
    for (uint32_t host = 0; host < graph->host_count; host++)
        fails_over |= fabric->nic_plans[host].config->failover != LOOM_AUTO;
    if (may_fail && fails_over) {
        config->port_out_from = g_new(loom_time, loom_graph_addresses(graph));
        g_ptr_array_add(fabric->owned, config->port_out_from);
        for (uint32_t address = 0; address < loom_graph_addresses(graph); address++)
            config->port_out_from[address] = LOOM_NEVER;
    }
    config->shares_ports = config->port_out_from != NULL;
    g_autoptr(GPtrArray) configs = loom_fabric_qp_configs(fabric);
    for (guint i = 0; i < configs->len; i++)
        config->shares_ports |= ((const loom_qp_config *)configs->pdata[i])->ports > 1;
}

/* The balancer's header follows whatever else an extension may hold. */
static void allow_for_balancer(loom_fabric *fabric) {
    loom_routing *routing = &fabric->routing;
    routing->header_offset = fabric->extension_bytes;
    if (loom_routing_has_header(routing))
        fabric->extension_bytes +=
            loom_in_whole_cache_lines(sizeof(loom_lb_header) + routing->balancer->header_size);
}

static bool build(loom_fabric_builder *work, GError **error) {
    loom_fabric *fabric = work->fabric;
    loom_setting *root = work->plan->scenario->root;
    if (!loom_routing_read(&fabric->routing, work->plan->catalog, root, error) ||
        !loom_wire_read(root, &fabric->config.wire, error))
        return false;
    fabric->config.wire.data_header += fabric->routing.needs.header_wire_bytes;
    fabric->config.wire.ack += fabric->routing.needs.header_wire_bytes;
    if (!loom_configure_fabric(work, error))
        return false;
    plan_slow_receivers(fabric, work->plan->graph);
    plan_ports(fabric, work->plan->graph, work->plan->scenario);
    if (!allow_for_offloads(work, error))
        return false;
    allow_for_balancer(fabric);
    fabric->config.longest_rtt = loom_longest_rtt(&fabric->config, work->largest);
    fabric->config.crossing_rtt = loom_crossing_rtt(&fabric->config, work->largest);
    for (uint32_t id = 0; id < fabric->node_count; id++) {
        fabric->nodes[id] =
            id < fabric->host_count
                ? (loom_node *)loom_server_new(&fabric->config, id, work->plan->job_count,
                                               &work->fabric->nic_plans[id])
                : build_switch(work, id, error);
        if (!fabric->nodes[id])
            return false;
        fabric->nodes[id]->locality = loom_graph_vertex(work->plan->graph, id)->position;
    }
    for (uint32_t id = fabric->host_count; id < fabric->node_count; id++)
        open_credits(fabric, loom_fabric_switch(fabric, id));
    loom_configure_imported_ports(fabric);
    if (!open_link_retry(fabric, root, error) || !plan_cuts(work, error))
        return false;
    fabric->config.model->open(fabric);
    return loom_fabric_review(fabric, work->plan->scenario, error);
}

void loom_fabric_add_transport(loom_fabric *fabric, const loom_transport *transport) {
    unsigned id = 0;
    while (fabric->config.transports[id] && fabric->config.transports[id] != transport)
        if (++id == LOOM_MOST_TRANSPORTS)
            g_error("a run has more transports than packets can tell apart");
    fabric->config.transports[id] = transport;
}

static double oversubscription_of(const loom_graph *graph) {
    double worst[LOOM_TIER_COUNT] = {0}, product = 1;
    for (uint32_t node = graph->host_count; node < graph->vertices->len; node++) {
        int64_t up = 0, down = 0;
        for (uint32_t port = 0; port < loom_graph_ports(graph, node); port++) {
            const loom_edge *edge = loom_graph_edge(graph, node, port);
            *(loom_graph_tier(graph, edge->peer) < loom_graph_tier(graph, node) ? &down : &up) +=
                edge->cable.rate;
        }
        loom_tier tier = loom_graph_tier(graph, node);
        worst[tier] = MAX(worst[tier], up > 0 ? (double)down / (double)up : 1);
    }
    for (size_t tier = 0; tier < G_N_ELEMENTS(worst); tier++)
        product *= MAX(worst[tier], 1);
    return product;
}

static void *copy_text(const void *text, void *unused G_GNUC_UNUSED) {
    return g_strdup(text);
}

loom_fabric *loom_fabric_new(const loom_fabric_plan *plan, GError **error) {
    uint32_t count = plan->graph->vertices->len, hosts = plan->graph->host_count;
    loom_fleet *fleet = loom_fleet_match(plan->scenario->root, plan->graph, error);
    if (!fleet)
        return NULL;
    g_ptr_array_extend(plan->scenario->warnings, fleet->mismatches, copy_text, NULL);
    loom_fabric *fabric = g_new(loom_fabric, 1);
    *fabric = (loom_fabric){
        .nodes = g_new0(loom_node *, count + 1),
        .routing = {.graph = plan->graph, .routes = plan->routes},
        .node_count = count,
        .host_count = hosts,
        .fleet = fleet,
        .owned = g_ptr_array_new_with_free_func(g_free),
        .latencies = g_new(loom_latency, count),
        .pcie_rates = g_new(int64_t, hosts),
        .nic_plans = g_new0(loom_nic_plan, hosts),
        .configs = {.root = plan->scenario->root,
                    .graph = plan->graph,
                    .overrides = plan->overrides,
                    .fleet = fleet,
                    .catalog = plan->catalog,
                    .fabric = &fabric->config},
    };
    fabric->config = (loom_fabric_config){.graph = plan->graph,
                                          .routes = plan->routes,
                                          .routing = &fabric->routing,
                                          .latencies = fabric->latencies,
                                          .pcie_rates = fabric->pcie_rates,
                                          .nic_plans = fabric->nic_plans,
                                          .model = plan->model,
                                          .balancer_clock.stop = LOOM_NEVER,
                                          .breaches = g_new0(loom_breach, count),
                                          .oversubscription = oversubscription_of(plan->graph),
                                          .seed = plan->seed,
                                          .is_verified = plan->is_verified,
                                          .only_inspected = plan->only_inspected};
    loom_configs_init(&fabric->configs);
    g_autofree const loom_switch_config **switches = g_new0(const loom_switch_config *, count);
    if (build(&(loom_fabric_builder){.plan = plan, .fabric = fabric, .switches = switches}, error))
        return fabric;
    loom_fabric_free(fabric);
    return NULL;
}

void loom_fabric_free(loom_fabric *fabric) {
    for (uint32_t id = 0; id < fabric->node_count && fabric->nodes[id]; id++) {
        if (id < fabric->host_count)
            loom_server_free(loom_fabric_server(fabric, id));
        else
            loom_switch_free(loom_fabric_switch(fabric, id));
    }
    if (fabric->config.model_state)
        fabric->config.model->close(fabric);
    loom_configs_clear(&fabric->configs);
    g_clear_pointer(&fabric->configs.derived_classes, loom_setting_free);
    loom_fleet_free(fabric->fleet);
    g_ptr_array_unref(fabric->owned);
    loom_routing_clear(&fabric->routing);
    for (uint32_t id = 0; id < fabric->node_count; id++)
        g_free(fabric->config.breaches[id].text);
    g_free(fabric->config.breaches);
    g_free(fabric->nodes);
    g_free(fabric->latencies);
    g_free(fabric->pcie_rates);
    g_free(fabric->nic_plans);
    g_clear_pointer(&fabric->cuts, loom_cut_plan_free);
    g_free(fabric);
}
