/* Forms a replica's batches, continuously. It prefills what has arrived and has room, and otherwise
 * decodes a token of every request that it holds. With chunked prefill a batch does both. */
#include "workloads/llm/model/roofline.h"
#include "workloads/llm/serving/replica.h"

#include <math.h>
#include <string.h>

/* A request, while a replica holds it. */
typedef struct {
    uint32_t request;   /* an index into the service's requests */
    uint32_t prefilled; /* tokens of its prompt, with those of the running batch */
    uint32_t made;      /* tokens so far */
    loom_time arrival;
    loom_time first_token; /* when that was made */
} session;

struct loom_batcher {
    loom_replica_worker *worker;
    const loom_service *service;
    bool prefills;
    bool decodes;
    bool is_busy;           /* a batch is running */
    bool is_decoding;       /* and has a token of each of `running` */
    uint32_t replica;       /* counted among those with the same part: prefilling, or decoding */
    uint32_t next;          /* the request that it prefills next */
    uint32_t stride;        /* from one of its requests to the next */
    uint32_t unfinished;    /* requests */
    int64_t reserved;       /* tokens of cache */
    GArray *prefilling;     /* of session; all but the last are whole once the batch ends */
    GArray *running;        /* of session: being decoded */
    GArray *handed;         /* of session: prefilled elsewhere, and waiting for room */
    GArray *ends;           /* of loom_time: when each of its requests ended, with `concurrency` */
    loom_batch_load *loads; /* of the batch being formed, by group of GPUs that attend together */
    loom_time wakes;        /* when its latest timer for an arrival is due */
};

static loom_time now_of(const loom_batcher *self) {
    return loom_client_now(&self->worker->client);
}

static const loom_request *request_of(const loom_batcher *self, const session *own) {
    return &self->service->requests[own->request];
}

/* With `concurrency`, a request arrives as an earlier one ends. */
static loom_time arrival_of(const loom_batcher *self, uint32_t request) {
    int64_t concurrency = self->service->llm.concurrency;
    loom_time start = self->worker->job->state.start;
    if (!concurrency)
        return start + self->service->requests[request].arrival;
    int64_t ended = request / self->stride - concurrency;
    if (ended < 0)
        return start;
    return ended < self->ends->len ? g_array_index(self->ends, loom_time, ended) : LOOM_NEVER;
}

static loom_time next_arrival(const loom_batcher *self) {
    return self->prefills && self->next < self->service->llm.requests ? arrival_of(self, self->next)
                                                                      : LOOM_NEVER;
}

static int64_t cache_tokens_of(const loom_batcher *self, uint32_t request) {
    const loom_request *own = &self->service->requests[request];
    return llround(loom_llm_keys_seen(
        &self->service->llm, own->prompt_tokens + (self->decodes ? own->output_tokens : 0)));
}

static bool reserve(loom_batcher *self, uint32_t request) {
    bool fits = self->reserved + cache_tokens_of(self, request) <= self->service->cache_tokens &&
                (!self->decodes ||
                 self->running->len + self->prefilling->len < self->service->llm.max_batch);
    self->reserved += fits ? cache_tokens_of(self, request) : 0;
    return fits;
}

/* Returns whether the request goes on. */
static bool add_token(loom_batcher *self, session *own) {
    const loom_request *request = request_of(self, own);
    loom_time now = now_of(self);
    own->first_token = own->made++ ? own->first_token : now;
    if (own->made < request->output_tokens)
        return true;
    *(loom_request_row *)loom_node_record(&self->worker->client.host->node, LOOM_TABLE_REQUESTS) =
        (loom_request_row){self->worker->job->index,
                           own->request,
                           request->prompt_tokens,
                           request->output_tokens,
                           own->arrival,
                           own->first_token,
                           now};
    self->unfinished--;
    if (self->service->llm.concurrency)
        g_array_append_val(self->ends, now);
    return false;
}

static loom_batch_load *load_for(const loom_batcher *self, const session *own) {
    return &self->loads[own->request / self->stride %
                        loom_llm_attention_groups(&self->service->llm)];
}

static double pairs_in(const loom_llm *llm, double tokens) {
    return tokens > 0 ? tokens * loom_llm_mean_keys_seen(llm, tokens) : 0;
}

/* Returns the tokens that it has taken. */
static uint32_t add_prompt(loom_batcher *self, session *own, int64_t room) {
    const loom_llm *llm = &self->service->llm;
    uint32_t before = own->prefilled, left = request_of(self, own)->prompt_tokens - before;
    own->prefilled += llm->chunked_prefill ? (uint32_t)MIN(left, room) : left;
    loom_batch_load *load = load_for(self, own);
    load->requests++;
    load->tokens += own->prefilled - before;
    load->prompt_tokens += own->prefilled - before;
    load->pairs += pairs_in(llm, own->prefilled) - pairs_in(llm, before);
    return own->prefilled - before;
}

/* A whole prompt that is longer than `room` goes alone. Returns the tokens. */
static int64_t add_prompts(loom_batcher *self, int64_t room) {
    bool is_chunked = self->service->llm.chunked_prefill;
    int64_t tokens = 0;
    if (self->prefilling->len > 0 && room > 0)
        tokens = add_prompt(self, &g_array_index(self->prefilling, session, 0), room);
    for (; tokens < room && next_arrival(self) <= now_of(self); self->next += self->stride) {
        session own = {.request = self->next, .arrival = next_arrival(self)};
        if ((!is_chunked && tokens > 0 && tokens + request_of(self, &own)->prompt_tokens > room) ||
            !reserve(self, own.request))
            break;
        tokens += add_prompt(self, &own, room - tokens);
        g_array_append_val(self->prefilling, own);
    }
    return tokens;
}

