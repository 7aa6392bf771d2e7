/* Runs a replica's batches on one of its hosts, and sends and receives that host's part of the KV
 * caches. All the layers' collectives of a batch are one transfer for each GPU: on its NVLink, and
 * to its counterpart on another host. Their latencies are waited out first. */
#include "workloads/collectives/nccl/nccl.h"
#include "workloads/llm/serving/replica.h"

#include <math.h>

/* Of a dispatch or a combine, beyond its bytes' time. Fitted to DeepEP's low-latency kernels. */
#define DISPATCH_LATENCY (40 * LOOM_US)

enum { TOKEN_ARRIVAL, TOKEN_COMPUTED };
enum { CACHE_PIECES = 16 };

/* What a message is for. This is the low byte of its tag's index, and a number is the rest. */
typedef enum {
    CACHE_PIECE,  /* of that request */
    COLLECTIVES,  /* of a batch */
    PREFILL,      /* so many tokens; the tag's context is the compute's time */
    DECODE,       /* likewise */
    BATCH_DONE,   /* on the sender's host */
    SEND_CACHE,   /* of that request; the context is the duration */
    CACHE_LANDED, /* of that request, on the sender's host */
    STOP,
} purpose;

static loom_tag tag_of(purpose what, uint64_t number, uint64_t context) {
    return (loom_tag){context, number << 8 | what};
}

static uint32_t gpus_of(const loom_replica_worker *self) {
    return self->service->gpus_on_host;
}

static uint32_t hosts_of(const loom_replica_worker *self) {
    return self->service->hosts;
}

/* Within the replica. */
static uint32_t place_of(const loom_replica_worker *self) {
    return self->number % (uint32_t)self->service->llm.tp;
}

/* The rank of that GPU of the same host. */
static loom_replica_worker *neighbour(const loom_replica_worker *self, uint32_t gpu) {
    return (loom_replica_worker *)
        self->job->state.clients[self->number - self->number % gpus_of(self) + gpu];
}

static loom_time now_of(const loom_replica_worker *self) {
    return loom_client_now(&self->client);
}

static void tell(loom_replica_worker *self, uint32_t rank, loom_tag tag) {
    loom_message message = loom_job_message(self->job, self->number, rank);
    message.flags |= LOOM_MESSAGE_UNRECORDED;
    message.tag = tag;
    message.cookie = &self->sending;
    self->sending++;
    loom_client_post(&self->client, &message);
}

static void tell_other_hosts(loom_replica_worker *first, loom_tag tag) {
    for (uint32_t host = 1; host < hosts_of(first); host++)
        tell(first, first->number + host * gpus_of(first), tag);
}

/* What each GPU does for a batch's collectives. */
typedef struct {
    uint64_t nvlink_bytes;
    uint64_t network_bytes;
    loom_time latency;
    loom_time ideal;  /* alone in the fabric */
    uint32_t onwards; /* how many hosts on its counterpart is */
} exchanges;

static exchanges all_reduces(const loom_replica_worker *self, double tokens) {
    const loom_llm *llm = &self->service->llm;
    const loom_program *program = self->job->plan.program;
    const loom_rank_group *group = loom_program_group(program, program->group_of[self->number]);
    double bytes = 2 * tokens * (double)llm->hidden, hosts = hosts_of(self);
    loom_nccl_plan plan = loom_nccl_plan_all_reduce(self->job, group, bytes);
    double across = 2 * (hosts - 1) / hosts * bytes;
    double sending = across / group->hosts->least_nics * self->client.host->byte_time;
    loom_time latency = hosts > 1 ? MAX(plan.latency, plan.ideal - llround(sending)) : plan.latency;
    int64_t count = 2 * llm->layers;
    uint64_t nvlink_bytes = (uint64_t)count * plan.nvlink_bytes;
    /* Across hosts, the wait has the part of NVLink's time that the network does not hide. */
    return (exchanges){hosts > 1 ? 0 : nvlink_bytes,
                       (uint64_t)((double)count * across / gpus_of(self)), count * latency,
                       count * plan.ideal, 1};
}

/* Each token goes straight to each of its experts, and comes back in 16 bits. A GPU's counterpart
 * changes from batch to batch, so that all pairs of hosts carry their share. */
static exchanges dispatches(const loom_replica_worker *self, double tokens) {
    const loom_llm *llm = &self->service->llm;
    int64_t layers = llm->layers - llm->dense_layers;
    double to_each = (double)(layers * llm->top_k * llm->hidden) * tokens /
                     (double)(llm->tp * llm->tp) * (llm->precision == LOOM_BF16 ? 4 : 3);
    exchanges own = {.nvlink_bytes = (uint64_t)(to_each * (gpus_of(self) - 1)),
                     .network_bytes = (uint64_t)(to_each * (double)(llm->tp - gpus_of(self))),
                     .latency = 2 * layers * DISPATCH_LATENCY,
                     .onwards = 1 + (uint32_t)self->batches % MAX(hosts_of(self) - 1, 1)};
    own.ideal = own.latency + llround((double)own.network_bytes * self->client.host->byte_time);
    return own;
}

