/* Each fault has a target for each part that it can strike, and one heap holds their next events.
 */
#include "models/fabric/injector.h"

#include <math.h>

/* In the order in which those of one instant happen. */
typedef enum { ANNOUNCE, MEND, STRIKE, DETECT, REROUTE } action;

enum { ACTION_SHIFT = 32 };

/* One component under one fault. */
typedef struct loom_target {
    const loom_fault *fault;
    loom_component at;
    int64_t strikes;
    loom_random random;
    loom_signal signal;
} target;

static const loom_graph *graph_of(const loom_injector *self) {
    return self->fabric->config.graph;
}

static void schedule(loom_injector *self, const target *own, action what, loom_time time) {
    if (time < LOOM_HORIZON)
        loom_timers_push(
            &self->events,
            (loom_timer){(uint64_t)what << ACTION_SHIFT | (uint64_t)(own - self->targets), time});
}

static const loom_edge *edge_of(const loom_injector *self, const target *own) {
    return loom_graph_edge(graph_of(self), own->at.node, own->at.index);
}

static bool needs_notice(const loom_injector *self, const target *own) {
    return self->fabric->notice_bytes && loom_fault_is_outage(own->fault);
}

static void schedule_strike(loom_injector *self, const target *own, loom_time time) {
    schedule(self, own, STRIKE, time);
    if (!needs_notice(self, own) || time >= LOOM_HORIZON)
        return;
    double notice = (double)self->fabric->notice_bytes * LOOM_BYTE_AT_1BPS /
                    (double)edge_of(self, own)->cable.rate;
    schedule(self, own, ANNOUNCE, time - (loom_time)fmin(notice, (double)(time - self->due)));
}

static loom_time draw_lifetime(target *own) {
    double mean = own->fault->mtbf == LOOM_AUTO ? 0 : (double)own->fault->mtbf;
    return llround(fmin(loom_random_exponential(&own->random, mean), LOOM_HORIZON));
}

void loom_injector_start(loom_injector *self, loom_fabric *fabric, loom_routes *routes) {
    const loom_graph *graph = fabric->config.graph;
    size_t count = 0;
    for (uint32_t i = 0; i < graph->fault_count; i++)
        count += graph->faults[i].count;
    *self = (loom_injector){.fabric = fabric,
                            .routes = routes,
                            .targets = g_new(target, count),
                            .struck = g_ptr_array_new(),
                            .has_struck = g_new0(bool, graph->fault_count)};
    loom_timers_grow(&self->events);
    target *own = self->targets;
    for (uint32_t i = 0; i < graph->fault_count; i++)
        for (uint32_t j = 0; j < graph->faults[i].count; j++, own++) {
            *own = (target){&graph->faults[i], graph->faults[i].components[j],
                            .random = loom_random_for(fabric->config.seed, LOOM_RANDOM_FAULTS,
                                                      (uint64_t)(j + 1) << 32 | i)};
            schedule_strike(self, own, own->fault->start + draw_lifetime(own));
        }
    self->due = fabric->next_fault = loom_timers_next(&self->events);
}

void loom_injector_clear(loom_injector *self) {
    g_clear_pointer(&self->detours, loom_detours_free);
    g_clear_pointer(&self->struck, g_ptr_array_unref);
    g_free(self->targets);
    g_free(self->has_struck);
    g_free(self->events.heap);
}

static int64_t rate_under(const loom_injector *self, const target *own) {
    return own->fault->rate == LOOM_AUTO ? MAX(edge_of(self, own)->cable.rate / 4, 1000000)
                                         : own->fault->rate;
}

static bool covers(const loom_injector *self, const target *own, uint32_t node,
                   const loom_edge *edge) {
    return own->fault->kind == LOOM_SWITCH_DOWN
               ? own->at.node == node || own->at.node == edge->peer
               : loom_fault_is_of_links(own->fault) && edge_of(self, own)->link == edge->link;
}

static void note_if_isolated(const loom_injector *self, uint32_t node) {
    uint32_t ports = loom_graph_ports(graph_of(self), node);
    for (uint32_t i = 0; i < ports; i++)
        if (!loom_fabric_port(self->fabric, node, i)->detail->is_down)
            return;
    for (uint32_t i = 0; i < ports; i++)
        loom_fabric_port(self->fabric, node, i)->detail->totals.isolations++;
}

/* A port that is down from the start is known to be. */
static void plan_failover(const loom_injector *self, uint32_t node, uint32_t index, bool is_down) {
    const loom_fabric *fabric = self->fabric;
    if (node >= fabric->host_count || !fabric->config.port_out_from)
        return;
    loom_time delay = fabric->nic_plans[node].config->failover;
    fabric->config.port_out_from[node * graph_of(self)->nics + index] =
        !is_down || delay == LOOM_AUTO ? LOOM_NEVER
        : self->due                    ? self->due + delay
                                       : 0;
}

