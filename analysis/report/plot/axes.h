/* These functions fit a chart's scales to its data, and write them for gnuplot. */
#pragma once

#include "analysis/report/plot/chart.h"

enum { LOOM_MOST_NAME_LENGTH = 64 }; /* characters */

/* A gnuplot script that is being written. */
typedef struct {
    GString *text;
    int width;     /* pixels */
    bool for_html; /* its picture goes into a page, so markup in names must be escaped */
} loom_plot_script;

typedef struct {
    const loom_scale *scale;
    double least;          /* of the data */
    double most;           /* of the data */
    double least_positive; /* of the data, for a log scale */
    bool log;
    double unit; /* what the data is divided by */
} loom_fitted;

/* A name as a gnuplot string, cut if it is long. */
void loom_plot_script_quote(const loom_plot_script *script, const char *name);
void loom_plot_script_quote_whole(const loom_plot_script *script, const char *text);
/* Undoes what quoting did for HTML. */
void loom_plot_script_restore_markup(GString *svg);

loom_fitted loom_fit_begin(const loom_scale *scale);
void loom_fit_include(loom_fitted *fitted, double value);
/* Where a value is drawn, in the units of the axis as it was written. */
double loom_fit_place(const loom_fitted *fitted, double value);
/* Writes the range, ticks and label of the axis "x", "y" or "cb". `padding` is a share of the
 * range. */
void loom_fit_write(loom_fitted *fitted, const loom_plot_script *script, const char *axis,
                    double padding);
