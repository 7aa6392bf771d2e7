/* This file charts queues and rates over time. */
#include "analysis/report/result.h"

enum { MOST_LINES = 8, UNLIKE_LENGTHS = 20, SHORT_QUEUE_BYTES = 64 << 10 };

typedef struct {
    loom_line *line;
    loom_span span;
    bool wants_queue;
    double time; /* seconds, of the latest sample */
    double bits; /* delivered until then */
} fabric_reading;

static void take_fabric(void *context, loom_table_id table G_GNUC_UNUSED, const void *row) {
    fabric_reading *self = context;
    const loom_fabric_sample *sample = row;
    self->bits += (double)sample->goodput_bps * (loom_seconds(sample->time_ps) - self->time);
    self->time = loom_seconds(sample->time_ps);
    if (sample->time_ps >= self->span.from && sample->time_ps <= self->span.to)
        loom_line_add(self->line,
                      (loom_mark){.x = loom_seconds(sample->time_ps),
                                  .y = (double)(self->wants_queue ? sample->queue_bytes
                                                                  : sample->goodput_bps)});
}

/* Samples stop while nothing happens, and are far apart after a long stall. So a run that was idle
 * at its last sample either stayed so, or delivered all the rest unseen. */
static void finish_idle_line(const fabric_reading *self, const loom_result *result) {
    double end = loom_seconds(result->span.to),
           unseen = 8 * loom_json_number_at(result->metrics, "delivered_bytes") - self->bits;
    if (!(unseen > 1e-6 * self->bits) || end <= self->time) {
        loom_line_add(self->line, (loom_mark){.x = end});
    } else if (!self->wants_queue) {
        loom_line_add(self->line, (loom_mark){.x = self->time, .y = unseen / (end - self->time)});
        loom_line_add(self->line, (loom_mark){.x = end, .y = unseen / (end - self->time)});
    }
}

static loom_scale value_scale(const char *label, loom_dimension dimension) {
    loom_scale scale = loom_scale_of(label, dimension, LOOM_LINEAR);
    scale.from_zero = true;
    scale.reaches = dimension == LOOM_BYTES ? SHORT_QUEUE_BYTES : 0;
    return scale;
}

static loom_chart *fabric_chart(const GPtrArray *results, const char *title, loom_scale y) {
    loom_span all = {LOOM_NEVER, 0};
    loom_time shortest = LOOM_NEVER;
    for (guint i = 0; i < results->len; i++) {
        loom_span own = ((const loom_result *)results->pdata[i])->span;
        all = (loom_span){MIN(all.from, own.from), MAX(all.to, own.to)};
        shortest = MIN(shortest, own.to);
    }
    loom_chart *chart = loom_chart_new(
        LOOM_CHART_LINES, title,
        loom_time_scale((const loom_result *const *)results->pdata, results->len, all), y);
    if (chart->x.breaks.gaps == 0 && all.to / UNLIKE_LENGTHS > shortest)
        chart->x.spacing = LOOM_LOG;
    for (guint i = 0; i < results->len; i++) {
        const loom_result *result = results->pdata[i];
        fabric_reading self = {
            .line = loom_chart_add_line(chart, results->len > 1 ? result->label : ""),
            .span = result->span,
            .wants_queue = y.dimension == LOOM_BYTES};
        loom_result_scan(result, LOOM_TABLE_FABRIC_SERIES, take_fabric, &self);
        const GArray *marks = self.line->marks;
        if (marks->len && g_array_index(marks, loom_mark, marks->len - 1).y == 0)
            finish_idle_line(&self, result);
    }
    loom_chart_thin(chart, y.dimension == LOOM_BYTES);
    return chart;
}

loom_chart *loom_fabric_queue_chart(const GPtrArray *results) {
    loom_chart *chart = fabric_chart(results, "Longest queue", value_scale("Queue", LOOM_BYTES));
    chart->caption = "At any port of a switch, with all its classes.";
    return chart;
}

