/* An audit checks a fabric's settings, and then runs a battery of simulations on it. */
#pragma once

#include "analysis/summary/metrics.h"
#include "studies/audit/assumptions.h"
#include "studies/source.h"
#include "studies/store.h"

typedef enum {
    LOOM_CHECK_LOSSLESS,
    LOOM_CHECK_MARKING,
    LOOM_CHECK_CNP,
    LOOM_CHECK_MTU,
    LOOM_CHECK_LINKS,
    LOOM_CHECK_DRIFT,
    LOOM_CHECK_HEADROOM,
    LOOM_CHECK_WORST_HEADROOM,
    LOOM_CHECK_SHARED_HEADROOM,
    LOOM_CHECK_BUFFER,
    LOOM_CHECK_ECN_BEFORE_PFC,
    LOOM_CHECK_ECN_UNDER_LOAD,
    LOOM_CHECK_KMAX,
    LOOM_CHECK_KMIN,
    LOOM_CHECK_INCAST, /* from here on they are simulated */
    LOOM_CHECK_LARGE_INCAST,
    LOOM_CHECK_ALL_TO_ALL,
    LOOM_CHECK_ALL_REDUCE,
    LOOM_CHECK_VICTIM,
    LOOM_CHECK_FAIRNESS,
    LOOM_CHECK_QUEUE_DELAY,
    LOOM_CHECK_PAUSES,
    LOOM_CHECK_DROPS,
    LOOM_CHECK_COUNT,
    /* The rest are not of the fabric's settings as they stand, so they do not count. */
    LOOM_CHECK_ADMISSION = LOOM_CHECK_COUNT,
    LOOM_CHECK_LOAD_BALANCING, /* from here on they are of its design */
    LOOM_CHECK_OUTAGE,
    LOOM_FINDING_COUNT
} loom_check_id;

/* The simulations of the battery. Those below LOOM_REFERENCE_COUNT also have a reference run, on an
 * ideal fabric with nothing to hold traffic back. */
typedef enum {
    LOOM_TEST_INCAST,
    LOOM_TEST_LARGE_INCAST,
    LOOM_TEST_ALL_TO_ALL,
    LOOM_TEST_ALL_REDUCE,
    LOOM_TEST_VICTIM,
    LOOM_TEST_FAIRNESS,
    LOOM_TEST_COUNT,
    LOOM_REFERENCE_COUNT = LOOM_TEST_VICTIM
} loom_test_id;

/* The tests with PFC alone and receiver-driven admission. The gather is the large incast, written
 * as a collective. */
enum { LOOM_ADMITTED_GATHER, LOOM_ADMITTED_ALL_TO_ALL, LOOM_ADMITTED_COUNT };

typedef enum { LOOM_SKIP, LOOM_PASS, LOOM_WARN, LOOM_FAIL } loom_verdict;

typedef struct {
    const char *name;  /* its key under `audit` */
    const char *title; /* for people */
    loom_dimension dimension;
    bool less_is_better;
    const char *title_with_credits; /* NULL if it is the same */
} loom_audit_check;

/* The scenario's `audit` group. */
typedef struct {
    struct {
        double warn; /* in the check's dimension; LOOM_AUTO for never */
        double fail; /* in the check's dimension; LOOM_AUTO for never */
    } limits[LOOM_FINDING_COUNT];
    /* Those of the queueing delay as they are read, to warn and to fail; 0 if not given. */
    loom_time delay_limits[2];
    int64_t senders[2]; /* of the incast and of the large incast */
    int64_t
        size[LOOM_TEST_COUNT]; /* by test: bytes for each sender or rank, or of the long flows */
    int64_t ranks;             /* in each collective */
    int64_t hosts;             /* the most that the battery uses */
    int64_t warm_up;           /* iterations that are not measured */
    int64_t iterations;        /* that are */
    int64_t least_seeds;
    int64_t most_seeds;
    int64_t traffic;          /* bytes that a test may send, over all its iterations and seeds */
    int best_routing;         /* an index into the key's choices */
    loom_time job_time_limit; /* real time, for a step of the scenario's own job */
} loom_audit_config;

