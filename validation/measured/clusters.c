/* This case has training runs that several organisations published, and to which nothing was
 * fitted. The rules that choose and describe them read a run's plan, and never its result. */
#include "validation/measured/measured.h"

#include <math.h>
#include <string.h>

enum { ROWS_IN_SET = 8, MOST_GPUS = 1024, MOST_LAYER_PASSES = 1000000 };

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
    const char *server; /* scenario text */
    int in_host;        /* GPUs; of an NVL72's, these jobs use 64 */
} gpu_type;

static const gpu_type gpu_types[] = {
    {"A100 80GB", "preset = \"dgx-a100\"; server = {", 8},
    {"A100 40GB", "preset = \"dgx-a100\"; server = { gpu = \"a100_40gb\";", 8},
    {"H100", "preset = \"dgx-h100\"; server = {", 8},
    {"H100 80GB", "preset = \"dgx-h100\"; server = {", 8},
    {"H100 96GB HBM2e 500W",
     "preset = \"dgx-h100\"; server = { memory = \"96GiB\"; memory_rate = \"2400GB/s\";", 8},
    {"H200", "preset = \"dgx-h200\"; server = {", 8},
    {"B200", "preset = \"dgx-b200\"; server = {", 8},
    {"GB200", "preset = \"gb200-nvl72\"; server = {", 64},
};

static const gpu_type *gpu_of(const loom_setting *row) {
    for (size_t i = 0; i < G_N_ELEMENTS(gpu_types); i++)
        if (g_str_equal(loom_cell(row, "gpu"), gpu_types[i].name))
            return &gpu_types[i];
    return NULL;
}

