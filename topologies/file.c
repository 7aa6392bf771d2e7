/* A topology from another simulator's file, whose first word tells the format. */
#include "topologies/file.h"

enum { SIMAI_WORDS = 6 };

typedef struct {
    const char *path;
} file_config;

#define LOOM_CONFIG file_config
static const loom_param params[] = {
    {LOOM_KEY(path), .type = LOOM_PARAM_PATH,
     .help = "A topology file of the ns-3 HPCC simulator or of SimAI, or a .topo file of htsim."},
    {0}};

static bool build(loom_graph *graph, const void *data, const loom_site *site, GError **error) {
    g_autoptr(loom_lines) lines = loom_lines_open(((const file_config *)data)->path, error);
    if (!lines)
        return false;
    if (loom_lines_has_number(lines, 0) && lines->words->len == SIMAI_WORDS)
        return loom_read_simai_topology(graph, lines, site, error);
    if (graph->nics > 1)
        return loom_refuse(error, loom_setting_find(graph->machine.settings, "nics"),
                           "this file gives each host one link: expected server.nics = 1");
    if (loom_lines_has_number(lines, 0))
        return loom_read_ns3_topology(graph, lines, site, error);
    if (loom_lines_has(lines, 0, "Nodes") || loom_lines_has(lines, 0, "Tiers") ||
        loom_lines_has(lines, 0, "Podsize"))
        return loom_read_htsim_topology(graph, lines, site, error);
    return loom_refuse(error, &lines->place,
                       "expected the counts of nodes, switches and links, as for ns-3, or "
                       "\"Nodes N\", as for htsim");
}

const loom_topology_ops loom_topology_file = {{"file", params, sizeof(file_config), NULL}, build};
