/* This file writes a chart as a gnuplot script, and so as a picture. */
#include "analysis/gnuplot.h"
#include "analysis/report/plot/axes.h"
#include "analysis/report/words.h"

#include <math.h>
#include <string.h>

enum { WIDTH = 560, HEIGHT = 340, PAPER_WIDTH = 480, ROW_HEIGHT = 17, MOST_LABELLED_CELLS = 100 };

enum { NOTE_HEIGHT = 13, NOTE_LETTERS = 90 /* in a line, of a chart that is not wide */ };

/* Okabe and Ito's, which stay apart for the colour-blind; and three more for a critical path. */
static const char *const colours[] = {"0072b2", "d55e00", "009e73", "cc79a7", "e69f00", "56b4e9",
                                      "333333", "999999", "f0e442", "44aa99", "a50f15", "6a3d9a"};
static const int point_types[] = {7, 5, 9, 13, 11, 6, 4, 8};

typedef struct {
    const loom_chart *chart;
    loom_plot_script script;
    loom_fitted x;
    loom_fitted y;
    loom_fitted z;
    guint marks; /* in all lines together */
} plotter;

static const loom_line *line_at(const loom_chart *chart, guint index) {
    return chart->lines->pdata[index];
}

static bool has_rows(const loom_chart *chart) {
    return chart->kind >= LOOM_CHART_SPANS;
}

static bool has_key(const loom_chart *chart) {
    return chart->kind != LOOM_CHART_HEAT && *line_at(chart, 0)->name;
}

bool loom_chart_is_wide(const loom_chart *chart) {
    return chart->kind == LOOM_CHART_SPANS || chart->kind == LOOM_CHART_STACKS ||
           (chart->kind == LOOM_CHART_HEAT && (!chart->x.ticks || chart->x.ticks->len > 20));
}

static int width_of(const loom_chart *chart, bool for_html) {
    return (for_html ? WIDTH : PAPER_WIDTH) * (1 + loom_chart_is_wide(chart));
}

static int plot_height(const loom_chart *chart) {
    size_t legend = 0;
    for (guint i = 0; has_key(chart) && i < chart->lines->len; i++)
        legend = MAX(legend, MIN(strlen(line_at(chart, i)->name), LOOM_MOST_NAME_LENGTH) + 8);
    int legend_rows = (int)(legend * chart->lines->len / 60);
    if (!has_rows(chart))
        return HEIGHT + 16 * legend_rows;
    int rows = (int)chart->y.ticks->len * (chart->kind == LOOM_CHART_STACKS ? 2 : 1);
    return MAX(110 + ROW_HEIGHT * rows, loom_chart_is_wide(chart) ? 190 : HEIGHT);
}

