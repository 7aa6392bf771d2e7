/* A reference case: runs, what to measure in them, what is expected and who says so. */
#pragma once

#include "scenario/schema.h"
#include "studies/batch.h"
#include "validation/measure.h"

typedef struct {
    const char *name, *scenario;
    const char *const *set;
    int64_t seeds;
    GPtrArray *results; /* a path for each seed, once it has run */
} loom_case_run;

typedef struct {
    const char *name, *panel, *cause;
    loom_measure measure, divisor; /* the latter's run is NULL if there is none */
    double expect, tolerance, least, most, published, x; /* NAN where not given */
    loom_setting *over, *setting;

    GArray *by_seed; /* of double */
    double simulated;
} loom_check;

typedef enum {
    LOOM_PANEL_CHECKS,
    LOOM_PANEL_DEVIATIONS,
    LOOM_PANEL_RATES,
    LOOM_PANEL_CDF
} loom_panel_kind;

typedef struct {
    const char *title, *x_label, *label, *legend;
    const char *const *runs, *const *names;
    int kind;
    bool log_x;
    double published;
    loom_measure measure;
} loom_panel;

typedef struct {
    char *name, *folder;
    const char *title, *source, *note;
    bool quick, slow;
    loom_setting *root, *run_list, *check_list, *panel_list, *usual;
    GArray *runs, *checks, *panels;
} loom_case;

loom_case *loom_case_read(const char *path, GError **error);
void loom_case_free(loom_case *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_case, loom_case_free)

/* NULL if there is none of that name. */
loom_case_run *loom_case_run_named(const loom_case *self, const char *name);

static inline bool loom_check_holds(const loom_check *check) {
    return check->simulated >= check->least && check->simulated <= check->most;
}

static inline const char *loom_check_unit(const loom_check *check) {
    return check->divisor.run ? "" : loom_measure_unit(&check->measure);
}

/* runner.c */

typedef struct {
    loom_launcher launcher;
    const char *folder; /* for result files */
    const loom_schema *schema;
} loom_runner;

/* Simulates the runs and fills in the checks. Appends what the runs warned of to `warnings`. */
bool loom_case_simulate(loom_case *self, const loom_runner *runner, GString *warnings,
                        GError **error);

/* report.c */
char *loom_case_table(const loom_case *self, bool markdown);

/* figure.c. The result files must still be there. */
bool loom_case_draw(const loom_case *self, const char *path, GError **error);

/* built_in.c */

/* Unpacks the built-in cases into the folder, and returns their files, sorted. */
GPtrArray *loom_unpack_cases(const char *folder, GError **error);
