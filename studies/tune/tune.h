/* A search tries settings to find the best. Its course follows from its inputs alone, and its runs
 * are kept. So it resumes by starting again: the runs that it has done already take no time. */
#pragma once

#include "analysis/grid.h"
#include "studies/audit/audit.h"
#include "studies/axis.h"

typedef struct {
    char *text; /* as the user wrote it */
    char *metric;
    double least; /* in the metric's unit */
    double most;  /* in the metric's unit */
} loom_requirement;

typedef struct {
    GPtrArray *sources;         /* of loom_source: the workloads */
    const char *const *search;  /* the axes as text, up to a NULL */
    const char *const *require; /* the requirements as text, up to a NULL */
    const char *objective;      /* NULL: the usual metric of the first workload */
    bool maximizes;
    bool audits;           /* each trial is audited too */
    bool confirms_exactly; /* packet by packet, though the sources are at hybrid fidelity */
    int64_t seeds;         /* for each trial of the search */
    int64_t fresh_seeds;   /* for confirming the best */
    int64_t most_trials;
    loom_time budget; /* real time */
} loom_tune_request;

/* One set of values, tried on some seeds. */
typedef struct {
    /* On each axis, from 0 to 1, or NAN to leave its keys alone. NULL for the start. */
    double *position;
    GPtrArray *assignments; /* one for each key that it sets */
    GPtrArray *runs;        /* of ids: by source, then by seed. Empty if it is not worth running */
    GPtrArray *audits;      /* of loom_audit */
    GPtrArray *battery;     /* the ids of the audits' runs */
    guint seeds;            /* how many it runs on */
    bool is_final;          /* on fresh seeds, and so recorded in full */

    /* Trials rank by `failure`, then `doubt`, then `score`; less is better. */
    double failure;  /* how far it is from meeting the requirements */
    double doubt;    /* how far it is from an audit without warnings */
    double score;    /* the objective over that of the start, averaged; negated to maximise */
    char *complaint; /* the first reason why it falls short, or NULL */
    json_t *nic;     /* as the first source's facts have it */
    GArray *doubts;  /* of double: `doubt` for each seed that was audited */
    GArray *scores;  /* of double: `score` for each seed */
} loom_trial;

typedef enum {
    LOOM_SEARCHING,
    LOOM_CONFIRMED,
    LOOM_UNIMPROVED,
    LOOM_UNCONFIRMED,
    LOOM_INFEASIBLE
} loom_tune_status;

typedef struct {
    loom_tune_request request;
    GArray *requirements;    /* of loom_requirement */
    loom_facts *facts;       /* of the first source */
    loom_scenario *resolved; /* the first source, with its defaults */
    json_t *caveats;         /* sentences, as in an audit, of any source */
    GPtrArray *tiers;        /* of any source */
    GPtrArray *axes;
    GArray *families;      /* of guint: for each axis, the first that is the same key of a tier */
    guint searched;        /* the axes from here on are of headroom, and have one value */
    GArray *marking_steps; /* of int64_t, for each of the facts' tiers: see loom_marking_step */
    int64_t first_seed;
    char *problem; /* a fingerprint of all that steers the search */

    loom_store *store;
    loom_launcher launcher;
    GPtrArray *trials; /* those that have been judged; index 0 is the start */
    loom_trial *best;
    /* The trial that is the start with enough headroom, if the start lacks that. */
    loom_trial *repair;
    loom_trial *before; /* the start, on fresh seeds */
    loom_trial *after;  /* the best, on fresh seeds */
    int64_t first_fresh_seed;
    loom_tune_status status;
    bool is_repair_offered; /* no trial held on fresh seeds, so `best` is the repair */
} loom_tuner;

/* goal.c */
bool loom_tune_read_goal(loom_tuner *self, GError **error);
/* Once the start has run. */
bool loom_tune_check_goal(loom_tuner *self, const loom_trial *start, GError **error);

/* space.c */
bool loom_tune_read_space(loom_tuner *self, GError **error);
GPtrArray *loom_tune_assignments(const loom_tuner *self, const double *position);

/* headroom.c: adds KEY=VALUE for each headroom that is short, and for a pool that pays for it. */
bool loom_tune_add_headroom(const loom_tuner *tuner, GPtrArray *assignments, GError **error);

/* trial.c */

/* Saves the scenarios of its runs. An input error means that the values cannot go together. */
loom_trial *loom_trial_new(const loom_tuner *tuner, const double *position, int64_t first_seed,
                           bool is_final, GError **error);
void loom_trial_free(loom_trial *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_trial, loom_trial_free)
/* Runs what the trials lack, until the launcher's deadline. */
bool loom_trials_run(const loom_tuner *tuner, const GPtrArray *trials, GError **error);
bool loom_trial_has_run(const loom_tuner *tuner, const loom_trial *self);
bool loom_trial_judge(const loom_tuner *tuner, loom_trial *self, GError **error);
/* One source's values of a metric, by seed; those of runs that did not finish are left out. */
GArray *loom_trial_values(const loom_tuner *tuner, const loom_trial *self, guint source,
                          const char *metric);
/* Whether `self` beats `other` by more than chance explains, on the seeds that both ran on. */
bool loom_trial_beats(const loom_trial *self, const loom_trial *other);
/* Likewise, whether their objectives differ. */
bool loom_trial_score_differs(const loom_trial *self, const loom_trial *other);
/* On fresh seeds: whether all its runs finish, and its audits find nothing that loses packets. */
bool loom_trial_is_lossless(const loom_tuner *tuner, const loom_trial *self);
/* For sorting an array of pointers, best first. */
int loom_trial_compare(const void *a, const void *b);

/* search.c */
loom_tuner *loom_tuner_new(const loom_tune_request *request, GPtrArray *warnings, GError **error);
void loom_tuner_free(loom_tuner *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_tuner, loom_tuner_free)
/* Searches, confirms, and keeps the folder's files current as it goes. */
bool loom_tune(loom_tuner *tuner, loom_store *store, const loom_launcher *launcher, GError **error);

/* record.c: tune.json and trials.csv. */
/* Resumes the folder's search. If that was of the same problem, this one gets at least as many
 * trials. If not, its outcome is removed; its runs stay. */
bool loom_tune_take_up(loom_tuner *tuner, GError **error);
json_t *loom_tune_json(const loom_tuner *tuner);
bool loom_tune_save(const loom_tuner *tuner, GError **error);

/* handover.c: the best settings as a scenario, and for switches and NICs. It writes their
 * files, and appends them to `shown`, which may be NULL. */
bool loom_tune_hand_over(const loom_tuner *tuner, GString *shown, GError **error);

/* text.c: from the JSON. */
/* Those that the search drew: not the start, nor its repair. */
size_t loom_tune_trial_count(const json_t *tune);
char *loom_tune_headline(const json_t *tune);
/* NULL before the confirmation. */
loom_grid *loom_tune_comparison(const json_t *tune);
char *loom_tune_text(const json_t *tune);
