/* A chart is data, from which both its picture and its CSV are made. It has lines, and each line
 * has marks. */
#pragma once

#include "analysis/report/plot/breaks.h"
#include "analysis/summary/metrics.h"

#include <stdio.h>

typedef enum {
    LOOM_CHART_LINES,
    LOOM_CHART_MARKED_LINES, /* with a mark, and any error bar, at each value */
    LOOM_CHART_POINTS,
    LOOM_CHART_SPANS,  /* from x to x_end, in row y */
    LOOM_CHART_STACKS, /* likewise, but all lines share a row's whole height */
    LOOM_CHART_HEAT,   /* likewise, coloured by z; or at x, if x has categories */
    LOOM_CHART_TILES,  /* at x, shared among the lines there, and labelled with their greatest z */
} loom_chart_kind;

typedef enum { LOOM_LINEAR, LOOM_LOG, LOOM_LOG_IF_WIDE, LOOM_CATEGORIES } loom_spacing;

typedef struct {
    const char *label; /* interned */
    loom_dimension dimension;
    loom_spacing spacing;
    bool from_zero;
    double reaches;     /* it goes at least this far, if that is not 0 */
    GArray *ticks;      /* of loom_tick: its own, or the categories at 0, 1, ...; or NULL */
    loom_breaks breaks; /* of a time axis */
} loom_scale;

typedef struct {
    double at;
    char *name;
} loom_tick;

typedef struct {
    double x;
    double y;
    double x_end;  /* where a span ends */
    double z;      /* what a heat map or a tile shows */
    double margin; /* half the height of its error bar */
    double flows;  /* how many a percentile was taken over; or 0 */
} loom_mark;

typedef struct {
    char *name;
    GArray *marks;
} loom_line;

typedef struct {
    loom_chart_kind kind;
    char *title;         /* which also names its files */
    char *heading;       /* the title in words, if that has keys in it; or NULL */
    const char *caption; /* or NULL */
    bool names_nics;     /* its notes name the NIC models; if not, the page adds them */
    GString *notes;      /* lines that are drawn under it, and so go wherever the picture goes */
    loom_scale x;
    loom_scale y;
    loom_scale z;      /* for colours */
    bool labels_cells; /* of a heat map, with their values */
    GPtrArray *lines;  /* of loom_line */
} loom_chart;

loom_scale loom_scale_of(const char *label, loom_dimension dimension, loom_spacing spacing);
void loom_scale_add_tick(loom_scale *scale, double at, const char *name);
/* Returns its place. */
guint loom_scale_add_category(loom_scale *scale, const char *name);

loom_chart *loom_chart_new(loom_chart_kind kind, const char *title, loom_scale x, loom_scale y);
void loom_chart_free(loom_chart *chart);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_chart, loom_chart_free)

loom_line *loom_chart_add_line(loom_chart *chart, const char *name);
/* A mark that is not finite is left out. */
void loom_line_add(loom_line *line, loom_mark mark);
/* Merges neighbours until a chart can show them all: into their highest, or else their mean. */
void loom_chart_thin(loom_chart *chart, bool keeps_peaks);
bool loom_chart_is_empty(const loom_chart *chart);

/* What it shows, if each line is one dot or lies flat at zero; or else NULL. */
char *loom_chart_in_words(const loom_chart *chart);

void loom_chart_write_csv(const loom_chart *chart, FILE *out);

/* plot.c */
bool loom_chart_is_wide(const loom_chart *chart);
/* An <svg> element. */
char *loom_chart_svg(const loom_chart *chart, GError **error);
/* As PDF, or as SVG if the path does not end in .pdf. */
bool loom_chart_save(const loom_chart *chart, const char *path, GError **error);
