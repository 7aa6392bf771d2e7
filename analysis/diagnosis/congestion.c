/* This detector finds links of which the traffic asks more than of any NIC. The run cannot end
 * before such a link has carried its load, so the excess is lost time. */
#include "analysis/diagnosis/detectors.h"

typedef struct {
    const loom_port_row *port; /* the busiest of a switch's links */
    double lost;               /* picoseconds */
    double mean;      /* the mean busy time of the links that share its work, in picoseconds */
    uint32_t links;   /* how many of those were ever up */
    double narrowing; /* oversubscription: the switch's rate downwards over that of those links */
} suspect;

static void keep_worse(suspect *worst, suspect own) {
    *worst = own.lost > worst->lost ? own : *worst;
}

/* A switch's links to higher tiers, or else to its own, in one direction. */
static suspect weigh_links(const loom_detection *self, uint32_t node, bool is_level, bool inward) {
    suspect own = {0};
    double bytes = 0, rate = 0, rate_down = 0;
    for (uint32_t i = self->first_port[node]; i < self->first_port[node + 1]; i++) {
        const loom_port_row *port = loom_detection_port(self, i);
        int rise = self->tiers[port->peer_node] - self->tiers[node];
        rate_down += rise < 0 ? (double)port->rate_bps : 0;
        if (is_level ? rise != 0 : rise <= 0)
            continue;
        port = inward ? loom_far_port(self, port) : port;
        if (!loom_sees(self, port, LOOM_SEES_LOAD))
            continue;
        bytes += (double)port->tx_bytes;
        rate += (double)port->rate_bps * (1 - loom_share_down(self, port));
        own.links += loom_share_down(self, port) < 1;
        if (!self->is_explained[port->link] &&
            (!own.port || loom_port_busy_time(port) > loom_port_busy_time(own.port)))
            own.port = port;
    }
    own.mean = bytes * (double)LOOM_BYTE_AT_1BPS / fmax(rate, 1);
    own.narrowing = rate_down / fmax(rate, 1);
    return own;
}

static bool is_global(const loom_detection *self, const loom_port_row *port) {
    const GArray *nodes = self->layout->nodes;
    return g_array_index(nodes, loom_node_row, port->node).group !=
           g_array_index(nodes, loom_node_row, port->peer_node).group;
}

static void find_busy_global_link(loom_detection *self, suspect own, double nic_time) {
    g_string_printf(
        loom_add_finding(
            self, NULL,
            (loom_finding){"oversubscribed_tier", loom_detection_name(self, own.port), false,
                           own.lost,
                           .advice = "take more detours, with routing.kind = \"ugal\"; or keep the "
                                     "job's heavy traffic within groups, or add global links"}),
        "this global link was busy for %s, and no NIC for more than %s", TIME(own.mean),
        TIME(nic_time));
}

static void find_narrow_tier(loom_detection *self, suspect own, double nic_time) {
    uint32_t lower = MIN(own.port->node, own.port->peer_node),
             upper = MAX(own.port->node, own.port->peer_node);
    g_string_printf(
        loom_add_finding(self, NULL,
                         (loom_finding){"oversubscribed_tier",
                                        g_strdup_printf("%s-%s", loom_detection_tier(self, lower),
                                                        loom_detection_tier(self, upper)),
                                        false, own.lost,
                                        .advice =
                                            "keep the job's heavy traffic below this tier, by "
                                            "placement or rank order, or add links"}),
        "%u link%s of %s, at %.3g:1, %s busy for %s, and no NIC for more than %s", own.links,
        own.links > 1 ? "s" : "",
        loom_node_name(self->layout,
                       self->tiers[lower] == self->tiers[upper] ? own.port->node : lower),
        own.narrowing, own.links > 1 ? "were" : "was", TIME(own.mean), TIME(nic_time));
}

/* Then loads are uneven whatever the hash. */
static bool has_detours(const loom_detection *self) {
    bool any = false;
    for (guint i = 0; i < self->ports->len; i++) {
        const loom_port_row *port = loom_detection_port(self, i);
        any |= self->tiers[MIN(port->node, port->peer_node)] != LOOM_TIER_HOST &&
               (loom_is_notable(self, (double)port->down_ps) ||
                (loom_has_only_counters(self) && port->link_downs));
    }
    return any;
}

/* Whether the busiest NIC is likely to be among those whose load is known. */
static bool sees_senders(const loom_detection *self) {
    int balance = 0;
    for (guint i = 0; i < self->ports->len; i++)
        if (self->tiers[loom_detection_port(self, i)->node] == LOOM_TIER_HOST)
            balance += loom_sees(self, loom_detection_port(self, i), LOOM_SEES_LOAD) ? 1 : -1;
    return balance > 0;
}

