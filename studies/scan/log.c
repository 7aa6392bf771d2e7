/* Turns the tests that nccl-tests reports into scans, and picks those that can be simulated. */
#include "studies/scan/log.h"

#include "scenario/formats/file.h"
#include "scenario/formats/json_file.h"

#include <math.h>
#include <string.h>

#define OTHER_OP "another"

/* Older versions of nccl-tests do not name their collective, and only an all-reduce can be
 * recognised by its numbers. */
static void close_scan(loom_nccl_log *self) {
    loom_scan *scan = g_steal_pointer(&self->scan);
    double ranks = scan ? loom_scan_group_size(scan, 0) : 0;
    if (scan && !scan->op && self->reduces &&
        fabs(scan->bus_factor * ranks / 2 - (ranks - 1)) < 0.02 * ranks)
        scan->op = "all_reduce";
    if (scan && scan->points->len == 0)
        g_ptr_array_remove_index(self->scans, self->scans->len - 1);
    g_hash_table_remove_all(self->hosts);
    g_hash_table_remove_all(self->groups);
    self->reduces = false;
}

static loom_scan *open_scan(loom_nccl_log *self) {
    if (!self->scan) {
        g_ptr_array_add(self->scans, self->scan = loom_scan_new());
        self->scan->op = g_steal_pointer(&self->next_op);
    }
    return self->scan;
}

void loom_nccl_log_announce(loom_nccl_log *self, const char *program) {
    static const char *const ops[][2] = {{"all_reduce", "all_reduce"},
                                         {"all_gather", "all_gather"},
                                         {"reduce_scatter", "reduce_scatter"},
                                         {"alltoall_", "all_to_all"},
                                         {"broadcast", "broadcast"},
                                         {"sendrecv", "sendrecv"},
                                         {"reduce_perf", "reduce"},
                                         {"gather_perf", "gather"},
                                         {"scatter_perf", "scatter"}};
    g_autofree char *name = g_path_get_basename(program);
    close_scan(self);
    self->next_op = strstr(name, "_perf") ? OTHER_OP : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(ops); i++)
        if (g_str_has_prefix(name, ops[i][0]))
            self->next_op = ops[i][1];
}

void loom_nccl_log_warn(loom_nccl_log *self, const loom_setting *place, const char *text) {
    if (self->warnings)
        g_ptr_array_add(self->warnings, loom_setting_message(place, "%s", text));
}

bool loom_nccl_log_refuse_host_times(const loom_setting *place, GError **error) {
    return loom_refuse(
        error, place,
        "its times are the host's, not the collective's: expected a log without -C 1");
}

bool loom_nccl_log_begin_test(loom_nccl_log *self, const loom_setting *place, loom_nccl_flags flags,
                              GError **error) {
    close_scan(self);
    /* A graph is launched once for all of its collectives. */
    open_scan(self)->gpus_in_thread =
        flags.graph_launches > 0 ? 1 : CLAMP(flags.gpus_in_thread, 1, 128);
    return flags.aggregated <= 1 ||
           loom_refuse(error, place,
                       "its collectives were launched several at a time, which is not "
                       "simulated: expected a log without -m");
}

/* Each process may see only its own GPU, as device 0, so a host's GPUs go by the order of its
 * ranks. */
bool loom_nccl_log_add_rank(loom_nccl_log *self, const loom_setting *place, int64_t rank,
                            const char *host, const char *colour, const char *gpu, GError **error) {
    loom_scan *scan = open_scan(self);
    if (rank != scan->ranks)
        return loom_refuse(error, place, "expected the line of rank %d", (int)scan->ranks);
    const loom_scan_rank *before = g_hash_table_lookup(self->hosts, host);
    if (!g_hash_table_contains(self->groups, colour))
        g_hash_table_insert(self->groups, g_strdup(colour), GUINT_TO_POINTER(scan->groups++));
    loom_scan_rank own = {GPOINTER_TO_UINT(g_hash_table_lookup(self->groups, colour)),
                          before ? before->host : (uint32_t)scan->hosts++,
                          before ? before->gpu + 1 : 0};
    g_hash_table_insert(self->hosts, g_strdup(host), g_memdup2(&own, sizeof own));
    scan->ranks = g_array_append_val(scan->layout, own)->len;
    scan->names_groups = *colour;
    g_autofree char *capitals = g_ascii_strup(gpu, -1);
    const char *name = g_intern_string(g_strstrip(capitals));
    if (*name && !g_ptr_array_find(scan->gpu_names, name, NULL))
        g_ptr_array_add(scan->gpu_names, (char *)name);
    return true;
}

