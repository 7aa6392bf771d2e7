/* These cases compare the simulator with logs of nccl-tests, and profiler traces. */
#include "scenario/syntax.h"
#include "studies/scan/scan.h"
#include "validation/measured/measured.h"

#include <inttypes.h>

enum { MIB = 1 << 20, LARGEST_IN_PACKETS = 256 * MIB };

/* That cluster is calibrated on the smallest log that determines its NICs' rate. */
#define AZURE_LOG "nccl_32.log"

typedef struct {
    const char *folder;
    const char *servers;   /* scenario text */
    const char *fitted[4]; /* patterns of the labels that constants were fitted to */
} cluster;

/* Neither publishes its fabric, so each gets a full-bisection one with short cables. */
static const cluster clusters[] = {
    {"h100-cluster01",
     "preset = \"dgx-h100\";",
     {"*N1_G8*", "*N10_G8*", "*N10_G1* sendrecv *", "*l_N2_G1* sendrecv *"}},
    {"azure-a100",
     "preset = \"dgx-a100\"; server = { gpu = \"a100_40gb\"; };",
     {"*_8.log *", "*_16.log *"}},
};

static char *scenario_for(const cluster *own, const loom_scan *scan, int64_t size) {
    g_autoptr(GPtrArray) assignments = loom_scan_assignments(scan, size);
    GString *text = g_string_new(own->servers);
    g_string_append_printf(text,
                           "fidelity = \"%s\"; topology = { servers = %" PRId64
                           "; delay = \"10m\"; }; workload = { ",
                           size > LARGEST_IN_PACKETS ? "flow" : "packet", scan->hosts);
    for (guint i = 0; i < assignments->len; i++) {
        g_auto(GStrv) parts = g_strsplit_set(assignments->pdata[i], ".=", 3);
        g_string_append_printf(text, "%s = \"%s\"; ", parts[1], parts[2]);
    }
    return g_string_free(g_string_append(text, "};"), FALSE);
}

static bool is_fitted(const cluster *own, const char *label) {
    bool matches = false;
    for (size_t i = 0; i < G_N_ELEMENTS(own->fitted) && own->fitted[i]; i++)
        matches |= g_pattern_match_simple(own->fitted[i], label);
    return matches;
}

static void add_scan(GArray *samples, const cluster *own, const char *path, const loom_scan *scan) {
    g_autofree char *file = g_path_get_basename(path);
    for (guint i = 0; scan->ranks > 1 && scan->op && i < scan->points->len; i++) {
        const loom_scan_point *point = loom_scan_point_at(scan, i);
        const char *sizes = point->size < MIB ? "below 1 MiB" : "from 1 MiB on";
        g_autofree char *set =
            g_strconcat(own->folder, ": ", own == clusters ? scan->op : sizes, NULL);
        double algbw = (double)point->size / point->measured_time / 1e9;
        /* A log's bandwidths have two decimals, which is too few for small sizes. */
        const loom_scan_point *last = loom_scan_point_at(scan, scan->points->len - 1);
        double busbw =
            algbw * last->measured_busbw * last->measured_time * 1e9 / (double)last->size;
        char *label = g_strdup_printf("%s %s %" PRId64, file, scan->op, point->size);
        loom_samples_add(
            samples,
            (loom_measurement){.label = label,
                               .scenario = scenario_for(own, scan, point->size),
                               .set = set,
                               .is_fitted = is_fitted(own, label),
                               .left_out = loom_scan_is_outlier(scan, i)
                                               ? "an outlier: over twice as slow as the next size"
                                               : NULL,
                               .measured = busbw,
                               .metric = "step_time_s",
                               .numerator = busbw * point->measured_time});
    }
}

static bool gather_logs(GArray *samples, const char *data, GError **error) {
    for (const cluster *own = clusters; own < clusters + G_N_ELEMENTS(clusters); own++) {
        g_autofree char *part = g_build_filename("measured", "nccl-tests", own->folder, NULL);
        g_autoptr(GPtrArray) files = loom_data_files(data, part, "*.log", error);
        for (guint i = 0; files && !*error && i < files->len; i++) {
            g_autoptr(GPtrArray) scans = loom_read_nccl_log(files->pdata[i], NULL, error);
            for (guint j = 0; scans && j < scans->len; j++)
                add_scan(samples, own, files->pdata[i], scans->pdata[j]);
        }
        if (*error)
            return false;
    }
    return true;
}