/* Whatever the case. */
static bool mentions(const loom_setting *row, const char *column, const char *pattern) {
    return g_regex_match_simple(pattern, loom_cell(row, column), G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool has_plan(const run *own) {
    double micro_batches = own->global_batch / own->dp / own->micro_batch;
    return fmod(own->dp * own->cp, own->ep) == 0 && own->pp * own->vp <= own->layers + 2 &&
           fmod(micro_batches, own->vp > 1 ? own->pp : 1) == 0;
}

/* NULL for a run that may be sampled. */
static const char *reason_to_leave_out(const loom_setting *row, const run *own) {
    double layer_passes = own->global_batch / own->micro_batch * own->layers * own->tp * own->cp;
    if (*loom_cell(row, "flag"))
        return "flagged in the data";
    if (own->step_s == 0 || own->layers == 0 || own->dp == 0 || !*loom_cell(row, "precision"))
        return "no step time, shape, plan or precision is given";
    if (!gpu_of(row))
        return "loomsim lacks the GPU";
    if (!mentions(row, "precision", "bf16|fp8"))
        return "loomsim lacks the precision";
    if (own->gpus != own->tp * own->cp * own->pp * own->dp)
        return "the plan does not add up to the GPUs";
    if (!has_plan(own))
        return "loomsim cannot describe the plan";
    if (own->gpus > MOST_GPUS || layer_passes * own->ep > MOST_LAYER_PASSES)
        return "too long to simulate";
    return NULL;
}

static void add_count(GString *text, const char *key, double value) {
    if (value > 0)
        g_string_append_printf(text, "%s = %.0f; ", key, value);
}

static void add_flag(GString *text, const char *key, bool value) {
    g_string_append_printf(text, "%s = %s; ", key, value ? "true" : "false");
}

static void add_model(GString *text, const loom_setting *row, const run *own) {
    bool is_gpt = mentions(row, "model", "^(gpt3|mpt)");
    add_count(text, "layers", own->layers);
    add_count(text, "hidden", own->hidden);
    add_count(text, "heads", own->heads);
    add_count(text, "kv_heads", own->kv_heads);
    add_count(text, "ffn", own->experts > 0 ? own->expert_ffn : own->ffn);
    add_count(text, "vocab", own->vocab);
    add_count(text, "experts", own->experts);
    add_count(text, "top_k", own->topk);
    add_flag(text, "gated", !is_gpt && !mentions(row, "model", "^nemotron"));
    add_flag(text, "tied_embeddings", is_gpt);
    add_flag(text, "flash_attention", true);
    if (mentions(row, "precision", "fp8"))
        g_string_append(text, "precision = \"fp8\"; ");
}

/* Where a source is silent, NVIDIA's frameworks shard the optimiser and overlap all that they can,
 * and the others overlap only the gradients' reduction. */
static void add_plan(GString *text, const loom_setting *row, const run *own) {
    bool is_nvidias = mentions(row, "framework", "nemo|megatron");
    double zero = mentions(row, "fsdp", "^shard_grad_op")           ? 2
                  : mentions(row, "fsdp", "^([1-9]|on|full_shard)") ? 3
                  : *loom_cell(row, "zero")                         ? own->zero
                                                                    : is_nvidias;
    add_count(text, "sequence", own->seq);
    add_count(text, "global_batch", own->global_batch);
    add_count(text, "micro_batch", own->micro_batch);
    add_count(text, "tp", own->tp);
    add_count(text, "cp", own->cp);
    add_count(text, "pp", own->pp);
    add_count(text, "dp", own->dp);
    add_count(text, "ep", own->ep);
    add_count(text, "interleave", own->vp);
    add_count(text, "zero", zero);
    add_flag(text, "dp_overlap", true);
    add_flag(text, "pp_overlap", is_nvidias);
    add_flag(text, "sequence_parallel", true);
    if (is_nvidias ? !mentions(row, "notes", "tp_overlap=false")
                   : mentions(row, "notes", "async ?tp"))
        g_string_append(text, "tp_overlap = \"full\"; ");
    if (mentions(row, "recompute", "^full$"))
        g_string_append(text, "recompute = \"full\"; ");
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
    return g_string_free(g_string_append(text, "};"), FALSE);
}

static bool take_row(void *samples, loom_setting *row, GError **error) {
    run own = {0};
    g_autoptr(loom_setting) filled = loom_setting_copy(row); /* reading writes the defaults in */
    if (!loom_read(filled, numbers, &own, error))
        return false;
    const char *reason = reason_to_leave_out(row, &own);
    g_autofree char *set =
        g_strconcat(own.experts > 0 ? "experts: " : "dense: ", loom_cell(row, "source"), NULL);
    loom_samples_add(samples,
                     (loom_measurement){.label = g_strdup(loom_cell(row, "id")),
                                        .scenario = reason ? NULL : scenario_for(row, &own),
                                        .set = set,
                                        .left_out = reason,
                                        .measured = own.step_s,
                                        .metric = "step_time_s"});
    return true;
}

/* Cuts the set into ROWS_IN_SET equal parts, and keeps the middle row of each. */
static void thin_out(GArray *samples, const char *set) {
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    for (guint i = 0; i < samples->len; i++)
        if (loom_sample_is_scored_in(loom_sample_at(samples, i), set))
            g_ptr_array_add(members, loom_sample_at(samples, i));
    for (guint i = 0; i < members->len; i++)
        ((loom_measurement *)members->pdata[i])->left_out = "not in the sample";
    for (guint part = 0; part < ROWS_IN_SET; part++)
        ((loom_measurement *)members->pdata[(2 * part + 1) * members->len / (2 * ROWS_IN_SET)])
            ->left_out = NULL;
}

static bool gather(GArray *samples, const char *data, GError **error) {
    static const char *const columns[] = {
        "id",          "source", "gpu",        "gpus",      "framework", "model",
        "layers",      "hidden", "heads",      "kv_heads",  "ffn",       "vocab",
        "experts",     "topk",   "expert_ffn", "precision", "seq",       "global_batch",
        "micro_batch", "tp",     "pp",         "dp",        "cp",        "ep",
        "vp",          "zero",   "fsdp",       "recompute", "step_s",    "flag",
        "notes",       NULL};
    g_autoptr(GPtrArray) files =
        loom_data_files(data, "measured/clusters/training", "*.csv", error);
    for (guint i = 0; files && i < files->len; i++)
        if (!loom_read_measurements(files->pdata[i], columns, take_row, samples, error))
            return false;
    g_autoptr(GPtrArray) sets = loom_sample_sets(samples);
    for (guint i = 0; i < sets->len; i++)
        thin_out(samples, sets->pdata[i]);
    return files != NULL;
}

const loom_measured_case loom_training_case = {
    .name = "training",
    .title = "Step times that nothing was fitted to, on A100 to GB200",
    .source = "runs published by NVIDIA, Meta, Trainy, MosaicML and Hugging Face",
    .quantity = "Step time (s)",
    .pace = LOOM_SLOW,
    .gather = gather,
    .targets = (const loom_target[]){{"*", LOOM_MEAN_ERROR, 0}}};
