/* Builds graphs, names their parts, and matches those names against the user's patterns. */
#include "topologies/graph.h"

#include "topologies/faults/faults.h"

#include "records/tables.h"

#include <assert.h>
#include <string.h>

static void clear_vertex(void *data) {
    loom_vertex *vertex = data;
    g_free(vertex->name);
    g_array_unref(vertex->edges);
}

loom_graph *loom_graph_new(void) {
    loom_graph *graph = g_new0(loom_graph, 1);
    graph->vertices = g_array_new(FALSE, FALSE, sizeof(loom_vertex));
    g_array_set_clear_func(graph->vertices, clear_vertex);
    graph->owned = g_ptr_array_new_with_free_func(g_free);
    graph->domains = g_ptr_array_new_with_free_func(g_free);
    graph->nics = graph->sites = 1;
    return graph;
}

void loom_graph_free(loom_graph *graph) {
    g_array_unref(graph->vertices);
    g_ptr_array_unref(graph->owned);
    g_ptr_array_unref(graph->domains);
    g_free(graph->link_names);
    g_free(graph);
}

uint32_t loom_graph_add_tier(loom_graph *graph, loom_tier tier, uint32_t count) {
    uint32_t first = graph->vertices->len;
    assert(tier != LOOM_TIER_HOST || first == 0);
    for (uint32_t i = 0; i < count; i++) {
        loom_vertex vertex = {.name = g_strdup_printf("%s%u", loom_tier_name(tier), i),
                              .tier = tier,
                              .file_id = first + i,
                              .position = (float)i / (float)count,
                              .edges = g_array_new(FALSE, FALSE, sizeof(loom_edge))};
        g_array_append_val(graph->vertices, vertex);
    }
    if (tier == LOOM_TIER_HOST)
        graph->host_count = count;
    return first;
}

void loom_graph_connect(loom_graph *graph, uint32_t a, uint32_t b, loom_cable cable) {
    assert(a < graph->vertices->len && b < graph->vertices->len);
    uint32_t link = graph->link_count++;
    loom_edge from_a = {link, b, (uint16_t)loom_graph_ports(graph, b), .cable = cable};
    loom_edge from_b = {link, a, (uint16_t)loom_graph_ports(graph, a), .cable = cable};
    g_array_append_val(loom_graph_vertex(graph, a)->edges, from_a);
    g_array_append_val(loom_graph_vertex(graph, b)->edges, from_b);
}

void loom_graph_rename(loom_graph *graph, uint32_t node, const char *name) {
    g_free(loom_graph_vertex(graph, node)->name);
    loom_graph_vertex(graph, node)->name = g_strdup(name);
}

const char *loom_graph_keep(loom_graph *graph, const char *text) {
    g_ptr_array_add(graph->owned, g_strdup(text));
    return graph->owned->pdata[graph->owned->len - 1];
}

char *loom_graph_port_name(const loom_graph *graph, uint32_t node, uint32_t port) {
    const loom_edge *edge = loom_graph_edge(graph, node, port);
    const loom_link_names *names =
        graph->link_names ? &graph->link_names[edge->link] : &(loom_link_names){0};
    return loom_name_link(loom_graph_name(graph, node), names->ports[node > edge->peer],
                          loom_graph_name(graph, edge->peer), names->ports[node < edge->peer],
                          names->label, names->type);
}

void loom_graph_plug_in(loom_graph *graph, uint32_t host, uint32_t leaf, loom_cable cable) {
    for (uint32_t nic = 0; nic < graph->nics; nic++)
        loom_graph_connect(graph, host, leaf, cable);
}

bool loom_graph_node_matches(const loom_graph *graph, uint32_t node, const char *pattern) {
    const char *name = loom_graph_name(graph, node);
    return strpbrk(pattern, "*?") ? g_pattern_match_simple(pattern, name)
                                  : strcmp(pattern, name) == 0;
}

bool loom_graph_node_matches_any(const loom_graph *graph, uint32_t node,
                                 const char *const *patterns) {
    while (*patterns && !loom_graph_node_matches(graph, node, *patterns))
        patterns++;
    return *patterns != NULL;
}

