/* Runs the replicas of a served model. A replica batches continuously: it prefills what has
 * arrived and has room, and otherwise decodes a token of every request that it holds. Its first
 * rank acts for all, as they share a host. */
#include "workloads/collectives/nccl/nccl.h"
#include "workloads/llm/model/roofline.h"
#include "workloads/llm/serving/service.h"

#include <math.h>

enum { TOKEN_ARRIVAL, TOKEN_COMPUTED };
enum { CACHE_PIECES = 16 };

/* A request, while a replica holds it. */
typedef struct {
    uint32_t request;      /* an index into the service's requests */
    uint32_t made;         /* tokens so far */
    loom_time first_token; /* when that was made */
} session;

typedef struct {
    loom_client client;
    const loom_job *job;
    uint32_t number; /* within the job */
    loom_step_row row;
    loom_time worked; /* by this GPU, where the row has the slowest one's */

    /* The rest is the first rank's. */
    const loom_service *service;
    bool prefills;
    bool decodes;
    bool is_busy; /* a batch is running */
    bool has_failed;
    uint32_t replica;    /* counted among those with the same part: prefilling, or decoding */
    uint32_t next;       /* the request that it prefills next */
    uint32_t stride;     /* from one of its requests to the next */
    uint32_t unfinished; /* requests */
    uint32_t sending;    /* unacknowledged messages of caches */
    uint32_t reducing;   /* unacknowledged messages of all-reduces */
    int64_t reserved;    /* tokens of cache */
    int64_t batches;     /* that have ended */
    GArray *batch;       /* of session: being prefilled */
    GArray *running;     /* of session: being decoded */
    GArray *handed;      /* of session: prefilled elsewhere, and waiting for room */
    GHashTable *pieces;  /* by request: how many pieces of its cache have come */
    loom_time began;     /* when the running batch did */
    loom_time computed;  /* how long its compute takes */
    loom_time wakes;     /* when its latest timer for an arrival is due */
    loom_random random;  /* for the jitter of its compute */
} replica_rank;

static replica_rank *rank_at(const replica_rank *self, uint32_t member) {
    return (replica_rank *)
        self->job->state.clients[self->number - self->number % self->service->llm.tp + member];
}

static loom_time now_of(const replica_rank *self) {
    return loom_client_now(&self->client);
}

static const loom_request *request_of(const replica_rank *self, const session *own) {
    return &self->service->requests[own->request];
}

/* Of cache. */
static int64_t tokens_of(const replica_rank *self, uint32_t request) {
    const loom_request *own = &self->service->requests[request];
    return llround(loom_llm_keys_seen(
        &self->service->llm, own->prompt_tokens + (self->decodes ? own->output_tokens : 0)));
}

static bool reserve(replica_rank *self, uint32_t request) {
    bool fits =
        self->reserved + tokens_of(self, request) <= self->service->cache_tokens &&
        (!self->decodes || self->running->len + self->batch->len < self->service->llm.max_batch);
    self->reserved += fits ? tokens_of(self, request) : 0;
    return fits;
}

/* Returns whether the request goes on. */
static bool add_token(replica_rank *self, session *own) {
    const loom_request *request = request_of(self, own);
    own->first_token = own->made++ ? own->first_token : now_of(self);
    if (own->made < request->output_tokens)
        return true;
    *(loom_request_row *)loom_node_record(&self->client.host->node, LOOM_TABLE_REQUESTS) =
        (loom_request_row){self->job->index,
                           own->request,
                           request->prompt_tokens,
                           request->output_tokens,
                           self->job->state.start + request->arrival,
                           own->first_token,
                           now_of(self)};
    self->unfinished--;
    return false;
}

static uint32_t pieces_of(const loom_llm *llm) {
    return llm->kv_overlap ? (uint32_t)MIN(CACHE_PIECES, llm->layers) : 1;
}

static void send_cache(replica_rank *self, const session *own, loom_time duration) {
    const loom_llm *llm = &self->service->llm;
    uint32_t tp = (uint32_t)llm->tp, pieces = pieces_of(llm);
    loom_cache_transfer cache = loom_service_transfer(self->service, own->request);
    for (uint32_t i = 0; i < pieces * tp; i++, self->sending++) {
        loom_message message = loom_job_message(self->job, cache.from + i % tp, cache.to + i % tp);
        message.bytes = loom_part(cache.bytes, pieces, i / tp);
        message.delay = duration / pieces * (i / tp + 1);
        message.tag.index = own->request;
        message.cookie = &self->sending;
        loom_client_post(&self->client, &message);
    }
}

