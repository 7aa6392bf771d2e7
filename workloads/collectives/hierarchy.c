/* Splits groups of ranks by *domain*, which is a site or a host, and lists the phases that a
 * rank then has in a collective. */
#include "workloads/collectives/hierarchy.h"

#include "workloads/collectives/msccl/msccl.h"

enum { PIPELINE_PIECE = 512 << 10 };

static uint32_t site_of(const loom_job *job, uint32_t rank) {
    return loom_graph_site(job->graph, loom_job_host(job, rank));
}

/* Without NVLink each rank stands by itself. */
static uint32_t host_of(const loom_job *job, uint32_t rank) {
    return job->settings.nvlink ? loom_job_host(job, rank) : rank;
}

typedef uint32_t domain_of(const loom_job *job, uint32_t rank);

typedef struct {
    uint32_t domains; /* that a group spans */
    uint32_t least;   /* ranks in any of them */
    uint32_t most;    /* ranks in any of them */
} spread;

static spread spread_of(const loom_job *job, const GArray *ranks, domain_of *domain) {
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < ranks->len; i++) {
        void *key = GUINT_TO_POINTER(domain(job, g_array_index(ranks, uint32_t, i)));
        g_hash_table_insert(
            counts, key, GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(counts, key)) + 1));
    }
    spread own = {g_hash_table_size(counts), UINT32_MAX, 0};
    GHashTableIter each;
    g_hash_table_iter_init(&each, counts);
    for (void *count; g_hash_table_iter_next(&each, NULL, &count);) {
        own.least = MIN(own.least, GPOINTER_TO_UINT(count));
        own.most = MAX(own.most, GPOINTER_TO_UINT(count));
    }
    return own;
}

static bool is_layered(spread own) {
    return own.domains > 1 && own.most > 1;
}

static bool is_regular(spread own) {
    return own.domains > 1 && own.least == own.most;
}

static bool any_group(const loom_job *job, domain_of *domain, bool (*test)(spread)) {
    bool any = false;
    /* With roles, no task is in the group of all ranks. */
    for (guint i = job->plan.program->roles > 0; !any && i < job->plan.program->groups->len; i++)
        any = test(spread_of(job, loom_program_group(job->plan.program, i)->ranks, domain));
    return any;
}

bool loom_job_has_hierarchy(const loom_job *job) {
    return job->graph->sites > 1 && any_group(job, site_of, is_layered);
}

bool loom_job_suits_sharp(const loom_job *job) {
    return any_group(job, host_of, is_regular);
}

/* Adds the rank to the group that `groups` has for the key, or to a new one. Returns its index. */
static uint32_t join(loom_program *program, GHashTable *groups, uint32_t key, const char *name,
                     uint32_t rank) {
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(groups, GUINT_TO_POINTER(key)));
    if (index == 0)
        g_hash_table_insert(groups, GUINT_TO_POINTER(key),
                            GUINT_TO_POINTER(index = loom_program_add_group(program, name)));
    g_array_append_val(loom_program_group(program, index)->ranks, rank);
    return index;
}

/* Returns whether it did. */
static bool split(const loom_job *job, loom_rank_group *group, domain_of *domain,
                  bool (*test)(spread)) {
    spread own = spread_of(job, group->ranks, domain);
    if (!test(own) || job->plan.program->groups->len + own.domains + own.most > LOOM_MOST_GROUPS)
        return false;
    g_autoptr(GHashTable) inside = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) across = g_hash_table_new(NULL, NULL);
    group->is_even = own.least == own.most;
    group->parts = g_new0(loom_rank_group_part, group->ranks->len);
    for (guint i = 0; i < group->ranks->len; i++) {
        uint32_t rank = g_array_index(group->ranks, uint32_t, i);
        loom_rank_group_part *part = &group->parts[i];
        part->inside = join(job->plan.program, inside, domain(job, rank), group->name, rank);
        part->place = loom_program_group(job->plan.program, part->inside)->ranks->len - 1;
        if (group->is_even || part->place == 0)
            part->across = join(job->plan.program, across, part->place, group->name, rank);
    }
    return true;
}

static void plant_tree(const loom_job *job, uint32_t index) {
    loom_rank_group *group = loom_program_group(job->plan.program, index);
    g_autofree uint32_t *addresses = g_new(uint32_t, group->ranks->len);
    for (guint i = 0; i < group->ranks->len; i++)
        addresses[i] = loom_job_address(job, g_array_index(group->ranks, uint32_t, i));
    group->tree = loom_tree_new(
        job->graph, addresses, group->ranks->len,
        loom_random_for(job->seed, LOOM_RANDOM_ECMP, (uint64_t)(job->index + 1) << 32 | index)
            .state);
}

