/* A large run's flows and links do not fit the cache, and one miss costs more than all else that is
 * done for a train. So what a *batch* of work will need is fetched beforehand, in *rounds*. Each
 * round follows the pointers that the one before has fetched. None of this changes a result. */
#include "models/hybrid/hybrid.h"

/* With fewer events in a batch, or no fluid to push them out, trains stay in the cache. */
enum { EVENTS_OF_LARGE_RUN = 12, ROUNDS = 3 };

static inline void fetch(const void *line) {
    __asm__ volatile(""); /* as in loom_prefetch, but it may be NULL */
    __builtin_prefetch(line);
}

/* Of something that is no longer than a line, but may lie in two. */
static void fetch_ends(const void *start, size_t bytes) {
    fetch(start);
    fetch((const char *)start + bytes - 1);
}

static void fetch_slices(const loom_hybrid_flow *flow) {
    if (flow->released.slices)
        fetch_ends(flow->released.slices, LOOM_LINE);
}

static void fetch_port(const loom_hybrid_flow *flow) {
    loom_prefetch(&flow->sender->fluid, 2 * LOOM_LINE);
}

static void fetch_flow(const loom_hybrid_flow *flow) {
    loom_prefetch(flow, offsetof(loom_hybrid_flow, streams));
}

/* What sending needs, beyond the flow itself. */
static void fetch_senders_parts(const loom_hybrid_flow *flow) {
    loom_prefetch(flow->qp, offsetof(loom_qp, listing));
    fetch(&flow->qp->line_rate);
    loom_prefetch((const char *)flow->qp + flow->control_offset, 2 * LOOM_LINE);
    fetch(flow->path);
    loom_prefetch(flow->sender, 2 * LOOM_LINE);
    fetch(flow->receiver);
    fetch(flow->leg.stream ? flow->leg.stream->pace : NULL);
}

static void fetch_train(const loom_train *train, int round) {
    if (round == 0) {
        fetch(&train->from->account);
        if (train->flow) {
            fetch_flow(train->flow);
            fetch(&train->stream->landed);
        }
        return;
    }
    fetch(train->from->account);
    if (train->flow) {
        fetch(train->flow->path);
        fetch(train->flow->sender);
        fetch(train->flow->receiver);
        fetch(&train->flow->receiver->marks);
        fetch(&train->flow->qp->features);
    }
}

static void fetch_link(const loom_hybrid_link *link, int round) {
    if (round == 0) {
        loom_prefetch(link, 3 * LOOM_LINE);
        return;
    }
    fetch(link->queue);
    fetch(link->last);
    fetch(&link->port->gap);
    fetch(&link->totals->ecn_marks);
    fetch(&link->totals->least_marked_bytes);
    if (link->first)
        loom_prefetch(link->first, sizeof(loom_train));
}

static void fetch_marks(const loom_hybrid_nic *receiver, int round) {
    if (round == 0)
        fetch(&receiver->marks);
    else if (round == 1)
        fetch(receiver->marks);
    else
        loom_prefetch(receiver->marks->data, 2 * LOOM_LINE);
}

static void fetch_for_event(const loom_wheel_event *event, int round) {
    const loom_train *train = event->target;
    const loom_hybrid_link *link = event->target;
    const loom_hybrid_flow *flow = event->target;
    switch (event->kind) {
    case LOOM_TRAIN_ARRIVES:
        if (round < 2 && train->link)
            fetch_link(train->link, round);
        if (round < 2)
            fetch_train(train, round);
        break;
    case LOOM_LINK_IS_FREE:
        if (round == 0)
            fetch_link(link, 1);
        else if (link->first)
            fetch_train(link->first, round - 1);
        break;
    case LOOM_MARK_COMES:
        fetch_marks(event->target, round);
        break;
    case LOOM_FLOW_WAKES:
    case LOOM_FLOW_GETS_CNP:
        if (round == 0)
            fetch_flow(flow);
        if (round == 1 && flow->qp) {
            fetch_senders_parts(flow);
            fetch_port(flow);
            if (flow->sending)
                loom_prefetch(flow->sending, 3 * LOOM_LINE);
        }
        break;
    default:
        break;
    }
}

void loom_prefetch_ticks(loom_hybrid *self, loom_time first, loom_time end) {
    uint32_t count = 0;
    for (loom_time tick = first; tick < end; tick += 1 << LOOM_TICK_BITS) {
        const loom_bucket *bucket = loom_wheel_bucket(&self->wheel, tick);
        for (uint32_t i = 0; i < bucket->count; i++, count++)
            loom_prefetch(bucket->events[i].target, 2 * LOOM_LINE);
    }
    if (count < EVENTS_OF_LARGE_RUN || self->fluid.ports->len == 0)
        return;
    for (int round = 0; round < ROUNDS; round++)
        for (loom_time tick = first; tick < end; tick += 1 << LOOM_TICK_BITS) {
            const loom_bucket *bucket = loom_wheel_bucket(&self->wheel, tick);
            for (uint32_t i = 0; i < bucket->count; i++)
                fetch_for_event(&bucket->events[i], round);
        }
}

