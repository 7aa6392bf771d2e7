/* A stream is sent slice by slice, as sim/stream.h describes, but without a message for each.
 *
 * A slice is *posted* once its receiver has *cleared* it, and the slices that it passes on have
 * come. It is *released* to its flow a little later. Its landing clears another, and feeds the
 * streams that follow.
 *
 * None of that needs an event. A landing is known before it happens, so each slice joins its flow's
 * queue early, with the time from which it may leave.
 *
 * During a skip the slices stand still. They go on afterwards as they were, only further on. */
#include "models/hybrid/hybrid.h"

/* When its sources let the next slice be posted, or LOOM_NEVER. */
static loom_time fed_time(const loom_stream *stream) {
    const loom_slicing *rules = stream->rules;
    if (stream->posted < rules->lag)
        return stream->began +
               (loom_time)(stream->posted / MAX(rules->stride, 1)) * rules->stride_delay;
    uint32_t needed = stream->posted - rules->lag;
    loom_time time = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(rules->sources); i++) {
        const loom_feed *feed = rules->sources[i];
        if (feed && feed->landed.count <= needed && !feed->is_free &&
            !(feed->is_skipping && stream->posted + 1 < rules->count))
            return LOOM_NEVER;
        time = feed ? MAX(time, loom_arrival_time(&feed->landed, needed) + feed->delay) : time;
    }
    return time;
}

static void post_slices(loom_hybrid *self, loom_stream *stream, loom_time now) {
    const loom_slicing *rules = stream->rules;
    while (!stream->is_skipping && loom_stream_is_cleared(stream) &&
           stream->posted < rules->count) {
        loom_time ready = fed_time(stream);
        if (ready == LOOM_NEVER)
            return;
        ready = MAX(ready, loom_arrival_time(&stream->clearances, stream->posted - stream->window));
        ready = MAX(MAX(ready, now), stream->next_free);
        stream->next_free = ready + rules->busy_time;
        stream->posted++;
        loom_stream_release(self, stream, ready + rules->delay);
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
    stream->window = rules->window & INT32_MAX;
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
    loom_arrivals_clear(&stream->clearances);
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

void loom_slices_land(loom_hybrid *self, loom_stream *stream, loom_time time) {
    loom_time now = self->node.now;
    loom_feed *sink = stream->sink;
    if (stream->landing_end + stream->window * stream->size <= stream->packets) {
        bool was_cleared = loom_stream_is_cleared(stream);
        loom_arrivals_add(&stream->clearances, time + loom_flow_clearance_time(self, stream->flow),
                          now);
        if (!was_cleared)
            post_slices(self, stream, now);
    }
    if (sink) {
        loom_arrivals_add(&sink->landed, time, now - sink->delay);
        wake_followers(self, sink, now);
    }
}

void loom_slices_shift(loom_hybrid *self, loom_stream *stream, uint32_t slices, loom_time now) {
    loom_time length = now - stream->flow->sender->skip_began;
    stream->posted += slices;
    stream->sending_end += slices * stream->size;
    stream->landing_end += slices * stream->size;
    stream->next_free += length;
    stream->began += length;
    loom_arrivals_shift(&stream->clearances, slices, length);
    if (stream->sink) {
        loom_arrivals_shift(&stream->sink->landed, slices, length);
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
