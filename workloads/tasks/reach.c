/* Checks that the fabric joins the NICs that a program will use. Two NICs that reach a third also
 * reach each other, so a group's NICs are each held against one. */
#include "workloads/tasks/reach.h"

#include "workloads/collectives/msccl/msccl.h"
#include "workloads/collectives/nccl/nccl.h"
#include "workloads/job/kind.h"

/* How a group's ranks talk. */
enum { IN_PAIRS = 1, BY_CHANNELS = 2, BY_SCHEDULE = 4 };

static bool is_in_one_part(const loom_job *job) {
    for (uint32_t host = 0; host < job->graph->host_count; host++)
        for (uint16_t nic = 0; nic < job->graph->machine.nics; nic++)
            if (!loom_job_joins(job, (loom_endpoint){0},
                                (loom_endpoint){.server = host, .nic = nic}))
                return false;
    return true;
}

static bool uses_pxn(const loom_job *job) {
    const loom_program *program = job->plan.program;
    return loom_uses_nccl(program) && program->collectives.pxn && job->settings.nvlink;
}

/* With PXN a message leaves by the NIC that is on its receiver's rail. */
static bool check_send(const loom_job *job, uint32_t sender, uint32_t receiver, GError **error) {
    loom_endpoint from = loom_job_endpoint(job, sender), to = loom_job_endpoint(job, receiver);
    from.nic = uses_pxn(job) ? to.nic : from.nic;
    return loom_job_check_nics(job, from, to, job->keys, error);
}

/* With PXN, the first rank on each rail must hear from every host. Otherwise it is enough for a
 * rank to hear from the first two. The first host comes last, so that an error names it as the
 * sender. */
static bool check_pairs(const loom_job *job, const loom_group_hosts *hosts, GError **error) {
    bool is_checked[LOOM_MOST_GPUS] = {0};
    for (uint32_t i = 1; i <= hosts->count; i++) {
        const loom_host_ranks *own = &hosts->at[i % hosts->count];
        for (uint32_t j = 0; j < own->count; j++) {
            uint32_t rank = hosts->members[own->first + j];
            uint16_t nic = loom_job_endpoint(job, rank).nic;
            uint32_t senders = uses_pxn(job) && !is_checked[nic] ? hosts->count : 2;
            is_checked[nic] = true;
            for (const loom_host_ranks *other = hosts->at; other < hosts->at + senders; other++)
                if (other != own && !check_send(job, hosts->members[other->first], rank, error))
                    return false;
        }
    }
    return true;
}

/* Each channel takes the same one of every host's NICs. */
static bool check_channels(const loom_job *job, const loom_group_hosts *hosts, GError **error) {
    loom_endpoint from = loom_job_endpoint(job, hosts->members[0]);
    for (uint32_t i = 1; i < hosts->count; i++) {
        loom_endpoint to = loom_job_endpoint(job, hosts->members[hosts->at[i].first]);
        for (uint32_t channel = 0; channel < hosts->least_nics; channel++) {
            from.nic = hosts->at[0].nics[channel];
            to.nic = hosts->at[i].nics[channel];
            if (!loom_job_check_nics(job, from, to, job->keys, error))
                return false;
        }
    }
    return true;
}

/* Any schedule of its size that the job uses may be this group's. */
static bool check_schedules(const loom_job *job, const GArray *ranks, GError **error) {
    const uint32_t *members = (const uint32_t *)ranks->data;
    for (guint i = 0; i < job->plan.program->schedules->len; i++) {
        const loom_msccl *own = job->plan.program->schedules->pdata[i];
        for (guint j = 0; own->is_used && own->ranks == ranks->len && j < own->blocks->len; j++) {
            const loom_msccl_block *block = loom_msccl_block_at(own, j);
            if (block->sink != LOOM_MSCCL_NONE &&
                !check_send(job, members[block->gpu], members[block->sink], error))
                return false;
        }
    }
    return true;
}

static bool check_group(const loom_job *job, const GArray *ranks, unsigned ways, GError **error) {
    if (ways & BY_SCHEDULE && !check_schedules(job, ranks, error))
        return false;
    if (ways == BY_SCHEDULE)
        return true;
    loom_group_hosts *hosts = loom_group_hosts_new(job, ranks);
    bool has_pairs = ways & IN_PAIRS || hosts->most_members == 1; /* which may choose PAT */
    bool is_joined =
        hosts->count < 2 || ((!(ways & BY_CHANNELS) || check_channels(job, hosts, error)) &&
                             (!has_pairs || check_pairs(job, hosts, error)));
    loom_group_hosts_free(hosts);
    return is_joined;
}

static uint8_t way_of(const loom_program *program, uint32_t rank, const loom_task *task) {
    const GArray *ranks = loom_program_group(program, loom_task_group(program, rank, task))->ranks;
    if (loom_msccl_for(program, ranks->len, task))
        return BY_SCHEDULE;
    return loom_uses_nccl(program) && !loom_op_goes_in_pairs(task->op) ? BY_CHANNELS : IN_PAIRS;
}

/* `ways` is by role if the program has roles, and otherwise by group. */
static bool survey_graph(const loom_job *job, uint32_t rank, const loom_task_graph *graph,
                         uint8_t *ways, GError **error) {
    const loom_program *program = job->plan.program;
    for (uint32_t i = 0; i < graph->tasks->len; i++) {
        const loom_task *task = loom_task_at(graph, i);
        bool sends = task->op == LOOM_OP_SEND;
        if (task->kind != LOOM_TASK_COMMUNICATION || task->op == LOOM_OP_GET)
            continue;
        if (program->roles || loom_task_is_collective(task))
            ways[task->group] |= way_of(program, rank, task);
        else if (task->peer != LOOM_ANY &&
                 !check_send(job, sends ? rank : task->peer, sends ? task->peer : rank, error))
            return false;
    }
    return true;
}

bool loom_program_check_paths(const loom_job *job, GError **error) {
    const loom_program *program = job->plan.program;
    if (is_in_one_part(job))
        return true;
    size_t roles = program->roles;
    g_autofree uint8_t *of_group = g_new0(uint8_t, program->groups->len);
    g_autofree uint8_t *of_role = g_new0(uint8_t, program->graphs->len * roles + 1);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++) {
        loom_task_graph *graph = loom_program_graph(program, rank);
        uint8_t *ways = roles ? &of_role[program->graph_of[rank] * roles] : of_group;
        if (g_hash_table_add(seen, graph) && !survey_graph(job, rank, graph, ways, error))
            return false;
    }
    for (size_t i = 0; i < job->plan.ranks * roles; i++)
        of_group[program->group_of[i]] |= of_role[program->graph_of[i / roles] * roles + i % roles];
    for (guint i = 0; i < program->groups->len; i++)
        if (of_group[i] &&
            !check_group(job, loom_program_group(program, i)->ranks, of_group[i], error))
            return false;
    return true;
}
