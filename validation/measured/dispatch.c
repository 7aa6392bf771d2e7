/* This case has the times of DeepEP's ordinary kernels, to which three constants were fitted. Each
 * is set against one layer of a model, whose four exchanges are alike if all carry 16 bits a value.
 */
#include "validation/measured/measured.h"

#include <math.h>

/* DeepEP's own benchmark uses about so many multiprocessors, and a training batch's tokens. */
enum { PROCESSORS = 20, TOKENS = 4096, MOST_TOKEN_HOSTS = 4, EXCHANGES_IN_LAYER = 4 };

/* A row of the published table. The fields are named after its columns. */
typedef struct {
    double node_num;
    double hidden_size;
    double num_token;
    double num_topk;
    double num_experts;
    double dispatch_sms;
    double dispatch_transmit_us;
    double combine_transmit_us;
} dispatch_run;

#define LOOM_CONFIG dispatch_run
#define NUMBER(field) LOOM_KEY(field), LOOM_RANGE(RATIO, "0", "1e9")
static const loom_param numbers[] = {{NUMBER(node_num)},
                                     {NUMBER(hidden_size)},
                                     {NUMBER(num_token)},
                                     {NUMBER(num_topk)},
                                     {NUMBER(num_experts)},
                                     {NUMBER(dispatch_sms)},
                                     {NUMBER(dispatch_transmit_us)},
                                     {NUMBER(combine_transmit_us)},
                                     {0}};

static void add_sample(GArray *samples, const loom_setting *row, const dispatch_run *own,
                       const char *gpu, bool is_combine) {
    /* A dispatch is in fp8, with a 32-bit scale for every 128 values. */
    double width = is_combine ? own->hidden_size : own->hidden_size * (1 + 4.0 / 128) / 2;
    double gpus = 8 * own->node_num;
    /* A dispatch has half the bytes of its combine, so a slower one says more of that cluster than
     * of DeepEP. */
    bool is_odd = own->dispatch_transmit_us > own->combine_transmit_us;
    g_autofree char *set =
        g_strdup_printf("%s, %s: %s", gpu, own->node_num > 1 ? "across hosts" : "in a host",
                        is_combine ? "combine"
                        : is_odd   ? "dispatch that is slower than its combine"
                                   : "dispatch");
    char *scenario = g_strdup_printf(
        "preset = \"dgx-%s\"; server = { layer_floor = \"0s\"; }; topology = { servers = %.0f; }; "
        "fidelity = \"flow\"; workload = { kind = \"llm\"; layers = 1; heads = 1; ffn = 1; vocab = "
        "1; hidden = %.0f; sequence = %.0f; experts = %.0f; top_k = %.0f; ep = %.0f; global_batch "
        "= %.0f; dispatcher = \"deepep\"; token_hosts = %d; };",
        gpu, own->node_num, ceil(width), own->num_token, own->num_experts, own->num_topk, gpus,
        gpus, MOST_TOKEN_HOSTS);
    double time = is_combine ? own->combine_transmit_us : own->dispatch_transmit_us;
    loom_samples_add(samples,
                     (loom_measurement){.label = g_strdup_printf("line %u", row->line),
                                        .scenario = scenario,
                                        .set = set,
                                        .is_fitted = own->node_num == 1 && g_str_equal(gpu, "h100"),
                                        .measured = EXCHANGES_IN_LAYER * time / 1e6,
                                        .metric = "path_expert_s"});
}

static bool take_row(void *samples, loom_setting *row, GError **error) {
    static const char *const gpus[] = {"h100", "h200", "b200"};
    dispatch_run own = {0};
    if (!loom_read(row, numbers, &own, error))
        return false;
    bool is_usual = own.dispatch_sms == PROCESSORS && own.num_token >= TOKENS / 4.0 &&
                    own.num_token <= TOKENS * 2 && (own.num_token == TOKENS || own.node_num > 1);
    for (size_t i = 0; is_usual && i < G_N_ELEMENTS(gpus); i++)
        if (g_str_has_prefix(loom_cell(row, "system"), gpus[i])) {
            add_sample(samples, row, &own, gpus[i], false);
            add_sample(samples, row, &own, gpus[i], true);
        }
    return true;
}

static bool gather(GArray *samples, const char *data, GError **error) {
    static const char *const columns[] = {
        "system",      "node_num",     "hidden_size",          "num_token",           "num_topk",
        "num_experts", "dispatch_sms", "dispatch_transmit_us", "combine_transmit_us", NULL};
    return loom_read_data_files(data, "measured/clusters/collectives", "*_deepep_normal.csv",
                                columns, take_row, samples, error);
}

const loom_measured_case loom_deepep_case = {
    .name = "deepep",
    .title = "DeepEP's dispatch and combine, on 8 to 64 GPUs",
    .source = "measurements in ai-dynamo/aiconfigurator",
    .quantity = "Time of four exchanges (s)",
    .pace = LOOM_SLOW,
    .gather = gather,
    .targets =
        (const loom_target[]){{"*slower*", LOOM_MEAN_ERROR, 0}, {"*", LOOM_MEAN_ERROR, 0.2}}};
