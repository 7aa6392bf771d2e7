/* Links that retry. Such a link loses nothing, but *stalls* for each frame that it damages. Trains
 * and fluid draw those frames from its real model, and hold it for the replays. So do their ACKs on
 * the way back. It counts as shared, so queues form behind it, and only measured skips pass it.
 *
 * A link is *faint* if its stalls cost next to nothing, and none can draw a mark or a pause. It is
 * not shared for their sake, and any skip may pass it, at its mean rate. */
#include "models/hybrid/hybrid.h"

#define FAINT 1e-4     /* the most of its time that a faint link stalls */
#define UNLIKELY 1e-12 /* a link may give up this share of its frames, and still carry trains */
/* A leg's stalls come together at its end, so it may have only this many in the mean. */
#define STALLS_IN_LEG 0.25

/* The longest MTU, so that the odds err on the high side. */
enum { JUMBO = 9216 };

bool loom_port_damages(const loom_port *port) {
    const loom_edge *edge = port->detail->edge;
    return port->detail->signal || edge->cable.loss > 0 ||
           (edge->flaws && edge->flaws->bit_error_rate > 0);
}

bool loom_port_mends(const loom_port *port) {
    return port->detail->retry &&
           loom_link_give_up_chance(port, JUMBO, loom_port_time_for(port, JUMBO)) < UNLIKELY;
}

/* The time that it stalls, for each unit that it sends such frames. */
static double stretch_of(const loom_hybrid_link *link, uint32_t frame) {
    double damage = loom_link_damage(link->port, frame - link->port->gap);
    return damage / (1 - damage) *
           (1 + (double)loom_link_replay_wait(link->port) / (frame * link->byte_time));
}

void loom_link_find_stalls(loom_hybrid_link *link, const GPtrArray *configs) {
    const loom_port *port = link->port;
    link->stalls = port->detail->retry && !port->detail->is_down && loom_port_damages(port);
    link->stalls_much = false;
    if (!link->stalls)
        return;
    for (guint i = 0; i < configs->len; i++)
        link->stalls_much |= stretch_of(link, loom_full_frame(configs->pdata[i])) > FAINT;
    link->stalls_much |=
        loom_link_has_bursts(port) ||
        (double)loom_link_replay_wait(port) > loom_link_harmless_bytes(link) * link->byte_time;
}

static loom_time draw(loom_hybrid *self, const loom_hybrid_link *link, uint32_t frames,
                      uint32_t frame) {
    loom_link_fate fate = loom_link_try_many(link->port, frames, frame - link->port->gap,
                                             (loom_time)(frame * link->byte_time));
    if (fate.is_lost && !link->may_lose)
        self->fabric->obstacle = "a link gives up a frame of a train";
    return fate.stall;
}

/* A paced flow does not make up for a stall. It loses what falls after its next packet was due. */
static void delay_flows(const loom_hybrid_nic *nic, loom_time stall) {
    loom_hybrid_flow *flow;
    TAILQ_FOREACH (flow, &nic->flows, listing) {
        const loom_qp *qp = flow->qp;
        bool is_paced = qp->limits.rate < qp->line_rate;
        double gap =
            is_paced ? flow->frame * (double)LOOM_BYTE_AT_1BPS / (double)qp->limits.rate : 0;
        double length = (double)stall;
        loom_time lost = (loom_time)(length > gap ? length - gap / 2 : length * length / gap / 2);
        if (flow->rate && flow->rate->most_share > 0)
            flow->rate->next += lost;
        else if (!flow->rate && is_paced && flow->sending)
            flow->paced_from += lost;
    }
}

void loom_link_stall(loom_hybrid *self, loom_hybrid_link *link, loom_time stall, loom_time now) {
    if (stall == 0)
        return;
    link->free_at = MAX(link->free_at, now) + stall;
    link->busy_until = MAX(link->busy_until, now) + stall;
    link->stalled_until = MAX(link->stalled_until, now) + stall;
    if (!link->owner)
        delay_flows(loom_link_nic(self, link), stall);
}