/* Whether the flow is about to tell its congestion control, or to send a train. */
static bool goes_deep(const loom_leg *leg) {
    return leg->left > 0 || leg->unreported >= leg->patience;
}

/* The stream that passes on what the flow is about to land, if there is one. */
static const loom_stream *follower_of(const loom_hybrid_flow *flow) {
    const loom_feed *sink = flow->leg.poured ? flow->leg.stream->sink : NULL;
    return sink ? sink->followers[0] : NULL;
}

static void fetch_for_landing(const loom_hybrid_flow *flow) {
    const loom_stream *stream = flow->leg.stream;
    fetch_slices(flow);
    if (stream->sink)
        fetch_ends(stream->sink, sizeof(loom_feed));
    if (stream->rules && !loom_stream_is_cleared(stream))
        fetch_ends(stream->rules, offsetof(loom_slicing, sink));
    if (stream->sent + flow->leg.poured == stream->packets) {
        loom_prefetch(flow, sizeof *flow);
        loom_prefetch(stream, sizeof *stream);
    }
}

/* The slices that wait for its clearance. */
static void fetch_source(const loom_hybrid_flow *flow) {
    const loom_stream *stream = flow->leg.stream;
    if (flow->leg.poured && stream->rules && !loom_stream_is_cleared(stream) &&
        stream->rules->sources[0])
        fetch_ends(stream->rules->sources[0], sizeof(loom_feed));
}

static void fetch_path(const loom_hybrid_flow *flow) {
    for (uint32_t i = 0; i < flow->hops; i++)
        loom_prefetch(flow->path[i], 2 * LOOM_LINE);
    fetch(&flow->receiver->nic->delivered_bytes);
}

void loom_prefetch_fluid(loom_hybrid_flow *const *flows, size_t flow_count) {
    loom_hybrid_flow *const *end = flows + flow_count;
    for (loom_hybrid_flow *const *own = flows; own < end; own++) {
        const loom_hybrid_flow *flow = *own;
        loom_prefetch(flow, goes_deep(&flow->leg) ? offsetof(loom_hybrid_flow, streams)
                                                  : (flow->leg.poured ? 3 : 2) * LOOM_LINE);
        fetch_port(flow);
        if (flow->leg.stream)
            loom_prefetch(flow->leg.stream, (goes_deep(&flow->leg) ? 3 : 2) * LOOM_LINE);
    }
    for (loom_hybrid_flow *const *own = flows; own < end; own++) {
        const loom_hybrid_flow *flow = *own;
        if (flow->leg.poured && flow->leg.stream)
            fetch_for_landing(flow);
        if (goes_deep(&flow->leg) && flow->rate)
            fetch_senders_parts(flow);
    }
    const loom_stream *followers[LOOM_BATCH];
    size_t count = 0;
    for (loom_hybrid_flow *const *own = flows; own < end; own++) {
        fetch(followers[count] = follower_of(*own));
        count += followers[count] != NULL;
        fetch_source(*own);
        if (goes_deep(&(*own)->leg))
            fetch_path(*own);
    }
    for (size_t i = 0; i < count; i++) {
        loom_prefetch(followers[i]->flow, 2 * LOOM_LINE);
        fetch(followers[i]->rules);
        fetch(followers[i]->rules->sources + 1);
    }
    for (size_t i = 0; i < count; i++) {
        fetch_slices(followers[i]->flow);
        fetch(followers[i]->flow->rate);
        fetch(&followers[i]->flow->sender->fluid);
    }
}

static const loom_stream *stream_of(const loom_hybrid *self, uint32_t place) {
    const loom_timers *timers = &self->appointments;
    if (place >= timers->count ||
        timers->heap[place].id % LOOM_APPOINTMENT_KINDS > LOOM_STREAM_IS_ACKED)
        return NULL;
    return self->streams->pdata[timers->heap[place].id / LOOM_APPOINTMENT_KINDS];
}

/* The first is next, and one of the heap's next two after that. */
void loom_prefetch_appointments(const loom_hybrid *self) {
    const loom_stream *stream;
    for (uint32_t place = 1; place < 3; place++)
        if ((stream = stream_of(self, place)))
            loom_prefetch(stream, offsetof(loom_stream, window_start));
    if (!(stream = stream_of(self, 0)))
        return;
    loom_prefetch(stream->flow, sizeof *stream->flow);
    loom_prefetch(stream->transfer, sizeof *stream->transfer);
    fetch(stream->rules);
}
