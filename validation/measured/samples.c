/* This file reads published measurements, and simulates the scenario of each. */
#include "scenario/formats/file.h"
#include "scenario/syntax.h"
#include "studies/source.h"
#include "validation/measured/measured.h"

#include <string.h>

#define ONLY_SUMMARY "record = { flow_table = false; operation_table = false; overview = false; };"

const loom_measured_case *const loom_measured_cases[] = {
    &loom_training_case, &loom_serving_case, &loom_deepep_case, &loom_dlrm_case,
    &loom_vtrain_case,   &loom_selene_case,  &loom_llama3_case, &loom_megascale_case,
    &loom_nccl_case,     &loom_nvlink_case,  &loom_kineto_case, NULL};

GPtrArray *loom_data_files(const char *data, const char *part, const char *pattern,
                           GError **error) {
    g_autofree char *path = g_build_filename(data, part, NULL);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    g_autoptr(GPtrArray) files = loom_strings_new();
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if (g_pattern_match_simple(pattern, name))
            g_ptr_array_add(files, g_build_filename(path, name, NULL));
    loom_sort_strings(files);
    if (files->len > 0)
        return g_steal_pointer(&files);
    (void)loom_fail(error, LOOM_ERROR_INPUT,
                    "--data: there is no %s/%s; docs/accuracy.md gives the folder's layout", path,
                    pattern);
    return NULL;
}

bool loom_read_measurements(const char *path, const char *const *names, loom_csv_handler *take,
                            void *context, GError **error) {
    g_autofree loom_param *columns = g_new0(loom_param, g_strv_length((char **)names) + 1);
    for (guint i = 0; names[i]; i++)
        columns[i].name = names[i];
    g_autofree char *text = loom_read_text(path, error);
    for (char *c = text; c && *c && *c != '\n'; c++) /* "# GPUs" is a heading, and no comment */
        *c = *c == '#' ? ' ' : *c;
    return text && loom_parse_csv(text, path, columns, NULL, take, context, error);
}

bool loom_read_data_files(const char *data, const char *part, const char *pattern,
                          const char *const *names, loom_csv_handler *take, void *context,
                          GError **error) {
    g_autoptr(GPtrArray) files = loom_data_files(data, part, pattern, error);
    for (guint i = 0; files && i < files->len; i++)
        if (!loom_read_measurements(files->pdata[i], names, take, context, error))
            return false;
    return files != NULL;
}

const char *loom_server_preset(const char *gpu) {
    static const char *const presets[][2] = {{"a100", "dgx-a100"},    {"h100", "dgx-h100"},
                                             {"h200", "dgx-h200"},    {"b200", "dgx-b200"},
                                             {"b300", "dgx-b300"},    {"gb200", "gb200-nvl72"},
                                             {"gb300", "gb300-nvl72"}};
    g_autofree char *name = g_ascii_strdown(gpu, (gssize)strcspn(gpu, "_"));
    for (size_t i = 0; i < G_N_ELEMENTS(presets); i++)
        if (g_str_equal(name, presets[i][0]))
            return presets[i][1];
    return NULL;
}

const char *loom_cell(const loom_setting *row, const char *column) {
    const loom_setting *own = loom_setting_find(row, column);
    return own ? own->text : "";
}

bool loom_cell_mentions(const loom_setting *row, const char *column, const char *pattern) {
    return g_regex_match_simple(pattern, loom_cell(row, column), G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

GPtrArray *loom_sample_sets(const GArray *samples) {
    GPtrArray *sets = g_ptr_array_new();
    for (guint i = 0; i < samples->len; i++) {
        const loom_measurement *own = loom_sample_at(samples, i);
        if (!own->left_out && !g_ptr_array_find(sets, own->set, NULL))
            g_ptr_array_add(sets, (char *)own->set);
    }
    return sets;
}

static void thin_out(GArray *samples, const char *set, guint parts) {
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    for (guint i = 0; i < samples->len; i++)
        if (loom_sample_is_scored_in(loom_sample_at(samples, i), set))
            g_ptr_array_add(members, loom_sample_at(samples, i));
    for (guint i = 0; i < members->len; i++)
        ((loom_measurement *)members->pdata[i])->left_out = "not in the sample";
    for (guint part = 0; part < parts; part++)
        ((loom_measurement *)members->pdata[(2 * part + 1) * members->len / (2 * parts)])
            ->left_out = NULL;
}

void loom_samples_thin_out(GArray *samples, guint parts) {
    g_autoptr(GPtrArray) sets = loom_sample_sets(samples);
    for (guint i = 0; i < sets->len; i++)
        thin_out(samples, sets->pdata[i], parts);
}

static void clear_sample(void *sample) {
    g_free(((loom_measurement *)sample)->label);
    g_free(((loom_measurement *)sample)->scenario);
}

static bool take_result(loom_measurement *sample, const json_t *note, GError **error) {
    double value = loom_note_metric(note, sample->metric);
    sample->simulated = sample->numerator > 0 ? sample->numerator / value : value;
    if (sample->may_be_refused && strcmp(loom_note_status(note), "invalid") == 0)
        sample->left_out = "loomsim refuses its plan, or finds that it does not fit";
    return sample->left_out || strcmp(loom_note_status(note), "completed") == 0 ||
           loom_fail(error,
                     strcmp(loom_note_status(note), "invalid") ? LOOM_ERROR_JOB : LOOM_ERROR_INPUT,
                     "%s: %s: %s", sample->label, loom_note_status(note),
                     loom_json_text_at(note, "message"));
}

GArray *loom_measured_simulate(const loom_measured_case *own, const char *data, loom_store *store,
                               const loom_launcher *launcher, GError **error) {
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(loom_measurement));
    g_autoptr(GPtrArray) ids = loom_strings_new();
    g_array_set_clear_func(samples, clear_sample);
    if (!own->gather(samples, data, error))
        return NULL;
    g_autoptr(GPtrArray) scored = g_ptr_array_new();
    for (guint i = 0; i < samples->len; i++) {
        loom_measurement *sample = loom_sample_at(samples, i);
        if (sample->left_out)
            continue;
        g_ptr_array_add(scored, sample);
        g_autofree char *text = g_strconcat(sample->scenario, ONLY_SUMMARY, NULL);
        g_autoptr(loom_setting) root = loom_parse_settings(text, own->name, ".", error);
        char *id = root ? loom_store_add(store, root, error) : NULL;
        if (!id)
            return NULL;
        g_ptr_array_add(ids, id);
    }
    g_autoptr(GPtrArray) wanted = loom_store_review(store, ids, 0);
    if (!loom_store_run(store, wanted, launcher, error))
        return NULL;
    for (guint i = 0; i < scored->len; i++)
        if (!take_result(scored->pdata[i], loom_store_note(store, ids->pdata[i]), error))
            return NULL;
    return g_steal_pointer(&samples);
}
