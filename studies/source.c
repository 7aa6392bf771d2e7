/* This file loads a study's scenario with extra assignments, and strips the groups that only
 * studies read. */
#include "studies/source.h"

#include "scenario/formats/inputs.h"
#include "studies/audit/audit.h"
#include "studies/sweep/plan.h"

static const char *const groups[] = {"sweep", "audit", "bill"};

void loom_studies_declare(loom_schema *schema) {
    loom_schema_add(schema, "sweep", loom_sweep_params);
    loom_schema_add(schema, "audit", loom_audit_params);
}

static void remove_groups(loom_setting *root) {
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++)
        loom_setting_remove(root, groups[i]);
}

void loom_studies_warn_of_groups(loom_scenario *scenario) {
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++) {
        const loom_setting *group = loom_setting_find(scenario->root, groups[i]);
        if (group)
            loom_warn(scenario, group, "has no effect on one run; it is for `loomsim %s`",
                      g_str_equal(groups[i], "bill") ? "topology" : groups[i]);
    }
    remove_groups(scenario->root);
}

/* A result of release 0.1.0 ran without adaptive retransmission, and so does its repeat. */
static void migrate(loom_scenario *scenario) {
    static const char key[] = "nic.adaptive_retransmission";
    if (loom_setting_find(scenario->root, "nic.ack_timeout") &&
        !loom_setting_find(scenario->root, key))
        loom_setting_place(scenario->root, key, loom_setting_new(LOOM_VALUE, NULL, "false"));
}

/* Its DLRM sent whole elements, from shards that single GPUs held. */
static void migrate_dlrm(loom_setting *job) {
    const loom_setting *element = loom_setting_find(job, "element_bytes");
    if (!element || loom_setting_find(job, "holders"))
        return;
    if (!loom_setting_find(job, "exchange_bytes"))
        loom_setting_put(job, loom_setting_new(LOOM_VALUE, "exchange_bytes", element->text));
    loom_setting_put(job, loom_setting_new(LOOM_VALUE, "holders", "gpu"));
}

void loom_source_prepare(const loom_source *source, loom_scenario *scenario) {
    loom_setting_use(scenario->root, "plugins", true); /* they are in the catalog already */
    if (!source->is_result)
        return;
    scenario->saved_source = g_intern_string(source->path);
    migrate(scenario);
    loom_setting *jobs = loom_setting_find(scenario->root, "workload");
    for (guint i = 0; jobs && i < loom_groups_count(jobs); i++)
        migrate_dlrm(loom_groups_at(jobs, i));
}

loom_scenario *loom_source_load(const loom_source *source, const GPtrArray *assignments,
                                GError **error) {
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    for (const char *const *own = source->assignments; own && *own; own++)
        g_ptr_array_add(all, (char *)*own);
    if (assignments)
        g_ptr_array_extend(all, (GPtrArray *)assignments, NULL, NULL);
    g_ptr_array_add(all, NULL);
    g_autoptr(loom_scenario) scenario = loom_scenario_load(
        source->schema, source->text, source->path, (const char *const *)all->pdata, error);
    if (!scenario || !loom_scenario_check(scenario, source->schema, error))
        return NULL;
    if (loom_unsteady_input()) { /* or one study would mix two versions of a preset */
        g_set_error(error, LOOM_ERROR, LOOM_ERROR_INPUT,
                    "%s was edited while loomsim was using it: run the command again",
                    loom_unsteady_input());
        return NULL;
    }
    loom_note_named_inputs(scenario->root);
    loom_source_prepare(source, scenario);
    return g_steal_pointer(&scenario);
}

loom_facts *loom_source_inspect(const loom_source *source, loom_scenario *scenario,
                                GError **error) {
    remove_groups(scenario->root);
    return source->inspect(source->context, scenario, error);
}

loom_setting *loom_settings_for_run(const loom_setting *root) {
    loom_setting *copy = loom_setting_copy(root);
    remove_groups(copy);
    return copy;
}

bool loom_settings_are_hybrid(const loom_setting *root) {
    const loom_setting *fidelity = loom_setting_find(root, "fidelity");
    return fidelity && g_strcmp0(fidelity->text, "hybrid") == 0;
}

void loom_settings_make_exact(loom_setting *root) {
    loom_setting_remove(root, "fidelity");
    loom_setting_remove(root, "hybrid");
}

int64_t loom_seed_of(const loom_setting *root) {
    const loom_setting *seed = loom_setting_find(root, "seed");
    loom_quantity value = {.whole = 1};
    if (seed)
        loom_parse_quantity(seed->text, LOOM_UNIT_COUNT, &value);
    return value.whole;
}

void loom_set_seed(loom_setting *root, int64_t seed) {
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, seed);
    loom_setting_put(root, loom_setting_new(LOOM_VALUE, "seed", text))->bare = true;
}

void loom_gather_warnings(GPtrArray *into, const GPtrArray *warnings) {
    for (guint i = 0; i < warnings->len; i++)
        if (!g_ptr_array_find_with_equal_func(into, warnings->pdata[i], g_str_equal, NULL))
            g_ptr_array_add(into, g_strdup(warnings->pdata[i]));
}

char *loom_reblamed(const char *message, const char *origin) {
    return g_str_has_prefix(message, "--set") ? g_strconcat(origin, message + strlen("--set"), NULL)
                                              : g_strdup(message);
}

void loom_reblame(GError **error, const char *origin) {
    g_autofree char *message = (*error)->message;
    (*error)->message = loom_reblamed(message, origin);
}
