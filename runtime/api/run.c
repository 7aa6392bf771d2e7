/* The library's run: a simulation, with the places that its rows go to. */
#include "runtime/api/handles.h"

#include "analysis/summary/metrics.h"
#include "scenario/syntax.h"
#include "sim/kernel/thread_pool.h"

enum { USUAL_THREADS = 16, MOST_THREADS = 256, HOPS_OF_A_LONG_RUN = 100000000, STEP_US = 20000 };

static void take_row(void *context, loom_table_id table, const void *row) {
    const loomsim_run *run = context;
    const loom_record_config *wanted = &run->simulation->probes->config;
    loom_summary_take(run->summary, table, row);
    if (run->fct_export)
        loom_ns3_export_take(run->fct_export, table, row);
    if ((table == LOOM_TABLE_FLOWS && !wanted->flow_table) ||
        (table == LOOM_TABLE_OPERATIONS && !wanted->operation_table))
        return;
    if (run->writer)
        loom_writer_take(run->writer, table, row);
    if (run->tables[table].rows)
        g_array_append_vals(run->tables[table].rows, row, 1);
}

static void take_solo_row(void *summary, loom_table_id table, const void *row) {
    loom_summary_take(summary, table, row);
}

/* A thread with no core of its own only keeps the others waiting. */
static uint32_t threads_for(const loomsim_options *options) {
    if (options->threads && options->force_threads)
        return MIN(options->threads, MOST_THREADS);
    return MIN(options->threads ? options->threads : USUAL_THREADS, loom_usable_cores());
}

static bool set_up(loomsim_run *run, const loomsim_options *options, GError **error) {
    run->input = loom_scenario_handle_open(run->source, error);
    if (!run->input ||
        (options->output && !loom_check_output(options->output, LOOM_OUTPUT_RESULT, error)))
        return false;
    loom_scenario *scenario = run->input->scenario;
    loom_studies_warn_of_groups(scenario);
    const loom_run_options own = {.threads = threads_for(options),
                                  .force_threads = options->force_threads,
                                  .verify = options->verify,
                                  .has_series = options->output || !options->drop_rows,
                                  .expect_heap = options->expect_heap};
    run->simulation = loom_simulation_new(scenario, run->input->catalog, own, error);
    if (!run->simulation)
        return false;
    run->ready_us = g_get_monotonic_time();
    run->settings = loom_write_settings(scenario->root);
    loom_warn_before_run(run, options);
    if (options->before_output)
        options->before_output();
    if (!loom_open_outputs(run, options, error))
        return false;
    loom_simulation_start(run->simulation, (loom_record_sink){take_row, run});
    return true;
}

loomsim_run *loomsim_run_new(loomsim_scenario *scenario, const loomsim_options *options,
                             loomsim_error **error) {
    static const loomsim_options usual = {0};
    options = options ? options : &usual;
    loomsim_run *run = g_new(loomsim_run, 1);
    *run = (loomsim_run){.source = loom_scenario_handle_copy(scenario),
                         .inputs = loom_input_log_new(),
                         .warnings = {.lines = loom_strings_new()},
                         .notes = {.lines = loom_strings_new()},
                         .summary = loom_summary_new(),
                         .started_us = g_get_monotonic_time()};
    loom_open_tables(run, !options->drop_rows);
    GError *problem = NULL;
    loom_input_log_use(run->inputs);
    if (!set_up(run, options, &problem))
        g_clear_pointer(&run, loomsim_run_free);
    loom_input_log_use(NULL);
    loom_report(problem, error);
    return run;
}

static void clear_solo(loom_solo_run *solo) {
    g_clear_pointer(&solo->simulation, loom_simulation_free);
    g_clear_pointer(&solo->scenario, loom_scenario_free);
    g_clear_pointer(&solo->summary, loom_summary_free);
}

void loomsim_run_free(loomsim_run *run) {
    if (!run)
        return;
    clear_solo(&run->solo);
    loom_close_tables(run);
    loom_discard_outputs(run);
    g_clear_pointer(&run->simulation, loom_simulation_free);
    g_clear_pointer(&run->input, loom_input_free);
    g_clear_error(&run->error);
    loom_summary_free(run->summary);
    loom_input_log_free(run->inputs);
    loomsim_scenario_free(run->source);
    g_ptr_array_unref(run->warnings.lines);
    g_ptr_array_unref(run->notes.lines);
    json_decref(run->metrics);
    loom_held_path_clear(&run->output);
    loom_held_path_clear(&run->fct_path);
    g_free(run->settings);
    g_free(run->saved_as);
    g_free(run->summary_text);
    g_free(run->explanation);
    g_free(run);
}

