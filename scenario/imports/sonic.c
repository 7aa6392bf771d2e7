/* SONiC's ECN, PFC and watchdog as switch settings. The scenario's data stands for the traffic of
 * the switch's lossless queues, so classes and schedulers are not imported. */
#include "scenario/imports/sonic_db.h"
#include "scenario/scenario.h"

#include <math.h>
#include <string.h>

enum { USUAL_LOSSLESS = 1 << 3 | 1 << 4, USUAL_ROCE_DSCP = 26 };

/* Returns the priorities that any port protects, and in `first` such a port. */
static unsigned import_pfc(loom_sonic_db *db, const loom_import *into, loom_sonic_entry *first) {
    unsigned lossless = 0;
    loom_sonic_entry any = {0};
    loom_sonic_foreach (db, "PORT_QOS_MAP", port) {
        const char *list = loom_sonic_text(db, port, "pfc_enable");
        if (strcmp(port.key, "global") != 0 && !lossless)
            any = port;
        if (list && list[strspn(list, "01234567, ")])
            loom_sonic_object(db, port, "pfc_enable", "priorities, such as \"3,4\"");
        lossless |= loom_sonic_priorities(list ? list : "");
    }
    if (!any.key)
        return USUAL_LOSSLESS;
    loom_setting place = loom_sonic_place(db, any, "pfc_enable");
    loom_import_value(into->settings, "pfc.enabled", &place, lossless ? "true" : "false");
    *first = any;
    return lossless;
}

static void warn_of_dscp(loom_sonic_db *db, loom_sonic_entry port, unsigned lossless,
                         const loom_import *into) {
    if (!json_object_get(db->tables, "DSCP_TO_TC_MAP"))
        return;
    loom_sonic_entry map = loom_sonic_follow(db, port, "dscp_to_tc_map", "DSCP_TO_TC_MAP");
    g_autoptr(GString) protected = g_string_new(NULL);
    for (int dscp = 0; dscp < 64; dscp++) {
        double traffic_class = loom_sonic_number(db, map, loom_show_count(dscp).text, 0, 15);
        if (isnan(traffic_class) || !(lossless >> (int)traffic_class & 1))
            continue;
        if (dscp == USUAL_ROCE_DSCP)
            return;
        g_string_append_printf(protected, "%s%d", protected->len ? ", " : "", dscp);
    }
    loom_setting place = loom_sonic_place(db, map, NULL);
    if (protected->len)
        loom_warn(into, &place,
                  "the lossless DSCP values here are %s, not the %d that RoCE often uses; loomsim "
                  "takes it that the NICs send on those",
                  protected->str, USUAL_ROCE_DSCP);
}

typedef struct {
    bool marks;
    double kmin, kmax, percent;
} wred;

static wred read_wred(loom_sonic_db *db, loom_sonic_entry profile) {
    static const char *const fields[] = {"green_min_threshold", "green_max_threshold"};
    const char *ecn = loom_sonic_text(db, profile, "ecn");
    const char *enabled = loom_sonic_text(db, profile, "wred_green_enable");
    wred own = {ecn && (strcmp(ecn, "ecn_all") == 0 || strstr(ecn, "green")) &&
                    (!enabled || g_ascii_strcasecmp(enabled, "false") != 0),
                loom_sonic_number(db, profile, fields[0], 0, 0x1p40),
                loom_sonic_number(db, profile, fields[1], 0, 0x1p40),
                loom_sonic_number(db, profile, "green_drop_probability", 0, 100)};
    if (own.marks && (isnan(own.kmin) || isnan(own.kmax)))
        loom_sonic_object(db, profile, fields[!isnan(own.kmin)], "a number of bytes");
    own.percent = isnan(own.percent) ? 100 : own.percent; /* SONiC's default */
    return own.marks ? own : (wred){0};
}

/* Counts the lossless queues of each profile, under "" for those that have none. */
static json_t *count_profiles(loom_sonic_db *db, unsigned lossless) {
    json_t *counts = json_object();
    loom_sonic_foreach (db, "QUEUE", queue) {
        const char *bar = strrchr(queue.key, '|');
        loom_sonic_entry profile = loom_sonic_follow(db, queue, "wred_profile", "WRED_PROFILE");
        if (bar && (lossless ? loom_sonic_priorities(bar + 1) & lossless : profile.key != NULL))
            loom_tally(counts, profile.key ? profile.key : "");
    }
    if (!json_object_get(db->tables, "QUEUE"))
        loom_sonic_foreach (db, "WRED_PROFILE", profile)
            loom_tally(counts, profile.key);
    return counts;
}

