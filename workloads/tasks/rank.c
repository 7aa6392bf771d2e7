/* Runs one rank's task graph, step after step, as a client of its host. rank.h has the terms. */
#include "workloads/tasks/rank.h"

#include "workloads/tasks/accounting.h"
#include "workloads/tasks/reach.h"
#include "workloads/tasks/reuse.h"

#include <assert.h>
#include <math.h>

/* The token of a task's timer is the task's index. This one is no task's. */
enum { TOKEN_FAILED = LOOM_MOST_TASKS };

static void push(loom_task_queue *queue, struct loom_release task) {
    if (queue->head == queue->tail)
        queue->head = queue->tail = 0;
    if (queue->tail == queue->capacity) {
        queue->capacity = MAX(4, 2 * queue->capacity);
        queue->tasks = g_renew(struct loom_release, queue->tasks, queue->capacity);
    }
    queue->tasks[queue->tail++] = task;
}

static bool queues_for_device(const loom_task *task) {
    return task->kind == LOOM_TASK_COMPUTE && task->stream == LOOM_NO_STREAM;
}

static void release(loom_rank *self, uint32_t index, int64_t by) {
    if (queues_for_device(loom_task_at(self->graph, index))) {
        loom_task_queue *queue = &self->for_device[loom_task_at(self->graph, index)->processor];
        push(queue, (struct loom_release){index, by});
        if (queue->tail - queue->head > 1)
            return;
    }
    push(&self->ready, (struct loom_release){index, by});
}

static void finish(loom_activity *activity) {
    loom_rank *self = activity->rank;
    const loom_task_graph *graph = self->graph;
    const loom_task *task = activity->task;
    uint32_t index = activity->index;
    loom_account_task(self, task, -1);
    loom_record_activity(activity);
    loom_path_clear(&activity->path);
    activity->task = NULL;
    g_ptr_array_add(self->spare, activity);
    assert(self->unfinished > 0);
    self->unfinished--;
    loom_task_queue *queue = &self->for_device[task->processor];
    if (queues_for_device(task) && ++queue->head < queue->tail)
        push(&self->ready, (struct loom_release){queue->tasks[queue->head].index, task->id});
    for (uint32_t i = graph->first_successor[index]; i < graph->first_successor[index + 1]; i++)
        if (--self->unmet[graph->successors[i]] == 0)
            release(self, graph->successors[i], task->id);
}

static loom_time duration_of(loom_rank *self, const loom_task *task) {
    if (task->kind != LOOM_TASK_COMPUTE)
        return task->duration;
    double factor = self->slowdown * loom_client_slowdown(&self->client) *
                    loom_job_jitter(self->job, &self->random);
    loom_time duration =
        factor == 1 ? task->duration : llround(MIN(factor * (double)task->duration, LOOM_HORIZON));
    self->row.work_ps += task->duration;
    self->row.worked_ps += duration;
    return duration;
}

/* The last of the group to start a task with folded collectives says when it ends for each. */
static void meet(loom_activity *own) {
    const loom_job *job = own->rank->job;
    const loom_task *task = own->task;
    own->rank->meeting = own;
    own->group = loom_task_group(job->plan.program, own->rank->number, task);
    const GArray *ranks = loom_activity_group(own)->ranks;
    loom_rank *first = (loom_rank *)job->state.clients[g_array_index(ranks, uint32_t, 0)];
    if (++first->met < ranks->len)
        return;
    first->met = 0;
    for (guint i = 0; i < ranks->len; i++) {
        loom_rank *rank = (loom_rank *)job->state.clients[g_array_index(ranks, uint32_t, i)];
        loom_activity *each = rank->meeting;
        assert(rank->client.host == own->rank->client.host && each->task == task);
        loom_time start = MAX(each->start, own->start - task->fold.lead);
        if (start > each->start)
            loom_path_begin(&each->path, &own->path.first.breakdown, own->start);
        loom_client_wake_at(&rank->client, start + duration_of(rank, task), each->index);
    }
}

