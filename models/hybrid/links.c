/* The links of the hybrid model, and which of them are shared.
 *
 * A link's *feeders* are the links into its switch that bring it active flows. If their rates
 * together are no more than its own, no queue can form at it, however the flows burst. Nor can one
 * if all the flows come from one NIC that is no faster than it, unless a deep queue on the way has
 * bunched them up. It is shared only otherwise. Where packets are sprayed, every link between
 * switches counts as shared. So does any link that stalls much (trains/stalls.c). */
#include "models/hybrid/hybrid.h"

typedef struct {
    loom_port_observer observer;
    loom_hybrid *hybrid;
    loom_hybrid_link *link;
} pause_watcher;

/* Credits run out and come back within the model's own events, which may be ahead of its clock. */
static loom_hybrid *enter(const pause_watcher *watcher, loom_time now) {
    if (!watcher->hybrid->has_credits)
        loom_hybrid_enter(watcher->hybrid, now);
    return watcher->hybrid;
}

static void on_pause(loom_port_observer *observer, loom_time now, unsigned traffic_class) {
    const pause_watcher *watcher = (pause_watcher *)observer;
    if (traffic_class != watcher->hybrid->traffic_class)
        return;
    loom_hybrid *self = enter(watcher, now);
    watcher->link->is_paused = watcher->link->was_paused = true;
    loom_link_note_queue(self, watcher->link);
    loom_link_end_skips(self, watcher->link, now);
    loom_link_alert_fluid(self, watcher->link, now);
    if (!watcher->link->owner)
        loom_nic_end_fluid(self, loom_link_nic(self, watcher->link), now);
    loom_hybrid_leave(self);
}

static void on_resume(loom_port_observer *observer, const loom_port *port, loom_time now,
                      unsigned traffic_class) {
    const pause_watcher *watcher = (pause_watcher *)observer;
    if (traffic_class != watcher->hybrid->traffic_class)
        return;
    loom_hybrid *self = enter(watcher, now);
    loom_hybrid_link *link = watcher->link;
    link->is_paused = false;
    loom_link_note_queue(self, link);
    link->resumed_at = now;
    if (link->owner) {
        loom_link_arm(self, link, now);
    } else {
        link->paused_wait = (now - port->detail->pause_began[traffic_class]) / 2;
        loom_nic_arm(self, loom_link_nic(self, link), now);
    }
    loom_hybrid_leave(self);
}

static void on_send(loom_port_observer *observer, const loom_port *port G_GNUC_UNUSED,
                    loom_node *node, const loom_packet *frame) {
    const pause_watcher *watcher = (pause_watcher *)observer;
    if (!watcher->link->owner && frame->kind == LOOM_PACKET_DATA)
        loom_nic_share_turns(loom_link_nic(watcher->hybrid, watcher->link), frame, node->now);
}

static void free_watcher(loom_port_observer *observer) {
    g_free(observer);
}

/* The flows' senders are all the same exactly if their addresses have no variance. */
static bool has_one_slow_sender(const loom_hybrid *self, const loom_hybrid_link *link) {
    return link->flow_count * link->squared_addresses == link->addresses * link->addresses &&
           self->nics[link->addresses / link->flow_count].nic->line_rate <= link->rate;
}

static void find_if_shared(const loom_hybrid *self, loom_hybrid_link *link) {
    link->is_shared =
        link->stalls_much ||
        (link->owner && (link->sprayed || (self->sprays && !link->is_last) ||
                         (link->fed_rate > link->rate && !has_one_slow_sender(self, link))));
}

