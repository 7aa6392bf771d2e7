/* The parts of the reader of PyTorch profiler traces. Times here are nanoseconds. */
#pragma once

#include "workloads/traces/trace.h"

typedef struct {
    int64_t start, end;
} loom_interval;

typedef enum { LOOM_CALL_OTHER, LOOM_CALL_STREAM_WAIT, LOOM_CALL_BLOCKING } loom_call_kind;

/* A call of CUDA's that launches, orders or waits for work. */
typedef struct {
    loom_interval time;
    loom_call_kind kind;
    int64_t correlation, thread;
} loom_cuda_call;

/* A kernel, a copy or a fill. */
typedef struct {
    loom_interval time;
    int64_t launched, thread; /* its own start, if its launch was not recorded */
    int64_t correlation;
    bool copies_to_host;
    const char *group; /* of a collective; NULL for all ranks */
    loom_task task;
} loom_device_work;

typedef struct {
    char *path;
    int64_t rank, world_size; /* or -1 */
    GArray *steps, *calls,
        *work; /* of loom_interval, loom_cuda_call and loom_device_work, in order */
    GStringChunk *names;
    json_t *groups;               /* from a name to its ranks */
    uint64_t unknown_collectives; /* whose kind or size was not recorded */
} loom_recording;

/* events.c */
loom_recording *loom_recording_read(const char *path, GError **error);
void loom_recording_free(loom_recording *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_recording, loom_recording_free)

/* collectives.c: turns an NCCL kernel into communication. `annotation` is the "nccl:" one around
 * its launch, or NULL. */
void loom_recording_describe_collective(loom_recording *self, loom_device_work *work,
                                        const json_t *kernel, const json_t *annotation);

/* dependencies.c: the work that was launched in the window, for a step that begins at `origin`. */
loom_task_graph *loom_recording_graph(const loom_recording *self, loom_interval window,
                                      int64_t origin, loom_trace_groups *groups, uint32_t rank);
