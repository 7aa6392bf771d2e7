/* The life of a flow: it opens with its queue pair, finds its path, and is active while it has
 * data. The NIC tells of all this through the hooks of an admission scheme. */
#include "models/hybrid/hybrid.h"
#include "models/nic/admission.h"

#include <string.h>

/* Trains are shorter in proportion where a queue marks before it holds this many packets, or their
 * own lumpiness would draw marks. */
enum { PACKETS_BELOW_KMIN = 64 };
/* Long trains spread less evenly over a switch's ways than packets do. */
enum { SHORTER_IF_SPRAYED = 2 };
/* A control that reads the switches' queues would take the lumps of trains for congestion. */
enum { SHORTER_IF_STAMPED = 8 };

static loom_hybrid *model_of(const loom_nic *nic) {
    return nic->fabric->model_state;
}

loom_hybrid_flow *loom_flow_of(const loom_qp *qp) {
    return *(loom_hybrid_flow **)qp->admission;
}

/* Appends the path's links. Returns how long a frame takes over them. */
static loom_time trace(const loom_hybrid *self, loom_flow_key key, int64_t bytes,
                       loom_hybrid_link **links, uint8_t *count) {
    loom_path path;
    loom_path_find(&path, &self->fabric->config, key);
    loom_time time = 0;
    for (uint32_t i = 0; i < path.count; i++) {
        links[i] = loom_hybrid_link_at(self, path.hops[i].node, path.hops[i].port);
        time += links[i]->port->flight + (loom_time)((double)bytes * links[i]->byte_time);
    }
    *count = (uint8_t)path.count;
    return time;
}

static uint16_t longest_train(const loom_hybrid *self, const loom_hybrid_flow *flow) {
    int64_t most = self->config.train / (flow->is_sprayed ? SHORTER_IF_SPRAYED : 1);
    most /= flow->visits_switches ? SHORTER_IF_STAMPED : 1;
    /* The jitter of trains would also mislead a control that holds a queue at a step of ECN. */
    if (loom_qp_follows_round_trips(flow->qp) || flow->qp->config->needs.ecn_step)
        return 1;
    for (uint32_t i = 1; i < flow->hops && flow->qp->config->wants_cnps; i++)
        if (flow->path[i]->ecn->ecn_enabled)
            most = MIN(most, flow->path[i]->ecn->kmin / flow->frame * self->config.train /
                                 PACKETS_BELOW_KMIN);
    return (uint16_t)MAX(most, 1);
}

static void find_path(const loom_hybrid *self, loom_hybrid_flow *flow) {
    loom_hybrid_link *links[2 * LOOM_MOST_HOPS];
    loom_flow_key key = loom_qp_flow(flow->qp);
    flow->out = trace(self, key, flow->frame, links, &flow->hops);
    flow->back = trace(self, loom_flow_back(key), flow->qp->config->ack_bytes, links + flow->hops,
                       &flow->back_hops);
    size_t bytes = ((size_t)flow->hops + flow->back_hops) * sizeof(loom_hybrid_link *);
    flow->path = memcpy(g_realloc(flow->path, bytes), links, bytes);
    flow->is_sprayed = self->sprays && flow->hops > 2;
    flow->longest_train = longest_train(self, flow);
    /* Each then has few round trips, and which of them it cuts on depends on single ACKs. */
    if (loom_qp_follows_round_trips(flow->qp) && flow->qp->config->qps > 1)
        self->fabric->obstacle = "its rates follow single round trips, over several queue pairs";
    flow->epoch = self->epoch;
    flow->is_exposed = loom_flow_is_exposed(self, flow);
}

static bool has_new_path(const loom_hybrid *self, const loom_hybrid_flow *flow) {
    loom_hybrid_link *links[LOOM_MOST_HOPS];
    uint8_t hops;
    trace(self, loom_qp_flow(flow->qp), 0, links, &hops);
    return !flow->is_sprayed && (hops != flow->hops ||
                                 memcmp(links, flow->path, hops * sizeof(loom_hybrid_link *)) != 0);
}

