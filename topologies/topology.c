/* Lists the kinds of topology, and builds the one that a scenario asks for. */
#include "topologies/topology.h"

#include "sim/memory/available.h"
#include "topologies/faults/flaws.h"
#include "topologies/generators/radix.h"
#include "topologies/importers/slurm.h"
#include "topologies/routes/static_routes.h"

static const loom_alternative *const kinds[] = {&loom_star.head,
                                                &loom_leaf_spine.head,
                                                &loom_fat_tree.head,
                                                &loom_clos.head,
                                                &loom_rail.head,
                                                &loom_torus.head,
                                                &loom_dragonfly.head,
                                                &loom_topoopt.head,
                                                &loom_sites.head,
                                                &loom_topology_file.head,
                                                NULL};

typedef struct {
    int kind;         /* an index into the list of kinds */
    loom_cable cable; /* of the hosts' links */
} topology_config;

#define LOOM_CONFIG topology_config
static const loom_param kind_params[] = {{LOOM_KEY(kind), .type = LOOM_PARAM_CHOICE,
                                          .family = kinds, .fallback = "leaf_spine",
                                          .help = "The shape of the fabric."},
                                         {0}};
static const loom_param cable_params[] = {
    {LOOM_FIELD("rate", cable.rate), LOOM_LINK_RATE, .fallback = "400Gbps",
     .help = "Rate of the hosts' links, and of others that have none of their own."},
    {LOOM_FIELD("delay", cable.delay), LOOM_LINK_DELAY, .fallback = "1us",
     .help = "One-way delay of the hosts' links, and of others that have none of their own."},
    {LOOM_FIELD("loss", cable.loss), LOOM_RANGE(RATIO, "0", "1"), .fallback = "0",
     .packets = LOOM_NEEDS_PACKETS,
     .help = "Chance that a link loses a packet, unless a file gives it one. PFC frames are never "
             "lost."},
    {0}};

void loom_topology_declare(loom_schema *schema) {
    loom_schema_add(schema, "topology", kind_params);
    loom_schema_add(schema, "topology", cable_params);
    loom_schema_add(schema, "topology.wan", loom_flaw_params);
    loom_schema_mirror(schema, "topology.site", "topology",
                       "With kind = sites, the fabric of every site, or a list with one for each.")
        ->may_repeat = true;
    loom_schema_add(schema, "topology", loom_slurm_params);
    loom_static_routes_declare(schema);
    loom_schema_add(schema, "switch", loom_radix_params);
    loom_machine_declare(schema);
}

bool loom_topology_check_size(const loom_topology_input *input, double most_ports, double links,
                              GError **error) {
    if (most_ports > LOOM_MOST_PORTS || links > LOOM_MOST_LINKS)
        return loom_refuse(error, input->group,
                           "too large: expected at most %d ports a switch and %d links",
                           LOOM_MOST_PORTS, LOOM_MOST_LINKS);
    return loom_check_memory(3 * links * sizeof(loom_edge), "the topology", error);
}

loom_graph *loom_topology_build_from(loom_scenario *scenario, loom_layers layers,
                                     const loom_traffic_demand *demand, GError **error) {
    loom_setting *group = layers.groups[layers.count - 1];
    topology_config config = {0};
    if (!loom_read(group, kind_params, &config, error) ||
        !loom_read_layers(layers, cable_params, &config, error))
        return NULL;
    const loom_topology_ops *ops = (const loom_topology_ops *)kinds[config.kind];
    if (layers.count > 1 && ops == &loom_sites) {
        (void)loom_refuse(error, loom_setting_find(group, "kind"),
                          "a site has no sites: expected another kind");
        return NULL;
    }
    g_autofree void *own = loom_read_alternative((loom_layers){&group, 1}, &ops->head, error);
    g_autoptr(loom_graph) graph = loom_graph_new();
    if (!own || !loom_machine_read(scenario->root, &graph->machine, error))
        return NULL;
    graph->nics = (uint32_t)(graph->machine.nics * graph->machine.nic_ports);
    if (!ops->build(graph, own, &(loom_topology_input){config.cable, group, scenario, demand},
                    error))
        return NULL;
    if (layers.count > 1 && (graph->is_direct || graph->group_size)) {
        (void)loom_refuse(
            error, group,
            "a site's border hangs on switches in tiers: expected a fabric that has some");
        return NULL;
    }
    if ((double)graph->host_count * (double)MAX(graph->nics, graph->machine.gpus) <=
        LOOM_MOST_ENDPOINTS)
        return g_steal_pointer(&graph);
    (void)loom_refuse(error, group, "too large: expected at most %d GPUs or NICs",
                      LOOM_MOST_ENDPOINTS);
    return NULL;
}

loom_graph *loom_topology_build(loom_scenario *scenario, const loom_traffic_demand *demand,
                                GError **error) {
    loom_setting *group = loom_setting_group(scenario->root, "topology");
    g_autoptr(loom_graph) graph =
        loom_topology_build_from(scenario, (loom_layers){&group, 1}, demand, error);
    return graph && loom_slurm_apply(graph, scenario, group, error) &&
                   loom_radix_review(graph, scenario, error)
               ? g_steal_pointer(&graph)
               : NULL;
}
