/* Takes a schedule through the stages of loading, and names its steps in messages. */
#include "workloads/collectives/msccl/schedule.h"

char *loom_msccl_step_name(const loom_msccl *self, uint32_t index) {
    const loom_msccl_block *block =
        loom_msccl_block_at(self, loom_msccl_step_at(self, index)->block);
    return g_strdup_printf("gpu %u, tb %d, step %u", block->gpu, (int)block->id,
                           index - block->first_step);
}

char *loom_msccl_blame(const loom_msccl *self, uint32_t index, const char *format, ...) {
    g_autofree char *name = loom_msccl_step_name(self, index);
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_strdup_printf("%s:%u: %s: %s", self->path, loom_msccl_step_at(self, index)->line, name,
                           text);
}

/* MSCCL tells others of a block's progress only after a step that signals. */
static char *check_signals(const loom_msccl *self) {
    for (uint32_t i = 0; i < self->steps->len; i++) {
        const loom_msccl_step *step = loom_msccl_step_at(self, i);
        if (step->needed_block != LOOM_MSCCL_NONE &&
            !loom_msccl_step_at(self, step->needed)->signals)
            return loom_msccl_blame(self, step->needed,
                                    "line %u depends on this step, and MSCCL would not see it end: "
                                    "expected hasdep=\"1\"",
                                    step->line);
    }
    return NULL;
}

loom_msccl *loom_msccl_load(const char *path, loom_scenario *scenario, GError **error) {
    g_autoptr(loom_msccl) self = g_new(loom_msccl, 1);
    *self = (loom_msccl){.path = g_intern_string(path),
                         .gpus = g_array_new(FALSE, FALSE, sizeof(loom_msccl_gpu)),
                         .blocks = g_array_new(FALSE, FALSE, sizeof(loom_msccl_block)),
                         .steps = g_array_new(FALSE, FALSE, sizeof(loom_msccl_step))};
    g_autofree uint32_t *order = loom_msccl_read(self, error) ? loom_msccl_link(self, error) : NULL;
    if (!order)
        return NULL;
    char *doubts[] = {check_signals(self), loom_msccl_check_outcome(self, order)};
    for (size_t i = 0; i < G_N_ELEMENTS(doubts); i++)
        if (doubts[i])
            g_ptr_array_add(scenario->warnings, doubts[i]);
    return g_steal_pointer(&self);
}

void loom_msccl_free(loom_msccl *self) {
    g_array_unref(self->gpus);
    g_array_unref(self->blocks);
    g_array_unref(self->steps);
    g_free(self);
}
