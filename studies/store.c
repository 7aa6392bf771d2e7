/* The store keeps a study's runs in its folder. A run's id is the fingerprint of its settings, its
 * input files and the build of loomsim. Its note is a small JSON file that says how it ended. To
 * claim a folder is to lock it for writing.
 *
 * A run counts as done only if it has a note, and its result has the size that the note gives. The
 * note is written last, and only if the run's inputs did not change meanwhile. A run that is done
 * is never repeated or overwritten, unless it crashed or now has a longer time limit. Runs that the
 * current study does not name are left alone. */
#include "studies/store.h"

#include "analysis/chance.h"
#include "analysis/results/draft.h"
#include "analysis/summary/metrics.h"
#include "scenario/syntax.h"
#include "studies/fingerprint.h"
#include "studies/folder.h"
#include "studies/source.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { MOST_THREADS = 16, MOST_MESSAGE_LENGTH = 1000, MOST_TRIES = 3 };

loom_store *loom_store_open(const char *folder) {
    loom_store *store = g_new(loom_store, 1);
    *store = (loom_store){.folder = g_strdup(folder),
                          .runs = g_build_filename(folder, "runs", NULL),
                          .inputs = json_object(),
                          .notes = json_object(),
                          .lock = -1,
                          .monitor = loom_input_monitor_new()};
    return store;
}

static bool lock(loom_store *store, bool shared, GError **error) {
    g_autofree char *path = g_build_filename(store->runs, "lock", NULL);
    if (g_mkdir_with_parents(store->runs, 0777) != 0 ||
        (store->lock = g_open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666)) < 0)
        return loom_fail_to_write(error, store->folder);
    /* Some cluster file systems have no locks, and must do without. */
    return flock(store->lock, shared ? LOCK_SH : LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           loom_fail(error, LOOM_ERROR_ENVIRONMENT, "another loomsim is working in %s",
                     store->folder);
}

static bool check_owner(const loom_store *store, const char *kind, GError **error) {
    const char *owner = loom_study_kind(store->folder);
    if (owner && strcmp(owner, kind) != 0)
        return loom_fail(error, LOOM_ERROR_INPUT,
                         "-o %s holds `loomsim %s`: expected another folder", store->folder, owner);
    g_autoptr(json_t) readable = owner ? loom_study_read(store->folder, kind, error) : NULL;
    return (!owner || readable) && loom_folder_check(store->folder, kind, owner != NULL, error);
}

loom_store *loom_store_claim(const char *folder, const char *kind, bool shared, GError **error) {
    g_autoptr(loom_store) store = loom_store_open(folder);
    if (!check_owner(store, kind, error) || !lock(store, shared, error))
        return NULL;
    store->kind = kind;
    loom_folder_open(folder);
    g_autofree char *any_run = g_build_filename(store->runs, "lock", NULL);
    loom_clear_drafts_beside(any_run);
    return g_steal_pointer(&store);
}

void loom_store_free(loom_store *store) {
    if (store->kind)
        loom_folder_close(store->folder, store->kind);
    loom_input_monitor_free(store->monitor);
    if (store->lock >= 0)
        close(store->lock);
    json_decref(store->inputs);
    json_decref(store->notes);
    g_free(store->folder);
    g_free(store->runs);
    g_free(store);
}

json_t *loom_study_new(const char *kind) {
    return json_pack("{si ss ss ss}", "format_version", LOOM_STUDY_VERSION, "kind", kind,
                     "loomsim_version", LOOM_VERSION, "loomsim_build", loom_build_id());
}

json_t *loom_study_read(const char *folder, const char *kind, GError **error) {
    g_autofree char *path = g_strdup_printf("%s/%s.json", folder, kind);
    g_autofree char *text = NULL; /* not read as an input, since the study writes it again */
    if (!g_file_get_contents(path, &text, NULL, NULL)) {
        g_set_error(error, LOOM_ERROR, LOOM_ERROR_INPUT, "cannot read %s: %s", path,
                    g_strerror(errno));
        return NULL;
    }
    g_autoptr(json_t) study = loom_parse_json(text, path, error);
    if (!study)
        return NULL;
    double version = loom_json_number_at(study, "format_version");
    if (version <= LOOM_STUDY_VERSION && strcmp(loom_json_text_at(study, "kind"), kind) == 0)
        return g_steal_pointer(&study);
    g_set_error(error, LOOM_ERROR, LOOM_ERROR_INPUT, "%s %s", path,
                version > LOOM_STUDY_VERSION ? "is from a later release: use a newer loomsim"
                                             : "was not written by loomsim");
    return NULL;
}