static void exchange(loom_replica_worker *self, uint32_t from, uint32_t to, uint64_t bytes,
                     loom_time delay) {
    loom_message message = loom_job_message(self->job, from, to);
    message.flags |= LOOM_MESSAGE_STEADY_PATH | (from == to ? LOOM_MESSAGE_UNRECORDED : 0);
    message.bytes = bytes;
    message.delay = delay;
    message.tag = tag_of(COLLECTIVES, 0, 0);
    message.cookie = &self->exchanging;
    self->exchanging++;
    loom_client_post(&self->client, &message);
}

/* Returns the time that the batch takes alone. */
static loom_time run_batch(loom_replica_worker *self, purpose kind, double time, double tokens) {
    const loom_llm *llm = &self->service->llm;
    const loom_job *job = self->job;
    double slowest = 0;
    for (uint32_t i = 0; i < gpus_of(self); i++) {
        loom_replica_worker *rank = neighbour(self, i);
        double factor = loom_job_slowdown(job, rank->number) * loom_client_slowdown(&rank->client) *
                        loom_job_jitter(job, &self->random);
        slowest = fmax(slowest, factor);
        rank->worked += llround(fmin(time * factor, LOOM_HORIZON));
    }
    self->row.work_ps += llround(fmin(time, LOOM_HORIZON));
    self->name = kind == PREFILL ? "prefill" : "decode";
    self->began = now_of(self);
    self->computed = llround(fmin(time * slowest, LOOM_HORIZON));
    if (llm->tp == 1) {
        loom_client_wake_at(&self->client, self->began + self->computed, TOKEN_COMPUTED);
        return self->computed;
    }
    exchanges own = (llm->dp_attention ? dispatches : all_reduces)(self, tokens);
    uint32_t first = self->number - place_of(self), tp = (uint32_t)llm->tp;
    for (uint32_t rank = self->number; rank < self->number + gpus_of(self); rank++) {
        uint32_t far = first + (rank - first + own.onwards * gpus_of(self)) % tp;
        if (hosts_of(self) == 1 || own.nvlink_bytes > 0)
            exchange(self, rank, rank, own.nvlink_bytes, self->computed + own.latency);
        if (hosts_of(self) > 1)
            exchange(self, rank, far, own.network_bytes, self->computed + own.latency);
    }
    return self->computed + own.ideal;
}

loom_time loom_replica_run(loom_replica_worker *first, bool prefills, double time, double tokens) {
    purpose kind = prefills ? PREFILL : DECODE;
    first->awaited = hosts_of(first);
    tell_other_hosts(first, tag_of(kind, (uint64_t)tokens, (uint64_t)fmin(time, LOOM_HORIZON)));
    return run_batch(first, kind, time, tokens);
}

static void record_batch(loom_replica_worker *self) {
    loom_node *node = &self->client.host->node;
    loom_operation_row *row = loom_node_record(node, LOOM_TABLE_OPERATIONS);
    *row = (loom_operation_row){.job = self->job->index,
                                .rank = self->number,
                                .node = node->id,
                                .id = self->batches,
                                .released_by = self->batches - 1,
                                .last_peer = -1,
                                .kind = "compute",
                                .start_ps = self->began,
                                .end_ps = node->now};
    loom_copy_text(row->name, sizeof row->name, self->name);
    self->batches++;
    self->row.device_ps += self->computed;
    self->row.exposed_comm_ps += node->now - self->began - self->computed;
}

/* Some host has ended the batch: this one, or to the batcher's worker any. */
static void end_batch(loom_replica_worker *self) {
    if (self->batcher && --self->awaited > 0)
        return;
    record_batch(self);
    if (self->batcher)
        loom_batcher_end_batch(self->batcher);
    else
        tell(self, self->number - place_of(self), tag_of(BATCH_DONE, 0, 0));
}

static uint32_t pieces_of(const loom_llm *llm) {
    return llm->kv_overlap ? (uint32_t)MIN(CACHE_PIECES, llm->layers) : 1;
}

static void send_cache(loom_replica_worker *self, uint32_t request, loom_time duration) {
    uint32_t gpus = gpus_of(self), pieces = pieces_of(&self->service->llm);
    loom_cache_transfer cache = loom_service_transfer(self->service, request);
    for (uint32_t i = 0; i < pieces * gpus; i++, self->sending++) {
        uint32_t gpu = place_of(self) + i % gpus;
        loom_message message = loom_job_message(self->job, cache.from + gpu, cache.to + gpu);
        message.bytes = loom_part(cache.bytes, pieces, i / gpus);
        message.delay = duration / pieces * (i / gpus + 1);
        message.tag = tag_of(CACHE_PIECE, request, 0);
        message.cookie = &self->sending;
        loom_client_post(&self->client, &message);
    }
}

void loom_replica_send_cache(loom_replica_worker *first, uint32_t request, loom_time duration) {
    tell_other_hosts(first, tag_of(SEND_CACHE, request, (uint64_t)duration));
    send_cache(first, request, duration);
}

