/* This file writes the report of a sweep. A grid's charts are slices through the point with the
 * best mean: one or two axes vary, and the rest stay there. */
#include "studies/pages.h"
#include "studies/sweep/axes.h"
#include "studies/sweep/finalists.h"
#include "studies/sweep/ranking.h"
#include "studies/sweep/table.h"

#include <math.h>
#include <string.h>

enum {
    MOST_LINES = 8,
    MOST_ROWS = 500,
    MOST_TROUBLES = 10,
    MOST_TIES = 8,
    MOST_TICKS = 10,
    MOST_HEAT_ROWS = 40,
    MOST_PATHS = 16
};

typedef struct {
    loom_page *page;
    const loom_plan *plan;
    loom_store *store;
    GPtrArray *axes; /* those with most values first */
    guint centre;    /* the point that slices go through */
} reporter;

static bool is_in_slice(const reporter *self, guint point, const loom_axis *first,
                        const loom_axis *second) {
    for (guint i = 0; !self->plan->sampled && i < self->axes->len; i++) {
        const loom_axis *own = self->axes->pdata[i];
        if (own != first && own != second && own->places[point] != own->places[self->centre])
            return false;
    }
    return true;
}

static loom_scale categories_of(const loom_axis *own) {
    loom_scale scale = loom_scale_of(own->title, LOOM_PLAIN, LOOM_CATEGORIES);
    for (guint i = 0; i < own->names->len; i++)
        loom_scale_add_category(&scale, own->names->pdata[i]);
    return scale;
}

static loom_scale scale_of(const reporter *self, const loom_axis *own) {
    const loom_sweep_key *key = loom_plan_key(self->plan, own->key);
    if (!own->is_numeric)
        return categories_of(own);
    loom_scale scale =
        loom_scale_of(own->title, key->dimension, key->log ? LOOM_LOG : LOOM_LOG_IF_WIDE);
    for (guint i = 0; !self->plan->sampled && own->names->len <= MOST_TICKS && i < own->names->len;
         i++)
        loom_scale_add_tick(&scale, g_array_index(own->numbers, double, i), own->names->pdata[i]);
    return scale;
}

static loom_scale metric_scale(const char *metric) {
    const loom_metric *own = loom_metric_named(metric);
    loom_scale scale =
        loom_scale_of(strchr(metric, '.') ? metric : own->title, own->dimension, LOOM_LOG_IF_WIDE);
    scale.from_zero = own->dimension == LOOM_COUNTED || own->dimension == LOOM_BYTES;
    return scale;
}

static int by_x(const void *a, const void *b) {
    return (((const loom_mark *)a)->x > ((const loom_mark *)b)->x) -
           (((const loom_mark *)a)->x < ((const loom_mark *)b)->x);
}

/* A line for each value of `across`, which may be NULL. */
static loom_chart *line_chart(const reporter *self, const char *metric, const loom_axis *along,
                              const loom_axis *across) {
    g_autofree char *title =
        g_strdup_printf("%s by %s", loom_metric_named(metric)->title, along->title);
    bool is_joined = along->is_numeric && !self->plan->sampled;
    loom_chart *chart = loom_chart_new(is_joined ? LOOM_CHART_MARKED_LINES : LOOM_CHART_POINTS,
                                       title, scale_of(self, along), metric_scale(metric));
    g_autofree char *caption =
        across ? g_strdup_printf("For each value of %s.", across->title) : NULL;
    chart->heading = g_strdup_printf("%s by %s", loom_metric_named(metric)->title, along->words);
    chart->caption = g_intern_string(caption);
    for (guint i = 0; i < (across ? across->names->len : 1); i++)
        loom_chart_add_line(chart, across ? across->names->pdata[i] : "");
    for (guint point = 0; point < self->plan->points; point++) {
        if (!is_in_slice(self, point, along, across))
            continue;
        guint place = along->places[point];
        loom_estimate estimate = loom_plan_estimate(self->plan, self->store, point, metric);
        loom_line_add(chart->lines->pdata[across ? across->places[point] : 0],
                      (loom_mark){.x = along->is_numeric
                                           ? g_array_index(along->numbers, double, place)
                                           : place,
                                  .y = estimate.mean,
                                  .margin = estimate.margin});
    }
    for (guint i = 0; i < chart->lines->len; i++)
        g_array_sort(((loom_line *)chart->lines->pdata[i])->marks, by_x);
    return chart;
}