static GPtrArray *wrap_notes(const loom_chart *chart) {
    g_autofree char *pattern =
        g_strdup_printf("\\S.{0,%d}(?=\\s)|\\S+", NOTE_LETTERS * (1 + loom_chart_is_wide(chart)));
    g_autofree char *notes = g_utf8_make_valid(chart->notes->str, -1);
    g_autoptr(GRegex) line = g_regex_new(pattern, 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    for (g_regex_match(line, notes, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL))
        g_ptr_array_add(lines, g_match_info_fetch(match, 0));
    return lines;
}

static int height_of(const loom_chart *chart, bool for_html) {
    g_autoptr(GPtrArray) notes = wrap_notes(chart);
    return plot_height(chart) + NOTE_HEIGHT * (int)notes->len - (for_html ? 0 : 20);
}

static void put_notes(const plotter *self) {
    g_autoptr(GPtrArray) notes = wrap_notes(self->chart);
    GString *text = self->script.text;
    int height = height_of(self->chart, self->script.for_html),
        room = NOTE_HEIGHT * (int)notes->len;
    g_string_append_printf(text, "set origin 0,%d./%d\nset size 1,1-%d./%d\n", room, height, room,
                           height);
    for (guint i = 0; i < notes->len; i++) {
        g_string_append(text, "set label ");
        loom_plot_script_quote_whole(&self->script, notes->pdata[i]);
        g_string_append_printf(text,
                               " at screen 0.01,%d./%d left font ',10' textcolor rgb '#555555'\n",
                               room - NOTE_HEIGHT * (int)i - NOTE_HEIGHT / 3, height);
    }
}

/* The lines that have a mark on a tile. */
typedef struct {
    guint count;
    guint before; /* of them, those before a given line */
    double most_z;
} sharers;

static sharers sharers_of(const loom_chart *chart, guint line, const loom_mark *mark) {
    sharers all = {0, 0, mark->z};
    for (guint i = 0; i < chart->lines->len; i++)
        for (guint j = 0; j < line_at(chart, i)->marks->len; j++) {
            const loom_mark *other = &g_array_index(line_at(chart, i)->marks, loom_mark, j);
            if (other->x == mark->x && other->y == mark->y)
                all = (sharers){all.count + 1, all.before + (i < line), fmax(all.most_z, other->z)};
        }
    return all;
}

static void fit(plotter *self) {
    const loom_chart *chart = self->chart;
    for (guint i = 0; i < chart->lines->len; i++)
        for (guint j = 0; j < line_at(chart, i)->marks->len; j++, self->marks++) {
            const loom_mark *mark = &g_array_index(line_at(chart, i)->marks, loom_mark, j);
            double margin = mark->margin > 0 ? mark->margin : 0;
            loom_fit_include(&self->x, mark->x);
            loom_fit_include(&self->x, chart->kind >= LOOM_CHART_SPANS ? mark->x_end : mark->x);
            loom_fit_include(&self->y, mark->y + margin);
            loom_fit_include(&self->y, fmax(mark->y - margin, mark->y / 2));
            loom_fit_include(&self->z, mark->z);
        }
    bool is_flush = chart->kind >= LOOM_CHART_SPANS;
    loom_fit_write(&self->x, &self->script, "x", is_flush ? 0 : 0.03);
    loom_fit_write(&self->y, &self->script, "y", 0.04);
    if (chart->kind == LOOM_CHART_HEAT)
        loom_fit_write(&self->z, &self->script, "cb", 0);
}

static void put_numbers(const plotter *self, const double *numbers, size_t count) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(self->script.text, "%s%c",
                               g_ascii_formatd(text, sizeof text, "%.10g", numbers[i]),
                               i + 1 < count ? ' ' : '\n');
}

/* A row's lines each have a lane of it. */
static void put_box(const plotter *self, guint line, const loom_mark *mark) {
    const loom_chart *chart = self->chart;
    guint lanes = chart->kind >= LOOM_CHART_STACKS ? 1 : chart->lines->len;
    double filled = chart->kind >= LOOM_CHART_HEAT ? 0.94 : 0.76, lane = filled / lanes;
    double top = mark->y - filled / 2 + line % lanes * lane, from = mark->x, to = mark->x_end;
    if (chart->kind == LOOM_CHART_TILES) {
        sharers tile = sharers_of(chart, line, mark);
        from = mark->x - 0.46 + 0.92 * tile.before / tile.count;
        to = from + 0.92 / tile.count;
    } else if (chart->x.spacing == LOOM_CATEGORIES) {
        from = mark->x - 0.49;
        to = mark->x + 0.49;
    }
    put_numbers(self,
                (double[]){loom_fit_place(&self->x, from), loom_fit_place(&self->x, to), top,
                           top + lane, mark->z / self->z.unit},
                5);
}

/* Error bars at one x would hide each other, so each line is moved aside a little. */
static double dodge(const plotter *self, guint line, const loom_mark *mark) {
    double share = mark->margin > 0 ? 0.008 * (line - (self->chart->lines->len - 1) / 2.0) : 0;
    return self->x.log ? mark->x * pow(self->x.most / self->x.least_positive, share)
                       : mark->x + share * (self->x.most - self->x.least);
}