static bool is_in_data_class(const loom_hybrid *self, const loom_nic *nic, int64_t dscp) {
    return dscp == LOOM_AUTO || nic->classes->of_dscp[dscp] == self->traffic_class;
}

static void open_flow(loom_nic *nic, loom_qp *qp) {
    loom_hybrid *self = model_of(nic);
    GPtrArray *spare = self->spare_flows;
    loom_hybrid_flow *flow =
        spare->len ? g_ptr_array_steal_index_fast(spare, spare->len - 1) : NULL;
    if (!flow) {
        flow = g_aligned_alloc0(1, sizeof *flow, _Alignof(loom_hybrid_flow));
        flow->index = self->flows->len;
        g_ptr_array_add(self->flows, flow);
    }
    const loom_qp_config *config = qp->config;
    const loom_qp_config *far =
        loom_nic_qp_config(self->nics[qp->dst].nic, qp->traffic_class, nic->address);
    *flow = (loom_hybrid_flow){
        .qp = qp,
        .sender = &self->nics[nic->address],
        .path = flow->path,
        .clock = loom_nic_now(nic),
        .wake_at = LOOM_NEVER,
        .packets_in_span = (double)self->longest_span / LOOM_BYTE_AT_1BPS / loom_full_frame(config),
        .frame = loom_full_frame(config),
        .mtu = (uint32_t)config->mtu,
        .ack_share = (uint32_t)(config->ack_bytes / config->ack_every),
        .generation = flow->generation,
        .visits_switches = config->cc->on_switch != NULL,
        .visits_receiver = config->cc->on_receive != NULL,
        .counts_only_bytes =
            config->needs.bytes_to_change || !(config->cc->on_send || config->cc->on_timer),
        .control_offset = qp->cc_state ? (uint16_t)((char *)qp->cc_state - (char *)qp) : 0,
        .acks_queue = is_in_data_class(self, nic, far->ack_dscp),
        .cnps_queue = is_in_data_class(self, nic, far->cnp_dscp),
        .clearances_queue = is_in_data_class(self, nic, far->cts_dscp),
        .receiver = &self->nics[qp->dst],
        .cnp_interval = far->cnp_interval,
        .has_cnps_by_port = far->needs.cnps_by_port,
        .landing_gap = nic->frame_time,
        .calm_limits = qp->limits,
        .released = {.slices = flow->released.slices, .capacity = flow->released.capacity},
        .index = flow->index};
    TAILQ_INIT(&flow->streams);
    find_path(self, flow);
    qp->admission = g_memdup2(&flow, sizeof(loom_hybrid_flow *));
    loom_qp_admit(qp, 0);
}

static void close_flow(loom_nic *nic, const loom_qp *qp) {
    loom_hybrid_flow *flow = loom_flow_of(qp);
    flow->qp = NULL;
    flow->generation++;
    flow->wake_at = LOOM_NEVER;
    g_clear_pointer(&flow->receiver_state, g_free);
    if (!flow->is_in_turn) /* or else its NIC's round robin still points to it */
        g_ptr_array_add(model_of(nic)->spare_flows, flow);
}

void loom_flow_free(void *flow) {
    g_free(((loom_hybrid_flow *)flow)->released.slices);
    g_free(((loom_hybrid_flow *)flow)->path);
    g_free(((loom_hybrid_flow *)flow)->receiver_state);
    g_aligned_free(flow);
}

/* Clearances have a connection of their own, which ECMP may give another path than the ACKs. */
static void find_way_back(const loom_hybrid *self, loom_hybrid_flow *flow,
                          const loom_slicing *rules) {
    const loom_hybrid_flow *back = rules->way_back;
    loom_hybrid_link *const *links = back ? back->path : flow->path + flow->hops;
    uint32_t hops = !flow->clearances_queue ? 0 : back ? back->hops : flow->back_hops;
    flow->way_back.count = MIN(hops, G_N_ELEMENTS(flow->way_back.links));
    for (uint32_t i = 0; i < flow->way_back.count; i++)
        flow->way_back.links[i] = (uint32_t)(links[i] - self->links);
}

