/* Writes the operators of one layer, with their tensor- and context-parallel collectives. */
#include "workloads/collectives/nccl/nccl.h"
#include "workloads/llm/training/stage.h"

#include <math.h>

uint32_t loom_stage_exchange(loom_stage *self, loom_stage_communication exchange) {
    static const loom_use uses[LOOM_ROLE_COUNT] = {
        LOOM_FOR_TENSOR, LOOM_FOR_CONTEXT, LOOM_FOR_EXPERT, LOOM_FOR_PIPELINE,
        LOOM_FOR_DATA,   LOOM_FOR_DATA,    LOOM_FOR_DATA,   LOOM_FOR_PIPELINE,
        LOOM_FOR_OTHER,  LOOM_FOR_EXPERT,  LOOM_FOR_EXPERT, LOOM_FOR_DATA};
    if (loom_role_size(self->llm, exchange.role) == 1 || exchange.bytes == 0)
        return LOOM_NO_TASK;
    /* A tensor-parallel group may span experts whose loads differ. */
    bool sizes_differ = exchange.role == LOOM_ROLE_TENSOR && self->llm->expert_skew > 1 &&
                        self->llm->expert_tp > 1 && loom_llm_expert_span(self->llm) > 1;
    return loom_task_writer_add(&self->writer,
                                (loom_task){.name = exchange.name,
                                            .kind = LOOM_TASK_COMMUNICATION,
                                            .stream = exchange.stream,
                                            .op = exchange.op,
                                            .group = exchange.role,
                                            .sizes_differ = sizes_differ,
                                            .use = (uint8_t)uses[exchange.role],
                                            .bytes = (uint64_t)ceil(fmin(exchange.bytes, 0x1p50))});
}

static void compute(loom_stage *self, double time) {
    self->busy += time;
    loom_task_writer_compute(&self->writer, time);
}

void loom_stage_share_processors(loom_stage *self, uint32_t task) {
    if (task == LOOM_NO_TASK)
        return;
    const loom_task *own = loom_task_at(self->writer.graph, task);
    double bytes = (double)own->bytes *
                   loom_op_bus_factor(own->op, (uint32_t)loom_role_size(self->llm, own->group));
    double rate = (double)self->machine->nvlink_rate * self->machine->type->nvlink_efficiency;
    compute(self, self->llm->overlap_slowdown * bytes * LOOM_BYTE_AT_1BPS / rate);
}

static double weight_time(const loom_stage *self, loom_cost cost) {
    return self->defers_weights ? 0 : cost.weight_gradient;
}

static double time_of(const loom_stage *self, loom_cost cost, bool is_backward) {
    return is_backward ? cost.input_gradient + weight_time(self, cost) : cost.forward;
}

static bool folds(const loom_stage *self) {
    return self->folding == LOOM_FOLDS_ALL ||
           (self->folding == LOOM_FOLDS_UNTIL_REDUCING && self->last_reduction == LOOM_NO_TASK);
}

/* `beside` is compute that may hide it. */
static void among_tensor(loom_stage *self, loom_op op, double bytes, double beside) {
    loom_time time =
        bytes > 0 && self->llm->tp > 1
            ? loom_nccl_time_in_host(self->job, (uint32_t)self->llm->tp, op, ceil(bytes))
            : 0;
    double exposed = fmax((double)time - beside, 0);
    double lost = 2 * self->llm->overlap_slowdown * fmin((double)time, beside);
    self->busy += exposed;
    if (time > 0 && folds(self)) {
        self->busy += beside;
        loom_task_writer_fold(&self->writer, LOOM_ROLE_TENSOR, time, beside);
        compute(self, lost);
        return;
    }
    uint32_t task = loom_stage_exchange(
        self, (loom_stage_communication){"tensor", LOOM_ROLE_TENSOR, op, bytes,
                                         beside > 0 ? LOOM_TENSOR_STREAM : LOOM_MAIN_STREAM});
    compute(self, beside);
    loom_task_writer_await(&self->writer, beside > 0 ? task : LOOM_NO_TASK);
    compute(self, lost);
}

static loom_op reduction(const loom_stage *self) {
    return self->llm->sequence_parallel ? LOOM_OP_REDUCE_SCATTER : LOOM_OP_ALL_REDUCE;
}

