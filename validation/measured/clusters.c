/* Reads the training runs that several organisations published, and writes a scenario for each. The
 * rules that choose and describe them read a run's plan, and never its result. */
#include "validation/measured/measured.h"

#include <math.h>
#include <string.h>

enum { COSTLY_LAYER_PASSES = 400000 }; /* in all, over the ranks of one stage */

/* A row of the published table. The fields are named after its columns. */
typedef struct {
    double gpus;
    double layers;
    double hidden; /* the model's width */
    double heads;
    double kv_heads;
    double ffn; /* the width of a feed-forward layer */
    double vocab;
    double experts;
    double topk; /* experts that a token goes to */
    double expert_ffn;
    double seq;          /* tokens in a sequence */
    double global_batch; /* sequences */
    double micro_batch;  /* sequences */
    double tp;           /* tensor parallelism */
    double pp;           /* pipeline parallelism */
    double dp;           /* data parallelism */
    double cp;           /* context parallelism */
    double ep;           /* expert parallelism */
    double vp;           /* virtual pipeline stages on each GPU */
    double zero;         /* the ZeRO stage */
    double step_s;       /* the measured step time, in seconds */
} run;

#define LOOM_CONFIG run
#define NUMBER(field, usual) LOOM_KEY(field), LOOM_RANGE(RATIO, usual, "1e9"), .fallback = (usual)
static const loom_param numbers[] = {{NUMBER(gpus, "0")},        {NUMBER(layers, "0")},
                                     {NUMBER(hidden, "0")},      {NUMBER(heads, "0")},
                                     {NUMBER(kv_heads, "0")},    {NUMBER(ffn, "0")},
                                     {NUMBER(vocab, "0")},       {NUMBER(experts, "0")},
                                     {NUMBER(topk, "0")},        {NUMBER(expert_ffn, "0")},
                                     {NUMBER(seq, "0")},         {NUMBER(global_batch, "0")},
                                     {NUMBER(micro_batch, "1")}, {NUMBER(tp, "1")},
                                     {NUMBER(pp, "1")},          {NUMBER(dp, "0")},
                                     {NUMBER(cp, "1")},          {NUMBER(ep, "1")},
                                     {NUMBER(vp, "1")},          {NUMBER(zero, "0")},
                                     {NUMBER(step_s, "0")},      {0}};

typedef struct {
    const char *name;
    const char *generation;
    const char *server; /* scenario text */
    int in_host;        /* GPUs; of an NVL72's, these jobs use 64 */
} gpu_type;

static const gpu_type gpu_types[] = {
    {"A100 80GB", "a100", "preset = \"dgx-a100\"; server = {", 8},
    {"A100 40GB", "a100", "preset = \"dgx-a100\"; server = { gpu = \"a100_40gb\";", 8},
    {"H100", "h100", "preset = \"dgx-h100\"; server = {", 8},
    {"H100 80GB", "h100", "preset = \"dgx-h100\"; server = {", 8},
    /* Its clock is taken to go with the cube root of its power. */
    {"H100 96GB HBM2e 500W", "h100",
     "preset = \"dgx-h100\"; server = { memory = \"96GiB\"; memory_rate = \"2400GB/s\"; flops = "
     "\"884TFLOP/s\";",
     8},
    {"H200", "h100", "preset = \"dgx-h200\"; server = {", 8},
    {"B200", "b200", "preset = \"dgx-b200\"; server = {", 8},
    {"B300", "b300", "preset = \"dgx-b300\"; server = {", 8},
    {"GB300", "b300", "preset = \"gb300-nvl72\"; server = {", 64},
    {"GB200", "b200", "preset = \"gb200-nvl72\"; server = {", 64},
};

static const gpu_type *gpu_of(const loom_setting *row) {
    for (size_t i = 0; i < G_N_ELEMENTS(gpu_types); i++)
        if (g_str_equal(loom_cell(row, "gpu"), gpu_types[i].name))
            return &gpu_types[i];
    return NULL;
}

