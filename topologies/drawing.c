/* Nodes go into boxes, ever larger ones until the picture is small enough to read. */
#include "topologies/drawing.h"

enum { MOST_IN_ROW = 16, MOST_LINES = 160, MOST_LABELLED = 40, MOST_DIRECT_HOSTS = 144 };

typedef enum { EACH_NODE, HOSTS_BY_LEAF, BY_POD, BY_TIER } coarseness;

typedef struct {
    uint32_t ends[2]; /* boxes */
    uint32_t count;   /* of the links that it stands for */
    int64_t rate;     /* bit/s */
    uint32_t link;    /* the first of those links */
} line;

typedef struct {
    const loom_graph *graph;
    uint32_t *boxes; /* by node: the first that is in its box */
    uint32_t *sizes; /* by box: how many nodes it has */
    uint32_t *lasts; /* by box: its last node */
    GArray *lines;   /* of line */
} picture;

/* A host that forwards is drawn as its router. */
static uint32_t first_drawn(const loom_graph *graph) {
    return graph->is_direct ? graph->host_count : 0;
}

/* Returns the most boxes in a tier. */
static uint32_t fill_boxes(const picture *self, coarseness level) {
    const loom_graph *graph = self->graph;
    g_autofree uint32_t *pods = loom_graph_pods(graph);
    g_autoptr(GHashTable) firsts = g_hash_table_new(NULL, NULL);
    uint32_t in_row[LOOM_TIER_COUNT] = {0}, most = 0;
    for (uint32_t node = first_drawn(graph); node < graph->vertices->len; node++) {
        loom_tier tier = loom_graph_tier(graph, node);
        uint32_t like = level > EACH_NODE && tier == LOOM_TIER_HOST
                            ? loom_graph_edge(graph, node, 0)->peer
                            : node;
        if (level >= BY_POD && tier != LOOM_TIER_BORDER)
            like = level == BY_TIER || tier == LOOM_TIER_CORE ? 0
                   : graph->group_size                        ? loom_graph_group(graph, like)
                                                              : pods[like];
        void *key = GSIZE_TO_POINTER((gsize)(level == BY_TIER ? 0 : like) * LOOM_TIER_COUNT + tier);
        if (!g_hash_table_contains(firsts, key)) {
            g_hash_table_insert(firsts, key, GUINT_TO_POINTER(node));
            in_row[tier]++;
            most = MAX(most, in_row[tier]);
        }
        uint32_t box = self->boxes[node] = GPOINTER_TO_UINT(g_hash_table_lookup(firsts, key));
        self->sizes[box] = box == node ? 1 : self->sizes[box] + 1;
        self->lasts[box] = node;
    }
    return most;
}

/* Links that have names stay apart, where nodes do. */
static void gather_lines(const picture *self, bool keeps_apart) {
    const loom_graph *graph = self->graph;
    g_autoptr(GHashTable) places =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    g_array_set_size(self->lines, 0);
    for (uint32_t node = first_drawn(graph); node < graph->vertices->len; node++)
        for (uint32_t port = 0; port < loom_graph_ports(graph, node); port++) {
            const loom_edge *edge = loom_graph_edge(graph, node, port);
            if (edge->peer < node)
                continue;
            int64_t key[] = {self->boxes[node], self->boxes[edge->peer],
                             edge->cable.rate / (edge->spares + 1), keeps_apart ? edge->link : 0};
            g_autoptr(GBytes) bytes = g_bytes_new(key, sizeof key);
            if (!g_hash_table_contains(places, bytes)) {
                g_hash_table_insert(places, g_bytes_ref(bytes), GUINT_TO_POINTER(self->lines->len));
                g_array_append_vals(
                    self->lines,
                    &(line){{(uint32_t)key[0], (uint32_t)key[1]}, 0, key[2], edge->link}, 1);
            }
            g_array_index(self->lines, line, GPOINTER_TO_UINT(g_hash_table_lookup(places, bytes)))
                .count += edge->spares + 1U;
        }
}

