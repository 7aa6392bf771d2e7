/* Turns a sequence of compute, communication and waits into tasks and their dependencies. */
#include "workloads/tasks/task_writer.h"

#include <math.h>

loom_task_writer loom_task_writer_begin(void) {
    return (loom_task_writer){.graph = loom_task_graph_new(),
                              .activity = "compute",
                              .last = LOOM_NO_TASK,
                              .launched = LOOM_NO_TASK,
                              .awaited = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
}

static uint32_t append(loom_task_writer *self, loom_task task) {
    task.id = self->graph->tasks->len;
    uint32_t index = loom_task_graph_add(self->graph, task);
    for (guint i = 0; i < self->awaited->len; i++)
        loom_task_graph_require(self->graph, g_array_index(self->awaited, uint32_t, i), index);
    if (task.stream == 0) {
        self->last = index;
        g_array_set_size(self->awaited, 0);
    } else if (self->last != LOOM_NO_TASK) {
        loom_task_graph_require(self->graph, self->last, index);
    }
    return index;
}

static loom_time whole(double picoseconds) {
    return llround(fmin(picoseconds, LOOM_HORIZON));
}

static void flush(loom_task_writer *self) {
    if (self->launch.duration > 0)
        self->launched = append(self, self->launch);
    if (self->compute > 0)
        append(self, (loom_task){.name = self->activity,
                                 .duration = whole(self->compute),
                                 .fold = self->fold,
                                 .group = self->fold.meets ? self->group : 0});
    self->launch.duration = 0;
    self->compute = 0;
    self->fold = (loom_fold){0};
}

void loom_task_writer_end(loom_task_writer *self) {
    flush(self);
    g_array_unref(self->awaited);
    g_free(loom_task_graph_seal(self->graph));
}

void loom_task_writer_name(loom_task_writer *self, const char *activity) {
    flush(self);
    self->activity = activity;
}

uint32_t loom_task_writer_add(loom_task_writer *self, loom_task task) {
    flush(self);
    return append(self, task);
}

void loom_task_writer_await(loom_task_writer *self, uint32_t task) {
    if (task == LOOM_NO_TASK)
        return;
    flush(self);
    g_array_append_val(self->awaited, task);
}

/* An early rank stays ahead by as much as its compute outlasts the collective. */
void loom_task_writer_fold(loom_task_writer *self, uint32_t group, loom_time time, double beside) {
    loom_time slack = whole(beside) - time;
    self->compute += fmax((double)time, beside);
    self->fold.exchanges = MIN(self->fold.exchanges + MAX(-slack, 0), LOOM_HORIZON);
    self->fold.lead = CLAMP(slack, 0, self->fold.meets ? self->fold.lead : LOOM_HORIZON);
    self->fold.meets = true;
    self->group = group;
}

void loom_task_writer_launch(loom_task_writer *self, loom_task launch) {
    flush(self);
    self->launch = launch;
    self->launched = LOOM_NO_TASK;
}

void loom_task_writer_await_launch(loom_task_writer *self, loom_task stall, bool may_fold) {
    if (may_fold && self->launch.duration > 0) {
        loom_time idle = MAX(self->launch.duration - whole(self->compute), 0);
        self->launch.duration = 0;
        self->fold.lead += idle;
        self->fold.on_host = idle + stall.duration;
        self->compute += (double)self->fold.on_host;
        return;
    }
    if (self->launch.duration > 0)
        flush(self);
    loom_task_writer_await(self, self->launched);
    if (stall.duration > 0)
        loom_task_writer_add(self, stall);
}
