/* Writes each rank's task graph for one step of a recommendation model. */
#include "workloads/dlrm/dlrm.h"
#include "workloads/llm/model/roofline.h"
#include "workloads/tasks/task_writer.h"

/* Each stream has a group of its own, whose index is one less. */
typedef enum { FOR_ROWS = 1, FOR_INDICES, FOR_GRADIENTS } stream_id;
enum { FIRST_HOST_GROUP = FOR_GRADIENTS }; /* then comes one for each host that is a holder */

enum {
    CROSS_BYTES = 8,      /* moved for each value by a cross layer's product and sum */
    ADAGRAD_TRAFFIC = 5,  /* bytes that Adagrad moves for each byte of weights */
    ROW_STATE_BYTES = 4,  /* of the optimiser, for each row */
    ACTIVATION_BYTES = 2, /* of each value */
};

/* Fitted: the small kernels with which a pooled exchange sorts, counts and packs its look-ups. */
enum { LOOKUP_KERNELS = 40, UPDATE_KERNELS = 80 };
/* Look-ups for each distinct row in Meta's production batches. It stands in where none is drawn. */
#define USUAL_REUSE 7.6

/* A run of dense layers. */
typedef struct {
    double forward;  /* picoseconds */
    double backward; /* picoseconds */
    double parameters;
    double flops;       /* for each sample */
    double activations; /* values kept for each sample */
} block;

typedef struct {
    block bottom;
    block interaction;
    block top;
} dense;

static void add_layer(const loom_dlrm *dlrm, block *own, double samples, double inputs,
                      double outputs) {
    loom_cost cost = loom_linear_cost(&dlrm->job->graph->machine, samples, inputs, outputs);
    own->forward += cost.forward;
    own->backward += cost.input_gradient + cost.weight_gradient;
    own->parameters += (inputs + 1) * outputs;
    own->flops += 2 * inputs * outputs;
    own->activations += outputs;
}

static block mlp(const loom_dlrm *dlrm, double samples, double inputs, loom_numbers widths) {
    block own = {0};
    for (size_t i = 0; i < widths.count; inputs = (double)widths.at[i++])
        add_layer(dlrm, &own, samples, inputs, (double)widths.at[i]);
    return own;
}

static void add_traffic(const loom_dlrm *dlrm, block *own, double bytes) {
    own->forward += loom_memory_time(&dlrm->job->graph->machine, bytes);
    own->backward += loom_memory_time(&dlrm->job->graph->machine, 2 * bytes);
}

static dense dense_of(const loom_dlrm *dlrm, double samples) {
    double last = (double)dlrm->bottom.at[dlrm->bottom.count - 1], width = last;
    double pairs = dlrm->tables->len * (dlrm->tables->len + 1.0) / 2;
    for (guint i = 0; i < dlrm->tables->len; i++)
        width += (double)loom_dlrm_table(dlrm, i)->dimension;
    block interaction = {.activations = width};
    for (int64_t i = 0; i < dlrm->cross_layers; i++) {
        add_layer(dlrm, &interaction, samples, width, (double)dlrm->cross_rank);
        add_layer(dlrm, &interaction, samples, (double)dlrm->cross_rank, width);
        add_traffic(dlrm, &interaction, samples * width * CROSS_BYTES);
        interaction.parameters -= (double)dlrm->cross_rank; /* the first product has no bias */
    }
    if (dlrm->cross_layers == 0) { /* its products are too small to be bound by arithmetic */
        add_traffic(dlrm, &interaction, samples * (width + pairs) * ACTIVATION_BYTES);
        interaction.flops = 2 * pairs * last;
    }
    return (dense){mlp(dlrm, samples, (double)dlrm->dense_features, dlrm->bottom), interaction,
                   mlp(dlrm, samples, dlrm->cross_layers ? width : last + pairs, dlrm->top)};
}

#define IN_ALL(parts, field) ((parts).bottom.field + (parts).interaction.field + (parts).top.field)

static int64_t bounded(double bytes) {
    return (int64_t)MIN(bytes, 0x1p58);
}

loom_memory_use loom_dlrm_dense_memory(const loom_dlrm *dlrm) {
    double samples = (double)loom_samples_of(dlrm, dlrm->job->plan.ranks - 1);
    dense parts = dense_of(dlrm, samples);
    int64_t weights = bounded(IN_ALL(parts, parameters) * (double)dlrm->element_bytes);
    return (loom_memory_use){weights, dlrm->serves ? 0 : weights, dlrm->serves ? 0 : weights,
                             bounded(samples * IN_ALL(parts, activations) * ACTIVATION_BYTES)};
}

