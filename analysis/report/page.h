/* A page is one HTML file that needs nothing else. Every text that goes in is escaped. */
#pragma once

#include "analysis/grid.h"
#include "analysis/report/plot/chart.h"
#include "analysis/report/words.h"
#include "analysis/summary/nics.h"

typedef struct {
    GString *body;
    char *headline;           /* in words */
    char *answer;             /* the same for the terminal, where it may name keys */
    bool draws;               /* gnuplot is there */
    const char *chart_folder; /* for each chart's PDF and CSV; or NULL */
    const char *subject;      /* goes before the names of those files; or NULL */
    GHashTable *chart_names;
    guint drawings;     /* how many it has so far */
    loom_nics *nics;    /* of the runs in view, for the lead and for each chart to name */
    bool states_nics;   /* in words of its own, so the lead need not */
    GPtrArray *caveats; /* of sentences, for the lead: how the results are out of date */
    GError *error;      /* the first */
} loom_page;

loom_page *loom_page_new(const char *chart_folder);
void loom_page_free(loom_page *page);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_page, loom_page_free)

/* The answer, and how far its models have met hardware. A style is "pass", "warn", "fail" or NULL.
 * The page shows `in_words`, and the terminal `answer`. */
void loom_page_lead(loom_page *page, const char *topic, const char *answer, const char *in_words,
                    const char *style);
/* The same in two halves, for a lead that has more to say between them. */
void loom_page_open_lead(loom_page *page, const char *topic, const char *answer,
                         const char *in_words, const char *style);
void loom_page_close_lead(loom_page *page);
/* One figure under it. */
void loom_page_tile(loom_page *page, const char *label, const char *value);
void loom_page_heading(loom_page *page, const char *text);
/* A paragraph. The format is HTML, and its arguments are text. */
void loom_page_say(loom_page *page, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Likewise, any markup. */
#define loom_page_put(page, ...) loom_markup_put((page)->body, __VA_ARGS__)
/* Folded away. */
void loom_page_listing(loom_page *page, const char *title, const char *text);

/* Both take their argument. A table or chart with nothing in it is left out, and a chart that
 * would be one dot or lie flat at zero is told in words. */
void loom_page_grid(loom_page *page, loom_grid *grid);
void loom_page_chart(loom_page *page, loom_chart *chart);
/* A wide figure whose SVG is ready. */
void loom_page_drawing(loom_page *page, const char *title, const char *caption, const char *svg);

bool loom_page_save(const loom_page *page, const char *path, GError **error);

/* hardware.c: sentences on how far these NIC models, and the switches, have met hardware. */
char *loom_hardware_standing(const loom_nics *nics);

/* style.c: CSS. */
extern const char loom_page_style[];