loom_time loom_train_stall(loom_hybrid *self, const loom_train *train, loom_time now) {
    loom_time stall = draw(self, train->link, train->packets, train->first_bytes);
    loom_link_stall(self, train->link, stall, now);
    return stall;
}

/* The last of each slice asks for one too. */
static double acks_for(const loom_stream *stream, uint64_t packets) {
    uint64_t every = (uint64_t)stream->flow->qp->config->ack_every;
    uint64_t in_slice = (stream->size + every - 1) / every;
    return (double)packets * (double)in_slice / (double)stream->size;
}

void loom_stream_stall_acks(loom_hybrid *self, const loom_stream *stream, uint32_t packets) {
    const loom_hybrid_flow *flow = stream->flow;
    for (uint32_t i = 0; i < flow->back_hops; i++) {
        loom_hybrid_link *link = flow->path[flow->hops + i];
        if (!link->stalls)
            continue;
        double acks = acks_for(stream, packets) + loom_random_unit(&link->port->detail->random);
        loom_link_stall(self, link,
                        draw(self, link, (uint32_t)acks, (uint32_t)flow->qp->config->ack_bytes),
                        self->node.now);
    }
}

loom_time loom_flow_stalled_back(const loom_hybrid *self, const loom_hybrid_flow *flow) {
    loom_time until = self->node.now;
    for (uint32_t i = 0; i < flow->back_hops; i++)
        until = MAX(until, flow->path[flow->hops + i]->stalled_until);
    return until - self->node.now;
}

uint16_t loom_flow_packets_between_stalls(const loom_hybrid_flow *flow) {
    double damage = 0;
    for (uint32_t i = 0; i < flow->hops; i++) {
        const loom_port *port = flow->path[i]->port;
        damage += flow->path[i]->stalls ? loom_link_damage(port, flow->frame - port->gap) : 0;
    }
    return (uint16_t)fmin(fmax(STALLS_IN_LEG / damage, flow->longest_train), UINT16_MAX);
}

void loom_fluid_stall(loom_hybrid *self, const loom_hybrid_flow *flow, uint32_t packets) {
    for (uint32_t i = 0; i < flow->hops; i++) {
        loom_hybrid_link *link = flow->path[i];
        if (link->stalls)
            loom_link_stall(self, link, draw(self, link, packets, flow->frame),
                            self->node.now + link->lead);
    }
    loom_stream_stall_acks(self, flow->leg.stream, packets);
}

double loom_flow_unstalled_share(const loom_hybrid_flow *flow) {
    double most = 0;
    for (uint32_t i = 0; i < flow->hops; i++)
        most = flow->path[i]->stalls ? fmax(most, stretch_of(flow->path[i], flow->frame)) : most;
    return 1 / (1 + most);
}

void loom_stream_count_replays(const loom_stream *stream, uint64_t packets) {
    const loom_hybrid_flow *flow = stream->flow;
    for (uint32_t i = 0; i < (uint32_t)flow->hops + flow->back_hops; i++) {
        const loom_hybrid_link *link = flow->path[i];
        bool is_out = i < flow->hops;
        if (link->stalls && !link->may_lose)
            loom_link_add_mean_replays(
                link->port, is_out ? (double)packets : acks_for(stream, packets),
                (is_out ? flow->frame : flow->qp->config->ack_bytes) - link->port->gap,
                loom_random_unit(&link->port->detail->random), link->totals);
    }
}

void loom_link_add_skipped_replays(const loom_hybrid_link *link, loom_time now,
                                   loom_port_row *row) {
    for (guint i = 0; link->stalls && link->skippers && i < link->skippers->len; i++) {
        const loom_stream *stream = link->skippers->pdata[i];
        loom_link_add_mean_replays(link->port, (double)loom_stream_skipped(stream, now),
                                   stream->flow->frame - link->port->gap, 0, row);
    }
}
