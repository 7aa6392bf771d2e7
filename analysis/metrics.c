#include "analysis/metrics.h"

#include "scenario/setting.h"

#include <math.h>
#include <string.h>

const loom_metric loom_metrics[] = {
    {"step_time_s", "Step time", LOOM_SECONDS, ".step_time_s", false},
    {"time_s", "Job time", LOOM_SECONDS, ".time_s", false},
    {"compute_s", "Compute", LOOM_SECONDS, ".compute_s", false},
    {"exposed_comm_s", "Exposed communication", LOOM_SECONDS, ".exposed_comm_s", false},
    {"algbw_GBps", "Algorithm bandwidth", LOOM_GIGABYTES_A_SECOND, ".algbw_GBps", true},
    {"busbw_GBps", "Bus bandwidth", LOOM_GIGABYTES_A_SECOND, ".busbw_GBps", true},
    {"goodput_GBps", "Goodput", LOOM_GIGABYTES_A_SECOND, ".goodput_GBps", true},
    {"sim_time_s", "Simulated time", LOOM_SECONDS, "sim_time_s", false},
    {"flows", "Messages", LOOM_COUNTED, "flows.count", true},
    {"flows_completed", "Messages completed", LOOM_COUNTED, "flows.completed", true},
    {"delivered_bytes", "Payload delivered", LOOM_BYTES, "flows.bytes", true},
    {"fct_mean_s", "Mean completion time", LOOM_SECONDS, "flows.fct_s.mean", false},
    {"fct_p50_s", "p50 completion time", LOOM_SECONDS, "flows.fct_s.p50", false},
    {"fct_p95_s", "p95 completion time", LOOM_SECONDS, "flows.fct_s.p95", false},
    {"fct_p99_s", "p99 completion time", LOOM_SECONDS, "flows.fct_s.p99", false},
    {"fct_p999_s", "p99.9 completion time", LOOM_SECONDS, "flows.fct_s.p999", false},
    {"fct_max_s", "Longest completion time", LOOM_SECONDS, "flows.fct_s.max", false},
    {"slowdown_mean", "Mean slowdown", LOOM_FACTOR, "flows.slowdown.mean", false},
    {"slowdown_p50", "p50 slowdown", LOOM_FACTOR, "flows.slowdown.p50", false},
    {"slowdown_p95", "p95 slowdown", LOOM_FACTOR, "flows.slowdown.p95", false},
    {"slowdown_p99", "p99 slowdown", LOOM_FACTOR, "flows.slowdown.p99", false},
    {"slowdown_p999", "p99.9 slowdown", LOOM_FACTOR, "flows.slowdown.p999", false},
    {"slowdown_max", "Worst slowdown", LOOM_FACTOR, "flows.slowdown.max", false},
    {"data_packet_hops", "Data packet-hops", LOOM_COUNTED, "network.data_packet_hops", false},
    {"drops", "Drops", LOOM_COUNTED, "network.drops", false},
    {"retransmits", "Packets sent again", LOOM_COUNTED, "network.retransmits", false},
    {"timeouts", "Timeouts", LOOM_COUNTED, "network.timeouts", false},
    {"ecn_marks", "ECN marks", LOOM_COUNTED, "network.ecn_marks", false},
    {"cnps", "CNPs", LOOM_COUNTED, "network.cnps", false},
    {"pfc_pauses", "PFC pauses", LOOM_COUNTED, "network.pfc_pauses", false},
    {"max_queue_bytes", "Longest queue", LOOM_BYTES, "network.max_queue_bytes", false},
    {0}};

static bool is_of_job(const loom_metric *metric) {
    return *metric->path == '.';
}

const loom_metric *loom_metric_named(const char *name) {
    const char *dot = strrchr(name, '.');
    for (const loom_metric *metric = loom_metrics; metric->name; metric++)
        if (strcmp(dot ? dot + 1 : name, metric->name) == 0 && (!dot || is_of_job(metric)))
            return metric;
    return NULL;
}

const loom_metric *loom_metric_asked_for(const char *name, const char *flag, GError **error) {
    if (loom_metric_named(name))
        return loom_metric_named(name);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const loom_metric *metric = loom_metrics; metric->name; metric++)
        g_ptr_array_add(names, (char *)metric->name);
    g_autofree char *all = loom_join_names(names);
    g_set_error(error, LOOM_ERROR, LOOM_ERROR_INPUT,
                "%s: unknown metric \"%s\"; did you mean \"%s\"? Choices: %s", flag, name,
                loom_nearest(name, names), all);
    return NULL;
}

