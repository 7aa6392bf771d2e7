/* Replays a job that is not data-parallel from the file of one rank. Every rank does as that one,
 * each in its own copy of the recorded groups. A group has copies if its ranks go in even steps and
 * such groups divide the job between them, as tensor-, data- and expert-parallel groups do. */
#include "workloads/traces/kineto/kineto.h"

typedef struct {
    int64_t size;   /* 0 if the group has no copies */
    int64_t stride; /* from one of its ranks to the next */
} tiling;

static tiling tiling_of(const loom_recording *self, const char *group, int64_t world) {
    const json_t *ranks = group ? json_object_get(self->groups, group) : NULL;
    int64_t size = (int64_t)json_array_size(ranks);
    if (size == 0) {
        size = json_is_integer(ranks) ? json_integer_value(ranks) : world;
        return (tiling){size == world || size == 1 ? size : 0, 1};
    }
    int64_t first = CLAMP(json_integer_value(json_array_get(ranks, 0)), 0, world),
            second = CLAMP(json_integer_value(json_array_get(ranks, 1)), 0, world),
            stride = size > 1 ? second - first : 1;
    if (size == world)
        return (tiling){size, 1};
    if (stride < 1 || world % (size * stride) != 0 || first / stride % size != 0)
        return (tiling){0, 1};
    for (int64_t i = 0; i < size; i++)
        if (json_integer_value(json_array_get(ranks, (size_t)i)) != first + i * stride)
            return (tiling){0, 1};
    return (tiling){size, stride};
}

/* The size of the copies of the exchange's group, or 0. `sizes` remembers them by name. */
static int64_t copied_size(const loom_recording *self, guint index, int64_t world,
                           GHashTable *sizes) {
    const loom_recorded_exchange *own =
        &g_array_index(self->exchanges, loom_recorded_exchange, index);
    if (own->op >= LOOM_OP_SEND)
        return 0;
    if (!g_hash_table_contains(sizes, own->group))
        g_hash_table_insert(sizes, (char *)own->group,
                            GSIZE_TO_POINTER((gsize)tiling_of(self, own->group, world).size));
    return (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(sizes, own->group));
}

bool loom_recording_is_data_parallel(const loom_recording *self, int64_t world) {
    g_autoptr(GHashTable) sizes = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < self->exchanges->len; i++)
        if (copied_size(self, i, world, sizes) != world)
            return false;
    return true;
}

void loom_recording_keep_uncopied(loom_recording *self, int64_t world) {
    g_autoptr(GHashTable) sizes = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < self->work->len; i++) {
        loom_device_work *work = &g_array_index(self->work, loom_device_work, i);
        for (guint part = 0; part < work->exchanges; part++)
            work->is_simulated &= copied_size(self, work->first_exchange + part, world, sizes) > 0;
    }
}

static uint32_t first_of_copy(const void *context, uint32_t rank) {
    const tiling *own = context;
    return rank - (uint32_t)(rank / own->stride % own->size * own->stride);
}

/* Each of the recorded groups becomes a role, which its tasks already name by its index. */
bool loom_recording_copy_to_all(const loom_recording *self, loom_job *job, int64_t world,
                                GError **error) {
    loom_program *program = job->plan.program;
    if (!loom_trace_replay_on(job, 1, world, error))
        return false;
    guint roles = program->groups->len;
    g_autofree tiling *tilings = g_new(tiling, roles);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (guint role = 0; role < roles; role++) {
        g_ptr_array_add(names, g_strdup(loom_program_group(program, role)->name));
        tilings[role] = tiling_of(self, role ? names->pdata[role] : NULL, world);
        if (tilings[role].size == 0)
            return loom_fail(error, LOOM_ERROR_INPUT, "%s: group \"%s\" has two lists of ranks",
                             self->path, (char *)names->pdata[role]);
    }
    g_ptr_array_set_size(program->groups, 1);
    g_free(program->graph_of);
    loom_program_share_graphs(job, roles);
    for (guint role = 0; role < roles; role++)
        loom_program_split(job, role, names->pdata[role], first_of_copy, &tilings[role]);
    const loom_task_graph *graph = loom_program_graph(program, 0);
    for (uint32_t i = 0; i < graph->tasks->len; i++) {
        loom_task *task = loom_task_at(graph, i);
        loom_trace_widen_gather(task, 1, (uint64_t)tilings[task->group].size);
    }
    return true;
}