/* Where faults overlap, the worst of each kind counts. */
static void refresh_link(const loom_injector *self, uint32_t node, uint32_t index) {
    const loom_edge *edge = loom_graph_edge(graph_of(self), node, index);
    bool is_down = false;
    int64_t rate = edge->cable.rate;
    const loom_signal *signal = NULL;
    for (guint i = 0; i < self->struck->len; i++) {
        const target *own = self->struck->pdata[i];
        if (!covers(self, own, node, edge))
            continue;
        is_down |= loom_fault_is_outage(own->fault);
        if (own->fault->kind == LOOM_SLOW_LINK)
            rate = MIN(rate, rate_under(self, own));
        if (own->fault->kind == LOOM_MARGINAL_LINK &&
            (!signal || own->signal.margin_db < signal->margin_db))
            signal = &own->signal;
    }
    loom_port *port = loom_fabric_port(self->fabric, node, index);
    int change = is_down - port->detail->is_down;
    self->fabric->links_down += change;
    loom_port_impair(port, self->due, is_down, rate, signal);
    loom_port_impair(loom_fabric_port(self->fabric, edge->peer, edge->peer_port), self->due,
                     is_down, rate, signal);
    if (change == 0)
        return;
    plan_failover(self, node, index, is_down);
    plan_failover(self, edge->peer, edge->peer_port, is_down);
    if (!is_down)
        return;
    note_if_isolated(self, node);
    note_if_isolated(self, edge->peer);
}

static bool is_like(const target *a, const target *b) {
    return a->fault->kind == b->fault->kind && a->at.node == b->at.node &&
           a->at.index == b->at.index;
}

static void refresh_receiver(const loom_injector *self, const target *changed) {
    loom_nic *nic = &loom_fabric_server(self->fabric, changed->at.node)->nics[changed->at.index];
    nic->drain_rate = nic->config->pcie_rate;
    nic->drain_carry = 0;
    for (guint i = 0; i < self->struck->len; i++)
        if (is_like(self->struck->pdata[i], changed)) {
            int64_t rate = rate_under(self, self->struck->pdata[i]);
            nic->drain_rate = nic->drain_rate ? MIN(nic->drain_rate, rate) : rate;
        }
}

static void refresh_gpu(const loom_injector *self, const target *changed) {
    loom_host *host = &loom_fabric_server(self->fabric, changed->at.node)->host;
    if (!host->slowdowns) {
        host->slowdowns = g_new(double, host->gpus);
        for (uint32_t gpu = 0; gpu < host->gpus; gpu++)
            host->slowdowns[gpu] = 1;
    }
    double *slowdown = &host->slowdowns[changed->at.index];
    *slowdown = 1;
    for (guint i = 0; i < self->struck->len; i++)
        if (is_like(self->struck->pdata[i], changed))
            *slowdown = fmax(*slowdown, ((const target *)self->struck->pdata[i])->fault->slowdown);
}

/* A target's links are those of its node's ports from at.index up to this. */
static uint32_t end_of_ports(const loom_injector *self, const target *own) {
    if (own->fault->kind == LOOM_SWITCH_DOWN)
        return loom_graph_ports(graph_of(self), own->at.node);
    return own->at.index + loom_fault_is_of_links(own->fault);
}

static void refresh(loom_injector *self, const target *own) {
    for (uint32_t port = own->at.index; port < end_of_ports(self, own); port++)
        refresh_link(self, own->at.node, port);
    if (own->fault->kind == LOOM_SLOW_RECEIVER)
        refresh_receiver(self, own);
    if (own->fault->kind == LOOM_SLOW_GPU)
        refresh_gpu(self, own);
    if (own->fault->detection != LOOM_AUTO)
        schedule(self, own, DETECT, self->due + own->fault->detection);
}

/* `change` is 1 or -1. */
static void count_outage_ahead(const loom_injector *self, const target *own, int change) {
    for (uint32_t port = own->at.index; port < end_of_ports(self, own); port++) {
        const loom_edge *edge = loom_graph_edge(graph_of(self), own->at.node, port);
        loom_fabric_port(self->fabric, own->at.node, port)->detail->outages_ahead +=
            (uint16_t)change;
        loom_fabric_port(self->fabric, edge->peer, edge->peer_port)->detail->outages_ahead +=
            (uint16_t)change;
    }
}

