/* A measured case has measurements of real clusters, from the user's copy of the data, with a
 * simulation beside each. */
#pragma once

#include "scenario/formats/csv.h"
#include "studies/store.h"

#include <math.h>

typedef struct {
    char *label;
    char *scenario;       /* its text */
    const char *set;      /* interned: the group that it is scored in */
    bool is_fitted;       /* some constant was chosen to match it */
    bool may_be_refused;  /* its row does not say enough to tell whether its plan can run */
    const char *left_out; /* why it is not scored, or NULL */
    double measured;      /* in the unit of the case's quantity */
    double simulated;     /* in the unit of the case's quantity */
    const char *metric;
    double numerator; /* if it is not 0, the value is this over the metric */
    bool is_costly;   /* to simulate, so that only a sample of such rows is */
    char *preset;     /* text that is laid over its scenario, or NULL */

    /* The rest is for training runs. Texts are interned. */
    const char *organisation;
    const char *software;
    const char *gpu;     /* its generation, as validation/fit/steps.py names it */
    const char *cluster; /* the same for runs on one kind of server with the same software */
    const char *sweep;   /* the same for plans of one job, or NULL */
    double low;          /* the simulated 80% range */
    double high;
} loom_measurement;

typedef enum {
    LOOM_MEAN_ERROR,
    LOOM_MEDIAN_ERROR,
    LOOM_WORST_ERROR,
    LOOM_WORST_POINTS
} loom_score_kind;

/* A set of samples is scored by each of these whose pattern its name matches. The last is "*", for
 * sets that no other matches. */
typedef struct {
    const char *pattern;
    loom_score_kind kind;
    double limit; /* 0: it is only shown */
} loom_target;

/* A figure that sums up several sets, as a share. */
typedef struct {
    const char *what;
    double value;
    double least; /* or NAN */
    double most;  /* NAN if it is only shown */
} loom_headline;

/* A value of NAN, for want of rows, adds nothing. */
static inline void loom_headlines_add(GArray *headlines, const char *what, double value,
                                      double least, double most) {
    if (!isnan(value))
        g_array_append_vals(headlines, &(loom_headline){what, value, least, most}, 1);
}

/* A slow case runs only when it is named. */
typedef enum { LOOM_QUICK, LOOM_MIDDLING, LOOM_SLOW } loom_case_pace;

typedef struct {
    const char *name;
    const char *title;
    const char *source;
    const char *quantity; /* what its samples measure */
    loom_case_pace pace;
    bool (*gather)(GArray *samples, const char *data, GError **error);
    const loom_target *targets;
    /* Gives samples their presets before they run. May be NULL. */
    bool (*calibrate)(GArray *samples, const char *data, const loom_store *store,
                      const loom_launcher *launcher, GError **error);
    void (*conclude)(const GArray *samples, GArray *headlines); /* may be NULL */
} loom_measured_case;

extern const loom_measured_case loom_vtrain_case, loom_selene_case, loom_llama3_case,
    loom_megascale_case, loom_nccl_case, loom_kineto_case, loom_training_case, loom_serving_case,
    loom_deepep_case, loom_dlrm_case, loom_nvlink_case, loom_calibrated_case;
extern const loom_measured_case *const loom_measured_cases[]; /* up to a NULL */

/* clusters.c: each run is in a set for its organisation, or with experts for its model. */
bool loom_gather_training_runs(GArray *samples, const char *data, GError **error);

/* folds.c: the constants for one set's runs with some software and GPU, up to a row of zeros. */
typedef struct {
    const char *set;
    const char *software;
    const char *gpu;
    double clock;
    double attention;
    double elementwise;
    double experts;
    double layer_floor_ms;
} loom_fold_constants;
extern const loom_fold_constants loom_folds[];

/* samples.c */

/* Takes the label and the scenario. */
static inline void loom_samples_add(GArray *samples, loom_measurement sample) {
    sample.set = g_intern_string(sample.set);
    g_array_append_val(samples, sample);
}

static inline loom_measurement *loom_sample_at(const GArray *samples, guint index) {
    return &g_array_index(samples, loom_measurement, index);
}

static inline bool loom_sample_is_scored_in(const loom_measurement *sample, const char *set) {
    return sample->set == set && !sample->left_out;
}

/* Those that have a sample to score, in the order in which they first come. */
GPtrArray *loom_sample_sets(const GArray *samples);

/* The scored samples of a set. */
GPtrArray *loom_samples_in(const GArray *samples, const char *set);

/* Cuts the costly rows of each set into so many equal parts, and leaves out all but the middle row
 * of each. */
void loom_samples_thin_out(GArray *samples, guint parts);

/* Reads a CSV file, and gives `take` the cells of the columns in `names`. */
bool loom_read_measurements(const char *path, const char *const *names, loom_csv_handler *take,
                            void *context, GError **error);
/* Likewise each of loom_data_files. */
bool loom_read_data_files(const char *data, const char *part, const char *pattern,
                          const char *const *names, loom_csv_handler *take, void *context,
                          GError **error);
/* The preset of the server with that GPU, such as "H100" or "h100_sxm"; or NULL. */
const char *loom_server_preset(const char *gpu);
/* "" if it is empty. */
const char *loom_cell(const loom_setting *row, const char *column);
/* Whether the regular expression matches it, whatever the case. */
bool loom_cell_mentions(const loom_setting *row, const char *column, const char *pattern);

/* The paths in a part of the data whose names match the pattern, sorted. None is an error. */
GPtrArray *loom_data_files(const char *data, const char *part, const char *pattern, GError **error);

/* Runs `loomsim calibrate` on the scenario's text with those flags, and returns the preset. */
char *loom_calibrated_preset(const char *scenario, const char *const *flags,
                             const loom_store *store, const loom_launcher *launcher,
                             GError **error);

GArray *loom_measured_gather(const loom_measured_case *own, const char *data, GError **error);
GArray *loom_measured_simulate(const loom_measured_case *own, const char *data, loom_store *store,
                               const loom_launcher *launcher, GError **error);

/* scores.c */
typedef struct {
    guint checks;
    guint misses;
} loom_check_count;
char *loom_measured_table(const loom_measured_case *own, const GArray *samples, bool markdown,
                          loom_check_count *tally);
/* Writes the scored samples as CSV, with their scenarios and without a heading. */
void loom_measured_write_rows(const GArray *samples, FILE *out);
#define LOOM_ROWS_HEADING "set,row,organisation,software,gpu,fitted,measured,scenario"
/* Writes NAME.csv with every sample, and NAME.FORMAT with their picture. */
bool loom_measured_save(const loom_measured_case *own, const GArray *samples, const char *folder,
                        const char *format, GError **error);
