/* This file checks that a study will replace only files that loomsim wrote. The ledger,
 * runs/written.hashes, has the hash of each file that a search left in its folder. */
#include "studies/folder.h"

#include "analysis/results/output.h"
#include "studies/fingerprint.h"

#include <glib/gstdio.h>

static bool is_written_by(const char *kind, const char *name) {
    static const char *const patterns[][2] = {
        {"sweep", "^(sweep\\.json|(results|summary|finalists)\\.csv|slurm)$"},
        {"audit", "^audit\\.json$"},
        {"tune", LOOM_TUNE_FILES}};
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        if (g_str_equal(kind, patterns[i][0]))
            return g_regex_match_simple(patterns[i][1], name, G_REGEX_RAW, 0);
    return false;
}

static char *ledger_of(const char *folder) {
    return g_build_filename(folder, "runs", "written.hashes", NULL);
}

/* A folder has no ledger if its study was killed, or if release 0.1.0 wrote it. */
static bool is_ours(const char *path, const char *name, const json_t *ledger, bool is_owner) {
    if (g_str_has_suffix(name, ".csv"))
        return loom_check_output(path, LOOM_OUTPUT_STUDY_TABLE, NULL);
    if (!ledger)
        return is_owner;
    g_autofree char *hash = loom_hash_input(path);
    return g_str_equal(hash, loom_json_text_at(ledger, name));
}

bool loom_folder_check(const char *folder, const char *kind, bool is_owner, GError **error) {
    g_autofree char *ledger_path = ledger_of(folder);
    g_autoptr(json_t) ledger = json_load_file(ledger_path, 0, NULL);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (!is_written_by(kind, name))
            continue;
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (!loom_check_not_input(path, error))
            return false;
        if (!is_ours(path, name, ledger, is_owner))
            return loom_fail(error, LOOM_ERROR_INPUT,
                             "%s holds a %s that loomsim did not write, or that was edited since: "
                             "move it, or choose another folder",
                             folder, name);
    }
    return true;
}

void loom_folder_open(const char *folder) {
    g_autofree char *path = ledger_of(folder);
    g_unlink(path);
}

void loom_folder_close(const char *folder, const char *kind) {
    if (!g_str_equal(kind, "tune"))
        return;
    g_autoptr(json_t) ledger = json_object();
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autofree char *hash = is_written_by(kind, name) ? loom_hash_input(path) : NULL;
        if (hash)
            json_object_set_new(ledger, name, json_string(hash));
    }
    g_autofree char *path = ledger_of(folder);
    json_dump_file(ledger, path, 0);
}
