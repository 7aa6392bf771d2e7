/* This file fits a chart's axes to its data, and writes their ranges, units and ticks for
 * gnuplot. */
#include "analysis/report/plot/axes.h"

#include "analysis/gnuplot.h"
#include "analysis/report/words.h"

#include <math.h>
#include <string.h>

enum { WIDE_RATIO = 25, MOST_X_TICKS = 12, MOST_X_CHARACTERS = 64 };
enum { TICK_WIDTH = 76 /* for a time's label */, WIDE_CHART = 900 }; /* pixels */
enum { FEW_COUNTED = 8 }; /* below it, gnuplot would put ticks between whole numbers */

/* gnuplot does not escape markup everywhere in an SVG. So it gets characters of Unicode's private
 * use area in their place, which become entities afterwards. */
static const char *const markup[][3] = {{"<", "\uE000", "&lt;"},
                                        {">", "\uE001", "&gt;"},
                                        {"&", "\uE002", "&amp;"},
                                        {"\"", "\uE003", "&quot;"}};

static void quote(const loom_plot_script *script, const char *name, guint most) {
    g_autofree char *brief = loom_shorten(name, most);
    g_autoptr(GString) text = g_string_new(brief);
    for (size_t i = 0; script->for_html && i < G_N_ELEMENTS(markup); i++)
        g_string_replace(text, markup[i][0], markup[i][1], 0);
    loom_gnuplot_quote(script->text, text->str);
}

void loom_plot_script_quote(const loom_plot_script *script, const char *name) {
    quote(script, name, LOOM_MOST_NAME_LENGTH);
}

void loom_plot_script_quote_whole(const loom_plot_script *script, const char *text) {
    quote(script, text, G_MAXINT);
}

void loom_plot_script_restore_markup(GString *svg) {
    for (size_t i = 0; i < G_N_ELEMENTS(markup); i++)
        g_string_replace(svg, markup[i][1], markup[i][2], 0);
}

loom_fitted loom_fit_begin(const loom_scale *scale) {
    loom_fitted fitted = {scale, INFINITY, -INFINITY, INFINITY, false, 1};
    if (scale->reaches != 0)
        loom_fit_include(&fitted, scale->reaches);
    if (scale->dimension == LOOM_FACTOR) /* a slowdown is read against none */
        loom_fit_include(&fitted, 1);
    return fitted;
}

void loom_fit_include(loom_fitted *fitted, double value) {
    fitted->least = fmin(fitted->least, value);
    fitted->most = fmax(fitted->most, value);
    fitted->least_positive =
        value > 0 ? fmin(fitted->least_positive, value) : fitted->least_positive;
}

static const char *choose_unit(loom_dimension dimension, double largest, double *unit) {
    static const struct {
        loom_dimension dimension;
        double size;
        const char *symbol;
    } units[] = {{LOOM_SECONDS, 1e-9, "ns"},
                 {LOOM_SECONDS, 1e-6, "µs"},
                 {LOOM_SECONDS, 1e-3, "ms"},
                 {LOOM_SECONDS, 1, "s"},
                 {LOOM_BYTES, 1, "B"},
                 {LOOM_BYTES, 0x1p10, "KiB"},
                 {LOOM_BYTES, 0x1p20, "MiB"},
                 {LOOM_BYTES, 0x1p30, "GiB"},
                 {LOOM_BITS_A_SECOND, 1e6, "Mb/s"},
                 {LOOM_BITS_A_SECOND, 1e9, "Gb/s"},
                 {LOOM_BITS_A_SECOND, 1e12, "Tb/s"},
                 {LOOM_GIGABYTES_A_SECOND, 1, "GB/s"},
                 {LOOM_SHARE, 0.01, "%"}};
    const char *symbol = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (units[i].dimension == dimension && (!symbol || largest >= 1.5 * units[i].size)) {
            symbol = units[i].symbol;
            *unit = units[i].size;
        }
    return symbol;
}

static void put_tick(const loom_plot_script *script, const char *axis, double at,
                     const char *name) {
    g_autoptr(GString) label = g_string_new(name);
    g_string_replace(label, "%", "%%", 0); /* gnuplot takes it for a format */
    g_string_append_printf(script->text, "set %stics add (", axis);
    loom_plot_script_quote_whole(script, label->str);
    g_string_append_printf(script->text, " %s)\n", loom_show_exactly(at).text);
}

