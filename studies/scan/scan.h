/* A scan times one collective at a range of sizes, as nccl-tests runs it. */
#pragma once

#include "studies/source.h"
#include "studies/store.h"

typedef struct {
    int64_t size;          /* bytes */
    double measured_time;  /* seconds, out of place; NAN without a log */
    double measured_busbw; /* GB/s, out of place; NAN without a log */
    const json_t *note;    /* of its run, once that is done */
} loom_scan_point;

/* Each is counted from 0, in the order of the log. */
typedef struct {
    uint32_t group;
    uint32_t host;
    uint32_t gpu; /* in its host */
} loom_scan_rank;

typedef struct {
    const char *op;         /* interned, as a scenario names it; NULL where that is not known */
    int64_t ranks;          /* how many; 0 if that is not known */
    int64_t hosts;          /* how many; 0 if that is not known */
    uint32_t groups;        /* how many; 0 if that is not known */
    int64_t gpus_in_thread; /* that one thread launches on */
    GArray *layout;         /* of loom_scan_rank; empty without a log */
    GPtrArray *gpu_names;   /* interned, each once */
    GArray *points;         /* of loom_scan_point */
    bool names_groups;      /* the log has a Group column */
    double algbw;           /* GB/s: the highest in the log, as it is printed */
    double bus_factor;      /* that row's busbw over it */

    uint32_t job_ranks; /* once it is inspected; of the first group */
    uint32_t gpus_in_host;
    const char *gpu; /* interned: the log's type, where the scenario names none; or NULL */
    const char *fidelity;
    loom_machine_facts machine;
} loom_scan;

/* scan.c */
loom_scan *loom_scan_new(void);
GPtrArray *loom_scans_new(void);

static inline loom_scan_point *loom_scan_point_at(const loom_scan *scan, guint index) {
    return &g_array_index(scan->points, loom_scan_point, index);
}

/* A measurement is an outlier if it is this many times as slow as one that should be no faster. */
#define LOOM_OUTLIER 2

static inline bool loom_scan_is_outlier(const loom_scan *scan, guint index) {
    const loom_scan_point *own = loom_scan_point_at(scan, index);
    /* With -N, or all types or operators, the sizes begin again. */
    return index + 1 < scan->points->len && own[1].size >= own->size &&
           own->measured_time > LOOM_OUTLIER * own[1].measured_time;
}

/* Makes a scenario's job one point of the scan. */
GPtrArray *loom_scan_assignments(const loom_scan *scan, int64_t size);
/* Checks it against the scenario, and learns from that what no log has said. A log of another
 * GPU is refused, unless `any_gpu`. */
bool loom_scan_inspect(loom_scan *scan, const loom_source *source, bool any_gpu,
                       GPtrArray *warnings, GError **error);
/* The settings of one point's run, once it has been inspected. */
loom_setting *loom_scan_settings(const loom_scan *scan, int64_t size, const loom_source *source,
                                 GError **error);
bool loom_scans_run(const GPtrArray *scans, const loom_source *source, loom_store *store,
                    const loom_launcher *launcher, GError **error);

/* log.c: a scan for each test in the output of nccl-tests. `warnings` may be NULL. */
GPtrArray *loom_read_nccl_log(const char *path, GPtrArray *warnings, GError **error);
/* Those that can be simulated, with their sizes from `least` to `most`. With an `op`, only tests of
 * that collective, or of none that the log names. */
GPtrArray *loom_scans_in_log(const char *path, const char *op, int64_t least, int64_t most,
                             GPtrArray *warnings, GError **error);

/* gpus.c: its value of `server.gpu`, or NULL if there is none. */
const char *loom_gpu_type_named(const char *name);
/* The name of one of the log's GPUs that is not of that type, or NULL. */
const char *loom_scan_other_gpu(const loom_scan *scan, const char *type);

/* layout.c */
#define LOOM_SCAN_GROUP_NAME "group%u"
uint32_t loom_scan_group_size(const loom_scan *scan, uint32_t group);
uint32_t loom_scan_most_on_a_host(const loom_scan *scan);
/* Whether its ranks are one group, which fills the hosts in turn. */
bool loom_scan_is_packed(const loom_scan *scan);
/* Unless they are, replaces the scenario's job with one for each group. */
bool loom_scan_lay_out(const loom_scan *scan, loom_setting *root, GError **error);

/* text.c */
char *loom_scan_table(const loom_scan *scan);
json_t *loom_scan_json(const loom_scan *scan);
