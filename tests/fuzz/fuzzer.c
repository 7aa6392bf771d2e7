/* libFuzzer's entry. It runs in a copy of the folder of samples/ that LOOMSIM_READER names, and
 * each input replaces the file that LOOMSIM_FUZZED names. The case is then set up as for a run. See
 * fuzz.sh. */
#include "analysis/diagnosis/diagnosis.h"
#include "analysis/diagnosis/snapshots/snapshots.h"
#include "runtime/fabric_tables.h"
#include "runtime/simulation.h"
#include "scenario/formats/file.h"
#include "studies/scan/scan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data,
                           size_t size); /* NOLINT(readability-identifier-naming) */

static void set_up(const char *path, GError **error) {
    static loom_catalog *catalog;
    static loom_schema *schema;
    if (!catalog)
        schema = loom_full_schema(catalog = loom_catalog_new());
    g_autofree char *text = loom_read_text("case.cfg", error);
    g_autoptr(loom_scenario) scenario =
        text ? loom_scenario_load(schema, text, "case.cfg", NULL, error) : NULL;
    if (!scenario)
        return;
    /* The check takes half the time, and is the same each time unless the input gives settings. */
    bool gives_settings = g_str_equal(path, "case.cfg") ||
                          g_regex_match_simple("sonic|connectx|nvue|eos|junos", text, 0, 0);
    scenario->schema = schema;
    if (gives_settings && !loom_scenario_check(scenario, schema, error))
        return;
    loom_simulation *simulation =
        loom_simulation_new(scenario, catalog, (loom_run_options){.threads = 1}, error);
    if (simulation)
        loom_simulation_free(simulation);
    else if (!*error)
        g_error("refused without a message");
}

static void diagnose(const char *path, GError **error) {
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_auto(loom_fabric_tables) fabric = {0};
    if (!loom_fabric_tables_read(&fabric, "case.cfg", NULL, warnings, error))
        abort();
    g_autoptr(loom_observations) seen = loom_observe_counters(
        fabric.layout, fabric.links, (loom_snapshot_pair){.before = "before.txt", .after = path},
        warnings, error);
    loom_diagnosis *diagnosis = seen ? loom_diagnose_observations(seen, error) : NULL;
    g_clear_pointer(&diagnosis, loom_diagnosis_free);
}

int LLVMFuzzerTestOneInput(const uint8_t *data,
                           size_t size) { /* NOLINT(readability-identifier-naming) */
    const char *path = g_getenv("LOOMSIM_FUZZED");
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        abort();
    g_autoptr(GError) error = NULL;
    bool is_nccl = g_str_has_prefix(g_getenv("LOOMSIM_READER"), "nccl_");
    g_autoptr(GPtrArray) scans = is_nccl ? loom_read_nccl_log(path, NULL, &error) : NULL;
    if (g_file_test("before.txt", G_FILE_TEST_EXISTS))
        diagnose(path, &error);
    else if (!scans && !error)
        set_up(path, &error);
    return 0;
}