loom_time loom_flow_clearance_time(const loom_hybrid *self, const loom_hybrid_flow *flow) {
    loom_time time = loom_flow_return_time(self, flow, false);
    for (uint32_t i = 0; i < flow->way_back.count; i++)
        if (self->has_queued[flow->way_back.links[i]])
            time += loom_link_wait(&self->links[flow->way_back.links[i]]);
    return time;
}

void loom_flow_count_landed(const loom_hybrid_flow *flow, uint64_t packets, int64_t wire_bytes,
                            uint64_t payload) {
    for (uint32_t i = 0; i < flow->hops; i++) {
        loom_hybrid_link *link = flow->path[i];
        link->packets += (int64_t)packets;
        link->bytes += wire_bytes;
        if (G_UNLIKELY(link->is_slowed))
            link->totals->slowed_ps += (loom_time)((double)wire_bytes * link->byte_time) -
                                       loom_port_time_for(link->port, wire_bytes);
    }
    loom_qp *qp = flow->qp;
    qp->sent_bytes += wire_bytes;
    qp->window.highest = qp->window.next += packets;
    qp->window.acked += packets;
    flow->receiver->nic->delivered_bytes += (int64_t)payload;
}

static void activate(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    loom_hybrid_nic *sender = flow->sender;
    flow->is_active = true;
    TAILQ_INSERT_TAIL(&sender->flows, flow, listing);
    sender->turns_to_review = MIN(sender->turns_to_review, sender->flow_count);
    self->active_flows++;
    sender->flow_count++;
    sender->newcomers++;
    flow->receiver->incoming++;
    loom_links_add_flow(self, flow, now);
}

static void deactivate(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    flow->is_active = flow->is_draining = false;
    TAILQ_REMOVE(&flow->sender->flows, flow, listing);
    self->active_flows--;
    flow->sender->flow_count--;
    flow->receiver->incoming--;
    loom_links_remove_flow(self, flow, now);
    if (flow->rate)
        loom_fluid_remove(self, flow, now);
}

/* An empty message, such as a clearance, loads no link. It only waits in the queues that it meets.
 */
static void send_empty(loom_hybrid *self, loom_stream *stream, loom_time now) {
    loom_hybrid_flow *flow = stream->flow;
    loom_qp *qp = flow->qp;
    uint32_t bytes = loom_data_wire_bytes(qp->config, 0);
    loom_time time = now;
    for (uint32_t i = 0; i < flow->hops; i++) {
        loom_port *port = flow->path[i]->port;
        port->tx_packets++;
        port->tx_data_packets++;
        port->tx_bytes += bytes;
        time += port->flight + (loom_time)(bytes * flow->path[i]->byte_time);
    }
    if (qp->traffic_class == self->traffic_class)
        time += loom_links_wait(flow->path, flow->hops);
    flow->sender->train_packets++;
    qp->window.acked = qp->window.highest = ++qp->window.next;
    stream->landed = stream->sent = 1;
    loom_stream_land(self, stream, time);
}

/* The links back count only where its ACKs can stall them. */
static void tally(const loom_hybrid *self, const loom_stream *stream) {
    const loom_hybrid_flow *flow = stream->flow;
    loom_tally_post(self, stream);
    for (uint32_t i = 0; self->has_stalls && i < flow->back_hops; i++)
        if (flow->path[flow->hops + i]->stalls)
            loom_tally_cross(self, stream->transfer->message.tally, flow->path[flow->hops + i], 0,
                             0);
}

