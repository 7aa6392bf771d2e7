/* This case has MLPerf's steps of DLRM-DCNv2. */
#include "validation/measured/measured.h"

#include <math.h>

/* A row of the published table. The fields are named after its columns. */
typedef struct {
    double gpus;
    double gpus_per_node;
    double global_batch;
    double value; /* the measured step, in milliseconds */
} dlrm_run;

#define LOOM_CONFIG dlrm_run
#define NUMBER(field) LOOM_KEY(field), LOOM_RANGE(RATIO, "0.001", "1e9")
static const loom_param numbers[] = {
    {NUMBER(gpus)}, {NUMBER(gpus_per_node)}, {NUMBER(global_batch)}, {NUMBER(value)}, {0}};

static bool take_row(void *samples, loom_setting *row, GError **error) {
    dlrm_run own = {0};
    if (!loom_read(row, numbers, &own, error))
        return false;
    const char *gpu = loom_cell(row, "gpu"), *preset = loom_server_preset(gpu);
    double in_host = g_str_equal(gpu, "GB200") ? own.gpus : own.gpus_per_node;
    g_autofree char *set =
        g_strdup_printf("%.0f %s%s", own.gpus, gpu, own.gpus > in_host ? ", across hosts" : "");
    char *scenario =
        g_strdup_printf("preset = \"%s\"; server = { gpus = %.0f; }; topology = { servers = "
                        "%.0f; }; fidelity = \"flow\"; workload = { kind = \"dlrm\"; global_batch "
                        "= %.0f; steps = 3; };",
                        preset ? preset : "", in_host, ceil(own.gpus / in_host), own.global_batch);
    loom_samples_add(samples,
                     (loom_measurement){.label = g_strdup(loom_cell(row, "id")),
                                        .scenario = scenario,
                                        .set = set,
                                        .is_fitted = own.gpus == 8 && in_host == 8,
                                        .left_out = preset ? NULL : "loomsim lacks the GPU",
                                        .measured = own.value / 1000,
                                        .metric = "step_time_s"});
    return true;
}

static bool gather(GArray *samples, const char *data, GError **error) {
    static const char *const columns[] = {"id",           "gpu",   "gpus", "gpus_per_node",
                                          "global_batch", "value", NULL};
    return loom_read_data_files(data, "measured/clusters/dlrm", "mlperf*.csv", columns, take_row,
                                samples, error);
}

const loom_measured_case loom_dlrm_case = {.name = "dlrm",
                                           .title = "Steps of DLRM-DCNv2 on 4 to 128 GPUs",
                                           .source = "MLPerf Training, v3.1 to v5.1",
                                           .quantity = "Step time (s)",
                                           .pace = LOOM_SLOW,
                                           .gather = gather,
                                           .targets =
                                               (const loom_target[]){{"*", LOOM_MEAN_ERROR, 0.15}}};
