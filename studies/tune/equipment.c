#include "studies/tune/equipment.h"

#include "analysis/metrics.h"
#include "scenario/imports/imports.h"

#include <math.h>
#include <string.h>

#define USUAL_WRED_PROFILE "AZURE_LOSSLESS"

static double percent(double share) {
    return 100 * share;
}

static const struct {
    const char *key, *table, *field;
    loom_unit unit;
    double (*convert)(double);
} sonic_fields[] = {
    {"ecn.kmin", "WRED_PROFILE", "green_min_threshold", LOOM_UNIT_SIZE, round},
    {"ecn.kmax", "WRED_PROFILE", "green_max_threshold", LOOM_UNIT_SIZE, round},
    {"ecn.pmax", "WRED_PROFILE", "green_drop_probability", LOOM_UNIT_RATIO, percent},
    {"pfc.alpha", "BUFFER_PROFILE", "dynamic_th", LOOM_UNIT_RATIO, log2},
    {"pfc.headroom", "BUFFER_PROFILE", "xoff", LOOM_UNIT_SIZE, round},
    {"pfc.xon_offset", "BUFFER_PROFILE", "xon_offset", LOOM_UNIT_SIZE, round},
};

static const loom_setting *of_tier(const loom_setting *root, const char *tier, const char *key) {
    const loom_setting *all = loom_setting_find(root, "switch");
    const loom_setting *own = loom_setting_find(loom_setting_find(all, tier), key);
    return own ? own : loom_setting_find(all, key);
}

static void add_operations(json_t *patch, const char *table, const char *names, const char *field,
                           const char *value) {
    g_auto(GStrv) profiles = g_strsplit(names, "\n", 0);
    for (char **name = profiles; *name; name++) {
        g_autoptr(GString) escaped = g_string_new(*name);
        g_string_replace(escaped, "~", "~0", 0);
        g_string_replace(escaped, "/", "~1", 0);
        g_autofree char *path = g_strdup_printf("/%s/%s/%s", table, escaped->str, field);
        json_array_append_new(patch,
                              json_pack("{ss ss ss}", "op", "add", "path", path, "value", value));
    }
}

/* Names the values under `setting` that no form has a place for. */
static void note_rest(const loom_setting *setting, bool (*has_place)(const char *key),
                      GString *notes) {
    if (!setting)
        return;
    for (guint i = 0; setting->form == LOOM_GROUP && i < setting->children->len; i++)
        note_rest(loom_setting_at(setting, i), has_place, notes);
    g_autofree char *key = loom_setting_key(setting);
    if (setting->form != LOOM_GROUP && !has_place(key))
        g_string_append_printf(notes, "Not in this form, and to be set by other means: %s\n", key);
}

static bool is_in_sonic(const char *key) {
    bool found = g_str_has_suffix(key, "ecn.enabled");
    for (size_t i = 0; i < G_N_ELEMENTS(sonic_fields); i++)
        found |= g_str_has_suffix(key, sonic_fields[i].key);
    return found;
}

static const char *profiles_for(const loom_setting *scenario, const char *tier, bool is_wred) {
    const loom_setting *imported =
        of_tier(scenario, tier, is_wred ? "ecn.enabled" : "pfc.headroom_table");
    const char *names = imported ? imported->foreign_names : NULL;
    return names || !is_wred ? names : USUAL_WRED_PROFILE;
}

json_t *loom_sonic_patch(const loom_setting *changes, const loom_setting *scenario,
                         const char *tier, GString *notes) {
    json_t *patch = json_array();
    const loom_setting *marks = of_tier(changes, tier, "ecn.enabled");
    if (marks)
        add_operations(patch, "WRED_PROFILE", profiles_for(scenario, tier, true), "ecn",
                       strcmp(marks->text, "true") == 0 ? "ecn_all" : "ecn_none");
    note_rest(loom_setting_find(loom_setting_find(changes, "switch"), tier), is_in_sonic, notes);
    for (size_t i = 0; i < G_N_ELEMENTS(sonic_fields); i++) {
        const loom_setting *own = of_tier(changes, tier, sonic_fields[i].key);
        double value =
            own ? sonic_fields[i].convert(loom_measure_of(own->text, sonic_fields[i].unit)) : NAN;
        if (!own || isnan(value))
            continue;
        bool is_wred = g_str_has_prefix(sonic_fields[i].key, "ecn.");
        const char *names = profiles_for(scenario, tier, is_wred);
        loom_shown whole = loom_show_exactly(round(value) + 0.0);
        if (fabs(value - round(value)) > 1e-6)
            g_string_append_printf(notes, "SONiC cannot hold %s = %s; the nearest %s is %s.\n",
                                   sonic_fields[i].key, own->text, sonic_fields[i].field,
                                   whole.text);
        if (names)
            add_operations(patch, sonic_fields[i].table, names, sonic_fields[i].field, whole.text);
        else
            g_string_append_printf(
                notes,
                "Also set %s to %s in the lossless buffer profiles, or in pg_profile_lookup.ini.\n",
                sonic_fields[i].field, whole.text);
    }
    return patch;
}