static void put_own_ticks(const loom_fitted *fitted, const loom_plot_script *script,
                          const char *axis) {
    const GArray *ticks = fitted->scale->ticks;
    guint step = *axis == 'x' ? MAX((ticks->len + MOST_X_TICKS - 1) / MOST_X_TICKS, 1) : 1;
    size_t longest = 0;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < ticks->len; i += step)
        g_ptr_array_add(names, g_strdup(g_array_index(ticks, loom_tick, i).name));
    loom_shorten_apart(names, *axis == 'y' && script->width > WIDE_CHART
                                  ? LOOM_MOST_NAME_LENGTH
                                  : LOOM_MOST_NAME_LENGTH / 2);
    g_string_append_printf(script->text, "set %stics ()\n", axis);
    for (guint i = 0; i < ticks->len; i += step) {
        const loom_tick *tick = &g_array_index(ticks, loom_tick, i);
        put_tick(script, axis, tick->at / fitted->unit, names->pdata[i / step]);
        longest = MAX(longest, strlen(names->pdata[i / step]) + 1);
    }
    if (*axis == 'x' && longest * (ticks->len / step) > MOST_X_CHARACTERS)
        g_string_append(script->text, "set xtics rotate by 35 right\n");
}

/* Each has its own unit. */
static void put_log_ticks(const loom_scale *scale, const loom_plot_script *script, const char *axis,
                          double from, double to) {
    static const double multiples[] = {1, 2, 5, 1.5, 3, 7};
    double decades = log10(to / from);
    size_t used = decades > 2.2 ? 1 : decades > 0.8 ? 3 : 6;
    g_string_append_printf(script->text, "set %stics ()\n", axis);
    for (int power = (int)floor(log10(from)); power <= log10(to); power += decades > 8 ? 2 : 1)
        for (size_t i = 0; i < used; i++) {
            double at = multiples[i] * pow(10, power);
            g_autoptr(GString) name =
                g_string_new(scale->dimension == LOOM_BYTES
                                 ? loom_write_quantity(at, LOOM_UNIT_SIZE, 3).text
                                 : loom_show_measure(at * (1 + 1e-12), scale->dimension).text);
            g_string_replace(name, "us", "µs", 1);
            put_tick(script, axis, at, name->str);
        }
}

/* The time alone, as few digits as it needs. */
static char *show_seconds(const char *before, double seconds) {
    GString *text = g_string_new(before);
    g_string_append(text, seconds > 0 ? loom_show_measure(seconds, LOOM_SECONDS).text : "0");
    g_string_replace(text, "us", "µs", 1);
    return g_string_free(text, FALSE);
}

/* The least of 1, 2, 5, 10, 20... times a power of ten that is no less. */
static double round_step(double least) {
    double power = pow(10, floor(log10(least)));
    return power * (least > 5 * power ? 10 : least > 2 * power ? 5 : 2);
}

/* A late piece's first tick has its time. The others count from there, as they would all read
 * alike. */
static void put_piece_ticks(const loom_plot_script *script, const double *times,
                            const double *places, double *free_from) {
    double room = (double)TICK_WIDTH / script->width, length = times[1] - times[0],
           width = places[1] - places[0];
    if (width <= 0 || length <= 0)
        return;
    double step = round_step(length * room / width);
    double origin = times[0] > length ? times[0] : 0;
    for (int tick = (int)ceil((times[0] - origin) / step); origin + tick * step <= times[1];
         tick++) {
        double place = places[0] + width * (origin + tick * step - times[0]) / length;
        if (place < *free_from || (tick > 0 && place > places[1] - room / 2))
            break;
        g_autofree char *name = tick > 0 && origin > 0 ? show_seconds("+", tick * step)
                                                       : show_seconds("", origin + tick * step);
        put_tick(script, "x", place, name);
        *free_from = place + 0.99 * room;
    }
}