bool loom_nccl_log_add_row(loom_nccl_log *self, const loom_setting *place, loom_nccl_row row,
                           GError **error) {
    if (!(row.size >= 0 && row.size <= 0x1p44 && row.time_us >= 0 && row.algbw >= 0 &&
          row.busbw >= 0 && isfinite(row.time_us)))
        return loom_refuse(error, place,
                           "expected a size of at most 16 TiB, with its time, algbw and busbw");
    if (row.size < 1 || row.time_us == 0)
        return true;
    loom_scan *scan = open_scan(self);
    g_array_append_vals(
        scan->points, &(loom_scan_point){(int64_t)row.size, row.time_us / 1e6, row.busbw, NULL}, 1);
    if (row.algbw > scan->algbw) {
        scan->algbw = row.algbw;
        scan->bus_factor = row.busbw / row.algbw;
    }
    self->reduces = row.reduces;
    return scan->ranks > 0 ||
           loom_refuse(error, place,
                       "expected the \"# Rank\" lines before the rows, to tell the GPUs");
}

/* Older logs have no Group column, and show a split only in their numbers. */
static bool check_bus_factor(const loom_scan *scan, const char *path, GError **error) {
    static const char *const shared[] = {"all_gather", "reduce_scatter", "all_to_all",
                                         "gather",     "scatter",        NULL};
    double laps = g_str_equal(scan->op, "all_reduce") ? 2 : g_strv_contains(shared, scan->op);
    double expected = laps * (double)(scan->ranks - 1) / (double)scan->ranks;
    double rounding = 0.02 / scan->algbw; /* both bandwidths have two decimals */
    return scan->names_groups || laps == 0 || fabs(scan->bus_factor - expected) <= rounding ||
           loom_fail(error, LOOM_ERROR_INPUT,
                     "%s: its busbw is %.3f times its algbw, and %s on its %d ranks gives %.3f; if "
                     "they were split into groups, expected a log with a Group column",
                     path, scan->bus_factor, scan->op, (int)scan->ranks, expected);
}

GPtrArray *loom_read_nccl_log(const char *path, GPtrArray *warnings, GError **error) {
    g_autofree char *text = loom_read_text(path, error);
    if (!text)
        return NULL;
    g_autoptr(GPtrArray) scans = loom_scans_new();
    g_autoptr(GHashTable) hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    loom_nccl_log self = {scans, warnings, .hosts = hosts, .groups = groups};
    bool is_json = loom_is_json_text(text) && strstr(text, "\"results\"");
    if (!(is_json ? loom_nccl_log_read_json : loom_nccl_log_read_text)(&self, text, path, error))
        return NULL;
    close_scan(&self);
    if (scans->len > 0)
        return g_steal_pointer(&scans);
    (void)loom_fail(error, LOOM_ERROR_INPUT,
                    "%s: expected the output of nccl-tests, with its header and rows", path);
    return NULL;
}

GPtrArray *loom_scans_in_log(const char *path, const char *op, int64_t least, int64_t most,
                             GPtrArray *warnings, GError **error) {
    g_autoptr(GPtrArray) scans = loom_read_nccl_log(path, warnings, error);
    for (guint i = scans ? scans->len : 0; i-- > 0;) {
        loom_scan *scan = scans->pdata[i];
        scan->op = scan->op ? scan->op : g_intern_string(op);
        if (!scan->op) {
            (void)loom_fail(error, LOOM_ERROR_INPUT,
                            "%s does not name its collective: expected --op", path);
            return NULL;
        }
        if (!check_bus_factor(scan, path, error))
            return NULL;
        for (guint j = scan->points->len; j-- > 0;)
            if (loom_scan_point_at(scan, j)->size < least ||
                loom_scan_point_at(scan, j)->size > most)
                g_array_remove_index(scan->points, j);
        if (strcmp(scan->op, OTHER_OP) == 0)
            g_ptr_array_add(warnings, g_strdup_printf("%s: test %u is of a kind that is not "
                                                      "simulated, such as alltoallv or hypercube",
                                                      path, i + 1));
        if (scan->points->len == 0 || strcmp(scan->op, OTHER_OP) == 0 ||
            (op && strcmp(op, scan->op) != 0))
            g_ptr_array_remove_index(scans, i);
    }
    if (scans && scans->len == 0)
        (void)loom_fail(error, LOOM_ERROR_INPUT, "%s has no row of %s", path,
                        op ? "that collective and those sizes"
                           : "a simulated collective in the range of sizes");
    return *error ? NULL : g_steal_pointer(&scans);
}
