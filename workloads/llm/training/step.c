/* Writes a stage's step: its passes, with the host's launches and the pipeline's sends and
 * receives. A bubble is nothing but a receive that has to wait. */
#include "workloads/llm/training/stage.h"

#include <math.h>

/* What the host takes to launch a layer's kernels, as shares of server.layer_floor. */
#define FORWARD_LAUNCHES 0.27
#define BACKWARD_LAUNCHES 0.46
#define WEIGHT_LAUNCHES 0.1 /* of those, for the weights' gradients */
/* These count as so many layers: the model's head; a layer's routing and dispatch; each of its
 * experts on the GPU; and what the host does between two steps. */
#define END_AS_LAYERS 0.5
#define ROUTING_AS_LAYERS 1.0
#define EXPERT_AS_LAYERS 0.05
#define BETWEEN_STEPS 2.0
#define LAUNCHES_WITH_CASTS 1.5 /* over those at 16 bits */
/* A host that waits for a receive has launched nothing ahead. Fitted, as a share of layer_floor. */
#define RESTART_AFTER_RECEIVE 0.15
#define STALL_POWER 4.5 /* fitted */
#define LEAST_STALL 0.001

/* A pass, while it is being written. */
typedef struct {
    loom_pass pass;
    const loom_pass *next; /* in the schedule, or NULL */
    uint32_t input;        /* the task that receives it, or LOOM_NO_TASK */
    int64_t turn;          /* how many of its parts are done */
    int phase;             /* of the present part */
    loom_dispatch started;
    bool is_done;
} pass_cursor;

static int64_t last_chunk(const loom_stage *self) {
    return self->llm->pp * self->llm->interleave - 1;
}

static int64_t parts_in(const loom_stage *self, loom_pass pass) {
    return self->plan->chunk_layers[pass.chunk] + (pass.chunk == 0) +
           (pass.chunk == last_chunk(self));
}

static loom_model_part part_at(const loom_stage *self, loom_pass pass, int64_t turn) {
    int64_t count = parts_in(self, pass),
            place = loom_pass_is_backward(pass) ? count - 1 - turn : turn;
    if (pass.chunk == 0 && place == 0)
        return LOOM_EMBEDDING;
    if (pass.chunk == last_chunk(self) && place == count - 1)
        return LOOM_HEAD;
    return place - (pass.chunk == 0) < loom_plan_dense_layers(self->plan, pass.chunk)
               ? LOOM_DENSE_LAYER
               : LOOM_SPARSE_LAYER;
}

static uint32_t prefetch(loom_stage *self, const loom_pass *pass, int64_t turn) {
    return pass && turn < parts_in(self, *pass)
               ? loom_stage_prefetch(self, *pass, part_at(self, *pass, turn))
               : LOOM_NO_TASK;
}

static loom_task on_host(loom_stream_id stream, double time) {
    return (loom_task){
        .name = "launch", .kind = LOOM_TASK_HOST, .stream = stream, .duration = llround(time)};
}

static double launch_time(const loom_stage *self, loom_pass pass) {
    const loom_llm *llm = self->llm;
    double layers = (double)self->plan->chunk_layers[pass.chunk];
    double sparse = layers - (double)loom_plan_dense_layers(self->plan, pass.chunk);
    layers +=
        sparse * (ROUTING_AS_LAYERS + EXPERT_AS_LAYERS * (double)llm->experts / (double)llm->ep);
    layers *= llm->precision == LOOM_BF16 ? 1 : LAUNCHES_WITH_CASTS;
    double again = self->llm->recompute == LOOM_FULL_RECOMPUTE ? FORWARD_LAUNCHES : 0;
    const double shares[] = {[LOOM_FORWARD] = FORWARD_LAUNCHES,
                             [LOOM_BACKWARD] = BACKWARD_LAUNCHES + again,
                             [LOOM_INPUT_GRADIENTS] = BACKWARD_LAUNCHES - WEIGHT_LAUNCHES + again,
                             [LOOM_WEIGHT_GRADIENTS] = WEIGHT_LAUNCHES};
    return (double)self->llm->speeds.layer_floor *
           (layers + (pass.chunk == last_chunk(self)) * END_AS_LAYERS) * shares[pass.kind];
}

/* Neither keeps an even pace, so a host and a GPU that are about as fast wait for each other. */
static double stall_time(double host, double device) {
    double longer = fmax(host, device), ratio = longer > 0 ? fmin(host, device) / longer : 0;
    double share = pow(1 + pow(ratio, STALL_POWER), 1 / STALL_POWER) - 1;
    return share > LEAST_STALL ? share * longer : 0;
}

/* Each tensor-parallel rank passes on its share. */
static uint32_t pass_on(loom_stage *self, loom_pass pass, loom_op op) {
    bool is_backward = loom_pass_is_backward(pass), is_onward = (op == LOOM_OP_SEND) != is_backward;
    if (pass.kind == LOOM_WEIGHT_GRADIENTS || pass.chunk == (is_onward ? last_chunk(self) : 0))
        return LOOM_NO_TASK;
    int64_t stages = self->llm->pp;
    bool is_reversed = pass.chunk % stages != self->number;
    uint32_t way = 2U * is_reversed + is_backward;
    loom_stream_id streams = op == LOOM_OP_SEND ? LOOM_SEND_STREAMS : LOOM_RECEIVE_STREAMS;
    uint32_t index = loom_stage_exchange(
        self, (loom_stage_communication){
                  is_backward ? "activation gradients" : "activations", LOOM_ROLE_PIPELINE, op,
                  self->activation_bytes / (double)self->llm->tp, streams + way});
    loom_task *task = loom_task_at(self->writer.graph, index);
    task->peer = (uint32_t)((self->number + (is_onward != is_reversed ? 1 : stages - 1)) % stages);
    task->tag = way;
    return index;
}

