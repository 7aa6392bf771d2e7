/* The ns-3 HPCC simulator's topology: three counts, the ids of the switches, and a row for each
 * link. Hosts are numbered in the order of their ids; a switch keeps its id in its name. */
#include "topologies/file.h"

#include <string.h>

typedef struct {
    int64_t nodes, switches, links;
} counts;

#define LOOM_CONFIG counts
static const loom_param count_columns[] = {
    {LOOM_KEY(nodes), LOOM_RANGE(COUNT, "2", "4194304"), .help = ""},
    {LOOM_KEY(switches), LOOM_RANGE(COUNT, "0", "65536"), .help = ""},
    {LOOM_KEY(links), LOOM_RANGE(COUNT, "1", "16777216"), .help = ""},
    {0}};
#undef LOOM_CONFIG

typedef struct {
    int64_t a, b;
    loom_cable cable;
} link_row;

#define NODE_ID LOOM_RANGE(COUNT, "0", "4194304"), .help = ""
#define LOOM_CONFIG link_row
static const loom_param link_columns[] = {
    {LOOM_FIELD("node", a), NODE_ID},
    {LOOM_FIELD("other node", b), NODE_ID},
    {LOOM_FIELD("rate", cable.rate), LOOM_LINK_RATE, .help = ""},
    {LOOM_FIELD("delay", cable.delay), LOOM_LINK_DELAY, .help = ""},
    {LOOM_FIELD("error rate", cable.loss), LOOM_RANGE(RATIO, "0", "1"), .help = ""},
    {0}};

typedef struct {
    bool is_switch;
    loom_tier tier;
    uint32_t ports, vertex;
} file_node;

typedef struct {
    counts count;
    file_node *nodes; /* by id */
    GArray *links;
    double usual_loss;
} draft;

static bool check_id(const draft *work, const loom_lines *lines, int64_t id, GError **error) {
    return id < work->count.nodes ||
           loom_refuse(error, &lines->place, "there is no node %d: expected 0 to %d", (int)id,
                       (int)work->count.nodes - 1);
}

static bool read_switch_ids(draft *work, loom_lines *lines, GError **error) {
    static const loom_param column = {.name = "switch", NODE_ID};
    for (int64_t listed = 0; listed < work->count.switches;) {
        unsigned last_line = lines->place.line;
        bool more = loom_lines_next(lines);
        if (!more || (lines->words->len == 5 &&
                      g_ascii_isalpha(strchr(loom_lines_word(lines, 2), '\0')[-1]))) {
            lines->place.line = last_line; /* the links have begun */
            return loom_refuse(error, &lines->place, "expected the ids of %d switches; got %d",
                               (int)work->count.switches, (int)listed);
        }
        for (guint i = 0; i < lines->words->len; i++) {
            int64_t id;
            if (!loom_lines_read(lines, i, &column, &id, error) ||
                !check_id(work, lines, id, error))
                return false;
            if (work->nodes[id].is_switch || ++listed > work->count.switches)
                return loom_refuse(error, &lines->place,
                                   "expected the ids of %d switches, once each",
                                   (int)work->count.switches);
            work->nodes[id] = (file_node){.is_switch = true, .tier = LOOM_TIER_CORE};
        }
    }
    return true;
}

static bool plug_in(draft *work, const loom_lines *lines, int64_t id, int64_t peer,
                    GError **error) {
    file_node *node = &work->nodes[id];
    if (!node->is_switch && (node->ports > 0 || !work->nodes[peer].is_switch))
        return loom_refuse(error, &lines->place,
                           "node %d is a host, and this links it %s: expected each host to have "
                           "one link, to a switch",
                           (int)id, node->ports > 0 ? "a second time" : "to a host");
    if (!node->is_switch)
        work->nodes[peer].tier = LOOM_TIER_LEAF;
    return ++node->ports <= LOOM_MOST_PORTS ||
           loom_refuse(error, &lines->place, "expected at most %d links at a switch",
                       LOOM_MOST_PORTS);
}

static bool take_link(void *context, const loom_lines *lines, GError **error) {
    draft *work = context;
    link_row link;
    if (!loom_lines_read_row(lines, link_columns, &link, error) ||
        !check_id(work, lines, MAX(link.a, link.b), error))
        return false;
    if (link.a == link.b)
        return loom_refuse(error, &lines->place, "expected two different nodes");
    link.cable.loss = link.cable.loss > 0 ? link.cable.loss : work->usual_loss;
    g_array_append_val(work->links, link);
    return plug_in(work, lines, link.a, link.b, error) &&
           plug_in(work, lines, link.b, link.a, error);
}

static void find_spines(draft *work) {
    for (guint i = 0; i < work->links->len; i++) {
        const link_row *link = &g_array_index(work->links, link_row, i);
        loom_tier *a = &work->nodes[link->a].tier, *b = &work->nodes[link->b].tier;
        if (MIN(*a, *b) == LOOM_TIER_LEAF && MAX(*a, *b) == LOOM_TIER_CORE)
            *(*a > *b ? a : b) = LOOM_TIER_SPINE;
    }
}

static void add_tier(loom_graph *graph, draft *work, loom_tier tier) {
    uint32_t count = 0;
    for (uint32_t id = 0; id < work->count.nodes; id++)
        count += work->nodes[id].tier == tier;
    for (uint32_t id = 0, next = loom_graph_add_tier(graph, tier, count); id < work->count.nodes;
         id++) {
        if (work->nodes[id].tier != tier)
            continue;
        loom_vertex *vertex = loom_graph_vertex(graph, next);
        work->nodes[id].vertex = next++;
        vertex->file_id = id;
        if (tier != LOOM_TIER_HOST) {
            g_free(vertex->name);
            vertex->name = g_strdup_printf("switch%u", id);
        }
    }
}

bool loom_read_ns3_topology(loom_graph *graph, loom_lines *lines, const loom_site *site,
                            GError **error) {
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(link_row));
    draft work = {.links = links, .usual_loss = site->cable.loss};
    loom_setting header = lines->place;
    if (!loom_lines_read_row(lines, count_columns, &work.count, error))
        return false;
    if (work.count.switches >= work.count.nodes)
        return loom_refuse(error, &header, "expected more nodes than switches: the rest are hosts");
    g_autofree file_node *nodes = work.nodes = g_new0(file_node, (size_t)work.count.nodes);
    if (!read_switch_ids(&work, lines, error) ||
        !loom_lines_take_rows(lines, work.count.links, header.line, site->scenario, take_link,
                              &work, error))
        return false;
    for (uint32_t id = 0; id < work.count.nodes; id++)
        if (!nodes[id].is_switch && nodes[id].ports == 0)
            return loom_refuse(error, &header, "node %u is a host, and none of the %d links is its",
                               id, (int)work.count.links);
    find_spines(&work);
    for (loom_tier tier = 0; tier < LOOM_TIER_COUNT; tier++)
        add_tier(graph, &work, tier);
    for (guint i = 0; i < links->len; i++) {
        const link_row *link = &g_array_index(links, link_row, i);
        loom_graph_connect(graph, nodes[link->a].vertex, nodes[link->b].vertex, link->cable);
    }
    return true;
}
