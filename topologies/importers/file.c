/* Builds a topology from a file, whose text tells the format. */
#include "topologies/importers/file.h"

#include "scenario/formats/file.h"
#include "topologies/importers/ns3_file.h"
#include "topologies/importers/slurm.h"

#include <string.h>

enum { SIMAI_WORDS = 6 };

typedef struct {
    const char *path;
    const char *const *host_names; /* patterns of the devices that are hosts, or NULL */
} file_config;

#define LOOM_CONFIG file_config
static const loom_param params[] = {
    {LOOM_KEY(path), .type = LOOM_PARAM_PATH,
     .help = "LLDP's tables of neighbours in a file or a folder, ibnetdiscover's output, a cabling "
             "list in CSV, Slurm's topology.conf or topology.yaml, or a topology "
             "file of the ns-3 HPCC simulator, SimAI or htsim."},
    {LOOM_KEY(host_names), .type = LOOM_PARAM_TEXTS,
     .fallback = "[\"host*\", \"gpu*\", \"node*\", \"srv*\", \"server*\", \"dgx*\"]",
     .help = "The devices of a cabling list that are hosts, where it gives no role. If it is set, "
             "LLDP's other hosts are left out."},
    {0}};

/* A site's file shares the cable of the group around it with the other sites. */
void loom_file_takes_cable(const loom_topology_input *input, bool rate, bool delay) {
    loom_setting_use(input->group, "rate", rate);
    loom_setting_use(input->group, "delay", delay);
}

bool loom_file_impose(const loom_topology_input *input, const char *key, const char *value,
                      bool is_wiring, GError **error) {
    loom_setting *group = loom_setting_group(input->scenario->root, "server"),
                 *own = loom_setting_find(group, key);
    if (!own || !own->source)
        loom_setting_put(group, loom_setting_new(LOOM_VALUE, key, value));
    else if (is_wiring && strcmp(own->text, value) != 0)
        return loom_refuse(error, own, "the topology's file has %s: expected that, or no such key",
                           value);
    return true;
}

bool loom_file_reread_server(loom_graph *graph, const loom_topology_input *input, GError **error) {
    if (!loom_machine_read(input->scenario->root, &graph->machine, error))
        return false;
    graph->nics = (uint32_t)(graph->machine.nics * graph->machine.nic_ports);
    return true;
}

bool loom_file_check_ports(const loom_graph *graph, uint32_t links, GError **error) {
    return graph->nics == links ||
           loom_refuse(error, loom_setting_find(graph->machine.settings, "nics"),
                       "this file gives each host %s link%s: expected server.nics = %u",
                       links == 1 ? "one" : loom_show_count(links).text, links == 1 ? "" : "s",
                       links);
}

static bool is_htsim(const loom_lines *lines) {
    return loom_lines_has(lines, 0, "Nodes") || loom_lines_has(lines, 0, "Tiers") ||
           loom_lines_has(lines, 0, "Podsize");
}

/* Says what the text is, if it is a fabric in a form that is not read. Otherwise returns NULL. */
static const char *unread_format(const char *text) {
    static const char *const formats[][2] = {
        {"^(Switch|Ca|Router)[ \\t]++: 0x[\\da-f]++ ports ",
         "a list of devices without their cables, as from ibnetdiscover -l or ibnodes"},
        {"^[<>] (\\[\\d++\\][^\"\\n]*+|(Switch|Ca|Rt)\\t\\d++ )\"[SHR]-",
         "the output of ibnetdiscover --diff"},
        {"^[^\\n=]*+==\\([^\\n)]*\\b(Active|Down)/[^\\n)]*+\\)==>", "the output of iblinkinfo"},
        {"^\\{ (SW|CA)(-SM)? Ports:", "a list of links from OpenSM or ibdiagnet"},
        {"^npus_count:", "an analytical network of ASTRA-sim"}};
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_regex_match_simple(formats[i][0], text, G_REGEX_RAW | G_REGEX_MULTILINE, 0))
            return formats[i][1];
    return NULL;
}

bool loom_is_topology_text(const char *text) {
    g_autoptr(loom_lines) lines = loom_lines_new(g_strdup(text), "");
    return unread_format(text) || loom_is_ibnetdiscover(text) || loom_is_lldp(text) ||
           loom_is_cabling_list(text) || loom_is_slurm_topology(text) || is_htsim(lines) ||
           loom_lines_has_number(lines, 0);
}

static bool read_simulators(loom_graph *graph, loom_lines *lines, const loom_topology_input *input,
                            GError **error) {
    bool is_numbered = loom_lines_has_number(lines, 0);
    /* SimAI's first line ends with a model of GPU, and ns3-datacenter's may end with a rate. */
    if (is_numbered && lines->words->len == SIMAI_WORDS &&
        !loom_is_bare_rate(loom_lines_word(lines, SIMAI_WORDS - 1)))
        return loom_read_simai_topology(graph, lines, input, error);
    if (is_numbered)
        return loom_read_ns3_topology(graph, lines, input, error);
    if (is_htsim(lines))
        return loom_file_check_ports(graph, 1, error) &&
               loom_read_htsim_topology(graph, lines, input, error);
    return loom_refuse(error, &lines->place,
                       "expected the counts of nodes, switches and links, as for ns-3; \"Nodes "
                       "N\", as for htsim; a "
                       "cabling list's header; SwitchName= or BlockName=, as for Slurm; a table of "
                       "LLDP neighbours; or "
                       "ibnetdiscover's records");
}

static bool build(loom_graph *graph, const void *data, const loom_topology_input *input,
                  GError **error) {
    const file_config *config = data;
    bool is_folder = g_file_test(config->path, G_FILE_TEST_IS_DIR);
    g_autofree char *text = is_folder ? NULL : loom_read_text(config->path, error);
    g_autoptr(loom_cabling) cabling = loom_cabling_new(graph, input, config->path);
    if (!text && !is_folder)
        return false;
    loom_file_takes_cable(input, false, false);
    loom_setting_find(input->group, "host_names")->used = false;
    if (is_folder || loom_is_lldp(text))
        return loom_read_lldp(cabling, text, config->host_names, error);
    /* A terminal's log may have other output beside a dump, which begins with this comment. */
    const char *unread = strstr(text, "# Topology file:") ? NULL : unread_format(text);
    if (unread)
        return loom_refuse(error, &cabling->place,
                           "this is %s, which is not read: expected another format, such as what "
                           "ibnetdiscover prints by default or with -p",
                           unread);
    if (loom_is_ibnetdiscover(text))
        return loom_read_ibnetdiscover(cabling, text, error);
    if (loom_is_cabling_list(text))
        return loom_read_cabling_list(cabling, text, config->host_names, error);
    if (loom_is_slurm_topology(text))
        return loom_read_slurm_topology(cabling, text, error);
    g_autoptr(loom_lines) lines = loom_lines_new(g_steal_pointer(&text), config->path);
    return read_simulators(graph, lines, input, error);
}

const loom_topology_ops loom_topology_file = {{"file", params, sizeof(file_config), NULL}, build};
