/* Builds an inference job: checks its plan, and draws its requests. */
#include "workloads/job/kind.h"
#include "workloads/llm/serving/service.h"

#include <math.h>

#define USABLE_MEMORY 0.9

static bool check_plan(const loom_job *job, const loom_llm *llm, GError **error) {
    const loom_key_rule rules[] = {
        {"ep", "1, as the model has no experts", llm->ep > 1 && !llm->experts},
        {"ep", "a divisor of tp and of the experts", llm->tp % llm->ep || llm->experts % llm->ep},
        {"ep", "the same as tp, for dp_attention", llm->dp_attention && llm->ep != llm->tp},
        {"concurrency", "0 where replicas prefill apart",
         llm->concurrency && llm->prefill_replicas},
        {"steps", "more `requests` instead, as a service has no steps", job->settings.steps != 1},
        {0}};
    return loom_job_check_rules(job, rules, error);
}

/* Without NVLink, each rank counts as a host. */
static uint32_t gpus_on_host(const loom_job *job, const loom_llm *llm) {
    return job->settings.nvlink ? (uint32_t)MIN(llm->tp, job->plan.ranks_per_host) : 1;
}

static bool place_replicas(loom_job *job, loom_llm *llm, GError **error) {
    if (llm->replicas == LOOM_AUTO)
        llm->replicas = MAX(job->plan.room / llm->tp, 1);
    if (!loom_job_check_rank(job, llm->replicas * llm->tp - 1, loom_job_key(job, "replicas"),
                             error))
        return false;
    job->plan.ranks = (uint32_t)(llm->replicas * llm->tp);
    if (llm->prefill_replicas >= llm->replicas)
        return loom_refuse(error, loom_job_key(job, "prefill_replicas"),
                           "expected fewer than the %d replicas, so that some decode",
                           (int)llm->replicas);
    uint32_t gpus = gpus_on_host(job, llm);
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++)
        if (llm->tp % gpus || loom_job_host(job, rank) != loom_job_host(job, rank - rank % gpus))
            return loom_refuse(error, loom_job_key(job, "tp"),
                               "expected a divisor or a multiple of the %d ranks on each host; "
                               "gpus_per_host can lower those",
                               (int)job->plan.ranks_per_host);
    return true;
}

/* On one GPU. With dp_attention, each has all but the routed experts whole. */
static double weight_bytes(const loom_llm *llm) {
    double routed =
        (double)((llm->layers - llm->dense_layers) * llm->experts) * loom_llm_expert_weights(llm);
    return (routed +
            (loom_llm_all_weights(llm) - routed) * (double)loom_llm_attention_groups(llm)) *
           loom_value_bytes(llm->precision) / (double)llm->tp;
}

static uint32_t draw_length(loom_job *job, int64_t mean, double spread) {
    return (uint32_t)MAX(
        llround((double)mean * (1 + spread * (2 * loom_random_unit(&job->traffic) - 1))), 1);
}

/* Returns the tokens of the longest request. */
static int64_t draw_requests(loom_job *job, loom_service *service) {
    const loom_llm *llm = &service->llm;
    double time = 0;
    int64_t longest = 0;
    for (loom_request *own = service->requests; own < service->requests + llm->requests; own++) {
        own->arrival = (loom_time)fmin(time, LOOM_HORIZON);
        own->prompt_tokens = draw_length(job, llm->prompt_tokens, llm->length_spread);
        own->output_tokens = draw_length(job, llm->output_tokens, llm->length_spread);
        longest = MAX(longest, own->prompt_tokens + own->output_tokens);
        job->plan.row.tokens += own->output_tokens;
        time -= log(1 - loom_random_unit(&job->traffic)) * (double)LOOM_SECOND / llm->request_rate;
    }
    return longest;
}

loom_cache_transfer loom_service_transfer(const loom_service *service, uint32_t request) {
    const loom_llm *llm = &service->llm;
    int64_t decoder = llm->prefill_replicas + request % (llm->replicas - llm->prefill_replicas);
    return (loom_cache_transfer){
        (uint32_t)(request % llm->prefill_replicas * llm->tp), (uint32_t)(decoder * llm->tp),
        (uint64_t)ceil(loom_llm_keys_seen(llm, service->requests[request].prompt_tokens) *
                       service->cache_bytes)};
}

