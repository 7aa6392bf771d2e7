/* Works out the settings of every switch, NIC and queue, before any node is built. */
#include "models/common/facts.h"
#include "models/fabric/builder.h"

#include <string.h>

static bool configure_switches(loom_fabric_builder *work, GError **error) {
    loom_fabric *fabric = work->fabric;
    for (uint32_t node = fabric->host_count; node < fabric->node_count; node++) {
        const loom_switch_config *own = work->switches[node] =
            loom_switch_config_of(&fabric->configs, node, error);
        const loom_switch_config *first = work->switches[fabric->host_count];
        if (!own)
            return false;
        if (own->classes.listed == first->classes.listed &&
            own->classes.count != first->classes.count)
            return loom_refuse(
                error, loom_setting_find(work->plan->scenario->root, "routing.kind"),
                "these routes need virtual lanes, and %s differs from the first switch in its flow "
                "control: expected the same on all, or routing.lanes = "
                "\"off\"",
                loom_graph_name(fabric->config.graph, node));
        if (own->classes.count != first->classes.count ||
            memcmp(own->classes.of_dscp, first->classes.of_dscp, LOOM_DSCP_VALUES) != 0)
            return loom_refuse(error, own->class_list->source ? own->class_list : first->class_list,
                               "expected every switch to have the same classes for each DSCP");
        fabric->latencies[node] = own->latency;
        fabric->config.trims |=
            own->trims && own->classes.lossless != (1U << own->classes.count) - 1;
    }
    return true;
}

static bool configure_class(loom_fabric_builder *work, uint32_t host, unsigned traffic_class,
                            bool is_far, GError **error) {
    loom_fabric *fabric = work->fabric;
    loom_nic_plan *nic = &work->fabric->nic_plans[host];
    const loom_qp_config *own = (is_far ? nic->far_qp_configs : nic->qp_configs)[traffic_class] =
        loom_qp_config_of(&fabric->configs, host, nic->classes, traffic_class, is_far, error);
    if (!own)
        return false;
    if (loom_full_frame(own) > fabric->config.largest_frame) {
        fabric->config.largest_frame = loom_full_frame(own);
        work->largest = own;
    }
    fabric->extension_bytes = MAX(fabric->extension_bytes,
                                  loom_extension_size(loom_aligned_size(own->cc->header_size) +
                                                      own->reliability->transport->extension_size));
    /* Switches follow an algorithm's wish only if every host has it. */
    int64_t *step = &work->ecn_steps[traffic_class];
    bool *spares = &work->spare_last_hop[traffic_class];
    if (!is_far) {
        *step = host == 0 || *step == own->needs.ecn_step ? own->needs.ecn_step : 0;
        *spares = (host == 0 || *spares) && own->needs.spares_last_hop;
    }
    work->chosen_dscp_values |= own->needs.dscp_values;
    return true;
}

static bool configure_classes(loom_fabric_builder *work, uint32_t host, uint64_t dscp_values,
                              GError **error) {
    for (uint64_t left = dscp_values; left; left &= left - 1) {
        unsigned traffic_class =
            work->fabric->nic_plans[host].classes->of_dscp[__builtin_ctzll(left)];
        if (!configure_class(work, host, traffic_class, false, error) ||
            (work->plan->graph->sites > 1 &&
             !configure_class(work, host, traffic_class, true, error)))
            return false;
    }
    return true;
}

static const loom_classes *classes_of_host(const loom_fabric_builder *work, uint32_t host) {
    return &work->switches[loom_graph_edge(work->plan->graph, host, 0)->peer]->classes;
}

static bool configure_host(loom_fabric_builder *work, uint32_t host, GError **error) {
    loom_fabric *fabric = work->fabric;
    loom_nic_plan *nic = &work->fabric->nic_plans[host];
    nic->classes = classes_of_host(work, host);
    nic->config = loom_nic_config_of(&fabric->configs, host, error);
    if (!nic->config)
        return false;
    if (nic->config->acks_pass_pauses && nic->classes->count > LOOM_EXPRESS_QUEUE)
        return loom_refuse(error, loom_setting_find(fabric->configs.root, "nic"),
                           "acks_pass_pauses needs a queue of its own: expected at most %d classes",
                           LOOM_EXPRESS_QUEUE);
    fabric->latencies[host] = nic->config->latency;
    fabric->pcie_rates[host] = loom_fabric_has_packets(fabric) ? nic->config->pcie_rate : 0;
    fabric->dscp_values |=
        nic->config->dscp == LOOM_AUTO ? work->plan->dscp_values : UINT64_C(1) << nic->config->dscp;
    return true;
}

/* Those of clear-to-send messages, which any host must be able to receive. */
static bool configure_clearances(loom_fabric_builder *work, GError **error) {
    loom_fabric *fabric = work->fabric;
    if (!loom_scenario_holds(work->plan->scenario, LOOM_IF_CLEARANCES))
        return true;
    g_autoptr(GPtrArray) configs = loom_fabric_qp_configs(fabric);
    uint64_t wanted = 0;
    for (guint i = 0; i < configs->len; i++) {
        int64_t dscp = ((const loom_qp_config *)configs->pdata[i])->cts_dscp;
        wanted |= dscp == LOOM_AUTO ? 0 : UINT64_C(1) << dscp;
    }
    for (uint32_t host = 0; wanted && host < fabric->host_count; host++)
        if (!configure_classes(work, host, wanted, error))
            return false;
    return true;
}

