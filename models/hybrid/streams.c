/* The life of a stream: it opens as its message is posted, its slices are released to its flow, and
 * it closes when the sender hears that all have landed.
 *
 * A flow sends slices in the order of their release, so its streams overtake each other as separate
 * messages would. Its queue pair is told of them only as they complete. */
#include "models/hybrid/hybrid.h"
#include "models/nic/sender.h"

#include <string.h>

enum { SLICES_IN_LONG_SEND = 32 }; /* see sends.c */

static loom_stream *take_stream(loom_hybrid *self) {
    GPtrArray *spare = self->spare_streams;
    if (spare->len)
        return spare->pdata[--spare->len];
    loom_stream *stream = g_aligned_alloc0(1, sizeof *stream, _Alignof(loom_stream));
    stream->index = self->streams->len;
    g_ptr_array_add(self->streams, stream);
    return stream;
}

loom_stream *loom_stream_open(loom_hybrid *self, loom_hybrid_flow *flow) {
    loom_qp *qp = flow->qp;
    loom_transfer *transfer = qp->newest;
    const loom_slicing *rules = transfer->message.stream.slicing;
    const loom_slicing *pace = rules && rules->is_send && rules->count >= SLICES_IN_LONG_SEND &&
                                       loom_flow_may_be_fluid(self, flow)
                                   ? g_steal_pointer(&rules)
                                   : NULL;
    uint64_t count = rules ? rules->count : 1, bytes = transfer->message.bytes / count;
    uint64_t size = loom_packets_in(bytes, flow->mtu);
    loom_stream *stream = take_stream(self);
    *stream = (loom_stream){.flow = flow,
                            .rules = rules,
                            .pace = pace,
                            .next_free = pace ? -LOOM_HORIZON : 0,
                            .size = size,
                            .packets = count * size,
                            .sending_end = size,
                            .landing_end = size,
                            .slice_bytes = bytes,
                            .last_payload = (uint32_t)(bytes - (size - 1) * flow->mtu),
                            .odd_bytes = (uint32_t)(transfer->message.bytes - count * bytes),
                            .transfer = transfer,
                            .index = stream->index};
    stream->shortfall = (float)(flow->mtu - stream->last_payload) / (float)flow->frame;
    transfer->message.route = flow;
    TAILQ_INSERT_TAIL(&flow->streams, stream, listing);
    qp->queued_end = transfer->end_psn = transfer->first_psn + stream->packets;
    loom_qp_hide_transfers(qp);
    return stream;
}

void loom_stream_close(loom_hybrid *self, loom_stream *stream) {
    TAILQ_REMOVE(&stream->flow->streams, stream, listing);
    if (stream->rules)
        loom_slices_end(stream);
    g_ptr_array_add(self->spare_streams, stream);
}

void loom_stream_free(void *stream) {
    loom_arrivals_clear(&((loom_stream *)stream)->clearances);
    g_aligned_free(stream);
}

uint64_t loom_stream_position(const loom_stream *stream, uint64_t counted, loom_time now) {
    const loom_hybrid_flow *flow = stream->flow;
    bool is_poured = flow->rate && flow->leg.stream == stream;
    int64_t poured =
        is_poured ? loom_fluid_unreported(flow, now) - flow->leg.unreported + flow->leg.poured : 0;
    return counted + (uint64_t)poured + loom_stream_skipped(stream, now);
}

uint64_t loom_stream_payload(const loom_stream *stream, uint64_t packets) {
    if (packets == stream->packets)
        return stream->transfer->message.bytes;
    return packets / stream->size * stream->slice_bytes +
           packets % stream->size * stream->flow->mtu;
}

int64_t loom_stream_wire_bytes(const loom_stream *stream, uint64_t packets) {
    const loom_hybrid_flow *flow = stream->flow;
    uint32_t short_by = flow->frame - loom_data_wire_bytes(flow->qp->config, stream->last_payload);
    return (int64_t)(packets * flow->frame - packets / stream->size * short_by) +
           (packets == stream->packets ? stream->odd_bytes : 0);
}

static loom_released_slice *slice_at(const loom_released_slices *own, uint32_t place) {
    return &own->slices[(own->first + place) & (own->capacity - 1)];
}

static void take_first_slice(loom_hybrid_flow *flow) {
    loom_released_slice first =
        flow->released.count ? *slice_at(&flow->released, 0) : (loom_released_slice){0};
    flow->sending = first.stream;
    flow->released_at = first.time;
}