/* Returns the profiles that are like the chosen one, a line each, and warns of the others. */
static const char *profiles_like(loom_sonic_db *db, json_t *counts, loom_sonic_entry chosen,
                                 const loom_import *into) {
    g_autoptr(GString) alike = g_string_new(NULL);
    wred own = read_wred(db, chosen);
    const char *name;
    json_t *count;
    json_object_foreach (counts, name, count) {
        loom_sonic_entry profile = {"WRED_PROFILE", name};
        wred other = read_wred(db, profile);
        loom_setting place = loom_sonic_place(db, *name ? profile : chosen, NULL);
        if (other.marks == own.marks && other.kmin == own.kmin && other.kmax == own.kmax &&
            other.percent == own.percent)
            g_string_append_printf(alike, "%s%s", alike->len ? "\n" : "", name);
        else
            loom_warn(into, &place, "%d queues have %s, which is left out: more have %s",
                      (int)json_integer_value(count), *name ? name : "no WRED profile",
                      *chosen.key ? chosen.key : "none");
    }
    return alike->len ? g_intern_string(alike->str) : NULL;
}

static void import_ecn(loom_sonic_db *db, unsigned lossless, const loom_import *into) {
    g_autoptr(json_t) counts = count_profiles(db, lossless);
    loom_sonic_entry profile = {"WRED_PROFILE", loom_commonest(counts)};
    if (!profile.key)
        return;
    wred own = read_wred(db, profile);
    loom_setting place = loom_sonic_place(db, profile, "ecn");
    loom_import_value(into->settings, "ecn.enabled", &place, own.marks ? "true" : "false")
        ->foreign_names = profiles_like(db, counts, profile, into);
    if (!own.marks)
        return;
    place = loom_sonic_place(db, profile, "green_min_threshold");
    loom_import_value(into->settings, "ecn.kmin", &place, "%.0f", own.kmin);
    place = loom_sonic_place(db, profile, "green_max_threshold");
    loom_import_value(into->settings, "ecn.kmax", &place, "%.0f", own.kmax);
    place = loom_sonic_place(db, profile, "green_drop_probability");
    loom_import_value(into->settings, "ecn.pmax", &place, "%g", own.percent / 100);
}

static void import_watchdog(loom_sonic_db *db, const loom_import *into) {
    static const char *const times[][2] = {{"detection_time", "pfc.watchdog.detection"},
                                           {"restoration_time", "pfc.watchdog.restoration"}};
    loom_sonic_foreach (db, "PFC_WD", port) {
        if (strcmp(port.key, "GLOBAL") == 0)
            continue;
        const char *action = loom_sonic_text(db, port, "action");
        loom_setting place = loom_sonic_place(db, port, "action");
        loom_import_value(into->settings, "pfc.watchdog.action", &place, "%s",
                          action ? action : "drop");
        for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
            double ms = loom_sonic_number(db, port, times[i][0], 1, 100000);
            if (!isnan(ms))
                loom_import_value(into->settings, times[i][1], &place, "%.0fms", ms);
        }
        return;
    }
}

bool loom_import_sonic(const char *const *paths, const loom_import *into, GError **error) {
    g_autoptr(loom_sonic_db) db = loom_sonic_db_read(paths, error);
    if (!db)
        return false;
    loom_sonic_entry port = {"PORT_QOS_MAP", NULL};
    unsigned lossless = import_pfc(db, into, &port);
    warn_of_dscp(db, port, lossless, into);
    import_ecn(db, lossless, into);
    loom_sonic_import_buffer(db, lossless, into);
    if (lossless)
        import_watchdog(db, into);
    if (into->notes)
        loom_sonic_describe(db, into->notes);
    if (into->settings->children->len == 0)
        loom_warn(into, &(loom_setting){.source = *paths}, "holds no ECN, PFC or buffer setting");
    if (db->error)
        g_propagate_error(error, g_error_copy(db->error));
    return !db->error;
}