static loom_chart *heat_chart(const reporter *self, const char *metric, const loom_axis *along,
                              const loom_axis *across) {
    g_autofree char *title = g_strdup_printf("%s by %s and %s", loom_metric_named(metric)->title,
                                             along->title, across->title);
    loom_chart *chart =
        loom_chart_new(LOOM_CHART_HEAT, title, categories_of(along), categories_of(across));
    chart->heading = g_strdup_printf("%s by %s and %s", loom_metric_named(metric)->title,
                                     along->words, across->words);
    chart->z = metric_scale(metric);
    chart->labels_cells = along->names->len <= MOST_TICKS;
    loom_line *line = loom_chart_add_line(chart, metric);
    for (guint point = 0; point < self->plan->points; point++)
        if (is_in_slice(self, point, along, across))
            loom_line_add(
                line,
                (loom_mark){.x = along->places[point],
                            .y = across->places[point],
                            .z = loom_plan_estimate(self->plan, self->store, point, metric).mean});
    return chart;
}

static bool varies(const reporter *self, const char *metric) {
    double least = INFINITY, most = -INFINITY;
    for (guint point = 0; point < self->plan->points; point++) {
        double mean = loom_plan_estimate(self->plan, self->store, point, metric).mean;
        least = fmin(least, mean);
        most = fmax(most, mean);
    }
    return most > least;
}

static const loom_axis *legend_for(const reporter *self, const loom_axis *along) {
    for (guint i = self->axes->len; i-- > 0;) {
        const loom_axis *own = self->axes->pdata[i];
        if (own != along && own->names->len <= MOST_LINES &&
            !(self->plan->sampled && own->is_numeric))
            return own;
    }
    return NULL;
}

static void chart_metric(const reporter *self, const char *metric, bool is_chief) {
    const loom_axis *first = self->axes->pdata[0],
                    *second = self->axes->len > 1 ? self->axes->pdata[1] : NULL;
    const loom_axis *legend = legend_for(self, first);
    loom_page_chart(self->page, line_chart(self, metric, first, legend));
    if (second && !self->plan->sampled && second->names->len <= MOST_HEAT_ROWS)
        loom_page_chart(self->page, heat_chart(self, metric, first, second));
    for (guint i = 1; (is_chief || self->plan->sampled) && i < self->axes->len; i++)
        if (self->axes->pdata[i] != legend)
            loom_page_chart(self->page, line_chart(self, metric, self->axes->pdata[i], legend));
}

/* The algorithms, if they vary; or else the first axis that has few enough values. */
static void chart_messages(const reporter *self) {
    const loom_axis *across = legend_for(self, NULL);
    for (guint i = 0; i < self->axes->len; i++)
        if (strcmp(loom_plan_key(self->plan, ((loom_axis *)self->axes->pdata[i])->key)->name,
                   "nic.cc") == 0)
            across = self->axes->pdata[i];
    g_autoptr(GPtrArray) results = loom_results_new();
    for (guint point = 0; across && !self->plan->sampled && point < self->plan->points; point++)
        if (is_in_slice(self, point, across, NULL))
            loom_results_add_seeds(results, self->store, loom_plan_runs(self->plan, point),
                                   across->names->pdata[across->places[point]], self->page);
    if (!across || results->len == 0)
        return;
    if (self->page->draws) {
        loom_page_heading(self->page, "Messages");
        loom_page_say(self->page, "A line for each value of %s%s.", across->title,
                      self->axes->len > 1 ? ", with the other keys as at the best mean" : "");
    }
    loom_page_chart(self->page, loom_slowdown_chart(results, 0.99));
    loom_page_chart(self->page, loom_completion_chart(results));
}

typedef struct {
    guint point;
    double score;
} ranked;

static int by_score(const void *a, const void *b) {
    double first = ((const ranked *)a)->score, second = ((const ranked *)b)->score;
    return (first > second) - (first < second);
}

/* The points with the best means, in order, on their first seed. */
static void chart_paths(const reporter *self, const char *metric) {
    double sign = loom_metric_named(metric)->more_is_better ? -1 : 1;
    g_autoptr(GArray) points = g_array_new(FALSE, FALSE, sizeof(ranked));
    for (guint point = 0; point < self->plan->points; point++) {
        ranked own = {point,
                      sign * loom_plan_estimate(self->plan, self->store, point, metric).mean};
        if (!isnan(own.score) &&
            loom_plan_estimate(self->plan, self->store, point, "path_compute_s").mean > 0)
            g_array_append_val(points, own);
    }
    g_array_sort(points, by_score);
    g_autoptr(GPtrArray) results = loom_results_new();
    for (guint i = 0; i < MIN(points->len, MOST_PATHS); i++) {
        guint point = g_array_index(points, ranked, i).point;
        g_autofree char *label = loom_plan_describe(self->plan, point);
        g_auto(GStrv) parts = g_strsplit(label, "workload.", 0);
        g_autofree char *brief = g_strjoinv("", parts);
        loom_results_add_run(results, self->store, loom_plan_run(self->plan, point, 0), brief,
                             self->page);
    }
    loom_chart *chart = loom_path_chart(results);
    if (self->plan->seeds > 1)
        g_string_append(chart->notes, "Each bar is its point's first seed.\n");
    loom_page_chart(self->page, chart);
    loom_say_fidelity(self->page, results);
}

