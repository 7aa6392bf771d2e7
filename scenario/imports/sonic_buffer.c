/* SONiC's pool, thresholds and headroom as switch settings. */
#include "scenario/imports/sonic_db.h"
#include "scenario/scenario.h"

#include <math.h>
#include <string.h>

#define MOST_BYTES 0x1p40

typedef struct {
    loom_sonic_db *db;
    const loom_import *into;
    unsigned lossless;
    loom_setting *rows; /* the headroom table */
    json_t *profiles;   /* counts the ports of each lossless profile or lookup row */
} importer;

static loom_sonic_entry profile_named(const importer *self, const char *key) {
    loom_sonic_entry entry = {"BUFFER_PROFILE", key};
    return loom_sonic_fields(self->db, entry) ? entry : (loom_sonic_entry){LOOM_SONIC_LOOKUP, key};
}

static const char *read_cable(loom_sonic_db *db, loom_sonic_entry entry, const char *field) {
    const char *text = loom_sonic_text(db, entry, field);
    if (!text || g_regex_match_simple("^\\d{1,7}(\\.\\d+)?m$", text, G_REGEX_CASELESS, 0))
        return text;
    loom_sonic_object(db, entry, field, "a length, such as \"40m\"");
    return NULL;
}

static bool has_value(const loom_setting *row, const loom_setting *other, const char *key) {
    const loom_setting *a = loom_setting_find(row, key), *b = loom_setting_find(other, key);
    return g_strcmp0(a ? a->text : NULL, b ? b->text : NULL) == 0;
}

static double headroom_of(const loom_setting *row) {
    const loom_setting *headroom = loom_setting_find(row, "headroom");
    return headroom ? g_ascii_strtod(headroom->text, NULL) : INFINITY;
}

/* The speed, in Mb/s, and the profile may be missing. Of like ports, the worst off counts. */
static void add_row(importer *self, double speed, const char *cable, loom_sonic_entry profile,
                    const loom_setting *place) {
    g_autoptr(loom_setting) row = loom_setting_new(LOOM_GROUP, NULL, NULL);
    double xoff = loom_sonic_number(self->db, profile, "xoff", 0, MOST_BYTES);
    if (!isnan(speed))
        loom_import_value(row, "rate", place, "%gG", speed / 1000);
    loom_import_value(row, "cable", place, "%s", cable);
    if (!isnan(xoff)) {
        loom_import_value(row, "headroom", place, "%.0f", xoff);
        loom_tally(self->profiles, profile.key);
    }
    if (!self->rows->source)
        *self->rows = (loom_setting){LOOM_LIST, .children = self->rows->children,
                                     .source = place->source, .line = place->line};
    for (guint i = 0; i < self->rows->children->len; i++) {
        const loom_setting *other = loom_setting_at(self->rows, i);
        if (!has_value(row, other, "rate") || !has_value(row, other, "cable"))
            continue;
        if (headroom_of(other) <= headroom_of(row))
            return;
        g_ptr_array_remove_index(self->rows->children, i--);
    }
    loom_setting_put(self->rows, g_steal_pointer(&row));
}

static void add_lookup_rows(importer *self, double speed, const char *cable) {
    loom_sonic_foreach (self->db, LOOM_SONIC_LOOKUP, row) {
        double own_speed = loom_sonic_number(self->db, row, "speed", 1, 1e8);
        const char *own_cable = read_cable(self->db, row, "cable");
        if (!own_cable || (cable && g_ascii_strcasecmp(cable, own_cable) != 0) ||
            (!isnan(speed) && speed != own_speed))
            continue;
        loom_setting place = loom_sonic_place(self->db, row, NULL);
        add_row(self, own_speed, own_cable, row, &place);
    }
}

static bool is_in_lookup(const importer *self, double speed, const char *cable) {
    loom_sonic_foreach (self->db, LOOM_SONIC_LOOKUP, row)
        if (loom_sonic_text(self->db, row, "cable") &&
            g_ascii_strcasecmp(cable, loom_sonic_text(self->db, row, "cable")) == 0 &&
            (isnan(speed) || speed == loom_sonic_number(self->db, row, "speed", 1, 1e8)))
            return true;
    return false;
}