bool loom_service_check_paths(const loom_job *job, GError **error) {
    const loom_service *service = job->plan.driver_data;
    for (uint32_t i = 0; service->llm.prefill_replicas && i < service->llm.requests; i++) {
        loom_cache_transfer cache = loom_service_transfer(service, i);
        for (uint32_t gpu = 0; gpu < service->llm.tp; gpu++)
            if (!loom_job_check_pair(job, cache.from + gpu, cache.to + gpu, job->keys, error))
                return false;
    }
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++)
        for (uint32_t far = rank + service->gpus_on_host;
             far / service->llm.tp == rank / service->llm.tp; far += service->gpus_on_host)
            if (!loom_job_check_pair(job, rank, far, job->keys, error))
                return false;
    return true;
}

static uint32_t replica_of(const void *llm, uint32_t rank) {
    return rank / (uint32_t)((const loom_llm *)llm)->tp;
}

/* The replicas follow no graph. This one only tells the program what they do. */
static bool describe_program(loom_job *job, const loom_llm *llm, GError **error) {
    loom_program_begin(job);
    loom_program_share_graphs(job, 1);
    loom_program_split(job, 0, "replica", replica_of, llm);
    loom_task_graph *graph = loom_task_graph_new();
    g_ptr_array_add(job->plan.program->graphs, graph);
    graph->memory_bytes = loom_memory_total(job->plan.row.memory);
    loom_task_graph_add(graph, (loom_task){.name = "decode", .duration = 1});
    if (llm->tp > 1)
        loom_task_graph_add(graph, (loom_task){.name = "tensor", .kind = LOOM_TASK_COMMUNICATION});
    g_free(loom_task_graph_seal(graph));
    if (!loom_service_check_paths(job, error) || !loom_program_finish(job, error))
        return false;
    const loom_service *service = job->plan.driver_data;
    bool reduces = llm->tp > 1 && !llm->dp_attention, crosses = reduces && service->hosts > 1;
    const loom_key_use keys[] = {{"algorithm", reduces},
                                 {"protocol", reduces},
                                 {"channels", crosses},
                                 {"slice", crosses},
                                 {"slots", false},
                                 {"pxn", false},
                                 {0}};
    loom_job_mark_used(job, keys);
    return loom_uses_nccl(job->plan.program) ||
           loom_refuse(error, loom_job_key(job, "library"),
                       "inference needs library = \"nccl\" and one of its algorithms");
}

bool loom_llm_build_inference(loom_job *job, loom_llm *llm, GError **error) {
    if (!check_plan(job, llm, error) || !place_replicas(job, llm, error))
        return false;
    llm->expert_tp = llm->tp / llm->ep;
    loom_job_key(job, "dp_attention")->used = llm->tp > 1;
    loom_service *service = job->plan.driver_data =
        g_malloc(sizeof *service + (size_t)llm->requests * sizeof(loom_request));
    double weights = weight_bytes(llm), groups = (double)loom_llm_attention_groups(llm);
    double room = USABLE_MEMORY * (double)job->graph->machine.memory;
    service->llm = *llm;
    service->gpus_on_host = gpus_on_host(job, llm);
    service->hosts = (uint32_t)llm->tp / service->gpus_on_host;
    service->cache_bytes = (double)llm->layers * loom_llm_cache_bytes(llm) / groups;
    service->cache_tokens = (int64_t)((room - weights) / service->cache_bytes);
    int64_t longest = llround(loom_llm_keys_seen(llm, (double)draw_requests(job, service)));
    if ((double)longest * groups > (double)service->cache_tokens)
        return loom_refuse(error, job->keys,
                           "the model does not fit: a GPU needs %s for weights and %s for the "
                           "longest request's cache, and may use %s; expected more tp, shorter "
                           "requests, or a lower precision or kv_precision",
                           loom_show_size(weights).text,
                           loom_show_size((double)longest * groups * service->cache_bytes).text,
                           loom_show_size(room).text);
    job->plan.stays_in_hosts = llm->prefill_replicas == 0 && service->gpus_on_host == llm->tp;
    job->plan.driver = &loom_replica_driver;
    job->plan.row.requests = (uint32_t)llm->requests;
    job->plan.row.capacity_bytes = job->graph->machine.memory;
    job->plan.row.memory =
        (loom_memory_use){.weights = llround(weights), .activations = llround(room - weights)};
    return describe_program(job, llm, error);
}