static void put_data(const plotter *self, guint line) {
    const GArray *marks = line_at(self->chart, line)->marks;
    g_string_append_printf(self->script.text, "$line%u << END\n", line);
    for (guint i = 0; i < marks->len; i++) {
        const loom_mark *mark = &g_array_index(marks, loom_mark, i);
        double y = mark->y / self->y.unit,
               margin = mark->margin > 0 ? mark->margin / self->y.unit : 0;
        if (has_rows(self->chart))
            put_box(self, line, mark);
        else if (!self->x.log || mark->x > 0)
            put_numbers(self,
                        (double[]){loom_fit_place(&self->x, dodge(self, line, mark)), y,
                                   fmax(y - margin, y * 1e-9), y + margin},
                        4);
    }
    g_string_append(self->script.text, "END\n");
}

static bool is_narrow(const loom_fitted *z) {
    return z->most - z->least < z->most / 30;
}

static void label_cells(const plotter *self) {
    const char *usual = is_narrow(&self->z) ? "%.5g" : "%.3g";
    const GArray *marks = line_at(self->chart, 0)->marks;
    double least = self->chart->z.from_zero ? 0 : self->z.least;
    for (guint i = 0; i < marks->len; i++) {
        const loom_mark *mark = &g_array_index(marks, loom_mark, i);
        double from = self->z.log ? log(self->z.least) : least,
               to = self->z.log ? log(self->z.most) : self->z.most;
        bool is_dark = (self->z.log ? log(mark->z) : mark->z) - from > 0.55 * (to - from);
        char text[G_ASCII_DTOSTR_BUF_SIZE];
        double value = mark->z / self->z.unit;
        g_string_append(self->script.text, "set label ");
        loom_plot_script_quote(
            &self->script, self->z.log ? loom_show_measure(mark->z, self->chart->z.dimension).text
                                       : g_ascii_formatd(text, sizeof text,
                                                         value >= 1000 ? "%.0f" : usual, value));
        g_string_append_printf(self->script.text,
                               " at %d,%d center front font ',10' textcolor rgb '%s'\n",
                               (int)mark->x, (int)mark->y, is_dark ? "white" : "black");
    }
}

static void label_tiles(const plotter *self, guint line) {
    const GArray *marks = line_at(self->chart, line)->marks;
    for (guint i = 0; i < marks->len; i++) {
        const loom_mark *mark = &g_array_index(marks, loom_mark, i);
        sharers tile = sharers_of(self->chart, line, mark);
        if (tile.before == 0 && tile.most_z > 0)
            g_string_append_printf(self->script.text,
                                   "set label '%s' at %d,%d center front textcolor rgb 'white'\n",
                                   loom_show_measure(tile.most_z, self->chart->z.dimension).text,
                                   (int)mark->x, (int)mark->y);
    }
}

static void put_style(const plotter *self, guint index) {
    const loom_chart *chart = self->chart;
    GString *text = self->script.text;
    const char *colour = colours[index % G_N_ELEMENTS(colours)];
    int point = point_types[index % G_N_ELEMENTS(point_types)];
    guint dashes = chart->lines->len > 1 && !self->script.for_html
                       ? 1 + index % 5
                       : 1 + index / (guint)G_N_ELEMENTS(colours) % 5;
    if (has_rows(chart))
        g_string_append_printf(text, "using 1:3:1:2:3:4%s with boxxyerror fillstyle solid 1 ",
                               chart->kind == LOOM_CHART_HEAT ? ":5" : "");
    if (chart->kind == LOOM_CHART_HEAT)
        g_string_append(text, "noborder lc palette");
    else if (has_rows(chart))
        g_string_append_printf(text, "noborder lc rgb '#%s'", colour);
    else if (chart->kind == LOOM_CHART_LINES)
        g_string_append_printf(text, "using 1:2 with lines lw 1.8 dt %u lc rgb '#%s'", dashes,
                               colour);
    else
        g_string_append_printf(
            text,
            "using 1:2:3:($4 > $3 ? $4 : NaN) with yerrorbars pt 0 lc rgb '#%s' notitle, "
            "$line%u using 1:2 with %s lw 1.8 dt %u pt %d ps 0.6 lc rgb '#%s'",
            colour, index, chart->kind == LOOM_CHART_POINTS ? "points" : "linespoints", dashes,
            point, colour);
}

