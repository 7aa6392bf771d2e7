/* The followed mode is for a network that follows slices. A lane's bytes go as one stream for each
 * queue pair, with the rules that its slices obey (sim/stream.h). Each host starts and ends by
 * itself, as in the sliced mode.
 *
 * The hosts of a ring or a tree share one record, in which each leaves what it knows of the
 * critical path, as no slice carries that from host to host. */
#include "workloads/collectives/nccl/mode.h"

#include <math.h>

/* A collective is taken to meet a fault that comes within this many of its ideal times. */
enum { IDEALS_BEFORE_FAULT = 4 };

/* How soon a lost packet is missed depends on the slices that come after it, and a transport knows
 * only of slices that are messages. */
bool loom_may_meet_losses(const loom_host *host, double ideal) {
    loom_calm calm = host->network.calm(host);
    return calm.has_losses || (double)(calm.until - host->node.now) < IDEALS_BEFORE_FAULT * ideal;
}

/* What the network reads and writes for one lane. */
typedef struct loom_lane_streams {
    loom_feed feeds[2];       /* by source */
    loom_slicing slicings[2]; /* by sink */
} lane_streams;

static const loom_host *host_of(const loom_lane *lane) {
    return loom_lane_rank(lane)->client.host;
}

static bool is_of_pair(const loom_lane *lane) {
    return loom_op_goes_in_pairs(lane->channels->activity->task->op) ||
           lane->channels->plan.algorithm == LOOM_PAT;
}

/* Each end of a pair decides this for itself, as the other can deal with either. */
static bool is_sliced_pair(const loom_lane *lane) {
    const loom_host *host = host_of(lane);
    return is_of_pair(lane) &&
           loom_may_meet_losses(host,
                                (double)lane->channels->activity->task->bytes * host->byte_time);
}

static loom_relay *relay_of(const loom_lane *lane) {
    const loom_host_collective *collective = lane->channels->owner;
    return is_of_pair(lane) ? NULL : &collective->shared->relays[lane->plan.id / LOOM_MOST_LANES];
}

/* The queue pairs of a pair's connection take slices in turn, so each is given its share of every
 * one. A ring or a tree has only one here. */
static loom_slicing slicing_of(const loom_lane *lane, lane_streams *own) {
    const loom_lane_plan *plan = &lane->plan;
    const loom_nccl_plan *how = &lane->channels->plan;
    loom_op op = lane->channels->activity->task->op;
    double busy_time = (double)plan->bytes / (double)plan->steps * how->channel_byte_time;
    return (loom_slicing){.count = plan->steps,
                          .window = how->window,
                          .lag = (uint32_t)plan->lag,
                          .stride = (uint32_t)plan->stride,
                          .stride_delay = how->nvlink_hop,
                          .busy_time = (loom_time)fmin(busy_time, LOOM_HORIZON),
                          .delay = how->network_hop,
                          .sources = {plan->source_count > 0 ? &own->feeds[0] : NULL,
                                      plan->source_count > 1 ? &own->feeds[1] : NULL},
                          .is_send = op == LOOM_OP_SEND || op == LOOM_OP_SEND_RECV,
                          .relay = relay_of(lane)};
}

/* One clearance lets its streams go, and the network has them wait for their sources. */
static void open_lane(loom_lane *lane) {
    loom_lane_plan *plan = &lane->plan;
    uint32_t qps = host_of(lane)->qps;
    lane->window = lane->channels->plan.window;
    /* A few slices reach only some of the queue pairs, so each stays a message. */
    bool is_short = is_of_pair(lane) && plan->steps <= (qps > 1 ? lane->window : 1);
    if (plan->sink_count == 0 || is_short || is_sliced_pair(lane))
        return;
    lane->streams = g_new0(lane_streams, qps);
    for (lane_streams *own = lane->streams; own < lane->streams + qps; own++) {
        own->feeds[0].delay = own->feeds[1].delay = plan->forward_delay;
        own->slicings[0] = own->slicings[1] = slicing_of(lane, own);
    }
    if (!is_of_pair(lane))
        relay_of(lane)->unposted += plan->sink_count;
    plan->lag = plan->steps = lane->window = qps;
    plan->stride = 0;
}

static void close_lane(loom_lane *lane) {
    for (uint32_t i = 0; lane->streams && i < lane->plan.source_count; i++)
        loom_arrivals_clear(&lane->streams->feeds[i].landed);
    g_free(lane->streams);
}

/* An all-to-all has too many first clearances to spend a message on each. */
static void clear_to_send(loom_lane *lane, loom_peer source) {
    bool is_written = is_of_pair(lane) && lane->arrivals[0]->count == 0 && !is_sliced_pair(lane);
    (is_written ? loom_lane_write_clearance : loom_lane_post_clearance)(lane, source);
}

/* The sink has cleared it, so the sink's lane exists. */
static loom_stream_limits limits(const loom_lane *lane, uint32_t sink) {
    if (!lane->streams)
        return (loom_stream_limits){0};
    loom_slicing *own = &lane->streams[lane->sent].slicings[sink];
    own->way_back = lane->clearances[sink]->route;
    if (own->relay) {
        const loom_lane_counter *arrivals = loom_lane_arrivals_at(lane, lane->plan.sinks[sink]);
        const loom_lane *far = arrivals->owner;
        if (far->streams)
            own->sink = &far->streams->feeds[arrivals == far->arrivals[1]];
        own->relay->unposted--;
    }
    return (loom_stream_limits){.slicing = own};
}

static void joined(loom_host_collective *self, const loom_activity *last) {
    loom_host_collective_launch(self, &last->path.first.breakdown);
    loom_path_merge(&self->shared->path, self->path.snapshot);
    for (uint32_t channel = 0; channel < self->plan.channels; channel++)
        self->shared->relays[channel].unposted--;
}

static void finish(loom_host_collective *self, loom_time now) {
    loom_node *node = &self->leader->client.host->node;
    loom_node_enter(node, now);
    loom_path_merge(&self->path, self->shared->path.snapshot);
    self->is_waiting = false;
    loom_host_collective_finish_after(
        self,
        MAX(self->channels->lanes_ended + loom_host_collective_spreading_time(self) - now, 0));
    loom_node_leave(node);
}

/* If streams ran free, this host may be done before a slow one would have let it be. It then waits
 * for them all. */
static void drained(loom_host_collective *self) {
    loom_shared_collective *shared = self->shared;
    loom_time now = loom_client_now(&self->leader->client);
    loom_path_merge(&shared->path, self->path.snapshot);
    for (uint32_t channel = 0; channel < self->plan.channels; channel++)
        self->is_waiting |= shared->relays[channel].ran_free;
    if (!self->is_waiting)
        finish(self, now);
    if (++shared->drained < self->hosts->count)
        return;
    for (uint32_t i = 0; i < self->hosts->count; i++)
        if (shared->hosts[i] && shared->hosts[i]->is_waiting)
            finish(shared->hosts[i], now);
}

const loom_nccl_mode loom_followed_mode = {
    .open_lane = open_lane,
    .close_lane = close_lane,
    .clear_to_send = clear_to_send,
    .limits = limits,
    .joined = joined,
    .drained = drained,
};