loom_chart *loom_goodput_chart(const GPtrArray *results) {
    loom_chart *chart = fabric_chart(results, "Goodput", value_scale("Rate", LOOM_BITS_A_SECOND));
    chart->caption = "Payload delivered to all hosts together.";
    return chart;
}

/* A sample of any recorded series. */
typedef struct {
    uint32_t from;  /* a node */
    uint32_t to;    /* a node */
    uint32_t which; /* the port or queue pair, which tells parallel ones apart */
    loom_time time;
    double value; /* bytes or bit/s */
} sample;

typedef struct {
    sample first;
    double weight;   /* the sum of its values, by which it is chosen */
    loom_line *line; /* once it is chosen */
} trace;

typedef struct {
    bool wants_queue;   /* and not the rate */
    bool drawing;       /* false in the pass that weighs the traces */
    GHashTable *traces; /* by sender and `which` */
    loom_time first;    /* the earliest sample's time */
    loom_time last;     /* the latest sample's time */
    loom_time interval; /* the shortest time between samples so far */
} tracer;

static sample sample_of(const tracer *self, loom_table_id table, const void *row) {
    const loom_port_sample *port = row;
    const loom_flow_sample *flow = row;
    if (table == LOOM_TABLE_FLOW_SERIES)
        return (sample){flow->src, flow->dst, flow->qp, flow->time_ps, (double)flow->tx_rate_bps};
    return (sample){port->node, port->peer_node, port->port, port->time_ps,
                    (double)(self->wants_queue ? port->queue_bytes : port->tx_rate_bps)};
}

/* A series leaves idle intervals out, so its line is kept at zero until it starts again. */
static void draw(const tracer *self, loom_line *line, sample own) {
    const GArray *marks = line->marks;
    const loom_mark *last = marks->len ? &g_array_index(marks, loom_mark, marks->len - 1) : NULL;
    double before = loom_seconds(own.time - self->interval);
    if (self->interval && (!last || (last->y == 0 && last->x < before)))
        loom_line_add(line, (loom_mark){.x = before});
    loom_line_add(line, (loom_mark){.x = loom_seconds(own.time), .y = own.value});
}

static void take_sample(void *context, loom_table_id table, const void *row) {
    tracer *self = context;
    sample own = sample_of(self, table, row);
    uint64_t key = (uint64_t)own.which << 32 | own.from;
    g_autoptr(GBytes) name = g_bytes_new(&key, sizeof key);
    trace *found = g_hash_table_lookup(self->traces, name);
    if (self->drawing) {
        if (found && found->line)
            draw(self, found->line, own);
        return;
    }
    if (!found) {
        found = g_memdup2(&(trace){.first = own}, sizeof *found);
        g_hash_table_insert(self->traces, g_steal_pointer(&name), found);
    }
    found->weight += own.value;
    if (self->last && own.time > self->last)
        self->interval =
            self->interval ? MIN(self->interval, own.time - self->last) : own.time - self->last;
    self->first = MIN(self->first, own.time);
    self->last = own.time;
}

static int by_name(const void *a, const void *b) {
    const sample *first = &((const trace *)a)->first, *second = &((const trace *)b)->first;
    if (first->from != second->from)
        return first->from < second->from ? -1 : 1;
    return (first->which > second->which) - (first->which < second->which);
}

static int by_weight(const void *a, const void *b) {
    double first = ((const trace *)a)->weight, second = ((const trace *)b)->weight;
    return first == second ? by_name(a, b) : (first < second) - (first > second);
}

typedef struct {
    sample wanted;
    loom_flow_row flow; /* one of its messages */
    bool is_found;
} message_search;

static void take_message(void *context, loom_table_id table G_GNUC_UNUSED, const void *row) {
    message_search *self = context;
    const loom_flow_row *flow = row;
    if (!self->is_found && flow->src == self->wanted.from && flow->dst == self->wanted.to &&
        flow->qp == self->wanted.which)
        *self = (message_search){self->wanted, *flow, true};
}

