/* Writes a stage's step: its passes with the pipeline's sends and receives, and what data
 * parallelism does with weights and gradients. A bubble is nothing but a receive that has to
 * wait. */
#include "workloads/llm/training/stage.h"

#include <math.h>

/* What the host takes to launch a layer's kernels, as shares of server.layer_floor. */
#define FORWARD_LAUNCHES 0.27
#define BACKWARD_LAUNCHES 0.46
/* The model's head counts as this many layers. */
#define END_AS_LAYERS 0.5
/* A host that waits for a receive has launched nothing ahead. Fitted, as a share of layer_floor. */
#define RESTART_AFTER_RECEIVE 0.15
#define STALL_POWER 4.5 /* fitted */
#define LEAST_STALL 0.001
enum { OPTIMIZER_TRAFFIC = 40 }; /* bytes for each parameter */

static int64_t last_chunk(const loom_stage *self) {
    return self->llm->pp * self->llm->interleave - 1;
}

static uint32_t with_weights(loom_stage *self, loom_stage_communication how, loom_weights weights) {
    double each = how.bytes;
    how.role = LOOM_ROLE_SHARD;
    how.bytes = each * weights.dense;
    uint32_t dense = loom_stage_exchange(self, how);
    how.role = LOOM_ROLE_EXPERT_DATA;
    how.bytes = each * weights.expert;
    uint32_t expert = loom_stage_exchange(self, how);
    return expert != LOOM_NO_TASK ? expert : dense;
}

static uint32_t gather_weights(loom_stage *self, loom_weights weights) {
    return with_weights(
        self,
        (loom_stage_communication){"weights", .op = LOOM_OP_ALL_GATHER, 2, LOOM_GATHER_STREAM},
        weights);
}

static double gradient_bytes(const loom_stage *self) {
    return (double)self->llm->gradient_bits / 8;
}

