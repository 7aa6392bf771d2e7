/* Settles a model's keys, from its published shape and from each other. */
#include "workloads/job/kind.h"
#include "workloads/llm/model/shape.h"

#include <math.h>

static void fill(int64_t *field, int64_t automatic) {
    *field = *field == LOOM_AUTO ? automatic : *field;
}

static bool find_shape(const loom_job *job, const loom_llm *llm, loom_model_shape *shape,
                       GError **error) {
    const loom_setting *key = loom_job_key(job, "model");
    int named = loom_param_named(&(loom_param){.choices = loom_model_names}, llm->model);
    if (named >= 0) {
        *shape = loom_published_shapes[named];
        return true;
    }
    bool is_folder = g_file_test(llm->model, G_FILE_TEST_IS_DIR);
    g_autofree char *path = g_build_filename(llm->model, is_folder ? "config.json" : NULL, NULL);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return loom_model_shape_read(job->scenario, key, path, shape, error);
    g_autofree char *names = g_strjoinv(", ", (char **)loom_model_names);
    return loom_refuse(error, key, "expected %s, or a Hugging Face config.json; there is no %s",
                       names, path);
}

static void settle_attention(loom_llm *llm, const loom_model_shape *own) {
    fill(&llm->heads, own->heads);
    fill(&llm->kv_heads, own->kv_heads ? own->kv_heads : llm->heads);
    fill(&llm->head_size, own->head_size);
    llm->head_width =
        llm->head_size ? (double)llm->head_size : (double)llm->hidden / (double)MAX(llm->heads, 1);
    fill(&llm->kv_rank, own->kv_rank);
    fill(&llm->q_rank, own->q_rank);
    fill(&llm->rope_size, own->rope_size);
    if (!llm->kv_rank)
        llm->q_rank = llm->rope_size = 0;
    else
        llm->kv_heads = llm->heads;
    fill(&llm->window, own->window);
    fill(&llm->windowed_layers,
         own->window ? llround((double)(own->windowed_layers * llm->layers) / (double)own->layers)
                     : llm->layers);
}

static void settle_experts(loom_llm *llm, const loom_model_shape *own) {
    fill(&llm->experts, own->experts);
    fill(&llm->top_k, MIN(own->top_k ? own->top_k : 2, llm->experts));
    fill(&llm->shared_experts, own->shared_experts);
    fill(&llm->token_hosts, own->token_hosts);
    fill(&llm->dense_layers, MIN(own->dense_layers, llm->layers));
    fill(&llm->dense_ffn,
         own->dense_ffn ? own->dense_ffn : llm->ffn * (llm->top_k + llm->shared_experts));
    llm->dense_layers = llm->experts ? llm->dense_layers : 0;
}

static void mark_used(const loom_job *job, const loom_llm *llm) {
    const loom_key_use keys[] = {
        {"kv_heads", !llm->kv_rank},      {"q_rank", llm->kv_rank},
        {"rope_size", llm->kv_rank},      {"window", llm->flash_attention || llm->serves},
        {"windowed_layers", llm->window}, {"top_k", llm->experts},
        {"shared_experts", llm->experts}, {"dense_layers", llm->experts},
        {"dense_ffn", llm->dense_layers}, {0}};
    loom_job_mark_used(job, keys);
}

static bool check_shape(const loom_job *job, const loom_llm *llm, GError **error) {
    const char *missing = !llm->layers   ? "layers"
                          : !llm->hidden ? "hidden"
                          : !llm->heads  ? "heads"
                                         : NULL;
    if (missing)
        return loom_refuse(error, loom_job_key(job, missing),
                           "expected a number, or a `model` such as \"llama3-70b\"");
    if (llm->heads % llm->kv_heads)
        return loom_refuse(error, loom_job_key(job, "kv_heads"),
                           "expected a divisor of the %d heads", (int)llm->heads);
    if (llm->heads % llm->tp && !llm->dp_attention)
        return loom_refuse(error, loom_job_key(job, "tp"), "expected a divisor of the %d heads",
                           (int)llm->heads);
    if (llm->experts && llm->top_k > llm->experts)
        return loom_refuse(error, loom_job_key(job, "top_k"),
                           "expected no more than the %d experts", (int)llm->experts);
    if (MAX(llm->dense_layers, llm->windowed_layers) > llm->layers)
        return loom_refuse(
            error,
            loom_job_key(job, llm->dense_layers > llm->layers ? "dense_layers" : "windowed_layers"),
            "expected no more than the %d layers", (int)llm->layers);
    return loom_peak_flops(&job->graph->machine, llm->precision) > 0 ||
           loom_refuse(error, loom_job_key(job, "precision"),
                       "the %s has no %s: expected %s or later", job->graph->machine.type->name,
                       loom_precision_names[llm->precision],
                       llm->precision == LOOM_FP8 ? "an h100" : "a b200");
}

bool loom_llm_settle_model(loom_job *job, loom_llm *llm, GError **error) {
    loom_model_shape own = {0};
    if (!find_shape(job, llm, &own, error))
        return false;
    fill(&llm->layers, own.layers);
    fill(&llm->hidden, own.hidden);
    fill(&llm->ffn, own.is_gpt ? 4 * llm->hidden : own.ffn);
    fill(&llm->vocab, own.vocab);
    fill(&llm->sequence, own.sequence);
    fill(&llm->mtp_layers, own.mtp_layers);
    llm->mtp_layers = llm->serves ? 0 : llm->mtp_layers;
    settle_attention(llm, &own);
    settle_experts(llm, &own);
    loom_decide(&llm->gated, !own.is_gpt);
    loom_decide(&llm->tied_embeddings, own.tied_embeddings);
    loom_decide(&llm->flash_attention, true);
    loom_decide(&llm->sequence_parallel, llm->recompute != LOOM_FULL_RECOMPUTE);
    llm->sequence_parallel &= llm->tp > 1;
    mark_used(job, llm);
    return check_shape(job, llm, error);
}
