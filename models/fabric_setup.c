/* Gives each node its settings, from the most general to the most particular, and builds it. */
#include "models/fabric.h"
#include "topologies/overrides.h"

#include <string.h>

typedef struct {
    int kind;
} routing_config;

#define LOOM_CONFIG routing_config
static const loom_param routing_params[] = {
    {LOOM_KEY(kind), .type = LOOM_PARAM_CHOICE, .choices = (const char *const[]){"ecmp", NULL},
     .fallback = "ecmp", .help = "How a switch chooses among shortest paths."},
    {0}};

void loom_fabric_declare(loom_schema *schema) {
    loom_schema_add(schema, "switch", loom_switch_params);
    loom_schema_add(schema, "switch", loom_switch_port_params);
    loom_schema_mirror(schema, "switch.leaf", "switch",
                       "Settings for the switches that hosts plug into.");
    loom_schema_mirror(schema, "switch.spine", "switch", "Settings for the second tier.");
    loom_schema_mirror(schema, "switch.core", "switch", "Settings for the third tier.");
    loom_schema_add(schema, "nic", loom_nic_params);
    loom_schema_add(schema, "routing", routing_params);
    loom_overrides_declare(schema);
    loom_schema_mirror(schema, "overrides.switch", "switch",
                       "Settings for the chosen switches or their ports.");
    loom_schema_mirror(schema, "overrides.nic", "nic", "Settings for the chosen hosts.");
}

typedef struct {
    const loom_fabric_plan *plan;
    loom_fabric *fabric;
    const void **configs; /* by node: a loom_nic_config or a loom_switch_config */
} builder;

/* A host's loom_nic_config; a switch's loom_switch_config, or with a rate its ports' config. */
static const void *config_of(const builder *work, uint32_t node, int64_t rate, GError **error) {
    const loom_fabric_plan *plan = work->plan;
    loom_tier tier = loom_graph_vertex(plan->graph, node)->tier;
    const char *name = tier == LOOM_TIER_HOST ? "nic" : "switch";
    loom_setting *base = loom_setting_group(plan->scenario->root, name);
    g_autoptr(GPtrArray) groups = g_ptr_array_new();
    g_ptr_array_add(groups, base);
    g_ptr_array_add(groups, loom_setting_find(base, loom_tier_name(tier)));
    loom_overrides_collect(plan->overrides, plan->graph, node, rate, name, groups);

    GByteArray *identity = g_byte_array_append(g_byte_array_new(), (guint8 *)&rate, sizeof rate);
    g_byte_array_append(identity, (guint8 *)groups->pdata, groups->len * (guint)sizeof(void *));
    g_autoptr(GBytes) key = g_byte_array_free_to_bytes(identity);
    void *config = g_hash_table_lookup(work->fabric->configs, key);
    if (config)
        return config;
    loom_layers layers = {(loom_setting **)groups->pdata, groups->len};
    if (tier == LOOM_TIER_HOST)
        config = loom_nic_config_read(layers, error);
    else if (rate)
        config = loom_switch_port_config_read(layers, rate, error);
    else
        config = loom_switch_config_read(layers, error);
    g_hash_table_insert(work->fabric->configs, g_steal_pointer(&key), config);
    return config;
}

static bool configure_nodes(builder *work, GError **error) {
    loom_fabric *fabric = work->fabric;
    for (uint32_t host = 0; host < fabric->host_count; host++) {
        int64_t rate = loom_graph_edge(work->plan->graph, host, 0)->cable.rate;
        const loom_nic_config *nic = work->configs[host] = config_of(work, host, rate, error);
        if (!nic)
            return false;
        fabric->latencies[host] = nic->latency;
        fabric->blueprint.largest_frame =
            MAX(fabric->blueprint.largest_frame, loom_data_wire_bytes((uint64_t)nic->mtu));
    }
    for (uint32_t node = fabric->host_count; node < fabric->node_count; node++) {
        const loom_switch_config *own = work->configs[node] = config_of(work, node, 0, error);
        const loom_switch_config *first = work->configs[fabric->host_count];
        if (!own)
            return false;
        if (own->classes.count != first->classes.count ||
            memcmp(own->classes.of_dscp, first->classes.of_dscp, LOOM_DSCP_VALUES) != 0)
            return loom_refuse(error, own->class_list->source ? own->class_list : first->class_list,
                               "expected every switch to have the same classes for each DSCP");
        fabric->latencies[node] = own->latency;
    }
    return true;
}

