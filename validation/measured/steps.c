/* These cases have the measured step times of training runs. All are simulated at flow fidelity, on
 * their own servers. */
#include "validation/measured/measured.h"

#include <string.h>

enum { GPUS_IN_SERVER = 8 };

#define MEGATRON_2022 "software = \"megatron\"; flash_attention = false; "

typedef struct {
    GArray *samples;
    const char *set;
    const char *file;
    bool has_fitted_rows; /* constants were fitted to every other row */
    guint rows;           /* read so far */
} table;

static bool read_table(table *self, const char *path, const char *const *names,
                       loom_csv_handler *take, GError **error) {
    g_autofree char *file = g_path_get_basename(path);
    self->file = file;
    bool is_read = loom_read_measurements(path, names, take, self, error);
    self->file = NULL;
    return is_read;
}

static bool read_number(const loom_setting *row, const char *column, double *value,
                        GError **error) {
    const loom_param param = {column, LOOM_RANGE(RATIO, "0.000001", "1000000000"), .help = ""};
    return loom_read((loom_setting *)row, (const loom_param[]){param, {0}}, value, error);
}

/* `keys` are pairs of a workload's key and its column. Empty cells are left to the defaults. */
static bool add_sample(table *self, const loom_setting *row, const char *const (*keys)[2],
                       const char *gpus_column, const char *more, loom_measurement sample,
                       GError **error) {
    double gpus = 0, value = 0;
    if (!read_number(row, gpus_column, &gpus, error))
        return false;
    g_autoptr(GString) text = g_string_new("fidelity = \"flow\"; workload = { kind = \"llm\"; ");
    for (; (*keys)[0]; keys++) {
        if (*loom_cell(row, (*keys)[1]) && !read_number(row, (*keys)[1], &value, error))
            return false;
        if (*loom_cell(row, (*keys)[1]))
            g_string_append_printf(text, "%s = %.0f; ", (*keys)[0], value);
    }
    g_string_append_printf(text, "%s servers = %d; };", more,
                           ((int)gpus + GPUS_IN_SERVER - 1) / GPUS_IN_SERVER);
    sample.label = g_strdup_printf("%s:%u", self->file, row->line);
    sample.scenario = g_string_free(g_steal_pointer(&text), FALSE);
    loom_samples_add(self->samples, sample);
    return true;
}

static bool take_vtrain_row(void *context, loom_setting *row, GError **error) {
    static const char *const keys[][2] = {{"global_batch", "global batch"},
                                          {"micro_batch", "micro batch"},
                                          {"hidden", "hidden size"},
                                          {"heads", "attention heads"},
                                          {"layers", "layers"},
                                          {"sequence", "sequence length"},
                                          {"tp", "tensor parallelism"},
                                          {"dp", "data parallelism"},
                                          {"pp", "pipeline parallelism"},
                                          {NULL}};
    table *self = context;
    double milliseconds;
    return read_number(row, "iteration time (ms)", &milliseconds, error) &&
           add_sample(
               self, row, keys, "gpus",
               MEGATRON_2022
               "vocab = 50257; recompute = \"full\"; }; preset = \"dgx-a100\"; server = { "
               "nics = 4; }; topology = {",
               (loom_measurement){.set = self->set,
                                  .organisation = "vTrain",
                                  .software = "megatron",
                                  .gpu = "a100",
                                  .is_fitted = self->has_fitted_rows && self->rows++ % 2 == 0,
                                  .measured = milliseconds / 1000,
                                  .metric = "step_time_s"},
               error);
}

static bool gather_vtrain(GArray *samples, const char *data, GError **error) {
    static const char *const columns[] = {"parameters (billion)",
                                          "gpus",
                                          "global batch",
                                          "micro batch",
                                          "hidden size",
                                          "attention heads",
                                          "layers",
                                          "sequence length",
                                          "tensor parallelism",
                                          "data parallelism",
                                          "pipeline parallelism",
                                          "iteration time (ms)",
                                          NULL};
    g_autoptr(GPtrArray) files = loom_data_files(data, "measured/vtrain", "*.csv", error);
    for (guint i = 0; files && i < files->len; i++) {
        const char *name = strrchr(files->pdata[i], '/');
        table self = {samples, strstr(name, "multi") ? "multi-node" : "single-node",
                      .has_fitted_rows = strstr(name, "even") != NULL};
        if (!read_table(&self, files->pdata[i], columns, take_vtrain_row, error))
            return false;
    }
    return files != NULL;
}

/* What each system's papers say beyond the table's columns. */
static const struct {
    const char *system;
    const char *set;    /* the name that it is scored under */
    const char *job;    /* scenario text for the workload */
    const char *fabric; /* scenario text for the fabric */
} systems[] = {
    {"selene", "selene", "", "preset = \"dgx-a100\"; topology = {"},
    {"bytedance-megatron", "megascale: Megatron-LM baseline",
     MEGATRON_2022 "recompute = \"selective\";",
     "preset = \"dgx-a100\"; topology = { servers_per_leaf = 64; uplink_rate = \"400Gbps\";"},
    {"bytedance-megascale", "megascale: with its overlaps",
     "software = \"megatron\"; gather_overlap = true; zero = 1; tp_overlap = \"full\"; pp_overlap "
     "= true; dp_overlap = "
     "true;",
     "preset = \"dgx-a100\"; topology = { servers_per_leaf = 64; uplink_rate = \"400Gbps\";"},
    {"meta-roce", "llama3", "model = \"llama3-405b\";",
     "preset = [\"dgx-h100\", \"llama3-405b\"]; topology = { pod_size = 384; "
     "oversubscription = 7;"},
};

