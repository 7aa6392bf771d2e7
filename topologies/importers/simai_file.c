/* Reads SimAI's topology, which is like ns-3's except that the hosts are GPUs. Its NVSwitches
 * become the servers' NVLink, and each other link of a GPU's a NIC. */
#include "topologies/importers/ns3_file.h"

typedef struct {
    int64_t nodes;
    int64_t gpus; /* in a server */
    int64_t nvswitches;
    int64_t switches;
    int64_t links;
} header;

#define LOOM_CONFIG header
static const loom_param columns[] = {
    {LOOM_KEY(nodes), LOOM_RANGE(COUNT, "2", "4194304"), .help = ""},
    {LOOM_FIELD("GPUs in a server", gpus), LOOM_RANGE(COUNT, "1", "128"), .help = ""},
    {LOOM_FIELD("NVSwitches", nvswitches), LOOM_RANGE(COUNT, "0", "1048576"), .help = ""},
    {LOOM_KEY(switches), LOOM_RANGE(COUNT, "1", "65536"), .help = ""},
    {LOOM_KEY(links), LOOM_RANGE(COUNT, "1", "16777216"), .help = ""},
    {0}};

static const char *known_gpu(const char *model) {
    static const char *const models[][2] = {{"V100", "v100"}, {"A100", "a100"}, {"A800", "a100"},
                                            {"H100", "h100"}, {"H800", "h800"}, {"H200", "h200"},
                                            {"B200", "b200"}, {"B300", "b300"}};
    for (size_t i = 0; i < G_N_ELEMENTS(models); i++)
        if (g_ascii_strcasecmp(model, models[i][0]) == 0)
            return models[i][1];
    return NULL;
}

static bool describe_servers(loom_graph *graph, const loom_topology_input *input,
                             const loom_setting *place, const char *model, int64_t gpus,
                             const loom_file_node *gpu, GError **error) {
    if (!known_gpu(model) && !loom_setting_find(graph->machine.settings, "gpu")->source)
        loom_warn(input->scenario, place,
                  "the %.20s is taken for an h100 with the file's NVLink; server.gpu names another",
                  model);
    return loom_file_impose(input, "gpu", known_gpu(model) ? known_gpu(model) : "h100", false,
                            error) &&
           loom_file_impose(input, "gpus", loom_show_exactly((double)gpus).text, true, error) &&
           loom_file_impose(input, "nics", loom_show_exactly((double)gpus * gpu->ports).text, true,
                            error) &&
           loom_file_impose(input, "nic_ports", "1", true, error) &&
           (!gpu->nvlink_rate ||
            loom_file_impose(input, "nvlink_rate",
                             loom_write_quantity((double)gpu->nvlink_rate, LOOM_UNIT_RATE, 9).text,
                             false, error)) &&
           loom_file_reread_server(graph, input, error);
}

bool loom_read_simai_topology(loom_graph *graph, loom_lines *lines,
                              const loom_topology_input *input, GError **error) {
    header count;
    const loom_setting place = lines->place;
    const char *model = g_ptr_array_steal_index(lines->words, lines->words->len - 1);
    if (!loom_lines_read_row(lines, columns, &count, error))
        return false;
    g_auto(loom_wiring) wiring = {
        .count = {count.nodes, count.nvswitches + count.switches, count.links},
        .nvswitches = count.nvswitches,
        .gpus = count.gpus};
    if (!loom_wiring_read(&wiring, lines, input, error))
        return false;
    if ((count.nodes - wiring.count.switches) % count.gpus)
        return loom_refuse(
            error, &place,
            "expected the nodes that are no switches to make whole servers of %d GPUs",
            (int)count.gpus);
    const loom_file_node *first = loom_wiring_first_host(&wiring),
                         *odd = loom_wiring_odd_host(&wiring);
    if (odd)
        return loom_refuse(error, &place,
                           "GPUs %d and %d differ in their links: expected all to have as many "
                           "NICs, and the same NVLink",
                           (int)(first - wiring.nodes), (int)(odd - wiring.nodes));
    if (!describe_servers(graph, input, &place, model, count.gpus, first, error))
        return false;
    loom_wiring_build(&wiring, graph);
    return true;
}