static char *script_for(const loom_chart *chart, bool for_html) {
    GString *text =
        g_string_new("set border 3 lc rgb '#555555'\n"
                     "set tics nomirror out scale 0.5 textcolor rgb 'black'\n"
                     "set errorbars 0.6\nset pointintervalbox 0\n"
                     "set key above left Left reverse samplen 1.5\n"
                     "set palette defined (0 '#fff7e0', 1 '#fdc472', 2 '#e8622c', 3 '#7f1030')\n");
    plotter self = {chart,
                    {.text = text, .width = width_of(chart, for_html), .for_html = for_html},
                    loom_fit_begin(&chart->x),
                    loom_fit_begin(&chart->y),
                    loom_fit_begin(&chart->z),
                    0};
    fit(&self);
    put_notes(&self);
    if (chart->kind == LOOM_CHART_HEAT) /* gnuplot leaves too little room for the colours' label */
        g_string_append_printf(text, "set rmargin %d\n", is_narrow(&self.z) || self.z.log ? 8 : 4);
    else
        g_string_append_printf(text, "set grid xtics %s lt 1 lc rgb '#e8e8e8'\n",
                               has_rows(chart) ? "" : "ytics");
    if (chart->labels_cells && self.marks <= MOST_LABELLED_CELLS)
        label_cells(&self);
    for (guint i = 0; i < chart->lines->len; i++) {
        put_data(&self, i);
        if (chart->kind == LOOM_CHART_TILES)
            label_tiles(&self, i);
    }
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < chart->lines->len; i++)
        g_ptr_array_add(names, g_strdup(has_key(chart) ? line_at(chart, i)->name : ""));
    loom_shorten_apart(names, LOOM_MOST_NAME_LENGTH);
    for (guint i = 0, drawn = 0; i < chart->lines->len; i++) {
        if (line_at(chart, i)->marks->len == 0)
            continue;
        g_string_append_printf(text, "%s $line%u ", drawn++ ? "," : "plot", i);
        put_style(&self, i);
        g_string_append(text, " title ");
        loom_plot_script_quote_whole(&self.script, names->pdata[i]);
    }
    return g_string_free(g_string_append_c(text, '\n'), FALSE);
}

char *loom_chart_svg(const loom_chart *chart, GError **error) {
    g_autofree char *script = script_for(chart, true);
    g_autoptr(GBytes) picture =
        loom_gnuplot_render(script, false, width_of(chart, true), height_of(chart, true), error);
    if (!picture)
        return NULL;
    g_autofree char *whole =
        g_utf8_make_valid(g_bytes_get_size(picture) ? g_bytes_get_data(picture, NULL) : "",
                          (gssize)g_bytes_get_size(picture));
    /* Titles would show as tooltips, and the rest is of no use inside a page. */
    g_autoptr(GRegex) needless =
        g_regex_new("<\\?xml.*?>|<!DOCTYPE.*?>|<(title|desc)>.*?</\\1>|xmlns(:\\w+)?=\".*?\"|"
                    "(?<=<g) id=\"gnuplot_\\w+\"|(?<=\\n)\\s+",
                    G_REGEX_DOTALL | G_REGEX_RAW, 0, NULL);
    g_autofree char *lean = g_regex_replace_literal(needless, whole, -1, 0, "", 0, NULL);
    GString *svg = g_string_new(lean);
    loom_plot_script_restore_markup(svg);
    return g_string_free(svg, FALSE);
}

bool loom_chart_save(const loom_chart *chart, const char *path, GError **error) {
    g_autofree char *script = script_for(chart, false);
    return loom_gnuplot_draw(script, path, width_of(chart, false), height_of(chart, false), error);
}
