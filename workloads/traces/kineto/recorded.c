/* Adds up how long a trace's collectives took where it was recorded. */
#include "workloads/traces/kineto/kineto.h"

/* By group, an array of the nanoseconds of its collectives. The rank that joins one last waits for
 * nobody, so the shortest copy of each is kept. */
static void keep_shortest(json_t *shortest, const loom_recording *own, loom_interval window,
                          bool is_first) {
    g_autoptr(json_t) counts = json_object();
    g_autoptr(GPtrArray) order = loom_recording_launches(own, window);
    for (guint i = 0; i < order->len; i++) {
        const loom_device_work *work = order->pdata[i];
        const loom_recorded_exchange *exchange =
            work->is_simulated && work->exchanges == 1
                ? &g_array_index(own->exchanges, loom_recorded_exchange, work->first_exchange)
                : NULL;
        if (!exchange || exchange->op >= LOOM_OP_SEND)
            continue;
        const char *group = exchange->group ? exchange->group : "";
        json_int_t place = json_integer_value(json_object_get(counts, group)),
                   time = work->time.end - work->time.start;
        json_object_set_new(counts, group, json_integer(place + 1));
        if (is_first && place == 0)
            json_object_set_new(shortest, group, json_array());
        json_t *times = json_object_get(shortest, group),
               *least = json_array_get(times, (size_t)place);
        if (is_first)
            json_array_append_new(times, json_integer(time));
        else if (least)
            json_integer_set(least, MIN(json_integer_value(least), time));
    }
}

loom_time loom_recorded_collectives(const GPtrArray *recordings, const loom_interval *windows) {
    g_autoptr(json_t) shortest = json_object();
    for (guint i = 0; i < recordings->len; i++)
        keep_shortest(shortest, recordings->pdata[i], windows[i], i == 0);
    double sum = 0;
    const char *group;
    json_t *times;
    json_object_foreach (shortest, group, times)
        for (size_t i = 0; i < json_array_size(times); i++)
            sum += (double)json_integer_value(json_array_get(times, i)) * LOOM_NS;
    return (loom_time)MIN(sum, LOOM_HORIZON);
}