static double speed_of(const importer *self, const char *port) {
    return loom_sonic_number(self->db, (loom_sonic_entry){"PORT", port}, "speed", 1, 1e8);
}

static loom_sonic_entry cables_of(const importer *self) {
    return loom_sonic_next(self->db, (loom_sonic_entry){"CABLE_LENGTH", NULL});
}

/* A running switch has given each port a profile, named after its speed and cable. */
static void add_profile_row(importer *self, const char *port, loom_sonic_entry profile) {
    g_auto(GStrv) parts = g_regex_split_simple("_(\\d+)_(\\d{1,7}m)_", profile.key, 0, 0);
    bool named = g_strv_length(parts) > 2;
    double speed = speed_of(self, port);
    const char *cable = read_cable(self->db, cables_of(self), port);
    loom_setting place = loom_sonic_place(self->db, profile, "xoff");
    if (!cable)
        cable = named ? parts[2] : "0m";
    add_row(self, isnan(speed) && named ? g_ascii_strtod(parts[1], NULL) : speed, cable, profile,
            &place);
}

/* Notes the ports that have one in `done`. */
static void add_rows_of_profiles(importer *self, GHashTable *done) {
    loom_sonic_foreach (self->db, "BUFFER_PG", group) {
        g_auto(GStrv) parts = g_strsplit(group.key, "|", 0);
        guint count = g_strv_length(parts);
        loom_sonic_entry profile = loom_sonic_follow(self->db, group, "profile", "BUFFER_PROFILE");
        if (count < 2 || !(loom_sonic_priorities(parts[count - 1]) & self->lossless) ||
            isnan(loom_sonic_number(self->db, profile, "xoff", 0, MOST_BYTES)))
            continue;
        g_auto(GStrv) ports = g_strsplit(parts[count - 2], ",", 0);
        for (char **port = ports; *port; port++)
            if (g_hash_table_add(done, g_strdup(*port)))
                add_profile_row(self, *port, profile);
    }
}

static void import_headroom(importer *self) {
    g_autoptr(GHashTable) done = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    add_rows_of_profiles(self, done);
    bool by_profile = self->rows->children->len > 0;
    loom_sonic_entry cables = cables_of(self);
    guint unknown = 0;
    const char *port;
    json_t *length;
    json_object_foreach (loom_sonic_fields(self->db, cables), port, length) {
        const char *cable = read_cable(self->db, cables, port);
        if (!cable || g_ascii_strtod(cable, NULL) == 0 || g_hash_table_contains(done, port))
            continue;
        double speed = speed_of(self, port);
        loom_setting place = loom_sonic_place(self->db, cables, port);
        if (is_in_lookup(self, speed, cable))
            add_lookup_rows(self, speed, cable);
        else if (!by_profile && ++unknown)
            add_row(self, speed, cable, (loom_sonic_entry){0}, &place);
    }
    if (!cables.key && !by_profile)
        add_lookup_rows(self, NAN, NULL);
    loom_setting place = loom_sonic_place(self->db, cables, NULL);
    if (unknown)
        loom_warn(self->into, &place,
                  "%u ports have a cable but no headroom in these files, so they get the worst "
                  "case for that cable; pg_profile_lookup.ini has the real values",
                  unknown);
}

static void import_number(const importer *self, const char *key, loom_sonic_entry entry,
                          const char *field, double value) {
    loom_setting place = loom_sonic_place(self->db, entry, field);
    if (!isnan(value))
        loom_import_value(self->into->settings, key, &place, "%s", loom_show_exactly(value).text);
}

static const char *names_of_profiles(const importer *self) {
    g_autoptr(GString) names = g_string_new(NULL);
    const char *name;
    json_t *count;
    json_object_foreach (self->profiles, name, count)
        if (loom_sonic_fields(self->db, (loom_sonic_entry){"BUFFER_PROFILE", name}))
            g_string_append_printf(names, "%s%s", names->len ? "\n" : "", name);
    return names->len ? g_intern_string(names->str) : NULL;
}