bool loom_study_is_of_this_build(const json_t *study) {
    return g_str_equal(loom_json_text_at(study, "loomsim_build"), loom_build_id());
}

const char *loom_study_kind(const char *folder) {
    static const char *const kinds[] = {"sweep", "audit", "tune"};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_autofree char *path = g_strdup_printf("%s/%s.json", folder, kinds[i]);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return kinds[i];
    }
    return NULL;
}

char *loom_store_path(const loom_store *store, const char *name) {
    return g_build_filename(store->folder, name, NULL);
}

static char *path_of(const loom_store *store, const char *id, const char *ending) {
    return g_strconcat(store->runs, "/", id, ending, NULL);
}

char *loom_store_result_path(const loom_store *store, const char *id) {
    return path_of(store, id, ".h5");
}

/* Without waiting for the disk: a file that a power cut leaves empty is only made again. */
static bool write_small(const char *path, const char *text, GError **error) {
    g_autoptr(GError) problem = NULL;
    return g_file_set_contents_full(
               path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING,
               0666, &problem) ||
           loom_fail(error, LOOM_ERROR_ENVIRONMENT, "cannot write %s: %s", path, problem->message);
}

char *loom_store_add(loom_store *store, const loom_setting *root, GError **error) {
    g_autoptr(loom_setting) own = loom_settings_for_run(root);
    g_autofree char *id = loom_fingerprint(own, store->inputs);
    g_autofree char *path = path_of(store, id, ".cfg");
    g_autofree char *text = loom_write_all_settings(own);
    g_autofree char *saved = NULL;
    g_file_get_contents(path, &saved, NULL, NULL);
    return g_strcmp0(saved, text) == 0 || write_small(path, text, error) ? g_steal_pointer(&id)
                                                                         : NULL;
}

static json_int_t result_size(const loom_store *store, const char *id) {
    g_autofree char *path = loom_store_result_path(store, id);
    GStatBuf status;
    return g_stat(path, &status) == 0 ? status.st_size : -1;
}

const json_t *loom_store_note(loom_store *store, const char *id) {
    if (json_object_get(store->notes, id))
        return json_object_get(store->notes, id);
    g_autofree char *path = path_of(store, id, ".json");
    g_autoptr(json_t) note = json_load_file(path, 0, NULL);
    const json_t *size = json_object_get(note, "file_bytes");
    if (!*loom_json_text_at(note, "status") ||
        (size && json_integer_value(size) != result_size(store, id)) ||
        (store->kind &&
         loom_input_monitor_changed(store->monitor, json_object_get(note, "unnamed_inputs"))))
        return NULL;
    json_object_set(store->notes, id, note);
    return json_object_get(store->notes, id);
}

const char *loom_note_status(const json_t *note) {
    return note ? loom_json_text_at(note, "status") : "pending";
}

bool loom_note_is_sound(const json_t *note) {
    const char *status = loom_note_status(note);
    return strcmp(status, "completed") == 0 || strcmp(status, "stopped") == 0;
}

bool loom_note_is_hybrid(const json_t *note) {
    return g_str_equal(loom_json_text_at(note, "fidelity"), "hybrid");
}

double loom_note_metric(const json_t *note, const char *name) {
    return loom_json_number_at(json_object_get(note, "metrics"), name);
}

static json_t *peek_at_summary(const loom_store *store, const char *id) {
    g_autofree char *path = loom_store_result_path(store, id);
    g_autofree char *text = loom_peek_at(path, "summary");
    return text ? json_loads(text, 0, NULL) : NULL;
}

static bool finds_chance(const loom_store *store, const char *id, const json_t *summary) {
    g_autofree char *path = loom_store_result_path(store, id);
    g_autofree char *text = loom_peek_at(path, "scenario");
    g_autoptr(loom_setting) settings = text ? loom_parse_settings(text, path, ".", NULL) : NULL;
    return !settings || loom_chance_plays_part(summary, settings);
}