/* How a simulated value varies from seed to seed. */
typedef struct {
    guint count; /* 0 if it was not simulated */
    double least;
    double most;
    guint typical;     /* the seed, counted from 0, that is nearest to the mean */
    bool is_undecided; /* a limit lies within the mean's 95% interval */
} loom_audit_seeds;

/* One test of the battery. Its arrays hold the ids of runs, by seed. */
typedef struct {
    GPtrArray *runs;
    GPtrArray *references; /* empty if it needs none */
    guint wanted;          /* seeds */
    bool is_undecided;     /* a check that rests on it is */
    bool is_hybrid;        /* it and its reference run at hybrid fidelity */
} loom_audit_test;

typedef struct {
    loom_verdict verdict;
    double value;                /* in the check's dimension */
    char *evidence;              /* a sentence */
    char *advice;                /* NULL except after a warning or a failure */
    const loom_port_facts *port; /* the worst, in a check of the settings; or NULL */
    json_t
        *places; /* all ports that fall short, as objects of `device`, `port` and `why`; or NULL */
    loom_audit_seeds seeds;
    const char *run; /* the id of its typical run, or NULL */
    json_t *details; /* more members of its JSON, or NULL */
} loom_audit_finding;

typedef struct {
    loom_audit_config asked;  /* a limit that follows from the fabric is NAN here */
    loom_audit_config config; /* with those worked out */
    loom_setting *job;        /* the scenario's first, or NULL */
    loom_setting *fabric;     /* the user's settings, without workload and records */
    loom_facts *facts;
    json_t *caveats;     /* sentences on what was assumed or not simulated */
    json_t *assumptions; /* sentences on what no file said; they do not lower the verdict */
    char *name;          /* of the scenario's file */
    bool can_run;        /* the switches' buffers add up, so it can be simulated */
    loom_audit_test tests[LOOM_TEST_COUNT];
    /* The ids of each run and of its reference; NULL if they are not tried. */
    char *admitted[LOOM_ADMITTED_COUNT][2];
    char *collective_keys; /* the first job's NCCL settings, as scenario text */
    loom_audit_finding findings[LOOM_FINDING_COUNT];
} loom_audit;

/* checks.c */
extern const loom_audit_check loom_audit_checks[LOOM_FINDING_COUNT];
extern const loom_param loom_audit_params[];
const char *loom_verdict_name(loom_verdict verdict);
bool loom_audit_read_config(loom_setting *group, loom_audit_config *config, GError **error);
/* Works out the limits that follow from the fabric. */
void loom_audit_settle_limits(loom_audit *audit);
/* The `routing.kind` that the user has named as the switches' best, or NULL. */
const char *loom_audit_best_routing(const loom_audit *audit);
/* Judges the value by the limits. Takes the evidence; true if the finding calls for advice. */
bool loom_audit_find(loom_audit *audit, loom_check_id check, double value, char *evidence);
/* Likewise for the mean of these values, one for each seed. It adds their range to the evidence. */
bool loom_audit_find_mean(loom_audit *audit, loom_check_id check, const GArray *values,
                          GString *evidence);
loom_audit_seeds loom_audit_seeds_of(const loom_audit *audit, loom_check_id check,
                                     const GArray *values);
void loom_audit_skip(loom_audit *audit, loom_check_id check, const char *reason);
/* The value at which the check just passes. */
double loom_audit_passing_value(const loom_audit *audit, loom_check_id check);

/* path_checks.c: follows the job's data and CNPs through every port, and adds the assumptions. */
void loom_audit_check_paths(loom_audit *audit);
/* Takes `why`. */
void loom_audit_add_place(json_t *places, const loom_hop *hop, char *why);
/* Judges a check that counts ports. `if_sound` says what all that were `checked` do otherwise. */
void loom_audit_find_places(loom_audit *audit, loom_check_id check, json_t *places, guint checked,
                            const char *if_sound, const char *advice);

/* drift.c */
void loom_audit_check_drift(loom_audit *audit);

/* static_checks.c */
void loom_audit_check_settings(loom_audit *audit);
/* The keys of `overrides` that set this key of a switch, and so win over a tier's. */
GPtrArray *loom_audit_overriding_keys(const loom_audit *audit, const char *key);
/* In words, the keys that let the port hold more. */
const char *loom_audit_room_keys(const loom_port_facts *port);

