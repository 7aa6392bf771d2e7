/* What trains cannot stand for. A run that has any of this is left to the sampler, whole. Each
 * reason completes "in place of trains, because". */
#include "models/hybrid/hybrid.h"
#include "models/switch/headroom.h"
#include "topologies/faults/faults.h"

/* A queue is paused for as long as this only by a stuck NIC or in a deadlock. */
#define LONG_PAUSE (10 * LOOM_MS)

/* Packets cost more here than in the packet model, so they pay only on a small part of the fabric.
 */
enum { PARTS_FOR_EACH_LOSSY_ONE = 8 };

static const char *obstacle_in_nics(const loom_fabric *fabric) {
    g_autoptr(GPtrArray) configs = loom_fabric_qp_configs(fabric);
    for (guint i = 0; i < configs->len; i++) {
        const loom_qp_config *config = configs->pdata[i];
        if (!config->may_send_trains)
            return "its nic.reliability needs every packet";
        if (config->needs.is_transport || config->sprayer)
            return "its NICs' transport or sprayer acts on every packet";
        if (config->may_reorder && !(config->is_sprayed && config->tolerates_reordering))
            return "its results depend on the order in which packets arrive";
    }
    return fabric->config.port_out_from ? "its NICs may fail over from one port to another" : NULL;
}

/* Returns a mask. */
static unsigned data_classes(const loom_fabric *fabric, const loom_classes *classes) {
    unsigned used = 0;
    for (uint64_t left = fabric->dscp_values; left; left &= left - 1)
        used |= 1U << classes->of_dscp[__builtin_ctzll(left)];
    return used;
}

static const char *obstacle_in_port(const loom_fabric *fabric, const loom_switch *own,
                                    const loom_port *port, unsigned traffic_class) {
    uint32_t index = port->index * own->class_count + traffic_class;
    const loom_queue_config *queue = own->queue_configs[index];
    const loom_port_detail *near = port->detail,
                           *far = loom_fabric_port(fabric, port->peer, port->peer_port)->detail;
    if (near->longest_frame)
        return "a port's MTU is too small for its packets";
    if ((near->never_stops | near->never_paused | far->never_stops | far->never_paused) >>
            traffic_class &
        1)
        return "a port has PFC off";
    int64_t needed =
        loom_headroom_need_of(&fabric->config, own->node.id, near->edge, own->config, queue)
            .simulated;
    if (own->config->has_credits ? own->accounts[index].reserve < needed
                                 : own->accounts[index].headroom < needed)
        return "a port has less headroom or credit than its cable needs";
    if (queue->watchdog != LOOM_WATCHDOG_OFF &&
        (queue->watchdog_detection < LONG_PAUSE ||
         loom_first_fault(fabric->config.graph, LOOM_SLOW_LINK, LOOM_SLOW_RECEIVER)))
        return "a PFC watchdog may act";
    return NULL;
}

static const char *obstacle_in_switches(const loom_fabric *fabric) {
    const loom_classes *first = fabric->nic_plans->classes;
    unsigned used = data_classes(fabric, first);
    if (fabric->routing.lanes > 1 || fabric->config.graph->is_direct)
        return "its routes can deadlock, or need several lanes not to";
    if (loom_routing_has_header(&fabric->routing) || fabric->routing.balancer->on_forward)
        return "its load balancer acts on every packet";
    if (fabric->config.trims)
        return "its switches trim packets";
    bool is_mixed = __builtin_popcount(used) != 1, is_lossy = false;
    for (uint32_t host = 0; host < fabric->host_count; host++) {
        is_mixed |= data_classes(fabric, fabric->nic_plans[host].classes) != used;
        is_lossy |= (used & ~fabric->nic_plans[host].classes->lossless) != 0;
    }
    for (uint32_t node = fabric->host_count; node < fabric->node_count; node++) {
        const loom_switch *own = loom_fabric_switch(fabric, node);
        if (is_lossy || used & ~(unsigned)own->lossless)
            return "some switch has no flow control for its data, and drops it when it is full";
        if (is_mixed || data_classes(fabric, &own->config->classes) != used ||
            own->config->has_credits !=
                loom_fabric_switch(fabric, fabric->host_count)->config->has_credits)
            return "its data is not all in one traffic class, with one kind of flow control";
        for (uint32_t i = 0; i < own->port_count; i++) {
            const char *obstacle =
                obstacle_in_port(fabric, own, &own->ports[i], (unsigned)__builtin_ctz(used));
            if (obstacle)
                return obstacle;
        }
    }
    return NULL;
}

static bool is_for_good(const loom_fault *fault) {
    return fault->duration == LOOM_AUTO &&
           (fault->kind == LOOM_MARGINAL_LINK || fault->kind == LOOM_SLOW_RECEIVER);
}

/* Counts the links and receivers that always need packets. */
static const char *obstacle_in_losses(const loom_fabric *fabric) {
    const loom_graph *graph = fabric->config.graph;
    uint64_t lossy_ports = 0, slow_nics = 0;
    bool has_faults = false;
    for (uint32_t node = 0; node < fabric->node_count; node++)
        for (uint32_t i = 0; i < loom_graph_ports(graph, node); i++) {
            lossy_ports += loom_port_may_lose(loom_fabric_port(fabric, node, i));
            slow_nics += node < fabric->host_count && fabric->pcie_rates[node];
        }
    for (const loom_fault *own = graph->faults; own < graph->faults + graph->fault_count; own++) {
        has_faults |= own->kind <= LOOM_SLOW_RECEIVER && own->kind != LOOM_SLOW_LINK &&
                      !loom_fault_is_absence(own);
        if (is_for_good(own) && !(own->kind == LOOM_MARGINAL_LINK && fabric->link_retry.enabled))
            *(own->kind == LOOM_SLOW_RECEIVER ? &slow_nics : &lossy_ports) +=
                (own->kind == LOOM_SLOW_RECEIVER ? 1 : 2) * (uint64_t)own->count;
    }
    if (graph->has_strays)
        return "a link reorders or duplicates packets";
    if (slow_nics * PARTS_FOR_EACH_LOSSY_ONE > loom_fabric_nic_count(fabric))
        return "many of its NICs take in less than their links bring";
    if (lossy_ports * PARTS_FOR_EACH_LOSSY_ONE > 2 * (uint64_t)graph->link_count)
        return "many of its links lose packets";
    if ((has_faults || lossy_ports + slow_nics > 0) &&
        loom_fabric_switch(fabric, fabric->host_count)->config->has_credits)
        return "it has both credits and faults";
    return NULL;
}

const char *loom_hybrid_obstacle(const loom_fabric *fabric, loom_scenario *scenario) {
    const char *obstacle = loom_sampling_obstacle(fabric, scenario);
    obstacle = obstacle ? obstacle : obstacle_in_nics(fabric);
    obstacle = obstacle ? obstacle : obstacle_in_switches(fabric);
    return obstacle ? obstacle : obstacle_in_losses(fabric);
}
