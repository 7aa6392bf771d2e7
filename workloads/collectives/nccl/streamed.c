/* The streamed mode is for a network that takes streams. A lane's bytes go as one stream for
 * each queue pair, which carries the limits that its slices would have met.
 *
 * No slice is passed on from host to host, so nothing would keep the hosts of a ring or a tree in
 * step. They therefore start together, when the last rank has joined. They also end together: when
 * the last stream has, and no sooner than all the algorithm's hops in a row allow. For this one
 * host acts on another directly, which such a network permits. */
#include "workloads/collectives/nccl/mode.h"

#include <assert.h>

static loom_host *host_of(const loom_host_collective *self) {
    return self->leader->client.host;
}

/* One clearance lets everything go. */
static void open_lane(loom_lane *lane) {
    const loom_host *host = loom_lane_rank(lane)->client.host;
    assert(host->network.takes_streams);
    if (!loom_lane_is_local(lane, lane->plan.sinks[0])) {
        lane->slices = lane->plan.steps;
        lane->plan.steps = host->qps;
    }
    lane->window = (uint32_t)lane->plan.steps;
}

/* Slices would wait a round trip for each window of slots. In a ring they would also wait half of
 * one for each lap that they are passed on. Whichever is longer counts. */
static loom_stream_limits limits(const loom_lane *lane, uint32_t sink G_GNUC_UNUSED) {
    const loom_nccl_plan *how = &lane->channels->plan;
    const loom_host *host = loom_lane_rank(lane)->client.host;
    loom_stream_limits own = {0};
    if (how->channel_byte_time > 0)
        own.most_rate =
            (int64_t)(LOOM_BYTE_AT_1BPS * how->wire_factor / how->channel_byte_time / host->qps);
    if (!lane->slices)
        return own;
    double slice = (double)lane->plan.bytes / (double)lane->slices;
    uint64_t two_laps = 2 * lane->plan.lag;
    if (lane->plan.lanes_on_nic > 0 && two_laps <= how->window) {
        own.round_trips = (double)(loom_divide_up(lane->slices, lane->plan.lag) - 1) / 2;
        own.round_delay = 2 * loom_nccl_round_delay(how, host, slice * lane->plan.lanes_on_nic);
    } else {
        own.round_trips = (double)(loom_divide_up(lane->slices, how->window) - 1);
        own.round_delay = loom_nccl_round_delay(how, host, slice);
    }
    return own;
}

static void joined(loom_host_collective *self, const loom_activity *last) {
    if (++self->shared->ready < self->hosts->count)
        return;
    for (uint32_t i = 0; i < self->hosts->count; i++) {
        loom_host_collective *own = self->shared->hosts[i];
        loom_node_enter(&host_of(own)->node, last->path.first.since);
        loom_host_collective_launch(own, &last->path.first.breakdown);
        loom_node_leave(&host_of(own)->node);
    }
}

/* All hosts are ready, so a lane waits neither for a clearance nor for its sources. */
static void adapt_lane(const loom_host_collective *self, loom_lane_plan *lane) {
    lane->is_cleared = true;
    lane->source_count = 0;
    lane->stride = 0;
    lane->start_delay = self->plan.launch;
}

/* A ring's hops overlap with its transfer, so they only set the least that it takes. In a chain or
 * a tree they come on top, but for the one hop that the streams have made. */
static void finish_all(loom_host_collective *first, loom_time now) {
    uint32_t count = first->hosts->count, senders = 0;
    loom_time flight = 0;
    for (uint32_t i = 0; i < count; i++) {
        const loom_host_collective *own = first->shared->hosts[i];
        flight += loom_channels_flight(own->channels);
        senders += loom_channels_flight(own->channels) > 0;
        loom_path_merge(&first->path, own->path.snapshot);
    }
    flight /= MAX(senders, 1);
    loom_time chain = loom_nccl_chain_time(&first->plan, first->hosts, host_of(first), flight);
    loom_time first_hop = first->plan.launch + first->plan.network_hop + 2 * flight +
                          loom_nccl_slice_time(&first->plan, first->hosts, host_of(first));
    loom_time end = loom_host_collective_is_ring(first)
                        ? first->path.snapshot->since + chain + flight
                        : first->shared->lanes_ended + chain - first_hop;
    for (uint32_t i = 0; i < count; i++) {
        loom_host_collective *own = first->shared->hosts[i];
        loom_node_enter(&host_of(own)->node, now);
        loom_path_merge(&own->path, first->path.snapshot);
        loom_host_collective_finish_after(own, MAX(end - now, 0));
        loom_node_leave(&host_of(own)->node);
    }
}

static void drained(loom_host_collective *self) {
    loom_shared_collective *shared = self->shared;
    shared->lanes_ended = MAX(shared->lanes_ended, self->channels->lanes_ended);
    if (++shared->drained == self->hosts->count)
        finish_all(shared->hosts[0], host_of(self)->node.now);
}

const loom_nccl_mode loom_streamed_mode = {
    .open_lane = open_lane,
    .clear_to_send = loom_lane_write_clearance,
    .limits = limits,
    .joined = joined,
    .adapt_lane = adapt_lane,
    .drained = drained,
};
