/* This file charts what the jobs' own summaries say: the critical path, memory, requests and
 * sharing. */
#include "analysis/report/result.h"
#include "analysis/summary/critical_path.h"

#include <math.h>

#define LEAST_SHOWN 0.0005 /* of a step */
enum { PLAIN_PARTS = 3, PARTS = PLAIN_PARTS + LOOM_USE_COUNT, MOST_DETAILED_JOBS = 8 };

static const json_t *jobs_of(const loom_result *result) {
    return json_object_get(result->summary, "jobs");
}

static const json_t *path_of(const json_t *job) {
    return json_object_get(job, "critical_path");
}

static loom_use use_of(int part) {
    return (loom_use)((part - PLAIN_PARTS + 1) % LOOM_USE_COUNT);
}

static const json_t *waits_of(const json_t *job, int part) {
    return part < PLAIN_PARTS ? NULL : json_object_get(path_of(job), loom_use_name(use_of(part)));
}

static double time_of(const json_t *job, int part) {
    static const char *const keys[] = {"compute_s", "host_s", "bubble_s"};
    double time = part < PLAIN_PARTS ? loom_json_number_at(path_of(job), keys[part])
                                     : loom_json_number_at(waits_of(job, part), "total_s");
    return time > LEAST_SHOWN * loom_json_number_at(job, "step_time_s") ? time : NAN;
}

static const char *name_of(int part) {
    static const char *const names[PARTS] = {
        "compute",          "on the host",        "pipeline bubble",    "tensor parallel",
        "context parallel", "expert parallel",    "pipeline transfers", "data parallel",
        "embeddings",       "other communication"};
    return names[part];
}

static const char *short_name_of(int part) {
    static const char *const names[PLAIN_PARTS] = {"compute", "host", "bubble"};
    return part < PLAIN_PARTS ? names[part] : loom_use_name(use_of(part));
}

/* The waits that a chart takes out of all kinds of communication, to show them by their cause. */
static const char *const causes[][2] = {{"recovery_s", "loss recovery"},
                                        {"rate_cuts_s", "rate cuts"}};

/* It is 0 in a result of release 0.1.0, which counts these waits as queueing. */
static double time_in_cause(const json_t *waits, size_t cause) {
    return json_number_value(json_object_get(waits, causes[cause][0]));
}

static double length_of(const json_t *job, guint line) {
    if (line >= PARTS)
        return time_in_cause(json_object_get(path_of(job), "communication"), line - PARTS);
    double time = time_of(job, (int)line);
    for (size_t cause = 0; cause < G_N_ELEMENTS(causes); cause++)
        time -= time_in_cause(waits_of(job, (int)line), cause);
    return time;
}

/* Each bar is a row of parts, end to end. */
static loom_chart *path_chart(const GPtrArray *jobs, const GPtrArray *labels) {
    loom_scale time = loom_scale_of("Time in a step", LOOM_SECONDS, LOOM_LINEAR);
    time.from_zero = true;
    loom_chart *chart = loom_chart_new(LOOM_CHART_STACKS, "Critical path", time,
                                       loom_scale_of("", LOOM_PLAIN, LOOM_CATEGORIES));
    chart->caption = "The chain of tasks that ended last, with exposed communication by its kind "
                     "of parallelism, less its loss recovery and rate cuts.";
    for (int part = 0; part < PARTS; part++)
        loom_chart_add_line(chart, short_name_of(part));
    for (size_t cause = 0; cause < G_N_ELEMENTS(causes); cause++)
        loom_chart_add_line(chart, causes[cause][1]);
    for (guint i = 0; i < jobs->len; i++) {
        if (!json_is_object(path_of(jobs->pdata[i])))
            continue;
        guint place = loom_scale_add_category(&chart->y, labels->pdata[i]);
        double from = 0;
        for (guint part = 0; part < chart->lines->len; part++) {
            double length = length_of(jobs->pdata[i], part);
            if (isnan(length) || length <= 0)
                continue;
            loom_line_add(chart->lines->pdata[part],
                          (loom_mark){.x = from, .x_end = from + length, .y = place});
            from += length;
        }
    }
    return chart;
}

loom_chart *loom_path_chart(const GPtrArray *results) {
    g_autoptr(GPtrArray) jobs = g_ptr_array_new();
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < results->len; i++) {
        const loom_result *result = results->pdata[i];
        size_t count = json_array_size(jobs_of(result));
        for (size_t j = 0; j < MIN(count, MOST_DETAILED_JOBS); j++) {
            json_t *job = json_array_get(jobs_of(result), j);
            const char *name = count > 1 || results->len == 1 ? loom_json_text_at(job, "name") : "";
            g_ptr_array_add(jobs, job);
            g_ptr_array_add(labels, g_strstrip(g_strdup_printf(
                                        "%s %s", results->len > 1 ? result->label : "", name)));
        }
    }
    return path_chart(jobs, labels);
}

static void add_measure(loom_grid *grid, const json_t *object, const char *key,
                        loom_dimension dimension) {
    loom_grid_add(grid, "%s", loom_show_measure(loom_json_number_at(object, key), dimension).text);
}