static void put_text(GString *out, const char *text) {
    for (; text && *text; text++)
        g_string_append_printf(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
}

static void put_box(GString *out, const picture *self, uint32_t box) {
    static const char *const colours[LOOM_TIER_COUNT] = {"#eeeeee", "#cfe2f3", "#d9ead3", "#fce5cd",
                                                         "#ead1dc"};
    const loom_graph *graph = self->graph;
    uint32_t shift = first_drawn(graph);
    loom_tier tier = loom_graph_tier(graph, box - shift);
    g_string_append_printf(out, "    n%u [fillcolor=\"%s\" label=\"", box, colours[tier]);
    if (self->sizes[box] > 1)
        g_string_append_printf(out, "%s %s%s\\n", loom_show_count(self->sizes[box]).text,
                               loom_tier_name(tier), tier == LOOM_TIER_HOST ? "s" : " switches");
    put_text(out, loom_graph_name(graph, box - shift));
    if (self->sizes[box] > 1) {
        g_string_append(out, " to\\n");
        put_text(out, loom_graph_name(graph, self->lasts[box] - shift));
    }
    g_string_append_printf(out, "\"%s];\n", self->sizes[box] > 1 ? " shape=box3d" : "");
}

static void put_names(GString *out, const loom_link_names *names) {
    const char *const parts[] = {names->label, names->type, names->ports[1], names->ports[0]};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_string_append(out, parts[i] ? "\\n" : "");
        put_text(out, parts[i]);
    }
}

static void put_line(GString *out, const picture *self, const line *own, bool has_names) {
    bool is_labelled =
        self->lines->len <= MOST_LABELLED && !(self->graph->is_direct && own->count == 1);
    g_string_append_printf(out, "  n%u -- n%u [penwidth=%d %s=\" ", own->ends[1], own->ends[0],
                           own->count > 1 ? 2 : 1, is_labelled ? "label" : "tooltip");
    if (own->count > 1)
        g_string_append_printf(out, "%s × ", loom_show_count(own->count).text);
    g_string_append(out, loom_show_rate((double)own->rate).text);
    if (has_names)
        put_names(out, &self->graph->link_names[own->link]);
    g_string_append(out, "\"];\n");
}

static char *write_out(const picture *self, bool has_names) {
    const loom_graph *graph = self->graph;
    GString *out = g_string_new(
        "graph fabric {\n"
        "  node [shape=box style=filled fontname=\"Helvetica\" fontsize=11 margin=0.14];\n"
        "  edge [color=\"#777777\" fontname=\"Helvetica\" fontsize=9];\n");
    g_string_append(out, graph->is_direct || graph->group_size ? "  layout=neato; overlap=scale;\n"
                                                               : "  ranksep=0.9; nodesep=0.2;\n");
    for (loom_tier tier = LOOM_TIER_COUNT; tier-- > 0;) {
        g_string_append(out, "  { rank=same;\n");
        for (uint32_t node = first_drawn(graph); node < graph->vertices->len; node++)
            if (self->boxes[node] == node && loom_graph_tier(graph, node) == tier)
                put_box(out, self, node);
        g_string_append(out, "  }\n");
    }
    for (guint i = 0; i < self->lines->len; i++)
        put_line(out, self, &g_array_index(self->lines, line, i), has_names);
    return g_string_free(g_string_append(out, "}\n"), FALSE);
}

char *loom_graph_drawing(const loom_graph *graph, bool is_whole) {
    size_t count = graph->vertices->len;
    g_autofree uint32_t *work = g_new0(uint32_t, 3 * count);
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(line));
    const picture self = {graph, work, work + count, work + 2 * count, lines};
    is_whole |= graph->is_direct && graph->host_count <= MOST_DIRECT_HOSTS;
    for (coarseness level = EACH_NODE;; level++) {
        bool has_names = level == EACH_NODE && graph->link_names;
        bool is_last = is_whole || level == BY_TIER;
        if (fill_boxes(&self, level) > MOST_IN_ROW && !is_last)
            continue;
        gather_lines(&self, has_names);
        if (lines->len <= MOST_LINES || is_last)
            return write_out(&self, has_names);
    }
}