/* Returns whether that was the last of `count` for the request. */
static bool count_up(GHashTable *counts, uint32_t request, uint32_t count) {
    void *key = GUINT_TO_POINTER(request);
    guint so_far = GPOINTER_TO_UINT(g_hash_table_lookup(counts, key)) + 1;
    if (so_far < count)
        g_hash_table_insert(counts, key, GUINT_TO_POINTER(so_far));
    else
        g_hash_table_remove(counts, key);
    return so_far == count;
}

/* On some host: this one, or to the batcher's worker any. */
static void land_cache(loom_replica_worker *self, uint32_t request) {
    if (!self->batcher)
        tell(self, self->number - place_of(self), tag_of(CACHE_LANDED, request, 0));
    else if (count_up(self->landed, request, hosts_of(self)))
        loom_batcher_take_over(self->batcher, request);
}

/* A host may have its order to stop before one to send a cache, as they can take other paths. So
 * the batcher waits until its earlier ones have been heard. */
void loom_replica_stop(loom_replica_worker *first) {
    if (first->sending > 0)
        return;
    first->is_stopping = true;
    tell_other_hosts(first, tag_of(STOP, 0, 0));
}

void loom_replica_wake_at(loom_replica_worker *first, loom_time time) {
    loom_client_wake_at(&first->client, time, TOKEN_ARRIVAL);
}

static void go_on(loom_replica_worker *self) {
    if (self->batcher)
        loom_batcher_go_on(self->batcher);
    if (!self->is_stopping || self->sending > 0 || self->client.finished)
        return;
    for (uint32_t i = 0; i < gpus_of(self); i++) {
        self->row.rank = self->number + i;
        self->row.end_ps = now_of(self);
        self->row.worked_ps = neighbour(self, i)->worked;
        *(loom_step_row *)loom_node_record(&self->client.host->node, LOOM_TABLE_STEPS) = self->row;
        neighbour(self, i)->client.finished = true;
    }
}

static loom_replica_worker *worker_of(loom_client *client) {
    return neighbour((loom_replica_worker *)client, 0);
}

static void woken(loom_client *client, uint32_t token) {
    loom_replica_worker *self = worker_of(client);
    if (client != &self->client)
        return;
    if (token == TOKEN_COMPUTED)
        end_batch(self);
    go_on(self);
}

static void acknowledged(loom_client *client, const loom_message *message) {
    loom_replica_worker *self = worker_of(client);
    uint32_t *count = message->cookie;
    if (--*count == 0 && count == &self->exchanging)
        end_batch(self);
    go_on(self);
}

static void failed(loom_client *client, const loom_message *message G_GNUC_UNUSED) {
    worker_of(client)->has_failed = true;
}

static void received(loom_client *client, const loom_message *message) {
    loom_replica_worker *self = worker_of(client);
    purpose what = message->tag.index & UINT8_MAX;
    uint32_t number = (uint32_t)(message->tag.index >> 8);
    if (what == COLLECTIVES)
        return;
    if (what == PREFILL || what == DECODE)
        run_batch(self, what, (double)message->tag.context, number);
    else if (what == BATCH_DONE)
        end_batch(self);
    else if (what == SEND_CACHE)
        send_cache(self, number, (loom_time)message->tag.context);
    else if (what == STOP)
        self->is_stopping = true;
    else if (what == CACHE_LANDED ||
             count_up(self->pieces, number, pieces_of(&self->service->llm) * gpus_of(self)))
        land_cache(self, number);
    go_on(self);
}

static void destroy(loom_client *client) {
    loom_replica_worker *self = (loom_replica_worker *)client;
    g_clear_pointer(&self->batcher, loom_batcher_free);
    g_hash_table_unref(self->pieces);
    g_hash_table_unref(self->landed);
    g_free(self);
}

static loom_client *make(const loom_job *job, uint32_t rank) {
    static const loom_client_ops ops = {woken, acknowledged, failed, received, NULL, destroy};
    loom_replica_worker *self = g_new(loom_replica_worker, 1);
    *self = (loom_replica_worker){.client = loom_job_client(job, rank, &ops),
                                  .job = job,
                                  .service = job->plan.driver_data,
                                  .number = rank,
                                  .row = {.job = job->index, .start_ps = job->state.start},
                                  .pieces = g_hash_table_new(NULL, NULL),
                                  .landed = g_hash_table_new(NULL, NULL),
                                  .random = loom_job_compute_random(job, rank)};
    self->batcher = place_of(self) == 0 ? loom_batcher_new(self) : NULL;
    return &self->client;
}

/* It is asked only while no node runs. */
static double progress(const loom_client *client) {
    const loom_replica_worker *self = (const loom_replica_worker *)client;
    const loom_replica_worker *first =
        (loom_replica_worker *)self->job->state.clients[self->number - place_of(self)];
    return loom_batcher_progress(first->batcher);
}

const loom_driver loom_replica_driver = {make, progress, loom_service_check_paths};
