/* Reads a model's shape from a Hugging Face config.json. Each field that is followed is taken out
 * of the object, so what is left at the end is what was not. */
#include "scenario/formats/json_file.h"
#include "workloads/llm/model/shape.h"

#include <math.h>

enum { USUAL_SEQUENCE = 4096 }; /* the file gives only the longest that the model allows */

/* The values of `model_type` that are modelled. */
static const struct {
    const char *name;
    int64_t head_size; /* without head_dim, as in transformers; 0 for hidden / heads */
    bool has_experts;
    bool is_latent;
} families[] = {
    {.name = "llama"},
    {.name = "mistral"},
    {.name = "mixtral", .has_experts = true},
    {.name = "qwen2"},
    {.name = "qwen3", .head_size = 128},
    {.name = "qwen3_moe", .has_experts = true},
    {.name = "deepseek_v2", .has_experts = true, .is_latent = true},
    {.name = "deepseek_v3", .has_experts = true, .is_latent = true},
    {.name = "kimi_k2", .has_experts = true, .is_latent = true},
    {.name = "gpt_oss", .head_size = 64, .has_experts = true},
    {.name = "minimax_m2", .head_size = 128, .has_experts = true},
};

/* Fields that change neither the arithmetic's size nor the traffic. */
#define IMMATERIAL                                                                                 \
    "^_|_token_id$|_eps$|^rope_|_loss_|dtype$|_version$|^(architectures|auto_map|use_cache|"       \
    "hidden_act|initializer_range|max_position_embeddings|initial_context_length|pretraining_tp|"  \
    "ep_size|norm_topk_prob|routed_scaling_factor|scoring_func|seq_aux|topk_method|swiglu_limit|"  \
    "aux_loss_alpha|output_router_logits)$"

typedef struct {
    json_t *fields;
    const char *path;
    GError *error; /* the first */
} reader;

G_GNUC_PRINTF(3, 4) static void refuse(reader *self, const char *name, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!self->error)
        g_set_error(&self->error, LOOM_ERROR, LOOM_ERROR_INPUT, "%s: %s: %s", self->path, name,
                    text);
}

/* Returns `usual` if it is absent or null. */
static int64_t take(reader *self, const char *name, int64_t usual, int64_t most) {
    const json_t *field = json_object_get(self->fields, name);
    bool is_given = field && !json_is_null(field);
    double value = json_number_value(field);
    if (is_given &&
        (!json_is_number(field) || value < 0 || value > (double)most || value != floor(value))) {
        refuse(self, name, "expected a whole number up to %d", (int)most);
        is_given = false;
    }
    json_object_del(self->fields, name);
    return is_given ? (int64_t)value : usual;
}

static int64_t require(reader *self, const char *name, int64_t usual, int64_t most) {
    int64_t value = take(self, name, usual, most);
    if (value == 0)
        refuse(self, name, "expected a number above 0");
    return value;
}

static bool take_flag(reader *self, const char *name, bool usual) {
    const json_t *field = json_object_get(self->fields, name);
    if (field && !json_is_null(field) && !json_is_boolean(field))
        refuse(self, name, "expected true or false");
    bool value = json_is_boolean(field) ? json_is_true(field) : usual;
    json_object_del(self->fields, name);
    return value;
}

/* Only one value of the field is modelled, so any other stays to be listed. */
static void take_if(reader *self, const char *name, int64_t modelled) {
    if (json_number_value(json_object_get(self->fields, name)) == (double)modelled)
        json_object_del(self->fields, name);
}

static void read_latent_attention(reader *self, loom_model_shape *shape) {
    shape->kv_rank = require(self, "kv_lora_rank", 0, LOOM_MOST_WIDTH);
    shape->q_rank = take(self, "q_lora_rank", 0, LOOM_MOST_WIDTH);
    shape->head_size = require(self, "qk_nope_head_dim", 0, LOOM_MOST_WIDTH);
    shape->rope_size = take(self, "qk_rope_head_dim", 0, LOOM_MOST_WIDTH);
    take_if(self, "v_head_dim", shape->head_size);
    take_if(self, "qk_head_dim", shape->head_size + shape->rope_size);
}

/* Either each layer says whether it slides, or all do from some layer on. */
static void read_window(reader *self, loom_model_shape *shape) {
    int64_t window = take(self, "sliding_window", 0, LOOM_MOST_TOKENS);
    int64_t first = take(self, "max_window_layers", 0, LOOM_MOST_LAYERS);
    bool slides = take_flag(self, "use_sliding_window", first == 0);
    const json_t *types = json_object_get(self->fields, "layer_types");
    shape->windowed_layers = slides && !json_is_array(types) ? MAX(shape->layers - first, 0) : 0;
    for (size_t i = 0; i < json_array_size(types); i++) {
        const char *type = json_string_value(json_array_get(types, i));
        if (g_strcmp0(type, "sliding_attention") == 0)
            shape->windowed_layers += (int64_t)i < shape->layers;
        else if (g_strcmp0(type, "full_attention") != 0)
            refuse(self, "layer_types",
                   "%.40s is not modelled: expected full_attention or sliding_attention",
                   type ? type : "that entry");
    }
    json_object_del(self->fields, "layer_types");
    shape->window = shape->windowed_layers ? window : 0;
}

