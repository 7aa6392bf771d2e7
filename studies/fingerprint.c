#include "studies/fingerprint.h"

#include <string.h>

#define TRACE_FILE "\\.et(\\.gz)?$|^comm_group\\.json$"
#define TRACE_IN_FOLDER "(?i)\\.(et|json)(\\.gz)?$"

static void add_text(GChecksum *sum, const char *text) {
    g_checksum_update(sum, (const guchar *)text, (gssize)strlen(text) + 1);
}

static char *finish(GChecksum *sum) {
    return g_strndup(g_checksum_get_string(sum), LOOM_FINGERPRINT_LENGTH);
}

static void add_file(GChecksum *sum, const char *path) {
    g_autoptr(GMappedFile) file =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    add_text(sum, file ? "file" : "none");
    if (file && g_mapped_file_get_length(file) > 0)
        g_checksum_update(sum, (const guchar *)g_mapped_file_get_contents(file),
                          (gssize)g_mapped_file_get_length(file));
}

static void add_traces(GChecksum *sum, const char *folder, const char *pattern) {
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    GList *names = NULL;
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (g_regex_match_simple(pattern, name, G_REGEX_RAW, 0))
            names = g_list_prepend(names, g_strdup(name));
    names = g_list_sort(names, (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next) {
        g_autofree char *path = g_build_filename(folder, name->data, NULL);
        add_text(sum, name->data);
        add_file(sum, path);
    }
    g_list_free_full(names, g_free);
}

/* A trace is named by its folder, by one of its files, or by the start of their names. */
static char *hash_input(const char *path) {
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    add_text(sum, name);
    add_file(sum, path);
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        add_traces(sum, path, TRACE_IN_FOLDER);
    else if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
             g_regex_match_simple(TRACE_FILE, name, G_REGEX_RAW, 0))
        add_traces(sum, folder, TRACE_FILE);
    return finish(sum);
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const loom_setting *const *)a)->name, (*(const loom_setting *const *)b)->name);
}

static void add_setting(GChecksum *sum, const loom_setting *setting, json_t *inputs) {
    if (setting->is_path && !json_object_get(inputs, setting->text)) {
        g_autofree char *hash = hash_input(setting->text);
        json_object_set_new(inputs, setting->text, json_string(hash));
    }
    add_text(sum, setting->name ? setting->name : "");
    if (setting->form == LOOM_VALUE) {
        add_text(sum, setting->is_path ? loom_json_text_at(inputs, setting->text) : setting->text);
        return;
    }
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    g_ptr_array_extend(members, setting->children, NULL, NULL);
    if (setting->form == LOOM_GROUP)
        g_ptr_array_sort(members, compare_names);
    add_text(sum, "\n(");
    for (guint i = 0; i < members->len; i++)
        add_setting(sum, members->pdata[i], inputs);
    add_text(sum, "\n)");
}

char *loom_fingerprint(const loom_setting *root, json_t *inputs) {
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    add_text(sum, LOOM_VERSION);
    add_setting(sum, root, inputs);
    return finish(sum);
}

bool loom_is_fingerprint(const char *text) {
    return strspn(text, "0123456789abcdef") == LOOM_FINGERPRINT_LENGTH &&
           !text[LOOM_FINGERPRINT_LENGTH];
}

const char *loom_changed_input(json_t *inputs) {
    const char *path;
    json_t *known;
    json_object_foreach (inputs, path, known) {
        g_autofree char *hash = hash_input(path);
        if (g_strcmp0(hash, json_string_value(known)) != 0)
            return path;
    }
    return NULL;
}