static bool has_plan(const run *own) {
    double micro_batches = own->global_batch / own->dp / own->micro_batch;
    return fmod(own->dp * own->cp * own->tp, own->ep) == 0 &&
           own->pp * own->vp <= own->layers + 2 &&
           fmod(micro_batches, own->vp > 1 ? own->pp : 1) == 0;
}

/* NULL for a run that may be sampled. */
static const char *reason_to_leave_out(const loom_setting *row, const run *own) {
    if (*loom_cell(row, "flag"))
        return "flagged in the data";
    if (own->step_s == 0 || own->layers == 0 || own->dp == 0 || !*loom_cell(row, "precision") ||
        (own->experts > 0 && !*loom_cell(row, "ep")))
        return "no step time, shape, plan or precision is given";
    if (loom_cell_mentions(row, "source", "^hf_") &&
        loom_cell_mentions(row, "notes", "^MFU 1?[0-9]\\b"))
        return "in Hugging Face's sweep, with an MFU under 20%";
    if (!gpu_of(row))
        return "loomsim lacks the GPU";
    if (!loom_cell_mentions(row, "precision", "bf16|fp8|fp4"))
        return "loomsim lacks the precision";
    if (own->gpus != own->tp * own->cp * own->pp * own->dp)
        return "the plan does not add up to the GPUs";
    if (!has_plan(own))
        return "loomsim cannot describe the plan";
    return NULL;
}

static void add_count(GString *text, const char *key, double value) {
    if (value > 0)
        g_string_append_printf(text, "%s = %.0f; ", key, value);
}

static void add_flag(GString *text, const char *key, bool value) {
    g_string_append_printf(text, "%s = %s; ", key, value ? "true" : "false");
}

/* What the table has no columns for, from each family's config.json. The first match counts. */
static const char *const families[][2] = {
    {"^deepseekv3( \\((?!w/o).*)?$", "model = \"deepseek-v3\"; "},
    {"^deepseek ?v3", "model = \"deepseek-v3\"; mtp_layers = 0; "},
    {"^kimi.k2", "model = \"deepseek-v3\"; mtp_layers = 0; dense_layers = 1; token_hosts = 0; "},
    {"^qwen3", "head_size = 128; "},
    {"^gpt.oss.120b", "head_size = 64; window = 128; windowed_layers = 18; "},
    {"^gpt.oss", "head_size = 64; window = 128; windowed_layers = 12; "},
    {"", ""}};

static void add_model(GString *text, const loom_setting *row, const run *own) {
    bool is_gpt = loom_cell_mentions(row, "model", "^(gpt3|mpt)");
    size_t family = 0;
    while (!loom_cell_mentions(row, "model", families[family][0]))
        family++;
    g_string_append(text, families[family][1]);
    add_count(text, "layers", own->layers);
    add_count(text, "hidden", own->hidden);
    add_count(text, "heads", own->heads);
    add_count(text, "kv_heads", own->kv_heads);
    add_count(text, "ffn", own->experts > 0 ? own->expert_ffn : own->ffn);
    add_count(text, "vocab", own->vocab);
    add_count(text, "experts", own->experts);
    add_count(text, "top_k", own->topk);
    add_flag(text, "gated", !is_gpt && !loom_cell_mentions(row, "model", "^nemotron"));
    add_flag(text, "tied_embeddings", is_gpt || loom_cell_mentions(row, "model", "^llama-[13]b"));
    if (loom_cell_mentions(row, "precision", "fp8"))
        g_string_append(text, "precision = \"fp8\"; ");
    else if (loom_cell_mentions(row, "precision", "fp4"))
        g_string_append(text, "precision = \"fp4\"; ");
}

static const char *software_of(const loom_setting *row) {
    static const char *const names[][2] = {{"automodel|fsdp", "fsdp"}, {"nemo", "nemo"},
                                           {"megatron", "megatron"},   {"torchtitan", "torchtitan"},
                                           {"nanotron", "nanotron"},   {"", "typical"}};
    size_t i = 0;
    while (!loom_cell_mentions(row, "framework", names[i][0]))
        i++;
    return names[i][1];
}

