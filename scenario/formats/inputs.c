/* Keeps the log of input files. */
#include "scenario/formats/inputs.h"

#include <glib/gstdio.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef __APPLE__
#define st_ctim st_ctimespec
#endif

typedef struct {
    char *stamp;     /* when it was first noted */
    char *real_path; /* which a change of the process's folder does not affect; or NULL */
    bool was_read;
    unsigned long checksum; /* of the latest reading */
} input;

struct loom_input_log {
    GMutex lock;
    GHashTable *by_path;  /* of input */
    const char *unsteady; /* interned; see loom_unsteady_input */
};

static loom_input_log *process_log;
static _Thread_local loom_input_log *thread_log;

static void free_input(void *own) {
    g_free(((input *)own)->stamp);
    g_free(((input *)own)->real_path);
    g_free(own);
}

loom_input_log *loom_input_log_new(void) {
    loom_input_log *log = g_new0(loom_input_log, 1);
    g_mutex_init(&log->lock);
    log->by_path = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_input);
    return log;
}

void loom_input_log_free(loom_input_log *log) {
    g_mutex_clear(&log->lock);
    g_hash_table_unref(log->by_path);
    g_free(log);
}

void loom_input_log_use(loom_input_log *log) {
    thread_log = log;
}

void loom_log_inputs_of_process(void) {
    process_log = loom_input_log_new();
}

static loom_input_log *current_log(void) {
    return process_log ? process_log : thread_log;
}

/* The same for all of a file's names and links. NULL if it is no regular file. */
static char *identity_of(const char *path, GStatBuf *status) {
    return g_stat(path, status) == 0 && S_ISREG(status->st_mode)
               ? g_strdup_printf("%ju:%ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino)
               : NULL;
}

char *loom_file_stamp(const char *path) {
    GStatBuf status;
    g_autofree char *identity = identity_of(path, &status);
    return identity ? g_strdup_printf("%s %jd %jd.%ld", identity, (intmax_t)status.st_size,
                                      (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec)
                    : g_strdup("");
}

void loom_note_input(const char *path) {
    loom_input_log *log = current_log();
    if (!log)
        return;
    g_mutex_lock(&log->lock);
    if (!g_hash_table_contains(log->by_path, path)) {
        input *own = g_new0(input, 1);
        own->stamp = loom_file_stamp(path);
        own->real_path = realpath(path, NULL);
        g_hash_table_insert(log->by_path, g_strdup(path), own);
    }
    g_mutex_unlock(&log->lock);
}

void loom_note_named_inputs(const loom_setting *root) {
    if (root->text && g_path_is_absolute(root->text))
        loom_note_input(root->text);
    for (guint i = 0; i < root->children->len; i++)
        loom_note_named_inputs(loom_setting_at(root, i));
}

void loom_note_checksum(const char *path, unsigned long checksum) {
    loom_input_log *log = current_log();
    if (!log)
        return;
    g_mutex_lock(&log->lock);
    input *own = g_hash_table_lookup(log->by_path, path);
    if (own->was_read && own->checksum != checksum && *own->stamp)
        log->unsteady = g_intern_string(path);
    own->was_read = true;
    own->checksum = checksum;
    g_mutex_unlock(&log->lock);
}

static gboolean has_identity(void *path, void *own, void *identity) {
    const char *real_path = ((const input *)own)->real_path;
    g_autofree char *found = identity_of(real_path ? real_path : path, &(GStatBuf){0});
    return g_strcmp0(found, identity) == 0;
}

bool loom_is_input(const char *path) {
    g_autofree char *identity = identity_of(path, &(GStatBuf){0});
    loom_input_log *log = current_log();
    return identity && log && g_hash_table_find(log->by_path, has_identity, identity);
}

const char *loom_unsteady_input(void) {
    loom_input_log *log = current_log();
    return log ? log->unsteady : NULL;
}

static void list_input(void *path, void *own, void *list) {
    g_array_append_vals(list, &(loom_noted_input){path, ((input *)own)->stamp}, 1);
}

GArray *loom_noted_inputs(void) {
    GArray *list = g_array_new(FALSE, FALSE, sizeof(loom_noted_input));
    loom_input_log *log = current_log();
    if (log)
        g_hash_table_foreach(log->by_path, list_input, list);
    return list;
}