typedef struct {
    const loom_dlrm *dlrm;
    const loom_dlrm_exchange *exchange;
    const loom_dlrm_load *load;
    uint32_t rank;
    loom_task_writer writer;
} step_builder;

static void compute(step_builder *self, const char *name, double time) {
    loom_task_writer_name(&self->writer, name);
    loom_task_writer_compute(&self->writer, time);
}

static uint64_t bytes_of(const GArray *lookups) {
    uint64_t bytes = 0;
    for (guint i = 0; i < lookups->len; i++)
        bytes += g_array_index(lookups, loom_lookup, i).bytes;
    return bytes;
}

static void work_on_tables(step_builder *self, const char *name, double bytes, int kernels) {
    const loom_machine *machine = &self->dlrm->job->graph->machine;
    compute(self, name,
            loom_memory_time(machine, bytes) +
                (self->exchange->forward ? kernels * loom_kernel_start(machine) : 0));
}

/* A row is updated once, with the sum of the gradients of all its look-ups. */
static double updated_bytes(const step_builder *self) {
    const loom_dlrm_load *load = self->load;
    const loom_job_row *row = &self->dlrm->job->plan.row;
    if (load->backward)
        return load->read_bytes + (double)bytes_of(load->backward);
    return load->read_bytes /
           (row->rows_read ? (double)row->lookups / (double)row->rows_read : USUAL_REUSE);
}

static uint32_t add(step_builder *self, const char *name, stream_id stream, loom_task task) {
    task.name = name;
    task.kind = LOOM_TASK_COMMUNICATION;
    task.stream = stream;
    task.group = stream - 1;
    task.use = stream == FOR_GRADIENTS ? LOOM_FOR_DATA : LOOM_FOR_EMBEDDING;
    return loom_task_writer_add(&self->writer, task);
}

/* Its size is what the rank sends. */
static uint32_t all_to_all(step_builder *self, const char *name, stream_id stream,
                           const loom_traffic *traffic) {
    uint32_t ranks = self->dlrm->job->plan.ranks;
    uint64_t sent = 0, received = 0;
    for (uint32_t peer = 0; peer < ranks; peer++) {
        sent += loom_traffic_between(traffic, ranks, self->rank, peer);
        received += loom_traffic_between(traffic, ranks, peer, self->rank);
    }
    return add(self, name, stream,
               (loom_task){.op = LOOM_OP_ALL_TO_ALL,
                           .bytes = sent,
                           .empty = sent + received == 0,
                           .traffic = traffic});
}

/* Between the GPUs of a host that is a holder. Returns the task, or else `before`. */
static uint32_t within_holder(step_builder *self, const char *name, loom_op op, uint32_t before) {
    uint32_t gpus = self->dlrm->holder_gpus;
    if (gpus == 1 || self->load->held_bytes == 0)
        return before;
    uint32_t index =
        add(self, name, FOR_ROWS, (loom_task){.op = op, .bytes = (uint64_t)self->load->held_bytes});
    loom_task_at(self->writer.graph, index)->group = FIRST_HOST_GROUP + self->rank / gpus;
    return index;
}

/* A get does not involve the holder's rank, so in training a barrier says that all have written. */
static uint32_t get(step_builder *self, const char *name, const GArray *lookups) {
    uint32_t last = LOOM_NO_TASK;
    if (!self->dlrm->serves)
        last = add(self, "barrier", FOR_ROWS, (loom_task){.op = LOOM_OP_BARRIER});
    if (lookups->len == 0)
        return last;
    self->dlrm->job->plan.step_bytes += (double)bytes_of(lookups);
    return add(self, name, FOR_ROWS,
               (loom_task){.op = LOOM_OP_GET,
                           .bytes = bytes_of(lookups),
                           .sequence = lookups == self->load->backward,
                           .peer = LOOM_ANY,
                           .tag = LOOM_ANY,
                           .lookups = lookups});
}

static uint32_t reduce(step_builder *self, double parameters, int64_t more_bytes) {
    const loom_dlrm *dlrm = self->dlrm;
    double bytes = (parameters + (double)more_bytes / (double)dlrm->element_bytes) *
                   (double)dlrm->exchange_bytes;
    return add(self, "gradients", FOR_GRADIENTS,
               (loom_task){.op = LOOM_OP_ALL_REDUCE,
                           .bytes = (uint64_t)MIN(bytes, 0x1p50),
                           .empty = bytes == 0});
}

