/* The files that a run writes: its result, and the completion times of an ns-3 config file. */
#include "runtime/api/handles.h"

#include "analysis/results/run_files.h"

static char *absolute_in(const char *folder, const char *path) {
    return g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(folder, path, NULL);
}

loom_held_path loom_hold_path(const char *path) {
    char *folder = g_get_current_dir();
    return (loom_held_path){g_strdup(path), folder, absolute_in(folder, path)};
}

const char *loom_held_path_now(const loom_held_path *path) {
    g_autofree char *folder = g_get_current_dir();
    return g_strcmp0(folder, path->folder) == 0 ? path->given : path->absolute;
}

void loom_held_path_clear(loom_held_path *path) {
    g_free(path->given);
    g_free(path->folder);
    g_free(path->absolute);
}

static loom_writer *open_writer(const loomsim_run *run, const char *path, GError **error) {
    return loom_writer_open(path, run->settings, run->simulation->options.threads, error);
}

static bool begin_outputs(loomsim_run *run, GError **error) {
    if (run->output.given &&
        !(run->writer = open_writer(run, loom_held_path_now(&run->output), error)))
        return false;
    if (!run->fct_path.given)
        return true;
    run->fct_file = loom_text_draft_begin(loom_held_path_now(&run->fct_path), error);
    run->fct_export = run->fct_file ? loom_ns3_export_new(run->fct_file->out) : NULL;
    return run->fct_file != NULL;
}

bool loom_open_outputs(loomsim_run *run, const loomsim_options *options, GError **error) {
    const char *fct_path = options->writes_fct_file ? run->input->scenario->fct_path : NULL;
    run->has_outputs = options->output || options->writes_fct_file;
    if (options->output)
        run->output = loom_hold_path(options->output);
    if (fct_path)
        run->fct_path = loom_hold_path(fct_path);
    return begin_outputs(run, error);
}

void loom_discard_outputs(loomsim_run *run) {
    g_clear_pointer(&run->fct_export, loom_ns3_export_free);
    g_clear_pointer(&run->fct_file, loom_text_draft_free);
    g_clear_pointer(&run->writer, loom_writer_free);
}

bool loom_reopen_outputs(loomsim_run *run, GError **error) {
    loom_discard_outputs(run);
    return begin_outputs(run, error);
}

static bool finish(loomsim_run *run, loom_writer *writer, const char *wanted, GError **error) {
    g_autofree char *name = loom_result_name(wanted, run->summary->outcome.status);
    if (!loom_writer_finish(writer, run->summary, name, error))
        return false;
    if (!g_str_equal(name, wanted))
        g_ptr_array_add(run->notes.lines,
                        g_strdup_printf("%s is kept, and this run is in %s", wanted, name));
    g_free(run->saved_as);
    run->saved_as = g_steal_pointer(&name);
    return true;
}

static bool save_outputs(loomsim_run *run, GError **error) {
    if (!run->has_outputs)
        return loom_fail(error, LOOM_ERROR_INPUT,
                         "expected a path to save to: the run has no output, or that was finished "
                         "or lost before");
    run->has_outputs = false;
    g_autoptr(loom_writer) writer = g_steal_pointer(&run->writer);
    g_autoptr(loom_text_draft) fct_file = g_steal_pointer(&run->fct_file);
    if (fct_file) {
        g_free(fct_file->path);
        fct_file->path = g_strdup(loom_held_path_now(&run->fct_path));
    }
    return (!writer || finish(run, writer, loom_held_path_now(&run->output), error)) &&
           (!fct_file ||
            loom_publish_fct(fct_file, run->summary->outcome.status, run->notes.lines, error));
}

static bool save_tables(loomsim_run *run, const char *path, GError **error) {
    if (!run->tables->rows)
        return loom_fail(
            error, LOOM_ERROR_INPUT,
            "cannot save %s, as the rows were dropped: expected it as the run's output", path);
    g_autoptr(loom_writer) writer =
        loom_check_output(path, LOOM_OUTPUT_RESULT, error) ? open_writer(run, path, error) : NULL;
    for (loom_table_id id = 0; writer && id < LOOM_TABLE_COUNT; id++) {
        const GArray *rows = run->tables[id].rows;
        for (guint i = 0; i < rows->len; i++)
            loom_writer_take(writer, id, rows->data + i * loom_table_of(id)->row_size);
    }
    return writer && finish(run, writer, path, error);
}

bool loomsim_run_save(loomsim_run *run, const char *path, loomsim_error **error) {
    GError *problem = NULL;
    loom_input_log_use(run->inputs);
    if (!run->has_ended)
        g_set_error_literal(&problem, LOOM_ERROR, LOOM_ERROR_INPUT,
                            "cannot save a run that has not ended: advance or interrupt it");
    else if (path)
        save_tables(run, path, &problem);
    else
        save_outputs(run, &problem);
    loom_input_log_use(NULL);
    return loom_report(problem, error);
}
