/* Reads the JSON that nccl-tests writes with -J. */
#include "studies/scan/log.h"

#include "analysis/json.h"
#include "scenario/formats/json_file.h"

static int64_t count_at(const json_t *object, const char *key) {
    return (int64_t)CLAMP(json_number_value(json_object_get(object, key)), -1, G_MAXINT32);
}

/* It lists only the first GPU of each process. */
static bool read_devices(loom_nccl_log *self, const loom_setting *place, const json_t *config,
                         GError **error) {
    enum { MOST_IN_PROCESS = 128 };
    const json_t *devices = json_object_get(config, "devices");
    double in_process =
        (double)MAX(count_at(config, "nthreads"), 1) * (double)MAX(count_at(config, "ngpus"), 1);
    if (json_array_size(devices) == 0 || in_process > MOST_IN_PROCESS)
        return loom_refuse(error, place,
                           "expected the JSON of nccl-tests, whose config lists its devices, with "
                           "at most %d in a process",
                           MOST_IN_PROCESS);
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        g_autofree char *colour = g_strdup_printf("%" G_GINT64_FORMAT, count_at(device, "group"));
        int64_t first = count_at(device, "rank");
        for (int gpu = 0; gpu < (int)in_process; gpu++)
            if (!loom_nccl_log_add_rank(self, place, first + gpu,
                                        loom_json_text_at(device, "hostname"), colour,
                                        loom_json_text_at(device, "device_info"), error))
                return false;
    }
    return true;
}

static bool read_result(loom_nccl_log *self, const loom_setting *place, const json_t *result,
                        GError **error) {
    const json_t *own = json_object_get(result, "out_of_place");
    if (!json_is_object(own)) {
        loom_nccl_log_warn(self, place, "a result with no time out of place is left out");
        return true;
    }
    if (json_object_get(own, "cpu_time"))
        return loom_nccl_log_refuse_host_times(place, error);
    const loom_nccl_row row = {loom_json_number_at(result, "size"),
                               loom_json_number_at(own, "time"), loom_json_number_at(own, "alg_bw"),
                               loom_json_number_at(own, "bus_bw"),
                               !g_str_equal(loom_json_text_at(result, "redop"), "none")};
    return loom_nccl_log_add_row(self, place, row, error);
}

bool loom_nccl_log_read_json(loom_nccl_log *self, const char *text, const char *path,
                             GError **error) {
    g_autoptr(json_t) all = loom_parse_json(text, path, error);
    if (!all)
        return false;
    const loom_setting place = {.source = g_intern_string(path)};
    const json_t *config = json_object_get(all, "config"),
                 *results = json_object_get(all, "results");
    const char *program = json_string_value(json_array_get(json_object_get(all, "args"), 0));
    loom_nccl_log_announce(self, program ? program : "");
    const loom_nccl_flags flags = {count_at(config, "ngpus"),
                                   count_at(config, "aggregated_iterations"),
                                   count_at(config, "graph")};
    if (!loom_nccl_log_begin_test(self, &place, flags, error) ||
        !read_devices(self, &place, config, error))
        return false;
    if (g_str_equal(loom_json_text_at(config, "blocking_collectives"), "true"))
        loom_nccl_log_warn(self, &place, LOOM_NCCL_BLOCKING);
    for (size_t i = 0; i < json_array_size(results); i++)
        if (!read_result(self, &place, json_array_get(results, i), error))
            return false;
    return true;
}
