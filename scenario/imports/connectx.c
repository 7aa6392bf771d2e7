/* A ConnectX's DCQCN settings, a line each, in any of these forms:
 *
 *     RPG_AI_RATE_P1        5                              mlxconfig query
 *     * CLAMP_TGT_RATE_P1   False(0)  True(1)  True(1)     with -e: default, current, next boot
 *     /sys/class/net/eth0/ecn/roce_rp/rpg_ai_rate:5        grep . in sysfs
 *     rp_ai_rate = 5                                       the names in debugfs */
#include "scenario/file.h"
#include "scenario/imports/imports.h"
#include "scenario/scenario.h"

#include <string.h>

enum { ROCE_PRIORITY = 3, MOST_READ_OF_LINE = 1024 };

static const struct {
    const char *key, *in_debugfs;
} names[] = {
    {"min_time_between_cnps", "np_min_time_between_cnps"},
    {"cnp_dscp", "np_cnp_dscp"},
    {"dce_tcp_rtt", "rp_dce_tcp_rtt"},
    {"dce_tcp_g", "rp_dce_tcp_g"},
    {"initial_alpha_value", "rp_initial_alpha_value"},
    {"rate_to_set_on_first_cnp", "rp_rate_to_set_on_first_cnp"},
    {"rate_reduce_monitor_period", "rp_rate_reduce_monitor_period"},
    {"rpg_gd", "rp_gd"},
    {"rpg_min_dec_fac", "rp_min_dec_fac"},
    {"rpg_min_rate", "rp_min_rate"},
    {"rpg_max_rate", "rp_max_rate"},
    {"clamp_tgt_rate", "rp_clamp_tgt_rate"},
    {"clamp_tgt_rate_after_time_inc", "rp_clamp_tgt_rate_ati"},
    {"rpg_time_reset", "rp_time_reset"},
    {"rpg_byte_reset", "rp_byte_reset"},
    {"rpg_threshold", "rp_threshold"},
    {"rpg_ai_rate", "rp_ai_rate"},
    {"rpg_hai_rate", "rp_hai_rate"},
};

typedef struct {
    const loom_import *into;
    loom_setting place;
    loom_setting off; /* where DCQCN is switched off, if it has a source */
    guint found;
} reading;

/* Without its folder and its port. */
static char *plain_name(const char *word) {
    const char *slash = strrchr(word, '/');
    char *name = g_ascii_strdown(slash ? slash + 1 : word, -1);
    if (g_regex_match_simple("_p[1-8]$", name, 0, 0))
        name[strlen(name) - 3] = '\0';
    return name;
}

static const char *key_of(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (strcmp(name, names[i].key) == 0 || strcmp(name, names[i].in_debugfs) == 0)
            return names[i].key;
    return NULL;
}

bool loom_is_connectx_key(const char *name) {
    return key_of(name) != NULL;
}

static GStrv words_of(const char *line) {
    g_autofree char *start =
        g_strchomp(g_strndup(line + strspn(line, " \t*\""), MOST_READ_OF_LINE));
    /* A colon within a path belongs to a PCI address. */
    return g_regex_split_simple("(?:[\\s=,;\"]|:(?![^\\s]*/))+(?=.)|[\\s,;\"]+$", start, 0, 0);
}

bool loom_is_connectx_text(const char *text) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    bool found = false;
    for (char **line = lines; *line && !found; line++) {
        g_auto(GStrv) words = words_of(*line);
        g_autofree char *name = plain_name(*words ? *words : "");
        found = key_of(name) != NULL;
    }
    return found;
}

static bool read_value(const reading *self, char **words, guint64 *value, GError **error) {
    guint count = 0;
    while (words[count + 1] && *words[count + 1] && *words[count + 1] != '#')
        count++;
    const char *word = count ? words[count == 3 ? 2 : 1] : "", *bracket = strchr(word, '(');
    g_autofree char *digits =
        bracket ? g_strndup(bracket + 1, strcspn(bracket + 1, ")")) : g_strdup(word);
    bool hexadecimal = g_ascii_strncasecmp(digits, "0x", 2) == 0;
    return ((count == 1 || count == 3) &&
            g_ascii_string_to_unsigned(digits + 2 * hexadecimal, hexadecimal ? 16 : 10, 0,
                                       G_MAXINT64, value, NULL)) ||
           loom_refuse(error, &self->place, "%s: expected one whole number; got \"%s%s\"", words[0],
                       word, count > 1 ? " ..." : "");
}

/* Within a file the first port's value counts. */
static void take_value(reading *self, const char *key, guint64 value) {
    g_autofree char *path = g_strconcat("dcqcn.", key, NULL);
    g_autofree char *text = g_strdup_printf("%" G_GUINT64_FORMAT, value);
    const loom_setting *earlier = loom_setting_find(self->into->settings, path);
    self->found++;
    if (!earlier || earlier->source != self->place.source)
        loom_import_value(self->into->settings, path, &self->place, "%s", text)->quiet = true;
    else if (strcmp(earlier->text, text) != 0)
        loom_warn(self->into, &self->place, "%s is %s here, but %s on line %u, which counts", key,
                  text, earlier->text, earlier->line);
}

static bool read_line(reading *self, const char *line, GError **error) {
    g_auto(GStrv) words = words_of(line);
    if (!*words || **words == '#')
        return true;
    g_autofree char *name = plain_name(words[0]);
    bool is_mask = g_regex_match_simple("^roce_cc_prio_mask(_p1)?$", words[0], G_REGEX_CASELESS, 0);
    bool is_switch = g_regex_match_simple("roce_[rn]p/enable/3$", words[0], 0, 0);
    guint64 value;
    if (!key_of(name) && !is_mask && !is_switch)
        return true;
    if (!read_value(self, words, &value, error))
        return false;
    if (key_of(name))
        take_value(self, key_of(name), value);
    else if (!(is_mask ? value >> ROCE_PRIORITY & 1 : value))
        self->off = self->place;
    return true;
}

bool loom_import_connectx(const char *const *paths, const loom_import *into, GError **error) {
    reading self = {.into = into};
    for (; *paths; paths++) {
        g_autofree char *text = loom_read_text(*paths, error);
        g_auto(GStrv) lines = text ? g_strsplit(text, "\n", 0) : NULL;
        self.place = (loom_setting){.source = g_intern_string(*paths)};
        self.found = 0;
        for (char **line = lines; line && *line; line++) {
            self.place.line++;
            if (!read_line(&self, *line, error))
                return false;
        }
        self.place.line = 0;
        if (!text || (!self.found && !loom_refuse(error, &self.place,
                                                  "expected a ConnectX's DCQCN settings, in lines "
                                                  "such as RPG_AI_RATE_P1 5 or rpg_ai_rate:5")))
            return false;
        if (into->notes)
            g_string_append_printf(into->notes, "%s: %u DCQCN values\n", *paths, self.found);
    }
    if (self.off.source)
        loom_warn(into, &self.off, "DCQCN is off for priority %d, RoCE's usual one: nic.cc is none",
                  ROCE_PRIORITY);
    loom_import_value(into->settings, "cc", &self.place, self.off.source ? "none" : "dcqcn");
    loom_import_value(into->settings, "dcqcn.variant", &self.place, "connectx")->quiet =
        self.off.source != NULL;
    return true;
}
