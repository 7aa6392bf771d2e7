/* Runs what goes straight from rank to rank: to all peers at once, or with PAT to one in each
 * round. */
#include "workloads/collectives/nccl/pairs.h"

#include <math.h>

/* One rank's part. */
typedef struct {
    loom_activity *activity;
    loom_channels *channels;
    loom_time ideal;       /* what it takes alone in the fabric */
    loom_time start_delay; /* of the lanes that are added next, from when the activity began */
    uint32_t rounds_left;  /* of PAT, that have not begun */
} point_to_point;

void loom_pairs_abandon(loom_activity *activity) {
    point_to_point *self = activity->work;
    loom_channels_free(self->channels);
    g_free(self);
}

void loom_pairs_explain(const loom_activity *activity, GString *text) {
    loom_channels_explain(((const point_to_point *)activity->work)->channels, text);
}

static void finish(void *owner) {
    const point_to_point *self = owner;
    loom_activity *activity = self->activity;
    loom_time ideal = self->ideal,
              paused = loom_channels_paused(self->channels, activity->rank->job->graph->nics);
    loom_pairs_abandon(activity);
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
                               .start_delay = self->start_delay,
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

void loom_pairs_start(loom_activity *activity, const loom_nccl_mode *mode) {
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
    *self = (point_to_point){.activity = activity, .start_delay = plan.launch};
    self->channels = loom_channels_new(
        activity, mode, &activity->path, &plan,
        (uint32_t)(steps * plan.channels * (loom_task_is_collective(task) ? 2 : 1)), finish, self);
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

/* An all-gather starts with the farthest peer and one part, and ends with the nearest and half of
 * them all. A reduce-scatter does the reverse. Each round passes on what the earlier ones brought.
 */
static void next_round(void *owner) {
    point_to_point *self = owner;
    if (self->rounds_left == 0) {
        finish(self);
        return;
    }
    const loom_activity *activity = self->activity;
    const loom_nccl_plan *plan = &self->channels->plan;
    const loom_rank_group *group = loom_activity_group(activity);
    const uint32_t *members = (const uint32_t *)group->ranks->data;
    uint32_t ranks = group->ranks->len, round = plan->network_hops - self->rounds_left--;
    uint32_t own = (uint32_t)loom_rank_group_place(group, activity->rank->number);
    bool gathers = activity->task->op == LOOM_OP_ALL_GATHER;
    uint32_t dimension = gathers ? self->rounds_left : round;
    uint32_t ahead = gathers ? ranks - (1U << dimension) : 1U << dimension;
    uint32_t parts = loom_pat_parts(ranks, dimension);
    uint64_t bytes = loom_divide_up(activity->task->bytes, ranks) * parts;
    self->start_delay = MAX(loom_rank_now(activity->rank) - self->channels->began, plan->launch) +
                        parts * LOOM_PAT_PART_TIME;
    load unused = {0};
    add_pair(self, plan, members[(own + ranks - ahead) % ranks], false, bytes, &unused);
    add_pair(self, plan, members[(own + ahead) % ranks], true, bytes, &unused);
}

void loom_pairs_start_pat(loom_activity *activity, const loom_nccl_mode *mode,
                          const loom_nccl_plan *plan) {
    point_to_point *self = activity->work = g_new(point_to_point, 1);
    *self = (point_to_point){
        .activity = activity, .ideal = plan->ideal, .rounds_left = plan->network_hops};
    self->channels = loom_channels_new(activity, mode, &activity->path, plan,
                                       2 * plan->channels * plan->network_hops, next_round, self);
    next_round(self);
}
