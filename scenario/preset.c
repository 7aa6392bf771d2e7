/* Loads the presets that a scenario names, and those that they name, and lays each over the
 * last. */
#include "scenario/preset.h"

#include "scenario/equipment/imports.h"
#include "scenario/formats/file.h"
#include "scenario/syntax.h"

#include <gio/gio.h>
#include <string.h>

#define RESOURCES "/loomsim/presets/"

enum { MOST_NESTING = 8, MOST_PRESETS = 256 };

typedef struct {
    const char *const *preset; /* names or paths, ending with NULL */
} preset_config;

#define LOOM_CONFIG preset_config
const loom_param loom_preset_params[] = {
    {LOOM_KEY(preset), .type = LOOM_PARAM_TEXTS, .fallback = "",
     .help = "Scenario fragments to start from: built-in names or paths. Later ones win."},
    {0}};

GPtrArray *loom_preset_names(void) {
    g_auto(GStrv) files = g_resources_enumerate_children(RESOURCES, 0, NULL);
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (char **file = files; file && *file; file++)
        g_ptr_array_add(names, g_strndup(*file, strcspn(*file, ".")));
    loom_sort_strings(names);
    return names;
}

char *loom_preset_text(const char *name) {
    g_autofree char *lower = g_ascii_strdown(name, -1);
    g_autofree char *path = g_strconcat(RESOURCES, lower, ".cfg", NULL);
    g_autoptr(GBytes) bytes = g_resources_lookup_data(path, 0, NULL);
    return bytes ? g_strdup(g_bytes_get_data(bytes, NULL)) : NULL;
}

/* Marks settings so that going unused draws no warning: a built-in preset holds settings for
 * whichever algorithm is then chosen. */
static loom_setting *hush(loom_setting *setting) {
    for (guint i = 0; i < setting->children->len; i++)
        hush(loom_setting_at(setting, i));
    setting->quiet = true;
    return setting;
}

static loom_setting *load(const loom_setting *named_by, const char *name, GError **error) {
    g_autofree char *text = loom_preset_text(name);
    if (text) {
        g_autofree char *lower = g_ascii_strdown(name, -1);
        g_autofree char *source = g_strconcat("preset ", lower, NULL);
        return hush(loom_parse_settings(text, source, ".", error));
    }
    g_autofree char *path =
        g_path_is_absolute(name) ? g_strdup(name) : g_build_filename(named_by->folder, name, NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
        g_autoptr(GPtrArray) names = loom_preset_names();
        g_autofree char *hint = loom_hint(name, names);
        (void)loom_refuse(
            error, named_by,
            "\"%s\" is no built-in preset and there is no file %s%s See `loomsim params preset`.",
            name, path, hint);
        return NULL;
    }
    g_autofree char *folder = g_path_get_dirname(path);
    text = loom_read_text(path, error);
    return text ? loom_parse_settings(text, path, folder, error) : NULL;
}

static bool is_of_transport(const loom_setting *setting) {
    static const char *const sources[] = {"preset roce", "preset infiniband",
                                          "preset ultra-ethernet", "preset mrc", NULL};
    return setting->source && g_strv_contains(sources, setting->source);
}

/* A fabric has one transport, so a later one's preset takes the place of an earlier one's. */
static void forget_transport(loom_setting *group) {
    for (guint i = group->children->len; i-- > 0;) {
        loom_setting *own = loom_setting_at(group, i);
        if (own->form == LOOM_GROUP)
            forget_transport(own);
        if (is_of_transport(own) && (own->form != LOOM_GROUP || own->children->len == 0))
            g_ptr_array_remove_index(group->children, i);
    }
}

/* Takes ownership of `fragment`. */
static bool lay_over(loom_setting *base, loom_setting *fragment, int depth, int *loaded,
                     GPtrArray *warnings, GError **error) {
    g_autoptr(loom_setting) own = fragment;
    preset_config config = {0};
    if (!own || !loom_read(own, loom_preset_params, &config, error) ||
        !loom_imports_expand(own, false, warnings, error))
        return false;
    if (is_of_transport(own))
        forget_transport(base);
    loom_setting *list = loom_setting_find(own, "preset");
    for (const char *const *name = config.preset; name && *name; name++) {
        if (depth == MOST_NESTING || ++*loaded > MOST_PRESETS)
            return loom_refuse(
                error, list,
                "too many presets: expected at most %d, and %d deep; does \"%s\" name itself?",
                MOST_PRESETS, MOST_NESTING, *name);
        if (!lay_over(base, load(list, *name, error), depth + 1, loaded, warnings, error))
            return false;
    }
    g_ptr_array_remove(own->children, list);
    loom_imports_yield(base, own, NULL);
    loom_setting_merge(base, g_steal_pointer(&own));
    return true;
}

loom_setting *loom_apply_presets(loom_setting *file, GPtrArray *warnings, GError **error) {
    g_autoptr(loom_setting) root = loom_setting_new(LOOM_GROUP, NULL, NULL);
    int loaded = 0;
    return lay_over(root, file, 0, &loaded, warnings, error) ? g_steal_pointer(&root) : NULL;
}