/* A note of release 0.1.0 does not say, so the answer then comes from the result. */
bool loom_store_has_chance(loom_store *store, const char *id) {
    const json_t *noted = json_object_get(loom_store_note(store, id), "chance");
    g_autoptr(json_t) summary = noted ? NULL : peek_at_summary(store, id);
    return noted ? json_is_true(noted) : finds_chance(store, id, summary);
}

static bool is_final(const json_t *note, loom_time time_limit) {
    const char *status = loom_note_status(note);
    if (strcmp(status, "timed_out") == 0)
        return time_limit && loom_json_number_at(note, "time_limit_s") >= loom_seconds(time_limit);
    return note && strcmp(status, "crashed") != 0;
}

GPtrArray *loom_store_review(loom_store *store, const GPtrArray *ids, loom_time time_limit) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *wanted = g_ptr_array_new();
    for (guint i = 0; i < ids->len; i++) {
        char *id = ids->pdata[i];
        if (!g_hash_table_add(seen, id) || is_final(loom_store_note(store, id), time_limit))
            continue;
        g_autofree char *path = path_of(store, id, ".json");
        g_unlink(path);
        json_object_del(store->notes, id);
        g_ptr_array_add(wanted, id);
    }
    return wanted;
}

/* Removes what killed runs leave: drafts and partial results. It spares those of other runs, which
 * another shard may be writing. */
static void remove_leftovers(loom_store *store, const GPtrArray *ids) {
    g_autoptr(GHashTable) own = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < ids->len; i++)
        if (!json_object_get(json_object_get(store->notes, ids->pdata[i]), "file_bytes"))
            g_hash_table_add(own, ids->pdata[i]);
    g_autoptr(GDir) listing = g_hash_table_size(own) ? g_dir_open(store->runs, 0, NULL) : NULL;
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *id = g_strndup(name, LOOM_FINGERPRINT_LENGTH);
        g_autofree char *path = g_build_filename(store->runs, name, NULL);
        if (!g_hash_table_contains(own, id) || !strstr(name, ".h5"))
            continue;
        if (strstr(name, ".part-"))
            loom_remove_if_abandoned(path);
        else
            g_unlink(path);
    }
}

/* Joins a child's messages on one line, without the names and line numbers of a scenario file that
 * the user never saw. Warnings of idle settings are left out, as a study gives those once. */
static json_t *message_of(const loom_child *child, const char *lead) {
    g_autoptr(GRegex) opening = g_regex_new(
        "^\\s*(loomsim: )?(warning: )?([0-9a-f]{16}\\.cfg(:\\d+)?: )?", G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) lines = g_strsplit(child->messages->str, "\n", 0);
    g_autoptr(GString) message = g_string_new(lead);
    for (char **line = lines; *line && message->len < MOST_MESSAGE_LENGTH; line++) {
        g_autofree char *rest = g_regex_replace_literal(opening, *line, -1, 0, "", 0, NULL);
        bool goes_on = message->len == 0 || g_str_has_suffix(message->str, ":");
        if (*rest && !strstr(rest, "has no effect"))
            g_string_append_printf(message, "%s%s", goes_on ? " " : "; ", rest);
    }
    return loom_json_text(g_strchug(message->str));
}

static json_t *note_result(const loom_store *store, const char *id, const loom_child *child) {
    g_autoptr(json_t) summary = peek_at_summary(store, id);
    if (!summary)
        return NULL;
    const json_t *job = json_array_get(json_object_get(summary, "jobs"), 0);
    return json_pack("{ss ss ss so ss so sI sO? sb so}", "status",
                     loom_json_text_at(summary, "status"), "fidelity",
                     loom_json_text_at(summary, "fidelity"), "workload",
                     loom_json_text_at(job, "kind"), "message", message_of(child, ""), "digest",
                     loom_json_text_at(summary, "digest"), "wall_time_s",
                     loom_json_number(loom_json_number_at(summary, "wall_time_s")), "file_bytes",
                     result_size(store, id), "nic", json_object_get(summary, "nic"), "chance",
                     finds_chance(store, id, summary), "metrics", loom_metrics_of(summary));
}

