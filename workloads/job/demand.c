/* Estimates the bytes that jobs will send round rings and between pairs of hosts, from their
 * plans alone. */
#include "workloads/job/demand.h"

#include "workloads/collectives/msccl/msccl.h"
#include "workloads/job/flow_list.h"
#include "workloads/llm/serving/service.h"

#include <string.h>

typedef struct {
    double round_ring; /* bytes from each rank to the next, in a step */
    double to_each;    /* bytes from each rank to each other, in a step */
} group_load;

static void add_pair(loom_traffic_demand *self, const loom_job *job, uint32_t from, uint32_t to,
                     double bytes) {
    uint32_t a = loom_job_host(job, from), b = loom_job_host(job, to);
    if (a != b)
        self->pairs[(size_t)a * job->graph->host_count + b] += bytes * (double)job->settings.steps;
}

/* Groups that go round the same hosts share a ring. */
static void add_ring(loom_traffic_demand *self, const loom_job *job, const GArray *ranks,
                     double bytes) {
    g_autoptr(GArray) hosts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < ranks->len; i++) {
        uint32_t host = loom_job_host(job, g_array_index(ranks, uint32_t, i));
        if (g_hash_table_add(seen, GUINT_TO_POINTER(host)))
            g_array_append_val(hosts, host);
    }
    for (guint i = 0; i < self->rings->len; i++) {
        loom_ring_demand *own = &g_array_index(self->rings, loom_ring_demand, i);
        if (own->hosts->len == hosts->len &&
            memcmp(own->hosts->data, hosts->data, hosts->len * sizeof(uint32_t)) == 0) {
            own->bytes += bytes;
            return;
        }
    }
    if (hosts->len > 1)
        g_array_append_vals(self->rings, &(loom_ring_demand){g_steal_pointer(&hosts), bytes}, 1);
}

/* What the rank sends under an algorithm that the user chose. Returns false for the usual ones. */
static bool add_schedule(loom_traffic_demand *self, const loom_job *job,
                         const loom_rank_group *group, uint32_t rank, const loom_task *task) {
    const loom_schedule *schedule = loom_task_is_collective(task) && group->ranks->len > 1
                                        ? loom_program_schedule(job->plan.program, task->op)
                                        : NULL;
    if (schedule != &loom_double_tree && schedule != &loom_halving_doubling)
        return false;
    const loom_schedule_input plan = {.op = task->op,
                                      .ranks = group->ranks->len,
                                      .self = (uint32_t)loom_rank_group_place(group, rank),
                                      .bytes = task->bytes,
                                      .slice = MAX(task->bytes, 1)};
    for (uint64_t i = 0; i < schedule->shape(&plan).steps * schedule->lanes; i++) {
        loom_step step =
            schedule->step(&plan, (uint32_t)(i % schedule->lanes), i / schedule->lanes);
        for (uint32_t j = 0; j < step.sends; j++)
            add_pair(self, job, rank, g_array_index(group->ranks, uint32_t, step.to[j]),
                     (double)MAX(step.bytes, 1));
    }
    return true;
}

static void add_msccl(loom_traffic_demand *self, const loom_job *job, const loom_rank_group *group,
                      const loom_msccl *schedule, uint64_t bytes) {
    const uint32_t *members = (const uint32_t *)group->ranks->data;
    for (guint i = 0; i < schedule->blocks->len; i++) {
        const loom_msccl_block *block = loom_msccl_block_at(schedule, i);
        if (block->sink != LOOM_MSCCL_NONE)
            add_pair(self, job, members[block->gpu], members[block->sink],
                     (double)loom_msccl_bytes(schedule, bytes, block->sent_chunks));
    }
}

/* An all-to-all whose pairs differ, or a gather or scatter, which has only the root's. */
static void add_uneven(loom_traffic_demand *self, const loom_job *job, const loom_rank_group *group,
                       uint32_t rank, const loom_task *task) {
    const loom_schedule_input plan = {.op = task->op,
                                      .ranks = group->ranks->len,
                                      .self = (uint32_t)loom_rank_group_place(group, rank),
                                      .bytes = task->bytes,
                                      .skew = task->skew,
                                      .traffic = task->traffic,
                                      .channels = 1};
    for (uint64_t i = 0; i < loom_direct.shape(&plan).steps; i++) {
        loom_step step = loom_step_in_traffic(&plan, loom_direct.step(&plan, 0, i));
        if (step.sends || task->traffic)
            add_pair(self, job, rank, g_array_index(group->ranks, uint32_t, step.to[0]),
                     (double)MAX(step.bytes, 1));
    }
}

