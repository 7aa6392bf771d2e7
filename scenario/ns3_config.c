/* Translates an ns-3 config file into settings, line by line. A table gives each of its keys a
 * function that takes the line. */
#include "scenario/ns3_config.h"

#include "scenario/formats/lines.h"

#include <string.h>

typedef struct {
    loom_lines *lines;
    loom_scenario *scenario;
    loom_setting *root; /* the settings made so far */
    loom_setting *maps; /* a list of overrides by port rate, from the ECN maps */
    char *folder;       /* the config file's own */
    char *base;         /* the folder that its paths start from; NULL until a file is found */
    GPtrArray *idle;    /* names of the keys that have no effect */
    char *fct_name;     /* the file for flow completion times, as written; or NULL */
    bool has_window;    /* a window limits the bytes in flight */
    bool scales_window; /* that window follows the rate */
    bool has_stop_time;
    bool uses_irn; /* which overrules L2_BACK_TO_ZERO, wherever that stands */
} importer;

typedef struct key key;
struct key {
    const char *name; /* as ns-3 spells it */
    bool (*take)(importer *work, const key *own, GError **error);
    const char *targets; /* loomsim's keys, separated by spaces, unless `take` uses it otherwise */
    const char *unit;    /* appended to the value, unless `take` uses it otherwise; may be NULL */
};

