/* When a NIC's flows may be fluid, and how they become so and go back to trains. */
#include "models/hybrid/fluid/fluid.h"

/* A step is this long for each packet that a train may have, but no more than half of what a queue
 * takes to mark or pause. Below the shortest, trains cost no more. */
#define STEP_FOR_EACH_PACKET (250 * LOOM_NS)
#define SHORTEST_STEP LOOM_US
#define STEPS_OF_LEEWAY 1.75 /* just short of that queue */
/* A link that is overloaded learns of the trains that follow only as they arrive, and meanwhile
 * seems to have room for fluid again. Over a longer flight, that would hide its queue. */
#define LONGEST_FLIGHT (16 * LOOM_US)

/* Shorter slices would cost as many legs as they cost trains. */
enum { SHORTEST_SLICE = 64 };

void loom_fluid_open(loom_hybrid *self) {
    loom_fluid *fluid = &self->fluid;
    double step = LOOM_USUAL_TRAIN * STEP_FOR_EACH_PACKET;
    for (const loom_hybrid_link *link = self->links; link < loom_links_end(self); link++)
        step = fmin(step, loom_link_harmless_bytes(link) * link->byte_time / 2);
    step *= (double)self->config.train / LOOM_USUAL_TRAIN;
    fluid->step = step < SHORTEST_STEP || self->has_credits ? 0 : (loom_time)step;
    fluid->leeway = (loom_time)(STEPS_OF_LEEWAY * step);
    fluid->next_step = LOOM_NEVER;
    fluid->ports = g_ptr_array_new();
    fluid->wakes = g_new(loom_time, loom_fabric_nic_count(self->fabric));
    fluid->waking = g_new(const loom_fluid_port *, loom_fabric_nic_count(self->fabric));
    fluid->due = g_new(loom_hybrid_flow *,
                       (size_t)LOOM_MOST_FLUID_FLOWS * loom_fabric_nic_count(self->fabric));
}

void loom_fluid_close(loom_hybrid *self) {
    g_ptr_array_unref(self->fluid.ports);
    g_free(self->fluid.wakes);
    g_free(self->fluid.waking);
    g_free(self->fluid.due);
}

bool loom_flow_may_be_fluid(const loom_hybrid *self, const loom_hybrid_flow *flow) {
    return self->fluid.step && !loom_flow_hears_acks(flow) && !loom_flow_reads_packets(flow) &&
           !flow->is_sprayed && !flow->sends_packets && !flow->is_draining &&
           flow->hops <= LOOM_MOST_FLUID_HOPS && flow->out <= LONGEST_FLIGHT;
}

/* A flow that is waiting long for its rate stays with trains, which follow that as it rises. */
static bool may_join(const loom_hybrid *self, const loom_stream *stream) {
    const loom_hybrid_flow *flow = stream->flow;
    return loom_flow_may_be_fluid(self, flow) &&
           flow->sender->flow_count <= LOOM_MOST_FLUID_FLOWS &&
           (flow->rate || loom_flow_paced_until(flow) <= self->node.now + 2 * self->longest_span) &&
           flow->frame == TAILQ_FIRST(&flow->sender->flows)->frame &&
           (stream->size >= SHORTEST_SLICE || stream->sent == stream->packets);
}

/* Fluid sends a step ahead, so a pause would stop it late. Most NICs never have one. */
bool loom_nic_nears_pause(const loom_hybrid *self, const loom_hybrid_nic *nic, int steps) {
    if (G_LIKELY(!nic->link->was_paused))
        return false;
    const loom_account *account = nic->link->account;
    double bytes = (double)(steps * self->fluid.step) / nic->link->byte_time;
    return account->bytes > 0 &&
           (double)(loom_account_shared(account, (int64_t)bytes) - account->buffer->fixed_share) >
               account->alpha * (double)(account->buffer->pool - account->buffer->used);
}

static bool may_be_fluid(const loom_hybrid *self, const loom_hybrid_nic *nic) {
    const loom_hybrid_flow *flow;
    const loom_stream *stream;
    TAILQ_FOREACH (flow, &nic->flows, listing) {
        if (!loom_flow_may_be_fluid(self, flow))
            return false;
        TAILQ_FOREACH (stream, &flow->streams, listing)
            if (!may_join(self, stream))
                return false;
    }
    return nic->flow_count > 0 && !nic->link->is_paused && !loom_nic_nears_pause(self, nic, 4);
}

