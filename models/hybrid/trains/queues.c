/* A train's way through the switches.
 *
 * It moves on as soon as its first packet could, so a long train is no slower over an idle path
 * than its packets would be. It needs an event only at a link where it may have to wait. There it
 * joins a first-in, first-out queue as a whole, and RED marks some of its packets. */
#include "models/hybrid/hybrid.h"
#include "models/switch/ecn.h"
#include "models/switch/steering.h"

static const loom_packet *packet_of(const loom_train *train) {
    return train->flow ? NULL : train->contents;
}

static loom_hybrid_link *route(const loom_hybrid *self, const loom_train *train) {
    loom_switch *owner = loom_fabric_switch(self->fabric, train->from->port->peer);
    loom_packet packet;
    if (train->flow) {
        const loom_qp *qp = train->flow->qp;
        packet = loom_qp_data_packet(train->flow->sender->nic, qp, (uint64_t)qp->config->mtu);
        packet.udp_source = train->udp_source;
        packet.psn = (uint32_t)qp->window.acked;
    } else {
        packet = *packet_of(train);
    }
    packet.port = train->from->port->peer_port;
    loom_time now = owner->node.now;
    owner->node.now = train->time;
    uint16_t port = owner->steering
                        ? loom_steer(owner, &packet)
                        : loom_ecmp_port(owner->routes, owner->node.id, owner->ecmp_seed, &packet);
    owner->node.now = now;
    loom_hybrid_link *link = loom_hybrid_link_at(self, owner->node.id, port);
    if (train->flow && train->stream->transfer->message.tally)
        loom_tally_cross(self, train->stream->transfer->message.tally, link, train->packets,
                         train->bytes);
    return link;
}

/* Trains pass the fluid that waits for a link, so that it is they that RED can mark. */
static loom_time waiting_fluid(const loom_hybrid_link *link, loom_time now) {
    return MAX(link->busy_until - MAX(MAX(link->free_at, link->poured_until), now), 0);
}

static void mark(loom_hybrid_link *link, loom_train *train, uint32_t packets) {
    train->marks = (uint16_t)(train->marks + packets);
    link->totals->ecn_marks += packets;
}

/* One by one, as marks that come in clumps draw fewer CNPs than even ones. */
static uint32_t draw_marks(loom_random *random, uint32_t packets, double chance) {
    uint32_t marks = 0;
    while (packets-- > 0)
        marks += loom_random_unit(random) < chance;
    return marks;
}

static void decide_marks(loom_hybrid_link *link, loom_train *train, loom_marking_point point,
                         loom_time now) {
    const loom_queue_config *ecn = link->ecn;
    int64_t queued = link->queue->bytes;
    if (link->busy_until > link->free_at)
        queued += (int64_t)((double)waiting_fluid(link, now) / link->byte_time);
    link->queue->peak_bytes = MAX(link->queue->peak_bytes, queued);
    if (queued <= ecn->kmin || !ecn->ecn_enabled || ecn->mark_on != (int)point ||
        (!train->flow && packet_of(train)->kind != LOOM_PACKET_DATA))
        return;
    uint32_t packets = (uint32_t)train->packets - train->marks;
    if (queued <= ecn->kmax)
        packets =
            draw_marks(&link->owner->ecn_random, packets,
                       ecn->pmax * (double)(queued - ecn->kmin) / (double)(ecn->kmax - ecn->kmin));
    if (packets == 0)
        return;
    int64_t *least = &link->totals->least_marked_bytes;
    *least = *least ? MIN(*least, queued) : queued;
    mark(link, train, packets);
}

/* For a congestion control with a hook for switches, the train is one long packet. */
G_GNUC_NO_INLINE static void show_to_control(loom_hybrid_link *link, loom_train *train,
                                             loom_time now) {
    const loom_qp_config *config = train->flow->qp->config;
    const loom_cc_hop hop = {.now = now,
                             .index = train->hops - 1,
                             .wire_bytes = train->bytes,
                             .rate = link->port->detail->rate,
                             .sent_bytes = link->port->tx_bytes,
                             .queue_bytes = link->queue->bytes,
                             .header = train->contents};
    if (config->cc->on_switch(loom_switch_cc_state(link->owner, link->port, config->cc),
                              config->cc_config, &hop))
        mark(link, train, (uint32_t)train->packets - train->marks);
}

static inline void cross(loom_hybrid *self, loom_hybrid_link *link, loom_train *train,
                         loom_time now) {
    loom_port *port = link->port;
    const loom_hybrid_flow *flow = train->flow;
    if (G_UNLIKELY(flow && flow->visits_switches && link->owner))
        show_to_control(link, train, now);
    if (flow && flow->rate) {
        link->packets += train->packets;
        link->bytes += train->bytes;
    } else {
        port->tx_packets += train->packets;
        port->tx_data_packets += flow ? train->packets : packet_of(train)->kind == LOOM_PACKET_DATA;
        port->tx_bytes += train->bytes;
    }
    loom_time whole = (loom_time)(train->load * link->byte_time);
    loom_time one = (loom_time)(train->first_bytes * link->byte_time);
    if (G_UNLIKELY(link->is_slowed))
        port->detail->totals.slowed_ps += whole - loom_port_time_for(port, train->load);
    train->time = now + one + link->flight;
    if (G_UNLIKELY(link->stalls) && flow) {
        loom_time stall = loom_train_stall(self, train, now);
        train->time += stall / train->packets;
        whole += stall;
    }
    train->tail = MAX(train->tail + one, now + whole) + link->flight;
    train->from = link;
    train->hops++;
}