static json_t *note_failure(const loom_child *child, loom_time time_limit) {
    if (child->timed_out) {
        g_autofree char *lead = g_strdup_printf("killed at its --time-limit of %s",
                                                loom_show_time((double)time_limit).text);
        return json_pack("{ss so sf}", "status", "timed_out", "message", message_of(child, lead),
                         "time_limit_s", loom_seconds(time_limit));
    }
    if (child->status == LOOM_ERROR_INPUT)
        return json_pack("{ss so}", "status", "invalid", "message", message_of(child, ""));
    int signal = child->status - LOOM_SIGNAL_EXIT_BASE;
    g_autofree char *lead = signal > 0
                                ? g_strdup_printf("signal %d, %s%s", signal, g_strsignal(signal),
                                                  signal == SIGKILL ? ": out of memory?" : "")
                                : g_strdup_printf("exit status %d", child->status);
    return json_pack("{ss so}", "status", "crashed", "message", message_of(child, lead));
}

typedef struct {
    loom_store *store;
    const GPtrArray *ids; /* of the runs, in the order of `children` */
    const GArray *children;
    const loom_launcher *launcher;
    GPtrArray *again; /* ids to run again, as their files were touched; NULL on the last try */
} run_attempt;

static loom_input_check check_inputs(const run_attempt *self, const char *id, json_t *unnamed) {
    g_autofree char *path = path_of(self->store, id, ".h5" LOOM_INPUT_LIST);
    g_autoptr(json_t) listed = json_load_file(path, 0, NULL);
    g_unlink(path);
    return loom_input_monitor_check_run(self->store->monitor, self->launcher->program,
                                        self->store->inputs, listed, unnamed);
}

static bool write_note(void *context, guint index, GError **error) {
    const run_attempt *self = context;
    char *id = self->ids->pdata[index];
    g_autoptr(json_t) unnamed = json_object();
    loom_input_check found = check_inputs(self, id, unnamed);
    if (found.state == LOOM_INPUT_TOUCHED && self->again) {
        g_ptr_array_add(self->again, id);
        return true;
    }
    if (found.state != LOOM_INPUTS_UNCHANGED)
        return loom_fail(error, LOOM_ERROR_INPUT,
                         "%s has changed while the runs were using it, so those under way are not "
                         "kept: start again from the scenario",
                         found.path);
    const loom_child *child = &g_array_index(self->children, loom_child, index);
    g_autoptr(json_t) note = child->status == 0 || child->status == LOOM_ERROR_JOB
                                 ? note_result(self->store, id, child)
                                 : NULL;
    if (!note)
        note = note_failure(child, self->launcher->time_limit);
    if (json_object_size(unnamed))
        json_object_set(note, "unnamed_inputs", unnamed);
    g_autofree char *path = path_of(self->store, id, ".json");
    g_autofree char *text = loom_json_dump(note);
    json_object_set(self->store->notes, id, note);
    self->store->runs_done++;
    return write_small(path, text, error);
}

static bool run_up_to(guint tries, loom_store *store, const GPtrArray *ids,
                      const loom_launcher *launcher, GError **error) {
    g_autoptr(GArray) children = loom_batch_of_children();
    loom_shown threads = loom_show_count(CLAMP(launcher->jobs / MAX(ids->len, 1), 1, MOST_THREADS));
    for (guint i = 0; i < ids->len; i++) {
        g_autofree char *scenario = g_strconcat(ids->pdata[i], ".cfg", NULL);
        g_autofree char *result = g_strconcat(ids->pdata[i], ".h5", NULL);
        const char *command[] = {launcher->program, "run",        scenario,     "-o", result,
                                 "--threads",       threads.text, "--in-study", NULL};
        loom_child child = {.arguments = g_strdupv((char **)command), .folder = store->runs};
        g_array_append_val(children, child);
    }
    g_autoptr(GPtrArray) again = g_ptr_array_new();
    run_attempt work = {store, ids, children, launcher, tries > 1 ? again : NULL};
    remove_leftovers(store, ids);
    bool sound = loom_run_children(children, launcher, write_note, &work, error);
    remove_leftovers(store, ids);
    return sound && (again->len == 0 || run_up_to(tries - 1, store, again, launcher, error));
}

bool loom_store_run(loom_store *store, const GPtrArray *ids, const loom_launcher *launcher,
                    GError **error) {
    return run_up_to(MOST_TRIES, store, ids, launcher, error);
}
