/* Writes the exchanges that take tokens to their experts, and back.
 *
 * NCCL's all-to-all sends a copy of a token for each of its experts. DeepEP sends one copy to each
 * host that has any, along the sender's rail, and there passes one on by NVLink to each such GPU.
 * Those two legs are pipelined, so here they run side by side, as does the copying of the tokens.
 */
#include "workloads/llm/training/stage.h"

#include <math.h>

/* Fitted: the bytes a second that the 20 multiprocessors of DeepEP's kernels copy; the copies that
 * a token's own handling is worth; and the bytes below which a smaller token is no faster. */
#define DEEPEP_COPY_RATE 520e9
#define HANDLING_AS_COPIES 3.4
#define LEAST_TOKEN_BYTES 3584.0

/* How many of so many like places a token's experts are expected to be in. */
static double places_reached(double places, double experts_in_each, int64_t top_k) {
    double experts = places * experts_in_each, misses = 1;
    for (int64_t i = 0; i < top_k && misses > 0; i++)
        misses *= fmax(1 - experts_in_each / (experts - (double)i), 0);
    return places * (1 - misses);
}

static uint32_t exchange(loom_stage *self, loom_stage_communication how, loom_skew skew) {
    how.name = skew.returns ? "combine" : "dispatch";
    how.op = LOOM_OP_ALL_TO_ALL;
    uint32_t index = loom_stage_exchange(self, how);
    if (index == LOOM_NO_TASK)
        return index;
    loom_task_at(self->writer.graph, index)->skew = skew;
    if (self->is_paired)
        loom_stage_share_processors(self, index);
    return how.stream == LOOM_MAIN_STREAM ? LOOM_NO_TASK : index;
}

static loom_dispatch by_deepep(loom_stage *self, double bytes, bool returns) {
    const loom_llm *llm = self->llm;
    double on_gpu = (double)llm->experts / (double)llm->ep, gpus = (double)llm->ep_on_host;
    double hosts = (double)llm->ep / gpus;
    if (llm->token_hosts)
        hosts = fmin(hosts, (double)llm->token_hosts);
    const loom_stage_communication between = {
        .role = LOOM_ROLE_EXPERT_RAIL,
        .bytes = bytes * places_reached(hosts, gpus * on_gpu, llm->top_k),
        .stream = LOOM_EXPERT_STREAM};
    const loom_stage_communication within = {
        .role = LOOM_ROLE_EXPERT_HOST,
        .bytes = bytes * places_reached(hosts * gpus, on_gpu, llm->top_k),
        .stream = LOOM_EXPERT_HOST_STREAM};
    double first_host =
        (llm->expert_skew + (gpus - 1) * loom_skew_of_rest(llm->expert_skew, (uint32_t)llm->ep)) /
        gpus;
    double tokens = self->tokens / (llm->sequence_parallel ? (double)llm->tp : 1);
    double copied =
        (within.bytes / bytes + HANDLING_AS_COPIES) * fmax(bytes, tokens * LEAST_TOKEN_BYTES);
    loom_dispatch started;
    started.tasks[0] = exchange(self, between, (loom_skew){(float)first_host, returns});
    started.tasks[1] =
        exchange(self, within, (loom_skew){(float)fmin(llm->expert_skew, gpus), returns});
    started.tasks[2] = loom_task_writer_add(
        &self->writer, (loom_task){.name = "copy tokens",
                                   .kind = LOOM_TASK_TRANSFER,
                                   .stream = LOOM_EXPERT_COPY_STREAM,
                                   .use = LOOM_FOR_EXPERT,
                                   .duration = llround(fmin(copied / DEEPEP_COPY_RATE * LOOM_SECOND,
                                                            LOOM_HORIZON))});
    return started;
}

loom_dispatch loom_stage_dispatch(loom_stage *self, bool returns, bool is_fp8) {
    const loom_llm *llm = self->llm;
    double bytes =
        self->activation_bytes / (llm->sequence_parallel ? (double)llm->tp : 1) / (is_fp8 ? 2 : 1);
    if (llm->dispatcher == LOOM_DEEPEP)
        return by_deepep(self, bytes, returns);
    const loom_stage_communication how = {.role = LOOM_ROLE_EXPERT,
                                          .bytes = (double)llm->top_k * bytes,
                                          .stream = self->is_paired ? LOOM_EXPERT_STREAM
                                                                    : LOOM_MAIN_STREAM};
    loom_dispatch started = LOOM_NO_DISPATCH;
    started.tasks[0] = exchange(self, how, (loom_skew){(float)llm->expert_skew, returns});
    return started;
}