void loom_job_split_groups(const loom_job *job) {
    const loom_program *program = job->plan.program;
    for (guint i = program->roles > 0, given = program->groups->len; i < given; i++) {
        loom_rank_group *group = loom_program_group(program, i);
        if (!program->collectives.hierarchical || !split(job, group, site_of, is_layered))
            group->is_by_host = program->has_sharp && split(job, group, host_of, is_regular);
        for (guint j = 0; group->is_by_host && j < group->ranks->len; j++)
            if (group->parts[j].inside == group->parts[0].inside)
                plant_tree(job, group->parts[j].across);
    }
    for (guint i = 0; job->graph->sites > 1 && i < program->groups->len; i++)
        loom_program_group(program, i)->sites =
            spread_of(job, loom_program_group(program, i)->ranks, site_of).domains;
}

/* NVLink's work runs beside the switches', as in a pipeline: only a first and a last piece of it
 * are phases of their own. */
static uint32_t phases_for_sharp(loom_rank_group_part own, uint32_t local, uint64_t bytes,
                                 loom_phase phases[LOOM_MOST_PHASES]) {
    uint64_t piece = MIN(bytes, PIPELINE_PIECE), rest = bytes - piece;
    loom_phase middle = {LOOM_OP_ALL_REDUCE, own.across, MAX(loom_part(bytes, local, own.place), 1),
                         2 * (rest - rest / local)};
    phases[0] = local > 1 ? (loom_phase){LOOM_OP_REDUCE_SCATTER, own.inside, piece, 0} : middle;
    phases[1] = middle;
    phases[2] = (loom_phase){LOOM_OP_ALL_GATHER, own.inside, piece, 0};
    return local > 1 ? 3 : 1;
}

/* Where sites have as many ranks each, every rank takes a share across. If not, or for a root, the
 * first of each site takes all. */
uint32_t loom_phases_of(const loom_program *program, const loom_rank_group *group, uint32_t rank,
                        const loom_task *task, loom_phase phases[LOOM_MOST_PHASES]) {
    loom_op op = task->op;
    bool has_root = op == LOOM_OP_BROADCAST || op == LOOM_OP_REDUCE;
    bool is_shared = group->is_even && op <= LOOM_OP_REDUCE_SCATTER;
    if (!group->parts || !(is_shared || has_root || op == LOOM_OP_ALL_REDUCE) ||
        loom_msccl_for(program, group->ranks->len, task))
        return 0;
    loom_rank_group_part own = group->parts[loom_rank_group_place(group, rank)];
    uint32_t local = loom_program_group(program, own.inside)->ranks->len, count = 0;
    if (group->is_by_host)
        return op == LOOM_OP_ALL_REDUCE ? phases_for_sharp(own, local, task->bytes, phases) : 0;
    if (local > 1 && op != LOOM_OP_ALL_GATHER && op != LOOM_OP_BROADCAST)
        phases[count++] = (loom_phase){is_shared ? LOOM_OP_REDUCE_SCATTER : LOOM_OP_REDUCE,
                                       own.inside, task->bytes, 0};
    if (is_shared || own.place == 0)
        phases[count++] = (loom_phase){
            op, own.across,
            is_shared ? MAX(loom_part(task->bytes, local, own.place), 1) : task->bytes, 0};
    if (local > 1 && op != LOOM_OP_REDUCE_SCATTER && op != LOOM_OP_REDUCE)
        phases[count++] = (loom_phase){is_shared ? LOOM_OP_ALL_GATHER : LOOM_OP_BROADCAST,
                                       own.inside, task->bytes, 0};
    return count;
}

/* A flight for each step from site to site, and one for the last ACK. */
loom_time loom_long_haul_time(const loom_job *job, const loom_rank_group *group, uint32_t rank,
                              const loom_task *task) {
    if (group->sites < 2)
        return 0;
    loom_time delay = job->graph->long_link.delay;
    if (loom_task_is_collective(task))
        return delay * (task->op == LOOM_OP_ALL_REDUCE    ? 2 * group->sites - 1
                        : loom_op_goes_in_pairs(task->op) ? 2
                                                          : group->sites);
    bool is_apart =
        task->peer != LOOM_ANY &&
        site_of(job, rank) != site_of(job, g_array_index(group->ranks, uint32_t, task->peer));
    return is_apart ? delay * (task->op == LOOM_OP_SEND ? 2 : 1) : 0;
}
