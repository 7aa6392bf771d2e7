/* A stream is sent slice by slice, as sim/stream.h describes, but without a message for each.
 *
 * A slice is *posted* once its receiver has *cleared* it, and the slices that it passes on have
 * come. It is *released* to its flow a little later. Its landing clears another, and feeds the
 * streams that follow.
 *
 * During a skip the slices stand still. They go on afterwards as they were, only further on. */
#include "models/hybrid/hybrid.h"

static void schedule(loom_hybrid *self, loom_stream *stream, loom_hybrid_event kind,
                     loom_time time) {
    loom_hybrid_at(self, MAX(time, self->node.now), kind, stream, stream->generation);
}

/* When its sources let the next slice be posted, or LOOM_NEVER. */
static loom_time fed_time(const loom_stream *stream) {
    const loom_slicing *rules = stream->rules;
    if (stream->posted < rules->lag)
        return stream->began +
               (loom_time)(stream->posted / MAX(rules->stride, 1)) * rules->stride_delay;
    loom_time time = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(rules->sources); i++) {
        const loom_feed *feed = rules->sources[i];
        if (feed && feed->landed.count + rules->lag <= stream->posted && !feed->is_free &&
            !(feed->is_skipping && stream->posted + 1 < rules->count))
            return LOOM_NEVER;
        if (feed)
            time = MAX(time,
                       loom_arrival_time(&feed->landed, stream->posted - rules->lag) + feed->delay);
    }
    return time;
}

static void post_slices(loom_hybrid *self, loom_stream *stream, loom_time now) {
    const loom_slicing *rules = stream->rules;
    for (; !stream->is_skipping && stream->posted < MIN(stream->cleared, rules->count);
         stream->posted++) {
        loom_time ready = fed_time(stream);
        if (ready == LOOM_NEVER)
            return;
        ready = MAX(MAX(ready, now), stream->next_free);
        stream->next_free = ready + rules->busy_time;
        stream->due = ready + rules->delay;
        schedule(self, stream, LOOM_SLICE_IS_RELEASED, stream->due);
    }
}

static void wake_followers(loom_hybrid *self, const loom_feed *feed, loom_time now) {
    for (size_t i = 0; i < G_N_ELEMENTS(feed->followers); i++)
        if (feed->followers[i])
            post_slices(self, feed->followers[i], now);
}

void loom_feed_set_free(loom_hybrid *self, loom_feed *feed, loom_time now) {
    feed->is_free = true;
    wake_followers(self, feed, now);
}

void loom_slices_hold(loom_hybrid *self, const loom_stream *stream, loom_time now) {
    if (stream->rules->lag)
        stream->rules->relay->ran_free = true;
    if (!stream->sink)
        return;
    stream->sink->is_skipping = true;
    wake_followers(self, stream->sink, now);
}

void loom_slices_begin(loom_hybrid *self, loom_stream *stream, loom_time now) {
    const loom_slicing *rules = stream->rules;
    stream->began = now - rules->delay; /* the message's own delay has had that in it */
    stream->cleared = rules->window;
    stream->sink = rules->sink;
    for (size_t i = 0; i < G_N_ELEMENTS(rules->sources); i++)
        if (rules->sources[i])
            rules->sources[i]->followers[rules->sources[i]->followers[0] != NULL] = stream;
    if (rules->relay) {
        loom_stream *first = stream->next_member = rules->relay->members;
        if (first)
            first->previous_member = stream;
        rules->relay->members = stream;
    }
    post_slices(self, stream, stream->began);
}

void loom_slices_end(loom_stream *stream) {
    const loom_slicing *rules = stream->rules;
    for (size_t i = 0; i < G_N_ELEMENTS(rules->sources); i++)
        for (size_t j = 0; rules->sources[i] && j < G_N_ELEMENTS(rules->sources[i]->followers); j++)
            if (rules->sources[i]->followers[j] == stream)
                rules->sources[i]->followers[j] = NULL;
    if (stream->next_member)
        stream->next_member->previous_member = stream->previous_member;
    if (stream->previous_member)
        stream->previous_member->next_member = stream->next_member;
    else if (rules->relay)
        rules->relay->members = stream->next_member;
}

/* Clearances have a connection of their own, which ECMP may give another path than the ACKs. */
static loom_time clearance_time(const loom_stream *stream) {
    const loom_hybrid_flow *flow = stream->flow, *back = stream->rules->way_back;
    if (!back || !flow->clearances_queue)
        return loom_flow_return_time(flow, flow->clearances_queue);
    return flow->back + loom_links_wait(back->path, back->hops);
}

void loom_slices_land(loom_hybrid *self, loom_stream *stream, loom_time now) {
    if (stream->landing_end + stream->rules->window * stream->size <= stream->packets)
        schedule(self, stream, LOOM_SLICE_IS_CLEARED, now + clearance_time(stream));
    if (stream->sink)
        schedule(self, stream, LOOM_SLICE_HAS_LANDED, now);
}

void loom_slices_on_event(loom_hybrid *self, loom_wheel_event event) {
    loom_stream *stream = event.target;
    if (stream->generation != event.argument)
        return;
    if (G_UNLIKELY(stream->is_skipping)) {
        if (!stream->held_events)
            stream->held_events = g_array_new(FALSE, FALSE, sizeof event);
        g_array_append_val(stream->held_events, event);
    } else if (event.kind == LOOM_SLICE_IS_RELEASED) {
        loom_stream_release(self, stream, event.time);
    } else if (event.kind == LOOM_SLICE_IS_CLEARED) {
        stream->cleared++;
        post_slices(self, stream, event.time);
    } else if (stream->sink) {
        loom_arrivals_add(&stream->sink->landed, event.time, stream->sink->delay);
        wake_followers(self, stream->sink, event.time);
    }
}

void loom_slices_shift(loom_hybrid *self, loom_stream *stream, uint64_t slices, loom_time now) {
    loom_time began = stream->flow->sender->skip_began;
    stream->posted += slices;
    stream->cleared += slices;
    stream->sending_end += slices * stream->size;
    stream->landing_end += slices * stream->size;
    stream->next_free += now - began;
    stream->began += now - began;
    for (guint i = 0; stream->held_events && i < stream->held_events->len; i++) {
        const loom_wheel_event *held = &g_array_index(stream->held_events, loom_wheel_event, i);
        schedule(self, stream, held->kind, now + MAX(held->time - began, 0));
    }
    if (stream->held_events)
        g_array_set_size(stream->held_events, 0);
    if (stream->sink) {
        stream->sink->landed.count += slices;
        stream->sink->is_skipping = false;
        wake_followers(self, stream->sink, now);
    }
    post_slices(self, stream, now);
}

/* From a slice's posting until it has landed. */
static double time_to_land(const loom_hybrid_flow *flow, const loom_slicing *rules,
                           double sending) {
    return (double)(rules->delay + flow->out) + sending;
}

/* A slot is free again once its slice has been released, has landed and has been cleared. */
double loom_slices_period(const loom_hybrid_flow *flow, const loom_slicing *rules, double sending) {
    return fmax((time_to_land(flow, rules, sending) + (double)flow->back) / rules->window,
                (double)rules->busy_time);
}

double loom_slices_ring_period(const loom_hybrid_flow *flow, const loom_slicing *rules,
                               double sending) {
    return rules->lag && rules->sources[0]
               ? (time_to_land(flow, rules, sending) + (double)rules->sources[0]->delay) /
                     rules->lag
               : 0;
}
