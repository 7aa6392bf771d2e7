/* The pipeline's schedules. */
#include "workloads/llm/training/schedule.h"

typedef struct {
    GArray *passes;
    int64_t micro_batches; /* that go through each chunk */
    int64_t *forwards;     /* so far, by chunk */
    int64_t *backwards;    /* likewise */
    guint oldest_split;    /* no pass before this one still lacks its weights' gradients */
} listing;

static void add(listing *self, loom_pass_kind kind, int64_t chunk, bool is_paired) {
    int64_t number = (kind == LOOM_FORWARD ? self->forwards : self->backwards)[chunk]++;
    const loom_pass pass = {kind, chunk, number == 0, number == self->micro_batches - 1, is_paired};
    g_array_append_val(self->passes, pass);
}

/* Completes the oldest split pass. Returns false if there is none. */
static bool add_weight_gradients(listing *self) {
    while (self->oldest_split < self->passes->len) {
        loom_pass pass = g_array_index(self->passes, loom_pass, self->oldest_split++);
        if (pass.kind == LOOM_INPUT_GRADIENTS) {
            pass.kind = LOOM_WEIGHT_GRADIENTS;
            g_array_append_val(self->passes, pass);
            return true;
        }
    }
    return false;
}

/* A stage warms up with forward passes, alternates, and ends with the backward passes left. A pair
 * needs both its inputs at once, so its neighbours must be further ahead. */
static void list_1f1b(listing *self, const loom_llm *llm, int64_t stage) {
    int64_t stages = llm->pp, chunks = llm->interleave, units = self->micro_batches * chunks;
    int64_t later = stages - 1 - stage;
    int64_t warm_up = chunks == 1 && !llm->ep_overlap
                          ? later
                          : 2 * later + (chunks - 1) * stages + llm->ep_overlap;
    for (int64_t unit = 0; unit < units + MIN(warm_up, units); unit++) {
        int64_t back = unit - MIN(warm_up, units);
        if (unit < units)
            add(self, LOOM_FORWARD, unit / stages % chunks * stages + stage,
                llm->ep_overlap && back >= 0);
        if (back >= 0)
            add(self, LOOM_BACKWARD, (chunks - 1 - back / stages % chunks) * stages + stage, false);
    }
}

/* ZB-H1 of arXiv:2401.10241. Each stage puts off as many weights' gradients as there are stages
 * before it, so none holds more activations than the first does. */
static void list_zero_bubble(listing *self, const loom_llm *llm, int64_t stage) {
    int64_t warm_up = MIN(llm->pp - 1 - stage, self->micro_batches);
    for (int64_t unit = 0; unit < self->micro_batches + warm_up; unit++) {
        if (unit < self->micro_batches)
            add(self, LOOM_FORWARD, stage, false);
        if (unit >= warm_up)
            add(self, LOOM_INPUT_GRADIENTS, stage, false);
        if (unit >= warm_up + stage)
            add_weight_gradients(self);
    }
}

static void add_pair(listing *self, int64_t forward, int64_t backward) {
    add(self, LOOM_FORWARD, forward, true);
    add(self, LOOM_BACKWARD, backward, false);
}

/* DeepSeek's DualPipe, of arXiv:2412.19437. Micro-batches enter at both ends, so a stage has an
 * `early` chunk for those from its nearer end, and a `late` one for the others. */
static void list_dualpipe(listing *self, const loom_llm *llm, int64_t stage) {
    int64_t early = MIN(stage, llm->pp - 1 - stage), late = llm->pp - 1 - early;
    int64_t inner = llm->pp / 2 - 1 - early; /* stages between it and the middle */
    for (int64_t i = 0; i < 2 * inner; i++)
        add(self, LOOM_FORWARD, early, false);
    for (int64_t i = 0; i <= early; i++) {
        add(self, LOOM_FORWARD, early, false);
        add(self, LOOM_FORWARD, late, false);
    }
    for (int64_t i = 0; i < inner; i++) {
        add(self, LOOM_INPUT_GRADIENTS, late, false);
        add_weight_gradients(self);
        add(self, LOOM_FORWARD, late, false);
    }
    for (bool is_first = true; self->forwards[early] < self->micro_batches; is_first = false) {
        add(self, LOOM_FORWARD, early, !is_first || inner > 0);
        add(self, LOOM_BACKWARD, late, false);
        add_pair(self, late, early);
    }
    for (int64_t i = 0; i < inner; i++) {
        add(self, LOOM_BACKWARD, late, false);
        add_pair(self, late, early);
    }
    for (int64_t i = 0; i < 2 * (early + 1); i++)
        add(self, i > early ? LOOM_INPUT_GRADIENTS : LOOM_BACKWARD, i % 2 ? early : late, false);
    for (int64_t i = 0; i < inner; i++) {
        add_weight_gradients(self);
        add(self, LOOM_INPUT_GRADIENTS, early, false);
    }
}

GArray *loom_schedule_passes(const loom_parallel_plan *plan, int64_t stage) {
    static void (*const listers[])(listing *, const loom_llm *,
                                   int64_t) = {list_1f1b, list_zero_bubble, list_dualpipe};
    const loom_llm *llm = plan->llm;
    size_t chunks = (size_t)(llm->pp * llm->interleave);
    g_autofree int64_t *counts = g_new0(int64_t, 2 * chunks);
    listing self = {.passes = g_array_new(FALSE, FALSE, sizeof(loom_pass)),
                    .micro_batches = plan->micro_batches / (llm->schedule == LOOM_DUALPIPE ? 2 : 1),
                    .forwards = counts,
                    .backwards = counts + chunks};
    listers[llm->schedule](&self, llm, stage);
    while (add_weight_gradients(&self))
        continue;
    return self.passes;
}