static void reduce_gradients(loom_stage *self, bool is_last_time) {
    loom_op op = self->llm->zero ? LOOM_OP_REDUCE_SCATTER : LOOM_OP_ALL_REDUCE;
    uint32_t shards = with_weights(
        self,
        (loom_stage_communication){"gradients", .op = op, gradient_bytes(self), LOOM_REDUCE_STREAM},
        self->unreduced);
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

/* A pass goes through its chunk's parts: the embedding, each layer, and the head. */
typedef enum { EMBEDDING, DENSE_LAYER, LAYER, HEAD } part_kind;

static int64_t parts_in(const loom_stage *self, loom_pass pass) {
    return self->plan->chunk_layers[pass.chunk] + (pass.chunk == 0) +
           (pass.chunk == last_chunk(self));
}

static part_kind part_at(const loom_stage *self, loom_pass pass, int64_t turn) {
    int64_t count = parts_in(self, pass), place = pass.is_backward ? count - 1 - turn : turn;
    if (pass.chunk == 0 && place == 0)
        return EMBEDDING;
    if (pass.chunk == last_chunk(self) && place == count - 1)
        return HEAD;
    return place - (pass.chunk == 0) < loom_plan_dense_layers(self->plan, pass.chunk) ? DENSE_LAYER
                                                                                      : LAYER;
}

static loom_weights weights_of(const loom_stage *self, part_kind kind) {
    const loom_llm *llm = self->llm;
    if (kind == LAYER || kind == DENSE_LAYER)
        return loom_layer_weights(kind == LAYER ? llm : &self->plan->dense);
    bool is_embeddings = kind == HEAD && llm->tied_embeddings && llm->pp == 1;
    double weights = (is_embeddings ? 0 : loom_llm_embedding_weights(llm)) +
                     (kind == HEAD ? loom_llm_joining_weights(llm) : 0);
    return (loom_weights){weights / (double)llm->tp, 0};
}

static bool reshards(const loom_stage *self) {
    return self->llm->zero == 3 && self->llm->reshard;
}

/* Starts to gather a part's weights, if they are sharded now. */
static uint32_t prefetch(loom_stage *self, loom_pass pass, int64_t turn) {
    bool is_sharded =
        reshards(self) || (self->llm->zero == 3 && !pass.is_backward && pass.micro_batch == 0);
    return is_sharded && turn < parts_in(self, pass)
               ? gather_weights(self, weights_of(self, part_at(self, pass, turn)))
               : LOOM_NO_TASK;
}

static bool is_last_micro_batch(const loom_stage *self, loom_pass pass) {
    return pass.micro_batch == self->plan->micro_batches - 1;
}

static bool reduces_every_time(const loom_stage *self) {
    return self->llm->zero == 2 || reshards(self);
}

static void take_gradients(loom_stage *self, loom_pass pass, loom_weights weights) {
    const loom_llm *llm = self->llm;
    if (!is_last_micro_batch(self, pass) && !reduces_every_time(self))
        return;
    self->unreduced.dense += weights.dense;
    self->unreduced.expert += weights.expert;
    double bytes = gradient_bytes(self) * (self->unreduced.dense + self->unreduced.expert);
    if (llm->zero < 3 && !(llm->dp_overlap && bytes >= (double)llm->bucket))
        return;
    /* Gradients that are not kept whole cannot pile up. */
    if (reduces_every_time(self))
        loom_task_writer_await(&self->writer, self->last_reduction);
    reduce_gradients(self, is_last_micro_batch(self, pass));
}

static loom_task on_host(loom_stream_id stream, double time) {
    return (loom_task){
        .name = "launch", .kind = LOOM_TASK_HOST, .stream = stream, .duration = llround(time)};
}

static double launch_time(const loom_stage *self, loom_pass pass) {
    double layers = (double)self->plan->chunk_layers[pass.chunk];
    double again = self->llm->recompute == LOOM_FULL_RECOMPUTE ? FORWARD_LAUNCHES : 0;
    return (double)self->machine->layer_floor *
           (layers + (pass.chunk == last_chunk(self)) * END_AS_LAYERS) *
           (pass.is_backward ? BACKWARD_LAUNCHES + again : FORWARD_LAUNCHES);
}

/* Neither keeps an even pace, so a host and a GPU that are about as fast wait for each other. */
static double stall_time(double host, double device) {
    double longer = fmax(host, device), ratio = longer > 0 ? fmin(host, device) / longer : 0;
    double share = pow(1 + pow(ratio, STALL_POWER), 1 / STALL_POWER) - 1;
    return share > LEAST_STALL ? share * longer : 0;
}

/* Returns the gathering of the next pass's first weights. */
static uint32_t run_parts(loom_stage *self, loom_pass pass, uint32_t gathered,
                          const loom_pass *next) {
    static void (*const parts[])(loom_stage *, bool) = {
        loom_stage_embedding, loom_stage_dense_layer, loom_stage_layer, loom_stage_head};
    loom_task_writer_name(&self->writer, pass.is_backward ? "backward" : "forward");
    loom_task_writer_launch(&self->writer, on_host(LOOM_HOST_STREAM, launch_time(self, pass)));
    self->busy = 0;
    for (int64_t turn = 0, count = parts_in(self, pass); turn < count; turn++) {
        loom_task_writer_await(&self->writer, gathered);
        gathered =
            turn + 1 < count || !next ? prefetch(self, pass, turn + 1) : prefetch(self, *next, 0);
        parts[part_at(self, pass, turn)](self, pass.is_backward);
        if (pass.is_backward)
            take_gradients(self, pass, weights_of(self, part_at(self, pass, turn)));
    }
    loom_task_writer_await_launch(
        &self->writer, on_host(LOOM_MAIN_STREAM, stall_time(launch_time(self, pass), self->busy)),
        self->folding != LOOM_FOLDS_NOTHING);
    return parts_in(self, pass) || !next ? gathered : prefetch(self, *next, 0);
}

/* Each tensor-parallel rank passes on its share. */
static uint32_t pass_on(loom_stage *self, loom_pass pass, loom_op op) {
    bool is_onward = (op == LOOM_OP_SEND) != pass.is_backward;
    int64_t stages = self->llm->pp;
    if (pass.chunk == (is_onward ? last_chunk(self) : 0))
        return LOOM_NO_TASK;
    loom_stream_id streams = op == LOOM_OP_SEND ? LOOM_SEND_STREAMS : LOOM_RECEIVE_STREAMS;
    uint32_t index = loom_stage_exchange(
        self, (loom_stage_communication){
                  pass.is_backward ? "activation gradients" : "activations", LOOM_ROLE_PIPELINE, op,
                  self->activation_bytes / (double)self->llm->tp, streams + pass.is_backward});
    loom_task *task = loom_task_at(self->writer.graph, index);
    task->peer = (uint32_t)((self->number + (is_onward ? 1 : stages - 1)) % stages);
    task->tag = pass.is_backward;
    return index;
}

static void take_input(loom_stage *self, uint32_t received) {
    const loom_llm *llm = self->llm;
    loom_task_writer_await(&self->writer, received);
    loom_task restart =
        on_host(LOOM_MAIN_STREAM, RESTART_AFTER_RECEIVE * (double)self->machine->layer_floor);
    if (llm->pp > 1 && !llm->pp_overlap && restart.duration > 0)
        loom_task_writer_add(&self->writer, restart);
    if (received != LOOM_NO_TASK && !llm->sequence_parallel)
        loom_stage_exchange(
            self, (loom_stage_communication){"activations", LOOM_ROLE_TENSOR, LOOM_OP_ALL_GATHER,
                                             self->activation_bytes, LOOM_MAIN_STREAM});
}

static void update(loom_stage *self) {
    const loom_llm *llm = self->llm;
    loom_weights own = loom_stage_weights(self->plan, self->number);
    reduce_gradients(self, true);
    loom_task_writer_await(&self->writer, self->last_reduction);
    if (self->number == 0 || self->number == llm->pp - 1)
        loom_stage_exchange(self, (loom_stage_communication){
                                      "tied embeddings", LOOM_ROLE_ENDS, LOOM_OP_ALL_REDUCE,
                                      gradient_bytes(self) * weights_of(self, EMBEDDING).dense /
                                          (llm->zero ? (double)llm->shard : 1),
                                      LOOM_MAIN_STREAM});
    loom_stage_exchange(self, (loom_stage_communication){"gradient norm", LOOM_ROLE_MODEL,
                                                         LOOM_OP_ALL_REDUCE, 4, LOOM_MAIN_STREAM});
    loom_stage_exchange(self, (loom_stage_communication){"gradient norm", LOOM_ROLE_SHARD,
                                                         LOOM_OP_ALL_REDUCE, llm->zero ? 4 : 0,
                                                         LOOM_MAIN_STREAM});
    loom_task_writer_name(&self->writer, "optimizer");
    loom_task_writer_compute(
        &self->writer,
        loom_memory_time(self->machine, OPTIMIZER_TRAFFIC * (llm->zero ? loom_shard_of(llm, own)
                                                                       : own.dense + own.expert)));
    if (llm->zero == 1 || llm->zero == 2)
        gather_weights(self, own);
}

void loom_stage_step(loom_stage *self) {
    int64_t count = loom_plan_passes(self->plan);
    loom_pass next = loom_plan_pass(self->plan, self->number, 0);
    uint32_t gathered = prefetch(self, next, 0), received = pass_on(self, next, LOOM_OP_RECV);
    for (int64_t i = 1; i <= count; i++) {
        loom_pass pass = next;
        next = i < count ? loom_plan_pass(self->plan, self->number, i) : pass;
        take_input(self, received);
        if (i < count && self->llm->pp_overlap)
            received = pass_on(self, next, LOOM_OP_RECV);
        gathered = run_parts(self, pass, gathered, i < count ? &next : NULL);
        pass_on(self, pass, LOOM_OP_SEND);
        if (pass.is_backward && self->llm->zero == 2 && !self->llm->dp_overlap) {
            reduce_gradients(self, is_last_micro_batch(self, pass));
            loom_task_writer_await(&self->writer, self->last_reduction);
        }
        if (i < count && !self->llm->pp_overlap)
            received = pass_on(self, next, LOOM_OP_RECV);
    }
    update(self);
}