static void find_uneven_links(loom_detection *self, int tier, double nic_time) {
    suspect narrow = {0}, uneven = {0};
    for (size_t i = 0; i < 3 * (size_t)self->layout->nodes->len; i++) {
        bool is_level = i % 3 == 2;
        suspect own = self->tiers[i / 3] == tier
                          ? weigh_links(self, (uint32_t)(i / 3), is_level, i % 3 == 1)
                          : (suspect){0};
        if (!own.port)
            continue;
        if (is_level) { /* each leads somewhere else, so no hash chooses among them */
            own.narrowing *= own.links;
            own.links = 1;
            own.mean = loom_port_busy_time(own.port);
        }
        own.lost = own.mean - nic_time;
        keep_worse(&narrow, own);
        own.lost = loom_port_busy_time(own.port) - fmax(own.mean, nic_time);
        keep_worse(&uneven, own);
    }
    if (narrow.port && loom_is_notable_excess(self, narrow.lost, narrow.mean) && sees_senders(self))
        (is_global(self, narrow.port) ? find_busy_global_link : find_narrow_tier)(self, narrow,
                                                                                  nic_time);
    if (uneven.port &&
        loom_is_notable_excess(self, uneven.lost, loom_port_busy_time(uneven.port)) &&
        !has_detours(self))
        g_string_printf(
            loom_add_finding(
                self, uneven.port,
                (loom_finding){"hash_collision", loom_detection_name(self, uneven.port), false,
                               uneven.lost,
                               .advice = "raise nic.qps, or set routing.kind to te, adaptive or "
                                         "spray; NICs that spray already need more paths"}),
            "it was busy for %s, %.2fx the mean of the %u links that share its traffic; no NIC was "
            "for more than %s",
            TIME(loom_port_busy_time(uneven.port)), loom_port_busy_time(uneven.port) / uneven.mean,
            uneven.links, TIME(nic_time));
}

typedef struct {
    uint32_t receiver;
    GHashTable *senders;
} fan_in;

static void note_sender(void *context, loom_table_id table G_GNUC_UNUSED, const void *data) {
    const fan_in *own = context;
    const loom_flow_row *flow = data;
    if (flow->dst == own->receiver && flow->src != flow->dst)
        g_hash_table_add(own->senders, GUINT_TO_POINTER(flow->src));
}

static void find_incast(loom_detection *self, double sending_time) {
    suspect worst = {0};
    for (guint i = 0; i < self->ports->len; i++) {
        const loom_port_row *port = loom_detection_port(self, i);
        double queue_time = (double)port->max_queue_bytes * (double)LOOM_BYTE_AT_1BPS /
                            (double)MAX(port->rate_bps, 1);
        if (self->tiers[port->peer_node] == LOOM_TIER_HOST && !self->is_explained[port->link])
            keep_worse(&worst,
                       (suspect){port, .lost = fmax(loom_port_busy_time(port) - sending_time,
                                                    queue_time)});
    }
    const loom_port_row *port = worst.port;
    if (!port || !loom_is_notable_excess(self, worst.lost, loom_port_busy_time(port)) ||
        !sees_senders(self))
        return;
    g_autoptr(GHashTable) senders = g_hash_table_new(NULL, NULL);
    loom_detection_scan(self, LOOM_TABLE_FLOWS, note_sender, &(fan_in){port->peer_node, senders});
    if (g_hash_table_size(senders) == 1)
        return;
    GString *text = loom_add_finding(
        self, port,
        (loom_finding){"incast", loom_detection_name(self, port), false, worst.lost,
                       .advice = "spread the receivers, or let them admit senders as a collective "
                                 "library does; `loomsim tune` can shorten the queue"});
    if (g_hash_table_size(senders))
        g_string_printf(text, "%u hosts sent to it; ", g_hash_table_size(senders));
    g_string_append_printf(text, "it was busy for %s, and no sender for more than %s",
                           TIME(loom_port_busy_time(port)), TIME(sending_time));
    if (port->max_queue_bytes)
        g_string_append_printf(text, "; its queue reached %s, with %s marks",
                               SIZE(port->max_queue_bytes), COUNT(port->ecn_marks));
}

/* Counters do not time recovery. There, discards matter if they are many and NICs have missed them.
 */
static void find_discards(loom_detection *self) {
    suspect worst = {0};
    int64_t all = 0;
    for (guint i = 0; i < self->ports->len; i++) {
        const loom_port_row *port = loom_detection_port(self, i);
        int64_t own = port->buffer_drops + port->headroom_drops + port->watchdog_drops +
                      loom_view_of(self, port)->other_discards;
        all += own;
        keep_worse(&worst, (suspect){port, .lost = (double)own});
    }
    if (!worst.port || !(loom_has_only_counters(self)
                             ? loom_are_many_drops(self, worst.port, (int64_t)worst.lost) &&
                                   loom_nics_may_have_lost(self)
                             : loom_is_notable(self, loom_cost_of_drops(self, all))))
        return;
    GString *text = loom_add_finding(
        self, NULL,
        (loom_finding){
            "discards", loom_detection_name(self, worst.port), false, loom_cost_of_drops(self, all),
            .advice = "turn PFC on or give it headroom, mark earlier, or use nic.reliability = "
                      "\"selective\"; `loomsim audit` checks the settings",
            .packets = (double)all});
    g_string_printf(text, "%s discarded %s packets, and this port %s",
                    loom_has_only_counters(self) ? "ports" : "buffers", COUNT(all),
                    COUNT(worst.lost));
    if (loom_has_only_counters(self))
        loom_say_recovery(self, text);
    else
        g_string_append_printf(text, "; one NIC spent %s on timeouts and resending",
                               TIME(self->recovery_time));
}

void loom_find_congestion(loom_detection *self) {
    find_incast(self, self->sending_time);
    for (int tier = LOOM_TIER_LEAF; tier < LOOM_TIER_COUNT; tier++)
        find_uneven_links(self, tier, self->nic_time);
    find_discards(self);
}
