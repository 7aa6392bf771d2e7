/* The steady rates of a skip. A NIC's flows share its link fairly, each within its own limits. The
 * streams of one flow share what it gets by the sizes of their windows, as their slices queue
 * together. Amounts here are fractions of the link's time. */
#include "models/hybrid/hybrid.h"

/* Slices come in bursts, so a ring begins to wait before its mean pace says so. */
#define RING_MARGIN 1.5

typedef struct {
    double weight;
    double amount; /* the most that it can use, and then what it gets */
} claim;

/* Those that cannot use their share keep what they can, and the others share the rest. */
static void divide(claim *claims, uint32_t count, double whole) {
    double level = 0; /* for each unit of weight */
    for (double before = -1; level > before;) {
        double left = whole, weights = 0;
        for (const claim *own = claims; own < claims + count; own++)
            if (own->amount <= level * own->weight)
                left -= own->amount;
            else
                weights += own->weight;
        before = level;
        level = weights > 0 ? fmax(left / weights, level) : level;
    }
    for (claim *own = claims; own < claims + count; own++)
        own->amount = fmin(own->amount, level * own->weight);
}

/* How long one stride has the link. */
static double stride_time(const loom_stream *stream) {
    const loom_hybrid_flow *flow = stream->flow;
    uint64_t packets = loom_stream_stride(stream);
    return flow->sender->link->byte_time * ((double)loom_stream_wire_bytes(stream, packets) +
                                            (double)packets * (loom_flow_load(flow) - flow->frame));
}

/* From a slice's first packet leaving until its last does, if the flow has the link to itself. */
static double sending_time(const loom_stream *stream) {
    return stride_time(stream) / loom_flow_allowed_share(stream->flow) *
           (1 - 1 / (double)stream->size);
}

static uint32_t list_claims(const loom_hybrid *self, const loom_hybrid_flow *flow, claim *claims) {
    uint32_t count = 0;
    loom_stream *stream;
    TAILQ_FOREACH (stream, &flow->streams, listing) {
        const loom_slicing *rules = stream->rules;
        if (stream->skip_room && rules)
            claims[count++] = (claim){(double)(stream->size * rules->window),
                                      stride_time(stream) /
                                          loom_slices_period(flow, rules, sending_time(stream))};
        else if (stream->skip_room)
            claims[count++] =
                (claim){1, stream->pace ? loom_send_most_share(self, stream, stream->skip_room,
                                                               self->node.now)
                                        : 1};
    }
    return count;
}

/* A ring that waits for its own slices goes at the pace of all its hops, which no one NIC knows. A
 * slice may take its whole period to leave, as other channels' packets come between its own. */
static bool may_wait_for_ring(const loom_stream *stream) {
    double period = 1 / stream->skip_rate;
    return stream->rules &&
           RING_MARGIN * loom_slices_ring_period(stream->flow, stream->rules, period) > period;
}

/* Returns how long they can go on. */
static double set_rates(const loom_hybrid *self, const loom_hybrid_flow *flow,
                        const claim *claims) {
    double length = LOOM_HORIZON;
    loom_stream *stream;
    TAILQ_FOREACH (stream, &flow->streams, listing) {
        if (!stream->skip_room)
            continue;
        stream->skip_rate = claims++->amount / stride_time(stream);
        if (G_UNLIKELY(self->has_stalls))
            stream->skip_rate *= loom_flow_unstalled_share(flow);
        if (may_wait_for_ring(stream))
            return 0;
        length = fmin(length, ((double)stream->skip_room - stream->skip_carry) / stream->skip_rate);
    }
    return length;
}

double loom_nic_share_link(loom_hybrid *self, const loom_hybrid_nic *nic) {
    uint32_t most = 0, count = 0;
    const loom_hybrid_flow *flow;
    const loom_stream *stream;
    TAILQ_FOREACH (flow, &nic->flows, listing)
        TAILQ_FOREACH (stream, &flow->streams, listing)
            most += stream->skip_room > 0;
    if (most == 0)
        return 0;
    claim *of_flows =
        loom_worker_scratch(self->node.worker, (nic->flow_count + most) * sizeof(claim));
    claim *of_streams = of_flows + nic->flow_count;
    TAILQ_FOREACH (flow, &nic->flows, listing) {
        double wanted = 0;
        for (uint32_t i = list_claims(self, flow, of_streams); i-- > 0;)
            wanted += of_streams[i].amount;
        of_flows[count++] = (claim){1, fmin(wanted, loom_flow_allowed_share(flow))};
    }
    divide(of_flows, count, 1);
    double length = LOOM_HORIZON;
    TAILQ_FOREACH (flow, &nic->flows, listing) {
        divide(of_streams, list_claims(self, flow, of_streams), of_flows++->amount);
        length = fmin(length, set_rates(self, flow, of_streams));
    }
    return length;
}
