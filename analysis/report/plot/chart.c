/* This file builds a chart's data, thins lines that have too many marks, and writes them as CSV. */
#include "analysis/report/plot/chart.h"

#include "analysis/export/csv_export.h"

#include <math.h>

enum { MOST_MARKS = 500 };

loom_scale loom_scale_of(const char *label, loom_dimension dimension, loom_spacing spacing) {
    return (loom_scale){
        .label = g_intern_string(label), .dimension = dimension, .spacing = spacing};
}

static void clear_tick(void *tick) {
    g_free(((loom_tick *)tick)->name);
}

void loom_scale_add_tick(loom_scale *scale, double at, const char *name) {
    if (!scale->ticks) {
        scale->ticks = g_array_new(FALSE, FALSE, sizeof(loom_tick));
        g_array_set_clear_func(scale->ticks, clear_tick);
    }
    g_array_append_vals(scale->ticks, &(loom_tick){at, g_strdup(name)}, 1);
}

guint loom_scale_add_category(loom_scale *scale, const char *name) {
    guint place = scale->ticks ? scale->ticks->len : 0;
    loom_scale_add_tick(scale, place, name);
    return place;
}

static void free_line(void *data) {
    loom_line *line = data;
    g_array_unref(line->marks);
    g_free(line->name);
    g_free(line);
}

loom_chart *loom_chart_new(loom_chart_kind kind, const char *title, loom_scale x, loom_scale y) {
    loom_chart *chart = g_new(loom_chart, 1);
    *chart = (loom_chart){.kind = kind,
                          .title = g_strdup(title),
                          .notes = g_string_new(NULL),
                          .x = x,
                          .y = y,
                          .lines = g_ptr_array_new_with_free_func(free_line)};
    return chart;
}

void loom_chart_free(loom_chart *chart) {
    g_clear_pointer(&chart->x.ticks, g_array_unref);
    g_clear_pointer(&chart->y.ticks, g_array_unref);
    g_ptr_array_unref(chart->lines);
    g_string_free(chart->notes, TRUE);
    g_free(chart->title);
    g_free(chart->heading);
    g_free(chart);
}

loom_line *loom_chart_add_line(loom_chart *chart, const char *name) {
    loom_line *line = g_new(loom_line, 1);
    *line = (loom_line){g_strdup(name), g_array_new(FALSE, FALSE, sizeof(loom_mark))};
    g_ptr_array_add(chart->lines, line);
    return line;
}

void loom_line_add(loom_line *line, loom_mark mark) {
    if (isfinite(mark.x + mark.y + mark.x_end + mark.z))
        g_array_append_val(line->marks, mark);
}

/* Beside a gap a line keeps its own marks, so that a silence stays at zero. */
static void merge(GArray *into, const loom_mark *marks, guint count, bool keeps_peaks,
                  bool gap_before, bool gap_after) {
    loom_mark mean = {0}, peak = marks[0];
    for (guint i = 0; i < count; i++) {
        mean.x += marks[i].x / count;
        mean.y += marks[i].y / count;
        peak = marks[i].y > peak.y ? marks[i] : peak;
    }
    g_array_append_vals(into, marks, gap_before && count > 1);
    g_array_append_vals(into, keeps_peaks ? &peak : &mean, 1);
    g_array_append_vals(into, marks + count - 1, gap_after && count > 1);
}

static double position_of(const loom_chart *chart, const loom_mark *mark) {
    if (chart->x.breaks.gaps > 0)
        return loom_place_of_time(&chart->x.breaks, mark->x);
    return chart->x.spacing == LOOM_LOG ? log(fmax(mark->x, 1e-6)) : mark->x;
}

static void thin(const loom_chart *chart, loom_line *line, bool keeps_peaks) {
    g_autoptr(GArray) all = line->marks;
    const loom_mark *marks = (const loom_mark *)all->data;
    double width =
        (position_of(chart, &marks[all->len - 1]) - position_of(chart, marks)) / MOST_MARKS;
    bool gap_before = true;
    line->marks = g_array_new(FALSE, FALSE, sizeof(loom_mark));
    for (guint first = 0, next = 1; first < all->len; first = next++) {
        double start = position_of(chart, &marks[first]);
        while (next < all->len && position_of(chart, &marks[next]) < start + width)
            next++;
        bool gap_after = next == all->len || position_of(chart, &marks[next]) > start + 3 * width;
        merge(line->marks, &marks[first], next - first, keeps_peaks, gap_before, gap_after);
        gap_before = gap_after;
    }
}

void loom_chart_thin(loom_chart *chart, bool keeps_peaks) {
    for (guint i = 0; i < chart->lines->len; i++)
        if (((loom_line *)chart->lines->pdata[i])->marks->len > MOST_MARKS)
            thin(chart, chart->lines->pdata[i], keeps_peaks);
}

bool loom_chart_is_empty(const loom_chart *chart) {
    for (guint i = 0; i < chart->lines->len; i++)
        if (((const loom_line *)chart->lines->pdata[i])->marks->len > 0)
            return false;
    return true;
}

static const loom_mark *mark_at(const loom_line *line, guint index) {
    return &g_array_index(line->marks, loom_mark, index);
}

static char *show_on(const loom_scale *scale, double value) {
    return g_strdup(scale->spacing == LOOM_CATEGORIES
                        ? g_array_index(scale->ticks, loom_tick, (guint)value).name
                        : loom_show_measure(value, scale->dimension).text);
}

