/* Writes what data parallelism does with a stage's weights and gradients, and its update. */
#include "workloads/llm/training/stage.h"

enum { OPTIMIZER_TRAFFIC = 40 }; /* bytes for each parameter */

static uint32_t with_weights(loom_stage *self, loom_stage_communication how, loom_weights weights,
                             bool overlaps) {
    double each = how.bytes;
    how.role = LOOM_ROLE_SHARD;
    how.bytes = each * weights.dense;
    uint32_t dense = loom_stage_exchange(self, how);
    how.role = LOOM_ROLE_EXPERT_DATA;
    how.bytes = each * weights.expert;
    uint32_t expert = loom_stage_exchange(self, how);
    if (overlaps) {
        loom_stage_share_processors(self, dense);
        loom_stage_share_processors(self, expert);
    }
    return expert != LOOM_NO_TASK ? expert : dense;
}

static uint32_t gather_weights(loom_stage *self, loom_weights weights, bool overlaps) {
    return with_weights(
        self,
        (loom_stage_communication){"weights", .op = LOOM_OP_ALL_GATHER, 2, LOOM_GATHER_STREAM},
        weights, overlaps);
}

static double gradient_bytes(const loom_stage *self) {
    return (double)self->llm->gradient_bits / 8;
}

static void reduce_gradients(loom_stage *self, bool is_last_time, bool overlaps) {
    bool scatters = self->llm->zero > (self->llm->habits.never_scatters ? 1 : 0);
    loom_op op = scatters ? LOOM_OP_REDUCE_SCATTER : LOOM_OP_ALL_REDUCE;
    uint32_t shards = with_weights(
        self,
        (loom_stage_communication){"gradients", .op = op, gradient_bytes(self), LOOM_REDUCE_STREAM},
        self->unreduced, overlaps);
    uint32_t replicas = loom_stage_exchange(
        self, (loom_stage_communication){"gradients", LOOM_ROLE_REPLICA, LOOM_OP_ALL_REDUCE,
                                         is_last_time * gradient_bytes(self) *
                                             loom_shard_of(self->llm, self->unreduced),
                                         LOOM_REDUCE_STREAM});
    self->last_reduction = replicas != LOOM_NO_TASK ? replicas
                           : shards != LOOM_NO_TASK ? shards
                                                    : self->last_reduction;
    self->unreduced = (loom_weights){0};
}

static loom_weights weights_of(const loom_stage *self, loom_model_part part) {
    const loom_llm *llm = self->llm;
    if (part == LOOM_SPARSE_LAYER || part == LOOM_DENSE_LAYER)
        return loom_layer_weights(part == LOOM_SPARSE_LAYER ? llm : &self->plan->dense);
    bool is_embeddings = part == LOOM_HEAD && llm->tied_embeddings && llm->pp == 1;
    double weights = (is_embeddings ? 0 : loom_llm_embedding_weights(llm)) +
                     (part == LOOM_HEAD ? loom_llm_joining_weights(llm) : 0);
    return (loom_weights){weights / (double)llm->tp, 0};
}

static bool reshards(const loom_stage *self) {
    return self->llm->zero == 3 && self->llm->reshard;
}

uint32_t loom_stage_prefetch(loom_stage *self, loom_pass pass, loom_model_part part) {
    bool gathers_once = self->llm->zero == 3 || (self->llm->zero > 0 && self->llm->gather_overlap);
    bool is_sharded =
        reshards(self) || (gathers_once && pass.kind == LOOM_FORWARD && pass.is_first);
    return is_sharded ? gather_weights(self, weights_of(self, part), true) : LOOM_NO_TASK;
}

static bool reduces_every_time(const loom_stage *self) {
    return self->llm->zero == 2 || reshards(self);
}

void loom_stage_take_gradients(loom_stage *self, loom_pass pass, loom_model_part part) {
    loom_weights weights = weights_of(self, part);
    const loom_llm *llm = self->llm;
    if (!pass.is_last && !reduces_every_time(self))
        return;
    self->unreduced.dense += weights.dense;
    self->unreduced.expert += weights.expert;
    double bytes = gradient_bytes(self) * (self->unreduced.dense + self->unreduced.expert);
    if (llm->zero < 3 && !(llm->dp_overlap && bytes >= (double)llm->bucket))
        return;
    /* Gradients that are not kept whole cannot pile up. */
    if (reduces_every_time(self))
        loom_task_writer_await(&self->writer, self->last_reduction);
    reduce_gradients(self, pass.is_last, true);
}

void loom_stage_end_gradients(loom_stage *self, loom_pass pass) {
    if (self->llm->zero != 2 || self->llm->dp_overlap)
        return;
    reduce_gradients(self, pass.is_last, false);
    loom_task_writer_await(&self->writer, self->last_reduction);
}

void loom_stage_update(loom_stage *self) {
    const loom_llm *llm = self->llm;
    loom_weights own = loom_stage_weights(self->plan, self->number);
    reduce_gradients(self, true, false);
    loom_task_writer_await(&self->writer, self->last_reduction);
    double updated = llm->zero ? loom_shard_of(llm, own) : own.dense + own.expert;
    loom_stage_exchange(
        self, (loom_stage_communication){"gradients", LOOM_ROLE_MIRROR, LOOM_OP_ALL_REDUCE,
                                         gradient_bytes(self) * updated, LOOM_MAIN_STREAM});
    if (self->number == 0 || self->number == llm->pp - 1)
        loom_stage_exchange(
            self, (loom_stage_communication){"tied embeddings", LOOM_ROLE_ENDS, LOOM_OP_ALL_REDUCE,
                                             gradient_bytes(self) *
                                                 weights_of(self, LOOM_EMBEDDING).dense /
                                                 (llm->zero ? (double)llm->shard : 1),
                                             LOOM_MAIN_STREAM});
    loom_stage_exchange(self, (loom_stage_communication){"gradient norm", LOOM_ROLE_MODEL,
                                                         LOOM_OP_ALL_REDUCE, 4, LOOM_MAIN_STREAM});
    loom_stage_exchange(self, (loom_stage_communication){"gradient norm", LOOM_ROLE_SHARD,
                                                         LOOM_OP_ALL_REDUCE, llm->zero ? 4 : 0,
                                                         LOOM_MAIN_STREAM});
    loom_task_writer_name(&self->writer, "optimizer");
    loom_task_writer_compute(&self->writer,
                             loom_memory_time(self->machine, OPTIMIZER_TRAFFIC * updated) /
                                 (llm->pace * llm->speeds.elementwise));
    if ((llm->zero == 1 || llm->zero == 2) && !llm->gather_overlap)
        gather_weights(self, own, false);
}
