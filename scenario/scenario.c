/* Loads a scenario, and tells which of its settings had no effect. */
#include "scenario/scenario.h"

#include "scenario/assign.h"
#include "scenario/equipment/imports.h"
#include "scenario/ns3_config.h"
#include "scenario/preset.h"
#include "scenario/syntax.h"

enum { MOST_UNUSED_WARNINGS = 40 };

void loom_scenario_declare(loom_schema *schema) {
    loom_schema_add(schema, "", loom_preset_params);
}

bool loom_assigns_preset(const char *assignment) {
    return g_regex_match_simple("^\\s*preset\\s*=", assignment, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

static bool assign_all(const loom_schema *schema, loom_setting *root,
                       const char *const *assignments, bool presets, GPtrArray *warnings,
                       GError **error) {
    for (; assignments && *assignments; assignments++)
        if (loom_assigns_preset(*assignments) == presets &&
            (!loom_assign(schema, root, *assignments, error) ||
             (!presets && !loom_imports_expand(root, true, warnings, error))))
            return false;
    return true;
}

static loom_setting *over_preset(const char *name, loom_setting *later) {
    loom_setting *root = loom_setting_new(LOOM_GROUP, NULL, NULL);
    loom_setting_put(root, loom_setting_new(LOOM_VALUE, "preset", name));
    root = loom_apply_presets(root, NULL, NULL);
    loom_setting_merge(root, later);
    return root;
}

loom_scenario *loom_scenario_load(const loom_schema *schema, const char *text, const char *path,
                                  const char *const *assignments, GError **error) {
    g_autoptr(loom_scenario) scenario = g_new(loom_scenario, 1);
    *scenario = (loom_scenario){.warnings = g_ptr_array_new_with_free_func(g_free),
                                .facts = g_hash_table_new(g_str_hash, g_str_equal)};
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(loom_setting) file = loom_is_ns3_config(text)
                                       ? loom_read_ns3_config(text, path, scenario, error)
                                       : loom_parse_settings(text, path, folder, error);
    if (!file || !assign_all(schema, file, assignments, true, scenario->warnings, error))
        return NULL;
    scenario->root = loom_apply_presets(g_steal_pointer(&file), scenario->warnings, error);
    if (scenario->root && scenario->ns3_maps)
        scenario->root = over_preset("ns3-hpcc", scenario->root);
    if (!scenario->root ||
        !assign_all(schema, scenario->root, assignments, false, scenario->warnings, error))
        return NULL;
    if (scenario->ns3_maps)
        loom_ns3_add_maps(scenario);
    loom_imports_yield(scenario->root, scenario->root, LOOM_ASSIGNED);
    return loom_imports_settle(scenario->root, scenario->warnings, error)
               ? g_steal_pointer(&scenario)
               : NULL;
}

bool loom_scenario_check(loom_scenario *scenario, const loom_schema *schema, GError **error) {
    scenario->schema = schema;
    return loom_schema_check(schema, scenario->root, error);
}

void loom_scenario_free(loom_scenario *scenario) {
    g_clear_pointer(&scenario->root, loom_setting_free);
    g_clear_pointer(&scenario->ns3_maps, loom_setting_free);
    g_free(scenario->fct_path);
    g_ptr_array_unref(scenario->warnings);
    g_hash_table_unref(scenario->facts);
    g_free(scenario);
}

void loom_scenario_establish(loom_scenario *scenario, const char *fact, bool holds) {
    if (holds)
        g_hash_table_add(scenario->facts, (char *)fact);
}

bool loom_scenario_holds(const loom_scenario *scenario, const char *fact) {
    return g_hash_table_contains(scenario->facts, fact);
}

static void apply_facts(const loom_scenario *scenario, loom_setting *setting) {
    if (setting->needs && !loom_scenario_holds(scenario, setting->needs))
        setting->used = false;
    for (guint i = 0; i < setting->children->len; i++)
        apply_facts(scenario, loom_setting_at(setting, i));
}

/* As against a default, a preset's value, or one that a result file saved. */
static bool is_users_own(const loom_scenario *scenario, const loom_setting *setting) {
    return setting->source && setting->source != scenario->saved_source && !setting->quiet;
}

static void warn_of_unused(loom_scenario *scenario, const loom_setting *setting, guint *budget) {
    if (setting->used || setting->form == LOOM_GROUP) {
        for (guint i = 0; i < setting->children->len; i++) {
            const loom_setting *child = loom_setting_at(setting, i);
            if (child->name || child->form == LOOM_GROUP)
                warn_of_unused(scenario, child, budget);
        }
    } else if (is_users_own(scenario, setting) && *budget > 0) {
        g_autofree char *condition = loom_schema_condition(scenario->schema, setting);
        if (!condition && setting->needs && !loom_scenario_holds(scenario, setting->needs))
            condition = g_strdup(setting->needs);
        loom_warn(scenario, setting, "has no effect in this scenario%s%s%s",
                  condition ? " (it needs " : "", condition ? condition : "", condition ? ")" : "");
        --*budget;
    }
}

void loom_scenario_warn_of_unused(loom_scenario *scenario) {
    guint budget = MOST_UNUSED_WARNINGS;
    apply_facts(scenario, scenario->root);
    if (scenario->ns3_maps)
        loom_ns3_warn_of_unmapped(scenario);
    warn_of_unused(scenario, scenario->root, &budget);
}

static void warn_if_of_packets(loom_scenario *scenario, const loom_setting *setting,
                               const char *fidelity, bool has_outages) {
    bool is_leaf =
        setting->form == LOOM_VALUE || (setting->form == LOOM_LIST && setting->children->len &&
                                        loom_setting_at(setting, 0)->form == LOOM_VALUE);
    if (is_leaf && setting->used && is_users_own(scenario, setting) &&
        loom_setting_needs_packets(scenario->schema, setting, has_outages))
        loom_warn(scenario, setting, "has no effect at fidelity %s, which has no packets",
                  fidelity);
    for (guint i = 0; !is_leaf && i < setting->children->len; i++)
        warn_if_of_packets(scenario, loom_setting_at(setting, i), fidelity, has_outages);
}

void loom_scenario_warn_of_packet_settings(loom_scenario *scenario, const char *fidelity,
                                           bool has_outages) {
    warn_if_of_packets(scenario, scenario->root, fidelity, has_outages);
}
