/* Keeps track of which GPUs are taken, and launches each job when its turn comes. */
#include "workloads/job/scheduler.h"

#include "workloads/job/placement.h"
#include "workloads/tasks/program.h"

static void hold(const loom_scheduler *self, const loom_job *job, bool taken) {
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++)
        self->taken[job->state.places[rank]] = taken;
}

static void launch(loom_scheduler *self, loom_job *job, const loom_record_sink *sink) {
    loom_job_launch(job, self->place, self->context);
    g_ptr_array_add(self->running, job);
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++) {
        loom_endpoint own = loom_job_endpoint(job, rank);
        sink->take(sink->context, LOOM_TABLE_PLACES,
                   &(loom_place_row){job->index, rank, own.server, own.gpu, job->state.start,
                                     job->plan.program
                                         ? loom_program_graph(job->plan.program, rank)->memory_bytes
                                         : 0});
    }
}

static int by_arrival(const void *a, const void *b) {
    loom_time first = (*(const loom_job *const *)a)->state.start,
              second = (*(const loom_job *const *)b)->state.start;
    return (first > second) - (first < second);
}

void loom_scheduler_start(loom_scheduler *self, const loom_record_sink *sink) {
    const loom_graph *graph = ((const loom_job *)self->jobs->pdata[0])->graph;
    self->queue = g_ptr_array_new();
    self->running = g_ptr_array_new();
    self->taken = g_new0(bool, graph->host_count *(size_t)graph->machine.gpus);
    for (guint i = 0; i < self->jobs->len; i++) {
        loom_job *job = self->jobs->pdata[i];
        if (!job->state.must_queue)
            launch(self, job, sink);
        else
            g_ptr_array_add(self->queue, job);
    }
    g_ptr_array_sort(self->queue, by_arrival);
    loom_scheduler_look(self, 0, sink);
}

static bool has_ended(const loom_job *job) {
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++)
        if (job->state.clients[rank] && !job->state.clients[rank]->finished)
            return false;
    return true;
}

/* Jobs with a fixed placement may share GPUs, and hold theirs from the beginning. */
static bool take_stock(loom_scheduler *self) {
    guint before = self->running->len;
    for (guint i = before; i-- > 0;)
        if (has_ended(self->running->pdata[i]))
            hold(self, g_ptr_array_steal_index(self->running, i), false);
    if (self->running->len == before && self->is_blocked)
        return false;
    for (guint i = 0; i < self->running->len; i++)
        hold(self, self->running->pdata[i], true);
    return true;
}

void loom_scheduler_look(loom_scheduler *self, loom_time now, const loom_record_sink *sink) {
    self->due = now + self->interval;
    if (!take_stock(self))
        return;
    self->is_blocked = false;
    while (self->queue->len > 0) {
        loom_job *job = self->queue->pdata[0];
        if (job->state.start > now) {
            self->due = job->state.start;
            return;
        }
        self->is_blocked = !loom_job_allocate(job, self->taken, job->plan.ranks);
        /* In a fabric of parts, the free GPUs may not reach each other. An idle fabric has those
         * on which the job was checked. */
        if (!self->is_blocked && !loom_job_has_paths(job))
            self->is_blocked =
                self->running->len > 0 || !loom_job_allocate(job, NULL, job->plan.room);
        if (self->is_blocked)
            return;
        job->state.start = now;
        hold(self, job, true);
        launch(self, g_ptr_array_steal_index(self->queue, 0), sink);
    }
    self->due = LOOM_NEVER;
}

void loom_scheduler_clear(loom_scheduler *self) {
    g_clear_pointer(&self->queue, g_ptr_array_unref);
    g_clear_pointer(&self->running, g_ptr_array_unref);
    g_free(self->taken);
}