static void record_batch(replica_rank *self) {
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
    loom_copy_text(row->name, sizeof row->name, self->batch->len ? "prefill" : "decode");
    self->batches++;
    self->row.device_ps += self->computed;
    self->row.exposed_comm_ps += node->now - self->began - self->computed;
}

/* All the layers' all-reduces load NVLink as one transfer. Returns the time that it takes alone. */
static loom_time start_batch(replica_rank *self, double tokens, double requests, double pairs,
                             double cached) {
    const loom_llm *llm = &self->service->llm;
    const loom_job *job = self->job;
    double time = loom_inference_time(&(loom_roofline){&job->graph->machine, llm, tokens}, requests,
                                      pairs, cached),
           slowest = 0;
    for (uint32_t i = 0; i < llm->tp; i++) {
        replica_rank *rank = rank_at(self, i);
        double factor = loom_job_slowdown(job, self->number + i) *
                        loom_client_slowdown(&rank->client) * loom_job_jitter(job, &self->random);
        slowest = fmax(slowest, factor);
        rank->worked += llround(fmin(time * factor, LOOM_HORIZON));
    }
    self->row.work_ps += llround(fmin(time, LOOM_HORIZON));
    self->is_busy = true;
    self->began = now_of(self);
    self->computed = llround(fmin(time * slowest, LOOM_HORIZON));
    if (llm->tp == 1) {
        loom_client_wake_at(&self->client, self->began + self->computed, TOKEN_COMPUTED);
        return self->computed;
    }
    const loom_rank_group *group =
        loom_program_group(job->plan.program, job->plan.program->group_of[self->number]);
    loom_nccl_plan plan = loom_nccl_plan_all_reduce(job, group, 2 * tokens * (double)llm->hidden);
    for (uint32_t rank = self->number; rank < self->number + llm->tp; rank++, self->reducing++) {
        loom_message message = loom_job_message(job, rank, rank);
        message.flags = LOOM_MESSAGE_UNRECORDED | LOOM_MESSAGE_STEADY_PATH;
        message.bytes = 2 * (uint64_t)llm->layers * plan.nvlink_bytes;
        message.delay = self->computed + 2 * llm->layers * plan.latency;
        message.cookie = &self->reducing;
        loom_client_post(&self->client, &message);
    }
    return self->computed + 2 * llm->layers * plan.ideal;
}

static loom_time next_arrival(const replica_rank *self) {
    return self->prefills && self->next < self->service->llm.requests
               ? self->job->state.start + self->service->requests[self->next].arrival
               : LOOM_NEVER;
}

static bool start_prefill(replica_rank *self) {
    double tokens = 0, pairs = 0;
    for (; next_arrival(self) <= now_of(self); self->next += self->stride) {
        double prompt = self->service->requests[self->next].prompt_tokens;
        if ((tokens > 0 && tokens + prompt > (double)self->service->llm.max_batch_tokens) ||
            !reserve(self, self->next))
            break;
        g_array_append_vals(self->batch, &(session){.request = self->next}, 1);
        tokens += prompt;
        pairs += prompt * loom_llm_mean_keys_seen(&self->service->llm, prompt);
    }
    loom_time duration = tokens > 0 ? start_batch(self, tokens, self->batch->len, pairs, 0) : 0;
    for (guint i = 0; !self->decodes && i < self->batch->len; i++)
        send_cache(self, &g_array_index(self->batch, session, i), duration);
    return tokens > 0;
}

static bool start_decode(replica_rank *self) {
    guint admitted = 0;
    for (; admitted < self->handed->len &&
           reserve(self, g_array_index(self->handed, session, admitted).request);
         admitted++)
        g_array_append_vals(self->running, &g_array_index(self->handed, session, admitted), 1);
    g_array_remove_range(self->handed, 0, admitted);
    double cached = 0, count = self->running->len;
    for (guint i = 0; i < self->running->len; i++) {
        const session *own = &g_array_index(self->running, session, i);
        cached += loom_llm_keys_seen(&self->service->llm,
                                     request_of(self, own)->prompt_tokens + own->made);
    }
    if (count > 0)
        start_batch(self, count, count, cached, cached);
    return count > 0;
}

static void finish(replica_rank *self) {
    for (uint32_t i = 0; i < self->service->llm.tp; i++) {
        self->row.rank = self->number + i;
        self->row.end_ps = now_of(self);
        self->row.worked_ps = rank_at(self, i)->worked;
        *(loom_step_row *)loom_node_record(&self->client.host->node, LOOM_TABLE_STEPS) = self->row;
        rank_at(self, i)->client.finished = true;
    }
}