/* Returns the tokens. */
static int64_t add_decoding(loom_batcher *self) {
    guint admitted = 0;
    for (; admitted < self->handed->len &&
           reserve(self, g_array_index(self->handed, session, admitted).request);
         admitted++)
        g_array_append_vals(self->running, &g_array_index(self->handed, session, admitted), 1);
    g_array_remove_range(self->handed, 0, admitted);
    for (guint i = 0; i < self->running->len; i++) {
        const session *own = &g_array_index(self->running, session, i);
        loom_batch_load *load = load_for(self, own);
        load->requests++;
        load->tokens++;
        load->cached += loom_llm_keys_seen(&self->service->llm,
                                           request_of(self, own)->prompt_tokens + own->made);
    }
    return self->running->len;
}

static bool is_prefilled(const loom_batcher *self, const session *own) {
    return own->prefilled == request_of(self, own)->prompt_tokens;
}

/* Returns whether there was anything to do. */
static bool start_batch(loom_batcher *self) {
    const loom_llm *llm = &self->service->llm;
    memset(self->loads, 0, (size_t)loom_llm_attention_groups(llm) * sizeof *self->loads);
    int64_t decoded = llm->chunked_prefill ? add_decoding(self) : 0;
    int64_t prefilled = add_prompts(self, llm->max_batch_tokens - decoded);
    if (!llm->chunked_prefill && prefilled == 0)
        decoded = add_decoding(self);
    if (prefilled + decoded == 0)
        return false;
    self->is_busy = true;
    self->is_decoding = decoded > 0;
    double time = loom_inference_time(&self->worker->job->graph->machine, llm, self->loads);
    loom_time duration =
        loom_replica_run(self->worker, prefilled > 0, time, (double)(prefilled + decoded));
    for (guint i = 0; !self->decodes && i < self->prefilling->len; i++) {
        const session *own = &g_array_index(self->prefilling, session, i);
        if (is_prefilled(self, own))
            loom_replica_send_cache(self->worker, own->request, duration);
    }
    return true;
}

void loom_batcher_go_on(loom_batcher *self) {
    if (self->is_busy || self->worker->has_failed || self->worker->is_stopping || start_batch(self))
        return;
    if (next_arrival(self) != LOOM_NEVER && next_arrival(self) > MAX(self->wakes, now_of(self)))
        loom_replica_wake_at(self->worker, self->wakes = next_arrival(self));
    if (self->unfinished == 0)
        loom_replica_stop(self->worker);
}

/* Returns whether the replica still holds it. */
static bool make_token(loom_batcher *self, session *own) {
    self->unfinished -= !self->decodes;
    if (self->decodes && add_token(self, own))
        return true;
    self->reserved -= cache_tokens_of(self, own->request);
    return false;
}

void loom_batcher_end_batch(loom_batcher *self) {
    guint kept = 0, whole = 0;
    for (guint i = 0; i < self->running->len; i++) {
        session own = g_array_index(self->running, session, i);
        if (!self->is_decoding || make_token(self, &own))
            g_array_index(self->running, session, kept++) = own;
    }
    g_array_set_size(self->running, kept);
    for (; whole < self->prefilling->len; whole++) {
        session own = g_array_index(self->prefilling, session, whole);
        if (!is_prefilled(self, &own))
            break;
        if (make_token(self, &own))
            g_array_append_val(self->running, own);
    }
    g_array_remove_range(self->prefilling, 0, whole);
    self->is_busy = false;
}

/* The first token is given out only now. */
void loom_batcher_take_over(loom_batcher *self, uint32_t request) {
    session own = {.request = request, .arrival = arrival_of(self, request)};
    if (add_token(self, &own))
        g_array_append_val(self->handed, own);
}

static uint32_t share_of(const loom_batcher *self) {
    return (uint32_t)loom_part((uint64_t)self->service->llm.requests, self->stride, self->replica);
}

loom_batcher *loom_batcher_new(loom_replica_worker *worker) {
    const loom_llm *llm = &worker->service->llm;
    uint32_t replica = worker->number / (uint32_t)llm->tp, apart = (uint32_t)llm->prefill_replicas;
    loom_batcher *self = g_new(loom_batcher, 1);
    *self = (loom_batcher){.worker = worker,
                           .service = worker->service,
                           .prefills = !apart || replica < apart,
                           .decodes = replica >= apart,
                           .replica = replica < apart ? replica : replica - apart,
                           .stride = replica < apart ? apart : (uint32_t)llm->replicas - apart,
                           .prefilling = g_array_new(FALSE, FALSE, sizeof(session)),
                           .running = g_array_new(FALSE, FALSE, sizeof(session)),
                           .handed = g_array_new(FALSE, FALSE, sizeof(session)),
                           .ends = g_array_new(FALSE, FALSE, sizeof(loom_time)),
                           .loads = g_new(loom_batch_load, (size_t)loom_llm_attention_groups(llm))};
    self->next = self->replica;
    self->unfinished = share_of(self);
    return self;
}

void loom_batcher_free(loom_batcher *self) {
    g_array_unref(self->prefilling);
    g_array_unref(self->running);
    g_array_unref(self->handed);
    g_array_unref(self->ends);
    g_free(self->loads);
    g_free(self);
}

double loom_batcher_progress(const loom_batcher *self) {
    return 1 - (double)self->unfinished / MAX(share_of(self), 1);
}