bool loom_graph_pair_matches(const loom_graph *graph, uint32_t from, uint32_t to,
                             const char *pattern) {
    const char *arrow = strstr(pattern, "->");
    if (!arrow)
        return loom_graph_node_matches(graph, from, pattern);
    g_autofree char *left = g_strchomp(g_strndup(pattern, (size_t)(arrow - pattern)));
    return loom_graph_node_matches(graph, from, left) &&
           loom_graph_node_matches(graph, to, arrow + 2 + strspn(arrow + 2, " "));
}

bool loom_graph_pair_matches_any(const loom_graph *graph, uint32_t from, uint32_t to,
                                 const char *const *patterns) {
    while (patterns && *patterns && !loom_graph_pair_matches(graph, from, to, *patterns))
        patterns++;
    return patterns && *patterns;
}

char *loom_graph_describe_names(const loom_graph *graph) {
    GString *text = g_string_new(NULL);
    for (uint32_t first = 0, end = 0; first < graph->vertices->len; first = end) {
        while (end < graph->vertices->len &&
               loom_graph_vertex(graph, end)->tier == loom_graph_vertex(graph, first)->tier)
            end++;
        g_string_append_printf(text, "%s%s", first ? ", " : "", loom_graph_name(graph, first));
        if (end > first + 1)
            g_string_append_printf(text, " to %s", loom_graph_name(graph, end - 1));
    }
    return g_string_free(text, FALSE);
}

static bool damages_frames(const loom_edge *edge) {
    return edge->cable.loss > 0 || (edge->flaws && edge->flaws->bit_error_rate > 0);
}

static bool loses_frames(const loom_edge *edge) {
    return damages_frames(edge) || edge->drops || edge->drop_every;
}

static bool any_edge(const loom_graph *graph, bool (*test)(const loom_edge *edge)) {
    for (uint32_t node = 0; node < graph->vertices->len; node++)
        for (uint32_t port = 0; port < loom_graph_ports(graph, node); port++)
            if (test(loom_graph_edge(graph, node, port)))
                return true;
    return false;
}

bool loom_graph_is_flawless(const loom_graph *graph) {
    return !graph->has_strays && !loom_first_fault(graph, LOOM_LINK_DOWN, LOOM_MARGINAL_LINK) &&
           !any_edge(graph, loses_frames);
}

bool loom_graph_damages_frames(const loom_graph *graph) {
    return loom_first_fault(graph, LOOM_MARGINAL_LINK, LOOM_MARGINAL_LINK) ||
           any_edge(graph, damages_frames);
}

uint32_t *loom_graph_parts(const loom_graph *graph, loom_edge_test *test, const void *context) {
    uint32_t count = graph->vertices->len, *parts = g_new0(uint32_t, count);
    g_autofree uint32_t *queue = g_new(uint32_t, count);
    for (uint32_t first = 0; first < count; first++) {
        uint32_t queued = first >= graph->host_count && !parts[first];
        parts[queue[0] = first] = parts[first] ? parts[first] : first;
        for (uint32_t i = 0; i < queued; i++)
            for (uint32_t port = 0; port < loom_graph_ports(graph, queue[i]); port++) {
                const loom_edge *edge = loom_graph_edge(graph, queue[i], port);
                if (edge->peer >= graph->host_count && !parts[edge->peer] &&
                    (!test || test(graph, queue[i], edge, context)))
                    parts[queue[queued++] = edge->peer] = first;
            }
    }
    return parts;
}

static bool is_in_pod(const loom_graph *graph, uint32_t node, const loom_edge *edge,
                      const void *context G_GNUC_UNUSED) {
    return MAX(loom_graph_tier(graph, node), loom_graph_tier(graph, edge->peer)) <= LOOM_TIER_SPINE;
}

uint32_t *loom_graph_pods(const loom_graph *graph) {
    return loom_graph_parts(graph, is_in_pod, NULL);
}
