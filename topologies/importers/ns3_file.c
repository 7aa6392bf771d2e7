/* Reads the ns-3 HPCC simulator's topology: three counts, the ids of the switches, and a row for
 * each link. Hosts are numbered in the order of their ids; a switch keeps its id in its name.
 * Where there is no switch, the hosts forward. The fork ns3-datacenter also counts its ToRs. */
#include "topologies/importers/ns3_file.h"

#include "topologies/generators/direct.h"

#include <string.h>

#define LOOM_CONFIG loom_file_counts
static const loom_param count_columns[] = {
    {LOOM_KEY(nodes), LOOM_RANGE(COUNT, "2", "4194304"), .help = ""},
    {LOOM_KEY(switches), LOOM_RANGE(COUNT, "0", "65536"), .help = ""},
    {LOOM_KEY(links), LOOM_RANGE(COUNT, "1", "16777216"), .help = ""},
    {0}};
#undef LOOM_CONFIG

typedef struct {
    int64_t a; /* a node's id in the file */
    int64_t b; /* the other's */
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

bool loom_is_bare_rate(const char *word) {
    return g_ascii_strtod(word, NULL) > LOOM_MOST_LINKS;
}

static bool check_id(const loom_wiring *work, const loom_lines *lines, int64_t id, GError **error) {
    return id < work->count.nodes ||
           loom_refuse(error, &lines->place, "there is no node %d: expected 0 to %d", (int)id,
                       (int)work->count.nodes - 1);
}

static bool read_switch_ids(loom_wiring *work, loom_lines *lines, GError **error) {
    static const loom_param column = {.name = "switch", NODE_ID};
    for (int64_t listed = 0; listed < work->count.switches;) {
        unsigned last_line = lines->place.line;
        bool more = loom_lines_next(lines);
        const char *third = more ? loom_lines_word(lines, 2) : "";
        if (!more || (lines->words->len == 5 &&
                      (g_ascii_isalpha(strchr(third, '\0')[-1]) || loom_is_bare_rate(third)))) {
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
            work->nodes[id] = (loom_file_node){.is_switch = true,
                                               .is_nvswitch = listed <= work->nvswitches,
                                               .tier = LOOM_TIER_CORE};
        }
    }
    return true;
}

static bool plug_in(loom_wiring *work, const loom_lines *lines, int64_t id, int64_t peer,
                    GError **error) {
    loom_file_node *node = &work->nodes[id];
    if (!node->is_switch && work->count.switches > 0 && !work->nodes[peer].is_switch)
        return loom_refuse(error, &lines->place,
                           "node %d is a host, and this links it to a host: expected a switch",
                           (int)id);
    if (!node->is_switch)
        work->nodes[peer].tier = LOOM_TIER_LEAF;
    return ++node->ports <= LOOM_MOST_PORTS ||
           loom_refuse(error, &lines->place, "expected at most %d links at a switch",
                       LOOM_MOST_PORTS);
}

static char *with_unit(const char *word, const char *unit) {
    return g_strconcat(word, word[strspn(word, "0123456789.eE+-")] ? NULL : unit, NULL);
}

/* In ns-3, a rate without a unit is in bit/s, and a time in seconds. */
static bool read_link(const loom_lines *lines, link_row *link, GError **error) {
    enum { RATE = 2, DELAY };
    g_autofree char *rate = with_unit(loom_lines_word(lines, RATE), "bps");
    g_autofree char *delay = with_unit(loom_lines_word(lines, DELAY), "s");
    g_autoptr(GPtrArray) words = g_ptr_array_copy(lines->words, NULL, NULL);
    if (words->len > DELAY) {
        words->pdata[RATE] = rate;
        words->pdata[DELAY] = delay;
    }
    return loom_lines_read_row(&(loom_lines){.place = lines->place, .words = words}, link_columns,
                               link, error);
}

static bool take_link(void *context, const loom_lines *lines, GError **error) {
    loom_wiring *work = context;
    link_row link;
    if (!read_link(lines, &link, error) || !check_id(work, lines, MAX(link.a, link.b), error))
        return false;
    if (link.a == link.b)
        return loom_refuse(error, &lines->place, "expected two different nodes");
    if (work->nodes[link.a].is_nvswitch || work->nodes[link.b].is_nvswitch) {
        work->nodes[link.a].nvlink_rate += link.cable.rate;
        work->nodes[link.b].nvlink_rate += link.cable.rate;
        return true;
    }
    link.cable.loss = link.cable.loss > 0 ? link.cable.loss : work->usual_loss;
    g_array_append_val(work->links, link);
    return plug_in(work, lines, link.a, link.b, error) &&
           plug_in(work, lines, link.b, link.a, error);
}

static void find_spines(loom_wiring *work) {
    for (guint i = 0; i < work->links->len; i++) {
        const link_row *link = &g_array_index(work->links, link_row, i);
        loom_tier *a = &work->nodes[link->a].tier, *b = &work->nodes[link->b].tier;
        if (MIN(*a, *b) == LOOM_TIER_LEAF && MAX(*a, *b) == LOOM_TIER_CORE)
            *(*a > *b ? a : b) = LOOM_TIER_SPINE;
    }
}

static void add_tier(loom_graph *graph, loom_wiring *work, loom_tier tier) {
    uint32_t count = 0, each = tier == LOOM_TIER_HOST ? (uint32_t)MAX(work->gpus, 1) : 1;
    for (uint32_t id = 0; id < work->count.nodes; id++)
        count += work->nodes[id].tier == tier && !work->nodes[id].is_nvswitch;
    uint32_t first = loom_graph_add_tier(graph, tier, count / each);
    for (uint32_t id = 0, place = 0; id < work->count.nodes; id++) {
        if (work->nodes[id].tier != tier || work->nodes[id].is_nvswitch)
            continue;
        loom_vertex *vertex =
            loom_graph_vertex(graph, work->nodes[id].vertex = first + place++ / each);
        vertex->file_id = id - (place - 1) % each;
        g_autofree char *name = g_strdup_printf("switch%u", id);
        if (tier != LOOM_TIER_HOST)
            loom_graph_rename(graph, work->nodes[id].vertex, name);
    }
}

bool loom_wiring_read(loom_wiring *self, loom_lines *lines, const loom_topology_input *input,
                      GError **error) {
    loom_setting header = lines->place;
    if (self->count.switches >= self->count.nodes)
        return loom_refuse(error, &header, "expected more nodes than switches: the rest are hosts");
    self->links = g_array_new(FALSE, FALSE, sizeof(link_row));
    self->nodes = g_new0(loom_file_node, (size_t)self->count.nodes);
    self->usual_loss = input->cable.loss;
    if (!read_switch_ids(self, lines, error) ||
        !loom_lines_take_rows(lines, self->count.links, header.line, input->scenario, take_link,
                              self, error))
        return false;
    for (uint32_t id = 0; id < self->count.nodes; id++)
        if (!self->nodes[id].is_switch && self->nodes[id].ports == 0)
            return loom_refuse(error, &header, "node %u is a host, and none of the %d links is its",
                               id, (int)self->count.links);
    return true;
}

const loom_file_node *loom_wiring_first_host(const loom_wiring *self) {
    const loom_file_node *first = self->nodes;
    while (first->is_switch)
        first++;
    return first;
}

const loom_file_node *loom_wiring_odd_host(const loom_wiring *self) {
    const loom_file_node *first = loom_wiring_first_host(self);
    for (const loom_file_node *own = first; own < self->nodes + self->count.nodes; own++)
        if (!own->is_switch &&
            (own->ports != first->ports || own->nvlink_rate != first->nvlink_rate))
            return own;
    return NULL;
}

static int64_t host_of(const link_row *link, const loom_wiring *self) {
    return !self->nodes[link->a].is_switch   ? link->a
           : !self->nodes[link->b].is_switch ? link->b
                                             : self->count.nodes;
}

static int by_host(const void *a, const void *b, void *self) {
    return (host_of(a, self) > host_of(b, self)) - (host_of(a, self) < host_of(b, self));
}

void loom_wiring_build(loom_wiring *self, loom_graph *graph) {
    find_spines(self);
    for (loom_tier tier = 0; tier < LOOM_TIER_COUNT; tier++)
        add_tier(graph, self, tier);
    if (self->gpus) /* so that a server's NICs are in the order of its GPUs */
        g_array_sort_with_data(self->links, by_host, self);
    for (guint i = 0; i < self->links->len; i++) {
        const link_row *link = &g_array_index(self->links, link_row, i);
        loom_graph_connect(graph, self->nodes[link->a].vertex, self->nodes[link->b].vertex,
                           link->cable);
    }
}

void loom_wiring_clear(loom_wiring *self) {
    g_clear_pointer(&self->links, g_array_unref);
    g_free(self->nodes);
}

/* ns3-datacenter counts its ToRs before the links, and may end with two rates. Only its generators
 * of traffic use those. */
static bool read_counts(loom_lines *lines, loom_file_counts *count, GError **error) {
    if (lines->words->len == 4 || lines->words->len == 6) {
        g_ptr_array_remove_index(lines->words, 2);
        g_ptr_array_set_size(lines->words, 3);
    }
    return loom_lines_read_row(lines, count_columns, count, error);
}

/* A host's links are the ports of one NIC, unless `server` has that many already. */
static bool fit_servers(loom_graph *graph, const loom_wiring *wiring, const loom_setting *header,
                        const loom_topology_input *input, GError **error) {
    const loom_file_node *first = loom_wiring_first_host(wiring),
                         *odd = loom_wiring_odd_host(wiring);
    if (odd)
        return loom_refuse(error, header,
                           "nodes %d and %d are hosts, with %u and %u links: expected all hosts to "
                           "have as many",
                           (int)(first - wiring->nodes), (int)(odd - wiring->nodes), first->ports,
                           odd->ports);
    if (graph->nics > 1 || first->ports == 1)
        return loom_file_check_ports(graph, first->ports, error);
    return loom_file_impose(input, "nic_ports", loom_show_exactly(first->ports).text, true,
                            error) &&
           loom_file_reread_server(graph, input, error);
}

bool loom_read_ns3_topology(loom_graph *graph, loom_lines *lines, const loom_topology_input *input,
                            GError **error) {
    g_auto(loom_wiring) wiring = {0};
    const loom_setting header = lines->place;
    if (!read_counts(lines, &wiring.count, error) ||
        !loom_wiring_read(&wiring, lines, input, error))
        return false;
    if (wiring.count.switches > 0) {
        if (!fit_servers(graph, &wiring, &header, input, error))
            return false;
        loom_wiring_build(&wiring, graph);
        return true;
    }
    if (wiring.count.nodes > LOOM_MOST_DIRECT_HOSTS)
        return loom_refuse(error, input->group,
                           "too large: expected at most %d hosts where there is no switch",
                           LOOM_MOST_DIRECT_HOSTS);
    loom_direct_begin(graph, (uint32_t)wiring.count.nodes);
    for (guint i = 0; i < wiring.links->len; i++) {
        const link_row *link = &g_array_index(wiring.links, link_row, i);
        loom_direct_connect(graph, (uint32_t)link->a, (uint32_t)link->b, link->cable, 0);
    }
    loom_direct_finish(graph, input->cable.rate);
    return true;
}