static bool is_uneven(const loom_task *task) {
    return task->op == LOOM_OP_GATHER || task->op == LOOM_OP_SCATTER ||
           (task->op == LOOM_OP_ALL_TO_ALL && (task->traffic || task->skew.factor > 1));
}

/* An empty message needs a path too, so each counts as a byte at least. */
static void add_task(loom_traffic_demand *self, const loom_job *job, uint32_t rank,
                     const loom_task *task, group_load *loads) {
    uint32_t index = loom_task_group(job->plan.program, rank, task);
    const loom_rank_group *group = loom_program_group(job->plan.program, index);
    const uint32_t *members = (const uint32_t *)group->ranks->data, count = group->ranks->len;
    double bytes = (double)MAX(task->bytes, 1);
    const loom_msccl *schedule = loom_msccl_for(job->plan.program, count, task);
    if (schedule && rank == members[0])
        add_msccl(self, job, group, schedule, task->bytes);
    if (schedule)
        return;
    if (task->op == LOOM_OP_SEND)
        add_pair(self, job, rank, members[task->peer], bytes);
    else if (task->op == LOOM_OP_GET)
        loads[index].to_each += bytes / count / count;
    else if (is_uneven(task) && count > 1)
        add_uneven(self, job, group, rank, task);
    else if (task->op == LOOM_OP_RECV || add_schedule(self, job, group, rank, task) ||
             rank != members[0])
        return;
    else if (task->op != LOOM_OP_SEND_RECV && loom_op_goes_in_pairs(task->op))
        loads[index].to_each += bytes / count;
    else
        loads[index].round_ring += bytes * loom_op_bus_factor(task->op, count);
}

static void add_program(loom_traffic_demand *self, const loom_job *job) {
    const loom_program *program = job->plan.program;
    g_autofree group_load *loads = g_new0(group_load, program->groups->len);
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++) {
        const loom_task_graph *graph = loom_program_graph(program, rank);
        for (uint32_t i = 0; i < graph->tasks->len; i++)
            if (loom_task_at(graph, i)->kind == LOOM_TASK_COMMUNICATION)
                add_task(self, job, rank, loom_task_at(graph, i), loads);
    }
    for (guint i = 0; i < program->groups->len; i++) {
        const GArray *ranks = loom_program_group(program, i)->ranks;
        if (loads[i].round_ring > 0)
            add_ring(self, job, ranks, loads[i].round_ring * (double)job->settings.steps);
        for (size_t pair = 0; loads[i].to_each > 0 && pair < (size_t)ranks->len * ranks->len;
             pair++)
            add_pair(self, job, g_array_index(ranks, uint32_t, pair / ranks->len),
                     g_array_index(ranks, uint32_t, pair % ranks->len), loads[i].to_each);
    }
}

/* Its replicas follow no graph, and only the caches leave their hosts. */
static void add_service(loom_traffic_demand *self, const loom_job *job) {
    const loom_service *service = job->plan.driver_data;
    for (uint32_t i = 0; service->llm.prefill_replicas && i < service->llm.requests; i++) {
        loom_cache_transfer cache = loom_service_transfer(service, i);
        add_pair(self, job, cache.from, cache.to, (double)cache.bytes * (double)service->llm.tp);
    }
}

static void clear_ring(void *ring) {
    g_array_unref(((loom_ring_demand *)ring)->hosts);
}

static int largest_first(const void *left, const void *right) {
    const loom_ring_demand *a = left, *b = right;
    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

loom_traffic_demand *loom_demand_of(const GPtrArray *jobs) {
    size_t hosts = ((const loom_job *)jobs->pdata[0])->graph->host_count;
    loom_traffic_demand *self = g_new(loom_traffic_demand, 1);
    *self = (loom_traffic_demand){g_array_new(FALSE, FALSE, sizeof(loom_ring_demand)),
                                  g_new0(double, hosts *hosts)};
    g_array_set_clear_func(self->rings, clear_ring);
    for (guint i = 0; i < jobs->len; i++) {
        const loom_job *job = jobs->pdata[i];
        for (guint j = 0; job->plan.flows && j < job->plan.flows->len; j++) {
            const loom_flow *flow = &g_array_index(job->plan.flows, loom_flow, j);
            add_pair(self, job, (uint32_t)flow->src, (uint32_t)flow->dst,
                     (double)MAX(flow->size, 1));
        }
        if (job->plan.driver == &loom_replica_driver)
            add_service(self, job);
        else if (job->plan.program)
            add_program(self, job);
    }
    g_array_sort(self->rings, largest_first);
    return self;
}

void loom_demand_free(loom_traffic_demand *demand) {
    g_array_unref(demand->rings);
    g_free(demand->pairs);
    g_free(demand);
}
