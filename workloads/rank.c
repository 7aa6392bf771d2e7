/* Runs one rank's task graph, step after step. A task starts as soon as all that it needs is done.
 */
#include "workloads/exchange.h"

#include <inttypes.h>

/* A task's token is its index. */
enum { TOKEN_FAILED = LOOM_MOST_TASKS };

typedef struct {
    uint32_t unmet;
    int64_t released_by; /* a task's id, or -1 */
    loom_time start;
    loom_exchange *exchange; /* while it runs */
} task_state;

/* Each task passes through at most once a step, so the queue need not wrap. */
typedef struct {
    uint32_t *tasks;
    uint32_t head, tail;
} task_queue;

typedef struct {
    loom_client client;
    loom_mailbox mailbox;
    const loom_task_graph *graph;
    task_state *states;
    task_queue ready, for_device; /* the latter's head is running */
    uint32_t unfinished;
    bool failed;

    loom_step_row row;
    loom_time accounted;
    int computing, communicating, in_collectives; /* tasks that are running */
} rank_client;

static loom_time now_of(const rank_client *self) {
    return loom_client_now(&self->client);
}

/* Adds the time since the last change to the step's totals, then counts a task in or out. */
static void account(rank_client *self, const loom_task *task, int change) {
    loom_time elapsed = now_of(self) - self->accounted;
    self->accounted = now_of(self);
    self->row.device_ps += self->computing ? elapsed : 0;
    self->row.exposed_comm_ps += self->communicating && !self->computing ? elapsed : 0;
    self->row.collective_ps += self->in_collectives ? elapsed : 0;
    self->computing += task->kind == LOOM_TASK_COMPUTE ? change : 0;
    self->communicating += task->kind == LOOM_TASK_COMMUNICATION ? change : 0;
    self->in_collectives += loom_task_is_collective(task) ? change : 0;
}

static bool queues_for_device(const loom_task *task) {
    return task->kind == LOOM_TASK_COMPUTE && task->stream == LOOM_NO_STREAM;
}

static void release(rank_client *self, uint32_t index, int64_t by) {
    self->states[index].released_by = by;
    if (queues_for_device(loom_task_at(self->graph, index))) {
        self->for_device.tasks[self->for_device.tail++] = index;
        if (self->for_device.tail - self->for_device.head > 1)
            return;
    }
    self->ready.tasks[self->ready.tail++] = index;
}

static void record(rank_client *self, const loom_task *task, const task_state *state) {
    loom_node *node = &self->client.host->node;
    loom_operation_row *row = loom_node_record(node, LOOM_TABLE_OPERATIONS);
    *row = (loom_operation_row){.job = self->row.job,
                                .rank = self->row.rank,
                                .step = self->row.step,
                                .node = node->id,
                                .id = task->id,
                                .released_by = state->released_by,
                                .last_peer = state->exchange ? state->exchange->last_peer : -1,
                                .bytes = (int64_t)task->bytes,
                                .start_ps = state->start,
                                .end_ps = node->now};
    loom_copy_text(row->name, sizeof row->name, task->name);
    loom_copy_text(row->kind, sizeof row->kind, loom_task_kind_name(task));
    if (!loom_task_is_collective(task))
        return;
    guint ranks = loom_program_group(self->mailbox.job->program, task->group)->ranks->len;
    self->row.collective_bytes += ranks > 1 ? row->bytes : 0;
    self->row.bus_bytes += (int64_t)((double)task->bytes * loom_op_bus_factor(task->op, ranks));
}

static void finish(rank_client *self, uint32_t index) {
    const loom_task_graph *graph = self->graph;
    const loom_task *task = loom_task_at(graph, index);
    account(self, task, -1);
    record(self, task, &self->states[index]);
    g_clear_pointer(&self->states[index].exchange, loom_exchange_free);
    self->unfinished--;
    if (queues_for_device(task) && ++self->for_device.head < self->for_device.tail) {
        uint32_t next = self->ready.tasks[self->ready.tail++] =
            self->for_device.tasks[self->for_device.head];
        self->states[next].released_by = task->id;
    }
    for (uint32_t i = graph->first_successor[index]; i < graph->first_successor[index + 1]; i++)
        if (--self->states[graph->successors[i]].unmet == 0)
            release(self, graph->successors[i], task->id);
}

static void start(rank_client *self, uint32_t index) {
    const loom_task *task = loom_task_at(self->graph, index);
    task_state *state = &self->states[index];
    account(self, task, +1);
    state->start = now_of(self);
    if (task->kind == LOOM_TASK_COMMUNICATION)
        state->exchange = loom_exchange_start(&self->mailbox, task, self->row.step);
    if (task->duration > 0)
        loom_client_wake_at(&self->client, now_of(self) + task->duration, index);
    else if (!state->exchange || loom_exchange_is_done(state->exchange))
        finish(self, index);
}

