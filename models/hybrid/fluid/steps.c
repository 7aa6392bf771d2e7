/* The steps of fluid flows. Each first pours all the flows that need nothing else, which reads
 * little memory. It then attends to the rest. */
#include "models/hybrid/fluid/fluid.h"

enum { AHEAD = 12 }; /* ports or flows, that are fetched before their turn */

static inline loom_time time_on(const loom_hybrid_link *link, double bytes) {
    return (loom_time)(bytes * link->byte_time);
}

/* What would be waiting for the link at the step's end. The first flow to pour in a step also
 * counts what waits as that begins, since others' trains may yet keep the link busy. */
static inline loom_time backlog_with(const loom_hybrid *self, const loom_hybrid_link *link,
                                     double bytes) {
    const loom_fluid *fluid = &self->fluid;
    if (G_UNLIKELY(link->first))
        return MAX(link->busy_until - self->node.now, 0) +
               time_on(link, (double)link->queue->bytes + bytes);
    loom_time end = fluid->step_ends + link->lead;
    loom_time before = link->busy_until - (fluid->step_began + link->lead);
    loom_time after = MAX(before, 0) + time_on(link, bytes) - fluid->step;
    return link->poured_until == end ? after : MAX(before, after);
}

/* Returns false, and pours nothing, if that would overload a link. */
static inline bool pour(const loom_hybrid *self, loom_hybrid_flow *flow) {
    const loom_fluid *fluid = &self->fluid;
    loom_fluid_rate *rate = flow->rate;
    loom_leg *leg = &flow->leg;
    float due = (float)(fluid->step_ends - rate->next) / rate->gap + 1;
    uint16_t packets = leg->link_count ? (uint16_t)MIN(MAX(due, leg->least), leg->left) : leg->left;
    double load = (double)packets * leg->load;
    for (uint32_t i = 0; i < leg->link_count; i++) {
        const loom_hybrid_link *link = &self->links[leg->links[i]];
        if (G_UNLIKELY(link->is_paused || backlog_with(self, link, load) > fluid->leeway))
            return false;
    }
    loom_time from = MAX(rate->next, fluid->step_began);
    for (uint32_t i = 0; i < leg->link_count; i++) {
        loom_hybrid_link *link = &self->links[leg->links[i]];
        link->busy_until = MAX(link->busy_until, from + link->lead) + time_on(link, load);
        link->poured_until = fluid->step_ends + link->lead;
    }
    rate->next += loom_fluid_time_for(rate, packets);
    leg->left -= packets;
    leg->poured += packets;
    leg->unreported += packets;
    return true;
}

void loom_fluid_advance(loom_hybrid *self, loom_hybrid_flow *flow) {
    while (flow->rate && flow->rate->next < self->fluid.step_ends)
        if (flow->leg.left == 0)
            loom_leg_go_on(self, flow);
        else if (!pour(self, flow))
            loom_leg_send_train(self, flow);
}

/* Also finds when the first is due. */
static size_t list_waking_ports(const loom_fluid *fluid, loom_time *first) {
    size_t count = 0;
    loom_time earliest = LOOM_NEVER;
    for (guint i = 0; i < fluid->ports->len; i++) {
        fluid->waking[count] = fluid->ports->pdata[i];
        count += fluid->wakes[i] < fluid->step_ends;
        earliest = MIN(earliest, fluid->wakes[i]);
    }
    *first = earliest;
    return count;
}

/* A port that has a flow due stays awake for the next step. */
static size_t list_due_flows(const loom_fluid *fluid, size_t ports) {
    size_t count = 0;
    for (size_t i = 0; i < ports; i++) {
        loom_prefetch(fluid->waking[MIN(i + AHEAD, ports - 1)], 2 * LOOM_LINE);
        const loom_fluid_port *port = fluid->waking[i];
        loom_time earliest = LOOM_NEVER;
        for (const loom_fluid_rate *rate = port->rates; rate < port->rates + port->count; rate++) {
            fluid->due[count] = rate->flow;
            count += rate->next < fluid->step_ends;
            earliest = MIN(earliest, rate->next);
        }
        fluid->wakes[port->place] = earliest;
    }
    return count;
}

/* Keeps those that have more to do, and returns how many. */
static size_t pour_all(const loom_hybrid *self, loom_hybrid_flow **flows, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(flows[MIN(i + 2 * AHEAD, count - 1)]);
        const loom_hybrid_flow *soon = flows[MIN(i + AHEAD, count - 1)];
        __builtin_prefetch(soon->rate);
        for (uint32_t j = 0; j < soon->leg.link_count; j++)
            __builtin_prefetch(&self->links[soon->leg.links[j]]);
        loom_hybrid_flow *flow = flows[kept] = flows[i];
        kept +=
            flow->leg.left == 0 || !pour(self, flow) || flow->rate->next < self->fluid.step_ends;
    }
    return kept;
}

static void begin_step(loom_fluid *fluid, loom_time now) {
    fluid->step_began = now;
    fluid->step_ends = now + fluid->step;
}

static void plan_next_step(loom_hybrid *self, loom_time time) {
    self->fluid.next_step = time;
    if (time != LOOM_NEVER)
        loom_hybrid_appoint(self, time, LOOM_FLUID_STEPS, 0);
}

void loom_fluid_wake(loom_hybrid *self, const loom_fluid_port *port, loom_time now) {
    loom_fluid *fluid = &self->fluid;
    fluid->wakes[port->place] = 0;
    if (G_LIKELY(fluid->next_step == fluid->step_ends))
        return;
    if (now >= fluid->step_ends)
        begin_step(fluid, now);
    plan_next_step(self, fluid->step_ends);
}

void loom_fluid_step(loom_hybrid *self, loom_time now) {
    loom_fluid *fluid = &self->fluid;
    if (fluid->next_step != now)
        return;
    begin_step(fluid, now);
    loom_time first;
    size_t count = list_due_flows(fluid, list_waking_ports(fluid, &first));
    plan_next_step(self, MAX(first, fluid->step_ends));
    loom_hybrid_flow **flow = fluid->due, **end = flow + pour_all(self, flow, count);
    while (flow < end) {
        loom_hybrid_flow **batch_end = flow + MIN(end - flow, LOOM_BATCH);
        loom_prefetch_fluid(flow, (size_t)(batch_end - flow));
        while (flow < batch_end)
            loom_fluid_advance(self, *flow++);
    }
}
