/* This file lists the metrics, takes them from a run's JSON summary, and formats them. */
#include "analysis/summary/metrics.h"

#include "scenario/schema/setting.h"

#include <math.h>
#include <string.h>

#define PATH(name, title, key)                                                                     \
    "path_" name, "Critical path: " title, ".critical_path." key, LOOM_SECONDS, false

const loom_metric loom_metrics[] = {
    {"step_time_s", "Step time", ".step_time_s", LOOM_SECONDS, false},
    {"step_time_low_s", "Low end of the step's 80% range", ".step_time_low_s", LOOM_SECONDS, false},
    {"step_time_high_s", "High end of the step's 80% range", ".step_time_high_s", LOOM_SECONDS,
     false},
    {"like_measured", "Like the measured runs", ".like_measured", LOOM_PLAIN, true},
    {"time_s", "Job time", ".time_s", LOOM_SECONDS, false},
    {"compute_s", "Compute", ".compute_s", LOOM_SECONDS, false},
    {"exposed_comm_s", "Exposed communication", ".exposed_comm_s", LOOM_SECONDS, false},
    {"transfer_s", "Collectives, less their waits", ".transfer_s", LOOM_SECONDS, false},
    {"algbw_GBps", "Algorithm bandwidth", ".algbw_GBps", LOOM_GIGABYTES_A_SECOND, true},
    {"busbw_GBps", "Bus bandwidth", ".busbw_GBps", LOOM_GIGABYTES_A_SECOND, true},
    {"goodput_GBps", "Goodput", ".goodput_GBps", LOOM_GIGABYTES_A_SECOND, true},
    {"tokens_per_s", "Tokens a second", ".tokens_per_s", LOOM_COUNTED, true},
    {"samples_per_s", "Samples a second", ".samples_per_s", LOOM_COUNTED, true},
    {"mfu", "MFU", ".mfu", LOOM_SHARE, true},
    {"gpu_memory_bytes", "Memory of the fullest GPU", ".memory.total_bytes", LOOM_BYTES, false},
    {"fits", "Fits in memory", ".memory.fits", LOOM_PLAIN, true},
    {PATH("compute_s", "compute", "compute_s")},
    {PATH("host_s", "host", "host_s")},
    {PATH("bubble_s", "pipeline bubble", "bubble_s")},
    {PATH("tensor_s", "tensor parallelism", "tensor.total_s")},
    {PATH("context_s", "context parallelism", "context.total_s")},
    {PATH("expert_s", "expert parallelism", "expert.total_s")},
    {PATH("pipeline_s", "pipeline parallelism", "pipeline.total_s")},
    {PATH("data_s", "data parallelism", "data.total_s")},
    {PATH("embedding_s", "embeddings", "embedding.total_s")},
    {PATH("other_s", "other communication", "other.total_s")},
    {PATH("wire_s", "on the wire", "communication.wire_s")},
    {PATH("queueing_s", "queueing", "communication.queueing_s")},
    {PATH("paused_s", "paused", "communication.paused_s")},
    {PATH("recovery_s", "loss recovery", "communication.recovery_s")},
    {PATH("rate_cuts_s", "rate cuts", "communication.rate_cuts_s")},
    {"congestion_share", "Share lost to congestion", ".congestion_share", LOOM_SHARE, false},
    {"ttft_p50_s", "p50 time to first token", ".requests.ttft_s.p50", LOOM_SECONDS, false},
    {"ttft_p99_s", "p99 time to first token", ".requests.ttft_s.p99", LOOM_SECONDS, false},
    {"tpot_p50_s", "p50 time per token", ".requests.tpot_s.p50", LOOM_SECONDS, false},
    {"tpot_p99_s", "p99 time per token", ".requests.tpot_s.p99", LOOM_SECONDS, false},
    {"queued_s", "Time in the queue", ".queued_s", LOOM_SECONDS, false},
    {"sharing_slowdown", "Slowdown from sharing", ".sharing_slowdown", LOOM_FACTOR, false},
    {"utilisation", "Cluster utilisation", "cluster.utilisation", LOOM_SHARE, true},
    {"sim_time_s", "Simulated time", "sim_time_s", LOOM_SECONDS, false},
    {"flows", "Messages", "flows.count", LOOM_COUNTED, true},
    {"flows_completed", "Messages completed", "flows.completed", LOOM_COUNTED, true},
    {"delivered_bytes", "Payload delivered", "flows.bytes", LOOM_BYTES, true},
    {"fct_mean_s", "Mean completion time", "flows.fct_s.mean", LOOM_SECONDS, false},
    {"fct_p50_s", "p50 completion time", "flows.fct_s.p50", LOOM_SECONDS, false},
    {"fct_p95_s", "p95 completion time", "flows.fct_s.p95", LOOM_SECONDS, false},
    {"fct_p99_s", "p99 completion time", "flows.fct_s.p99", LOOM_SECONDS, false},
    {"fct_p999_s", "p99.9 completion time", "flows.fct_s.p999", LOOM_SECONDS, false},
    {"fct_max_s", "Longest completion time", "flows.fct_s.max", LOOM_SECONDS, false},
    {"slowdown_mean", "Mean slowdown", "flows.slowdown.mean", LOOM_FACTOR, false},
    {"slowdown_p50", "p50 slowdown", "flows.slowdown.p50", LOOM_FACTOR, false},
    {"slowdown_p95", "p95 slowdown", "flows.slowdown.p95", LOOM_FACTOR, false},
    {"slowdown_p99", "p99 slowdown", "flows.slowdown.p99", LOOM_FACTOR, false},
    {"slowdown_p999", "p99.9 slowdown", "flows.slowdown.p999", LOOM_FACTOR, false},
    {"slowdown_max", "Worst slowdown", "flows.slowdown.max", LOOM_FACTOR, false},
    {"data_packet_hops", "Data packet-hops", "network.data_packet_hops", LOOM_COUNTED, false},
    {"drops", "Drops", "network.drops", LOOM_COUNTED, false},
    {"retransmits", "Packets sent again", "network.retransmits", LOOM_COUNTED, false},
    {"timeouts", "Timeouts", "network.timeouts", LOOM_COUNTED, false},
    {"ecn_marks", "ECN marks", "network.ecn_marks", LOOM_COUNTED, false},
    {"cnps", "CNPs", "network.cnps", LOOM_COUNTED, false},
    {"pfc_pauses", "PFC pauses", "network.pfc_pauses", LOOM_COUNTED, false},
    {"max_queue_bytes", "Longest queue", "network.max_queue_bytes", LOOM_BYTES, false},
    {"rate_cut_s", "Longest that rate cuts idled a NIC", "network.longest_rate_cut_s", LOOM_SECONDS,
     false},
    {"trimmed_packets", "Packets trimmed", "network.trimmed_packets", LOOM_COUNTED, false},
    {"out_of_order_packets", "Packets out of order", "network.out_of_order_packets", LOOM_COUNTED,
     false},
    {"credit_wait_s", "Longest wait for credit", "network.longest_credit_wait_s", LOOM_SECONDS,
     false},
    {"leaf_imbalance", "Imbalance of the leaves' uplinks", "network.imbalance.leaf.up", LOOM_FACTOR,
     false},
    {"spine_imbalance", "Imbalance of the spines' uplinks", "network.imbalance.spine.up",
     LOOM_FACTOR, false},
    {"parity_bytes", "SDR's parity", "network.parity_bytes", LOOM_BYTES, false},
    {"resent_bytes", "Sent again by SDR", "network.resent_bytes", LOOM_BYTES, false},
    {"wasted_bytes", "Arrived by SDR, and not needed", "network.wasted_bytes", LOOM_BYTES, false},
    {"traci_hits", "Rows answered from caches", "in_network.hits", LOOM_COUNTED, true},
    {"traci_merges", "Rows merged in switches", "in_network.merges", LOOM_COUNTED, true},
    {"traci_bypasses", "Requests that bypassed a table", "in_network.bypasses", LOOM_COUNTED,
     false},
    {"sharp_refusals", "All-reduces that fell back", "in_network.refusals", LOOM_COUNTED, false},
    {"cut_bound_s", "The busiest cut's bytes over its rate", "cut.bound_s", LOOM_SECONDS, false},
    {"cut_wait_s", "Longest wait at the busiest cut", "cut.longest_wait_s", LOOM_SECONDS, false},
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
    g_autofree char *all = loom_join_names(names), *hint = loom_hint(name, names);
    g_set_error(error, LOOM_ERROR, LOOM_ERROR_INPUT, "%s: unknown metric \"%s\"%s Choices: %s",
                flag, name, hint, all);
    return NULL;
}