static void start(loom_rank *self, struct loom_release own) {
    const loom_task *task = loom_task_at(self->graph, own.index);
    loom_activity *activity = self->spare->len ? self->spare->pdata[--self->spare->len] : NULL;
    if (!activity) {
        activity = g_new0(loom_activity, 1);
        activity->slot = self->activities->len;
        activity->rank = self;
        g_ptr_array_add(self->activities, activity);
    }
    activity->task = task;
    activity->index = own.index;
    activity->released_by = own.by;
    activity->last_peer = -1;
    activity->start = loom_rank_now(self);
    activity->work = NULL;
    loom_path_begin(&activity->path, &self->path_breakdown, activity->start);
    assert(self->unmet[own.index] == 0);
    self->unmet[own.index] = activity->slot;
    loom_account_task(self, task, +1);
    activity->device_time = self->device_time;
    if (task->kind == LOOM_TASK_COMMUNICATION) {
        if (loom_activity_communicate(activity))
            finish(activity);
    } else if (task->fold.meets) {
        meet(activity);
    } else if (task->duration > 0) {
        loom_client_wake_at(&self->client, loom_rank_now(self) + duration_of(self, task),
                            own.index);
    } else {
        finish(activity);
    }
}

static void begin_step(loom_rank *self, uint32_t step) {
    self->row = (loom_step_row){.job = self->client.job,
                                .rank = self->number,
                                .step = step,
                                .start_ps = loom_rank_now(self)};
    assert(self->spare->len == self->activities->len);
    self->unfinished = self->graph->tasks->len;
    for (uint32_t i = 0; i < self->graph->tasks->len; i++) {
        self->unmet[i] = loom_task_at(self->graph, i)->needs;
        if (self->unmet[i] == 0)
            release(self, i, -1);
    }
}

/* Starts all that is ready, and goes on to the next step when nothing is left. */
static void run(loom_rank *self) {
    loom_node *node = &self->client.host->node;
    while (!self->failed && !self->client.finished) {
        if (self->ready.head < self->ready.tail) {
            start(self, self->ready.tasks[self->ready.head++]);
            continue;
        }
        if (self->unfinished > 0)
            return;
        self->row.end_ps = loom_rank_now(self);
        *(loom_step_row *)loom_node_record(node, LOOM_TABLE_STEPS) = self->row;
        if (self->row.step + 1 < self->job->settings.steps) {
            begin_step(self, self->row.step + 1);
            continue;
        }
        self->client.finished = true;
        *(loom_path_row *)loom_node_record(node, LOOM_TABLE_PATHS) =
            (loom_path_row){self->row.job,      self->number,        node->now,
                            self->working_time, self->transfer_time, self->path_breakdown};
    }
}

void loom_rank_finish(loom_activity *activity, const loom_path_tracker *path, loom_time ideal,
                      loom_time paused) {
    loom_rank *self = activity->rank;
    loom_time least = activity->round ? loom_reuse_note_end(activity, path, ideal, paused) : 0;
    if (G_UNLIKELY(least > loom_rank_now(self))) {
        loom_path_merge(&activity->path, path->snapshot);
        activity->library = &loom_held_library;
        activity->work = NULL;
        activity->ideal = ideal;
        loom_client_wake_at(&self->client, least, activity->index);
        return;
    }
    loom_account_communication(activity, path, ideal, paused);
    if (loom_activity_run_phases(activity))
        finish(activity);
    run(self);
}

/* Word of a failure goes to rank 0, and from there to all. */
static void fail(loom_rank *self, bool told) {
    uint32_t to_tell = self->number == 0 ? self->job->plan.ranks : !told;
    for (uint32_t rank = 0; !self->failed && rank < to_tell; rank++)
        loom_client_notify(&self->client, loom_job_endpoint(self->job, rank), TOKEN_FAILED);
    self->failed = true;
}