static void add_forward(step_builder *self, const dense *parts) {
    const loom_dlrm_exchange *exchange = self->exchange;
    const loom_dlrm_load *load = self->load;
    uint32_t rows = load->forward ? get(self, "embeddings", load->forward) : LOOM_NO_TASK;
    if (exchange->indices && !self->dlrm->prefetch)
        loom_task_writer_await(&self->writer,
                               all_to_all(self, "indices", FOR_INDICES, exchange->indices));
    work_on_tables(self, "look-up", load->read_bytes + load->pooled_bytes, LOOKUP_KERNELS);
    within_holder(self, "partial sums", LOOM_OP_REDUCE_SCATTER, LOOM_NO_TASK);
    if (exchange->forward)
        rows = all_to_all(self, "embeddings", FOR_ROWS, exchange->forward);
    compute(self, "bottom MLP", parts->bottom.forward);
    loom_task_writer_await(&self->writer, rows);
    if (exchange->indices && self->dlrm->prefetch)
        all_to_all(self, "indices", FOR_INDICES, exchange->indices);
    compute(self, "interaction", parts->interaction.forward);
    compute(self, "top MLP", parts->top.forward);
}

static void add_backward(step_builder *self, const dense *parts) {
    const loom_dlrm_load *load = self->load;
    int64_t replicated = self->exchange->replicated_bytes;
    compute(self, "top MLP backward", parts->top.backward);
    reduce(self, parts->top.parameters, 0);
    compute(self, "interaction backward", parts->interaction.backward);
    uint32_t rows = load->backward ? get(self, "embedding gradients", load->backward)
                                   : all_to_all(self, "embedding gradients", FOR_ROWS,
                                                self->exchange->backward);
    rows = within_holder(self, "gradients of sums", LOOM_OP_ALL_GATHER, rows);
    reduce(self, parts->interaction.parameters, 0);
    compute(self, "bottom MLP backward", parts->bottom.backward);
    uint32_t reduced = reduce(self, parts->bottom.parameters, replicated);
    loom_task_writer_await(&self->writer, rows);
    work_on_tables(self, "table update", 2 * updated_bytes(self) + load->pooled_bytes,
                   UPDATE_KERNELS);
    loom_task_writer_await(&self->writer, reduced);
    compute(self, "optimizer",
            loom_memory_time(&self->dlrm->job->graph->machine,
                             ADAGRAD_TRAFFIC *
                                 (IN_ALL(*parts, parameters) * (double)self->dlrm->element_bytes +
                                  (double)replicated)));
}

static void note_memory(const step_builder *self, loom_memory_use use) {
    loom_job *job = self->dlrm->job;
    int64_t replicated = self->exchange->replicated_bytes, trains = !self->dlrm->serves;
    use.weights += self->load->weight_bytes + replicated;
    use.gradients += trains * replicated;
    use.optimizer += trains * (self->load->rows * ROW_STATE_BYTES + replicated);
    use.activations += bounded(self->load->pooled_bytes);
    self->writer.graph->memory_bytes = loom_memory_total(use);
    if (loom_memory_total(use) > loom_memory_total(job->plan.row.memory))
        job->plan.row.memory = use;
}

void loom_dlrm_add_steps(const loom_dlrm *dlrm, const loom_dlrm_exchange *exchange) {
    loom_job *job = dlrm->job;
    const GArray *all = loom_program_group(job->plan.program, 0)->ranks;
    static const char *const names[] = {"indices", "dense"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        g_array_append_vals(loom_program_group(job->plan.program,
                                               loom_program_add_group(job->plan.program, names[i]))
                                ->ranks,
                            all->data, all->len);
    for (uint32_t first = 0; dlrm->holder_gpus > 1 && first < all->len; first += dlrm->holder_gpus)
        g_array_append_vals(loom_program_group(job->plan.program,
                                               loom_program_add_group(job->plan.program, "holder"))
                                ->ranks,
                            &g_array_index(all, uint32_t, first), dlrm->holder_gpus);
    job->plan.program->has_gets = dlrm->exchange != LOOM_POOLED;
    job->plan.program->reduces_gets = dlrm->exchange == LOOM_BY_GET_REDUCE;
    const loom_memory_use memory = loom_dlrm_dense_memory(dlrm);
    const dense most = dense_of(dlrm, (double)loom_samples_of(dlrm, job->plan.ranks - 1));
    const dense least = dense_of(dlrm, (double)loom_samples_of(dlrm, 0));
    job->plan.row.model_flops = (dlrm->serves ? 1 : 3) * (double)dlrm->batch * IN_ALL(most, flops);
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++) {
        step_builder self = {dlrm, exchange, &exchange->loads[rank], rank,
                             loom_task_writer_begin()};
        const dense *parts =
            loom_samples_of(dlrm, rank) == loom_samples_of(dlrm, 0) ? &least : &most;
        add_forward(&self, parts);
        if (!dlrm->serves)
            add_backward(&self, parts);
        loom_task_writer_end(&self.writer);
        note_memory(&self, memory);
        g_ptr_array_add(job->plan.program->graphs, self.writer.graph);
    }
}