static const char *selene_set(const loom_setting *row) {
    return strstr(loom_cell(row, "source"), "2205.05198 T5")
               ? "selene: the eight runs"
               : "selene: scaled out with data parallelism";
}

static bool take_published_row(void *context, loom_setting *row, GError **error) {
    static const char *const keys[][2] = {{"layers", "layers"},
                                          {"hidden", "hidden"},
                                          {"ffn", "ffn"},
                                          {"heads", "heads"},
                                          {"kv_heads", "kv_heads"},
                                          {"vocab", "vocab"},
                                          {"sequence", "seq"},
                                          {"global_batch", "global_batch"},
                                          {"micro_batch", "micro_batch"},
                                          {"tp", "tp"},
                                          {"cp", "cp"},
                                          {"pp", "pp"},
                                          {"dp", "dp"},
                                          {"interleave", "interleave"},
                                          {NULL}};
    table *self = context;
    size_t which = 0;
    while (which < G_N_ELEMENTS(systems) &&
           strcmp(loom_cell(row, "system"), systems[which].system) != 0)
        which++;
    if (which == G_N_ELEMENTS(systems) || !g_str_has_prefix(systems[which].set, self->set))
        return true;
    bool has_time = *loom_cell(row, "step_s"), is_selene = which == 0,
         is_full = strcmp(loom_cell(row, "recompute"), "full") == 0;
    g_autofree char *selene = g_strdup_printf(
        MEGATRON_2022 "recompute = \"%s\"; dp_overlap = %s;", is_full ? "full" : "selective",
        strstr(loom_cell(row, "dp_mode"), "overlapped") ? "true" : "false");
    g_autofree char *more =
        g_strconcat(is_selene ? selene : systems[which].job, " }; ", systems[which].fabric, NULL);
    loom_measurement sample = {.set = is_selene ? selene_set(row) : systems[which].set,
                               .metric = has_time ? "step_time_s" : "mfu"};
    sample.is_fitted = is_selene && self->rows % 2;
    sample.organisation = is_selene ? "NVIDIA" : NULL;
    sample.software = "megatron";
    sample.gpu = is_selene ? "a100" : NULL;
    self->rows++;
    if (!read_number(row, has_time ? "step_s" : "util_pct", &sample.measured, error))
        return false;
    sample.measured /= has_time ? 1 : 100;
    return add_sample(self, row, keys, "gpus", more, sample, error);
}

static bool gather_published(GArray *samples, const char *data, const char *set, GError **error) {
    static const char *const columns[] = {
        "source",         "system",       "gpu",       "gpus",     "model",  "layers",
        "hidden",         "ffn",          "heads",     "kv_heads", "vocab",  "seq",
        "global_batch",   "micro_batch",  "tp",        "cp",       "pp",     "dp",
        "interleave",     "seq_parallel", "recompute", "dp_mode",  "step_s", "step_basis",
        "tflops_per_gpu", "util_pct",     "util_kind", NULL};
    g_autoptr(GPtrArray) files = loom_data_files(data, "measured", "published_steps.csv", error);
    return files && read_table(&(table){samples, set, NULL, false, 0}, files->pdata[0], columns,
                               take_published_row, error);
}

static bool gather_selene(GArray *samples, const char *data, GError **error) {
    return gather_published(samples, data, "selene", error);
}

static bool gather_llama3(GArray *samples, const char *data, GError **error) {
    return gather_published(samples, data, "llama3", error);
}

static bool gather_megascale(GArray *samples, const char *data, GError **error) {
    return gather_published(samples, data, "megascale", error);
}

const loom_measured_case loom_vtrain_case = {
    "vtrain",
    "GPT step times on 2 to 512 A100",
    "vTrain's measurements, arXiv:2312.12391",
    "Step time (s)",
    LOOM_MIDDLING,
    gather_vtrain,
    .targets =
        (const loom_target[]){{"multi*", LOOM_MEAN_ERROR, 0.09}, {"*", LOOM_MEAN_ERROR, 0.08}}};
const loom_measured_case loom_selene_case = {
    "selene",
    "GPT step times on 8 to 3,072 A100",
    "arXiv:2205.05198, Table 5, and arXiv:2104.04473, Table 1",
    "Step time (s)",
    LOOM_MIDDLING,
    gather_selene,
    .targets =
        (const loom_target[]){{"*eight*", LOOM_MEAN_ERROR, 0.04}, {"*", LOOM_MEAN_ERROR, 0}}};
const loom_measured_case loom_llama3_case = {
    "llama3",
    "MFU of Llama 3 405B on 8,192 and 16,384 H100",
    "arXiv:2407.21783, Table 4",
    "MFU",
    LOOM_MIDDLING,
    gather_llama3,
    .targets = (const loom_target[]){{"*", LOOM_WORST_POINTS, 0.04}}};
const loom_measured_case loom_megascale_case = {
    "megascale",
    "GPT-3 step times on 256 to 12,288 GPUs",
    "arXiv:2402.15627, Table 2",
    "Step time (s)",
    LOOM_MIDDLING,
    gather_megascale,
    .targets = (const loom_target[]){{"*", LOOM_MEAN_ERROR, 0}}};