static void end(loomsim_run *run, loom_status status) {
    loom_outcome *outcome = &run->summary->outcome;
    *outcome = run->simulation->outcome;
    outcome->status = status;
    const loom_network_model *model = run->simulation->model;
    outcome->fidelity = !model->has_packets     ? LOOM_AT_FLOW
                        : model->traits.replays ? LOOM_AT_HYBRID
                                                : LOOM_AT_PACKET;
    outcome->why_no_trains = run->simulation->why_no_trains;
    outcome->hybrid_could_serve =
        outcome->fidelity == LOOM_AT_PACKET &&
        run->summary->total.tx_data_packets >= HOPS_OF_A_LONG_RUN &&
        loom_simulation_suits_hybrid(run->simulation, run->input->scenario);
    outcome->wall_seconds = (double)(g_get_monotonic_time() - run->started_us) / G_USEC_PER_SEC;
    if (status == LOOM_STALLED || status == LOOM_FAILED)
        run->explanation = loom_simulation_explain(run->simulation);
    run->has_ended = true;
    loom_warn_after_run(run);
}

/* The job is built with the others again, so that it keeps its number and random streams. */
static bool begin_solo(loomsim_run *run, GError **error) {
    loom_solo_run *solo = &run->solo;
    loom_run_options options = run->simulation->options;
    options.has_series = false;
    loom_input_log_use(run->inputs);
    run->input->source.path = loom_held_path_now(&run->source->path);
    solo->scenario = loom_source_load(&run->input->source, NULL, error);
    if (solo->scenario)
        solo->simulation = loom_simulation_new(solo->scenario, run->input->catalog, options, error);
    loom_input_log_use(NULL);
    if (!solo->simulation)
        return false;
    solo->summary = loom_summary_new();
    loom_simulation_keep_only(solo->simulation, run->simulation->jobs->pdata[solo->job]);
    loom_simulation_start(solo->simulation, (loom_record_sink){take_solo_row, solo->summary});
    return true;
}

/* Begins the next job that is to run by itself, or else ends the run. */
static bool go_on_to_next_solo(loomsim_run *run, GError **error) {
    const loom_simulation *whole = run->simulation;
    for (; whole->config.compare_alone && whole->jobs->len > 1 && run->solo.job < whole->jobs->len;
         run->solo.job++)
        if (loom_job_result_of(loom_summary_job(run->summary, run->solo.job)).finished)
            return begin_solo(run, error);
    end(run, whole->outcome.status);
    return true;
}

/* The hybrid model has given up, so all that it has done is thrown away. */
static bool start_over(loomsim_run *run, const char *obstacle, GError **error) {
    loom_run_options options = run->simulation->options;
    options.needs_packets = true;
    options.expect_heap = NULL;
    loom_input_log_use(run->inputs);
    g_autoptr(loom_input) input = loom_scenario_handle_open(run->source, error);
    loom_simulation *simulation =
        input ? loom_simulation_new(input->scenario, input->catalog, options, error) : NULL;
    loom_input_log_use(NULL);
    if (!simulation)
        return false;
    clear_solo(&run->solo);
    run->solo.job = 0;
    loom_simulation_free(run->simulation);
    run->simulation = simulation;
    loom_input_free(run->input);
    run->input = g_steal_pointer(&input);
    loom_summary_free(run->summary);
    run->summary = loom_summary_new();
    for (loom_table_id id = 0; id < LOOM_TABLE_COUNT; id++)
        if (run->tables[id].rows)
            g_array_set_size(run->tables[id].rows, 0);
    g_ptr_array_add(
        run->warnings.lines,
        g_strdup_printf("this run starts over, packet by packet, because %s", obstacle));
    if (!loom_reopen_outputs(run, error))
        return false;
    loom_simulation_start(simulation, (loom_record_sink){take_row, run});
    return true;
}

static bool step(loomsim_run *run, loom_time until, GError **error) {
    loom_solo_run *solo = &run->solo;
    loom_simulation *simulation = solo->simulation ? solo->simulation : run->simulation;
    if (!loom_simulation_advance(simulation, solo->simulation ? LOOM_NEVER : until, error) ||
        (run->writer && !loom_writer_check(run->writer, error)))
        return false;
    if (simulation->fabric->obstacle)
        return start_over(run, simulation->fabric->obstacle, error);
    if (!simulation->ended)
        return true;
    if (!loom_simulation_conclude(simulation, error))
        return false;
    if (solo->simulation) {
        loom_summary_job(run->summary, solo->job)->time_alone =
            loom_job_result_of(loom_summary_job(solo->summary, solo->job)).time;
        clear_solo(solo);
        solo->job++;
    }
    return go_on_to_next_solo(run, error);
}

