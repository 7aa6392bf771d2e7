/* Real packets in a hybrid run. Where a flow's packets may be lost, its real transport sends them,
 * with its real timeouts and recovery. Each crosses the switches as a train of one, and the real
 * links decide whether it is lost. PFC frames go to the real switches. */
#include "models/hybrid/hybrid.h"
#include "models/switch/ecn.h"

bool loom_port_may_lose(const loom_port *port) {
    const loom_port_detail *detail = port->detail;
    const loom_edge *edge = detail->edge;
    return detail->is_down || detail->outages_ahead || edge->drops || edge->drop_every ||
           ((loom_port_damages(port) || edge->flaws) && !loom_port_mends(port));
}

/* No train is lost, so a flow sends nothing until its trains have landed, and only then turns to
 * packets. Were that to begin with an outage, the link's queue would cross it unharmed, and nothing
 * would follow the lost packets to show the gap. So it begins early enough for a full buffer to
 * empty of trains, and to fill again with packets. */
int64_t loom_outage_notice_bytes(const loom_fabric *fabric) {
    int64_t largest = 0;
    for (uint32_t node = fabric->host_count; node < fabric->node_count; node++)
        largest = MAX(largest, loom_fabric_switch(fabric, node)->buffer_size);
    return 2 * largest;
}

/* Whether any link of the shortest paths from a switch to the NIC loses packets. */
static bool has_lossy_way(const loom_hybrid *self, uint32_t node, uint32_t dst, GHashTable *seen) {
    const loom_routes *routes = self->fabric->config.routes;
    const loom_attachment *target = &routes->attachments[dst];
    if (node == target->leaf || !g_hash_table_add(seen, GUINT_TO_POINTER(node)))
        return false;
    const uint16_t *set = loom_routes_towards(routes, node, target->column);
    for (uint32_t way = 1; way <= set[0]; way++) {
        const loom_hybrid_link *link = loom_hybrid_link_at(self, node, set[way]);
        if (link->may_lose || has_lossy_way(self, link->port->peer, dst, seen))
            return true;
    }
    return false;
}

static bool may_spray_into_loss(const loom_hybrid *self, const loom_hybrid_nic *from,
                                const loom_hybrid_nic *to) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    return has_lossy_way(self, from->link->port->peer, to->nic->address, seen);
}

bool loom_flow_is_exposed(const loom_hybrid *self, const loom_hybrid_flow *flow) {
    if (flow->receiver->nic->drain_rate)
        return true;
    if (!self->has_losses)
        return false;
    for (uint32_t i = 0; i < (uint32_t)flow->hops + flow->back_hops; i++)
        if (flow->path[i]->may_lose)
            return true;
    return flow->is_sprayed && (may_spray_into_loss(self, flow->sender, flow->receiver) ||
                                may_spray_into_loss(self, flow->receiver, flow->sender));
}

/* A transport's packets are not counted slice by slice, so no other stream can wait for them. */
static void let_run_free(loom_hybrid *self, const loom_slicing *rules, loom_time now) {
    if (rules && rules->relay)
        rules->relay->ran_free = true;
    if (rules && rules->sink)
        loom_feed_set_free(self, rules->sink, now);
}

/* What is left of it follows the queue pair's other messages. Only an unsliced one at their head
 * can go on where it is. Any other becomes a shorter message. */
static void renumber(const loom_stream *stream, loom_qp *qp) {
    loom_transfer *transfer = stream->transfer;
    bool goes_on = transfer == qp->oldest && !stream->rules;
    uint64_t mtu = stream->flow->mtu;
    transfer->message.bytes -= goes_on ? 0 : loom_stream_payload(stream, stream->sent);
    uint64_t packets = loom_packets_in(transfer->message.bytes, mtu);
    transfer->first_psn = qp->queued_end - (goes_on ? stream->sent : 0);
    transfer->end_psn = qp->queued_end = transfer->first_psn + packets;
    transfer->last_payload = transfer->message.bytes - (packets - 1) * mtu;
}

void loom_flow_turn_to_packets(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    loom_qp *qp = flow->qp;
    qp->queued_end = qp->window.next;
    for (loom_stream *stream; (stream = TAILQ_FIRST(&flow->streams));) {
        renumber(stream, qp);
        loom_stream_close(self, stream);
        let_run_free(self, stream->rules, now);
    }
    flow->sends_packets = true;
    flow->sending = NULL;
    flow->released.count = flow->last_bytes = 0;
    flow->wake_at = LOOM_NEVER;
    flow->paced_from = flow->released_at = flow->lag = 0;
    qp->oldest_end = qp->oldest->end_psn;
    loom_qp_send_from(qp, qp->oldest);
    loom_qp_admit(qp, qp->window.next);
    qp->transport->take_over(flow->sender->nic, qp, flow->receiver->nic);
    loom_flow_wake_at(self, flow, now);
}

void loom_flow_post_packets(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    let_run_free(self, flow->qp->newest->message.stream.slicing, now);
    loom_flow_admit_packets(self, flow, now);
}

