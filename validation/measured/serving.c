/* This case has served models, under benchmarks that keep a number of requests in hand. Nothing was
 * fitted to it. The rules that choose and describe the runs never read their results. */
#include "validation/measured/measured.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

enum { ROWS_IN_SET = 24, TURNS = 3 /* requests for each that is in hand */ };

/* A row of the published table. The fields are named after its columns. */
typedef struct {
    double concurrency;
    double isl; /* tokens in a prompt */
    double osl; /* tokens in an answer */
    double tp_size;
    double attention_dp_size;
    double moe_ep_size;
    double silicon_tpot_ms; /* the measured time for each output token */
} serving_run;

#define LOOM_CONFIG serving_run
#define NUMBER(field) LOOM_KEY(field), LOOM_RANGE(RATIO, "0", "1e6"), .fallback = "0"
static const loom_param numbers[] = {{NUMBER(concurrency)},
                                     {NUMBER(isl)},
                                     {NUMBER(osl)},
                                     {NUMBER(tp_size)},
                                     {NUMBER(attention_dp_size)},
                                     {NUMBER(moe_ep_size)},
                                     {NUMBER(silicon_tpot_ms)},
                                     {0}};

static const struct {
    const char *pattern; /* of `model_path` */
    const char *set;
    const char *keys; /* scenario text */
} models[] = {
    {"Llama-3.1-8B", "Llama 3.1 8B", "model = \"llama3-8b\";"},
    {"Llama-3.1-70B", "Llama 3.1 70B", "model = \"llama3-70b\";"},
    {"Qwen3-32B", "Qwen3 32B",
     "model = \"qwen3-30b-a3b\"; layers = 64; hidden = 5120; heads = 64; kv_heads = 8; "
     "ffn = 25600; experts = 0;"},
    {"Qwen3-235B", "Qwen3 235B", "model = \"qwen3-235b-a22b\";"},
    {"DeepSeek-(R1|V3)", "DeepSeek-V3 and R1", "model = \"deepseek-v3\";"},
    {"Kimi-K2", "Kimi K2.5",
     "model = \"deepseek-v3\"; heads = 64; experts = 384; dense_layers = 1; vocab = 163840;"},
    {"MiniMax-M2", "MiniMax-M2.5",
     "model = \"qwen3-30b-a3b\"; layers = 62; hidden = 3072; heads = 48; kv_heads = 8; "
     "ffn = 1536; experts = 256; vocab = 200064;"},
};

static const char *precision_of(const loom_setting *row) {
    return *loom_cell(row, "precision")                   ? loom_cell(row, "precision")
           : loom_cell_mentions(row, "model_path", "fp4") ? "fp4"
           : loom_cell_mentions(row, "model_path", "fp8") ? "fp8"
                                                          : "";
}

/* The sources do not say how they cache or batch. A quantised model is given an fp8 cache. */
static char *scenario_for(const loom_setting *row, const serving_run *own, const char *preset,
                          size_t model) {
    const char *precision = precision_of(row);
    bool is_spread = own->attention_dp_size > 1;
    double gpus = fmax(own->tp_size, own->attention_dp_size);
    return g_strdup_printf(
        "preset = \"%s\"; topology = { servers = %.0f; }; fidelity = \"flow\"; workload = { kind = "
        "\"llm\"; mode = \"inference\"; %s precision = \"%s\"; kv_precision = \"%s\"; replicas = "
        "1; tp = %.0f; ep = %.0f; dp_attention = %s; chunked_prefill = true; concurrency = %.0f; "
        "max_batch = %.0f; requests = %.0f; prompt_tokens = %.0f; output_tokens = %.0f; "
        "length_spread = 0.1; };",
        preset, ceil(gpus / (g_str_has_suffix(preset, "nvl72") ? 72 : 8)), models[model].keys,
        precision, g_str_equal(precision, "bf16") ? "bf16" : "fp8", gpus,
        is_spread ? gpus : fmax(own->moe_ep_size, 1), is_spread ? "true" : "false",
        own->concurrency, own->concurrency, TURNS * own->concurrency, own->isl, own->osl);
}

static bool take_row(void *samples, loom_setting *row, GError **error) {
    serving_run own = {0};
    if (!loom_read(row, numbers, &own, error))
        return false;
    const char *preset = loom_server_preset(loom_cell(row, "system"));
    size_t model = 0;
    while (model < G_N_ELEMENTS(models) &&
           !loom_cell_mentions(row, "model_path", models[model].pattern))
        model++;
    const char *reason =
        !g_str_equal(loom_cell(row, "mode"), "agg") ? "it prefills apart, on another plan"
        : !preset                                   ? "loomsim lacks the GPU"
        : model == G_N_ELEMENTS(models) ? "loomsim lacks the model, or its mixed precision"
        : !g_regex_match_simple("^(bf16|fp8|fp4)$", precision_of(row), G_REGEX_RAW, 0)
            ? "its precision is not given, or is int4"
        : own.silicon_tpot_ms * own.concurrency * own.tp_size == 0
            ? "no time, concurrency or plan is given"
            : NULL;
    loom_samples_add(
        samples,
        (loom_measurement){.label = g_strdup_printf("line %u", row->line),
                           .scenario = reason ? NULL : scenario_for(row, &own, preset, model),
                           .set = reason ? "other" : models[model].set,
                           .left_out = reason,
                           .is_costly = true,
                           .may_be_refused = true,
                           .measured = own.silicon_tpot_ms / 1000,
                           .metric = "tpot_p50_s"});
    return true;
}

static bool gather(GArray *samples, const char *data, GError **error) {
    static const char *const columns[] = {
        "concurrency", "model_path", "system",          "precision",         "mode",        "isl",
        "osl",         "tp_size",    "silicon_tpot_ms", "attention_dp_size", "moe_ep_size", NULL};
    if (!loom_read_data_files(data, "measured/clusters/inference", "*_silicon.csv", columns,
                              take_row, samples, error))
        return false;
    loom_samples_thin_out(samples, ROWS_IN_SET);
    return true;
}

static void conclude(const GArray *samples, GArray *headlines) {
    g_autoptr(GArray) errors = g_array_new(FALSE, FALSE, sizeof(double));
    for (guint i = 0; i < samples->len; i++) {
        const loom_measurement *own = loom_sample_at(samples, i);
        if (!own->left_out)
            g_array_append_vals(errors, &(double){fabs(own->simulated / own->measured - 1)}, 1);
    }
    if (errors->len > 0)
        loom_headlines_add(headlines, "Median error of all rows",
                           gsl_stats_median((double *)errors->data, 1, errors->len), NAN, 0.2);
}

const loom_measured_case loom_serving_case = {
    .name = "serving",
    .title = "Time for each output token, on H100 to GB300",
    .source = "runs of vLLM, SGLang and TensorRT-LLM, in ai-dynamo/aiconfigurator",
    .quantity = "Time for each token (s)",
    .pace = LOOM_SLOW,
    .gather = gather,
    .conclude = conclude,
    .targets = (const loom_target[]){{"*", LOOM_MEDIAN_ERROR, 0}}};
