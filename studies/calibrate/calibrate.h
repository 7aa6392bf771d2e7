/* A calibration makes a scenario agree with what was measured on its cluster.
 *
 * An *observation* is a measured time, with the scenario that should give it. A *constant* is a key
 * that may be fitted. Observations *determine* a constant if a plausible change of it moves them by
 * more than measurements differ anyway, and in a way that no other fitted constant does. */
#pragma once

#include "studies/scan/scan.h"

typedef struct {
    char *label;
    loom_setting *root; /* its scenario */
    const char *metric;
    double measured; /* seconds */
    double before;   /* as simulated, once it has been fitted */
    double after;
} loom_observation;

typedef struct {
    const char *key;
    const char *unit; /* in which `start` is, as the key takes it; or "" */
    double start;
    double change; /* a factor by which it could well be off, towards slower */
    double least;  /* factors that bound it */
    double most;
    double value;         /* once it has been fitted */
    const char *left_why; /* why it was not; NULL if it was */
} loom_constant;

#define LOOM_FITS_ALREADY "it fits as it is"

/* Observations, and the constants that they may determine. */
typedef struct {
    GArray *observations;
    GArray *constants;
} loom_fit;

static inline loom_observation *loom_observation_at(const loom_fit *fit, guint index) {
    return &g_array_index(fit->observations, loom_observation, index);
}

static inline loom_constant *loom_constant_at(const loom_fit *fit, guint index) {
    return &g_array_index(fit->constants, loom_constant, index);
}

/* fit.c. Every run also has the `preset`, to which the fitted constants are added. */
bool loom_fit_run(loom_fit *self, loom_setting *preset, loom_store *store,
                  const loom_launcher *launcher, GError **error);
/* The mean size of the errors, as a share of what was measured. */
double loom_fit_error(const loom_fit *self, bool after);
/* As a scenario has it. */
char *loom_constant_text(const loom_constant *constant, double value);

typedef struct {
    loom_fit network; /* to collectives; it is fitted first */
    loom_fit compute; /* to steps */
    loom_setting *preset;
    GPtrArray *setups; /* of the steps, each once */
    bool any_gpu;      /* logs and traces may be of another GPU than the scenario's */
    bool has_dense_steps;
    bool has_expert_steps;
    GPtrArray *warnings;
} loom_calibration;

/* calibrate.c */
loom_calibration *loom_calibration_new(void);
void loom_calibration_free(loom_calibration *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_calibration, loom_calibration_free)

bool loom_calibration_add_step(loom_calibration *self, const loom_source *source, double seconds,
                               GError **error);
/* The scans have been read from the log at `path`. */
bool loom_calibration_add_log(loom_calibration *self, const loom_source *source, const char *path,
                              const GPtrArray *scans, GError **error);
/* Adds the trace's collectives; and with `takes_step`, its step as that of the source's model. */
bool loom_calibration_add_trace(loom_calibration *self, const loom_source *source, const char *path,
                                bool takes_step, GError **error);
/* Refuses data that determine nothing, or that no plausible constants explain. */
bool loom_calibration_run(loom_calibration *self, loom_store *store, const loom_launcher *launcher,
                          GError **error);

/* text.c */
char *loom_calibration_text(const loom_calibration *self);
json_t *loom_calibration_json(const loom_calibration *self);
char *loom_calibration_preset(const loom_calibration *self);