/* Where a source is silent, a run does what its software usually does. */
static void add_habits(GString *text, const loom_setting *row, const run *own) {
    bool is_core = loom_cell_mentions(row, "framework", "megatron-core");
    double zero = loom_cell_mentions(row, "fsdp", "^shard_grad_op")           ? 2
                  : loom_cell_mentions(row, "fsdp", "^([1-9]|on|full_shard)") ? 3
                  : *loom_cell(row, "zero")                                   ? own->zero
                  : is_core                                                   ? 1
                                                                              : -1;
    g_string_append_printf(text, "software = \"%s\"; ", software_of(row));
    if (zero >= 0)
        g_string_append_printf(text, "zero = %.0f; ", zero);
    if (is_core) /* as the scripts of its model zoo have it */
        g_string_append(text, "dp_overlap = true; gather_overlap = true; pp_overlap = true; ");
    if (loom_cell_mentions(row, "notes", "tp_overlap=false"))
        g_string_append(text, "tp_overlap = \"backward\"; ");
    else if (loom_cell_mentions(row, "notes", "async ?tp"))
        g_string_append(text, "tp_overlap = \"full\"; ");
    if (loom_cell_mentions(row, "recompute", "^(full|selective)$"))
        g_string_append_printf(text, "recompute = \"%s\"; ",
                               loom_cell_mentions(row, "recompute", "full") ? "full" : "selective");
}

static void add_plan(GString *text, const loom_setting *row, const run *own) {
    add_count(text, "sequence", own->seq);
    add_count(text, "global_batch", own->global_batch);
    add_count(text, "micro_batch", own->micro_batch);
    add_count(text, "tp", own->tp);
    add_count(text, "cp", own->cp);
    add_count(text, "pp", own->pp);
    add_count(text, "dp", own->dp);
    add_count(text, "ep", own->ep);
    add_count(text, "interleave", own->vp);
    add_flag(text, "sequence_parallel", true);
    if (loom_cell_mentions(row, "notes", "deepep"))
        g_string_append(text, "dispatcher = \"deepep\"; ");
    if (loom_cell_mentions(row, "notes", "1f1b overlap"))
        add_flag(text, "ep_overlap", true);
    /* Megatron's recipes split no expert, but for Grok's, whose rows say when they do not. */
    if (own->experts > 0 && (!loom_cell_mentions(row, "model", "^grok") ||
                             loom_cell_mentions(row, "notes", "expert TP 1")))
        add_count(text, "expert_tp", 1);
}

static char *scenario_for(const loom_setting *row, const run *own) {
    const gpu_type *gpu = gpu_of(row);
    double in_host = gpu->in_host > 8 && own->gpus <= 72 ? own->gpus : gpu->in_host;
    GString *text = g_string_new(gpu->server);
    g_string_append_printf(text,
                           " gpus = %.0f; }; topology = { servers = %.0f; }; fidelity = \"flow\"; "
                           "workload = { kind = \"llm\"; ",
                           in_host, ceil(own->gpus / in_host));
    add_model(text, row, own);
    add_plan(text, row, own);
    add_habits(text, row, own);
    return g_string_free(g_string_append(text, "};"), FALSE);
}

typedef struct {
    GArray *samples;
    GHashTable *newest;  /* from a source's scenario to the place of its newest run */
    GPtrArray *releases; /* by sample: its framework's name and version */
} gathering;

/* Of one plan under several releases, only the newest counts. */
static void keep_newest(gathering *self, const loom_setting *row) {
    guint place = self->samples->len - 1;
    loom_measurement *sample = loom_sample_at(self->samples, place);
    g_ptr_array_add(self->releases, g_strdup(loom_cell(row, "framework")));
    if (sample->left_out || !loom_cell_mentions(row, "framework", "[0-9]\\.[0-9]"))
        return;
    g_autofree char *plan = g_strjoin("|", loom_cell(row, "source"), sample->scenario,
                                      loom_cell(row, "precision"), NULL);
    void *found;
    bool is_newer = true;
    if (g_hash_table_lookup_extended(self->newest, plan, NULL, &found)) {
        guint other = GPOINTER_TO_UINT(found);
        is_newer = strcmp(self->releases->pdata[place], self->releases->pdata[other]) > 0;
        loom_sample_at(self->samples, is_newer ? other : place)->left_out =
            "a release at least as new has the same plan";
    }
    if (is_newer)
        g_hash_table_insert(self->newest, g_steal_pointer(&plan), GUINT_TO_POINTER(place));
}