static void build_link(loom_hybrid *self, uint32_t node, uint32_t index) {
    const loom_fabric *fabric = self->fabric;
    loom_port *port = loom_fabric_port(fabric, node, index);
    loom_hybrid_link *link = loom_hybrid_link_at(self, node, index);
    *link = (loom_hybrid_link){.port = port,
                               .totals = &port->detail->totals,
                               .is_last = port->peer < fabric->host_count,
                               .queue = &port->queues[self->traffic_class]};
    if (node >= fabric->host_count) {
        link->owner = loom_fabric_switch(fabric, node);
        link->ecn =
            link->owner->queue_configs[index * link->owner->class_count + self->traffic_class];
    }
    if (!link->is_last) {
        const loom_switch *far = loom_fabric_switch(fabric, port->peer);
        link->account = &far->accounts[port->peer_port * far->class_count + self->traffic_class];
    }
    const pause_watcher watcher = {
        {.on_send = on_send, .on_pause = on_pause, .on_resume = on_resume, .free = free_watcher},
        self,
        link};
    loom_port_observe(port, g_memdup2(&watcher, sizeof watcher));
}

void loom_links_build(loom_hybrid *self) {
    const loom_graph *graph = self->fabric->config.graph;
    self->first_link = g_new(uint32_t, self->fabric->node_count);
    self->links = g_aligned_alloc(2 * (size_t)graph->link_count, sizeof *self->links,
                                  _Alignof(loom_hybrid_link));
    self->has_queued = g_new0(bool, 2 * (size_t)graph->link_count);
    for (uint32_t node = 0, count = 0; node < self->fabric->node_count; node++) {
        self->first_link[node] = count;
        for (uint32_t port = 0; port < loom_graph_ports(graph, node); port++, count++)
            build_link(self, node, port);
    }
}

loom_hybrid_link *loom_links_end(const loom_hybrid *self) {
    return self->links + 2 * (size_t)self->fabric->config.graph->link_count;
}

void loom_links_free(loom_hybrid *self) {
    for (loom_hybrid_link *link = self->links; link < loom_links_end(self); link++) {
        g_free(link->feeders);
        g_clear_pointer(&link->skippers, g_ptr_array_unref);
    }
    g_aligned_free(self->links);
    g_free(self->has_queued);
    g_free(self->first_link);
}

void loom_links_refresh(loom_hybrid *self) {
    g_autoptr(GPtrArray) configs =
        self->fabric->link_retry.enabled ? loom_fabric_qp_configs(self->fabric) : NULL;
    self->has_losses = self->has_stalls = self->has_slow_receivers = false;
    for (loom_hybrid_link *link = self->links; link < loom_links_end(self); link++) {
        link->rate = link->port->detail->rate;
        link->flight = link->port->flight;
        link->byte_time = (double)LOOM_BYTE_AT_1BPS / (double)link->rate;
        link->is_slowed = link->rate != link->totals->rate_bps;
        link->may_lose = loom_port_may_lose(link->port);
        loom_link_find_stalls(link, configs);
        self->has_losses |= link->may_lose;
        self->has_stalls |= link->stalls;
        self->has_slow_receivers |= !link->owner && loom_link_nic(self, link)->nic->drain_rate;
        find_if_shared(self, link);
    }
}

/* `change` is 1 or -1. */
static void count_feeder(loom_hybrid_link *link, const loom_hybrid_link *feeder, int change) {
    if (G_UNLIKELY(!link->feeders))
        link->feeders = g_new0(uint32_t, link->owner->port_count);
    uint32_t *count = &link->feeders[feeder->port->peer_port];
    *count += (uint32_t)change;
    if (*count == (change > 0))
        link->fed_rate += change * feeder->port->detail->totals.rate_bps;
}

static void count_flow(loom_hybrid *self, const loom_hybrid_flow *flow, int change, loom_time now) {
    uint64_t address = (uint64_t)(flow->sender - self->nics), one = (uint64_t)change;
    for (uint32_t i = flow->is_sprayed ? flow->hops - 1U : 1; i < flow->hops; i++) {
        loom_hybrid_link *link = flow->path[i];
        if (link->partition)
            loom_partition_end(self, link->partition, now);
        if (flow->is_sprayed) {
            link->sprayed += (uint32_t)change;
        } else {
            count_feeder(link, flow->path[i - 1], change);
            link->flow_count += one;
            link->addresses += one * address;
            link->squared_addresses += one * address * address;
        }
        bool was_shared = link->is_shared;
        find_if_shared(self, link);
        if (link->is_shared && !was_shared) {
            loom_link_end_skips(self, link, now);
            loom_link_alert_fluid(self, link, now);
        }
    }
}

