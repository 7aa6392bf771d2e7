/* A recording has times and no dependencies, so those are inferred:
 *
 * - The host is one timeline, which keeps its gaps, and work starts no sooner than its launch.
 * - Where the host was blocked until some work ended, it waits for that work instead.
 * - Work that was launched after a cudaStreamWaitEvent, or that stood idle until another stream's
 *   work ended, needs the other streams' last work that was launched and over before it. */
#include "workloads/kineto/kineto.h"

#define HOST_STREAM (-1)
#define NONE UINT32_MAX
enum { HANDOVER_NS = 20000, MOST_LOOKED_BACK = 4096 };

typedef struct {
    const loom_device_work *work;
    uint32_t task;
} issued;

typedef struct {
    loom_task_graph *graph;
    GHashTable *streams; /* from its id to its place in the next */
    GPtrArray *issued;   /* an array for each stream */
    int64_t host_time;   /* up to which the host's timeline is written */
    uint32_t host_task;
    bool has_stream_wait;
} tracker;

static void add_host_task(tracker *self, const char *name, int64_t nanoseconds) {
    self->host_task = loom_task_graph_add(
        self->graph, (loom_task){.id = -2 - (int64_t)self->graph->tasks->len,
                                 .name = name,
                                 .kind = nanoseconds ? LOOM_TASK_HOST : LOOM_TASK_MARKER,
                                 .stream = HOST_STREAM,
                                 .duration = MIN(nanoseconds, LOOM_HORIZON / LOOM_NS) * LOOM_NS});
}

static void run_host_until(tracker *self, int64_t time) {
    if (time > self->host_time)
        add_host_task(self, "host", time - self->host_time);
    self->host_time = MAX(self->host_time, time);
}

static const issued *last_over_by(const GArray *stream, int64_t time) {
    for (guint i = stream->len; i-- > 0 && stream->len - i <= MOST_LOOKED_BACK;)
        if (g_array_index(stream, issued, i).work->time.end <= time)
            return &g_array_index(stream, issued, i);
    return NULL;
}

static void block_host(tracker *self, loom_interval call) {
    run_host_until(self, call.start);
    add_host_task(self, "synchronise", 0);
    for (guint i = 0; i < self->issued->len; i++) {
        const issued *last = last_over_by(self->issued->pdata[i], call.end);
        if (!last)
            continue;
        loom_task_graph_require(self->graph, last->task, self->host_task);
        self->host_time = MAX(self->host_time, last->work->time.end);
    }
}

static GArray *stream_of(tracker *self, const loom_device_work *work) {
    GArray *stream = g_hash_table_lookup(self->streams, &work->task.stream);
    if (!stream) {
        g_ptr_array_add(self->issued, stream = g_array_new(FALSE, FALSE, sizeof(issued)));
        g_hash_table_insert(self->streams, (void *)&work->task.stream, stream);
    }
    return stream;
}

static void launch(tracker *self, const loom_device_work *work, uint32_t group) {
    GArray *own = stream_of(self, work);
    int64_t ready =
        own->len ? MAX(work->launched, g_array_index(own, issued, own->len - 1).work->time.end)
                 : work->launched;
    run_host_until(self, work->launched);
    uint32_t task = loom_task_graph_add(self->graph, work->task);
    loom_task_at(self->graph, task)->group = group;
    if (self->host_task != NONE)
        loom_task_graph_require(self->graph, self->host_task, task);
    for (guint i = 0; i < self->issued->len; i++) {
        const issued *last = self->issued->pdata[i] == own
                                 ? NULL
                                 : last_over_by(self->issued->pdata[i], work->time.start);
        bool is_handover = last && last->work->time.end > ready + HANDOVER_NS &&
                           work->time.start - last->work->time.end < HANDOVER_NS;
        if (last && (self->has_stream_wait || is_handover))
            loom_task_graph_require(self->graph, last->task, task);
    }
    g_array_append_vals(own, &(issued){work, task}, 1);
    self->has_stream_wait = false;
}

static int by_launch(const void *a, const void *b) {
    int64_t first = (*(const loom_device_work *const *)a)->launched,
            second = (*(const loom_device_work *const *)b)->launched;
    return (first > second) - (first < second);
}

static bool holds(loom_interval window, int64_t time) {
    return time >= window.start && time < window.end;
}

/* A copy to pageable memory blocks too, which shows in its ending within the call. */
static void follow_call(tracker *self, const loom_cuda_call *call, const loom_device_work *last) {
    bool awaits_copy = last && last->correlation == call->correlation && last->copies_to_host &&
                       last->time.end <= call->time.end;
    self->has_stream_wait |= call->kind == LOOM_CALL_STREAM_WAIT;
    if (call->kind == LOOM_CALL_BLOCKING || awaits_copy)
        block_host(self, call->time);
}

loom_task_graph *loom_recording_graph(const loom_recording *self, loom_interval window,
                                      int64_t origin, loom_trace_groups *groups, uint32_t rank) {
    g_autoptr(GHashTable) streams = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GPtrArray) by_stream = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    tracker state = {loom_task_graph_new(), streams, by_stream, origin, NONE, false};
    for (guint i = 0; i < self->work->len; i++)
        if (holds(window, g_array_index(self->work, loom_device_work, i).launched))
            g_ptr_array_add(order, &g_array_index(self->work, loom_device_work, i));
    g_ptr_array_sort(order, by_launch);
    const loom_device_work *last = NULL;
    for (guint next = 0, i = 0; next < order->len;) {
        const loom_cuda_call *call =
            i < self->calls->len ? &g_array_index(self->calls, loom_cuda_call, i) : NULL;
        const loom_device_work *work = order->pdata[next];
        if (call && call->time.start < work->launched) {
            if (holds(window, call->time.start))
                follow_call(&state, call, last);
            i++;
            continue;
        }
        bool has_group = work->group && loom_task_is_collective(&work->task);
        launch(&state, work, has_group ? loom_trace_groups_use(groups, work->group, rank) : 0);
        last = work;
        next++;
    }

    g_free(loom_task_graph_seal(state.graph));
    return state.graph;
}
