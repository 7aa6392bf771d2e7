/* Builds a switch, and divides its buffer. */
#include "models/routing/ecmp.h"
#include "models/switch.h"

enum { USUAL_BUFFER = 64 << 20 };

/* All that can still arrive once a packet has crossed the threshold: that packet; a frame that the
 * pause waits behind; one that the peer has begun; the pause; and the wire's worth of bytes for the
 * round trip, the peer's response and this switch's pipeline. */
static int64_t needed_headroom(const loom_blueprint *blueprint, uint32_t id,
                               const loom_edge *edge) {
    loom_time loop = 2 * edge->cable.delay + blueprint->latencies[edge->peer].pfc +
                     blueprint->latencies[id].packet;
    return 3 * blueprint->largest_frame + LOOM_PFC_BYTES +
           (int64_t)((__int128_t)loop * edge->cable.rate / LOOM_BYTE_AT_1BPS);
}

/* Returns the bytes that the port takes from the pool. */
static int64_t set_up_port(loom_switch *self, const loom_blueprint *blueprint, uint32_t index,
                           const loom_switch_config *whole, const loom_switch_port_config *own) {
    loom_port_plan plan = loom_blueprint_port(blueprint, self->node.id, index, &whole->classes);
    loom_port *port = &self->ports[index];
    loom_port_init(port, &self->queues[(size_t)index * self->class_count], &plan);
    port->detail->quanta = (uint32_t)own->quanta;

    int64_t threshold = own->ecn_enabled ? own->kmin : INT64_MAX;
    bool on_arrival = own->mark_on == LOOM_MARK_ON_ARRIVAL;
    self->markers[index] =
        (loom_marker){on_arrival ? threshold : INT64_MAX, on_arrival ? INT64_MAX : threshold, own};

    int64_t headroom = own->headroom == LOOM_AUTO
                           ? needed_headroom(blueprint, self->node.id, plan.edge)
                           : own->headroom;
    port->detail->totals.headroom_bytes = self->lossless ? headroom : 0;
    int64_t set_aside = 0;
    for (uint32_t c = 0; c < self->class_count; c++) {
        bool lossless = self->lossless >> c & 1;
        double alpha = lossless ? own->alpha : own->lossy_alpha;
        loom_account *account = &self->accounts[index * self->class_count + c];
        *account = (loom_account){
            .reserve = own->reserve,
            .alpha = whole->sharing == LOOM_SHARING_DYNAMIC ? alpha : 0,
            .headroom = lossless ? headroom : 0,
            .xon_offset =
                own->xon_offset == LOOM_AUTO ? 2 * blueprint->largest_frame : own->xon_offset,
        };
        set_aside += account->reserve + account->headroom;
    }
    return set_aside;
}

/* Once for each setting, at the first port that it leaves short. */
static void warn_of_short_headroom(const loom_switch *self, const loom_blueprint *blueprint,
                                   uint32_t index, loom_scenario *scenario) {
    const loom_port_detail *port = self->ports[index].detail;
    const loom_setting *setting = self->markers[index].config->headroom_setting;
    int64_t needed = needed_headroom(blueprint, self->node.id, port->edge);
    if (!self->lossless || port->totals.headroom_bytes >= needed)
        return;
    g_autofree char *opening = loom_setting_message(setting, "may drop packets");
    for (guint i = 0; i < scenario->warnings->len; i++)
        if (g_str_has_prefix(scenario->warnings->pdata[i], opening))
            return;
    loom_warn(scenario, setting, "may drop packets: %s needs %s B for its link from %s",
              loom_graph_name(blueprint->graph, self->node.id), loom_show_count(needed).text,
              loom_graph_name(blueprint->graph, port->edge->peer));
}

loom_switch *loom_switch_new(const loom_blueprint *blueprint, uint32_t id,
                             const loom_switch_config *config,
                             const loom_switch_port_config *const *port_configs,
                             loom_scenario *scenario, GError **error) {
    uint32_t ports = loom_graph_ports(blueprint->graph, id);
    uint32_t accounts = ports * config->classes.count;
    loom_switch *self = g_new(loom_switch, 1);
    *self = (loom_switch){
        .routes = blueprint->routes,
        .ecmp_seed = loom_ecmp_seed(blueprint->seed, id),
        .port_count = ports,
        .class_count = config->classes.count,
        .lossless = config->classes.lossless,
        .ports = g_new(loom_port, ports),
        .markers = g_new(loom_marker, ports),
        .queues = g_new0(loom_queue, accounts),
        .accounts = g_new(loom_account, accounts),
        .pausing = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .ecn_random = loom_random_for(blueprint->seed, LOOM_RANDOM_ECN, id),
    };
    loom_node_init(&self->node, &loom_switch_ops, id, blueprint->seed);

    int64_t set_aside = 0;
    for (uint32_t i = 0; i < ports; i++) {
        set_aside += set_up_port(self, blueprint, i, config, port_configs[i]);
        set_aside = MIN(set_aside, INT64_MAX / 4);
        warn_of_short_headroom(self, blueprint, i, scenario);
    }
    self->buffer_size =
        config->buffer == LOOM_AUTO ? MAX(USUAL_BUFFER, 2 * set_aside) : config->buffer;
    self->buffer = (loom_buffer){.pool = self->buffer_size - set_aside, .resume_level = -1};
    if (config->sharing == LOOM_SHARING_STATIC)
        self->buffer.fixed_share = self->buffer.pool / MAX(accounts, 1);
    if (self->buffer.pool >= 0)
        return self;
    (void)loom_refuse(error, config->buffer_setting,
                      "%s B is too small: %s needs %s B for the %sreserves of its %u ports",
                      loom_show_count(self->buffer_size).text,
                      loom_graph_name(blueprint->graph, id), loom_show_count(set_aside).text,
                      self->lossless ? "PFC headroom and " : "", ports);
    loom_switch_free(self);
    return NULL;
}

void loom_switch_free(loom_switch *self) {
    for (uint32_t i = 0; i < self->port_count; i++)
        loom_port_clear(&self->ports[i]);
    loom_node_clear(&self->node);
    g_array_unref(self->pausing);
    g_free(self->ports);
    g_free(self->markers);
    g_free(self->queues);
    g_free(self->accounts);
    g_free(self);
}