bool loom_is_ns3_config(const char *text) {
    return g_regex_match_simple("^[ \\t]*(TOPOLOGY_FILE|FLOW_FILE|CC_MODE)[ \\t]+[^\\s=:]", text,
                                G_REGEX_MULTILINE | G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* Such a file sets the keys of every algorithm, so those that go unused are no mistake. */
static loom_setting *put_in(const importer *work, loom_setting *group, const char *path,
                            loom_form form, const char *text) {
    loom_setting *setting = loom_setting_new(form, NULL, text);
    setting->source = work->lines->place.source;
    setting->line = work->lines->place.line;
    setting->folder = ".";
    setting->quiet = true;
    return loom_setting_place(group, path, setting);
}

static loom_setting *put(const importer *work, const char *path, const char *text) {
    return put_in(work, work->root, path, LOOM_VALUE, text);
}

static const char *value_of(const importer *work) {
    return loom_lines_word(work->lines, 1);
}

static bool expect_values(const importer *work, guint count, GError **error) {
    guint given = work->lines->words->len - 1;
    return given == count ||
           loom_refuse(error, &work->lines->place, "%s: expected %u value%s; got %u",
                       loom_lines_word(work->lines, 0), count, count == 1 ? "" : "s", given);
}

static bool read_number(const importer *work, guint index, const char *most, double *number,
                        GError **error) {
    loom_param param = {
        .name = loom_lines_word(work->lines, 0), LOOM_RANGE(RATIO, "0", most), .help = ""};
    return loom_lines_read(work->lines, index, &param, number, error);
}

static bool read_flag(const importer *work, bool *flag, GError **error) {
    *flag = loom_lines_has(work->lines, 1, "1");
    return expect_values(work, 1, error) &&
           (*flag || loom_lines_has(work->lines, 1, "0") ||
            loom_refuse(error, &work->lines->place, "%s: expected 0 or 1; got \"%s\"",
                        loom_lines_word(work->lines, 0), value_of(work)));
}

static bool take_value(importer *work, const key *own, GError **error) {
    double number;
    if (!expect_values(work, 1, error) ||
        (own->unit && !read_number(work, 1, "1e18", &number, error)))
        return false;
    g_autofree char *text = g_strconcat(value_of(work), own->unit, NULL);
    g_auto(GStrv) targets = g_strsplit(own->targets, " ", 0);
    for (char **target = targets; *target; target++)
        put(work, *target, text);
    return true;
}

/* Here `unit` holds the values that 0 and 1 stand for; NULL means false and true. */
static bool take_flag(importer *work, const key *own, GError **error) {
    bool flag;
    if (!read_flag(work, &flag, error))
        return false;
    g_auto(GStrv) values = g_strsplit(own->unit ? own->unit : "false true", " ", 0);
    put(work, own->targets, values[flag]);
    return true;
}

static bool take_window(importer *work, const key *own, GError **error) {
    return read_flag(work, own->targets ? &work->scales_window : &work->has_window, error);
}

static bool take_go_back(importer *work, const key *own, GError **error) {
    if (loom_lines_has(work->lines, 1, "1"))
        loom_warn(work->scenario, &work->lines->place,
                  "%s: a loss goes back to the start of the flow, not of its chunk", own->name);
    return take_flag(work, own, error);
}

/* ConWeave's NICs, unlike HPCC's, resend after 4 ms without an ACK, and never give up. */
static void add_timer(const importer *work) {
    put(work, "nic.ack_timeout", "10");
    put(work, "nic.retry_count", "1000");
    put(work, "nic.adaptive_retransmission", "false");
    put(work, "nic.loss_probes", "false");
}

static bool take_pfc(importer *work, const key *own, GError **error) {
    add_timer(work);
    return take_flag(work, own, error);
}

static bool take_irn(importer *work, const key *own G_GNUC_UNUSED, GError **error) {
    add_timer(work);
    put(work, "nic.selective.gap", "loss");
    put(work, "nic.selective.low_timeout", "100us");
    put(work, "nic.selective.high_timeout", "320us");
    return read_flag(work, &work->uses_irn, error);
}

static bool take_balancer(importer *work, const key *own, GError **error) {
    bool is_ecmp = loom_lines_has(work->lines, 1, "0"),
         is_drill = loom_lines_has(work->lines, 1, "2");
    if (!loom_setting_find(work->root, "nic.reliability"))
        put(work, "nic.reliability", "go_back_n"); /* even if packets are reordered */
    if (is_drill)
        loom_warn(work->scenario, &work->lines->place,
                  "%s 2 runs as routing.kind = adaptive, which compares all of a switch's queues "
                  "where DRILL samples two",
                  own->name);
    put(work, own->targets,
        is_ecmp    ? "ecmp"
        : is_drill ? "adaptive"
                   : value_of(work))
        ->objection =
        is_ecmp || is_drill
            ? NULL
            : "this LB_MODE is not built in: expected 0 (ECMP) or 2 (DRILL), or else --set "
              "routing.kind=NAME; flowlet is the nearest to 3 (CONGA) and 6 (LetFlow)";
    return expect_values(work, 1, error);
}

/* ConWeave runs for up to 10 s after the last flow arrives. */
static bool take_last_arrival(importer *work, const key *own, GError **error) {
    double seconds;
    if (!expect_values(work, 1, error) || !read_number(work, 1, "1e6", &seconds, error))
        return false;
    g_autofree char *text = g_strconcat(loom_show_exactly(seconds + 10).text, "s", NULL);
    if (!work->has_stop_time)
        put(work, own->targets, text);
    return true;
}

static bool take_nic_pauses(importer *work, const key *own, GError **error) {
    return expect_values(work, 1, error) &&
           (loom_lines_has(work->lines, 1, "0") ||
            loom_refuse(error, &work->lines->place,
                        "%s: pauses by the NICs are not imported: expected 0, and `faults` in a "
                        "scenario",
                        own->name));
}

static bool take_stop_time(importer *work, const key *own, GError **error) {
    double seconds;
    if (!read_number(work, 1, "1e300", &seconds, error))
        return false;
    work->has_stop_time = true;
    if (seconds <= loom_seconds(LOOM_HORIZON))
        return take_value(work, own, error);
    put(work, own->targets, "never");
    return true;
}

static bool take_mode(importer *work, const key *own, GError **error) {
    enum { ASTRA_MODE = 12 }; /* ASTRA-sim's config has it, and its NICs have no case for it */
    static const char *const modes[] = {
        "none", "dcqcn", [3] = "hpcc", [7] = "timely", "dctcp", [ASTRA_MODE] = "none"};
    double mode;
    if (!expect_values(work, 1, error) || !read_number(work, 1, "1e9", &mode, error))
        return false;
    const char *name = (size_t)mode < G_N_ELEMENTS(modes) ? modes[(size_t)mode] : NULL;
    if (mode == ASTRA_MODE)
        loom_warn(work->scenario, &work->lines->place,
                  "CC_MODE 12 names no algorithm in astra-network-ns3, so it means nic.cc = none");
    put(work, own->targets, name ? name : value_of(work))->objection =
        name ? NULL
             : "this CC_MODE is not built in: expected 1 (DCQCN), 3 (HPCC), 7 (TIMELY) or 8 "
               "(DCTCP), or else --set nic.cc=NAME";
    return true;
}

static loom_setting *add_entry(const importer *work, const char *path) {
    loom_setting *list = loom_setting_find(work->root, path);
    list = list ? list : put_in(work, work->root, path, LOOM_LIST, NULL);
    return loom_setting_put(list, loom_setting_new(LOOM_GROUP, NULL, NULL));
}

/* A count, then pairs of a port's bit/s and a value. */
static bool take_map(importer *work, const key *own, GError **error) {
    double count, number;
    if (!read_number(work, 1, "1000", &count, error))
        return false;
    guint values = 1 + 2 * (guint)count;
    if (work->lines->words->len - 1 > values) {
        loom_warn(work->scenario, &work->lines->place,
                  "%s counts %s pairs, so the rest are left out, as in ns-3", own->name,
                  value_of(work));
        g_ptr_array_set_size(work->lines->words, (gint)values + 1);
    }
    if (!expect_values(work, values, error))
        return false;
    for (guint i = 2; i < work->lines->words->len; i += 2) {
        if (!read_number(work, i, "1e14", &number, error) ||
            !read_number(work, i + 1, "1e9", &number, error))
            return false;
        g_autofree char *rate = g_strconcat(loom_lines_word(work->lines, i), "bps", NULL);
        g_autofree char *value = g_strconcat(loom_lines_word(work->lines, i + 1), own->unit, NULL);
        loom_setting *entry =
            loom_setting_put(work->maps, loom_setting_new(LOOM_GROUP, NULL, NULL));
        put_in(work, entry, "port_rate", LOOM_VALUE, rate);
        put_in(work, entry, own->targets, LOOM_VALUE, value);
    }
    return true;
}

/* ns-3 takes paths from its working folder. That is one above the config file's in HPCC, two in
 * ns3-datacenter and three in ConWeave. A file that is in none of these may have been copied to lie
 * beside the config file. */
static char *locate(importer *work, const char *name) {
    g_autofree char *above = g_build_filename(work->folder, "..", NULL);
    g_autofree char *second = g_build_filename(above, "..", NULL);
    g_autofree char *third = g_build_filename(second, "..", NULL);
    const char *bases[] = {work->folder, above, ".", second, third};
    for (size_t i = 0; i < G_N_ELEMENTS(bases); i++) {
        g_autofree char *path =
            g_path_is_absolute(name) ? g_strdup(name) : g_build_filename(bases[i], name, NULL);
        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            continue;
        if (!work->base && !g_path_is_absolute(name))
            work->base = g_strdup(bases[i]);
        return g_steal_pointer(&path);
    }
    g_autofree char *file = g_path_get_basename(name);
    g_autofree char *beside = g_build_filename(work->folder, file, NULL);
    if (!g_file_test(beside, G_FILE_TEST_EXISTS))
        return NULL;
    loom_warn(work->scenario, &work->lines->place, "there is no %s, so %s is read", name, beside);
    return g_steal_pointer(&beside);
}

static bool take_input(importer *work, const key *own, GError **error) {
    if (!expect_values(work, 1, error))
        return false;
    g_autofree char *path = locate(work, value_of(work));
    put(work, own->targets, path ? path : value_of(work))->objection =
        path ? NULL
             : "there is no such file beside this one, from the three folders above, or from the "
               "working folder";
    return true;
}

static bool take_output(importer *work, const key *own G_GNUC_UNUSED, GError **error) {
    g_free(work->fct_name);
    work->fct_name = g_strdup(value_of(work));
    return expect_values(work, 1, error);
}

static bool take_link_down(importer *work, const key *own, GError **error) {
    double time;
    return expect_values(work, 3, error) && read_number(work, 1, "1e18", &time, error) &&
           (time == 0 ||
            loom_refuse(error, &work->lines->place,
                        "%s: failures are not imported: expected 0 0 0, and `faults` in a scenario",
                        own->name));
}

/* `targets` is the one value that is modelled, if there is one. */
static bool take_idle(importer *work, const key *own, GError **error) {
    if (!own->targets)
        g_ptr_array_add(work->idle, (char *)own->name);
    else if (!loom_lines_has(work->lines, 1, own->targets))
        loom_warn(work->scenario, &work->lines->place,
                  "%s %s is not modelled: the run is as with %s", own->name, value_of(work),
                  own->targets);
    return expect_values(work, 1, error);
}

#define EACH_RATE(name) "nic.dcqcn." name " nic.hpcc." name " nic.timely." name " nic.dctcp." name

static const key keys[] = {
    {"TOPOLOGY_FILE", take_input, "topology.path", NULL},
    {"FLOW_FILE", take_input, "workload.path", NULL},
    {"FCT_OUTPUT_FILE", take_output, NULL, NULL},
    {"SIMULATOR_STOP_TIME", take_stop_time, "stop_time", "s"},
    {"PACKET_PAYLOAD_SIZE", take_value, "nic.mtu", NULL},
    {"BUFFER_SIZE", take_value, "switch.buffer", "MiB"},
    {"ERROR_RATE_PER_LINK", take_value, "topology.loss", NULL},
    {"ENABLE_QCN", take_flag, "switch.ecn.enabled", NULL},
    {"KMIN_MAP", take_map, "switch.ecn.kmin", "kB"},
    {"KMAX_MAP", take_map, "switch.ecn.kmax", "kB"},
    {"PMAX_MAP", take_map, "switch.ecn.pmax", NULL},
    {"CC_MODE", take_mode, "nic.cc", NULL},
    {"ALPHA_RESUME_INTERVAL", take_value, "nic.dcqcn.alpha_resume_interval", "us"},
    {"RATE_DECREASE_INTERVAL", take_value, "nic.dcqcn.rate_decrease_interval", "us"},
    {"RP_TIMER", take_value, "nic.dcqcn.rp_timer", "us"},
    {"CLAMP_TARGET_RATE", take_flag, "nic.dcqcn.clamp_target_rate", NULL},
    {"FAST_RECOVERY_TIMES", take_value, "nic.dcqcn.fast_recovery_times", NULL},
    {"EWMA_GAIN", take_value, "nic.dcqcn.g nic.dctcp.g", NULL},
    {"RATE_AI", take_value, "nic.dcqcn.rate_ai nic.hpcc.additive_step nic.timely.additive_step",
     NULL},
    {"RATE_HAI", take_value, "nic.dcqcn.rate_hai nic.timely.hyper_step", NULL},
    {"MIN_RATE", take_value, EACH_RATE("min_rate"), NULL},
    {"DCTCP_RATE_AI", take_value, "nic.dctcp.additive_step", NULL},
    {"U_TARGET", take_value, "nic.hpcc.eta", NULL},
    {"MI_THRESH", take_value, "nic.hpcc.max_stage", NULL},
    {"FAST_REACT", take_flag, "nic.hpcc.fast_react", NULL},
    {"HAS_WIN", take_window, NULL, NULL},
    {"VAR_WIN", take_window, "scaled", NULL},
    {"GLOBAL_T", take_flag, "nic.base_rtt", "own longest"},
    {"ACK_HIGH_PRIO", take_flag, "nic.acks_pass_pauses", NULL},
    {"L2_BACK_TO_ZERO", take_go_back, "nic.reliability", "go_back_n go_back_0"},
    {"LINK_DOWN", take_link_down, NULL, NULL},
    {"USE_DYNAMIC_PFC_THRESHOLD", take_idle, "1", NULL},
    {"L2_ACK_INTERVAL", take_idle, "1", NULL},
    {"RATE_BOUND", take_idle, "1", NULL},
    {"MULTI_RATE", take_idle, "0", NULL},
    {"SAMPLE_FEEDBACK", take_idle, "0", NULL},
    /* ConWeave's */
    {"ENABLE_PFC", take_pfc, "switch.pfc.enabled", NULL},
    {"ENABLE_IRN", take_irn, NULL, NULL},
    {"LB_MODE", take_balancer, "routing.kind", NULL},
    {"RANDOM_SEED", take_value, "seed", NULL},
    {"FLOWGEN_STOP_TIME", take_last_arrival, "stop_time", NULL},
    /* ASTRA-sim's and SimAI's */
    {"NIC_TOTAL_PAUSE_TIME", take_nic_pauses, NULL, NULL},
};

/* They tune encodings, or ask for outputs, that do not exist here. */
static const char *const idle_keys[] = {
    "ENABLE_TRACE",   "TRACE_FILE",   "TRACE_OUTPUT_FILE", "PFC_OUTPUT_FILE", "QLEN_MON_FILE",
    "QLEN_MON_START", "QLEN_MON_END", "L2_CHUNK_SIZE",     "INT_MULTI",       "PINT_LOG_BASE",
    "PINT_PROB",      "PAUSE_TIME",   "DATA_RATE",         "LINK_DELAY"};

/* The forks' outputs, their notes of how the flows were made, and the timers of LB_MODE 9. */
static const char *const idle_fork_keys =
    "^(\\w+_MON_(DETAIL_)?(FILE|INTERVAL)|MON_START|MON_END|SW_MONITORING_INTERVAL|CNP_OUTPUT_FILE|"
    "FLOW_INPUT_FILE|FLOWGEN_START_TIME|LOAD|CONWEAVE_\\w+)$";

static void warn_of_unknown(const importer *work, const char *word, const GPtrArray *names) {
    g_autofree char *hint = loom_hint(word, names);
    loom_warn(work->scenario, &work->lines->place, "%s is unknown, so the run is as without it%s",
              word, hint);
}

static bool take_line(importer *work, GError **error) {
    loom_lines *lines = work->lines;
    for (guint i = 1; i < lines->words->len; i++)
        if (*loom_lines_word(lines, i) == '{') /* a remark, as in upstream's config_doc.txt */
            g_ptr_array_set_size(lines->words, (gint)i);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const key *own = keys; own < keys + G_N_ELEMENTS(keys); own++) {
        if (loom_lines_has(lines, 0, own->name))
            return own->take(work, own, error);
        g_ptr_array_add(names, (char *)own->name);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(idle_keys); i++)
        if (loom_lines_has(lines, 0, idle_keys[i]))
            return take_idle(work, &(key){.name = idle_keys[i]}, error);
    const char *word = loom_lines_word(lines, 0);
    if (g_regex_match_simple(idle_fork_keys, word, G_REGEX_RAW | G_REGEX_CASELESS, 0))
        return take_idle(work, &(key){.name = word}, error);
    if (lines->words->len < 2 || !g_regex_match_simple("^[A-Z][A-Z0-9_]+$", word, G_REGEX_RAW, 0))
        return loom_refuse(error, &lines->place, "expected a KEY and its value; got \"%s\"", word);
    warn_of_unknown(work, word, names);
    return true;
}

/* Each priority that the flows use has a queue of its own. The workload checks the file itself. */
static void add_classes(const importer *work) {
    g_autoptr(loom_lines) flows =
        loom_lines_open(loom_setting_find(work->root, "workload.path")->text, NULL);
    unsigned used = 0;
    int64_t count = flows ? g_ascii_strtoll(loom_lines_word(flows, 0), NULL, 10) : 0;
    for (; count > 0 && loom_lines_next(flows); count--)
        used |= 1U << (g_ascii_strtoull(loom_lines_word(flows, 2), NULL, 10) % 8);
    for (int priority = 0; __builtin_popcount(used) > 1 && priority < 8; priority++)
        if (used >> priority & 1)
            put_in(work, add_entry(work, "switch.classes"), "dscp", LOOM_VALUE,
                   loom_show_count(loom_ns3_dscp(priority)).text);
}

static bool import(importer *work, GError **error) {
    /* The first two say what kind of file this is; the rest are that program's own defaults. */
    static const char *const start[][2] = {{"topology.kind", "file"},
                                           {"workload.kind", "flows"},
                                           {"switch.buffer", "16MiB"},
                                           {"stop_time", "3.01s"},
                                           {"nic.acks_pass_pauses", "false"},
                                           {"nic.hpcc.max_stage", "5"},
                                           {"nic.dcqcn.fast_recovery_times", "5"},
                                           {"nic.dcqcn.alpha_resume_interval", "55us"}};
    for (size_t i = 0; i < G_N_ELEMENTS(start); i++)
        put(work, start[i][0], start[i][1]);
    do {
        if (!take_line(work, error))
            return false;
    } while (loom_lines_next(work->lines));
    work->lines->place.line = 0;
    if (!loom_setting_find(work->root, "topology.path") ||
        !loom_setting_find(work->root, "workload.path"))
        return loom_refuse(error, &work->lines->place,
                           "expected a TOPOLOGY_FILE and a FLOW_FILE. SimAI.conf, which names no "
                           "topology, is not read");
    const char *window = work->scales_window ? "scaled" : "fixed";
    put(work, "nic.bdp_window", work->has_window ? window : "none");
    if (work->uses_irn)
        put(work, "nic.reliability", "selective");
    add_classes(work);
    g_autofree char *idle = loom_join_names(work->idle);
    if (*idle)
        loom_warn(work->scenario, &work->lines->place, "these have no effect: %s", idle);
    return true;
}

/* Beside the config file, if the folder that it asks for is not there. */
static char *place_output(const importer *work) {
    const char *name = work->fct_name;
    g_autofree char *path =
        g_path_is_absolute(name)
            ? g_strdup(name)
            : g_build_filename(work->base ? work->base : work->folder, name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *file = g_path_get_basename(path);
    return g_file_test(folder, G_FILE_TEST_IS_DIR) ? g_steal_pointer(&path)
                                                   : g_build_filename(work->folder, file, NULL);
}

loom_setting *loom_read_ns3_config(const char *text, const char *path, loom_scenario *scenario,
                                   GError **error) {
    g_autoptr(loom_lines) lines = loom_lines_new(g_strdup(text), path);
    g_autoptr(loom_setting) root = loom_setting_new(LOOM_GROUP, NULL, NULL);
    g_autoptr(GPtrArray) idle = g_ptr_array_new();
    g_autofree char *folder = g_path_get_dirname(path);
    scenario->ns3_maps = loom_setting_new(LOOM_LIST, "overrides", NULL);
    scenario->ns3_maps->source = lines->place.source;
    importer work = {lines,        scenario,          root, scenario->ns3_maps, folder,
                     .idle = idle, .has_window = true};
    root->source = lines->place.source;
    bool imported = import(&work, error);
    scenario->fct_path = work.fct_name ? place_output(&work) : NULL;
    g_free(work.fct_name);
    g_free(work.base);
    return imported ? g_steal_pointer(&root) : NULL;
}

/* Whether --set gave the key that a map's entry holds. */
static bool is_replaced(const loom_setting *root, const loom_setting *entry) {
    const char *name = loom_setting_at(loom_setting_find(entry, "switch.ecn"), 0)->name;
    g_autofree char *scaled = g_strconcat(name, "_per_gbps", NULL);
    const loom_setting *ecn = loom_setting_find(root, "switch.ecn");
    const loom_setting *given[] = {loom_setting_find(ecn, name), loom_setting_find(ecn, scaled)};
    return (given[0] && !given[0]->quiet) || (given[1] && !given[1]->quiet);
}

void loom_ns3_add_maps(loom_scenario *scenario) {
    loom_setting *list = loom_setting_new(LOOM_LIST, "overrides", NULL);
    loom_setting *later = loom_setting_find(scenario->root, "overrides");
    for (guint i = 0; i < scenario->ns3_maps->children->len; i++)
        if (!is_replaced(scenario->root, loom_setting_at(scenario->ns3_maps, i)))
            loom_setting_put(list, loom_setting_copy(loom_setting_at(scenario->ns3_maps, i)));
    for (guint i = 0; i < loom_groups_count(later); i++) {
        loom_setting *entry = loom_setting_copy(loom_groups_at(later, i));
        g_clear_pointer(&entry->name, g_free);
        loom_setting_put(list, entry);
    }
    list->source = scenario->ns3_maps->source;
    loom_setting_put(scenario->root, list);
}

void loom_ns3_warn_of_unmapped(loom_scenario *scenario) {
    const loom_setting *kmin = loom_setting_find(scenario->root, "switch.ecn.kmin");
    const loom_setting *scale = loom_setting_find(scenario->root, "switch.ecn.kmin_per_gbps");
    if (scenario->ns3_maps->children->len && kmin && !kmin->source && kmin->used && scale &&
        scale->quiet)
        loom_warn(scenario, &(loom_setting){.source = scenario->ns3_maps->source},
                  "KMIN_MAP lacks the rate of some links; their thresholds scale with the rate");
}
