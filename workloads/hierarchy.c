#include "workloads/hierarchy.h"

static uint32_t site_of(const loom_job *job, uint32_t rank) {
    return loom_graph_site(job->graph, loom_job_host(job, rank));
}

typedef struct {
    uint32_t sites, least, most; /* the last two count the ranks at a site that has any */
} spread;

static spread spread_of(const loom_job *job, const GArray *ranks) {
    g_autofree uint32_t *counts = g_new0(uint32_t, job->graph->sites);
    spread own = {0, UINT32_MAX, 0};
    for (guint i = 0; i < ranks->len; i++)
        counts[site_of(job, g_array_index(ranks, uint32_t, i))]++;
    for (uint32_t site = 0; site < job->graph->sites; site++)
        if (counts[site])
            own =
                (spread){own.sites + 1, MIN(own.least, counts[site]), MAX(own.most, counts[site])};
    return own;
}

bool loom_job_has_hierarchy(const loom_job *job) {
    bool has = false;
    /* With roles, no task is in the group of all ranks. */
    for (guint i = job->program->roles > 0; job->graph->sites > 1 && i < job->program->groups->len;
         i++) {
        spread own = spread_of(job, loom_program_group(job->program, i)->ranks);
        has |= own.sites > 1 && own.most > 1;
    }
    return has;
}

/* `*index` is 0 until the new group has its first rank. Returns the rank's place in it. */
static uint32_t join(loom_program *program, uint32_t *index, const char *name, uint32_t rank) {
    *index = *index ? *index : loom_program_add_group(program, name);
    return g_array_append_val(loom_program_group(program, *index)->ranks, rank)->len - 1;
}

static void split(const loom_job *job, loom_group *group, spread own) {
    g_autofree uint32_t *inside = g_new0(uint32_t, job->graph->sites);
    g_autofree uint32_t *across = g_new0(uint32_t, own.most);
    group->is_even = own.least == own.most;
    group->parts = g_new0(loom_group_part, group->ranks->len);
    for (guint i = 0; i < group->ranks->len; i++) {
        uint32_t rank = g_array_index(group->ranks, uint32_t, i), site = site_of(job, rank);
        loom_group_part *part = &group->parts[i];
        part->place = join(job->program, &inside[site], group->name, rank);
        part->inside = inside[site];
        if (group->is_even || part->place == 0) {
            join(job->program, &across[part->place], group->name, rank);
            part->across = across[part->place];
        }
    }
}

void loom_job_split_by_site(const loom_job *job) {
    const GPtrArray *groups = job->program->groups;
    for (guint i = 0, given = groups->len; job->graph->sites > 1 && i < groups->len; i++) {
        loom_group *group = groups->pdata[i];
        spread own = spread_of(job, group->ranks);
        group->sites = own.sites;
        if (job->program->collectives.hierarchical && i < given && own.sites > 1 && own.most > 1 &&
            groups->len + own.sites + own.most <= LOOM_MOST_GROUPS)
            split(job, group, own);
    }
}

/* Where sites have as many ranks each, every rank takes a share across. If not, or for a root, the
 * first of each site takes all. */
uint32_t loom_phases_of(const loom_program *program, const loom_group *group, uint32_t rank,
                        const loom_task *task, loom_phase phases[LOOM_MOST_PHASES]) {
    loom_op op = task->op;
    bool has_root = op == LOOM_OP_BROADCAST || op == LOOM_OP_REDUCE;
    bool is_shared = group->is_even && op <= LOOM_OP_REDUCE_SCATTER;
    if (!group->parts || !(is_shared || has_root || op == LOOM_OP_ALL_REDUCE))
        return 0;
    loom_group_part own = group->parts[loom_group_place(group, rank)];
    uint32_t local = loom_program_group(program, own.inside)->ranks->len, count = 0;
    if (local > 1 && op != LOOM_OP_ALL_GATHER && op != LOOM_OP_BROADCAST)
        phases[count++] = (loom_phase){is_shared ? LOOM_OP_REDUCE_SCATTER : LOOM_OP_REDUCE,
                                       own.inside, task->bytes};
    if (is_shared || own.place == 0)
        phases[count++] = (loom_phase){op, own.across,
                                       is_shared ? MAX(loom_part(task->bytes, local, own.place), 1)
                                                 : task->bytes};
    if (local > 1 && op != LOOM_OP_REDUCE_SCATTER && op != LOOM_OP_REDUCE)
        phases[count++] = (loom_phase){is_shared ? LOOM_OP_ALL_GATHER : LOOM_OP_BROADCAST,
                                       own.inside, task->bytes};
    return count;
}

/* A flight for each step from site to site, and one for the last ACK. */
loom_time loom_long_haul_time(const loom_job *job, const loom_group *group, uint32_t rank,
                              const loom_task *task) {
    if (group->sites < 2)
        return 0;
    loom_time delay = job->graph->long_link.delay;
    if (loom_task_is_collective(task))
        return delay * (task->op == LOOM_OP_ALL_REDUCE    ? 2 * group->sites - 1
                        : loom_direct.ops >> task->op & 1 ? 2
                                                          : group->sites);
    bool is_apart =
        task->peer != LOOM_ANY &&
        site_of(job, rank) != site_of(job, g_array_index(group->ranks, uint32_t, task->peer));
    return is_apart ? delay * (task->op == LOOM_OP_SEND ? 2 : 1) : 0;
}
