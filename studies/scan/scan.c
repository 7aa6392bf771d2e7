/* This file turns a scan into one run for each size, and checks it against the scenario. */
#include "studies/scan/scan.h"

#include <inttypes.h>
#include <string.h>

/* Fitted, on one A100 host: what one thread takes to launch on each of its GPUs. */
enum { LAUNCH_NS = 3900 };

loom_scan *loom_scan_new(void) {
    loom_scan *scan = g_new0(loom_scan, 1);
    scan->points = g_array_new(FALSE, FALSE, sizeof(loom_scan_point));
    scan->layout = g_array_new(FALSE, FALSE, sizeof(loom_scan_rank));
    scan->gpu_names = g_ptr_array_new();
    return scan;
}

static void free_scan(void *data) {
    loom_scan *scan = data;
    g_array_unref(scan->points);
    g_array_unref(scan->layout);
    g_ptr_array_unref(scan->gpu_names);
    g_free(scan);
}

GPtrArray *loom_scans_new(void) {
    return g_ptr_array_new_with_free_func(free_scan);
}

GPtrArray *loom_scan_assignments(const loom_scan *scan, int64_t size) {
    GPtrArray *all = loom_strings_new();
    g_ptr_array_add(all, g_strdup("workload.kind=collective"));
    g_ptr_array_add(all, g_strdup_printf("workload.size=%" PRId64, size));
    if (scan->op)
        g_ptr_array_add(all, g_strconcat("workload.op=", scan->op, NULL));
    if (scan->ranks) {
        g_ptr_array_add(all, g_strdup_printf("workload.ranks=%" PRId64, scan->ranks));
        g_ptr_array_add(
            all, g_strdup_printf("workload.gpus_per_host=%u", loom_scan_most_on_a_host(scan)));
    }
    if (scan->gpus_in_thread > 1)
        g_ptr_array_add(all, g_strdup_printf("workload.launch_time=%" PRId64 "ns",
                                             scan->gpus_in_thread * LAUNCH_NS));
    return all;
}

static loom_scenario *load(const loom_scan *scan, int64_t size, const loom_source *source,
                           GError **error) {
    g_autoptr(GPtrArray) assignments = loom_scan_assignments(scan, size);
    g_ptr_array_add(assignments, g_strdup("record.flow_table=false"));
    if (scan->gpu)
        g_ptr_array_add(assignments, g_strconcat("server.gpu=", scan->gpu, NULL));
    return loom_source_load(source, assignments, error);
}

static bool match_gpu(loom_scan *scan, const loom_source *source, bool any_gpu, GPtrArray *warnings,
                      GError **error) {
    if (scan->gpu_names->len == 0)
        return true;
    g_autoptr(loom_scenario) scenario = loom_source_load(source, NULL, error);
    if (!scenario)
        return false;
    const loom_setting *given = loom_setting_find(scenario->root, "server.gpu");
    bool is_named = given && g_strcmp0(given->text, "auto") != 0;
    scan->gpu = is_named ? NULL : loom_gpu_type_named(scan->gpu_names->pdata[0]);
    const char *type = is_named ? given->text : scan->gpu ? scan->gpu : "auto";
    const char *other = loom_scan_other_gpu(scan, type);
    if (!other)
        return true;
    const char *own_type = loom_gpu_type_named(other);
    g_autofree char *problem = g_strdup_printf(
        "server.gpu is %s, and the log's GPU is the %s, %s%s", type, other,
        own_type ? "whose type is " : "for which there is no type", own_type ? own_type : "");
    if (!any_gpu)
        return loom_fail(error, LOOM_ERROR_INPUT,
                         "%s: %s: expected a log of the scenario's GPU, or --any-gpu to compare "
                         "them all the same",
                         source->path, problem);
    if (!g_ptr_array_find_with_equal_func(warnings, problem, g_str_equal, NULL))
        g_ptr_array_add(warnings, g_steal_pointer(&problem));
    return true;
}

