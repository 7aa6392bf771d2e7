/* A source is the scenario that a study starts from. */
#pragma once

#include "scenario/scenario.h"
#include "studies/facts.h"

typedef struct {
    const char *path;
    const char *text;               /* the scenario's */
    bool is_result;                 /* the text is that saved in a result file */
    const char *const *assignments; /* from the command line, up to a NULL; or NULL */
    const loom_schema *schema;
    /* Builds a run and does not start it. That adds the scenario's defaults and warnings. */
    loom_facts *(*inspect)(void *context, loom_scenario *scenario, GError **error);
    void *context; /* for `inspect` */
} loom_source;

/* The groups that studies read. */
void loom_studies_declare(loom_schema *schema);
/* For a plain run: one warning for each such group, and not one for each key. */
void loom_studies_warn_of_groups(loom_scenario *scenario);

/* What every scenario that is loaded from the source needs. loom_source_load does it. */
void loom_source_prepare(const loom_source *source, loom_scenario *scenario);
/* With more assignments, which may be NULL. Its keys are checked. */
loom_scenario *loom_source_load(const loom_source *source, const GPtrArray *assignments,
                                GError **error);

/* Inspects it as a run would see it, and leaves out the studies' groups. */
loom_facts *loom_source_inspect(const loom_source *source, loom_scenario *scenario, GError **error);

/* A copy without the studies' groups. */
loom_setting *loom_settings_for_run(const loom_setting *root);

/* Whether the settings ask for hybrid fidelity. */
bool loom_settings_are_hybrid(const loom_setting *root);
/* Has them run packet by packet instead. */
void loom_settings_make_exact(loom_setting *root);

int64_t loom_seed_of(const loom_setting *root);
void loom_set_seed(loom_setting *root, int64_t seed);

/* A study's own assignments are made as --set makes them. These name their true origin instead. */
char *loom_reblamed(const char *message, const char *origin);
void loom_reblame(GError **error, const char *origin);

/* Adds the warnings that `into` does not hold yet. */
void loom_gather_warnings(GPtrArray *into, const GPtrArray *warnings);

static inline GPtrArray *loom_arrays_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
}

static inline GPtrArray *loom_strings_new(void) {
    return g_ptr_array_new_with_free_func(g_free);
}