static void take_input(loom_stage *self, const pass_cursor *own) {
    const loom_llm *llm = self->llm;
    if (own->pass.kind == LOOM_WEIGHT_GRADIENTS)
        return;
    loom_task_writer_await(&self->writer, own->input);
    loom_task restart =
        on_host(LOOM_MAIN_STREAM, RESTART_AFTER_RECEIVE * (double)self->llm->speeds.layer_floor);
    if (llm->pp > 1 && !llm->pp_overlap && restart.duration > 0)
        loom_task_writer_add(&self->writer, restart);
    if (own->input != LOOM_NO_TASK && !llm->sequence_parallel)
        loom_stage_exchange(
            self, (loom_stage_communication){"activations", LOOM_ROLE_TENSOR, LOOM_OP_ALL_GATHER,
                                             self->activation_bytes, LOOM_MAIN_STREAM});
}

static void name_compute(loom_stage *self, loom_pass pass) {
    static const char *const names[] = {"forward", "backward", "backward", "weight gradients"};
    loom_task_writer_name(&self->writer, names[pass.kind]);
}

/* Writes the pass up to its next exchange with the experts, or to its end. */
static void advance(loom_stage *self, pass_cursor *own) {
    int64_t count = parts_in(self, own->pass);
    for (size_t i = 0; i < G_N_ELEMENTS(own->started.tasks); i++)
        loom_task_writer_await(&self->writer, own->started.tasks[i]);
    own->started = LOOM_NO_DISPATCH;
    while (own->turn < count) {
        loom_model_part part = part_at(self, own->pass, own->turn);
        if (own->phase == 0) {
            loom_task_writer_await(&self->writer, self->gathered);
            self->gathered = own->turn + 1 < count ? prefetch(self, &own->pass, own->turn + 1)
                                                   : prefetch(self, own->next, 0);
        }
        if (loom_stage_phase(self, part, own->pass.kind, own->phase++, &own->started)) {
            if (loom_pass_ends_micro_batch(own->pass))
                loom_stage_take_gradients(self, own->pass, part);
            own->turn++;
            own->phase = 0;
        }
        if (own->started.tasks[0] != LOOM_NO_TASK || own->started.tasks[2] != LOOM_NO_TASK)
            return;
    }
    own->is_done = true;
}

static void begin_launches(loom_stage *self, double time) {
    loom_task_writer_launch(&self->writer, on_host(LOOM_HOST_STREAM, time));
    self->busy = 0;
}

static void end_launches(loom_stage *self, double time) {
    loom_task_writer_await_launch(&self->writer,
                                  on_host(LOOM_MAIN_STREAM, stall_time(time, self->busy)),
                                  self->folding != LOOM_FOLDS_NOTHING);
}

static void run_alone(loom_stage *self, pass_cursor *own) {
    name_compute(self, own->pass);
    begin_launches(self, launch_time(self, own->pass));
    while (!own->is_done)
        advance(self, own);
    end_launches(self, launch_time(self, own->pass));
    if (parts_in(self, own->pass) == 0)
        self->gathered = prefetch(self, own->next, 0);
    pass_on(self, own->pass, LOOM_OP_SEND);
    if (loom_pass_ends_micro_batch(own->pass))
        loom_stage_end_gradients(self, own->pass);
}

/* The two take turns, and pass their outputs on once both have ended. */
static void run_pair(loom_stage *self, pass_cursor *pair) {
    double launching = launch_time(self, pair[0].pass) + launch_time(self, pair[1].pass);
    begin_launches(self, launching);
    self->is_paired = true;
    for (int turn = 0; !pair[0].is_done || !pair[1].is_done; turn++) {
        pass_cursor *own = &pair[turn % 2];
        if (own->is_done)
            continue;
        if (turn == 1)
            take_input(self, own);
        name_compute(self, own->pass);
        advance(self, own);
    }
    self->is_paired = false;
    end_launches(self, launching);
    pass_on(self, pair[0].pass, LOOM_OP_SEND);
    pass_on(self, pair[1].pass, LOOM_OP_SEND);
}

/* The passes that run together: one, or a pair. */
typedef struct {
    pass_cursor cursors[2];
    guint count;
} pass_group;

/* Starts to receive the inputs of the group that begins at `first`. */
static pass_group receive(loom_stage *self, const GArray *passes, guint first) {
    pass_group group = {0};
    for (guint i = first;
         i < passes->len && (i == first || g_array_index(passes, loom_pass, i - 1).is_paired);
         i++) {
        const loom_pass *pass = &g_array_index(passes, loom_pass, i);
        group.cursors[group.count++] = (pass_cursor){.pass = *pass,
                                                     .next = i + 1 < passes->len ? pass + 1 : NULL,
                                                     .input = pass_on(self, *pass, LOOM_OP_RECV),
                                                     .started = LOOM_NO_DISPATCH};
    }
    return group;
}

void loom_stage_step(loom_stage *self, const GArray *passes) {
    self->gathered = prefetch(self, &g_array_index(passes, loom_pass, 0), 0);
    pass_group next = receive(self, passes, 0);
    for (guint end = 0; next.count > 0;) {
        pass_group group = next;
        end += group.count;
        take_input(self, group.cursors);
        if (self->llm->pp_overlap)
            next = receive(self, passes, end);
        (group.count == 1 ? run_alone : run_pair)(self, group.cursors);
        if (!self->llm->pp_overlap)
            next = receive(self, passes, end);
    }
    loom_stage_update(self);
    loom_task between =
        on_host(LOOM_MAIN_STREAM, BETWEEN_STEPS * (double)self->llm->speeds.layer_floor);
    if (between.duration > 0)
        loom_task_writer_add(&self->writer, between);
}