static loom_node *build_switch(const builder *work, uint32_t node, GError **error) {
    uint32_t ports = loom_graph_ports(work->plan->graph, node);
    g_autofree const loom_switch_port_config **configs =
        g_new(const loom_switch_port_config *, ports);
    for (uint32_t port = 0; port < ports; port++) {
        int64_t rate = loom_graph_edge(work->plan->graph, node, port)->cable.rate;
        configs[port] = config_of(work, node, rate, error);
        if (!configs[port])
            return NULL;
    }
    return (loom_node *)loom_switch_new(&work->fabric->blueprint, node, work->configs[node],
                                        configs, work->plan->scenario, error);
}

static loom_node *build_server(const builder *work, uint32_t host) {
    const loom_switch_config *leaf =
        work->configs[loom_graph_edge(work->plan->graph, host, 0)->peer];
    return (loom_node *)loom_server_new(&work->fabric->blueprint, host, work->plan->job_count,
                                        work->configs[host], &leaf->classes);
}

static void mark_unused(loom_setting *setting, const char *name) {
    setting->used &= g_strcmp0(setting->name, name) != 0;
    for (guint i = 0; i < setting->children->len; i++)
        mark_unused(loom_setting_at(setting, i), name);
}

/* Settings whose effect depends on another part of the scenario. */
static void mark_idle_settings(const builder *work) {
    loom_setting *root = work->plan->scenario->root;
    bool any_lossless = false, any_lossy = false, any_cnps = false;
    for (uint32_t host = 0; host < work->fabric->host_count; host++)
        any_cnps |= loom_fabric_server(work->fabric, host)->nic.config->cc->on_cnp != NULL;
    for (uint32_t node = work->fabric->host_count; node < work->fabric->node_count; node++) {
        const loom_classes *classes = &((const loom_switch_config *)work->configs[node])->classes;
        any_lossless |= classes->lossless != 0;
        any_lossy |= classes->lossless != (1U << classes->count) - 1;
    }
    if (!any_lossless) {
        mark_unused(root, "pfc_response");
        mark_unused(root, "response");
    }
    if (!any_cnps) {
        mark_unused(root, "cnp_interval");
        mark_unused(root, "cnp_dscp");
    }
    if (!any_lossy)
        mark_unused(root, "lossy_alpha");
    if (!work->plan->has_connections)
        mark_unused(root, "qps");
}

static bool check_port_overrides(const GArray *overrides, GError **error) {
    for (guint i = 0; i < overrides->len; i++) {
        const loom_override *entry = &g_array_index(overrides, loom_override, i);
        const loom_setting *group =
            entry->port_rate ? loom_setting_find(entry->group, "switch") : NULL;
        for (const loom_param *param = loom_switch_params; param->name; param++)
            if (loom_setting_find(group, param->name))
                return loom_refuse(
                    error, loom_setting_find(group, param->name),
                    "this is for a whole switch: expected it under node, without port_rate");
    }
    return true;
}

static bool build(builder *work, GError **error) {
    loom_fabric *fabric = work->fabric;
    routing_config routing;
    if (!loom_read(loom_setting_group(work->plan->scenario->root, "routing"), routing_params,
                   &routing, error) ||
        !check_port_overrides(work->plan->overrides, error) || !configure_nodes(work, error))
        return false;
    for (uint32_t id = 0; id < fabric->node_count; id++) {
        fabric->nodes[id] =
            id < fabric->host_count ? build_server(work, id) : build_switch(work, id, error);
        if (!fabric->nodes[id])
            return false;
        fabric->nodes[id]->locality = loom_graph_vertex(work->plan->graph, id)->position;
    }
    mark_idle_settings(work);
    return true;
}

loom_fabric *loom_fabric_new(const loom_fabric_plan *plan, GError **error) {
    uint32_t count = plan->graph->vertices->len;
    loom_fabric *fabric = g_new(loom_fabric, 1);
    *fabric = (loom_fabric){
        .nodes = g_new0(loom_node *, count),
        .node_count = count,
        .host_count = plan->graph->host_count,
        .latencies = g_new(loom_latency, count),
        .configs = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                                         g_free),
    };
    fabric->blueprint = (loom_blueprint){.graph = plan->graph,
                                         .routes = plan->routes,
                                         .latencies = fabric->latencies,
                                         .seed = plan->seed,
                                         .eager_timers = plan->eager_timers};
    g_autofree const void **configs = g_new0(const void *, count);
    if (build(&(builder){plan, fabric, configs}, error))
        return fabric;
    loom_fabric_free(fabric);
    return NULL;
}

void loom_fabric_free(loom_fabric *fabric) {
    for (uint32_t id = 0; id < fabric->node_count && fabric->nodes[id]; id++) {
        if (id < fabric->host_count)
            loom_server_free(loom_fabric_server(fabric, id));
        else
            loom_switch_free((loom_switch *)fabric->nodes[id]);
    }
    g_hash_table_unref(fabric->configs);
    g_free(fabric->nodes);
    g_free(fabric->latencies);
    g_free(fabric);
}