/* Gathers a region's input, for compute that takes `time`. */
static void gather(loom_stage *self, double bytes, double time, bool overlaps) {
    among_tensor(self, LOOM_OP_ALL_GATHER, self->llm->sequence_parallel ? bytes : 0,
                 overlaps ? time : 0);
    compute(self, overlaps ? 0 : time);
}

/* A tensor-parallel region opens by gathering its input, and closes by reducing its output. What
 * overlaps is cut into pieces with its matrix product, so the two run side by side. */
static void open_region(loom_stage *self, double bytes, double time) {
    gather(self, bytes, time, self->llm->tp_overlap == LOOM_FULL_OVERLAP);
}

static void close_region(loom_stage *self, double bytes, loom_cost cost, bool is_backward) {
    bool overlaps =
        self->llm->tp_overlap >= (is_backward ? LOOM_BACKWARD_OVERLAP : LOOM_FULL_OVERLAP);
    double last = is_backward ? weight_time(self, cost) : cost.forward;
    if (is_backward)
        gather(self, bytes, cost.input_gradient, overlaps);
    compute(self, overlaps ? 0 : last);
    among_tensor(self, reduction(self), bytes, overlaps ? last : 0);
}

static uint32_t among_context(loom_stage *self, loom_op op, double bytes) {
    return loom_stage_exchange(
        self, (loom_stage_communication){"context", LOOM_ROLE_CONTEXT, op, bytes,
                                         op == LOOM_OP_SEND_RECV ? LOOM_CONTEXT_STREAM
                                                                 : LOOM_MAIN_STREAM});
}

static void attend(loom_stage *self, bool is_backward) {
    const loom_llm *llm = self->llm;
    double time = time_of(self, self->costs.scores, is_backward), ranks = (double)llm->cp;
    double queries = 2 * self->tokens * loom_llm_query_width(llm) / (double)llm->tp;
    double outputs = 2 * self->tokens * loom_llm_output_width(llm) / (double)llm->tp;
    double keys_and_values = 2 * self->tokens * loom_llm_key_value_width(llm, llm->tp);
    if (is_backward && llm->recompute == LOOM_SELECTIVE && !llm->flash_attention)
        time += self->costs.scores.forward;
    if (is_backward && llm->recompute == LOOM_SELECTIVE && llm->kv_rank)
        compute(self, self->costs.projections.forward);
    if (llm->cp_method == LOOM_CP_RING) {
        for (int64_t turn = 1; turn <= llm->cp; turn++) {
            uint32_t next = among_context(self, LOOM_OP_SEND_RECV,
                                          turn < llm->cp ? (1 + is_backward) * keys_and_values : 0);
            loom_stage_share_processors(self, next);
            compute(self, time / ranks);
            loom_task_writer_await(&self->writer, next);
        }
    } else if (llm->cp_method == LOOM_CP_ALL_GATHER) {
        among_context(self, LOOM_OP_ALL_GATHER, is_backward ? 0 : ranks * keys_and_values);
        compute(self, time);
        among_context(self, LOOM_OP_REDUCE_SCATTER, is_backward ? ranks * keys_and_values : 0);
    } else {
        among_context(self, LOOM_OP_ALL_TO_ALL, is_backward ? outputs : queries + keys_and_values);
        compute(self, time);
        among_context(self, LOOM_OP_ALL_TO_ALL, is_backward ? queries + keys_and_values : outputs);
    }
}

static void attention(loom_stage *self, bool is_backward) {
    const loom_layer_costs *costs = &self->costs;
    open_region(self, self->activation_bytes,
                time_of(self, is_backward ? costs->output : costs->projections, is_backward));
    attend(self, is_backward);
    close_region(self, self->activation_bytes, is_backward ? costs->projections : costs->output,
                 is_backward);
}

/* Its two matrix products are taken as equal. */
static void mlp(loom_stage *self, double bytes, loom_cost cost, bool is_backward) {
    loom_cost half = {cost.forward / 2, cost.input_gradient / 2, cost.weight_gradient / 2};
    open_region(self, bytes, time_of(self, half, is_backward));
    close_region(self, bytes, half, is_backward);
}

/* Some software keeps attention's result, and that of every other matrix product. */
static void recompute_selected(loom_stage *self, double mlp_time) {
    if (self->llm->recompute == LOOM_SELECTIVE)
        compute(self, self->llm->habits.selective_share * (self->costs.projections.forward +
                                                           self->costs.output.forward + mlp_time));
}