/* On servers, a flow's ends are GPUs, which only its messages name. */
static char *name_flow(const loom_result *result, sample own) {
    const loom_layout *layout = result->layout;
    message_search search = {.wanted = own};
    if (own.from < layout->nodes->len &&
        g_array_index(layout->nodes, loom_node_row, own.from).gpus > 1)
        loom_result_scan(result, LOOM_TABLE_FLOWS, take_message, &search);
    if (!search.is_found)
        return loom_pair_name(layout, own.from, own.to);
    return g_strdup_printf("%s GPU %u->%s GPU %u", loom_node_name(layout, own.from),
                           search.flow.src_gpu, loom_node_name(layout, own.to),
                           search.flow.dst_gpu);
}

/* Flows between the same ends are told apart by their queue pairs. */
static void add_lines(loom_chart *chart, const loom_result *result, loom_table_id table,
                      const GList *chosen) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const GList *item = chosen; item; item = item->next) {
        sample own = ((const trace *)item->data)->first;
        g_ptr_array_add(names, table == LOOM_TABLE_FLOW_SERIES
                                   ? name_flow(result, own)
                                   : loom_result_port_name(result, own.from, own.which, own.to));
    }
    for (guint i = 0; chosen; chosen = chosen->next, i++) {
        trace *own = chosen->data;
        guint namesakes = 0;
        for (guint j = 0; j < names->len; j++)
            namesakes += g_str_equal(names->pdata[i], names->pdata[j]);
        g_autofree char *numbered =
            g_strdup_printf("%s, queue pair %u", (char *)names->pdata[i], own->first.which);
        own->line = loom_chart_add_line(chart, namesakes > 1 ? numbered : names->pdata[i]);
    }
}

static loom_chart *recorded_chart(const loom_result *result, loom_table_id table, const char *title,
                                  loom_scale y) {
    g_autoptr(GHashTable) traces =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free);
    tracer self = {.wants_queue = y.dimension == LOOM_BYTES, .traces = traces, .first = LOOM_NEVER};
    loom_result_scan(result, table, take_sample, &self);
    loom_span recorded = {MAX(MIN(self.first, self.last) - self.interval, 0), self.last};
    loom_chart *chart =
        loom_chart_new(LOOM_CHART_LINES, title, loom_time_scale(&result, 1, recorded), y);
    g_autoptr(GList) ranked = g_list_sort(g_hash_table_get_values(traces), by_weight);
    g_autoptr(GList) chosen = NULL;
    for (const GList *item = ranked; item && g_list_length(chosen) < MOST_LINES; item = item->next)
        if (((trace *)item->data)->weight > 0)
            chosen = g_list_insert_sorted(chosen, item->data, by_name);
    add_lines(chart, result, table, chosen);
    chart->caption =
        g_hash_table_size(traces) > MOST_LINES ? "The highest of those recorded." : NULL;
    self.drawing = true;
    loom_result_scan(result, table, take_sample, &self);
    loom_chart_thin(chart, self.wants_queue);
    return chart;
}

loom_chart *loom_port_queue_chart(const loom_result *result) {
    return recorded_chart(result, LOOM_TABLE_PORT_SERIES, "Queues of ports",
                          value_scale("Queue", LOOM_BYTES));
}

loom_chart *loom_port_rate_chart(const loom_result *result) {
    return recorded_chart(result, LOOM_TABLE_PORT_SERIES, "Rates of ports",
                          value_scale("Rate", LOOM_BITS_A_SECOND));
}

loom_chart *loom_flow_rate_chart(const loom_result *result) {
    return recorded_chart(result, LOOM_TABLE_FLOW_SERIES, "Rates of flows",
                          value_scale("Rate", LOOM_BITS_A_SECOND));
}
