/* Metrics are a run's summary as flat numbers, whose names carry their units. Sweeps, tuning and
 * reports all use these. */
#pragma once

#include "analysis/json.h"
#include "analysis/results/reader.h"
#include "analysis/summary/distribution.h"
#include "scenario/schema/units.h"

/* What a number measures, and the unit that it is held in. */
typedef enum {
    LOOM_PLAIN,
    LOOM_COUNTED,
    LOOM_FACTOR,
    LOOM_SHARE, /* 0 to 1 */
    LOOM_SECONDS,
    LOOM_BYTES,
    LOOM_BITS_A_SECOND,
    LOOM_GIGABYTES_A_SECOND,
} loom_dimension;

typedef struct {
    const char *name;  /* for scripts, such as "step_time_s" */
    const char *title; /* for people */
    const char *path;  /* in the JSON summary; from a job if it starts with a dot */
    loom_dimension dimension;
    bool more_is_better;
} loom_metric;

extern const loom_metric loom_metrics[]; /* up to one with no name */

/* Also finds one job's, "JOB.NAME". NULL if there is none. */
const loom_metric *loom_metric_named(const char *name);
/* The same, with an error that blames `flag`. */
const loom_metric *loom_metric_asked_for(const char *name, const char *flag, GError **error);

/* Whether a short table of a run has it. */
bool loom_metric_is_chief(const char *name);
/* "Step time", or "Step time of JOB". */
char *loom_metric_title(const char *name);

/* An object of names and numbers, null if not measured. A job's metrics are those of the first job;
 * with several, each also has its own. */
json_t *loom_metrics_of(const json_t *summary);

/* The one that says most about a run whose first job is of this kind. */
const char *loom_usual_metric(const char *workload, const char *status, const json_t *metrics);

/* Whether it is a completion time or a slowdown. */
bool loom_metric_is_of_messages(const char *name);

/* Completion times leave unfinished messages out, which flatters a run that stopped with many. For
 * those metrics this is the share of messages that completed, and for the others 1. */
double loom_metric_coverage(const json_t *metrics, const char *name);
static inline bool loom_coverage_compares(double own, double fullest) {
    return own >= 0.98 * fullest;
}

json_t *loom_read_summary(loom_reader *reader, GError **error);

/* "1.5 ms"; a dash for NAN. */
loom_shown loom_show_measure(double value, loom_dimension dimension);
/* "1.5 ms ± 20 us" */
char *loom_show_estimate(loom_estimate estimate, loom_dimension dimension);
/* What a column of these ends in: "_s", "_bytes". */
const char *loom_dimension_suffix(loom_dimension dimension);

/* For files: "s", "bytes", "share". A name that is unknown is LOOM_PLAIN. */
const char *loom_dimension_name(loom_dimension dimension);
loom_dimension loom_dimension_named(const char *name);

/* A setting's value as such a number, or NAN if it is no quantity. */
loom_dimension loom_dimension_of_unit(loom_unit unit);
double loom_measure_of(const char *text, loom_unit unit);