void loom_train_travel(loom_hybrid *self, loom_train *train) {
    const loom_hybrid_flow *flow = train->flow;
    while (!train->from->is_last) {
        bool is_routed = !flow || flow->is_sprayed;
        train->link = is_routed ? NULL : flow->path[train->hops];
        if (is_routed || flow->visits_switches || loom_link_may_queue(train->link)) {
            loom_hybrid_at(self, train->time, LOOM_TRAIN_ARRIVES, train, 0);
            return;
        }
        cross(self, train->link, train, train->time);
    }
    (flow ? loom_train_land : loom_packet_land)(self, train);
}

static inline void pass(loom_hybrid *self, loom_train *train, loom_time now) {
    cross(self, train->link, train, now);
    if (G_LIKELY(train->flow) || loom_packet_survives(self, train, now))
        loom_train_travel(self, train);
}

void loom_train_depart(loom_hybrid *self, loom_train *train, loom_time now) {
    loom_hybrid_link *link = train->link;
    loom_time sending = (loom_time)(train->load * link->byte_time);
    link->free_at = now + sending;
    link->busy_until = MAX(link->busy_until, now) + sending;
    train->tail = MAX(train->tail, link->free_at + waiting_fluid(link, now) -
                                       (loom_time)(train->first_bytes * link->byte_time));
    pass(self, train, now);
}

static int64_t occupancy_of(const loom_train *train) {
    const loom_port *port = train->link->port;
    uint32_t length = train->bytes - (uint32_t)train->packets * port->gap;
    if (G_LIKELY(!port->cell))
        return length;
    return train->packets * loom_in_whole_cells(length / train->packets, port->cell);
}

void loom_link_arm(loom_hybrid *self, loom_hybrid_link *link, loom_time now) {
    if (link->is_armed || !link->first || link->is_frozen)
        return;
    link->is_armed = true;
    loom_hybrid_at(self, MAX(link->free_at, now), LOOM_LINK_IS_FREE, link, 0);
}

void loom_link_thaw(loom_hybrid *self, loom_hybrid_link *link, loom_time length, loom_time now) {
    link->is_frozen = false;
    for (loom_train *train = link->first; train; train = train->next) {
        train->time = MIN(train->time + length, now);
        train->tail += length;
        train->sent_at += length;
    }
    loom_link_arm(self, link, now);
}

static void enqueue(loom_hybrid *self, loom_train *train) {
    loom_hybrid_link *link = train->link;
    int64_t occupancy = occupancy_of(train);
    if (G_UNLIKELY(link->is_frozen && !train->flow))
        loom_partition_end(self, link->partition, train->time);
    loom_train_charge(self, train, occupancy);
    decide_marks(link, train, LOOM_MARK_ON_ARRIVAL, train->time);
    link->queue->bytes += occupancy;
    link->queue->peak_bytes = MAX(link->queue->peak_bytes, link->queue->bytes);
    train->next = NULL;
    if (!link->first)
        link->paused_wait = 0;
    *(link->first ? &link->last->next : &link->first) = train;
    link->last = train;
    loom_link_note_queue(self, link);
    if (!link->is_paused)
        loom_link_arm(self, link, train->time);
}

void loom_train_arrive(loom_hybrid *self, loom_train *train) {
    loom_hybrid_link *link = train->link = train->link ? train->link : route(self, train);
    bool is_reply = !train->flow && packet_of(train)->traffic_class != self->traffic_class;
    /* Real packets wait for each other on any link, or a short one would overtake a full one, and
     * its transport would take that for a loss. */
    if (is_reply || (train->flow && !loom_link_may_queue(link)))
        pass(self, train, train->time);
    else if (!link->first && link->free_at <= train->time && !link->is_paused)
        loom_train_depart(self, train, train->time);
    else
        enqueue(self, train);
}

/* Its marks are to be spread until its flow's next train comes (marks.c). A queue that holds that
 * one too shows when that will be, unless pauses stretch it, or the flow has rested between
 * slices. Where many flows come to one port, their marks fill each other's gaps, and the search
 * would be long. */
static void note_spacing(const loom_hybrid_link *link, loom_train *train) {
    enum { FEW_FLOWS = 16 };
    if (train->packets == 1 || train->ends_slice || link->resumed_at > train->time ||
        train->flow->is_sprayed || train->flow->receiver->incoming > FEW_FLOWS)
        return;
    uint64_t load = train->load;
    const loom_train *next = link->first;
    for (; next && next->flow != train->flow; next = next->next)
        load += next->load;
    loom_time time = (loom_time)((double)load * link->byte_time);
    if (next)
        train->spacing = (uint16_t)MIN(time >> LOOM_TICK_BITS, UINT16_MAX);
}

void loom_link_serve(loom_hybrid *self, loom_hybrid_link *link, loom_time now) {
    loom_time end = loom_tick_end(now);
    for (now = MAX(now, link->free_at); /* which a stall may have put off */
         link->first && now < end && !link->is_paused && !link->is_frozen; now = link->free_at) {
        loom_train *train = link->first;
        int64_t occupancy = occupancy_of(train);
        now = MAX(now, train->time);
        link->first = train->next;
        __builtin_prefetch(link->first);
        link->queue->bytes -= occupancy;
        link->paused_wait = link->resumed_at > train->time || link->stalls ? now - train->time : 0;
        decide_marks(link, train, LOOM_MARK_ON_DEPARTURE, now);
        if (train->marks)
            note_spacing(link, train);
        /* With less, no one NIC has enough here to be marked further on. */
        if (train->marks && train->flow && link->queue->bytes / 2 > link->ecn->kmin)
            loom_links_expect_burst(self, train->flow, train->hops + 1U, now);
        loom_train_discharge(self, train, occupancy, now);
        loom_train_depart(self, train, now);
    }
    link->is_armed = false;
    loom_link_note_queue(self, link);
    if (!link->is_paused)
        loom_link_arm(self, link, now);
}
