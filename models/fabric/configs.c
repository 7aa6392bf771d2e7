/* Stacks the groups of settings that apply to a node, port or class, and reads each stack once. */
#include "models/fabric/configs.h"

#include "models/routing/routing.h"
#include "topologies/overrides.h"

void loom_configs_declare(loom_schema *schema, const loom_catalog *catalog) {
    loom_schema_add(schema, "switch", loom_switch_params);
    loom_schema_add(schema, "switch", loom_queue_params);
    loom_schema_add(schema, "switch", loom_ecn_scale_params);
    loom_schema_mirror(schema, "switch.leaf", "switch",
                       "Settings for the switches that hosts plug into.");
    loom_schema_mirror(schema, "switch.spine", "switch", "Settings for the second tier.");
    loom_schema_mirror(schema, "switch.core", "switch", "Settings for the third tier, and above.");
    loom_schema_mirror(schema, "switch.border", "switch",
                       "Settings for the sites' borders, which take no buffer, pool, partitions or "
                       "pfc.enabled from above.");
    loom_nic_declare(schema);
    loom_schema_add(schema, "nic", catalog->keys);
    loom_schema_add(schema, "nic", catalog->sprayer_keys);
    loom_schema_mirror(schema, "nic.wan", "nic",
                       "Settings for queue pairs that lead to another site.");
    loom_schema_needs_packets(schema, "switch");
    loom_overrides_declare(schema);
    loom_schema_mirror(schema, "overrides.switch", "switch",
                       "Settings for the chosen switches, or their ports or classes.");
    loom_schema_mirror(schema, "overrides.nic", "nic",
                       "Settings for the chosen hosts, or their classes.");
}

static void free_qp_config(void *config) {
    if (config)
        loom_qp_config_free(config);
}

void loom_configs_init(loom_configs *configs) {
    GDestroyNotify free_key = (GDestroyNotify)g_bytes_unref;
    configs->blocks = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, free_key, g_free);
    configs->qp_configs =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, free_key, free_qp_config);
}

void loom_configs_clear(loom_configs *configs) {
    g_hash_table_unref(configs->blocks);
    g_hash_table_unref(configs->qp_configs);
}

static bool refuse_any_of(const loom_param *params, const loom_setting *group, const char *whole,
                          const char *selector, GError **error) {
    for (const loom_param *param = params; param->name; param++)
        if (loom_setting_find(group, param->name))
            return loom_refuse(error, loom_setting_find(group, param->name),
                               "this is for a whole %s: expected it without %s", whole, selector);
    return true;
}

static bool check_class_override(const loom_override *entry, const loom_classes *classes,
                                 GError **error) {
    static const loom_param for_ports[] = {{.name = "pfc.quanta"}, {0}};
    const loom_setting *of_switch = loom_setting_find(entry->group, "switch");
    if (loom_class_named(classes, entry->class_name) < 0) {
        g_autofree char *names = loom_classes_describe(classes);
        return loom_refuse(error, loom_setting_find(entry->group, "class"),
                           "there is no such class: expected one of %s", names);
    }
    return refuse_any_of(loom_switch_params, of_switch, "switch", "class", error) &&
           refuse_any_of(for_ports, of_switch, "port", "class", error) &&
           refuse_any_of(loom_nic_params, loom_setting_find(entry->group, "nic"), "NIC", "class",
                         error);
}

bool loom_configs_check_overrides(const loom_configs *configs, const loom_classes *classes,
                                  GError **error) {
    for (guint i = 0; i < configs->overrides->len; i++) {
        const loom_override *entry = &g_array_index(configs->overrides, loom_override, i);
        if (entry->port_rate &&
            !refuse_any_of(loom_switch_params, loom_setting_find(entry->group, "switch"), "switch",
                           "port_rate", error))
            return false;
        if (entry->class_name && !check_class_override(entry, classes, error))
            return false;
    }
    return true;
}

/* What settings are wanted for. A rate of 0 or no classes means the whole node. */
typedef struct {
    uint32_t node;
    int64_t rate;
    const loom_classes *classes;
    unsigned traffic_class;
    loom_setting *const *imported; /* as for loom_queue_config_of, or NULL */
} subject;

