/* The reports of studies. The page takes any error. */
#pragma once

#include "analysis/report/result.h"
#include "studies/fingerprint.h"
#include "studies/store.h"

/* `metric` may be NULL. */
void loom_report_sweep(loom_page *page, const char *folder, const char *metric);
void loom_report_audit(loom_page *page, const char *folder);
void loom_report_tune(loom_page *page, const char *folder);

/* An audit's table and charts, with the names for it and for its baseline. */
void loom_report_findings(loom_page *page, loom_store *store, const json_t *audit, const char *name,
                          const char *baseline_name);

/* Adds the run to `results`, unless it has no result in the folder. */
static inline void loom_results_add_run(GPtrArray *results, loom_store *store, const char *id,
                                        const char *label, loom_page *page) {
    g_autofree char *path = loom_store_result_path(store, id);
    if (loom_is_fingerprint(id) && json_object_get(loom_store_note(store, id), "file_bytes"))
        loom_results_open(results, path, label, page);
}
