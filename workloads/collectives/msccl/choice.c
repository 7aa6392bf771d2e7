/* Loads a job's schedules, and says which of them serves a collective. */
#include "workloads/collectives/msccl/msccl.h"

bool loom_msccl_load_all(loom_job *job, GError **error) {
    loom_program *program = job->plan.program;
    for (const char *const *path = program->collectives.msccl; path && *path; path++) {
        loom_msccl *schedule = loom_msccl_load(*path, job->scenario, error);
        if (!schedule)
            return false;
        if (!program->schedules)
            program->schedules = g_ptr_array_new_with_free_func((GDestroyNotify)loom_msccl_free);
        g_ptr_array_add(program->schedules, schedule);
    }
    return true;
}

static guint count_of(const loom_program *program) {
    return program->schedules ? program->schedules->len : 0;
}

loom_msccl *loom_msccl_search(const GPtrArray *schedules, uint32_t ranks, const loom_task *task) {
    /* A schedule's chunks are all of one size. */
    if (!loom_task_is_collective(task) || task->bytes == 0 || task->sizes_differ || task->traffic ||
        task->skew.factor > 1)
        return NULL;
    for (guint i = 0; i < schedules->len; i++) {
        loom_msccl *own = schedules->pdata[i];
        if (own->op == task->op && own->ranks == ranks &&
            task->bytes >= (uint64_t)own->least_bytes &&
            (!own->most_bytes || task->bytes <= (uint64_t)own->most_bytes))
            return own;
    }
    return NULL;
}

bool loom_msccl_has_ranks(const loom_program *program, int64_t ranks) {
    bool has = false;
    for (guint i = 0; i < count_of(program); i++)
        has |= ((const loom_msccl *)program->schedules->pdata[i])->ranks == ranks;
    return has;
}

/* "all_reduce on 8 ranks, from 1 KiB to 1 MiB" */
static char *describe(const loom_msccl *self) {
    GString *text = g_string_new(self->is_custom ? "a custom collective" : loom_op_name(self->op));
    g_string_append_printf(text, " on %d ranks", (int)self->ranks);
    if (self->least_bytes || self->most_bytes)
        g_string_append_printf(text, ", from %s", loom_show_size((double)self->least_bytes).text);
    if (self->most_bytes)
        g_string_append_printf(text, " to %s", loom_show_size((double)self->most_bytes).text);
    return g_string_free(text, FALSE);
}

bool loom_msccl_insist(const loom_job *job, loom_op op, GError **error) {
    const loom_program *program = job->plan.program;
    bool fits = !program->schedules;
    for (guint i = 0; i < count_of(program); i++) {
        loom_msccl *own = program->schedules->pdata[i];
        own->op = own->is_custom ? op : own->op;
        fits |= own->op == op && own->ranks == job->plan.ranks;
    }
    if (fits)
        return true;
    const loom_msccl *first = program->schedules->pdata[0];
    g_autofree char *purpose = describe(first);
    return loom_refuse(error, loom_job_key(job, "msccl"),
                       "expected a schedule for the job's %s on %u ranks; %s is for %s",
                       loom_op_name(op), job->plan.ranks, first->path, purpose);
}

void loom_msccl_warn_of_unused(const loom_job *job) {
    for (guint i = 0; i < count_of(job->plan.program); i++) {
        const loom_msccl *own = job->plan.program->schedules->pdata[i];
        g_autofree char *purpose = describe(own);
        if (!own->is_used)
            loom_warn(job->scenario, loom_job_key(job, "msccl"),
                      "%s serves no collective of this job: it is for %s", own->path, purpose);
    }
}
