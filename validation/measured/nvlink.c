/* This case has the times of nccl-tests within one host, with a thread for each GPU. */
#include "studies/scan/scan.h"
#include "validation/measured/measured.h"

#include <math.h>

/* A row of the published table. The fields are named after its columns. */
typedef struct {
    double gpus;
    double bytes;
    double time_us;
} collective_run;

#define LOOM_CONFIG collective_run
#define NUMBER(field) LOOM_KEY(field), LOOM_RANGE(RATIO, "0.001", "1e12")
static const loom_param numbers[] = {{NUMBER(gpus)}, {NUMBER(bytes)}, {NUMBER(time_us)}, {0}};

static bool take_row(void *samples, loom_setting *row, GError **error) {
    collective_run own = {0};
    if (!loom_read(row, numbers, &own, error))
        return false;
    const char *system = loom_cell(row, "system"), *preset = loom_server_preset(system);
    const char *op =
        loom_cell_mentions(row, "op", "all_?to_?all") ? "all_to_all" : loom_cell(row, "op");
    g_autofree char *set =
        g_strconcat(system, own.bytes < 1 << 20 ? ": below 1 MiB" : ": from 1 MiB on", NULL);
    char *scenario = g_strdup_printf("preset = \"%s\"; topology = { servers = 1; }; "
                                     "workload = { ranks = %.0f; op = \"%s\"; size = %.0f; };",
                                     preset ? preset : "", own.gpus, op, own.bytes);
    loom_samples_add(
        samples,
        (loom_measurement){
            .label = g_strdup_printf("%s on %.0f GPUs, %.0f bytes", op, own.gpus, own.bytes),
            .scenario = scenario,
            .set = set,
            .is_fitted = loom_cell_mentions(row, "system", "^(a100|h100|b200)"),
            .left_out = preset ? NULL : "loomsim lacks the GPU",
            .measured = own.time_us / 1e6,
            .metric = "step_time_s"});
    return true;
}

static void leave_out_outliers(GArray *samples) {
    for (guint i = 0; i < samples->len; i++)
        for (guint j = 0; j < samples->len; j++) {
            loom_measurement *own = loom_sample_at(samples, i), *other = loom_sample_at(samples, j);
            if (own->set == other->set && own->measured > LOOM_OUTLIER * other->measured &&
                g_str_equal(own->label, other->label))
                own->left_out = "an outlier: over twice as slow as a repeat of it";
        }
}

static bool gather(GArray *samples, const char *data, GError **error) {
    static const char *const columns[] = {"system", "op", "gpus", "bytes", "time_us", NULL};
    if (!loom_read_data_files(data, "measured/clusters/collectives", "*_nccl.csv", columns,
                              take_row, samples, error))
        return false;
    leave_out_outliers(samples);
    return true;
}

const loom_measured_case loom_nvlink_case = {
    .name = "nvlink",
    .title = "NCCL's collectives within a host, from 512 bytes to 512 MiB",
    .source = "measurements in ai-dynamo/aiconfigurator",
    .quantity = "Time (s)",
    .pace = LOOM_SLOW,
    .gather = gather,
    .targets = (const loom_target[]){{"*", LOOM_MEAN_ERROR, 0.15}}};
