/* The pace of a long send. Its slices are small, and nothing waits for any but the last, so they
 * are not followed one by one. Two things limit it. Its *slots* allow a window of slices in a round
 * trip. Its *channel* prepares slices at a fixed rate, and goes on filling the free slots while the
 * flow is held up, so that the flow can catch up by so much. */
#include "models/hybrid/hybrid.h"

double loom_send_most_share(const loom_hybrid *self, loom_stream *stream, uint64_t packets,
                            loom_time now) {
    const loom_hybrid_flow *flow = stream->flow;
    const loom_slicing *pace = stream->pace;
    double count = (double)pace->count, size = (double)stream->packets / count,
           busy = (double)pace->busy_time;
    double on_link = size * loom_flow_load(flow) * flow->sender->link->byte_time;
    double sending = on_link / loom_flow_allowed_share(flow);
    double trip = (double)(pace->delay + flow->out + loom_links_wait(flow->path, flow->hops) +
                           loom_flow_clearance_time(self, flow));
    /* The last slice takes only its own time, and no whole period. */
    double period = fmax((trip + sending) / pace->window, sending);
    double by_slots = on_link * count / (period * (count - 1) + sending);

    uint64_t position = loom_stream_position(stream, stream->sent, now);
    double most_credit = position ? fmax(pace->window * busy - trip, busy) : busy;
    loom_time prepared =
        (loom_time)((double)(int64_t)(position - stream->paced_position) / size * busy);
    stream->next_free =
        MAX(stream->next_free + prepared, now - (loom_time)fmax(most_credit - on_link, 0));
    stream->paced_position = position;
    double slices = (double)MAX(MIN(packets, stream->packets - position), 1) / size;
    double until_prepared = (double)(stream->next_free - now) + slices * busy;
    return fmin(by_slots, slices * on_link / fmax(until_prepared, slices * on_link));
}