static char *name_of(const loom_graph *graph, const target *own) {
    const char *node = loom_graph_name(graph, own->at.node);
    if (loom_fault_is_of_links(own->fault))
        return loom_graph_port_name(graph, own->at.node, own->at.index);
    if (own->fault->kind == LOOM_SLOW_GPU && graph->machine.gpus > 1)
        return g_strdup_printf("%s GPU %u", node, own->at.index);
    if (own->fault->kind == LOOM_SLOW_RECEIVER && graph->nics > 1)
        return g_strdup_printf("%s NIC %u", node, own->at.index);
    return g_strdup(node);
}

static void record(const loom_injector *self, const target *own, const loom_record_sink *sink) {
    const loom_fault *fault = own->fault;
    loom_fault_row row = {.fault = (uint32_t)(fault - graph_of(self)->faults),
                          .node = own->at.node,
                          .index = own->at.index,
                          .start_ps = self->due,
                          .end_ps = fault->duration == LOOM_AUTO ? -1 : self->due + fault->duration,
                          .margin_db = own->signal.margin_db,
                          .bit_error_rate = own->signal.bit_error_rate};
    if (fault->kind == LOOM_MARGINAL_LINK)
        row.frame_loss = loom_signal_loss(&own->signal, self->fabric->config.largest_frame -
                                                            self->fabric->config.wire.gap);
    g_autofree char *place = name_of(graph_of(self), own);
    loom_copy_text(row.kind, sizeof row.kind, loom_fault_names[fault->kind]);
    loom_copy_text(row.place, sizeof row.place, place);
    sink->take(sink->context, LOOM_TABLE_FAULTS, &row);
}

static void strike(loom_injector *self, target *own, const loom_record_sink *sink) {
    const loom_fault *fault = own->fault;
    if (fault->kind == LOOM_MARGINAL_LINK)
        own->signal = loom_signal_of(&fault->optics, edge_of(self, own)->cable.delay);
    self->has_struck[fault - graph_of(self)->faults] = true;
    g_ptr_array_add(self->struck, own);
    if (needs_notice(self, own))
        count_outage_ahead(self, own, -1);
    refresh(self, own);
    record(self, own, sink);
    if (fault->duration == LOOM_AUTO)
        return;
    loom_time end = self->due + fault->duration;
    schedule(self, own, MEND, end);
    if (fault->mtbf == LOOM_AUTO && loom_fault_is_outage(fault))
        self->repaired_by = MAX(self->repaired_by, MIN(end, LOOM_HORIZON));
    if (++own->strikes % fault->times)
        schedule_strike(self, own, self->due + fault->period);
    else if (fault->mtbf != LOOM_AUTO)
        schedule_strike(self, own, end + draw_lifetime(own));
}

/* Each step passes on what the one before it knows by then, so an outage that is over before it is
 * detected changes no route. Returns whether there was news. */
static bool spread_news(loom_injector *self, const target *own, action what) {
    self->detours = self->detours ? self->detours : loom_detours_new(graph_of(self), self->routes);
    bool any = false;
    for (uint32_t i = own->at.index; i < end_of_ports(self, own); i++) {
        const loom_port_detail *port = loom_fabric_port(self->fabric, own->at.node, i)->detail;
        uint32_t link = port->edge->link;
        bool *known = what == DETECT ? &self->detours->dead[link] : &self->detours->withdrawn[link];
        bool news = what == DETECT ? port->is_down : self->detours->dead[link];
        any |= *known != news;
        *known = news;
    }
    if (any && what == DETECT)
        schedule(self, own, REROUTE, self->due + own->fault->reroute);
    return any;
}

bool loom_injector_act(loom_injector *self, const loom_record_sink *sink) {
    bool has_news = false;
    while (loom_timers_next(&self->events) == self->due) {
        uint64_t id = loom_timers_pop(&self->events).id;
        target *own = &self->targets[(uint32_t)id];
        action what = (action)(id >> ACTION_SHIFT);
        if (what == ANNOUNCE) {
            count_outage_ahead(self, own, 1);
        } else if (what == STRIKE) {
            strike(self, own, sink);
        } else if (what == MEND) {
            g_ptr_array_remove(self->struck, own);
            refresh(self, own);
        } else {
            has_news |= spread_news(self, own, what);
        }
    }
    if (has_news)
        loom_detours_install(self->detours);
    self->due = self->fabric->next_fault = loom_timers_next(&self->events);
    return has_news;
}

void loom_injector_conclude(loom_injector *self, loom_time end) {
    self->due = end;
    for (guint i = 0; i < self->struck->len; i++) {
        const target *own = self->struck->pdata[i];
        for (uint32_t port = own->at.index; port < end_of_ports(self, own); port++)
            refresh_link(self, own->at.node, port);
    }
}