bool loom_metric_is_chief(const char *name) {
    static const char *const chief[] = {"step_time_s",
                                        "exposed_comm_s",
                                        "congestion_share",
                                        "busbw_GBps",
                                        "goodput_GBps",
                                        "flows_completed",
                                        "fct_p50_s",
                                        "fct_p99_s",
                                        "slowdown_p50",
                                        "slowdown_p99",
                                        "max_queue_bytes",
                                        "ecn_marks",
                                        "cnps",
                                        "pfc_pauses",
                                        "drops",
                                        "retransmits",
                                        "timeouts",
                                        "tokens_per_s",
                                        "mfu",
                                        "gpu_memory_bytes",
                                        "ttft_p50_s",
                                        "ttft_p99_s",
                                        "tpot_p50_s",
                                        "tpot_p99_s",
                                        NULL};
    return g_strv_contains(chief, name) || g_str_has_suffix(name, ".step_time_s");
}

char *loom_metric_title(const char *name) {
    const char *dot = strrchr(name, '.');
    return g_strdup_printf("%s%s%.*s", loom_metric_named(name)->title, dot ? " of " : "",
                           dot ? (int)(dot - name) : 0, name);
}

static json_t *number_along(const json_t *object, const char *path) {
    g_auto(GStrv) names = g_strsplit(path + (*path == '.'), ".", 0);
    for (char **name = names; *name; name++)
        object = json_object_get(object, *name);
    if (json_is_boolean(object))
        return json_integer(json_is_true(object));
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
        for (const loom_metric *metric = loom_metrics; metric->name; metric++) {
            if (!is_of_job(metric))
                continue;
            const json_t *job = json_array_get(jobs, i);
            g_autofree char *name =
                g_strconcat(loom_json_text_at(job, "name"), ".", metric->name, NULL);
            json_object_set_new(metrics, name, number_along(job, metric->path));
        }
    return metrics;
}

bool loom_metric_is_of_messages(const char *name) {
    return g_str_has_prefix(name, "fct_") || g_str_has_prefix(name, "slowdown_");
}

double loom_metric_coverage(const json_t *metrics, const char *name) {
    double share =
        loom_json_number_at(metrics, "flows_completed") / loom_json_number_at(metrics, "flows");
    return loom_metric_is_of_messages(name) && !isnan(share) ? share : 1;
}

const char *loom_usual_metric(const char *workload, const char *status, const json_t *metrics) {
    /* Listed flows may start long after their step does. */
    if (strcmp(workload, "flows") == 0 &&
        loom_json_number_at(metrics, "fct_max_s") < loom_json_number_at(metrics, "step_time_s") / 2)
        return "fct_p99_s";
    if (!isnan(loom_json_number_at(metrics, "ttft_p99_s")))
        return "ttft_p99_s";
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

char *loom_show_estimate(loom_estimate estimate, loom_dimension dimension) {
    bool varies = estimate.margin > 1e-9 * fabs(estimate.mean);
    return g_strconcat(loom_show_measure(estimate.mean, dimension).text, varies ? " ± " : NULL,
                       loom_show_measure(estimate.margin, dimension).text, NULL);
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
