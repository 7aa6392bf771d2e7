/* One collective at a range of sizes, as nccl-tests runs it. */
#pragma once

#include "studies/source.h"
#include "studies/store.h"

typedef struct {
    int64_t size;
    double measured_time, measured_busbw; /* seconds and GB/s, out of place; NAN without a log */
    const json_t *note;                   /* of its run, once that is done */
} loom_scan_point;

typedef struct {
    const char *op, *gpu; /* interned, as a scenario names them; NULL where that is not known */
    int64_t ranks, hosts; /* likewise 0 */
    int64_t gpus_in_thread;
    GArray *points;

    uint32_t job_ranks; /* once it is inspected */
    bool is_fluid;
} loom_scan;

/* scan.c */
loom_scan *loom_scan_new(void);
GPtrArray *loom_scans_new(void);

static inline loom_scan_point *loom_scan_point_at(const loom_scan *scan, guint index) {
    return &g_array_index(scan->points, loom_scan_point, index);
}

/* Makes a scenario's job one point of the scan. */
GPtrArray *loom_scan_assignments(const loom_scan *scan, int64_t size);
/* Checks it against the scenario, and learns from that what no log has said. */
bool loom_scan_inspect(loom_scan *scan, const loom_source *source, GPtrArray *warnings,
                       GError **error);
bool loom_scans_run(const GPtrArray *scans, const loom_source *source, loom_store *store,
                    const loom_launcher *launcher, GError **error);

/* log.c: a scan for each test in the output of nccl-tests. */
GPtrArray *loom_read_nccl_log(const char *path, GError **error);

/* text.c */
char *loom_scan_table(const loom_scan *scan);
json_t *loom_scan_json(const loom_scan *scan);