/* Adds Azure's other logs again, as they come out after a calibration on one. */
static bool calibrate_azure(GArray *samples, const char *data, const loom_store *store,
                            const loom_launcher *launcher, GError **error) {
    const cluster *azure = &clusters[1];
    g_autofree char *scenario =
        g_strconcat(azure->servers, "topology = { servers = 4; delay = \"10m\"; };", NULL);
    g_autofree char *log =
        g_build_filename(data, "measured", "nccl-tests", azure->folder, AZURE_LOG, NULL);
    g_autofree char *preset = loom_calibrated_preset(
        scenario, (const char *const[]){"--log", log, "--op=all_reduce", NULL}, store, launcher,
        error);
    for (guint i = 0, count = samples->len; preset && i < count; i++) {
        loom_measurement own = *loom_sample_at(samples, i);
        if (!g_str_has_prefix(own.set, azure->folder) || g_str_has_prefix(own.label, AZURE_LOG))
            continue;
        own.label = g_strdup(own.label);
        own.scenario = g_strdup(own.scenario);
        own.preset = g_strdup(preset);
        own.set = strstr(own.scenario, "servers = 1;") ? "azure-a100, calibrated: in a host"
                                                       : "azure-a100, calibrated: across hosts";
        loom_samples_add(samples, own);
    }
    return preset != NULL;
}

const loom_measured_case loom_nccl_case = {
    "nccl",
    "Bus bandwidth in nccl-tests, on 2 to 128 GPUs",
    "logs of xxrjun/nccl-tests-cluster (H100) and NetX-lab/Echo (A100)",
    "Bus bandwidth (GB/s)",
    LOOM_MIDDLING,
    gather_logs,
    .calibrate = calibrate_azure,
    .targets = (const loom_target[]){{"h100*", LOOM_MEDIAN_ERROR, 0.1},
                                     {"h100*", LOOM_MEAN_ERROR, 0.15},
                                     {"*calibrated*", LOOM_MEAN_ERROR, 0.15},
                                     {"*below*", LOOM_MEDIAN_ERROR, 0.25},
                                     {"*", LOOM_MEAN_ERROR, 0}}};

/* The recorded times are from the earliest step's start to the last kernel's end, and the sum of
 * each collective's shortest copy. */
static bool gather_traces(GArray *samples, const char *data, GError **error) {
    static const struct {
        const char *folder;
        const char *preset;
        const char *set; /* the name that it is scored under */
        const char *metric;
        double seconds; /* as recorded */
    } traces[] = {
        {"dlrm_8xv100", "dgx1-v100", "DLRM's step", "step_time_s", 0.020723},
        {"megatron_tp8_8xa100", "dgx-a100", "Megatron's step", "step_time_s", 0.633672},
        {"megatron_tp8_8xa100", "dgx-a100", "Megatron's collectives", "transfer_s", 0.050099}};
    for (size_t i = 0; i < G_N_ELEMENTS(traces); i++) {
        g_autoptr(GPtrArray) found = loom_data_files(data, "kineto", traces[i].folder, error);
        if (!found)
            return false;
        g_autofree char *whole = g_canonicalize_filename(found->pdata[0], NULL);
        g_autoptr(loom_setting) path = loom_setting_new(LOOM_VALUE, "path", whole);
        g_autofree char *quoted = loom_write_value(path);
        loom_samples_add(samples,
                         (loom_measurement){.label = g_strdup(traces[i].folder),
                                            .set = traces[i].set,
                                            .measured = traces[i].seconds,
                                            .metric = traces[i].metric,
                                            .scenario = g_strdup_printf(
                                                "preset = \"%s\"; topology = { servers = 1; }; "
                                                "workload = { kind = \"kineto\"; path = %s; };",
                                                traces[i].preset, quoted)});
    }
    return true;
}

const loom_measured_case loom_kineto_case = {
    "kineto",
    "Profiler traces, replayed with their collectives simulated",
    "traces of facebookresearch/param (DLRM) and astra-sim (Megatron)",
    "Time (s)",
    LOOM_QUICK,
    gather_traces,
    .targets = (const loom_target[]){{"*collectives", LOOM_WORST_ERROR, 0.2},
                                     {"*", LOOM_WORST_ERROR, 0.1}}};
