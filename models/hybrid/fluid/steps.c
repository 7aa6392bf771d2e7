/* The steps of fluid flows. Each first pours all the flows that need nothing else, which reads
 * little memory. It then attends to the rest. */
#include "models/hybrid/fluid/fluid.h"

enum { AHEAD = 12 }; /* ports or flows, that are fetched before their turn */

/* If it is given so many more bytes, which have left their NIC from that time on. */
static inline loom_time busy_until(const loom_hybrid_link *link, loom_time from, double bytes) {
    return MAX(link->busy_until, from + link->lead) + (loom_time)(bytes * link->byte_time);
}

/* The first flow to pour in a step looks at what is waiting now, as the trains of others that are
 * yet to come may keep the link busy. The rest look at what will be waiting at the step's end. */
static inline bool is_overloaded(const loom_hybrid *self, const loom_hybrid_link *link,
                                 double load) {
    const loom_fluid *fluid = &self->fluid;
    loom_time end = fluid->step_ends + link->lead;
    if (G_UNLIKELY(link->first))
        return link->is_paused ||
               MAX(link->busy_until, self->node.now) +
                       (loom_time)(((double)link->queue->bytes + load) * link->byte_time) >
                   self->node.now + fluid->leeway;
    if (link->poured_until != end)
        return link->is_paused || link->busy_until > fluid->step_began + link->lead + fluid->leeway;
    return link->is_paused ||
           link->busy_until + (loom_time)(load * link->byte_time) > end + fluid->leeway;
}

/* Returns false, and pours nothing, if that would overload a link. */
static inline bool pour(const loom_hybrid *self, loom_hybrid_flow *flow) {
    const loom_fluid *fluid = &self->fluid;
    loom_fluid_rate *rate = flow->rate;
    loom_leg *leg = &flow->leg;
    float due = (float)(fluid->step_ends - rate->next) / rate->gap + 1;
    uint16_t packets = leg->link_count ? (uint16_t)MIN(MAX(due, leg->least), leg->left) : leg->left;
    double load = (double)packets * leg->load;
    for (uint32_t i = 0; i < leg->link_count; i++)
        if (G_UNLIKELY(is_overloaded(self, &self->links[leg->links[i]], load)))
            return false;
    for (uint32_t i = 0; i < leg->link_count; i++) {
        loom_hybrid_link *link = &self->links[leg->links[i]];
        link->busy_until = busy_until(link, MAX(rate->next, fluid->step_began), load);
        link->poured_until = fluid->step_ends + link->lead;
    }
    rate->next += (loom_time)((float)packets * rate->gap);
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

static size_t list_due(const loom_fluid *fluid) {
    loom_fluid_port *const *ports = (loom_fluid_port **)fluid->ports->pdata;
    size_t count = 0;
    for (guint i = 0; i < fluid->ports->len; i++) {
        loom_prefetch(ports[MIN(i + AHEAD, fluid->ports->len - 1)], 2 * LOOM_LINE);
        const loom_fluid_rate *rate = ports[i]->rates, *end = rate + ports[i]->count;
        for (; rate < end; rate++) {
            fluid->due[count] = rate->flow;
            count += rate->next < fluid->step_ends;
        }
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

void loom_fluid_start_steps(loom_hybrid *self, loom_time now) {
    loom_fluid *fluid = &self->fluid;
    if (fluid->is_stepping)
        return;
    fluid->is_stepping = true;
    fluid->step_began = now;
    fluid->step_ends = now + fluid->step;
    loom_hybrid_at(self, fluid->step_ends, LOOM_FLUID_STEPS, self, 0);
}

void loom_fluid_step(loom_hybrid *self, loom_time now) {
    loom_fluid *fluid = &self->fluid;
    fluid->is_stepping = false;
    if (fluid->ports->len == 0)
        return;
    loom_fluid_start_steps(self, now);
    loom_hybrid_flow **flow = fluid->due, **end = flow + pour_all(self, flow, list_due(fluid));
    while (flow < end) {
        loom_hybrid_flow **batch_end = flow + MIN(end - flow, LOOM_BATCH);
        loom_prefetch_fluid(flow, (size_t)(batch_end - flow));
        while (flow < batch_end)
            loom_fluid_advance(self, *flow++);
    }
}