/* battery.c: saves the scenarios of the seeds that each test wants and lacks, and adds their ids,
 * which stay the audit's. At first each wants one. */
bool loom_audit_add_runs(loom_audit *audit, loom_store *store, GPtrArray *ids, GError **error);
bool loom_audit_add_admission(loom_audit *audit, loom_store *store, GPtrArray *ids, GError **error);
/* Has each test want the least number of seeds, or more if it is undecided and may. False if none
 * wants more than it did. */
bool loom_audit_want_seeds(loom_audit *audit);
/* Has each test that ran at hybrid fidelity start again by packets, unless its checks clearly pass.
 * False if none does. */
bool loom_audit_want_packets(loom_audit *audit);
/* For runs that send this many bytes on each seed. */
guint loom_audit_most_seeds(const loom_audit *audit, double bytes);
/* The number of seeds to have next, after `count` of them. */
guint loom_audit_next_seeds(const loom_audit *audit, guint count, guint most, bool is_undecided);
/* The iterations of the test that are not timed. */
guint loom_audit_warm_up(const loom_audit *audit, loom_test_id test);
/* The scenario of one iteration on the ideal fabric. Seeds count from 0, which is the scenario's.
 */
loom_setting *loom_audit_reference(const loom_audit *audit, loom_test_id test, guint seed);
/* The GPU, counted over all hosts, that the victim flow goes to. */
uint32_t loom_audit_victim_gpu(const loom_audit *audit, guint seed);
/* The ranks in a whole group of the collectives, and in all of them. */
guint loom_audit_group_size(const loom_audit *audit);
guint loom_audit_ranks(const loom_audit *audit);
/* The senders that an incast of this test has on this fabric. */
guint loom_audit_senders(const loom_audit *audit, loom_test_id test);

/* simulated_checks.c: once the runs are done. */
bool loom_audit_check_runs(loom_audit *audit, loom_store *store, GError **error);

/* ideal.c: the same links, routes and packets, with endless buffers, no loss and no congestion
 * control. */
loom_setting *loom_audit_ideal_fabric(const loom_audit *audit);

/* design.c: does its own runs. */
bool loom_audit_check_design(loom_audit *audit, loom_store *store, const loom_launcher *launcher,
                             GError **error);

/* audit.c */

/* Makes the static checks. Without a `config`, it reads the scenario's own. `assignments` and
 * `warnings` may be NULL. */
loom_audit *loom_audit_new(const loom_source *source, const GPtrArray *assignments,
                           const loom_audit_config *config, GPtrArray *warnings, GError **error);
/* The same for a scenario that is loaded already, which it uses up. */
loom_audit *loom_audit_of(const loom_source *source, loom_scenario *scenario,
                          const loom_audit_config *config, GPtrArray *warnings, GError **error);
void loom_audit_free(loom_audit *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_audit, loom_audit_free)

/* Runs and judges the battery, on as many seeds as it takes, and then the design. */
bool loom_audit_simulate(loom_audit *self, loom_store *store, const loom_launcher *launcher,
                         GError **error);
/* Does those of the runs that the store lacks. */
bool loom_audit_run(loom_store *store, const GPtrArray *ids, const loom_launcher *launcher,
                    GError **error);

/* With a caveat it is at best a warning. */
loom_verdict loom_audit_verdict(const loom_audit *self);
json_t *loom_audit_json(const loom_audit *self);

/* text.c: from the JSON, with a `baseline` member if there is one. */
char *loom_audit_text(const json_t *audit);
/* NULL if the audit has no such check, as an earlier release's may not. */
const json_t *loom_audit_check_in(const json_t *audit, loom_check_id check);
/* "NO-GO: 2 checks fail, 1 warns" */
char *loom_audit_headline(const json_t *audit);
/* A check's value with its unit, and its limits: "warn < 90%, fail < 70%". */
loom_shown loom_show_finding(double value, loom_dimension dimension);
loom_shown loom_finding_value(const json_t *check);
char *loom_finding_limits(const json_t *check);
