#include "workloads/program.h"

#define LOOM_CONFIG loom_collective_config
const loom_param loom_collective_params[] = {
    {LOOM_KEY(algorithm), .type = LOOM_PARAM_CHOICE, .choices = loom_algorithm_names,
     .fallback = "auto",
     .help =
         "For collectives that it can do. auto: direct for all-to-all, and ring for the others."},
    {LOOM_KEY(channels), LOOM_RANGE(COUNT, "1", "64"), .fallback = "1",
     .help = "Parts in which a collective runs side by side, each on its own connections."},
    {LOOM_KEY(slice), LOOM_RANGE(SIZE, "1KiB", "16TiB"), .fallback = "auto",
     .help = "Largest message of a ring or tree. auto: a ring's whole chunk; 128KiB to 512KiB in a "
             "tree, broadcast or reduce."},
    {LOOM_KEY(slots), LOOM_RANGE(COUNT, "1", "1048576"), .fallback = "8",
     .help = "Messages that a connection of a ring or tree may have unacknowledged."},
    {0}};

static void free_group(void *data) {
    loom_group *group = data;
    g_free(group->name);
    g_array_unref(group->ranks);
    g_free(group);
}

void loom_program_begin(loom_job *job) {
    job->program = g_new0(loom_program, 1);
    job->program->graphs = g_ptr_array_new_with_free_func((GDestroyNotify)loom_task_graph_free);
    job->program->groups = g_ptr_array_new_with_free_func(free_group);
    GArray *all =
        loom_program_group(job->program, loom_program_add_group(job->program, "all"))->ranks;
    for (uint32_t rank = 0; rank < job->ranks; rank++)
        g_array_append_val(all, rank);
}

void loom_program_free(loom_program *program) {
    g_ptr_array_unref(program->graphs);
    g_ptr_array_unref(program->groups);
    g_free(program);
}

uint32_t loom_program_add_group(loom_program *program, const char *name) {
    loom_group *group = g_new(loom_group, 1);
    *group = (loom_group){g_strdup(name), g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    g_ptr_array_add(program->groups, group);
    return program->groups->len - 1;
}

int64_t loom_group_place(const loom_group *group, uint32_t rank) {
    const uint32_t *ranks = (const uint32_t *)group->ranks->data;
    if (rank < group->ranks->len && ranks[rank] == rank)
        return rank;
    for (guint place = 0; place < group->ranks->len; place++)
        if (ranks[place] == rank)
            return place;
    return -1;
}

static const loom_schedule *chosen_schedule(const loom_program *program, loom_op op) {
    return loom_schedule_for(op, loom_algorithm_names[program->collectives.algorithm]);
}

const loom_schedule *loom_program_schedule(const loom_program *program, loom_op op) {
    const loom_schedule *chosen = chosen_schedule(program, op);
    return chosen ? chosen : loom_schedule_for(op, "auto");
}

typedef struct {
    bool any, chosen, pipelined, takes_time;
} collective_use;

static bool survey_rank(loom_job *job, uint32_t rank, collective_use *use, GError **error) {
    const loom_task_graph *graph = loom_program_graph(job->program, rank);
    for (uint32_t i = 0; i < graph->tasks->len; i++) {
        const loom_task *task = loom_task_at(graph, i);
        use->takes_time |= task->duration > 0;
        if (task->kind != LOOM_TASK_COMMUNICATION)
            continue;
        uint32_t partner = task->peer;
        double sent = task->op == LOOM_OP_SEND;
        if (loom_task_is_collective(task)) {
            const GArray *members = loom_program_group(job->program, task->group)->ranks;
            partner = g_array_index(members, uint32_t, 0);
            sent = loom_op_bus_factor(task->op, members->len);
            use->any = true;
            use->chosen |= chosen_schedule(job->program, task->op) != NULL;
            use->pipelined |= loom_program_schedule(job->program, task->op)->pipelined;
        }
        use->takes_time |= partner != rank && !task->empty;
        job->planned_bytes += sent * (double)task->bytes;
        if (!loom_job_check_pair(job, partner, rank, job->settings, error))
            return false;
    }
    return true;
}

bool loom_program_finish(loom_job *job, GError **error) {
    if (!loom_read(job->settings, loom_collective_params, &job->program->collectives, error))
        return false;
    collective_use use = {0};
    for (uint32_t rank = 0; rank < job->ranks; rank++)
        if (!survey_rank(job, rank, &use, error))
            return false;
    if (!use.takes_time && job->steps > 1)
        return loom_refuse(error, loom_setting_find(job->settings, "steps"),
                           "the job takes no time: expected 1");
    loom_setting_find(job->settings, "algorithm")->used = use.chosen;
    loom_setting_find(job->settings, "channels")->used = use.any;
    loom_setting_find(job->settings, "slice")->used = use.pipelined;
    loom_setting_find(job->settings, "slots")->used = use.pipelined;
    return true;
}
