/* This file charts where the load and the pauses are. */
#include "analysis/report/result.h"
#include "analysis/summary/summary.h"

#include <math.h>

enum {
    MOST_PAUSED_PORTS = 20,
    TIME_BINS = 100,
    MOST_SWITCHES = 32,
    MOST_COLUMNS = 128,
    TOP_PORTS = 3
};

static void append(void *rows, loom_table_id table G_GNUC_UNUSED, const void *row) {
    g_array_append_vals(rows, row, 1);
}

static GArray *ports_of(const loom_result *result) {
    GArray *ports = g_array_new(FALSE, FALSE, sizeof(loom_port_row));
    loom_result_scan(result, LOOM_TABLE_PORTS, append, ports);
    return ports;
}

static const loom_port_row *port_at(const GArray *ports, guint index) {
    return &g_array_index(ports, loom_port_row, index);
}

typedef struct {
    uint32_t node;
    uint32_t peer;
    guint ports; /* that join them */
} port_count;

static void count_port(void *context, loom_table_id table G_GNUC_UNUSED, const void *row) {
    port_count *self = context;
    const loom_link_row *link = row;
    self->ports += MIN(link->a_node, link->b_node) == MIN(self->node, self->peer) &&
                   MAX(link->a_node, link->b_node) == MAX(self->node, self->peer);
}

char *loom_result_port_name(const loom_result *result, uint32_t node, uint32_t port,
                            uint32_t peer) {
    g_autofree char *name = loom_port_name(result->layout, node, port, peer),
                    *plain = loom_pair_name(result->layout, node, peer);
    port_count parallel = {.node = node, .peer = peer};
    if (g_str_equal(name, plain))
        loom_result_scan(result, LOOM_TABLE_LINKS, count_port, &parallel);
    return parallel.ports > 1 ? g_strdup_printf("%s, port %u", name, port) : g_steal_pointer(&name);
}

typedef double measure(const loom_port_row *port);

static double busy_seconds(const loom_port_row *port) {
    return loom_port_sending_time(port) / LOOM_SECOND;
}

static double paused_seconds(const loom_port_row *port) {
    return loom_seconds(port->paused_ps);
}

static double longest_queue(const loom_port_row *port) {
    return (double)port->max_queue_bytes;
}

static double drops(const loom_port_row *port) {
    return (double)loom_port_drops(port);
}

static double place(const loom_port_row *port) {
    return -(port->node * 65536.0 + port->port);
}

static int by_measure(const void *a, const void *b, void *how) {
    measure *of = *(measure **)how;
    return (of(a) < of(b)) - (of(a) > of(b));
}

/* Highest first. */
static void rank(GArray *ports, measure *of) {
    g_array_sort_with_data(ports, by_measure, &of);
}

static double seconds_of(loom_span span) {
    return loom_seconds(span.to - span.from);
}

typedef struct {
    const GArray *ports;
    const loom_breaks *axis; /* bins are equally wide on it */
    double shares[MOST_PAUSED_PORTS][TIME_BINS];
} pause_map;

static void widen(void *context, loom_table_id table G_GNUC_UNUSED, const void *row) {
    loom_span *span = context;
    const loom_pause_row *pause = row;
    *span = (loom_span){MIN(span->from, pause->start_ps), MAX(span->to, pause->end_ps)};
}

static double start_of(const pause_map *self, int bin) {
    return loom_time_at_place(self->axis, (double)bin / TIME_BINS);
}

static void take_pause(void *context, loom_table_id table G_GNUC_UNUSED, const void *row) {
    pause_map *self = context;
    const loom_pause_row *pause = row;
    double from = loom_seconds(pause->start_ps), to = loom_seconds(pause->end_ps),
           first = TIME_BINS * loom_place_of_time(self->axis, from);
    for (guint i = 0; i < self->ports->len; i++)
        if (port_at(self->ports, i)->node == pause->node &&
            port_at(self->ports, i)->port == pause->port)
            for (int bin = (int)CLAMP(first, 0, TIME_BINS);
                 bin < TIME_BINS && start_of(self, bin) < to; bin++)
                self->shares[i][bin] +=
                    (fmin(to, start_of(self, bin + 1)) - fmax(from, start_of(self, bin))) /
                    (start_of(self, bin + 1) - start_of(self, bin));
}

static loom_scale share_scale(const char *label) {
    loom_scale scale = loom_scale_of(label, LOOM_SHARE, LOOM_LINEAR);
    scale.from_zero = true;
    scale.reaches = 1;
    return scale;
}

loom_chart *loom_pause_chart(const loom_result *result) {
    g_autoptr(GArray) ports = ports_of(result);
    guint paused = 0;
    rank(ports, paused_seconds);
    while (paused < ports->len && port_at(ports, paused)->paused_ps > 0)
        paused++;
    g_array_set_size(ports, MIN(paused, MOST_PAUSED_PORTS));
    rank(ports, place);

    loom_span pauses = {LOOM_NEVER, 0};
    loom_result_scan(result, LOOM_TABLE_PAUSES, widen, &pauses);
    bool are_brief = pauses.from < pauses.to && seconds_of(pauses) < seconds_of(result->span) / 4;
    loom_chart *chart = loom_chart_new(
        LOOM_CHART_HEAT, "Pauses", loom_time_scale(&result, 1, are_brief ? pauses : result->span),
        loom_scale_of("", LOOM_PLAIN, LOOM_CATEGORIES));
    g_autofree pause_map *self =
        g_memdup2(&(pause_map){ports, &chart->x.breaks, {{0}}}, sizeof *self);
    loom_result_scan(result, LOOM_TABLE_PAUSES, take_pause, self);
    chart->z = share_scale("Paused");

    chart->caption = paused > ports->len ? "The ports that PFC held back longest."
                                         : "The ports that PFC held back.";
    loom_line *line = loom_chart_add_line(chart, result->label);
    for (guint i = 0; i < ports->len; i++) {
        g_autofree char *name = loom_result_port_name(
            result, port_at(ports, i)->node, port_at(ports, i)->port, port_at(ports, i)->peer_node);
        loom_scale_add_category(&chart->y, name);
        for (int bin = 0; bin < TIME_BINS; bin++)
            if (self->shares[i][bin] > 0)
                loom_line_add(line, (loom_mark){.x = start_of(self, bin),
                                                .x_end = start_of(self, bin + 1),
                                                .y = i,
                                                .z = MIN(self->shares[i][bin], 1)});
    }
    return chart;
}