/* The first keeps its place, as it may have begun to leave. */
void loom_stream_release(loom_hybrid *self, loom_stream *stream, loom_time time) {
    loom_hybrid_flow *flow = stream->flow;
    loom_released_slices *own = &flow->released;
    if (G_UNLIKELY(own->count == own->capacity)) {
        own->capacity = MAX(2 * own->count, 4);
        own->slices = g_renew(loom_released_slice, own->slices, own->capacity);
        memcpy(own->slices + own->count, own->slices, own->first * sizeof *own->slices);
    }
    uint32_t place = own->count++;
    for (; place > 1 && slice_at(own, place - 1)->time > time; place--)
        *slice_at(own, place) = *slice_at(own, place - 1);
    *slice_at(own, place) = (loom_released_slice){stream, time};
    if (place > 0)
        return;
    take_first_slice(flow);
    loom_flow_schedule(self, flow, self->node.now);
}

/* A message without slices may have been posted during the skip, and so has not stood still for all
 * of it. It is ready by the skip's end. */
void loom_flow_delay_slices(loom_hybrid_flow *flow, loom_time delay) {
    loom_time end = flow->sender->skip_began + delay;
    for (uint32_t place = 0; place < flow->released.count; place++) {
        loom_released_slice *slice = slice_at(&flow->released, place);
        slice->time = slice->stream->rules ? slice->time + delay : MIN(slice->time + delay, end);
    }
    take_first_slice(flow);
}

void loom_stream_end_slice(loom_stream *stream, loom_time last_sent_at) {
    loom_hybrid_flow *flow = stream->flow;
    loom_released_slices *own = &flow->released;
    own->first = (own->first + 1) & (own->capacity - 1);
    own->count--;
    take_first_slice(flow);
    stream->sending_end += stream->size;
    if (stream->sent < stream->packets)
        return;
    loom_sender_stamp_holdup(flow->sender->nic, flow->qp, stream->transfer);
    stream->transfer->message.last_sent_at = last_sent_at;
    flow->sender->turns_to_review = MIN(flow->sender->turns_to_review, flow->sender->flow_count);
}

void loom_stream_count_landed(loom_hybrid *self, loom_stream *stream, uint32_t packets,
                              loom_time now) {
    stream->landed += packets;
    for (; stream->rules && stream->landed >= stream->landing_end;
         stream->landing_end += stream->size)
        loom_slices_land(self, stream, now);
    if (stream->landed == stream->packets)
        loom_stream_land(self, stream, now);
}

void loom_stream_land(loom_hybrid *self, loom_stream *stream, loom_time now) {
    loom_hybrid_flow *flow = stream->flow;
    flow->last_received = MAX(flow->last_received + 1, now);
    flow->last_acked =
        MAX(flow->last_acked + 1,
            flow->last_received + loom_flow_return_time(self, flow, flow->acks_queue));
    loom_hybrid_appoint(self, flow->last_received, LOOM_STREAM_IS_RECEIVED, stream->index);
    loom_hybrid_appoint(self, flow->last_acked, LOOM_STREAM_IS_ACKED, stream->index);
}

void loom_stream_receive(loom_hybrid *self, loom_stream *stream, loom_time now) {
    loom_host *host = stream->flow->receiver->nic->host;
    if (stream->sink)
        loom_feed_set_free(self, g_steal_pointer(&stream->sink), now);
    loom_node_enter(&host->node, now);
    loom_host_expect_progress(host, now);
    loom_host_deliver(host, &stream->transfer->message, false);
    loom_node_leave(&host->node);
}

static void make_oldest(loom_qp *qp, loom_transfer *transfer) {
    if (qp->oldest == transfer)
        return;
    loom_transfer *before = qp->oldest;
    while (before->next != transfer)
        before = before->next;
    before->next = transfer->next;
    qp->newest = qp->newest == transfer ? before : qp->newest;
    transfer->next = qp->oldest;
    qp->oldest = transfer;
}

void loom_stream_acknowledge(loom_hybrid *self, loom_stream *stream, loom_time now) {
    loom_hybrid_flow *flow = stream->flow;
    loom_qp *qp = flow->qp;
    loom_nic *nic = flow->sender->nic;
    if (flow->sender->partition && flow->is_active)
        loom_partition_end(self, flow->sender->partition, now);
    make_oldest(qp, stream->transfer);
    loom_stream_close(self, stream);
    loom_node_enter(loom_nic_node(nic), now);
    loom_sender_complete(nic, qp);
    if (!flow->sends_packets)
        loom_qp_hide_transfers(qp);
    if (!qp->oldest && !qp->sibling)
        loom_qp_close(nic, qp);
    else if (flow->is_draining)
        loom_flow_finish_draining(self, flow, now);
    loom_node_leave(loom_nic_node(nic));
}