static void add_flow(const loom_hybrid *self, loom_hybrid_flow *flow) {
    loom_fluid_port *port = &flow->sender->fluid;
    flow->rate = &port->rates[port->count++];
    *flow->rate = (loom_fluid_rate){.next = LOOM_NEVER, .flow = flow};
    flow->leg = (loom_leg){0};
    flow->paced_from = loom_flow_next_send(flow);
    flow->last_bytes = 0;
    for (uint32_t i = 0; i < flow->hops; i++) {
        flow->path[i]->lead = (int32_t)MIN(flow->out * i / flow->hops, INT32_MAX);
        flow->crossings[i].flow = flow;
        LIST_INSERT_HEAD(&flow->path[i]->fluid, &flow->crossings[i], listing);
    }
    loom_leg_list_links(self, flow);
}

/* The last takes its place. */
static void remove_flow(loom_hybrid_flow *flow) {
    loom_fluid_port *port = &flow->sender->fluid;
    unsigned place = (unsigned)(flow->rate - port->rates), last = --port->count;
    port->throttled = (uint16_t)((port->throttled & ~(1U << place)) |
                                 ((unsigned)port->throttled >> last & 1) << place);
    port->rates[place] = port->rates[last];
    port->rates[place].flow->rate = &port->rates[place];
    flow->rate = NULL;
    flow->leg = (loom_leg){0};
    for (uint32_t i = 0; i < flow->hops; i++)
        LIST_REMOVE(&flow->crossings[i], listing);
}

static void close_port(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now) {
    GPtrArray *ports = self->fluid.ports;
    loom_port_share_out(&nic->fluid, now);
    loom_nic_count_throttling(nic);
    ((loom_fluid_port *)ports->pdata[ports->len - 1])->place = nic->fluid.place;
    self->fluid.wakes[nic->fluid.place] = self->fluid.wakes[ports->len - 1];
    g_ptr_array_remove_index_fast(ports, nic->fluid.place);
    nic->turns_to_review = 0;
}

void loom_nic_begin_fluid(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now) {
    if (nic->fluid.count || !self->fluid.step || !may_be_fluid(self, nic))
        return;
    nic->fluid.place = self->fluid.ports->len;
    self->fluid.wakes[nic->fluid.place] = LOOM_NEVER;
    g_ptr_array_add(self->fluid.ports, &nic->fluid);
    for (; nic->first; nic->first = nic->first->next_in_turn)
        nic->first->is_in_turn = false;
    nic->turns = 0;
    loom_hybrid_flow *flow;
    TAILQ_FOREACH (flow, &nic->flows, listing)
        add_flow(self, flow);
    TAILQ_FOREACH (flow, &nic->flows, listing)
        loom_flow_schedule(self, flow, now);
}

void loom_fluid_admit(loom_hybrid *self, const loom_stream *stream, loom_time now) {
    loom_hybrid_flow *flow = stream->flow;
    if (!flow->sender->fluid.count)
        return;
    if (!may_join(self, stream))
        loom_nic_end_fluid(self, flow->sender, now);
    else if (!flow->rate)
        add_flow(self, flow);
}

void loom_fluid_remove(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    loom_hybrid_nic *nic = flow->sender;
    bool had_share = flow->rate->most_share > 0;
    remove_flow(flow);
    if (nic->fluid.count == 0) {
        close_port(self, nic, now);
    } else if (had_share) {
        loom_port_share_out(&nic->fluid, now);
        loom_fluid_wake(self, &nic->fluid, now);
    }
}

void loom_nic_end_fluid(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now) {
    loom_fluid_port *port = &nic->fluid;
    if (G_LIKELY(!port->count))
        return;
    float owed = 0; /* packets that were poured ahead */
    while (port->count > 0) {
        const loom_fluid_rate *rate = &port->rates[port->count - 1];
        loom_hybrid_flow *flow = rate->flow;
        loom_leg_rewind(flow, now);
        loom_leg_end(self, flow);
        loom_fluid_report(self, flow);
        if (rate->most_share > 0) {
            float ahead = (float)(rate->next - now) / rate->gap;
            owed += ahead;
            flow->paced_from = now;
            flow->last_bytes = (uint32_t)(MAX(ahead, 0) * (float)flow->frame);
        }
        remove_flow(flow);
    }
    nic->link->free_at = now + (loom_time)(MAX(owed, 0) * port->packet_time);
    close_port(self, nic, now);
    loom_hybrid_flow *flow;
    TAILQ_FOREACH (flow, &nic->flows, listing)
        loom_flow_schedule(self, flow, now);
}