/* A distribution of one value rises at one x, so its last mark says all. */
static void tell_dot(const loom_chart *chart, const loom_line *line, GString *text) {
    const loom_mark *mark = mark_at(line, line->marks->len - 1);
    bool is_heat = chart->kind == LOOM_CHART_HEAT;
    g_autofree char *x = show_on(&chart->x, mark->x), *y = show_on(&chart->y, mark->y);
    g_autofree char *value =
        chart->y.spacing == LOOM_CATEGORIES
            ? show_on(&chart->z, mark->z)
            : loom_show_estimate((loom_estimate){mark->y, mark->margin > 0 ? mark->margin : NAN},
                                 chart->y.dimension);
    g_string_append(text, text->len ? "; " : "");
    if (*line->name && !is_heat)
        g_string_append_printf(text, "%s has ", line->name);
    g_string_append_printf(text, "%s at %s%s%s", value, x, is_heat ? " and " : "",
                           is_heat ? y : "");
}

char *loom_chart_in_words(const loom_chart *chart) {
    bool are_dots = true, is_zero = chart->kind < LOOM_CHART_SPANS, is_at_one_x = true;
    const loom_mark *first = NULL;
    guint marks = 0;
    for (guint i = 0; i < chart->lines->len; i++) {
        const loom_line *line = chart->lines->pdata[i];
        for (guint j = 0; j < line->marks->len; j++, marks++) {
            first = first ? first : mark_at(line, j);
            are_dots &= mark_at(line, j)->x == mark_at(line, 0)->x;
            is_at_one_x &= mark_at(line, j)->x == first->x;
            is_zero &= mark_at(line, j)->y == 0;
        }
    }
    if (is_zero)
        return g_strdup(chart->kind == LOOM_CHART_LINES ? "zero in every sample"
                                                        : "zero at every point");
    if (chart->kind == LOOM_CHART_POINTS)
        are_dots = is_at_one_x;
    else if (chart->kind >= LOOM_CHART_SPANS)
        are_dots = chart->kind == LOOM_CHART_HEAT && chart->x.ticks && marks == 1;
    if (!are_dots)
        return NULL;
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < chart->lines->len; i++)
        if (((const loom_line *)chart->lines->pdata[i])->marks->len > 0)
            tell_dot(chart, chart->lines->pdata[i], text);
    return g_string_free(text, FALSE);
}

/* "Completion time" in seconds is completion_time_s. */
static void put_heading(FILE *out, const loom_scale *scale, const char *ending) {
    g_autofree char *name = g_strdelimit(g_ascii_strdown(scale->label, -1), " -", '_');
    const char *suffix =
        scale->spacing == LOOM_CATEGORIES ? "" : loom_dimension_suffix(scale->dimension);
    g_autofree char *heading = g_strconcat(*name ? name : "row", ending, suffix, NULL);
    fputc(',', out);
    loom_csv_write_text(out, heading);
}

static void put_value(FILE *out, const loom_scale *scale, double value) {
    fputc(',', out);
    if (scale->spacing == LOOM_CATEGORIES)
        loom_csv_write_text(out, g_array_index(scale->ticks, loom_tick, (guint)value).name);
    else
        loom_csv_write_number(out, value);
}

static bool has_any(const loom_chart *chart, size_t offset) {
    for (guint i = 0; i < chart->lines->len; i++) {
        const GArray *marks = ((const loom_line *)chart->lines->pdata[i])->marks;
        for (guint j = 0; j < marks->len; j++)
            if (G_STRUCT_MEMBER(double, &g_array_index(marks, loom_mark, j), offset) > 0)
                return true;
    }
    return false;
}

void loom_chart_write_csv(const loom_chart *chart, FILE *out) {
    bool has_ends = chart->kind >= LOOM_CHART_SPANS && chart->x.spacing != LOOM_CATEGORIES;
    const loom_scale flows = loom_scale_of("Flows", LOOM_COUNTED, LOOM_LINEAR);
    const struct {
        bool is_there;
        const loom_scale *scale;
        const char *ending;
        size_t offset;
    } columns[] = {
        {true, &chart->x, has_ends ? "_from" : "", offsetof(loom_mark, x)},
        {has_ends, &chart->x, "_to", offsetof(loom_mark, x_end)},
        {true, &chart->y, "", offsetof(loom_mark, y)},
        {has_any(chart, offsetof(loom_mark, margin)), &chart->y, "_ci95",
         offsetof(loom_mark, margin)},
        {chart->kind >= LOOM_CHART_HEAT, &chart->z, "", offsetof(loom_mark, z)},
        {has_any(chart, offsetof(loom_mark, flows)), &flows, "", offsetof(loom_mark, flows)}};
    fputs("series", out);
    for (size_t c = 0; c < G_N_ELEMENTS(columns); c++)
        if (columns[c].is_there)
            put_heading(out, columns[c].scale, columns[c].ending);
    for (guint i = 0; i < chart->lines->len; i++) {
        const loom_line *line = chart->lines->pdata[i];
        for (guint j = 0; j < line->marks->len; j++) {
            fputc('\n', out);
            loom_csv_write_text(out, line->name);
            for (size_t c = 0; c < G_N_ELEMENTS(columns); c++)
                if (columns[c].is_there)
                    put_value(out, columns[c].scale,
                              G_STRUCT_MEMBER(double, &g_array_index(line->marks, loom_mark, j),
                                              columns[c].offset));
        }
    }
    fputc('\n', out);
}