static const char *interned(char *text) {
    const char *own = g_intern_string(text);
    g_free(text);
    return own;
}

static const char *model_of(const loom_setting *row) {
    static const char *const names[][2] = {
        {"^deepseek ?v3", "DeepSeek-V3"}, {"^kimi.k2", "Kimi K2"}, {"^qwen3.*235b", "Qwen3 235B"},
        {"^qwen3.*30b", "Qwen3 30B"},     {"^gpt.oss", "GPT-OSS"}, {"^grok", "Grok-1"}};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (loom_cell_mentions(row, "model", names[i][0]))
            return names[i][1];
    return loom_cell(row, "model");
}

static void classify(loom_measurement *sample, const loom_setting *row, const run *own) {
    const char *kind = own->experts > 0 ? "experts" : "dense", *source = loom_cell(row, "source");
    sample->organisation = g_intern_string(*loom_cell(row, "org") ? loom_cell(row, "org") : source);
    sample->software = software_of(row);
    sample->gpu = gpu_of(row) ? gpu_of(row)->generation : NULL;
    sample->set = interned(
        g_strdup_printf("%s: %s", kind, own->experts > 0 ? model_of(row) : sample->organisation));
    sample->cluster = interned(g_strdup_printf("%s: %s, %s, %s", kind, source,
                                               loom_cell(row, "gpu"), loom_cell(row, "framework")));
    if (loom_cell_mentions(row, "source", "^hf_"))
        sample->sweep = interned(g_strdup_printf("%s %s %g %g %g", source, loom_cell(row, "model"),
                                                 own->gpus, own->global_batch, own->seq));
    sample->is_costly = own->global_batch / own->micro_batch * own->layers * own->tp * own->cp >
                        COSTLY_LAYER_PASSES;
}

static bool take_row(void *context, loom_setting *row, GError **error) {
    gathering *self = context;
    run own = {0};
    g_autoptr(loom_setting) filled = loom_setting_copy(row); /* reading writes the defaults in */
    if (!loom_read(filled, numbers, &own, error))
        return false;
    /* torchtitan cuts a batch into as many micro-batches as it has stages, and interleaves two
     * chunks. */
    if (g_str_equal(software_of(row), "torchtitan") && own.pp > 1 &&
        !*loom_cell(row, "micro_batch")) {
        own.micro_batch = fmax(own.global_batch / own.dp / own.pp, 1);
        own.vp = loom_cell_mentions(row, "notes", "interleaved") ? 2 : own.vp;
    }
    const char *reason = reason_to_leave_out(row, &own);
    loom_measurement sample = {.label = g_strdup(loom_cell(row, "id")),
                               .left_out = reason,
                               .measured = own.step_s,
                               .metric = "step_time_s"};
    classify(&sample, row, &own);
    sample.scenario = reason ? NULL : scenario_for(row, &own);
    loom_samples_add(self->samples, sample);
    keep_newest(self, row);
    return true;
}

bool loom_gather_training_runs(GArray *samples, const char *data, GError **error) {
    static const char *const columns[] = {
        "id",           "source",      "org",    "gpu",        "gpus",      "framework",
        "model",        "layers",      "hidden", "heads",      "kv_heads",  "ffn",
        "vocab",        "experts",     "topk",   "expert_ffn", "precision", "seq",
        "global_batch", "micro_batch", "tp",     "pp",         "dp",        "cp",
        "ep",           "vp",          "zero",   "fsdp",       "recompute", "step_s",
        "flag",         "notes",       NULL};
    g_autoptr(GHashTable) newest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) releases = g_ptr_array_new_with_free_func(g_free);
    gathering self = {samples, newest, releases};
    return loom_read_data_files(data, "measured/clusters/training", "*.csv", columns, take_row,
                                &self, error);
}
