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

/* A ring's lanes have slices of one size. Other lanes differ, and each divides its bytes evenly.
 * The queue pairs of a connection take slices in turn, so each is given its share of every one. */
static void describe_slices(const loom_lane *lane, const loom_host *host) {
    const loom_nccl_plan *how = &lane->channels->plan;
    uint64_t bytes = lane->plan.lag ? lane->plan.bytes / lane->slices : how->slice;
    lane->channels->slicing =
        (loom_slicing){.bytes = (uint64_t)MAX((double)bytes * how->wire_factor / host->qps, 1),
                       .window = how->window,
                       .lag = (uint32_t)lane->plan.lag,
                       .delay = how->network_hop,
                       .forward_delay = lane->plan.forward_delay};
}

/* One clearance lets everything go. */
static void open_lane(loom_lane *lane) {
    const loom_host *host = loom_lane_rank(lane)->client.host;
    assert(host->network.takes_streams);
    if (!loom_lane_is_local(lane, lane->plan.sinks[0])) {
        lane->slices = lane->plan.steps;
        lane->plan.steps = host->qps;
        describe_slices(lane, host);
    }
    lane->window = (uint32_t)lane->plan.steps;
}

/* A clearance takes its flight, but is no message: it is written into the source's counter. */
static void clear_to_send(loom_lane *lane, loom_peer source) {
    const loom_rank *rank = loom_lane_rank(lane);
    loom_rank *sender = (loom_rank *)rank->job->state.clients[source.rank];
    loom_time now = loom_client_now(&rank->client);
    loom_lane_counter *clearances = loom_lane_clearances_at(lane, sender);
    clearances->count = 1;
    clearances->latest = now + (loom_lane_is_local(lane, source) ? 0 : rank->client.host->flight);
    if (!clearances->owner)
        return;
    loom_node_enter(&sender->client.host->node, now);
    loom_path_merge(clearances->owner->channels->path, lane->channels->path->snapshot);
    loom_lane_send_ready(clearances->owner);
    loom_node_leave(&sender->client.host->node);
}

/* A lane's streams leave together. The channel's speed is among their limits instead. */
static loom_time busy_time(const loom_lane *lane G_GNUC_UNUSED, uint64_t bytes G_GNUC_UNUSED) {
    return 0;
}

/* Slices would wait a round trip for each window of slots. In a ring they would also wait half of
 * one for each lap that they are passed on. Whichever is longer counts. */
static loom_stream_limits limits(const loom_lane *lane) {
    const loom_nccl_plan *how = &lane->channels->plan;
    const loom_host *host = loom_lane_rank(lane)->client.host;
    loom_stream_limits own = {0};
    if (how->channel_byte_time > 0)
        own.most_rate =
            (int64_t)(LOOM_BYTE_AT_1BPS * how->wire_factor / how->channel_byte_time / host->qps);
    if (!lane->slices)
        return own;
    own.slicing = &lane->channels->slicing;
    own.id = (uint32_t)(loom_lane_rank(lane)->number * host->qps + lane->sent);
    own.follows = (uint32_t)(lane->plan.sources[0].rank * host->qps + lane->sent);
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
    if (++loom_host_collective_sibling(self, 0)->barrier.ready < self->hosts->count)
        return;
    for (uint32_t i = 0; i < self->hosts->count; i++) {
        loom_host_collective *own = loom_host_collective_sibling(self, i);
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

/* A ring's hops overlap with its transfer, so they only set the least that it takes, unless the
 * network has followed them. In a chain or a tree they come on top, but for the one hop that the
 * streams have made. */
static void finish_all(loom_host_collective *first, loom_time now) {
    uint32_t count = first->hosts->count, senders = 0;
    loom_time flight = 0;
    for (uint32_t i = 0; i < count; i++) {
        const loom_host_collective *own = loom_host_collective_sibling(first, i);
        flight += loom_channels_flight(own->channels);
        senders += loom_channels_flight(own->channels) > 0;
        loom_path_merge(&first->path, own->path.snapshot);
    }
    flight /= MAX(senders, 1);
    loom_time chain = loom_nccl_chain_time(&first->plan, first->hosts, host_of(first), flight);
    loom_time first_hop = first->plan.launch + first->plan.network_hop + 2 * flight +
                          loom_nccl_slice_time(&first->plan, first->hosts, host_of(first));
    loom_time end = first->barrier.lanes_ended + chain - first_hop;
    if (loom_host_collective_is_ring(first))
        end = host_of(first)->network.follows_slices ? now
                                                     : first->path.snapshot->since + chain + flight;
    for (uint32_t i = 0; i < count; i++) {
        loom_host_collective *own = loom_host_collective_sibling(first, i);
        loom_node_enter(&host_of(own)->node, now);
        loom_path_merge(&own->path, first->path.snapshot);
        loom_host_collective_finish_after(own, MAX(end - now, 0));
        loom_node_leave(&host_of(own)->node);
    }
}

static void drained(loom_host_collective *self) {
    loom_host_collective *first = loom_host_collective_sibling(self, 0);
    first->barrier.lanes_ended = MAX(first->barrier.lanes_ended, self->channels->lanes_ended);
    if (++first->barrier.drained == self->hosts->count)
        finish_all(first, host_of(self)->node.now);
}

const loom_nccl_mode loom_streamed_mode = {
    .open_lane = open_lane,
    .clear_to_send = clear_to_send,
    .busy_time = busy_time,
    .limits = limits,
    .joined = joined,
    .adapt_lane = adapt_lane,
    .drained = drained,
};