/* A class without data marks nothing, and must not refuse thresholds that suit the others. */
static void configure_idle_classes(loom_fabric_builder *work) {
    unsigned busy = 0;
    while (busy + 1 < LOOM_MOST_CLASSES && !work->fabric->nic_plans[0].qp_configs[busy])
        busy++;
    for (unsigned c = 0; c < LOOM_MOST_CLASSES; c++)
        if (!work->fabric->nic_plans[0].qp_configs[c])
            work->ecn_steps[c] = work->ecn_steps[busy];
}

static bool configure_nodes(loom_fabric_builder *work, GError **error) {
    loom_fabric *fabric = work->fabric;
    if (!configure_switches(work, error))
        return false;
    for (uint32_t host = 0; host < fabric->host_count; host++)
        if (!configure_host(work, host, error))
            return false;
    do { /* a transport may send in further classes, which have settings of their own */
        fabric->dscp_values |= work->chosen_dscp_values;
        for (uint32_t host = 0; host < fabric->host_count; host++)
            if (!configure_classes(work, host, fabric->dscp_values, error))
                return false;
    } while (work->chosen_dscp_values & ~fabric->dscp_values);
    return configure_clearances(work, error);
}

static loom_dscp_values values_in_use(const loom_fabric_builder *work) {
    loom_dscp_values values = {.data = work->fabric->dscp_values};
    g_autoptr(GPtrArray) configs = loom_fabric_qp_configs(work->fabric);
    for (guint i = 0; i < configs->len; i++) {
        const loom_qp_config *own = configs->pdata[i];
        const int64_t all[] = {own->cnp_dscp, own->ack_dscp, own->cts_dscp};
        for (size_t j = 0; j < G_N_ELEMENTS(all); j++)
            values.control |= all[j] == LOOM_AUTO ? 0 : UINT64_C(1) << all[j];
    }
    for (uint32_t node = work->fabric->host_count; node < work->fabric->node_count; node++)
        values.control |= (uint64_t)work->switches[node]->trims << work->switches[node]->trim_dscp;
    return values;
}

/* Which classes there are follows from the NICs' settings, and those are read for each class. So
 * the nodes are configured with the default classes first, and then again. */
static bool derive_classes(loom_fabric_builder *work, loom_dscp_values values, GError **error) {
    loom_fabric *fabric = work->fabric;
    loom_configs_clear(&fabric->configs);
    loom_configs_init(&fabric->configs);
    memset(fabric->nic_plans, 0, fabric->host_count * sizeof *fabric->nic_plans);
    fabric->config.largest_frame = 0;
    loom_setting_remove(fabric->configs.root, "switch.classes");
    fabric->configs.derived_classes = loom_derive_classes(fabric->fleet, work->plan->graph, values);
    return configure_nodes(work, error);
}

static bool follow_imports(loom_fabric_builder *work, GError **error) {
    loom_fabric *fabric = work->fabric;
    loom_dscp_values values = values_in_use(work);
    bool derives = fabric->fleet->has_switch_ports;
    for (uint32_t node = fabric->host_count; node < fabric->node_count; node++)
        derives &= !loom_setting_is_given(work->switches[node]->class_list);
    if (derives && !derive_classes(work, values, error))
        return false;
    loom_find_uses(&work->switches[fabric->host_count]->classes, values, fabric->class_uses);
    for (uint32_t node = fabric->host_count; node < fabric->node_count; node++) {
        const loom_node_match *match = &fabric->fleet->nodes[node];
        if (!match->ports || work->switches[node]->has_credits)
            continue;
        loom_switch_config *own = g_memdup2(work->switches[node], sizeof *own);
        g_ptr_array_add(fabric->owned, own);
        loom_set_lossless(&own->classes, derives && own->pfc_enabled ? ~0U : own->classes.lossless,
                          match, loom_graph_ports(work->plan->graph, node), fabric->class_uses);
        work->switches[node] = own;
    }
    for (uint32_t host = 0; host < fabric->host_count; host++)
        fabric->nic_plans[host].classes = classes_of_host(work, host);
    return true;
}

const loom_queue_config *loom_configure_queue(const loom_fabric_builder *work, uint32_t node,
                                              uint32_t port, unsigned traffic_class, int leaving,
                                              GError **error) {
    loom_fabric *fabric = work->fabric;
    const loom_port_match *ports = loom_fleet_node(fabric->fleet, node)->ports;
    const loom_port_profile *profile = ports ? ports[port].profile : NULL;
    loom_port_class known = loom_port_class_of(profile, fabric->class_uses[traffic_class], leaving);
    const loom_edge *edge = loom_graph_edge(work->plan->graph, node, port);
    int64_t rate = edge->cable.rate;
    loom_queue_setup setup = {
        .rate = rate,
        .ecn_step = work->ecn_steps[traffic_class],
        .is_last_hop = edge->peer < fabric->host_count,
        .spares_last_hop = work->spare_last_hop[traffic_class],
        .bdp = loom_fabric_bdp(&fabric->config, node, rate),
        .configured_cable = profile && ports[port].is_exact ? MAX(profile->cable, 0) : LOOM_AUTO,
        .longest_cable = loom_longest_cable(loom_fleet_node(fabric->fleet, node), port),
        .own_headroom = known.in ? known.in->headroom : 0};
    loom_setting *const imported[] = {profile ? profile->keys : NULL,
                                      known.out ? known.out->keys : NULL};
    return loom_queue_config_of(&fabric->configs, node, &work->switches[node]->classes,
                                traffic_class, imported, setup, error);
}

bool loom_configure_fabric(loom_fabric_builder *work, GError **error) {
    loom_fabric *fabric = work->fabric;
    if (!configure_nodes(work, error) || (fabric->fleet->nodes && !follow_imports(work, error)) ||
        !loom_configs_check_overrides(&fabric->configs,
                                      &work->switches[fabric->host_count]->classes, error))
        return false;
    configure_idle_classes(work);
    return true;
}
