/* This file charts what some ranks do when. A job of flows has no tasks, so its senders stand in
 * for ranks. */
#include "analysis/report/result.h"

enum { MOST_ROWS = 16, CELLS = 1000 };
typedef enum { COMPUTE, COMMUNICATION, LANES } lane;

/* Each cell holds the share of its time for which something ran. */
typedef struct {
    float cells[LANES][CELLS];
} row;

typedef struct {
    const loom_result *result;
    const loom_breaks *axis; /* cells are equally wide on it */
    GTree *rows;     /* by job and rank; at first with no value, which the chosen ones then get */
    bool *has_tasks; /* by job */
    bool drawing;
} timeline;

static int compare_keys(const void *a, const void *b, void *unused G_GNUC_UNUSED) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static double cell_of(const timeline *self, loom_time time) {
    double cell = CELLS * loom_place_of_time(self->axis, loom_seconds(time));
    return CLAMP(cell, 0, CELLS);
}

static void add(const timeline *self, uint32_t job, uint32_t rank, lane which, loom_span span) {
    uint64_t key = (uint64_t)job << 32 | rank;
    row *own = NULL;
    if (!g_tree_lookup_extended(self->rows, &key, NULL, (void **)&own) && !self->drawing)
        g_tree_insert(self->rows, g_memdup2(&key, sizeof key), NULL);
    double from = cell_of(self, span.from), to = cell_of(self, span.to);
    for (int cell = (int)from; own && cell < to; cell++)
        own->cells[which][cell] += (float)(MIN(to, cell + 1) - MAX(from, cell));
}

static void take(void *context, loom_table_id table, const void *data) {
    const timeline *self = context;
    const loom_operation_row *task = data;
    const loom_flow_row *flow = data;
    guint jobs = self->result->layout->jobs->len;
    if (table == LOOM_TABLE_OPERATIONS && task->job < jobs) {
        self->has_tasks[task->job] = true;
        add(self, task->job, task->rank, loom_is_communication(task) ? COMMUNICATION : COMPUTE,
            (loom_span){task->start_ps, task->end_ps});
    } else if (table == LOOM_TABLE_FLOWS && flow->job < jobs && !self->has_tasks[flow->job]) {
        add(self, flow->job, flow->src, COMMUNICATION,
            (loom_span){flow->start_ps,
                        flow->completed ? flow->start_ps + flow->fct_ps : LOOM_NEVER});
    }
}

static void scan(timeline *self) {
    loom_result_scan(self->result, LOOM_TABLE_OPERATIONS, take, self);
    loom_result_scan(self->result, LOOM_TABLE_FLOWS, take, self);
}

/* Evenly spread, with the first and the last. */
static void choose_rows(const timeline *self) {
    int64_t count = g_tree_nnodes(self->rows), place = 0, chosen = 0;
    for (GTreeNode *node = g_tree_node_first(self->rows); node;
         node = g_tree_node_next(node), place++)
        if (count <= MOST_ROWS || place == chosen * (count - 1) / (MOST_ROWS - 1)) {
            g_tree_insert(self->rows, g_memdup2(g_tree_node_key(node), sizeof(uint64_t)),
                          g_new0(row, 1));
            chosen++;
        }
}

/* What is too brief for a cell adds up until it fills one, so the ink matches the time. */
static void add_spans(const timeline *self, const float *cells, guint place, loom_line *line) {
    double owed = 0.5;
    for (int cell = 0, start = -1; cell <= CELLS; cell++) {
        owed += cell < CELLS ? MIN(cells[cell], 1) : -1;
        bool is_inked = owed >= 1;
        owed -= is_inked;
        if (start >= 0 && !is_inked)
            loom_line_add(line,
                          (loom_mark){.x = loom_time_at_place(self->axis, (double)start / CELLS),
                                      .x_end = loom_time_at_place(self->axis, (double)cell / CELLS),
                                      .y = place});
        start = !is_inked ? -1 : start < 0 ? cell : start;
    }
}

static char *name_row(const timeline *self, uint64_t key) {
    const loom_layout *layout = self->result->layout;
    uint32_t job = (uint32_t)(key >> 32), rank = (uint32_t)key;
    const char *prefix = layout->jobs->len > 1 ? loom_job_name(layout, job) : "";
    return g_strchug(self->has_tasks[job]
                         ? g_strdup_printf("%s rank %u", prefix, rank)
                         : g_strdup_printf("%s %s", prefix, loom_node_name(layout, rank)));
}

loom_chart *loom_timeline_chart(const loom_result *result) {
    g_autoptr(GTree) rows = g_tree_new_full(compare_keys, NULL, g_free, g_free);
    g_autofree bool *has_tasks = g_new0(bool, result->layout->jobs->len + 1);
    loom_scale time = loom_time_scale(&result, 1, result->span);
    timeline self = {result, &time.breaks, rows, has_tasks, false};
    scan(&self);
    choose_rows(&self);
    self.drawing = true;
    scan(&self);
    loom_chart *chart = loom_chart_new(LOOM_CHART_SPANS, "Rank timeline", time,
                                       loom_scale_of("", LOOM_PLAIN, LOOM_CATEGORIES));
    chart->caption = g_tree_nnodes(rows) > MOST_ROWS
                         ? "An even sample of the ranks. Communication includes waiting for peers."
                         : "Communication includes waiting for peers.";
    loom_line *lines[] = {loom_chart_add_line(chart, "compute"),
                          loom_chart_add_line(chart, "communication")};
    for (GTreeNode *node = g_tree_node_first(rows); node; node = g_tree_node_next(node)) {
        const row *own = g_tree_node_value(node);
        if (!own)
            continue;
        g_autofree char *name = name_row(&self, *(const uint64_t *)g_tree_node_key(node));
        guint place = loom_scale_add_category(&chart->y, name);
        for (lane which = 0; which < LANES; which++)
            add_spans(&self, own->cells[which], place, lines[which]);
    }
    return chart;
}
