/* This is NCCL as a rank sees it. It hands rings and trees to a host collective, and itself runs
 * what goes from rank to rank. */
#include "workloads/collectives/nccl/mode.h"

#include <math.h>

/* One rank's part in an all-to-all, gather, scatter, send or receive. */
typedef struct {
    loom_activity *activity;
    loom_channels *channels;
    loom_time ideal; /* what it takes alone in the fabric */
} point_to_point;

static void abandon(loom_activity *activity) {
    point_to_point *self = activity->work;
    loom_channels_free(self->channels);
    g_free(self);
}

static void on_done(void *owner) {
    const point_to_point *self = owner;
    loom_activity *activity = self->activity;
    loom_time ideal = self->ideal,
              paused = loom_channels_paused(self->channels, activity->rank->job->graph->nics);
    abandon(activity);
    loom_rank_finish(activity, &activity->path, ideal, paused);
}

typedef struct {
    double over_network; /* bytes */
    double over_nvlink;  /* bytes */
    double relayed;      /* bytes that cross NVLink to reach another NIC */
    double largest;      /* bytes for any one peer on another host */
} load;

/* With PXN it leaves by the NIC of this host that is on the receiver's rail. */
static void add_pair(const point_to_point *self, const loom_nccl_plan *plan, uint32_t peer,
                     bool sends, uint64_t bytes, load *all) {
    const loom_rank *rank = self->activity->rank;
    const loom_job *job = rank->job;
    loom_endpoint own = loom_job_endpoint(job, rank->number), other = loom_job_endpoint(job, peer);
    bool is_local = job->settings.nvlink && own.server == other.server,
         relays = job->settings.nvlink && job->plan.program->collectives.pxn;
    loom_peer far = {peer, relays && !sends ? own.nic : other.nic};
    if (sends == (self->activity->task->op != LOOM_OP_RECV)) {
        *(is_local ? &all->over_nvlink : &all->over_network) += (double)bytes;
        all->largest = fmax(all->largest, is_local ? 0 : (double)bytes);
    }
    if (relays && sends && !is_local && own.nic != other.nic) {
        own.nic = other.nic;
        all->relayed += (double)bytes;
    }
    for (uint32_t channel = 0, count = is_local ? 1 : plan->channels; channel < count; channel++) {
        loom_lane_plan lane = {.id = channel,
                               .to_id = channel,
                               .sink_count = sends,
                               .source_count = !sends,
                               .sinks = {far},
                               .sources = {far},
                               .from = own,
                               .bytes = loom_part(bytes, count, channel),
                               .start_delay = plan->launch,
                               .steps = 1};
        if (!is_local)
            lane.steps = MAX(loom_divide_up(lane.bytes, plan->slice), 1);
        loom_channels_add(self->channels, &lane);
    }
}

static loom_time ideal_time(const loom_rank *rank, const loom_nccl_plan *plan, const load *all) {
    const loom_machine *machine = &rank->job->graph->machine;
    const loom_host *host = rank->client.host;
    double sharers = fmax((double)rank->job->plan.ranks_per_host / (double)machine->nics, 1);
    double nvlink = (all->over_nvlink + all->relayed) * LOOM_BYTE_AT_1BPS /
                    ((double)machine->nvlink_rate * machine->type->nvlink_efficiency);
    double network = fmax(all->over_network * host->byte_time * sharers,
                          all->largest / plan->channels * plan->channel_byte_time);
    double rounds = floor(all->largest / plan->channels / (double)(plan->slice * plan->window));
    network =
        fmax(network, rounds * (double)(loom_nccl_round_delay(plan, host, (double)plan->slice) +
                                        2 * host->flight));
    loom_time hop = all->over_network > 0 ? plan->network_hop + 3 * host->flight : plan->nvlink_hop;
    return plan->launch + hop +
           (loom_time)fmin(plan->wire_factor * fmax(nvlink, network), LOOM_HORIZON);
}

static void start_pairs(loom_activity *activity, const loom_nccl_mode *mode) {
    const loom_rank *rank = activity->rank;
    const loom_task *task = activity->task;
    const loom_rank_group *group = loom_activity_group(activity);
    const uint32_t *members = (const uint32_t *)group->ranks->data;
    const loom_schedule_input shape = {.op = task->op,
                                       .ranks = group->ranks->len,
                                       .self = (uint32_t)loom_rank_group_place(group, rank->number),
                                       .peer = task->peer,
                                       .bytes = task->bytes,
                                       .skew = task->skew,
                                       .traffic = task->traffic,
                                       .channels = 1};
    uint64_t steps = loom_direct.shape(&shape).steps;
    loom_nccl_plan plan = loom_nccl_plan_pair(
        activity, task->traffic ? task->traffic->largest : loom_direct.step(&shape, 0, 0).bytes);
    point_to_point *self = activity->work = g_new(point_to_point, 1);
    self->activity = activity;
    self->channels = loom_channels_new(
        activity, mode, &activity->path, &plan,
        (uint32_t)(steps * plan.channels * (loom_task_is_collective(task) ? 2 : 1)), on_done, self);
    load all = {0};
    for (uint64_t i = 0; i < steps; i++) {
        loom_step step = loom_step_in_traffic(&shape, loom_direct.step(&shape, 0, i));
        if (step.receives)
            add_pair(self, &plan, members[step.from[0]], false, step.bytes, &all);
        if (step.sends)
            add_pair(self, &plan, members[step.to[0]], true, step.bytes, &all);
    }
    if (all.relayed > 0)
        loom_channels_add_local(self->channels, rank->number, (uint64_t)all.relayed, plan.launch);
    activity->nvlink_bytes = (uint64_t)(all.over_nvlink + all.relayed);
    self->ideal = ideal_time(rank, &plan, &all);
}

/* A ring or a tree within one host has nothing to stream. The network can follow slices only if all
 * of a lane's go by one port, and none between two ranks of a host. */
static const loom_nccl_mode *mode_for(const loom_activity *activity) {
    const loom_job *job = activity->rank->job;
    if (!job->network.takes_streams || (!loom_op_goes_in_pairs(activity->task->op) &&
                                        loom_activity_group(activity)->hosts->count == 1))
        return &loom_sliced_mode;
    if (!job->network.follows_slices)
        return &loom_streamed_mode;
    bool may_follow = job->graph->machine.nic_ports == 1 &&
                      (job->settings.nvlink || job->graph->machine.gpus == 1);
    return may_follow ? &loom_followed_mode : &loom_sliced_mode;
}

static bool start(loom_activity *activity) {
    (loom_op_goes_in_pairs(activity->task->op) ? start_pairs : loom_host_collective_join)(
        activity, mode_for(activity));
    return false;
}

static void acknowledged(const loom_message *message) {
    loom_listener *listener = message->cookie;
    listener->acknowledged(listener, message);
}

static void explain(const loom_activity *activity, GString *text) {
    if (loom_op_goes_in_pairs(activity->task->op))
        loom_channels_explain(((const point_to_point *)activity->work)->channels, text);
    else
        loom_host_collective_explain(activity, text);
}

const loom_library_ops loom_nccl_library = {start,   acknowledged, loom_channels_received,
                                            explain, abandon,      loom_host_collectives_clear};
