/* This file charts completion times and slowdowns. */
#include "analysis/report/result.h"

#include <math.h>

enum { CDF_STEPS = 200, LEAST_BINS = 4, MOST_BINS = 20, FLOWS_IN_BIN = 100 };

static bool counts(const loom_flow_row *flow) {
    return flow->completed && !flow->warm_up;
}

static void take_time(void *times, loom_table_id table G_GNUC_UNUSED, const void *row) {
    if (counts(row))
        loom_distribution_add(times, (double)((const loom_flow_row *)row)->fct_ps);
}

static void add_quantile(loom_line *line, loom_distribution *times, double quantile, double share) {
    loom_line_add(
        line, (loom_mark){.x = loom_distribution_quantile(times, quantile) / (double)LOOM_SECOND,
                          .y = share});
}

void loom_line_add_times(loom_line *line, loom_distribution *times) {
    double count = (double)times->count;
    for (guint flow = 0; count <= CDF_STEPS && flow < times->count; flow++) {
        add_quantile(line, times, flow / MAX(count - 1, 1), flow / count);
        add_quantile(line, times, flow / MAX(count - 1, 1), (flow + 1) / count);
    }
    for (guint step = 0; count > CDF_STEPS && step <= CDF_STEPS; step++)
        add_quantile(line, times, (double)step / CDF_STEPS, (double)step / CDF_STEPS);
    loom_distribution_clear(times);
}

loom_chart *loom_completion_chart(const GPtrArray *results) {
    loom_chart *chart =
        loom_chart_new(LOOM_CHART_LINES, "Completion times",
                       loom_scale_of("Completion time", LOOM_SECONDS, LOOM_LOG_IF_WIDE),
                       loom_scale_of("Messages", LOOM_SHARE, LOOM_LINEAR));
    chart->caption = "The share of completed messages that took no longer.";
    for (guint i = 0; i < results->len; i++) {
        loom_line *line = loom_chart_add_pool(chart, results, i);
        if (!line)
            continue;
        loom_distribution times = {0};
        loom_result_scan_pool(results->pdata[i], LOOM_TABLE_FLOWS, take_time, &times);
        loom_line_add_times(line, &times);
    }
    loom_chart_note_pools(chart, results);
    return chart;
}

/* Messages in bins by their size. */
typedef struct {
    loom_distribution sizes;
    guint count;               /* of bins in use */
    double edges[MOST_BINS];   /* bytes: each bin's upper bound */
    double largest[MOST_BINS]; /* bytes: each bin's largest message */
    loom_distribution slowdowns[MOST_BINS];
} bins;

static double size_of(const loom_flow_row *flow) {
    return (double)MAX(flow->size_bytes, 1);
}

static void take_size(void *context, loom_table_id table G_GNUC_UNUSED, const void *row) {
    if (counts(row))
        loom_distribution_add(&((bins *)context)->sizes, size_of(row));
}

static void take_slowdown(void *context, loom_table_id table G_GNUC_UNUSED, const void *row) {
    bins *self = context;
    guint bin = 0;
    if (!counts(row))
        return;
    while (bin + 1 < self->count && size_of(row) > self->edges[bin])
        bin++;
    self->largest[bin] = fmax(self->largest[bin], size_of(row));
    loom_distribution_add(&self->slowdowns[bin], ((const loom_flow_row *)row)->slowdown);
}

static void add_slowdowns(loom_line *line, const loom_result *result, double quantile) {
    bins self = {0};
    loom_result_scan_pool(result, LOOM_TABLE_FLOWS, take_size, &self);
    self.count =
        self.sizes.count ? (guint)CLAMP(self.sizes.count / FLOWS_IN_BIN, LEAST_BINS, MOST_BINS) : 0;
    for (guint bin = 0; bin < self.count; bin++)
        self.edges[bin] = loom_distribution_quantile(&self.sizes, (bin + 1.0) / self.count);
    loom_result_scan_pool(result, LOOM_TABLE_FLOWS, take_slowdown, &self);
    for (guint bin = 0; bin < self.count; bin++) {
        if (self.slowdowns[bin].count > 0)
            loom_line_add(
                line, (loom_mark){.x = self.largest[bin],
                                  .y = loom_distribution_quantile(&self.slowdowns[bin], quantile),
                                  .flows = (double)self.slowdowns[bin].count});
        loom_distribution_clear(&self.slowdowns[bin]);
    }
    loom_distribution_clear(&self.sizes);
}

static void note_bins(loom_chart *chart) {
    double least = INFINITY, most = 0;
    for (guint i = 0; i < chart->lines->len; i++) {
        const GArray *marks = ((const loom_line *)chart->lines->pdata[i])->marks;
        for (guint j = 0; j < marks->len; j++) {
            least = fmin(least, g_array_index(marks, loom_mark, j).flows);
            most = fmax(most, g_array_index(marks, loom_mark, j).flows);
        }
    }
    g_string_append(chart->notes, "A bin holds ");
    if (least < most)
        g_string_append_printf(chart->notes, "%s to ", loom_show_count((int64_t)least).text);
    g_string_append_printf(chart->notes, "%s flow%s. ", loom_show_count((int64_t)most).text,
                           most == 1 ? "" : "s");
}

loom_chart *loom_slowdown_chart(const GPtrArray *results, double quantile) {
    g_autofree char *label = g_strdup_printf("p%.0f slowdown", 100 * quantile);
    g_autofree char *title = g_strconcat(label, " by size", NULL);
    loom_chart *chart = loom_chart_new(LOOM_CHART_MARKED_LINES, title,
                                       loom_scale_of("Message size", LOOM_BYTES, LOOM_LOG),
                                       loom_scale_of(label, LOOM_FACTOR, LOOM_LOG));
    chart->caption = "In bins of equal count, each at its largest size.";
    chart->y.reaches = 1.5;
    for (guint i = 0; i < results->len; i++) {
        loom_line *line = loom_chart_add_pool(chart, results, i);
        if (line)
            add_slowdowns(line, results->pdata[i], quantile);
    }
    note_bins(chart);
    loom_chart_note_pools(chart, results);
    return chart;
}