static void add_imported(GPtrArray *groups, const loom_imported_device *device, subject own) {
    loom_setting *all[] = {device->keys, own.imported ? own.imported[0] : NULL,
                           own.imported ? own.imported[1] : NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        if (all[i])
            g_ptr_array_add(groups, all[i]);
}

static GPtrArray *groups_for(const loom_configs *configs, subject own) {
    loom_tier tier = loom_graph_vertex(configs->graph, own.node)->tier;
    const char *name = tier == LOOM_TIER_HOST ? "nic" : "switch";
    loom_setting *base = loom_setting_group(configs->root, name);
    GPtrArray *groups = g_ptr_array_new();
    const loom_node_match *match = loom_fleet_node(configs->fleet, own.node);
    g_ptr_array_add(groups, base);
    if (configs->derived_classes && tier != LOOM_TIER_HOST)
        g_ptr_array_add(groups, configs->derived_classes);
    if (match->device && !match->is_of_tier)
        add_imported(groups, match->device, own);
    g_ptr_array_add(groups, loom_setting_find(base, loom_tier_name(tier)));
    if (match->device && match->is_of_tier)
        add_imported(groups, match->device, own);
    for (guint i = 0; i < configs->overrides->len; i++) {
        const loom_override *entry = &g_array_index(configs->overrides, loom_override, i);
        loom_setting *group = loom_setting_find(entry->group, name);
        bool in_class = !entry->class_name ||
                        (own.classes && loom_class_named(own.classes, entry->class_name) ==
                                            (int)own.traffic_class);
        if (group && in_class && loom_override_covers(entry, configs->graph, own.node, own.rate))
            g_ptr_array_add(groups, group);
    }
    return groups;
}

static loom_layers layers_of(const GPtrArray *groups) {
    return (loom_layers){(loom_setting **)groups->pdata, groups->len};
}

/* A config follows from its groups, and from anything `more` that it is read with. */
static GBytes *identify(const GPtrArray *groups, const void *more, size_t size) {
    GByteArray *identity = g_byte_array_append(g_byte_array_new(), (guint8 *)&size, sizeof size);
    g_byte_array_append(identity, more, (guint)size);
    g_byte_array_append(identity, (guint8 *)groups->pdata, groups->len * (guint)sizeof(void *));
    return g_byte_array_free_to_bytes(identity);
}

static const void *keep(GHashTable *table, GBytes *key, void *config) {
    g_hash_table_insert(table, g_bytes_ref(key), config);
    return config;
}

const loom_switch_config *loom_switch_config_of(loom_configs *configs, uint32_t node,
                                                GError **error) {
    g_autoptr(GPtrArray) groups = groups_for(configs, (subject){.node = node});
    g_autoptr(GBytes) key = identify(groups, "", 0);
    const void *known = g_hash_table_lookup(configs->blocks, key);
    return known ? known
                 : keep(configs->blocks, key,
                        loom_switch_config_read(layers_of(groups), configs->fabric->routing->lanes,
                                                error));
}

const loom_queue_config *loom_queue_config_of(loom_configs *configs, uint32_t node,
                                              const loom_classes *classes, unsigned traffic_class,
                                              loom_setting *const imported[2],
                                              loom_queue_setup setup, GError **error) {
    g_autoptr(GPtrArray) groups =
        groups_for(configs, (subject){node, setup.rate, classes, traffic_class, imported});
    g_autoptr(GBytes) key = identify(groups, &setup, sizeof setup);
    const void *known = g_hash_table_lookup(configs->blocks, key);
    return known ? known
                 : keep(configs->blocks, key,
                        loom_queue_config_read(layers_of(groups), setup, error));
}

const loom_nic_config *loom_nic_config_of(loom_configs *configs, uint32_t host, GError **error) {
    g_autoptr(GPtrArray) groups = groups_for(
        configs, (subject){.node = host, .rate = loom_graph_line_rate(configs->graph, host)});
    g_autoptr(GBytes) key = identify(groups, "", 0);
    const void *known = g_hash_table_lookup(configs->blocks, key);
    return known ? known
                 : keep(configs->blocks, key, loom_nic_config_read(layers_of(groups), error));
}

const loom_qp_config *loom_qp_config_of(loom_configs *configs, uint32_t host,
                                        const loom_classes *classes, unsigned traffic_class,
                                        bool is_far, GError **error) {
    g_autoptr(GPtrArray) groups =
        groups_for(configs, (subject){host, loom_graph_line_rate(configs->graph, host), classes,
                                      traffic_class, NULL});
    for (guint i = 0, count = groups->len; is_far && i < count; i++) {
        loom_setting *far = loom_setting_find(groups->pdata[i], "wan");
        if (!refuse_any_of(loom_nic_params, far, "NIC", "wan", error))
            return NULL;
        if (far)
            g_ptr_array_add(groups, far);
    }
    g_autoptr(GBytes) key = identify(groups, "", 0);
    const void *known = g_hash_table_lookup(configs->qp_configs, key);
    if (known)
        return known;
    loom_qp_config *config =
        loom_qp_config_read(configs->catalog, configs->fabric, layers_of(groups), error);
    for (guint i = 0; i < groups->len; i++) /* between sites the RTT is always the path's own */
        loom_setting_use(groups->pdata[i], "wan.base_rtt", false);
    return keep(configs->qp_configs, key, config);
}