/* A stream is admitted slice by slice, at the pace that its slicing would allow on an idle path. */
void loom_flow_admit_packets(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    loom_qp *qp = flow->qp;
    loom_nic *nic = flow->sender->nic;
    uint64_t end = qp->admitted_end;
    const loom_transfer *transfer = qp->failed ? NULL : qp->sending;
    for (; transfer && flow->paced_from <= now; transfer = transfer->next) {
        const loom_slicing *rules = transfer->message.stream.slicing;
        if (transfer->end_psn <= end)
            continue;
        if (!rules) {
            end = transfer->end_psn;
            continue;
        }
        uint64_t size =
            loom_packets_in((uint64_t)transfer->row.size_bytes / rules->count, flow->mtu);
        double sending = (double)((size - 1) * flow->frame) * flow->sender->link->byte_time;
        end = MIN(end + size, transfer->end_psn);
        flow->paced_from = now + 1 +
                           (loom_time)fmax(loom_slices_period(flow, rules, sending),
                                           loom_slices_ring_period(flow, rules, sending));
    }
    if (end < qp->queued_end && !qp->failed)
        loom_flow_wake_at(self, flow, flow->paced_from);
    loom_node_enter(loom_nic_node(nic), self->node.now);
    loom_qp_admit(qp, end);
    loom_pacing_schedule(nic, qp);
    loom_node_leave(loom_nic_node(nic));
}

/* The real NIC knows nothing of trains, and would give all of its link to the flows that send
 * packets. So each waits for a whole round: a packet of each flow that waits to send a train, and
 * as many real ones as its last round had. */
void loom_nic_share_turns(loom_hybrid_nic *nic, const loom_packet *packet, loom_time now) {
    loom_qp *qp = loom_nic_qp(nic->nic, packet->qp);
    loom_hybrid_flow *flow = loom_flow_of(qp);
    uint32_t real = ++nic->real_packets - flow->real_packets;
    flow->real_packets = nic->real_packets;
    if (nic->turns == 0)
        return;
    uint32_t round = nic->turns + MIN(real, nic->flow_count - MIN(nic->turns, nic->flow_count - 1));
    qp->features |= LOOM_QP_TRANSPORT;
    qp->fetched_at = MAX(qp->fetched_at, now + round * nic->frame_time);
}

bool loom_packet_survives(loom_hybrid *self, loom_train *train, loom_time now) {
    loom_packet *packet = train->contents;
    loom_hybrid_link *link = train->from;
    loom_switch *owner = link->owner;
    loom_port *port = link->port;
    packet->flags |= train->marks ? LOOM_PACKET_MARKED : 0;
    if (loom_extension_of(packet) && packet->kind == LOOM_PACKET_DATA) {
        loom_switch_stamp(owner, port, packet, now, link->queue->bytes);
        train->marks = (packet->flags & LOOM_PACKET_MARKED) != 0;
    }
    if (!link->may_lose && !link->stalls)
        return true;
    loom_link_fate fate = loom_link_try(port, packet, (loom_time)(train->bytes * link->byte_time));
    loom_link_stall(self, link, fate.stall, now);
    train->time += MAX(link->stalled_until - now, 0);
    if (!fate.is_lost)
        return true;
    port->detail->totals.link_drops++;
    loom_packet_discard(&owner->node, packet);
    loom_train_free(self, train);
    return false;
}

void loom_packet_land(loom_hybrid *self, loom_train *train) {
    const loom_port *port = train->from->port;
    loom_node_send(&self->node, train->contents, port->peer, port->peer_port,
                   MAX(train->time, self->node.now));
    loom_train_free(self, train);
}

/* The packet has had its NIC's link for a while, which that NIC's trains must make up for. So must
 * they for its replays, and it is late by theirs. */
static void take_in(loom_hybrid *self, const loom_switch *owner, const loom_packet *packet) {
    const loom_port *port = &owner->ports[packet->port];
    loom_hybrid_link *from = loom_hybrid_link_at(self, port->peer, port->peer_port);
    from->free_at =
        MAX(from->free_at, packet->time) + (loom_time)(packet->wire_bytes * from->byte_time);
    loom_time sent_at = packet->time - from->flight, late = MAX(from->stalled_until - sent_at, 0);
    from->free_at += from->port->detail->stalled_for;
    from->port->detail->stalled_for = 0;
    loom_train *train = loom_train_new(self);
    *train = (loom_train){.from = from,
                          .time = packet->time + late,
                          .bytes = packet->wire_bytes,
                          .load = packet->wire_bytes,
                          .first_bytes = packet->wire_bytes,
                          .packets = 1,
                          .contents = g_memdup2(packet, sizeof *packet)};
    loom_train_travel(self, train);
}

static void on_packet(loom_node *node, const loom_packet *packet) {
    const loom_switch *owner = (const loom_switch *)node;
    if (packet->kind == LOOM_PACKET_PFC) {
        loom_general_switch_ops.on_packet(node, packet);
        return;
    }
    loom_hybrid_enter(owner->model_state, node->now);
    take_in(owner->model_state, owner, packet);
    loom_hybrid_leave(owner->model_state);
}

static void on_timer(loom_node *node, loom_timer_id id) {
    loom_general_switch_ops.on_timer(node, id);
}

static const char *check(const loom_node *node G_GNUC_UNUSED) {
    return NULL;
}

const loom_node_ops loom_hybrid_switch_ops = {
    .on_packet = on_packet, .on_timer = on_timer, .check = check};