static void chart_all(const reporter *self, const char *chief) {
    bool is_model =
        loom_plan_estimate(self->plan, self->store, self->centre, "tokens_per_s").mean > 0;
    const char *metrics[] = {chief, is_model ? "gpu_memory_bytes" : "fct_p99_s", "max_queue_bytes",
                             "pfc_pauses", "drops"};
    if (self->page->draws && self->plan->seeds > 1)
        loom_page_say(
            self->page,
            "Each mark is the mean of %u seeds, and its bar the 95%% confidence interval.",
            self->plan->seeds);
    if (self->page->draws && !self->plan->sampled && self->axes->len > 2)
        loom_page_say(self->page, "Keys that a chart does not show are as at the best mean.");
    loom_chart_best_choices(self->page, self->plan, self->store, self->axes, chief, self->centre);
    chart_paths(self, chief);
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
        if (i == 0 || (strcmp(metrics[i], chief) != 0 && varies(self, metrics[i])))
            chart_metric(self, metrics[i], i == 0);
    if (!is_model)
        chart_messages(self);
}

static bool is_varied(const reporter *self, guint key) {
    for (guint point = 1; point < self->plan->points; point++)
        if (!g_str_equal(loom_plan_text(self->plan, point, key),
                         loom_plan_text(self->plan, 0, key)))
            return true;
    return false;
}

/* In words it is "load 0.3 and congestion control swift". */
static char *describe(const reporter *self, guint point, bool in_words) {
    if (!in_words)
        return loom_plan_describe(self->plan, point);
    GString *text = g_string_new(NULL);
    gssize last_comma = 0;
    for (guint key = 0; key < self->plan->keys->len; key++) {
        if (!is_varied(self, key))
            continue;
        g_autofree char *words = loom_key_in_words(loom_plan_key(self->plan, key)->name);
        const char *value = loom_plan_text(self->plan, point, key);
        if (g_str_equal(value, "true") || g_str_equal(value, "false"))
            value = *value == 't' ? "on" : "off";
        last_comma = (gssize)text->len;
        g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", words, value);
    }
    if (last_comma > 0)
        g_string_insert(g_string_erase(text, last_comma, 1), last_comma, " and");
    return g_string_free(text, FALSE);
}

static char *headline_of(const reporter *self, const loom_ranking *ranking, bool in_words) {
    const loom_metric *metric = loom_metric_named(ranking->metric);
    g_autofree char *point = describe(self, self->centre, in_words);
    g_autofree char *value = loom_show_estimate(
        loom_plan_estimate(self->plan, self->store, self->centre, ranking->metric),
        metric->dimension);
    if (ranking->front->len == 0)
        return g_strconcat(metric->title, ": no point has one on every seed", NULL);
    if (!varies(self, ranking->metric))
        return g_strdup_printf("%s is %s%s", metric->title, value,
                               self->plan->points > 1 ? " at every point that has one" : "");
    if (ranking->front->len == 1)
        return g_strdup_printf("%s is best with %s: %s", metric->title, point, value);
    if (ranking->lacks_seeds)
        return g_strdup_printf("%s: %u points tie, as one seed cannot tell them apart",
                               metric->title, ranking->front->len);
    if (in_words)
        return g_strdup_printf("%s: %u points tie, led by %s, at %s", metric->title,
                               ranking->front->len, point, value);
    g_autofree char *other = ranking->front->len > 2
                                 ? g_strdup_printf("%u more points", ranking->front->len - 1)
                                 : loom_plan_describe(self->plan, loom_ranking_point(ranking, 1));
    return g_strdup_printf("%s: %s ties with %s, at %s", metric->title, point, other, value);
}

