/* This file writes the best settings of a search for the user to take away: as a scenario, a
 * fragment, and files for switches and NICs. */
#include "analysis/results/draft.h"
#include "scenario/syntax.h"
#include "studies/folder.h"
#include "studies/tune/handover/equipment.h"
#include "studies/tune/tune.h"

#include <glib/gstdio.h>
#include <string.h>

/* An empty text removes the file: one from an earlier search must not pass for this one's. */
static bool keep(const loom_store *store, const char *name, const char *text, GError **error) {
    g_autofree char *path = loom_store_path(store, name);
    if (!*text)
        g_unlink(path);
    return !*text || loom_write_text(path, text, error);
}

/* Leaves out what would draw a warning: a switch's values that every tier now overrides, and the
 * idle ones of a built-in preset. */
static void prune(loom_setting *group, const loom_setting *inspected, bool is_switch) {
    for (guint i = group->children->len; i-- > 0;) {
        loom_setting *member = loom_setting_at(group, i);
        const loom_setting *twin = loom_setting_find(inspected, member->name);
        if (twin && member->form == LOOM_GROUP)
            prune(member, twin, is_switch || strcmp(member->name, "switch") == 0);
        if (twin && (member->form == LOOM_GROUP ? member->children->len == 0 && is_switch
                                                : !twin->used && (is_switch || twin->quiet)))
            g_ptr_array_remove_index(group->children, i);
    }
}

static char *key_in(const char *assignment) {
    return g_strndup(assignment, strcspn(assignment, "="));
}

/* Sets `applies` for each of the best's values that has an effect in this scenario. */
static bool write_scenario(const loom_tuner *tuner, guint index, bool *applies, GError **error) {
    const loom_source *source = tuner->request.sources->pdata[index];
    g_autoptr(loom_scenario) scenario = loom_source_load(source, tuner->best->assignments, error);
    g_autoptr(loom_setting) whole = scenario ? loom_setting_copy(scenario->root) : NULL;
    g_autoptr(loom_facts) facts = scenario ? loom_source_inspect(source, scenario, NULL) : NULL;
    if (!scenario)
        return false;
    if (facts)
        prune(whole, scenario->root, false);
    for (guint i = 0; i < tuner->best->assignments->len; i++) {
        g_autofree char *key = key_in(tuner->best->assignments->pdata[i]);
        const loom_setting *own = loom_setting_find(scenario->root, key);
        applies[i] |= !own || own->used || own->form == LOOM_GROUP;
    }
    if (tuner->request.confirms_exactly)
        loom_settings_make_exact(whole);
    g_autofree char *text = loom_write_all_settings(whole);
    g_autofree char *name =
        index ? g_strdup_printf("tuned-%u.cfg", index + 1) : g_strdup("tuned.cfg");
    return keep(tuner->store, name, text, error);
}

void loom_show_notes(const loom_handover *self, const char *notes) {
    g_auto(GStrv) lines = g_strsplit(notes, "\n", 0);
    for (char **line = lines; *line && **line; line++)
        g_string_append_printf(self->shown, "# %s\n", *line);
}

/* A key inside a list has no place in a fragment, as a list is replaced whole. */
static bool write_fragment(const loom_tuner *tuner, const loom_setting *root, const bool *applies,
                           loom_setting *changes, GString *shown, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < tuner->best->assignments->len; i++) {
        const char *assignment = tuner->best->assignments->pdata[i];
        g_autofree char *key = key_in(assignment);
        const loom_setting *own = loom_setting_find(root, key);
        if (!applies[i])
            g_string_append_printf(text, "# %s has no effect, and is left out\n", key);
        else if (own)
            loom_setting_place(changes, key, loom_setting_copy(own));
        else
            g_string_append_printf(text, "# and --set %s\n", assignment);
    }
    for (guint i = 0; i < changes->children->len; i++) {
        g_autofree char *member = loom_write_compactly(loom_setting_at(changes, i));
        g_string_append(text, member);
    }
    if (text->len > 0)
        g_string_append_printf(
            shown, "\n# Scenario fragment: %s/best.cfg. The whole scenario is in tuned.cfg\n%s",
            tuner->store->folder, text->str);
    return keep(tuner->store, "best.cfg", text->str, error);
}

bool loom_hand_over(const loom_handover *self, const char *name, const char *text,
                    const char *command, GError **error) {
    g_autofree char *path = loom_store_path(self->store, name);
    g_autofree char *quoted = g_regex_match_simple("^[\\w./+-]+$", path, G_REGEX_RAW, 0)
                                  ? g_strdup(path)
                                  : g_shell_quote(path);
    g_autoptr(GString) line = g_string_new(command);
    g_string_replace(line, "FILE", quoted, 1);
    if (*text)
        g_string_append_printf(self->shown, "# %s\n%s", line->str, text);
    return keep(self->store, name, text, error);
}

static bool write_nic(const loom_handover *out, const loom_tuned *tuned, GError **error) {
    g_autoptr(GString) notes = g_string_new(NULL);
    g_autofree char *text = loom_connectx_settings(tuned, notes);
    if (*text || notes->len > 0)
        g_string_append(out->shown, "\n# ConnectX\n");
    loom_show_notes(out, notes->str);
    return loom_hand_over(out, "connectx.txt", text, "mlxconfig -d DEVICE set $(cat FILE)", error);
}

static void remove_equipment_files(const loom_store *store) {
    g_autoptr(GDir) listing = g_dir_open(store->folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (g_regex_match_simple("^(" LOOM_EQUIPMENT_FILES ")$", name, G_REGEX_RAW, 0))
            keep(store, name, "", NULL);
}

bool loom_tune_hand_over(const loom_tuner *tuner, GString *shown, GError **error) {
    const loom_source *source = tuner->request.sources->pdata[0];
    g_autoptr(GString) unseen = g_string_new(NULL);
    g_autoptr(loom_setting) changes = loom_setting_new(LOOM_GROUP, NULL, NULL);
    g_autoptr(loom_scenario) scenario = loom_source_load(source, tuner->best->assignments, error);
    shown = shown ? shown : unseen;
    g_autofree bool *applies = g_new0(bool, tuner->best->assignments->len + 1);
    bool written = scenario != NULL;
    for (guint i = 0; written && i < tuner->request.sources->len; i++)
        written = write_scenario(tuner, i, applies, error);
    if (!written || !write_fragment(tuner, scenario->root, applies, changes, shown, error))
        return false;
    remove_equipment_files(tuner->store);
    /* Only settings that held on fresh seeds are offered for real equipment. */
    if (tuner->status != LOOM_CONFIRMED && !tuner->is_repair_offered)
        return true;
    /* Of a search on a stand-in for the NIC's algorithm, only the headroom holds for that NIC. */
    const loom_setting *control = loom_setting_find(tuner->resolved->root, "nic.cc");
    if (control && control->implied_by && tuner->best != tuner->repair) {
        g_string_append_printf(shown, "\n# No file for equipment, because of %s.\n",
                               control->implied_by);
        return true;
    }
    g_autoptr(loom_facts) facts = loom_source_inspect(source, scenario, error);
    const loom_tuned tuned = {tuner->resolved->root,    scenario->root, changes,
                              tuner->best->assignments, tuner->facts,   facts};
    const loom_handover out = {tuner->store, shown};
    return facts && loom_write_switch_files(&out, &tuned, error) && write_nic(&out, &tuned, error);
}