void loom_links_expect_burst(loom_hybrid *self, const loom_hybrid_flow *flow, uint32_t hop,
                             loom_time now) {
    for (; hop < flow->hops && !flow->is_sprayed; hop++) {
        loom_hybrid_link *link = flow->path[hop];
        if (link->is_shared || link->fed_rate <= link->rate)
            continue;
        link->is_shared = true;
        loom_link_end_skips(self, link, now);
        loom_link_alert_fluid(self, link, now);
    }
}

void loom_links_add_flow(loom_hybrid *self, const loom_hybrid_flow *flow, loom_time now) {
    count_flow(self, flow, 1, now);
}

void loom_links_remove_flow(loom_hybrid *self, const loom_hybrid_flow *flow, loom_time now) {
    count_flow(self, flow, -1, now);
}

bool loom_flow_is_clear(const loom_hybrid_flow *flow) {
    for (uint32_t i = 0; i < flow->hops; i++)
        if (loom_link_may_queue(flow->path[i]))
            return false;
    return true;
}

loom_link_traffic loom_link_uncounted(const loom_hybrid_link *link, loom_time now) {
    loom_link_traffic sum = {link->packets, link->bytes + loom_replay_load_bytes(&link->load, now),
                             0};
    for (guint i = 0; link->skippers && i < link->skippers->len; i++) {
        const loom_stream *stream = link->skippers->pdata[i];
        uint64_t packets = loom_stream_skipped(stream, now);
        sum.packets += (int64_t)packets;
        sum.wire_bytes += loom_stream_wire_bytes(stream, packets);
        sum.payload += (int64_t)loom_stream_payload(stream, packets);
    }
    const loom_crossing *crossing;
    LIST_FOREACH (crossing, &link->fluid, listing) {
        int64_t packets = loom_fluid_unreported(crossing->flow, now);
        sum.packets += packets;
        sum.wire_bytes += packets * crossing->flow->frame;
        sum.payload += packets * crossing->flow->mtu;
    }
    return sum;
}

int64_t loom_link_bytes(const loom_hybrid_link *link, loom_time now) {
    return link->port->tx_bytes + loom_link_uncounted(link, now).wire_bytes;
}

loom_time loom_links_wait(loom_hybrid_link *const *links, uint32_t count) {
    loom_time wait = 0;
    for (uint32_t i = 0; i < count; i++)
        wait += loom_link_wait(links[i]);
    return wait;
}

double loom_link_harmless_bytes(const loom_hybrid_link *link) {
    double bytes = link->ecn && link->ecn->ecn_enabled ? (double)link->ecn->kmin : INFINITY;
    const loom_account *account = link->account;
    if (!account)
        return bytes;
    double dynamic = account->alpha / (1 + account->alpha) * (double)account->buffer->pool;
    /* Others may have filled half of the pool. */
    return fmin(bytes, (double)(account->reserve + account->buffer->fixed_share) + dynamic / 2);
}

loom_link_counters loom_link_counters_of(const loom_hybrid *self, const loom_hybrid_link *link) {
    const loom_port *port = link->port;
    loom_port_row *near = &port->detail->totals,
                  *far =
                      &loom_fabric_port(self->fabric, port->peer, port->peer_port)->detail->totals;
    return (loom_link_counters){
        {&near->ecn_marks, &near->paused_ps, &near->pauses_caused, &near->slowed_ps,
         &near->cnps_handled, &near->throttled_ps, &far->pauses_sent, &far->marks_received,
         &far->cnps_sent, &near->link_replays, &near->fec_corrected, &near->fec_uncorrectable}};
}
