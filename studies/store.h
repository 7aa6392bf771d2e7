/* A store is a study's folder. Each run has three files in runs/, named by its fingerprint:
 *
 *     ID.cfg    its scenario
 *     ID.h5     its result
 *     ID.json   a note of how it ended, written last: without one, the run has not been done
 *
 * So a study that is killed, changed or shared among machines never repeats or loses a run. */
#pragma once

#include "analysis/json.h"
#include "scenario/schema/setting.h"
#include "studies/batch.h"
#include "studies/input_monitor.h"

enum { LOOM_STUDY_VERSION = 1 };

typedef struct {
    char *folder;
    char *runs;       /* the path of its runs/ */
    json_t *inputs;   /* as for loom_fingerprint */
    json_t *notes;    /* those that have been read, by id */
    guint runs_done;  /* by this process */
    int lock;         /* the descriptor that holds the lock, or -1 */
    const char *kind; /* of the study that has claimed it; NULL for reading */
    loom_input_monitor *monitor;
} loom_store;

/* For reading. */
loom_store *loom_store_open(const char *folder);
/* For writing: makes the folder, and refuses one that another kind of study has, or that another
 * process is using. Those that are `shared` wait for it, and then work side by side. */
loom_store *loom_store_claim(const char *folder, const char *kind, bool shared, GError **error);
void loom_store_free(loom_store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_store, loom_store_free)

/* A study describes itself in KIND.json. */
json_t *loom_study_new(const char *kind);
json_t *loom_study_read(const char *folder, const char *kind, GError **error);
bool loom_study_is_of_this_build(const json_t *study);
#define LOOM_OF_ANOTHER_BUILD "these results were made by another build of loomsim"
/* "sweep", "audit", "tune"; NULL if the folder holds none. */
const char *loom_study_kind(const char *folder);

char *loom_store_path(const loom_store *store, const char *name);
char *loom_store_result_path(const loom_store *store, const char *id);

/* Saves the scenario of a run, and returns its id. */
char *loom_store_add(loom_store *store, const loom_setting *root, GError **error);

/* An object with `status`, `message` and, if there is a result, `digest`, `fidelity`, `nic`,
 * `chance` and `metrics`. NULL if the run has not been done, or its result has gone; in a claimed
 * store, also if a file among its `unnamed_inputs` has changed. */
const json_t *loom_store_note(loom_store *store, const char *id);
/* "pending" without a note. */
const char *loom_note_status(const json_t *note);
/* Whether it completed, or reached its stop_time. */
bool loom_note_is_sound(const json_t *note);
bool loom_note_is_hybrid(const json_t *note);
double loom_note_metric(const json_t *note, const char *name);
/* Whether chance played a part in the run. */
bool loom_store_has_chance(loom_store *store, const char *id);

/* Forgets those of the runs that deserve another try: they crashed, or had less time than they now
 * may. Returns all that are then to do, once each. */
GPtrArray *loom_store_review(loom_store *store, const GPtrArray *ids, loom_time time_limit);

/* Does those runs. What becomes of one is in its note; errors are those of the machine, or
 * an input or the program that changed meanwhile. */
bool loom_store_run(loom_store *store, const GPtrArray *ids, const loom_launcher *launcher,
                    GError **error);
