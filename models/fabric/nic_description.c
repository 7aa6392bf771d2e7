/* Says in words which NIC models run, and which settings others switched on. */
#include "models/fabric/fabric.h"

typedef struct {
    const loom_record_sink *sink;
    GHashTable *said;
    int64_t nic_ports;
} description;

/* Takes the text. Each is said once. */
static void say(description *self, const char *kind, char *text) {
    loom_model_row row = {0};
    loom_copy_text(row.kind, sizeof row.kind, kind);
    loom_copy_text(row.text, sizeof row.text, text);
    if (g_hash_table_add(self->said, text))
        self->sink->take(self->sink->context, LOOM_TABLE_MODELS, &row);
}

static const char *title_of(const loom_qp_config *config) {
    static const struct {
        const char *name;
        const char *variant;
        const char *stock;   /* the title with its default values */
        const char *changed; /* with others, if that differs */
    } titles[] = {
        {"none", NULL, "no congestion control", NULL},
        {"dcqcn", "connectx", "ConnectX DCQCN as shipped", "ConnectX DCQCN with changed values"},
        {"dcqcn", "paper", "the paper's DCQCN with loomsim's tuned values", "the paper's DCQCN"},
        {"dcqcn", "ns3", "ns-3's DCQCN", NULL},
        {"swift", NULL, "Swift", NULL},
        {"hpcc", NULL, "HPCC", NULL},
        {"timely", NULL, "TIMELY", NULL},
        {"dctcp", NULL, "DCTCP", NULL},
        {"nscc", NULL, "NSCC", NULL},
        {"rccc", NULL, "RCCC", NULL},
    };
    if (g_strcmp0(config->cc->variant, "paper") == 0 && !config->has_stock_values &&
        config->has_stock_rise)
        return "the paper's DCQCN with some of loomsim's tuned values";
    for (size_t i = 0; i < G_N_ELEMENTS(titles); i++)
        if (g_str_equal(titles[i].name, config->cc->name) &&
            g_strcmp0(titles[i].variant, config->cc->variant) == 0)
            return titles[i].changed && !config->has_stock_values ? titles[i].changed
                                                                  : titles[i].stock;
    return NULL;
}

static void describe_nic(description *self, const loom_qp_config *config) {
    const loom_cc *cc = config->cc;
    GString *text = g_string_new(title_of(config));
    if (!text->len)
        g_string_printf(text, "the plug-in %s%s%s", cc->name, cc->variant ? " " : "",
                        cc->variant ? cc->variant : "");
    if (config->partner)
        g_string_append_printf(text, " with %s", config->partner->name);
    if (config->sprayer_config)
        g_string_append_printf(text, ", sprayed by %s", config->sprayer->name);
    g_string_append_printf(text, ", %s", config->title);
    say(self, "nic", g_string_free(text, FALSE));
    if (config->implied)
        say(self, "implied", g_strdup(config->implied));
    if (config->is_sprayed && self->nic_ports > config->ports)
        say(self, "implied",
            g_strdup("messages are split over a NIC's ports, because packets are sprayed"));
}

static void describe_implied(description *self, const loom_setting *setting) {
    if (setting->implied_by && setting->used) {
        g_autofree char *key = loom_setting_key(setting);
        say(self, "implied",
            g_strdup_printf("%s = %s, because of %s", key, setting->text, setting->implied_by));
    }
    for (guint i = 0; i < setting->children->len; i++)
        describe_implied(self, loom_setting_at(setting, i));
}

void loom_fabric_describe_nics(const loom_fabric *fabric, const loom_record_sink *sink) {
    g_autoptr(GHashTable) said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    description self = {sink, said, fabric->config.graph->machine.nic_ports};
    if (fabric->config.model->nic_title) {
        say(&self, "nic", g_strdup(fabric->config.model->nic_title));
        return;
    }
    for (uint32_t host = 0; host < fabric->host_count; host++)
        for (uint64_t left = fabric->dscp_values; left; left &= left - 1) {
            const loom_nic_plan *plan = &fabric->nic_plans[host];
            unsigned traffic_class = plan->classes->of_dscp[__builtin_ctzll(left)];
            const loom_qp_config *both[] = {plan->qp_configs[traffic_class],
                                            plan->far_qp_configs[traffic_class]};
            for (size_t i = 0; i < G_N_ELEMENTS(both); i++)
                if (both[i] && g_hash_table_add(seen, (void *)both[i]))
                    describe_nic(&self, both[i]);
        }
    describe_implied(&self, fabric->configs.root);
}
