/* Looks over a fabric that has been built, for settings that do not suit each other. */
#include "models/common/facts.h"
#include "models/fabric/fabric.h"
#include "topologies/faults/faults.h"

#define NEEDS_PACKETS "expected fidelity packet or hybrid"

static void warn_of_recovery(const loom_fabric *fabric, const GPtrArray *configs,
                             loom_scenario *scenario) {
    const loom_qp_config *misreads_order = NULL, *ignores_trims = NULL;
    for (guint i = 0; i < configs->len; i++) {
        const loom_qp_config *own = configs->pdata[i];
        misreads_order = own->is_sprayed && !own->tolerates_reordering ? own : misreads_order;
        ignores_trims = own->acts_on_trims ? ignores_trims : own;
    }
    const loom_setting *setting = loom_setting_find(scenario->root, "nic.reliability");
    if (misreads_order)
        loom_warn(scenario, setting,
                  "sprayed packets arrive out of order, which %s takes for loss; selective with "
                  "gap = \"wait\" does not",
                  misreads_order->reliability->head.name);
    else if (fabric->config.trims && loom_scenario_holds(scenario, LOOM_IF_LOSSY_DATA) &&
             ignores_trims)
        loom_warn(scenario, setting,
                  "to %s a trimmed packet is a dropped one; selective with gap = \"wait\" acts on "
                  "its NAK",
                  ignores_trims->reliability->head.name);
}

static void warn_of_telemetry(const GPtrArray *configs, loom_scenario *scenario) {
    for (guint i = 0; i < configs->len; i++) {
        const loom_qp_config *own = configs->pdata[i];
        if (!own->is_sprayed || !own->cc->on_switch)
            continue;
        loom_warn(scenario, loom_setting_find(scenario->root, "nic.cc"),
                  "%s reads what switches write into each packet, and sprayed packets cross "
                  "different ones: if it compares one packet's with the next, as HPCC does, its "
                  "rate will collapse",
                  own->cc->name);
        return;
    }
}

static void warn_of_lanes(const loom_fabric *fabric, loom_scenario *scenario) {
    bool lacks_lanes = false;
    for (uint32_t node = fabric->host_count; node < fabric->node_count; node++)
        lacks_lanes |= loom_fabric_switch(fabric, node)->config->lacks_lanes;
    if (lacks_lanes)
        loom_warn(scenario, loom_setting_find(scenario->root, "routing.lanes"),
                  "the longest routes need %u lanes in each lossless class, and a port has %d "
                  "queues, so they may deadlock",
                  fabric->routing.lanes, LOOM_MOST_CLASSES);
}

/* Whether each switch's links up have one rate, and none joins two of a tier. */
static bool is_even_clos(const loom_graph *graph) {
    bool is_even = !graph->is_direct && !graph->group_size;
    for (uint32_t node = graph->host_count; node < graph->vertices->len; node++) {
        int64_t rate = 0;
        for (uint32_t port = 0; port < loom_graph_ports(graph, node); port++) {
            const loom_edge *edge = loom_graph_edge(graph, node, port);
            if (loom_graph_tier(graph, edge->peer) <= loom_graph_tier(graph, node))
                continue;
            is_even &= !rate || rate == edge->cable.rate;
            rate = edge->cable.rate;
        }
    }
    return is_even;
}

static bool check_routing(const loom_fabric *fabric, bool nics_spray, loom_scenario *scenario,
                          GError **error) {
    const loom_routing *routing = &fabric->routing;
    const loom_setting *kind = loom_setting_find(scenario->root, "routing.kind");
    bool has_packets = loom_fabric_has_packets(fabric);
    if (!has_packets && loom_routing_is_dynamic(routing) && !routing->needs.sprays)
        loom_warn(scenario, kind,
                  "%s moves no flow at fidelity flow: each keeps the way of routing.base",
                  routing->balancer->name);
    if (nics_spray && !loom_routing_is_dynamic(routing) && !loom_routing_follows_entropy(routing))
        loom_warn(
            scenario, kind,
            "switches do not hash the UDP source port, so the NIC's choice of it sprays nothing");
    else if (!has_packets && (nics_spray || routing->needs.sprays) && !is_even_clos(routing->graph))
        return loom_refuse(
            error, kind,
            "fidelity flow knows spraying only over a Clos with equal uplinks: expected "
            "fidelity packet");
    return true;
}