/* The job as one group shows how many GPUs a host has, which the groups' places need. */
static loom_facts *inspect(loom_scan *scan, const loom_source *source, loom_scenario **scenario,
                           GError **error) {
    int64_t size = loom_scan_point_at(scan, scan->points->len - 1)->size;
    *scenario = load(scan, size, source, error);
    loom_facts *facts = *scenario ? loom_source_inspect(source, *scenario, error) : NULL;
    if (!facts || loom_scan_is_packed(scan))
        return facts;
    scan->gpus_in_host = facts->gpus_in_host;
    loom_facts_free(facts);
    loom_scenario_free(*scenario);
    *scenario = load(scan, size, source, error);
    return *scenario && loom_scan_lay_out(scan, (*scenario)->root, error)
               ? loom_source_inspect(source, *scenario, error)
               : NULL;
}

bool loom_scan_inspect(loom_scan *scan, const loom_source *source, bool any_gpu,
                       GPtrArray *warnings, GError **error) {
    if (!match_gpu(scan, source, any_gpu, warnings, error))
        return false;
    g_autoptr(loom_scenario) scenario = NULL;
    g_autoptr(loom_facts) facts = inspect(scan, source, &scenario, error);
    if (!facts && scenario && scan->ranks) {
        loom_reblame(error, source->path);
        g_prefix_error(error, "the log has %d ranks on %d hosts, and so must the fabric: ",
                       (int)scan->ranks, (int)scan->hosts);
    }
    if (!facts)
        return false;
    for (guint i = scenario->warnings->len; i-- > 0;)
        if (scan->ranks && strstr(scenario->warnings->pdata[i], "gpus_per_host"))
            g_ptr_array_remove_index(scenario->warnings, i);
    loom_gather_warnings(warnings, scenario->warnings);
    scan->op = g_intern_string(
        loom_setting_find(loom_groups_at(loom_setting_find(scenario->root, "workload"), 0), "op")
            ->text);
    scan->machine = facts->machine;
    scan->job_ranks = facts->ranks;
    scan->fidelity = g_intern_string(loom_setting_find(scenario->root, "fidelity")->text);
    return true;
}

loom_setting *loom_scan_settings(const loom_scan *scan, int64_t size, const loom_source *source,
                                 GError **error) {
    g_autoptr(loom_scenario) scenario = load(scan, size, source, error);
    g_autoptr(loom_setting) root = scenario ? loom_settings_for_run(scenario->root) : NULL;
    return root && loom_scan_lay_out(scan, root, error) ? g_steal_pointer(&root) : NULL;
}

static char *add_run(const loom_scan *scan, int64_t size, const loom_source *source,
                     loom_store *store, GError **error) {
    g_autoptr(loom_setting) root = loom_scan_settings(scan, size, source, error);
    return root ? loom_store_add(store, root, error) : NULL;
}

bool loom_scans_run(const GPtrArray *scans, const loom_source *source, loom_store *store,
                    const loom_launcher *launcher, GError **error) {
    g_autoptr(GPtrArray) ids = loom_strings_new();
    g_autoptr(GPtrArray) points = g_ptr_array_new();
    for (guint i = 0; i < scans->len; i++) {
        loom_scan *scan = scans->pdata[i];

        for (guint j = scan->points->len; j-- > 0;) { /* the longest first */
            char *id = add_run(scan, loom_scan_point_at(scan, j)->size, source, store, error);
            if (!id)
                return false;
            g_ptr_array_add(ids, id);
            g_ptr_array_add(points, loom_scan_point_at(scan, j));
        }
    }
    g_autoptr(GPtrArray) wanted = loom_store_review(store, ids, launcher->time_limit);
    if (!loom_store_run(store, wanted, launcher, error))
        return false;
    for (guint i = 0; i < ids->len; i++)
        ((loom_scan_point *)points->pdata[i])->note = loom_store_note(store, ids->pdata[i]);
    return true;
}