static void go_on(replica_rank *self) {
    if (self->is_busy || self->has_failed || self->client.finished || start_prefill(self) ||
        start_decode(self))
        return;
    if (next_arrival(self) != LOOM_NEVER && next_arrival(self) > MAX(self->wakes, now_of(self)))
        loom_client_wake_at(&self->client, self->wakes = next_arrival(self), TOKEN_ARRIVAL);
    if (self->unfinished + self->sending == 0)
        finish(self);
}

static void end_batch(replica_rank *self) {
    record_batch(self);
    bool is_prefill = self->batch->len > 0;
    GArray *sessions = is_prefill ? self->batch : self->running;
    guint kept = 0;
    for (guint i = 0; i < sessions->len; i++) {
        session own = g_array_index(sessions, session, i);
        self->unfinished -= !self->decodes;
        if (self->decodes && add_token(self, &own))
            g_array_index(sessions, session, kept++) = own;
        else
            self->reserved -= tokens_of(self, own.request);
    }
    g_array_set_size(sessions, kept);
    g_array_append_vals(self->running, self->batch->data, self->batch->len);
    g_array_set_size(self->batch, 0);
    self->is_busy = false;
}

static void woken(loom_client *client, uint32_t token) {
    replica_rank *self = (replica_rank *)client;
    if (self != rank_at(self, 0))
        return;
    if (token == TOKEN_COMPUTED)
        end_batch(self);
    go_on(self);
}

static void acknowledged(loom_client *client, const loom_message *message) {
    replica_rank *self = rank_at((replica_rank *)client, 0);
    uint32_t *count = message->cookie;
    if (--*count == 0 && count == &self->reducing)
        end_batch(self);
    go_on(self);
}

static void failed(loom_client *client, const loom_message *message G_GNUC_UNUSED) {
    rank_at((replica_rank *)client, 0)->has_failed = true;
}

/* The first token is given out once the cache is whole. */
static void received(loom_client *client, const loom_message *message) {
    replica_rank *self = rank_at((replica_rank *)client, 0);
    void *key = GSIZE_TO_POINTER(message->tag.index);
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(self->pieces, key)) + 1;
    g_hash_table_insert(self->pieces, key, GUINT_TO_POINTER(count));
    if (count < pieces_of(&self->service->llm) * self->service->llm.tp)
        return;
    g_hash_table_remove(self->pieces, key);
    session own = {.request = (uint32_t)message->tag.index};
    if (add_token(self, &own))
        g_array_append_val(self->handed, own);
    go_on(self);
}

static void destroy(loom_client *client) {
    replica_rank *self = (replica_rank *)client;
    g_array_unref(self->batch);
    g_array_unref(self->running);
    g_array_unref(self->handed);
    g_hash_table_unref(self->pieces);
    g_free(self);
}

static uint32_t share_of(const replica_rank *self) {
    return (uint32_t)loom_part((uint64_t)self->service->llm.requests, self->stride, self->replica);
}

static loom_client *make(const loom_job *job, uint32_t rank) {
    static const loom_client_ops ops = {woken, acknowledged, failed, received, NULL, destroy};
    const loom_service *service = job->plan.driver_data;
    uint32_t replica = rank / (uint32_t)service->llm.tp,
             apart = (uint32_t)service->llm.prefill_replicas;
    replica_rank *self = g_new(replica_rank, 1);
    *self =
        (replica_rank){.client = loom_job_client(job, rank, &ops),
                       .job = job,
                       .number = rank,
                       .row = {.job = job->index, .start_ps = job->state.start},
                       .service = service,
                       .prefills = !apart || replica < apart,
                       .decodes = replica >= apart,
                       .replica = replica < apart ? replica : replica - apart,
                       .stride = replica < apart ? apart : (uint32_t)service->llm.replicas - apart,
                       .batch = g_array_new(FALSE, FALSE, sizeof(session)),
                       .running = g_array_new(FALSE, FALSE, sizeof(session)),
                       .handed = g_array_new(FALSE, FALSE, sizeof(session)),
                       .pieces = g_hash_table_new(NULL, NULL),
                       .random = loom_job_compute_random(job, rank)};
    self->next = self->replica;
    self->unfinished = share_of(self);
    return &self->client;
}

static double progress(const loom_client *client) {
    const replica_rank *self = rank_at((const replica_rank *)client, 0);
    return 1 - (double)self->unfinished / MAX(share_of(self), 1);
}

const loom_driver loom_replica_driver = {make, progress};
