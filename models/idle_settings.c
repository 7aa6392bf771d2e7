/* Finds the settings that were read, but whose effect depends on another part of the scenario. */
#include "models/fabric.h"

typedef struct {
    bool lossless, lossy, cnps, cnp_interval, cnp_dscp, base_rtt, intake;
    bool timeouts, scheme_timeouts, ecn_ramp;
} features;

static void survey_transport(features *any, const loom_transport *own) {
    bool answers_marks = own->flags & LOOM_PACKET_WANTS_CNP;
    bool cnps = answers_marks || own->cc->on_receive;
    any->cnps |= cnps;
    any->timeouts |= own->timeout != 0;
    any->scheme_timeouts |= own->timeout && !own->needs.own_timeout;
    any->cnp_interval |= answers_marks && own->needs.cnp_interval == LOOM_AUTO;
    any->cnp_dscp |= cnps && own->needs.cnp_dscp == LOOM_AUTO;
    any->base_rtt |= own->bdp_window != LOOM_WINDOW_NONE || own->scheme->open || own->cc->on_ack;
}

static features survey(const loom_fabric *fabric) {
    features any = {0};
    for (uint32_t host = 0; host < fabric->host_count; host++) {
        const loom_nic *nic = loom_fabric_server(fabric, host)->nics;
        any.intake |= nic->has_intake;
        for (unsigned c = 0; c < LOOM_MOST_CLASSES; c++) {
            if (nic->transports[c])
                survey_transport(&any, nic->transports[c]);
            if (nic->far_transports[c])
                survey_transport(&any, nic->far_transports[c]);
        }
    }
    for (uint32_t node = fabric->host_count; node < fabric->node_count; node++) {
        const loom_switch *own = loom_fabric_switch(fabric, node);
        const loom_classes *classes = &own->config->classes;
        for (uint32_t i = 0; i < own->port_count * own->class_count; i++)
            any.ecn_ramp |= own->queue_configs[i]->kmin < own->queue_configs[i]->kmax;
        any.lossless |= classes->lossless != 0;
        any.lossy |= classes->lossless != (1U << classes->count) - 1;
    }
    return any;
}

/* Wherever a group of that name stands: at the top, in a tier or in an override. */
static void mark_unused(loom_setting *setting, const char *group, const char *path) {
    static const char *const tiers[] = {"leaf", "spine", "core", "border", "wan", NULL};
    bool is_tier = setting->name && g_strv_contains(tiers, setting->name);
    loom_setting *found = g_strcmp0(is_tier ? setting->parent->name : setting->name, group) == 0
                              ? loom_setting_find(setting, path)
                              : NULL;
    if (found)
        found->used = false;
    for (guint i = 0; i < setting->children->len; i++)
        mark_unused(loom_setting_at(setting, i), group, path);
}

void loom_fabric_mark_idle_settings(const loom_fabric *fabric, const loom_fabric_plan *plan) {
    features any = survey(fabric);
    const struct {
        const char *group, *path;
        bool has_effect;
    } settings[] = {
        {"nic", "pfc_response", any.lossless},
        {"switch", "pfc.response", any.lossless},
        {"wire", "pfc", any.lossless},
        {"switch", "lossy_alpha", any.lossy},
        {"wire", "cnp", any.cnps},
        {"nic", "cnp_interval", any.cnp_interval},
        {"nic", "cnp_dscp", any.cnp_dscp},
        {"nic", "base_rtt", any.base_rtt},
        {"nic", "wan.base_rtt", false},
        {"nic", "buffer", any.intake},
        {"nic", "swift.min_timeout", any.timeouts},
        {"nic", "swift.reset_threshold", any.timeouts},
        {"nic", "selective.low_timeout", any.scheme_timeouts},
        {"nic", "selective.high_timeout", any.scheme_timeouts},
        {"nic", "selective.few_packets", any.scheme_timeouts},
        {"switch", "ecn.pmax", any.ecn_ramp},
        {"nic", "qps", plan->has_connections},
        {"nic", "traci.requests", plan->has_gets},
        {"switch", "traci.table", plan->has_get_reduce},
        {"switch", "traci.cache", plan->has_get_reduce},
        {"nic", "sharp.window", plan->has_sharp},
        {"switch", "sharp.slots", plan->has_sharp},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        if (!settings[i].has_effect)
            mark_unused(plan->scenario->root, settings[i].group, settings[i].path);
}

static void warn_below(loom_scenario *scenario, loom_setting *setting, const GRegex *lost) {
    g_autofree char *key = loom_setting_key(setting);
    bool is_leaf = setting->form == LOOM_VALUE ||
                   (setting->children->len && loom_setting_at(setting, 0)->form == LOOM_VALUE &&
                    setting->form == LOOM_LIST);
    if (is_leaf && setting->used && setting->source && setting->source != scenario->saved_source &&
        !setting->quiet && g_regex_match(lost, key, 0, NULL))
        loom_warn(scenario, setting, "has no effect at fidelity flow, which has no packets");
    for (guint i = 0; !is_leaf && i < setting->children->len; i++)
        warn_below(scenario, loom_setting_at(setting, i), lost);
}

void loom_warn_of_packet_settings(loom_scenario *scenario) {
    g_autoptr(GRegex) lost = g_regex_new(
        "(^|\\.)switch\\.(?!((leaf|spine|core|border)\\.)?latency$)|(^|\\.)nic\\.(?!(wan\\.)?("
        "latency|mtu|qps)$)|"
        "\\.(ber|burst|burst_loss|reorder|duplicate|stray_delay)$|^cut\\.(?!tier|links)|"
        "\\.(loss|drop|drop_every|dscp)$|^wire\\.(cnp|pfc|gap)$|^record\\.(ports|flows|packets|"
        "interval|start|stop|pause_table)$",
        G_REGEX_RAW, 0, NULL);
    warn_below(scenario, scenario->root, lost);
}
