/* This file prints a scan in the layout of nccl-tests, so that scripts that read those logs read
 * this. */
#include "analysis/summary/distribution.h"
#include "analysis/summary/nics.h"
#include "studies/scan/scan.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { FLOAT_BYTES = 4 };

static double simulated(const loom_scan_point *point, const char *metric) {
    return strcmp(loom_note_status(point->note), "completed") == 0
               ? loom_note_metric(point->note, metric)
               : NAN;
}

/* nccl-tests gives the mean over all ranks, of whatever group. */
static double time_of(const loom_scan *scan, const loom_scan_point *point) {
    if (scan->groups < 2)
        return simulated(point, "step_time_s");
    double sum = 0;
    for (guint i = 0; i < scan->layout->len; i++) {
        g_autofree char *metric =
            g_strdup_printf(LOOM_SCAN_GROUP_NAME ".step_time_s",
                            g_array_index(scan->layout, loom_scan_rank, i).group);
        sum += simulated(point, metric);
    }
    return sum / scan->layout->len;
}

static double algbw_of(const loom_scan *scan, const loom_scan_point *point) {
    return (double)point->size / time_of(scan, point) / 1e9;
}

static double busbw_of(const loom_scan *scan, const loom_scan_point *point) {
    double factor = simulated(point, "busbw_GBps") / simulated(point, "algbw_GBps");
    return algbw_of(scan, point) * factor;
}

/* In bus bandwidth. It is worked out from the times, which a log gives to more digits. */
static double error_of(const loom_scan *scan, const loom_scan_point *point) {
    return point->measured_time / time_of(scan, point) - 1;
}

static double median_error(const loom_scan *scan) {
    loom_distribution errors = {0};
    for (guint i = 0; i < scan->points->len; i++)
        if (!isnan(error_of(scan, loom_scan_point_at(scan, i))))
            loom_distribution_add(&errors, fabs(error_of(scan, loom_scan_point_at(scan, i))));
    double median = errors.count ? loom_distribution_quantile(&errors, 0.5) : NAN;
    loom_distribution_clear(&errors);
    return median;
}

static void add_times(GString *out, double time, double algbw, double busbw) {
    double microseconds = 1e6 * time;
    g_string_append_printf(out, "  %7.*f  %6.2f  %6.2f",
                           microseconds < 100 ? 2 : microseconds < 1e5, microseconds, algbw, busbw);
}

static void add_row(GString *out, const loom_scan *scan, const loom_scan_point *point) {
    bool is_shared =
        strstr(scan->op, "gather") || strstr(scan->op, "scatter") || strstr(scan->op, "to_all");
    bool has_root = strcmp(scan->op, "reduce") == 0 || strcmp(scan->op, "broadcast") == 0;
    if (isnan(time_of(scan, point))) {
        g_string_append_printf(out, "# %10" PRId64 "  %s: %s\n", point->size,
                               loom_note_status(point->note),
                               loom_json_text_at(point->note, "message"));
        return;
    }
    g_string_append_printf(out, "%12" PRId64 "  %12" PRId64 "  %8s  %6s  %6d", point->size,
                           point->size / FLOAT_BYTES / (is_shared ? scan->job_ranks : 1), "float",
                           strstr(scan->op, "reduce") ? "sum" : "none", has_root ? 0 : -1);
    add_times(out, time_of(scan, point), algbw_of(scan, point), busbw_of(scan, point));
    g_string_append(out, "     N/A");
    if (isnan(point->measured_time)) {
        add_times(out, time_of(scan, point), algbw_of(scan, point), busbw_of(scan, point));
        g_string_append(out, "     N/A\n");
    } else {
        add_times(out, point->measured_time, (double)point->size / point->measured_time / 1e9,
                  point->measured_busbw);
        g_string_append_printf(out, "  %+5.1f%%\n", 100 * error_of(scan, point));
    }
}

static void add_nics(GString *out, const loom_scan *scan) {
    g_autoptr(loom_nics) nics = loom_nics_new();
    for (guint i = 0; i < scan->points->len; i++)
        loom_nics_add(nics, json_object_get(loom_scan_point_at(scan, i)->note, "nic"), "");
    g_autoptr(GString) text = g_string_new(NULL);
    loom_nics_print(nics, text);
    g_auto(GStrv) lines = g_strsplit(text->str, "\n", 0);
    for (char **line = lines; *line && **line; line++)
        g_string_append_printf(out, "# %s\n", *line);
}

char *loom_scan_table(const loom_scan *scan) {
    bool has_log = !isnan(loom_scan_point_at(scan, 0)->measured_time);
    GString *out = g_string_new(NULL);
    double sum = 0, count = 0;
    g_string_printf(out, "# loomsim: %s on %u ranks", scan->op, scan->job_ranks);
    if (scan->groups > 1)
        g_string_append_printf(out, " in the first of %u groups side by side", scan->groups);
    g_string_append_printf(out, ", at %s fidelity\n", scan->fidelity);
    add_nics(out, scan);
    g_string_append_printf(out, "#\n#%61s%-33s%s\n", "", has_log ? "simulated" : "out-of-place",
                           has_log ? "measured" : "in-place");
    g_string_append_printf(out,
                           "#       size         count      type   redop    root     time   algbw  "
                           " busbw  #wrong     time   algbw   busbw  %6s\n"
                           "#        (B)    (elements)                               (us)  (GB/s)  "
                           "(GB/s)             (us)  (GB/s)  (GB/s)\n",
                           has_log ? "error" : "#wrong");
    for (guint i = 0; i < scan->points->len; i++) {
        const loom_scan_point *point = loom_scan_point_at(scan, i);
        add_row(out, scan, point);
        sum += isnan(busbw_of(scan, point)) ? 0 : busbw_of(scan, point);
        count += !isnan(busbw_of(scan, point));
    }
    if (count > 0)
        g_string_append_printf(out, "# Avg bus bandwidth    : %g\n", sum / count);
    if (!isnan(median_error(scan)))
        g_string_append_printf(out, "# Median error in bus bandwidth : %.1f%%\n",
                               100 * median_error(scan));
    return g_string_free(out, FALSE);
}

json_t *loom_scan_json(const loom_scan *scan) {
    json_t *points = json_array();
    for (guint i = 0; i < scan->points->len; i++) {
        const loom_scan_point *point = loom_scan_point_at(scan, i);
        json_array_append_new(
            points, json_pack("{sI ss so so so so so so}", "size_bytes", (json_int_t)point->size,
                              "status", loom_note_status(point->note), "time_s",
                              loom_json_number(time_of(scan, point)), "algbw_GBps",
                              loom_json_number(algbw_of(scan, point)), "busbw_GBps",
                              loom_json_number(busbw_of(scan, point)), "measured_time_s",
                              loom_json_number(point->measured_time), "measured_busbw_GBps",
                              loom_json_number(point->measured_busbw), "error",
                              loom_json_number(error_of(scan, point))));
    }
    return json_pack("{ss si si ss so so}", "op", scan->op, "ranks", (int)scan->job_ranks, "groups",
                     (int)MAX(scan->groups, 1), "fidelity", scan->fidelity, "median_error",
                     loom_json_number(median_error(scan)), "points", points);
}