/* The paper's and ns-3's keys, and the ConnectX settings that do about the same. */
static const struct {
    const char *key, *name;
    loom_unit unit;
    double scale, offset;
} counterparts[] = {
    {"dcqcn.additive_step", "rpg_ai_rate", LOOM_UNIT_RATE, 1e-6, 0},
    {"dcqcn.rate_ai", "rpg_ai_rate", LOOM_UNIT_RATE, 1e-6, 0},
    {"dcqcn.hyper_step", "rpg_hai_rate", LOOM_UNIT_RATE, 1e-6, 0},
    {"dcqcn.rate_hai", "rpg_hai_rate", LOOM_UNIT_RATE, 1e-6, 0},
    {"dcqcn.min_rate", "rpg_min_rate", LOOM_UNIT_RATE, 1e-6, 0},
    {"dcqcn.increase_period", "rpg_time_reset", LOOM_UNIT_TIME, 1e6, 0},
    {"dcqcn.rp_timer", "rpg_time_reset", LOOM_UNIT_TIME, 1e6, 0},
    {"dcqcn.alpha_period", "dce_tcp_rtt", LOOM_UNIT_TIME, 1e6, 0},
    {"dcqcn.alpha_resume_interval", "dce_tcp_rtt", LOOM_UNIT_TIME, 1e6, 0},
    {"dcqcn.rate_decrease_interval", "rate_reduce_monitor_period", LOOM_UNIT_TIME, 1e6, 0},
    {"dcqcn.fast_recovery_steps", "rpg_threshold", LOOM_UNIT_COUNT, 1, 0},
    {"dcqcn.fast_recovery_times", "rpg_threshold", LOOM_UNIT_COUNT, 1, 0},
    {"dcqcn.initial_alpha", "initial_alpha_value", LOOM_UNIT_RATIO, 1023, 0},
    {"dcqcn.g", "dce_tcp_g", LOOM_UNIT_RATIO, -1024, 1023},
    {"cnp_interval", "min_time_between_cnps", LOOM_UNIT_TIME, 1e6, 0},
};

static bool is_in_connectx(const char *key) {
    bool found = g_str_has_prefix(key, "nic.dcqcn.") && loom_is_connectx_key(strrchr(key, '.') + 1);
    for (size_t i = 0; i < G_N_ELEMENTS(counterparts); i++)
        found |= g_str_has_suffix(key, counterparts[i].key);
    return found;
}

static void add_setting(GString *lines, const char *name, double value) {
    g_autofree char *loud = g_ascii_strup(name, -1);
    g_string_append_printf(lines, "%s_P1=%.0f\n", loud, value);
}

char *loom_connectx_settings(const loom_setting *changes, GString *notes) {
    const loom_setting *nic = loom_setting_find(changes, "nic"),
                       *dcqcn = loom_setting_find(nic, "dcqcn");
    GString *lines = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(counterparts); i++) {
        const loom_setting *own = loom_setting_find(nic, counterparts[i].key);
        double value = own ? loom_measure_of(own->text, counterparts[i].unit) : NAN;
        if (!isnan(value))
            add_setting(lines, counterparts[i].name,
                        MAX(counterparts[i].offset + counterparts[i].scale * value, 1));
    }
    note_rest(nic, is_in_connectx, notes);
    if (lines->len > 0)
        g_string_append(notes, "These are only the nearest counterparts: for a ConnectX's own "
                               "rules, tune with preset = \"connectx\".\n");
    for (guint i = 0; dcqcn && i < dcqcn->children->len; i++) {
        const loom_setting *own = loom_setting_at(dcqcn, i);
        if (loom_is_connectx_key(own->name))
            add_setting(lines, own->name, loom_measure_of(own->text, LOOM_UNIT_COUNT));
    }
    return g_string_free(lines, FALSE);
}