/* A grey band that says how long the gap is, with two slashes through the axis. */
static void put_gap(const loom_plot_script *script, const double *times, const double *places,
                    bool is_lull) {
    loom_shown middle = loom_show_exactly((places[0] + places[1]) / 2);
    g_autofree char *name =
        show_seconds(is_lull ? "nearly idle for " : "idle for ", times[1] - times[0]);
    g_string_append_printf(script->text,
                           "set object rect from %s, graph 0 to %s, graph 1 front "
                           "fc rgb '#d9dde2' fs transparent solid 0.7 noborder\n"
                           "set label '//' at %s, graph 0 center front font ',17'\nset label ",
                           loom_show_exactly(places[0]).text, loom_show_exactly(places[1]).text,
                           middle.text);
    loom_plot_script_quote(script, name);
    g_string_append_printf(script->text, " at %s, graph 0.55 center rotate front font ',10'\n",
                           middle.text);
}

static void write_broken(const loom_breaks *breaks, const loom_plot_script *script) {
    double free_from = 0;
    g_string_append(script->text, "set xrange [0:1]\nset xtics ()\n"
                                  "set xlabel 'Time (squeezed in the grey bands)'\n");
    for (guint i = 0; i <= 2 * breaks->gaps; i++)
        if (i % 2)
            put_gap(script, &breaks->times[i], &breaks->places[i], breaks->are_lulls);
        else
            put_piece_ticks(script, &breaks->times[i], &breaks->places[i], &free_from);
}

double loom_fit_place(const loom_fitted *fitted, double value) {
    const loom_breaks *breaks = &fitted->scale->breaks;
    return breaks->gaps > 0 ? loom_place_of_time(breaks, value) : value / fitted->unit;
}

static void write_unbroken(loom_fitted *fitted, const loom_plot_script *script, const char *axis,
                           double padding) {
    const loom_scale *scale = fitted->scale;
    double from = scale->from_zero ? fmin(fitted->least, 0) : fitted->least, to = fitted->most;
    double ratio = fitted->least > 0 ? to / fitted->least : 0;
    const char *symbol = NULL;
    fitted->log = (scale->spacing == LOOM_LOG && to > 2 * fitted->least_positive) ||
                  (scale->spacing == LOOM_LOG_IF_WIDE && ratio > WIDE_RATIO);
    if (scale->spacing == LOOM_CATEGORIES) {
        from = *axis == 'y' ? scale->ticks->len - 0.5 : -0.5;
        to = *axis == 'y' ? -0.5 : scale->ticks->len - 0.5;
    } else if (fitted->log) {
        double room = pow(to / fitted->least_positive, padding);
        from = fitted->least_positive / room;
        to *= room;
        g_string_append_printf(script->text, "set logscale %s\nunset m%stics\n", axis, axis);
    } else {
        double room =
            to - from > 1e-6 * fabs(to) ? padding * (to - from) : (to != 0 ? fabs(to) / 10 : 1);
        from = from >= 0 ? fmax(from - room, 0) : from - room;
        to += room;
        symbol = scale->ticks ? NULL : choose_unit(scale->dimension, to, &fitted->unit);
    }
    g_string_append_printf(script->text, "set %srange [%s:%s]\n", axis,
                           loom_show_exactly(from / fitted->unit).text,
                           loom_show_exactly(to / fitted->unit).text);
    if (scale->ticks)
        put_own_ticks(fitted, script, axis);
    else if (fitted->log)
        put_log_ticks(scale, script, axis, from, to);
    else if (scale->dimension == LOOM_COUNTED && to - from >= 1 && to - from < FEW_COUNTED)
        g_string_append_printf(script->text, "set %stics 1\n", axis);
    g_autofree char *label = g_strconcat(scale->label, symbol ? " (" : NULL, symbol, ")", NULL);
    g_string_append_printf(script->text, "set %slabel ", axis);
    loom_plot_script_quote(script, label);
    g_string_append_c(script->text, '\n');
}

void loom_fit_write(loom_fitted *fitted, const loom_plot_script *script, const char *axis,
                    double padding) {
    if (fitted->scale->breaks.gaps > 0)
        write_broken(&fitted->scale->breaks, script);
    else
        write_unbroken(fitted, script, axis, padding);
}