static bool report_any_error(const loomsim_run *run, loomsim_error **error) {
    return loom_report(run->error ? g_error_copy(run->error) : NULL, error);
}

/* Once its jobs are done a run goes on to its end, as the test for that comes much later. */
static loom_time limit_for(const loomsim_run *run, loom_time until) {
    const loom_simulation *simulation = run->simulation;
    bool is_there = simulation->kernel->now >= until;
    return simulation->ended || (is_there && loom_simulation_has_no_more_work(simulation))
               ? LOOM_NEVER
               : until;
}

static bool has_more_to_do(const loomsim_run *run, loom_time until) {
    return !run->error && !run->has_ended && run->simulation->kernel->now < limit_for(run, until);
}

bool loomsim_run_step(loomsim_run *run, int64_t until, loomsim_error **error) {
    int64_t deadline = g_get_monotonic_time() + STEP_US;
    while (has_more_to_do(run, until)) {
        step(run, limit_for(run, until), &run->error);
        if (g_get_monotonic_time() >= deadline)
            break;
    }
    return report_any_error(run, error);
}

bool loomsim_run_advance(loomsim_run *run, int64_t until, loomsim_error **error) {
    while (has_more_to_do(run, until))
        step(run, limit_for(run, until), &run->error);
    return report_any_error(run, error);
}

bool loomsim_run_interrupt(loomsim_run *run, loomsim_error **error) {
    if (!run->error && !run->has_ended &&
        (run->simulation->ended || loom_simulation_conclude(run->simulation, &run->error)))
        end(run, LOOM_INTERRUPTED);
    return report_any_error(run, error);
}

loomsim_status loomsim_run_status(const loomsim_run *run) {
    static const loomsim_status statuses[] = {[LOOM_COMPLETED] = LOOMSIM_COMPLETED,
                                              [LOOM_STOPPED] = LOOMSIM_STOPPED,
                                              [LOOM_STALLED] = LOOMSIM_STALLED,
                                              [LOOM_FAILED] = LOOMSIM_FAILED,
                                              [LOOM_INTERRUPTED] = LOOMSIM_INTERRUPTED};
    return run->has_ended ? statuses[run->summary->outcome.status] : LOOMSIM_RUNNING;
}

int64_t loomsim_run_time(const loomsim_run *run) {
    const loom_simulation *simulation = run->simulation;
    return simulation->ended ? simulation->outcome.sim_time : simulation->kernel->now;
}

double loomsim_run_progress(const loomsim_run *run) {
    if (loomsim_run_status(run) == LOOMSIM_COMPLETED)
        return 1;
    return loom_simulation_progress(run->solo.simulation ? run->solo.simulation : run->simulation);
}

static const char *next_line(loom_line_queue *queue) {
    return queue->taken < queue->lines->len ? queue->lines->pdata[queue->taken++] : NULL;
}

const char *loomsim_run_next_warning(loomsim_run *run) {
    return next_line(&run->warnings);
}

const char *loomsim_run_next_note(loomsim_run *run) {
    return next_line(&run->notes);
}

const char *loomsim_run_summary(loomsim_run *run, loomsim_format format) {
    g_clear_pointer(&run->summary_text, g_free);
    if (!run->has_ended)
        return NULL;
    g_autofree char *text = (format == LOOMSIM_TEXT ? loom_summary_text : loom_summary_json)(
        run->summary, run->saved_as);
    run->summary_text =
        format == LOOMSIM_METRICS ? loom_metrics_text(text) : g_steal_pointer(&text);
    return run->summary_text;
}

double loomsim_run_metric(loomsim_run *run, const char *name) {
    if (run->has_ended && !run->metrics) {
        g_autofree char *text = loom_summary_json(run->summary, NULL);
        run->metrics = loom_metrics_in(text);
    }
    return loom_json_number_at(run->metrics, name);
}

uint64_t loomsim_run_digest(const loomsim_run *run) {
    return run->has_ended ? run->summary->digest : 0;
}

const char *loomsim_run_explanation(const loomsim_run *run) {
    return run->explanation;
}

loomsim_timing loomsim_run_timing(const loomsim_run *run) {
    int64_t parallel = run->simulation->kernel->large_windows_us;
    return (loomsim_timing){(double)(run->ready_us - run->started_us) / G_USEC_PER_SEC,
                            (double)parallel / G_USEC_PER_SEC,
                            (double)(g_get_monotonic_time() - run->ready_us - parallel) /
                                G_USEC_PER_SEC};
}