static void send_as_trains(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    const loom_message *message = &flow->qp->newest->message;
    bool is_empty = !flow->is_active && message->bytes == 0 && !message->stream.slicing;
    if (!is_empty && (!flow->sending || message->stream.slicing))
        loom_nic_end_skip(self, flow->sender, now);
    if (!is_empty && !flow->is_active)
        activate(self, flow, now);
    loom_stream *stream = loom_stream_open(self, flow);
    if (message->stream.slicing)
        find_way_back(self, flow, message->stream.slicing);
    if (message->tally)
        tally(self, stream);
    if (!is_empty)
        loom_fluid_admit(self, stream, now);
    if (is_empty)
        send_empty(self, stream, now);
    else if (stream->rules)
        loom_slices_begin(self, stream, now);
    else
        loom_stream_release(self, stream, now);
}

static void on_post(loom_nic *nic, loom_qp *qp) {
    loom_hybrid *self = model_of(nic);
    loom_hybrid_flow *flow = loom_flow_of(qp);
    loom_time now = loom_nic_now(nic);
    loom_hybrid_enter(self, now);
    if (flow->sender->partition &&
        (flow->is_active || qp->newest->message.bytes > 0 || flow->is_exposed))
        loom_partition_end(self, flow->sender->partition, now);
    if (!flow->is_active && flow->epoch != self->epoch)
        find_path(self, flow);
    if (!flow->is_active && !flow->is_exposed) {
        flow->sends_packets = false;
    } else if (!flow->is_active) {
        loom_nic_end_skip(self, flow->sender, now);
        loom_nic_end_fluid(self, flow->sender, now);
        activate(self, flow, now);
        flow->is_draining = !flow->sends_packets;
    }
    if (flow->sends_packets)
        loom_flow_post_packets(self, flow, now);
    else
        send_as_trains(self, flow, now);
    if (flow->is_draining)
        loom_flow_finish_draining(self, flow, now);
    loom_hybrid_leave(self);
}

static void on_complete(loom_qp *qp, const loom_transfer *transfer) {
    loom_hybrid_flow *flow = loom_flow_of(qp);
    if (transfer->message.tally)
        loom_tally_complete(transfer->message.tally, flow, loom_nic_now(flow->sender->nic));
    if (!qp->oldest && flow->is_active)
        deactivate(model_of(flow->sender->nic), flow, loom_nic_now(flow->sender->nic));
}

static void change_path(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    loom_links_remove_flow(self, flow, now);
    find_path(self, flow);
    loom_links_add_flow(self, flow, now);
}

void loom_flow_finish_draining(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    const loom_qp *qp = flow->qp;
    const loom_stream *stream;
    if (flow->sender->partition)
        loom_partition_end(self, flow->sender->partition, now);
    loom_nic_end_fluid(self, flow->sender, now);
    if (qp->window.acked < qp->window.next)
        return;
    TAILQ_FOREACH (stream, &flow->streams, listing)
        if (stream->sent == stream->packets)
            return;
    loom_nic_end_skip(self, flow->sender, now);
    flow->is_draining = false;
    change_path(self, flow, now);
    if (flow->is_exposed)
        loom_flow_turn_to_packets(self, flow, now);
    else
        loom_flow_schedule(self, flow, now);
}

void loom_flow_reconsider(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now) {
    if (flow->sends_packets) {
        change_path(self, flow, now);
    } else if (has_new_path(self, flow) || loom_flow_is_exposed(self, flow)) {
        flow->is_draining = true;
        loom_flow_finish_draining(self, flow, now);
    }
}

static void explain(const loom_nic *nic G_GNUC_UNUSED, const loom_qp *qp G_GNUC_UNUSED,
                    GString *text) {
    g_string_append(text, "waits for its trains to land");
}

const loom_admission loom_hybrid_admission = {.open = open_flow,
                                              .on_post = on_post,
                                              .on_complete = on_complete,
                                              .close = close_flow,
                                              .explain = explain};