static void woken(loom_client *client, uint32_t token) {
    loom_rank *self = (loom_rank *)client;
    if (token == TOKEN_FAILED) {
        fail(self, true);
    } else if (token == LOOM_TOKEN_START) {
        self->unmet = g_new(uint32_t, self->graph->tasks->len);
        begin_step(self, 0);
    } else {
        loom_activity *activity = self->activities->pdata[self->unmet[token]];
        if (G_UNLIKELY(activity->task->kind == LOOM_TASK_COMMUNICATION))
            loom_account_communication(activity, &activity->path, activity->ideal, 0);
        else
            (activity->task->kind == LOOM_TASK_TRANSFER ? loom_account_transfer
                                                        : loom_account_timed)(activity);
        finish(activity);
    }
    run(self);
}

static void acknowledged(loom_client *client, const loom_message *message) {
    if (!message->cookie) /* it was only a load */
        return;
    loom_rank *self = (loom_rank *)client;
    (message->offload ? &loom_offload_library : self->library)->acknowledged(self, message);
}

static void received(loom_client *client, const loom_message *message) {
    ((loom_rank *)client)->library->received((loom_rank *)client, message);
}

static void failed(loom_client *client, const loom_message *message G_GNUC_UNUSED) {
    fail((loom_rank *)client, false);
}

static int by_task(const void *a, const void *b) {
    uint32_t first = (*(const loom_activity *const *)a)->index,
             second = (*(const loom_activity *const *)b)->index;
    return (first > second) - (first < second);
}

static void explain(const loom_client *client, GPtrArray *lines) {
    const loom_rank *self = (const loom_rank *)client;
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_ptr_array_extend(all, self->activities, NULL, NULL);
    g_ptr_array_sort(all, by_task);
    for (guint i = 0; !self->failed && i < all->len; i++) {
        const loom_activity *activity = all->pdata[i];
        if (activity->task && activity->task->kind == LOOM_TASK_COMMUNICATION)
            g_ptr_array_add(lines, loom_activity_explain(activity));
    }
}

static void destroy(loom_client *client) {
    loom_rank *self = (loom_rank *)client;
    for (guint i = 0; i < self->activities->len; i++) {
        loom_activity *activity = self->activities->pdata[i];
        if (activity->task && activity->work)
            activity->library->abandon(activity);
        loom_path_clear(&activity->path);
    }
    if (self->library->clear)
        self->library->clear(self);
    g_ptr_array_unref(self->activities);
    g_ptr_array_unref(self->spare);
    g_hash_table_unref(self->match_table);
    g_hash_table_unref(self->postings);
    g_free(self->unmet);
    g_free(self->ready.tasks);
    for (uint32_t i = 0; i < self->graph->processors; i++)
        g_free(self->for_device[i].tasks);
    g_free(self->for_device);
    g_free(self);
}

static loom_client *make(const loom_job *job, uint32_t rank) {
    static const loom_client_ops ops = {woken, acknowledged, failed, received, explain, destroy};
    loom_rank *self = g_new(loom_rank, 1);
    *self = (loom_rank){
        .client = loom_job_client(job, rank, &ops),
        .job = job,
        .number = rank,
        .library = loom_library_for(job->plan.program),
        .match_table = loom_match_table_new(),
        .postings = loom_match_table_new(),
        .graph = loom_program_graph(job->plan.program, rank),
        .for_device =
            g_new0(loom_task_queue, loom_program_graph(job->plan.program, rank)->processors),
        .activities = g_ptr_array_new_with_free_func(g_free),
        .spare = g_ptr_array_new(),
        .slowdown = loom_job_slowdown(job, rank),
        .random = loom_job_compute_random(job, rank),
    };
    return &self->client;
}

static double progress(const loom_client *client) {
    const loom_rank *self = (const loom_rank *)client;
    double left = self->unmet ? (double)self->unfinished / MAX(self->graph->tasks->len, 1) : 1;
    return (self->row.step + 1 - left) / (double)self->job->settings.steps;
}

const loom_driver loom_rank_driver = {make, progress, loom_program_check_paths};