static loom_grid *path_grid(const json_t *job) {
    static const char *const waits[] = {"wire_s", "queueing_s", "paused_s", "recovery_s",
                                        "rate_cuts_s"};
    loom_grid *grid = loom_grid_headed(
        (const char *const[]){loom_json_text_at(job, "name"), "Time", "Share", "On the wire",
                              "Queueing", "Paused", "Loss recovery", "Rate cuts", NULL});
    for (int part = 0; part < PARTS; part++) {
        double time = time_of(job, part);
        if (isnan(time))
            continue;
        loom_grid_begin_row(grid, NULL);
        loom_grid_add(grid, "%s", name_of(part));
        loom_grid_add(grid, "%s", loom_show_measure(time, LOOM_SECONDS).text);
        loom_grid_add(grid, "%.1f%%", 100 * time / loom_json_number_at(job, "step_time_s"));
        for (size_t i = 0; i < G_N_ELEMENTS(waits); i++)
            add_measure(grid, waits_of(job, part), waits[i], LOOM_SECONDS);
    }
    return grid;
}

static void say_tier(loom_page *page, const json_t *job) {
    const char *tier = loom_json_text_at(path_of(job), "tier");
    g_autofree char *key = g_strconcat(tier, "_s", NULL);
    double time = loom_json_number_at(json_object_get(path_of(job), "held_up"), key);
    if (*tier)
        loom_page_say(
            page, "Job %s was held up most by traffic through the <b>%s</b> tier, for %s.",
            loom_json_text_at(job, "name"), tier, loom_show_measure(time, LOOM_SECONDS).text);
}

static loom_grid *memory_grid(const json_t *jobs) {
    static const char *const keys[] = {"weight_bytes",     "gradient_bytes", "optimizer_bytes",
                                       "activation_bytes", "total_bytes",    "capacity_bytes"};
    loom_grid *grid = loom_grid_headed((const char *const[]){"Fullest GPU", "Weights", "Gradients",
                                                             "Optimiser", "Activations or cache",
                                                             "In all", "It has", "", NULL});
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *memory = json_object_get(json_array_get(jobs, i), "memory");
        if (!json_is_object(memory))
            continue;
        bool fits = json_is_true(json_object_get(memory, "fits"));
        loom_grid_begin_row(grid, fits ? NULL : "fail");
        loom_grid_add(grid, "%s", loom_json_text_at(json_array_get(jobs, i), "name"));
        for (size_t j = 0; j < G_N_ELEMENTS(keys); j++)
            add_measure(grid, memory, keys[j], LOOM_BYTES);
        loom_grid_add(grid, "%s", fits ? "fits" : "does not fit");
    }
    return grid;
}

static loom_grid *sharing_grid(const json_t *jobs) {
    loom_grid *grid = loom_grid_headed(
        (const char *const[]){"Job", "Ranks", "Queued", "Ran", "Against alone", NULL});
    for (size_t i = 0; json_array_size(jobs) > 1 && i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        loom_grid_begin_row(grid, NULL);
        loom_grid_add(grid, "%s", loom_json_text_at(job, "name"));
        add_measure(grid, job, "ranks", LOOM_COUNTED);
        add_measure(grid, job, "queued_s", LOOM_SECONDS);
        add_measure(grid, job, "time_s", LOOM_SECONDS);
        add_measure(grid, job, "sharing_slowdown", LOOM_FACTOR);
    }
    return grid;
}

typedef struct {
    loom_distribution first_token; /* picoseconds from a request's arrival */
    loom_distribution each_token;  /* picoseconds for each later token */
} token_times;

static void take_request(void *context, loom_table_id table G_GNUC_UNUSED, const void *data) {
    token_times *times = context;
    const loom_request_row *row = data;
    loom_distribution_add(&times->first_token, (double)(row->first_token_ps - row->arrival_ps));
    if (row->output_tokens > 1)
        loom_distribution_add(&times->each_token, loom_time_per_token(row));
}

static loom_chart *token_chart(const char *title) {
    return loom_chart_new(LOOM_CHART_LINES, title,
                          loom_scale_of(title, LOOM_SECONDS, LOOM_LOG_IF_WIDE),
                          loom_scale_of("Requests", LOOM_SHARE, LOOM_LINEAR));
}

void loom_report_requests(loom_page *page, const GPtrArray *results) {
    loom_chart *first = token_chart("Time to first token"), *each = token_chart("Time per token");
    for (guint i = 0; i < results->len; i++) {
        loom_line *line = loom_chart_add_pool(first, results, i);
        if (!line)
            continue;
        token_times times = {0};
        loom_result_scan_pool(results->pdata[i], LOOM_TABLE_REQUESTS, take_request, &times);
        loom_line_add_times(line, &times.first_token);
        loom_line_add_times(loom_chart_add_pool(each, results, i), &times.each_token);
    }
    loom_chart_note_pools(first, results);
    loom_chart_note_pools(each, results);
    loom_page_chart(page, first);
    loom_page_chart(page, each);
}

void loom_report_jobs(loom_page *page, const GPtrArray *results) {
    const json_t *jobs = jobs_of(results->pdata[0]);
    loom_page_chart(page, loom_path_chart(results));
    for (size_t i = 0; i < MIN(json_array_size(jobs), MOST_DETAILED_JOBS); i++) {
        loom_page_grid(page, path_grid(json_array_get(jobs, i)));
        say_tier(page, json_array_get(jobs, i));
    }
    loom_report_requests(page, results);
    loom_page_grid(page, memory_grid(jobs));
    loom_page_grid(page, sharing_grid(jobs));
}