/* These are one value for a whole switch here, so they are those of the commonest profile. */
static void import_thresholds(const importer *self) {
    loom_sonic_db *db = self->db;
    loom_sonic_entry profile = profile_named(self, loom_commonest(self->profiles));
    loom_sonic_entry usual =
        loom_sonic_next(db, (loom_sonic_entry){"DEFAULT_LOSSLESS_BUFFER_PARAMETER", NULL});
    import_number(self, "pfc.alpha", usual, "default_dynamic_th",
                  exp2(loom_sonic_number(db, usual, "default_dynamic_th", -10, 10)));
    import_number(self, "pfc.alpha", profile, "dynamic_th",
                  exp2(loom_sonic_number(db, profile, "dynamic_th", -10, 10)));
    double offset = loom_sonic_number(db, profile, "xon_offset", 0, 0x1p30);
    import_number(self, "pfc.xon_offset", profile, "xon_offset", offset > 0 ? offset : NAN);
    /* NVIDIA's sizes include the headroom. */
    double size = loom_sonic_number(db, profile, "size", 0, MOST_BYTES);
    double xoff = loom_sonic_number(db, profile, "xoff", 0, MOST_BYTES);
    import_number(self, "reserve", profile, "size", size >= xoff ? size - xoff : size);
    loom_setting place = loom_sonic_place(db, profile, "static_th");
    if (json_object_get(loom_sonic_fields(db, profile), "static_th"))
        loom_warn(self->into, &place, "static_th is not imported; see switch.sharing");
}

static loom_sonic_entry lossless_pool(const importer *self) {
    loom_sonic_entry profile = {"BUFFER_PROFILE", loom_commonest(self->profiles)};
    loom_sonic_entry found = loom_sonic_follow(self->db, profile, "pool", "BUFFER_POOL");
    if (found.key)
        return found;
    loom_sonic_foreach (self->db, "BUFFER_POOL", pool)
        if (g_strcmp0(loom_sonic_text(self->db, pool, "type"), "egress") != 0 &&
            (!found.key || strstr(pool.key, "lossless")))
            found = pool;
    return found;
}

/* Vendors differ on whether a pool's size includes its shared headroom. Here it does, which errs
 * on the side of less memory. */
static void import_pool(const importer *self) {
    loom_sonic_entry pool = lossless_pool(self);
    double size = loom_sonic_number(self->db, pool, "size", 0, MOST_BYTES);
    double xoff = loom_sonic_number(self->db, pool, "xoff", 0, MOST_BYTES);
    loom_setting place = loom_sonic_place(self->db, pool, NULL);
    bool shares = xoff > 0 && self->lossless;
    if (shares)
        import_number(self, "pfc.shared_headroom", pool, "xoff", xoff);
    if (size > 0) {
        import_number(self, shares ? "buffer" : "pool", pool, "size", size);
        loom_import_value(self->into->settings, shares ? "pool" : "buffer", &place, "auto");
    } else if (pool.key) {
        loom_warn(self->into, &place,
                  "%s has no size, as the switch works it out: expected switch.pool to give it",
                  pool.key);
    }
}

void loom_sonic_import_buffer(loom_sonic_db *db, unsigned lossless, const loom_import *into) {
    g_autoptr(loom_setting) rows = loom_setting_new(LOOM_LIST, NULL, NULL);
    g_autoptr(json_t) profiles = json_object();
    importer self = {db, into, lossless, rows, profiles};
    if (lossless) {
        import_headroom(&self);
        import_thresholds(&self);
    }
    import_pool(&self);
    if (rows->children->len == 0)
        return;
    loom_import_value(into->settings, "pfc.headroom", rows, "auto");
    rows->foreign_names = names_of_profiles(&self);
    loom_setting_place(into->settings, "pfc.headroom_table", g_steal_pointer(&rows));
}