static bool strikes_between_switches(const loom_graph *graph, const loom_fault *fault) {
    bool any = fault->kind == LOOM_SWITCH_DOWN && !loom_fault_is_absence(fault);
    for (uint32_t i = 0; loom_fault_is_of_links(fault) && i < fault->count; i++) {
        loom_component at = fault->components[i];
        any |= MIN(at.node, loom_graph_edge(graph, at.node, at.index)->peer) >= graph->host_count;
    }
    return any;
}

/* Some faults cannot be told without packets. */
static bool check_faults(const loom_graph *graph, const GPtrArray *configs, bool is_sprayed,
                         GError **error) {
    const char *without_retries = NULL;
    bool spans_ports = false;
    for (guint i = 0; i < configs->len; i++) {
        const loom_qp_config *own = configs->pdata[i];
        without_retries =
            own->reliability->transport->plan_retry ? without_retries : own->reliability->head.name;
        spans_ports |= own->sprayer && graph->machine.nic_ports > 1;
    }
    for (uint32_t i = 0; i < graph->fault_count; i++) {
        const loom_fault *fault = &graph->faults[i];
        const char *kind = loom_fault_names[fault->kind];
        if (fault->kind == LOOM_MARGINAL_LINK)
            return loom_refuse(error, fault->group, "%s loses single packets: " NEEDS_PACKETS,
                               kind);
        if ((is_sprayed && strikes_between_switches(graph, fault)) ||
            (spans_ports && loom_fault_is_of_links(fault)))
            return loom_refuse(error, fault->group,
                               "%s strikes only some of a sprayed flow's packets: " NEEDS_PACKETS,
                               kind);
        if (without_retries && loom_fault_is_outage(fault) && !loom_fault_is_absence(fault))
            return loom_refuse(error, fault->group,
                               "%s recovers from a %s packet by packet: expected fidelity packet",
                               without_retries, kind);
    }
    return true;
}

bool loom_fabric_review(const loom_fabric *fabric, loom_scenario *scenario, GError **error) {
    loom_scenario_establish(scenario, LOOM_IF_DAMAGE,
                            loom_graph_damages_frames(fabric->config.graph));
    for (uint32_t node = fabric->host_count; node < fabric->node_count; node++)
        loom_switch_review(loom_fabric_switch(fabric, node), fabric->dscp_values, scenario);
    for (uint32_t host = 0; host < fabric->host_count; host++)
        loom_scenario_establish(scenario, LOOM_IF_RECEIVE_BUFFER,
                                loom_fabric_server(fabric, host)->nics->has_receive_buffer);
    g_autoptr(GPtrArray) configs = loom_fabric_qp_configs(fabric);
    bool nics_spray = false;
    for (guint i = 0; i < configs->len; i++)
        nics_spray |= loom_nic_sprays(configs->pdata[i]);
    if (loom_fabric_has_packets(fabric)) {
        warn_of_recovery(fabric, configs, scenario);
        warn_of_telemetry(configs, scenario);
        warn_of_lanes(fabric, scenario);
    }
    if (!check_routing(fabric, nics_spray, scenario, error))
        return false;
    bool is_sprayed = fabric->routing.needs.sprays ||
                      (nics_spray && loom_routing_follows_entropy(&fabric->routing));
    if (!loom_fabric_has_packets(fabric) &&
        !check_faults(fabric->config.graph, configs, is_sprayed, error))
        return false;
    for (guint i = 0; i < configs->len; i++)
        loom_qp_config_review(configs->pdata[i], scenario, loom_fabric_has_packets(fabric));
    return true;
}