static void begin_step(rank_client *self, uint32_t step) {
    self->row = (loom_step_row){.job = self->client.job,
                                .rank = self->mailbox.rank,
                                .step = step,
                                .start_ps = now_of(self)};
    self->ready.head = self->ready.tail = self->for_device.head = self->for_device.tail = 0;
    self->unfinished = self->graph->tasks->len;
    for (uint32_t i = 0; i < self->graph->tasks->len; i++) {
        self->states[i].unmet = loom_task_at(self->graph, i)->needs;
        if (self->states[i].unmet == 0)
            release(self, i, -1);
    }
}

static void run(rank_client *self) {
    while (!self->failed && !self->client.finished) {
        if (self->ready.head < self->ready.tail) {
            start(self, self->ready.tasks[self->ready.head++]);
            continue;
        }
        if (self->unfinished > 0)
            return;
        self->row.end_ps = now_of(self);
        *(loom_step_row *)loom_node_record(&self->client.host->node, LOOM_TABLE_STEPS) = self->row;
        if (self->row.step + 1 < self->mailbox.job->steps)
            begin_step(self, self->row.step + 1);
        else
            self->client.finished = true;
    }
}

/* Word of a failure goes to rank 0, and from there to all. */
static void fail(rank_client *self, bool told) {
    const loom_job *job = self->mailbox.job;
    uint32_t to_tell = self->mailbox.rank == 0 ? job->ranks : !told;
    for (uint32_t rank = 0; !self->failed && rank < to_tell; rank++)
        loom_client_notify(&self->client, loom_job_host(job, rank), TOKEN_FAILED);
    self->failed = true;
}

static void woken(loom_client *client, uint32_t token) {
    rank_client *self = (rank_client *)client;
    if (token == TOKEN_FAILED)
        fail(self, true);
    else if (token == LOOM_TOKEN_START)
        begin_step(self, 0);
    else
        finish(self, token);
    run(self);
}

static void follow(rank_client *self, const loom_exchange *exchange) {
    if (!exchange || !loom_exchange_is_done(exchange))
        return;
    finish(self, (uint32_t)(exchange->task - loom_task_at(self->graph, 0)));
    run(self);
}

static void acknowledged(loom_client *client, const loom_message *message) {
    follow((rank_client *)client, loom_exchange_acknowledged(message));
}

static void received(loom_client *client, const loom_message *message) {
    rank_client *self = (rank_client *)client;
    follow(self, loom_exchange_received(&self->mailbox, message));
}

static void failed(loom_client *client, const loom_message *message G_GNUC_UNUSED) {
    fail((rank_client *)client, false);
}

static void explain(const loom_client *client, GPtrArray *lines) {
    const rank_client *self = (const rank_client *)client;
    for (uint32_t i = 0; !self->failed && i < self->graph->tasks->len; i++) {
        if (!self->states[i].exchange)
            continue;
        const loom_task *task = loom_task_at(self->graph, i);
        GString *line = g_string_new(NULL);
        g_string_printf(line, "job %s, rank %u, node %" PRId64 " (%s): ", self->mailbox.job->name,
                        self->mailbox.rank, task->id, loom_task_kind_name(task));
        loom_exchange_explain(self->states[i].exchange, line);
        g_ptr_array_add(lines, g_string_free(line, FALSE));
    }
}

static void destroy(loom_client *client) {
    rank_client *self = (rank_client *)client;
    for (uint32_t i = 0; i < self->graph->tasks->len; i++)
        g_clear_pointer(&self->states[i].exchange, loom_exchange_free);
    loom_mailbox_clear(&self->mailbox);
    g_free(self->states);
    g_free(self->ready.tasks);
    g_free(self->for_device.tasks);
    g_free(self);
}

loom_client *loom_rank_new(const loom_job *job, uint32_t rank) {
    static const loom_client_ops ops = {woken, acknowledged, failed, received, explain, destroy};
    const loom_task_graph *graph = loom_program_graph(job->program, rank);
    rank_client *self = g_new(rank_client, 1);
    *self = (rank_client){
        .client = {.ops = &ops, .job = job->index, .start = job->start},
        .graph = graph,
        .states = g_new0(task_state, graph->tasks->len),
        .ready.tasks = g_new(uint32_t, graph->tasks->len),
        .for_device.tasks = g_new(uint32_t, graph->tasks->len),
    };
    loom_mailbox_init(&self->mailbox, &self->client, job, rank);
    return &self->client;
}