/* `self` may have only the finalists of the plan. */
static void lead(const reporter *self, const loom_plan *plan, const loom_ranking *ranking) {
    g_autofree char *counts = loom_sweep_statuses(plan, self->store);
    g_autofree char *topic =
        g_strdup_printf("Sweep of %s, %u runs: %s", loom_json_text_at(plan->saved, "scenario"),
                        plan->runs->len, counts);
    g_autofree char *answer = headline_of(self, ranking, false),
                    *headline = headline_of(self, ranking, true);
    bool is_doubtful =
        loom_sweep_count(plan, self->store, "pending") || self->page->caveats->len > 0;
    loom_page_lead(self->page, topic, answer, headline,
                   ranking->front->len == 0 ? "fail"
                   : is_doubtful            ? "warn"
                                            : NULL);
    if (ranking->front->len < 2 || !varies(self, ranking->metric))
        return;
    g_autoptr(GPtrArray) ties = loom_ranking_ties(ranking, self->plan, self->store, MOST_TIES);
    loom_grid *grid = loom_grid_new();
    loom_grid_add(grid, "These tie. %s.", loom_ranking_reason(ranking, plan));
    for (guint i = 0; i < ties->len; i++) {
        loom_grid_begin_row(grid, NULL);
        loom_grid_add(grid, "%s", (char *)ties->pdata[i]);
    }
    loom_page_grid(self->page, grid);
}

/* The finalists' exact runs give the answer, unless more points tied than they are. */
static void lead_with_finalists(const reporter *self, const loom_ranking *ranking) {
    g_autoptr(loom_plan) finalists = loom_plan_finalists(self->plan, self->store);
    if (!finalists || loom_sweep_count(finalists, self->store, "pending") ||
        !g_str_equal(ranking->metric, loom_plan_usual_metric(self->plan, self->store))) {
        lead(self, self->plan, ranking);
        return;
    }
    g_auto(loom_ranking) exact = loom_plan_rank(finalists, self->store, ranking->metric);
    const reporter own = {self->page, finalists, self->store, self->axes,
                          exact.front->len ? loom_ranking_point(&exact, 0) : 0};
    bool has_all = ranking->front->len <= LOOM_MOST_FINALISTS && varies(&own, ranking->metric);
    lead(has_all ? &own : self, self->plan, has_all ? &exact : ranking);
    loom_page_say(self->page,
                  "The points ran at hybrid fidelity, which the charts show%s. The best "
                  "were then run packet by packet.",
                  has_all ? "" : ", and the answer above too");
    loom_page_grid(self->page,
                   loom_finalists_grid(finalists, self->plan, self->store, ranking->metric));
}

void loom_report_sweep(loom_page *page, const char *folder, const char *metric) {
    g_autoptr(loom_plan) plan = loom_plan_read(folder, &page->error);
    if (!plan)
        return;
    g_autoptr(loom_store) store = loom_store_open(folder);
    g_autoptr(GPtrArray) axes = loom_axes_of(plan);
    metric = metric ? metric : loom_plan_usual_metric(plan, store);
    g_auto(loom_ranking) ranking = loom_plan_rank(plan, store, metric);
    const reporter self = {page, plan, store, axes,
                           ranking.front->len ? loom_ranking_point(&ranking, 0) : 0};
    g_ptr_array_extend_and_steal(page->caveats, loom_plan_caveats(plan, store));
    loom_plan_add_nics(plan, store, page->nics);
    lead_with_finalists(&self, &ranking);
    if (axes->len > 0)
        chart_all(&self, metric);
    loom_page_heading(page, "Points");
    g_autoptr(GPtrArray) troubles = loom_sweep_troubles(plan, store, MOST_TROUBLES);
    for (guint i = 0; i < troubles->len; i++)
        loom_page_say(page, "%s", (char *)troubles->pdata[i]);
    loom_grid *grid = loom_sweep_grid(plan, store, metric, MOST_ROWS);
    for (guint i = 0; !ranking.lacks_seeds && i < ranking.front->len; i++)
        if (loom_ranking_point(&ranking, i) < MOST_ROWS)
            grid->styles->pdata[loom_ranking_point(&ranking, i) + 1] =
                g_strdup(ranking.front->len == 1 ? "best" : "tied");
    for (guint i = 0; i < grid->rows->len; i++) /* so that rows match if the table is cut in two */
        g_ptr_array_insert(grid->rows->pdata[i], 0,
                           i ? g_strdup_printf("%u", i - 1) : g_strdup("Point"));
    loom_page_grid(page, grid);
    if (plan->points > MOST_ROWS)
        loom_page_say(page, "These are the first %d; <code>summary.csv</code> has them all.",
                      MOST_ROWS);
}