/* Families have their own names for the same fields. */
static void read_experts(reader *self, loom_model_shape *shape) {
    shape->experts = take(self, "n_routed_experts", 0, LOOM_MOST_EXPERTS);
    shape->experts = take(self, "num_experts", shape->experts, LOOM_MOST_EXPERTS);
    shape->experts = require(self, "num_local_experts", shape->experts, LOOM_MOST_EXPERTS);
    shape->top_k = take(self, "experts_per_token", 0, LOOM_MOST_EXPERTS);
    shape->top_k = require(self, "num_experts_per_tok", shape->top_k, LOOM_MOST_EXPERTS);
    shape->shared_experts = take(self, "n_shared_experts", 0, LOOM_MOST_EXPERTS);
    shape->dense_layers = take(self, "first_k_dense_replace", 0, LOOM_MOST_LAYERS);
    shape->dense_ffn = shape->ffn;
    shape->ffn = require(self, "moe_intermediate_size", shape->ffn, LOOM_MOST_FFN);
    int64_t groups = take(self, "n_group", 1, LOOM_MOST_EXPERTS);
    int64_t chosen = take(self, "topk_group", groups, LOOM_MOST_EXPERTS);
    shape->token_hosts = chosen < groups ? chosen : 0;
    take_if(self, "moe_layer_freq", 1);
    take_if(self, "decoder_sparse_step", 1);
}

static bool is_off(const json_t *value) {
    return json_is_null(value) || json_is_false(value) ||
           (json_is_number(value) && json_number_value(value) == 0) ||
           (json_is_array(value) && json_array_size(value) == 0);
}

static void warn_of_rest(const reader *self, loom_scenario *scenario, const loom_setting *key) {
    g_autoptr(GString) names = g_string_new(NULL);
    const char *name;
    const json_t *value;
    json_object_foreach (self->fields, name, value)
        if (!is_off(value) && !g_regex_match_simple(IMMATERIAL, name, G_REGEX_RAW, 0))
            g_string_append_printf(names, "%s%.60s", names->len ? ", " : "", name);
    if (names->len)
        loom_warn(scenario, key, "these fields are not followed: %s", names->str);
}

/* Returns its place among the families, or their count if it is refused. */
static size_t take_family(reader *self) {
    const char *type = json_string_value(json_object_get(self->fields, "model_type"));
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        if (g_strcmp0(type, families[i].name) == 0) {
            json_object_del(self->fields, "model_type");
            return i;
        }
        g_string_append_printf(known, "%s%s", i ? ", " : "", families[i].name);
    }
    refuse(self, "model_type", "%.60s is not modelled: expected one of %s",
           type ? type : "a model without one", known->str);
    return G_N_ELEMENTS(families);
}

static void read_shape(reader *self, size_t family, loom_model_shape *shape) {
    *shape = (loom_model_shape){.sequence = USUAL_SEQUENCE};
    shape->layers = require(self, "num_hidden_layers", 0, LOOM_MOST_LAYERS);
    shape->hidden = require(self, "hidden_size", 0, LOOM_MOST_WIDTH);
    shape->heads = require(self, "num_attention_heads", 0, LOOM_MOST_HEADS);
    shape->kv_heads = take(self, "num_key_value_heads", 0, LOOM_MOST_HEADS);
    shape->head_size = take(self, "head_dim", families[family].head_size, LOOM_MOST_WIDTH);
    shape->ffn = require(self, "intermediate_size", 0, LOOM_MOST_FFN);
    shape->vocab = require(self, "vocab_size", 0, LOOM_MOST_TOKENS);
    shape->tied_embeddings = take_flag(self, "tie_word_embeddings", false);
    shape->mtp_layers = take(self, "num_nextn_predict_layers", 0, LOOM_MOST_MTP_LAYERS);
    read_window(self, shape);
    if (families[family].is_latent)
        read_latent_attention(self, shape);
    if (families[family].has_experts)
        read_experts(self, shape);
}

bool loom_model_shape_read(loom_scenario *scenario, const loom_setting *key, const char *path,
                           loom_model_shape *shape, GError **error) {
    g_autoptr(json_t) fields = loom_read_json(path, error);
    if (!fields)
        return false;
    reader self = {fields, path, NULL};
    size_t family = take_family(&self);
    if (family < G_N_ELEMENTS(families))
        read_shape(&self, family, shape);
    if (self.error) {
        g_propagate_error(error, self.error);
        return false;
    }
    warn_of_rest(&self, scenario, key);
    return true;
}
