/* Checks a parallel plan, and lays out its ranks and its layers. */
#include "workloads/llm/training/plan.h"
#include "workloads/job/kind.h"

#include <inttypes.h>
#include <string.h>

static bool count_ranks(loom_job *job, loom_llm *llm, GError **error) {
    double replica = (double)llm->tp * (double)llm->cp * (double)llm->pp;
    bool is_automatic = llm->dp == LOOM_AUTO;
    llm->dp = is_automatic ? MAX((int64_t)(job->plan.room / replica), 1) : llm->dp;
    if (replica * (double)llm->dp > job->plan.room)
        return loom_refuse(error, job->keys,
                           "tp × cp × pp × dp is %.0f GPUs, and it has %u: expected a larger "
                           "topology or server.gpus",
                           replica * (double)llm->dp, job->plan.room);
    job->plan.ranks = (uint32_t)(replica * (double)llm->dp);
    if (is_automatic && job->plan.ranks < job->plan.room)
        loom_warn(job->scenario, loom_job_key(job, "dp"),
                  "it is %d, which leaves %u of the %u GPUs idle", (int)llm->dp,
                  job->plan.room - job->plan.ranks, job->plan.room);
    return true;
}

static bool check_degrees(const loom_job *job, const loom_llm *llm, GError **error) {
    int64_t round = llm->dp * llm->micro_batch, data = llm->dp * llm->cp;
    int64_t span = loom_llm_expert_span(llm);
    bool is_dual = llm->schedule == LOOM_DUALPIPE;
    const struct {
        const char *key;
        const char *expected;
        int64_t of;
        bool is_wrong;
    } rules[] = {
        {"global_batch", "a multiple of dp × micro_batch", round, llm->global_batch % round != 0},
        {"global_batch", "for interleaving a multiple of dp × micro_batch × pp", round * llm->pp,
         llm->interleave > 1 && llm->global_batch % (round * llm->pp)},
        {"cp", "a divisor of the sequence", llm->sequence, llm->sequence % llm->cp != 0},
        {"cp", "for ulysses a divisor of heads / tp", llm->heads / llm->tp,
         llm->cp_method == LOOM_CP_ULYSSES && llm->heads / llm->tp % llm->cp},
        {"ep", "a divisor of the experts", llm->experts, MAX(llm->experts, 1) % llm->ep != 0},
        {"ep", span > 1 ? "a divisor of dp × cp × tp" : "a divisor of dp × cp", data * span,
         data * span % llm->ep != 0},
        {"expert_skew", "no more than ep", llm->ep, llm->expert_skew > (double)llm->ep},
        {"shard", "a divisor of dp × cp", data, data % llm->shard != 0},
        {"shard", span > 1 ? "that times tp to be a multiple of ep" : "a multiple of ep", llm->ep,
         llm->shard * span % llm->ep != 0},
        {"global_batch", "for dualpipe a multiple of 2 × dp × micro_batch", 2 * round,
         is_dual && llm->global_batch % (2 * round)},
        {"global_batch", "for dualpipe at least 2 × pp × dp × micro_batch", 2 * llm->pp * round,
         is_dual && llm->global_batch < 2 * llm->pp * round},
    };
    if (llm->ep > 1 && !llm->experts)
        return loom_refuse(error, loom_job_key(job, "ep"), "the model has no experts: expected 1");
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        if (rules[i].is_wrong)
            return loom_refuse(error, loom_job_key(job, rules[i].key),
                               "expected %s, which is %" PRId64, rules[i].expected, rules[i].of);
    return true;
}

static bool check_choices(const loom_job *job, const loom_llm *llm, GError **error) {
    bool is_1f1b = llm->schedule == LOOM_1F1B;
    const loom_key_rule rules[] = {
        {"expert_tp", "1, or the same as tp", llm->expert_tp != 1 && llm->expert_tp != llm->tp},
        {"sequence_parallel", "true, as experts span tensor-parallel ranks",
         llm->expert_tp < llm->tp && !llm->sequence_parallel},
        {"pp", "an even number for dualpipe", llm->schedule == LOOM_DUALPIPE && llm->pp % 2},
        {"interleave", "1, unless the schedule is 1f1b", !is_1f1b && llm->interleave > 1},
        {"ep_overlap", "false with zero_bubble",
         llm->ep_overlap && llm->schedule == LOOM_ZERO_BUBBLE},
        {"zero", "0 or 1 with zero_bubble, dualpipe and ep_overlap",
         llm->zero > 1 && (!is_1f1b || llm->ep_overlap)},
        {0}};
    return loom_job_check_rules(job, rules, error);
}