static void dense_layer(loom_stage *self, bool is_backward) {
    if (!is_backward || self->llm->recompute == LOOM_FULL_RECOMPUTE) {
        attention(self, false);
        mlp(self, self->activation_bytes, self->dense_mlp, false);
    }
    if (is_backward) {
        recompute_selected(self, self->dense_mlp.forward);
        mlp(self, self->activation_bytes, self->dense_mlp, true);
        attention(self, true);
    }
}

/* The router, and the shared experts. Those use the routed experts' gathering, if there is one. */
static loom_dispatch route(loom_stage *self, bool is_backward) {
    const loom_llm *llm = self->llm;
    if (llm->shared_experts && loom_llm_expert_span(llm) > 1)
        mlp(self, self->activation_bytes, self->costs.mlp, is_backward);
    else
        compute(self, time_of(self, self->costs.mlp, is_backward));
    return loom_stage_dispatch(self, false, llm->precision != LOOM_BF16 && !is_backward);
}

static loom_dispatch run_experts(loom_stage *self, bool is_backward) {
    const loom_llm *llm = self->llm;
    /* Without an exchange between them, the experts of one GPU share one gathering. */
    double copies = llm->ep > 1 && llm->sequence_parallel ? self->load * (double)llm->top_k : 1;
    mlp(self, llm->expert_tp > 1 ? copies * self->activation_bytes : 0, self->costs.experts,
        is_backward);
    return loom_stage_dispatch(self, true, false);
}

/* Returns whether that was the last phase. */
static bool sparse_layer(loom_stage *self, bool is_backward, int phase, loom_dispatch *started) {
    enum { ROUTE, EXPERTS, ROUTE_BACK, EXPERTS_BACK, ATTENTION_BACK };
    phase += is_backward && self->llm->recompute != LOOM_FULL_RECOMPUTE ? ROUTE_BACK : ROUTE;
    if (phase == ROUTE || phase == ATTENTION_BACK)
        attention(self, phase == ATTENTION_BACK);
    if (phase == ROUTE_BACK)
        recompute_selected(self, self->costs.mlp.forward + self->costs.experts.forward);
    if (phase == ROUTE || phase == ROUTE_BACK)
        *started = route(self, phase == ROUTE_BACK);
    if (phase == EXPERTS || phase == EXPERTS_BACK)
        *started = run_experts(self, phase == EXPERTS_BACK);
    return phase == (is_backward ? ATTENTION_BACK : EXPERTS);
}

static void embedding(loom_stage *self, bool is_backward) {
    if (is_backward)
        gather(self, self->activation_bytes, 0, false);
    compute(self, time_of(self, self->costs.embedding, is_backward));
    if (!is_backward)
        among_tensor(self, reduction(self), self->activation_bytes, 0);
}

/* The loss needs each token's largest logit, its target's, and their sum. */
static void head(loom_stage *self, bool is_backward) {
    if (is_backward) {
        close_region(self, self->activation_bytes, self->costs.head, true);
        return;
    }
    open_region(self, self->activation_bytes, self->costs.head.forward);
    for (int i = 0; i < 3; i++)
        among_tensor(self, LOOM_OP_ALL_REDUCE, 4 * self->tokens, 0);
}

static double weight_gradients_of(const loom_stage *self, loom_model_part part) {
    const loom_layer_costs *costs = &self->costs;
    if (part == LOOM_EMBEDDING || part == LOOM_HEAD)
        return (part == LOOM_HEAD ? costs->head : costs->embedding).weight_gradient;
    return costs->projections.weight_gradient + costs->output.weight_gradient +
           (part == LOOM_DENSE_LAYER ? self->dense_mlp.weight_gradient
                                     : costs->mlp.weight_gradient + costs->experts.weight_gradient);
}

bool loom_stage_phase(loom_stage *self, loom_model_part part, loom_pass_kind kind, int phase,
                      loom_dispatch *started) {
    bool is_backward = kind != LOOM_FORWARD;
    self->defers_weights = kind == LOOM_INPUT_GRADIENTS;
    *started = LOOM_NO_DISPATCH;
    if (kind == LOOM_WEIGHT_GRADIENTS)
        compute(self, weight_gradients_of(self, part));
    else if (part == LOOM_SPARSE_LAYER)
        return sparse_layer(self, is_backward, phase, started);
    else
        (part == LOOM_EMBEDDING ? embedding
         : part == LOOM_HEAD    ? head
                                : dense_layer)(self, is_backward);
    return true;
}