static json_t *number_along(const json_t *object, const char *path) {
    g_auto(GStrv) names = g_strsplit(path + (*path == '.'), ".", 0);
    for (char **name = names; *name; name++)
        object = json_object_get(object, *name);
    return json_is_number(object) ? json_deep_copy(object) : json_null();
}

json_t *loom_metrics_of(const json_t *summary) {
    const json_t *jobs = json_object_get(summary, "jobs");
    json_t *metrics = json_object();
    for (const loom_metric *metric = loom_metrics; metric->name; metric++)
        json_object_set_new(
            metrics, metric->name,
            number_along(is_of_job(metric) ? json_array_get(jobs, 0) : summary, metric->path));
    for (size_t i = 0; json_array_size(jobs) > 1 && i < json_array_size(jobs); i++)
        for (const loom_metric *metric = loom_metrics; is_of_job(metric); metric++) {
            const json_t *job = json_array_get(jobs, i);
            g_autofree char *name =
                g_strconcat(loom_json_text_at(job, "name"), ".", metric->name, NULL);
            json_object_set_new(metrics, name, number_along(job, metric->path));
        }
    return metrics;
}

const char *loom_usual_metric(const char *workload, const char *status) {
    if (strcmp(workload, "poisson") == 0)
        return "slowdown_p99";
    return strcmp(status, "stopped") == 0 ? "delivered_bytes" : "step_time_s";
}

json_t *loom_read_summary(loom_reader *reader, GError **error) {
    g_autofree char *text = loom_reader_text(reader, "summary", error);
    return text ? loom_parse_json(text, "the result's summary", error) : NULL;
}

static loom_shown show_number(double value, const char *format, const char *unit) {
    loom_shown shown;
    g_ascii_formatd(shown.text, sizeof shown.text, format, value);
    g_strlcat(shown.text, unit, sizeof shown.text);
    return shown;
}

loom_shown loom_show_measure(double value, loom_dimension dimension) {
    if (!isfinite(value))
        return (loom_shown){"-"};
    switch (dimension) {
    case LOOM_COUNTED:
        return fabs(value) >= 100 && fabs(value) < 1e18 ? loom_show_count(llround(value))
                                                        : show_number(value, "%.3g", "");
    case LOOM_FACTOR:
        return show_number(value, fabs(value) < 1000 ? "%.3g" : "%.0f", "x");
    case LOOM_SHARE:
        return show_number(100 * value, fabs(value) < 9 ? "%.3g" : "%.0f", "%");
    case LOOM_SECONDS:
        return loom_show_time(value * (double)LOOM_SECOND);
    case LOOM_BYTES:
        return loom_show_size(value);
    case LOOM_BITS_A_SECOND:
        return loom_show_rate(value);
    default:
        return show_number(value, "%.4g", dimension == LOOM_PLAIN ? "" : " GB/s");
    }
}

static const char *const unit_names[] = {"number", "count",  "factor", "share",
                                         "_s",     "_bytes", "_bps",   "_GBps"};

const char *loom_dimension_suffix(loom_dimension dimension) {
    return *unit_names[dimension] == '_' ? unit_names[dimension] : "";
}

const char *loom_dimension_name(loom_dimension dimension) {
    return unit_names[dimension] + (*unit_names[dimension] == '_');
}

loom_dimension loom_dimension_named(const char *name) {
    loom_dimension dimension = G_N_ELEMENTS(unit_names) - 1;
    while (dimension != LOOM_PLAIN && strcmp(name, loom_dimension_name(dimension)) != 0)
        dimension--;
    return dimension;
}

loom_dimension loom_dimension_of_unit(loom_unit unit) {
    static const loom_dimension dimensions[] = {
        [LOOM_UNIT_COUNT] = LOOM_COUNTED,      [LOOM_UNIT_SIZE] = LOOM_BYTES,
        [LOOM_UNIT_RATE] = LOOM_BITS_A_SECOND, [LOOM_UNIT_TIME] = LOOM_SECONDS,
        [LOOM_UNIT_DELAY] = LOOM_SECONDS,      [LOOM_UNIT_RATIO] = LOOM_PLAIN};
    return dimensions[unit];
}

double loom_measure_of(const char *text, loom_unit unit) {
    loom_quantity quantity;
    if (!loom_parse_quantity(text, unit, &quantity))
        return NAN;
    return loom_dimension_of_unit(unit) == LOOM_SECONDS ? loom_seconds(quantity.whole)
                                                        : loom_quantity_value(quantity, unit);
}
