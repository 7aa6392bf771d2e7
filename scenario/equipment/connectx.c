/* Imports a ConnectX's settings for congestion control and recovery. Each is a line in one of
 * these forms:
 *
 *     RPG_AI_RATE_P1        5                              mlxconfig query
 *     * CLAMP_TGT_RATE_P1   False(0)  True(1)  True(1)     with -e: default, current, next boot
 *     /sys/class/net/eth0/ecn/roce_rp/rpg_ai_rate:5        grep . in sysfs
 *     rp_ai_rate = 5                                       the names in debugfs
 *     roce_adp_retrans_en | 0x00000001                     mlxreg, of the register ROCE_ACCL
 *
 * The meanings are those of mstflint's database, mlxconfig_host.db. */
#include "scenario/equipment/imports.h"
#include "scenario/formats/file.h"
#include "scenario/scenario.h"

#include <string.h>

enum { ROCE_PRIORITY = 3, INFINIBAND = 1, MOST_READ_OF_LINE = 1024 };

static const struct {
    const char *key;        /* under nic.dcqcn, and in mlxconfig and sysfs */
    const char *in_debugfs; /* its name there, or "" if it has none */
} names[] = {
    {"min_time_between_cnps", "np_min_time_between_cnps"},
    {"roce_cc_cnp_moderation", ""},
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

#define REORDERS "the switches spray only if routing.kind says so"

/* Settings that, at the given value, change something other than DCQCN's numbers. */
static const struct {
    const char *name;
    guint64 value;
    const char *key;    /* the key under `nic` that it sets, or NULL */
    const char *text;   /* the value that `key` is set to */
    const char *caveat; /* a warning of what is not simulated, or NULL */
} modes[] = {
    {"rdma_selective_repeat_en", 1, "reliability", "selective", NULL},
    {"selective_repeat_forced_en", 1, "reliability", "selective", NULL},
    {"roce_adaptive_routing_en", 1, "reliability", "selective", REORDERS},
    {"roce_adaptive_routing_en", 1, "selective.gap", "wait", NULL},
    {"adaptive_routing_forced_en", 1, "reliability", "selective", REORDERS},
    {"adaptive_routing_forced_en", 1, "selective.gap", "wait", NULL},
    {"roce_adp_retrans_en", 0, "adaptive_retransmission", "false", NULL},
    {"min_ack_timeout_limit_disabled", 1, "adaptive_retransmission", "false", NULL},
    {"cnp_res_prio_mode", 1, .caveat = "CNPs are simulated with cnp_dscp, not in the data's class"},
    {"cnp_dscp_mode", 2, .caveat = "CNPs are simulated with cnp_dscp, not in the data's class"},
    {"roce_cc_shaper_coalesce", 1,
     .caveat = "a rate limiter is simulated for each queue pair, not for each destination"},
    {"roce_tx_window_en", 1, .caveat = "the NIC's own window is not simulated; see nic.bdp_window"},
    {"roce_cc_algorithm", 1, .caveat = "QCN is not simulated; DCQCN stands in for it"},
    {"roce_control", 1, .caveat = "RoCE is off on this NIC, which is not simulated"},
};

/* The loom_settings here only mark a file and a line. One without a source marks nothing. */
typedef struct {
    const loom_import *into;
    loom_setting place;        /* the line being read */
    loom_setting off;          /* the line that switches DCQCN off */
    loom_setting programmable; /* the line that allows a user's own algorithm */
    loom_setting unconfined;   /* the line that lets the firmware choose another algorithm */
    bool is_legacy;            /* DCQCN runs, whatever `programmable` and `unconfined` say */
    bool has_ethernet;         /* the current file gives some port that link type */
    unsigned infiniband_ports; /* a bit for each that the current device has in that mode */
    guint found;               /* settings recognised in the current file */
} reading;

/* From a name's suffix, such as _P1; or 0. */
static unsigned port_of(const char *word) {
    size_t length = strlen(word);
    bool has_suffix = length > 3 && g_ascii_strncasecmp(word + length - 3, "_p", 2) == 0;
    return has_suffix && strchr("12345678", word[length - 1]) ? (unsigned)(word[length - 1] - '0')
                                                              : 0;
}

/* Returns a setting's name in lower case, without its folder or a port's suffix such as _P1. */
static char *bare_name(const char *word) {
    const char *slash = strrchr(word, '/');
    char *name = g_ascii_strdown(slash ? slash + 1 : word, -1);
    if (port_of(name))
        name[strlen(name) - 3] = '\0';
    return name;
}

static const char *key_of(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (strcmp(name, names[i].key) == 0 || (*name && strcmp(name, names[i].in_debugfs) == 0))
            return names[i].key;
    return NULL;
}

/* Whether the setting says which algorithm runs. */
static bool is_choice(const char *name) {
    return g_str_has_prefix(name, "roce_cc_legacy_dcqcn") ||
           g_str_equal(name, "user_programmable_cc");
}

static bool is_mode(const char *name) {
    bool found = is_choice(name);
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++)
        found |= strcmp(name, modes[i].name) == 0;
    return found;
}