/* Marks the switches with the busiest ports, and returns the most ports that one has. */
static guint choose_switches(const loom_result *result, GArray *ports, bool *chosen,
                             guint *left_out) {
    const GArray *nodes = result->layout->nodes;
    g_autofree bool *seen = g_new0(bool, nodes->len + 1);
    guint count = 0, widest = 0;
    rank(ports, busy_seconds);
    for (guint i = 0; i < ports->len; i++) {
        uint32_t node = port_at(ports, i)->node;
        if (node >= nodes->len ||
            g_str_equal(g_array_index(nodes, loom_node_row, node).tier, "host"))
            continue;
        if (!seen[node])
            chosen[node] = count++ < MOST_SWITCHES;
        seen[node] = true;
        widest = chosen[node] ? MAX(widest, MIN(port_at(ports, i)->port, UINT16_MAX) + 1) : widest;
    }
    *left_out = count - MIN(count, MOST_SWITCHES);
    return widest;
}

loom_chart *loom_load_chart(const loom_result *result) {
    g_autoptr(GArray) ports = ports_of(result);
    guint nodes = result->layout->nodes->len, left_out;
    g_autofree bool *chosen = g_new0(bool, nodes + 1);
    guint widest = choose_switches(result, ports, chosen, &left_out),
          group = widest / (MOST_COLUMNS + 1) + 1;
    loom_chart *chart = loom_chart_new(LOOM_CHART_HEAT, "Link load",
                                       loom_scale_of("Port", LOOM_PLAIN, LOOM_CATEGORIES),
                                       loom_scale_of("", LOOM_PLAIN, LOOM_CATEGORIES));
    chart->z = share_scale("Busy");
    double active = loom_result_active_time(result) / LOOM_SECOND;
    g_autofree char *caption =
        g_strdup_printf("The share of the run%s for which each port of %s sends.",
                        loom_result_has_gaps(result) ? ", less its long idle stretches," : "",
                        left_out ? "the busiest switches" : "a switch");
    chart->caption = g_intern_string(caption);
    for (guint port = 0; port < widest; port += group)
        loom_scale_add_category(&chart->x, loom_show_exactly(port).text);
    loom_line *line = loom_chart_add_line(chart, result->label);
    if (ports->len > 0 && busy_seconds(port_at(ports, 0)) < LOOM_LIGHT_LOAD * active)
        chart->z.reaches = 0;
    rank(ports, place);
    for (guint i = 0, row = 0; i < ports->len; i++) {
        const loom_port_row *port = port_at(ports, i);
        guint column = port->port / group;
        if (port->node >= nodes || !chosen[port->node] || port->port >= widest)
            continue;
        if (i == 0 || port->node != port[-1].node)
            row = loom_scale_add_category(&chart->y, loom_node_name(result->layout, port->node));
        loom_mark mark = {.x = column, .y = row, .z = fmin(busy_seconds(port) / active, 1)};
        loom_mark *last =
            line->marks->len ? &g_array_index(line->marks, loom_mark, line->marks->len - 1) : NULL;
        if (last && last->x == mark.x && last->y == mark.y) /* the busiest stands for its group */
            last->z = fmax(last->z, mark.z);
        else
            loom_line_add(line, mark);
    }
    return chart;
}

loom_grid *loom_port_grid(const loom_result *result) {
    static const char *const headings[] = {
        "Port", "Busy, of the whole run", "Longest queue", "Paused", "ECN marks", "Drops", NULL};
    measure *const measures[] = {drops, paused_seconds, longest_queue, busy_seconds};
    g_autoptr(GArray) ports = ports_of(result);
    loom_grid *grid = loom_grid_headed(headings);
    for (size_t i = 0; i < G_N_ELEMENTS(measures); i++) {
        rank(ports, measures[i]);
        for (guint taken = 0; taken < TOP_PORTS && ports->len && measures[i](port_at(ports, 0)) > 0;
             taken++) {
            const loom_port_row *port = port_at(ports, 0);
            g_autofree char *name =
                loom_result_port_name(result, port->node, port->port, port->peer_node);
            loom_grid_begin_row(grid, NULL);
            loom_grid_add(grid, "%s", name);
            loom_grid_add(
                grid, "%s",
                loom_show_measure(busy_seconds(port) / seconds_of(result->span), LOOM_SHARE).text);
            loom_grid_add(grid, "%s", loom_show_size(longest_queue(port)).text);
            loom_grid_add(grid, "%s", loom_show_time((double)port->paused_ps).text);
            loom_grid_add(grid, "%s", loom_show_count(port->ecn_marks).text);
            loom_grid_add(grid, "%s", loom_show_count(loom_port_drops(port)).text);
            g_array_remove_index(ports, 0);
        }
    }
    return grid;
}