static bool read_order(const loom_job *job, loom_parallel_plan *plan, GError **error) {
    static const char *const names[] = {"tp", "cp", "dp", "pp"};
    const loom_llm *llm = plan->llm;
    int64_t *strides[] = {&plan->tp_stride, &plan->cp_stride, &plan->dp_stride, &plan->pp_stride};
    int64_t degrees[] = {llm->tp, llm->cp, llm->dp, llm->pp}, stride = 1;
    g_auto(GStrv) words = g_regex_split_simple("[-, ]+", llm->order, G_REGEX_RAW, 0);
    bool is_sound = true;
    for (char **word = words; *word && is_sound; word++) {
        size_t i = 0;
        while (i < G_N_ELEMENTS(names) && g_ascii_strcasecmp(*word, names[i]) != 0)
            i++;
        is_sound = i < G_N_ELEMENTS(names) && !*strides[i];
        if (is_sound) {
            *strides[i] = stride;
            stride *= degrees[i];
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        *strides[i] = MAX(*strides[i], 1);
    return (is_sound && stride == job->plan.ranks) ||
           loom_refuse(error, loom_job_key(job, "order"),
                       "expected tp, cp, dp and pp once each, such as \"tp-cp-pp-dp\"; one of "
                       "degree 1 may be left out");
}

/* As nanotron does, a chunk ends with the layer that takes it past its share of all weights. */
static void balance_layers(loom_parallel_plan *plan, int64_t chunks) {
    const loom_llm *llm = plan->llm;
    double layer = loom_llm_dense_weights(llm) + (double)llm->top_k * loom_llm_expert_weights(llm);
    int64_t layers = llm->layers + llm->mtp_layers, chunk = 0;
    double share = ((double)layers + loom_llm_embedding_weights(llm) / layer) / (double)chunks;
    memset(plan->chunk_layers, 0, (size_t)chunks * sizeof *plan->chunk_layers);
    for (int64_t done = 1; done <= layers; done++) {
        plan->chunk_layers[chunk]++;
        chunk += chunk + 1 < chunks && (double)done > share * (double)(chunk + 1);
    }
}

/* The ends also have the embedding and the head, so they give up layers first. The last chunk has
 * those of multi-token prediction. */
static bool divide_layers(const loom_job *job, loom_parallel_plan *plan, GError **error) {
    const loom_llm *llm = plan->llm;
    int64_t chunks = llm->pp * llm->interleave, sum = 0;
    if (chunks > llm->layers + 2)
        return loom_refuse(error, loom_job_key(job, llm->interleave > 1 ? "interleave" : "pp"),
                           "pp × interleave is %" PRId64
                           ": expected no more than the %d layers, the embedding and the head",
                           chunks, (int)llm->layers);
    plan->chunk_layers = g_new0(int64_t, (size_t)chunks);
    int64_t all = llm->layers + llm->mtp_layers;
    int64_t most = (all + chunks - 1) / chunks, fewer = most * chunks - all;
    for (int64_t i = 0; i < chunks; i++)
        sum += plan->chunk_layers[i] =
            (size_t)i < llm->stage_layers.count
                ? llm->stage_layers.at[i]
                : most - (i < fewer / 2 || i >= chunks - (fewer + 1) / 2);
    int64_t *last = &plan->chunk_layers[chunks - 1];
    if (llm->stage_layers.count)
        *last += llm->mtp_layers;
    else if (llm->habits.balances_stages)
        balance_layers(plan, chunks);
    for (int64_t *own = last - 1; *last < llm->mtp_layers; own--) {
        int64_t moved = MIN(*own, llm->mtp_layers - *last);
        *own -= moved;
        *last += moved;
    }
    return !loom_job_key(job, "stage_layers") ||
           (llm->stage_layers.count == (size_t)chunks && sum == llm->layers) ||
           loom_refuse(error, loom_job_key(job, "stage_layers"),
                       "expected %d numbers (pp × interleave) that add up to the %d layers",
                       (int)chunks, (int)llm->layers);
}

int64_t loom_plan_dense_layers(const loom_parallel_plan *plan, int64_t chunk) {
    if (!plan->llm->experts)
        return plan->chunk_layers[chunk];
    int64_t left = plan->llm->dense_layers;
    for (int64_t i = 0; i < chunk && left > 0; i++)
        left -= plan->chunk_layers[i];
    return CLAMP(left, 0, plan->chunk_layers[chunk]);
}

static void mark_used(const loom_job *job, const loom_llm *llm) {
    bool has_replicas = llm->dp * llm->cp > 1;
    const loom_key_use keys[] = {
        {"interleave", llm->pp > 1},
        {"schedule", llm->pp > 1},
        {"pp_overlap", llm->pp > 1},
        {"expert_tp", llm->experts && llm->tp > 1},
        {"dispatcher", llm->ep > 1},
        {"token_hosts", llm->dispatcher == LOOM_DEEPEP},
        {"ep_overlap", llm->ep > 1 && llm->schedule != LOOM_DUALPIPE},
        {"sequence_parallel", llm->tp > 1},
        {"tp_overlap", llm->tp > 1},
        {"cp_method", llm->cp > 1},
        {"order", (llm->tp > 1) + (llm->cp > 1) + (llm->dp > 1) + (llm->pp > 1) > 1},
        {"zero", has_replicas},
        {"shard", has_replicas && llm->zero > 0},
        {"reshard", has_replicas && llm->zero == 3},
        {"dp_overlap", has_replicas && llm->zero < 3},
        {"gather_overlap", has_replicas && (llm->zero == 1 || llm->zero == 2)},
        {"overlap_slowdown", job->plan.ranks > llm->pp},
        {"bucket", has_replicas && llm->zero < 3 && llm->dp_overlap},
        {0}};
    loom_job_mark_used(job, keys);
    const loom_machine *machine = &job->graph->machine;
    loom_machine_use(machine, "elementwise_speed layer_floor");
    loom_machine_use(machine, llm->experts ? "expert_uncertainty" : "step_uncertainty");
    loom_setting_use(machine->settings, "speed_spread", job->plan.ranks > 1);
    loom_setting_use(machine->settings, "attention_speed", llm->flash_attention);
    loom_setting_use(machine->settings, "expert_speed", llm->experts);
    if (llm->flash_attention && llm->recompute == LOOM_SELECTIVE && !llm->kv_rank &&
        llm->habits.selective_share == 0 && !loom_job_key(job, "recompute")->quiet)
        loom_warn(job->scenario, loom_job_key(job, "recompute"),
                  "selective adds nothing to flash attention, which keeps no scores");
}

static void settle_experts(loom_llm *llm) {
    if (!llm->experts)
        llm->expert_tp = llm->tp;
    else if (llm->expert_tp == LOOM_AUTO)
        llm->expert_tp = llm->dp * llm->cp % llm->ep ? 1 : llm->tp;
    llm->dispatcher = llm->ep > 1 ? llm->dispatcher : LOOM_NCCL_DISPATCH;
    llm->ep_overlap &= llm->ep > 1 && llm->schedule != LOOM_DUALPIPE;
}

static bool place_deepep(const loom_job *job, loom_llm *llm, const loom_parallel_plan *plan,
                         GError **error) {
    bool is_usual = llm->dispatcher == LOOM_USUAL_DISPATCH;
    if (is_usual)
        llm->dispatcher =
            llm->habits.prefers_deepep && llm->top_k > 2 ? LOOM_DEEPEP : LOOM_NCCL_DISPATCH;
    if (llm->dispatcher != LOOM_DEEPEP)
        return true;
    llm->ep_on_host = loom_plan_ep_on_host(job, plan);
    if (is_usual && (llm->ep_on_host == 0 || llm->ep_on_host == llm->ep)) {
        llm->dispatcher = LOOM_NCCL_DISPATCH;
        llm->ep_on_host = 0;
        return true;
    }
    if (llm->ep_on_host == 0)
        return loom_refuse(error, loom_job_key(job, "dispatcher"),
                           "DeepEP needs as many of a group's experts on each of its hosts: "
                           "expected another ep or order");
    loom_job_key(job, "token_hosts")->used = llm->ep / llm->ep_on_host > MAX(llm->token_hosts, 1);
    return llm->token_hosts == 0 ||
           llm->token_hosts * llm->ep_on_host * (llm->experts / llm->ep) >= llm->top_k ||
           loom_refuse(error, loom_job_key(job, "token_hosts"),
                       "so few hosts have fewer than top_k experts: expected more, or 0");
}

bool loom_plan_make(loom_job *job, loom_llm *llm, loom_parallel_plan *plan, GError **error) {
    *plan = (loom_parallel_plan){.llm = llm};
    if (!count_ranks(job, llm, error))
        return false;
    llm->interleave = llm->pp > 1 ? llm->interleave : 1;
    llm->schedule = llm->pp > 1 ? llm->schedule : LOOM_1F1B;
    settle_experts(llm);
    loom_software_settle(job, llm);
    llm->shard = llm->shard == LOOM_AUTO || llm->zero == 0 ? llm->dp * llm->cp : llm->shard;
    if (llm->global_batch == LOOM_AUTO)
        llm->global_batch = 4 * llm->pp * llm->dp * llm->micro_batch;
    plan->micro_batches = llm->global_batch / (llm->dp * llm->micro_batch);
    plan->dense = llm->experts ? loom_llm_as_dense(llm) : *llm;
    mark_used(job, llm);
    return check_choices(job, llm, error) && check_degrees(job, llm, error) &&
           read_order(job, plan, error) && place_deepep(job, llm, plan, error) &&
           divide_layers(job, plan, error);
}