static GStrv words_of(const char *line) {
    g_autofree char *start =
        g_strchomp(g_strndup(line + strspn(line, " \t*\""), MOST_READ_OF_LINE));
    /* A colon within a path belongs to a PCI address. */
    return g_regex_split_simple("(?:[\\s=,;|\"]|:(?![^\\s]*/))+(?=.)|[\\s,;\"]+$", start,
                                G_REGEX_RAW, 0);
}

/* These two say whether DCQCN runs for RoCE's priority. */
static bool is_mask(const char *word) {
    return g_regex_match_simple("^roce_cc_prio_mask(_p1)?$", word, G_REGEX_CASELESS, 0);
}

static bool is_switch(const char *word) {
    return g_regex_match_simple("roce_[rn]p/enable/3$", word, 0, 0);
}

bool loom_is_connectx_text(const char *text) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    bool found = false;
    for (char **line = lines; *line && !found; line++) {
        if (!strchr(*line, '_')) /* as every name has; splitting a line is slow */
            continue;
        g_auto(GStrv) words = words_of(*line);
        g_autofree char *name = bare_name(*words ? *words : "");
        found = key_of(name) || is_mode(name) || is_mask(*words ? *words : "") ||
                is_switch(*words ? *words : "");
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

static void take_mode(reading *self, const char *word, const char *name, guint64 value) {
    self->found++;
    if (g_str_equal(name, "user_programmable_cc") && value)
        self->programmable = self->place;
    else if (g_str_equal(name, "roce_cc_legacy_dcqcn") && !value)
        self->unconfined = self->place;
    else
        self->is_legacy |= is_choice(name) && value;
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++) {
        if (strcmp(name, modes[i].name) != 0 || value != modes[i].value)
            continue;
        if (modes[i].key)
            loom_import_value(self->into->settings, modes[i].key, &self->place, "%s", modes[i].text)
                ->quiet = true;
        if (modes[i].caveat)
            loom_warn(self->into, &self->place, "%s: %s", word, modes[i].caveat);
    }
}

static void take_switch(reading *self, bool is_on) {
    self->found++;
    if (!is_on)
        self->off = self->place;
}

/* Returns why DCQCN is only a stand-in, or NULL. */
static const char *warn_of_other_algorithm(const reading *self) {
    if (self->is_legacy || self->off.source)
        return NULL;
    if (self->programmable.source)
        loom_warn(
            self->into, &self->programmable,
            "USER_PROGRAMMABLE_CC: this NIC runs a programmable congestion control, which is "
            "not simulated; DCQCN stands in for it, unless nic.cc names another or a plug-in");
    else if (self->unconfined.source)
        loom_warn(self->into, &self->unconfined,
                  "ROCE_CC_LEGACY_DCQCN is false: the firmware may run another congestion control, "
                  "which is not simulated; DCQCN stands in for it");
    return self->programmable.source || self->unconfined.source
               ? "a congestion control in the NIC's file that is not simulated"
               : NULL;
}

static bool read_line(reading *self, const char *line, GError **error) {
    g_auto(GStrv) words = words_of(line);
    if (!*words || **words == '#')
        return true;
    g_autofree char *name = bare_name(words[0]);
    guint64 value;
    unsigned port = 1U << port_of(words[0]);
    if (g_str_equal(name, "link_type") && read_value(self, words, &value, NULL))
        self->infiniband_ports =
            (self->infiniband_ports & ~port) | (value == INFINIBAND ? port : 0);
    if (self->has_ethernet && self->infiniband_ports & port) /* it runs no RoCE */
        return true;
    if (!key_of(name) && !is_mode(name) && !is_mask(words[0]) && !is_switch(words[0]))
        return true;
    if (!read_value(self, words, &value, error))
        return false;
    if (key_of(name))
        take_value(self, key_of(name), value);
    else if (is_mode(name))
        take_mode(self, words[0], name, value);
    else
        take_switch(self, is_mask(words[0]) ? value >> ROCE_PRIORITY & 1 : value);
    return true;
}

bool loom_import_connectx(const char *const *paths, const loom_import *into, GError **error) {
    reading self = {.into = into};
    for (; *paths; paths++) {
        g_autofree char *text = loom_read_text(*paths, error);
        g_auto(GStrv) lines = text ? g_strsplit(text, "\n", 0) : NULL;
        self.place = (loom_setting){.source = g_intern_string(*paths)};
        self.found = self.infiniband_ports = 0;
        self.has_ethernet =
            text &&
            g_regex_match_simple("LINK_TYPE_P\\d\\h+(\\S+\\h+ETH\\S*\\h+\\S+|ETH\\S*)\\h*$", text,
                                 G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_MULTILINE, 0);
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
    loom_import_value(into->settings, "cc", &self.place, self.off.source ? "none" : "dcqcn")
        ->implied_by = warn_of_other_algorithm(&self);
    loom_import_value(into->settings, "dcqcn.variant", &self.place, "connectx")->quiet =
        self.off.source != NULL;
    return true;
}
