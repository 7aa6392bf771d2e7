/* Gathers a host's ranks for a ring or a tree, and plans the lanes that join it to other hosts. */
#include "workloads/collectives/nccl/host_collective.h"

#include "workloads/collectives/nccl/mode.h"

#include <assert.h>

static loom_rank *leader_of(const loom_job *job, const loom_group_hosts *hosts,
                            uint32_t host_index) {
    return (loom_rank *)job->state.clients[hosts->members[hosts->at[host_index].first]];
}

static loom_host_collective *find_or_make(const loom_job *job, const loom_group_hosts *hosts,
                                          uint32_t host_index, uint64_t context) {
    loom_rank *leader = leader_of(job, hosts, host_index);
    loom_host_collective *self = leader->host_collectives;
    while (self && self->context != context)
        self = self->next;
    if (self)
        return self;
    self = g_malloc(sizeof *self + hosts->at[host_index].count * sizeof *self->members);
    *self = (loom_host_collective){.next = leader->host_collectives,
                                   .leader = leader,
                                   .context = context,
                                   .hosts = hosts,
                                   .host_index = host_index};
    return leader->host_collectives = self;
}

static loom_host *host_of(const loom_host_collective *self) {
    return self->leader->client.host;
}

static void clear_shared(void *shared) {
    loom_path_clear(&((loom_shared_collective *)shared)->path);
}

static void destroy(loom_host_collective *self) {
    if (self->shared) {
        self->shared->hosts[self->host_index] = NULL;
        g_rc_box_release_full(self->shared, clear_shared);
    }
    loom_path_clear(&self->path);
    g_clear_pointer(&self->channels, loom_channels_free);
    g_free(self);
}

void loom_host_collective_finish(loom_host_collective *self) {
    loom_host_collective **link = &self->leader->host_collectives;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    loom_time paused =
        loom_channels_paused(self->channels, self->hosts->at[self->host_index].nic_count);
    for (uint32_t i = 0; i < self->joined; i++)
        loom_rank_finish(self->members[i], &self->path, self->plan.ideal, paused);
    destroy(self);
}

bool loom_host_collective_is_ring(const loom_host_collective *self) {
    loom_op op = self->leading->task->op;
    return self->plan.algorithm == LOOM_RING && op != LOOM_OP_BROADCAST && op != LOOM_OP_REDUCE;
}

loom_time loom_host_collective_spreading_time(const loom_host_collective *self) {
    return loom_host_collective_is_ring(self)
               ? 0
               : (self->hosts->at[self->host_index].count - 1) * self->plan.nvlink_hop;
}

void loom_host_collective_finish_after(loom_host_collective *self, loom_time delay) {
    self->is_closing = true;
    loom_channels_add_local(self->channels, self->leader->number, 0, delay);
}

static void on_done(void *owner) {
    loom_host_collective *self = owner;
    if (self->is_closing)
        loom_host_collective_finish(self);
    else
        self->mode->drained(self);
}

/* Channels take NICs in turn, but only as many as every host has, so that each channel keeps to
 * one rail. */
static loom_peer peer_in(const loom_host_collective *self, uint32_t host_index, uint32_t channel) {
    const loom_host_ranks *own = &self->hosts->at[host_index];
    return (loom_peer){self->hosts->members[own->first],
                       own->nics[channel % self->hosts->least_nics]};
}

/* The GPU that is nearest to the NIC sends for all of the host's ranks. */
static loom_endpoint sender_for(const loom_host_collective *self, uint16_t nic) {
    const loom_job *job = self->leader->job;
    const loom_host_ranks *ranks = &self->hosts->at[self->host_index];
    loom_endpoint best = loom_job_endpoint(job, self->leader->number);
    for (uint32_t i = 1; i < ranks->count; i++) {
        loom_endpoint own = loom_job_endpoint(job, self->hosts->members[ranks->first + i]);
        if (loom_machine_distance(&job->graph->machine, own.gpu, nic) <
            loom_machine_distance(&job->graph->machine, best.gpu, nic))
            best = own;
    }
    best.nic = nic;
    return best;
}

static void add_lane(loom_host_collective *self, const loom_schedule *schedule, uint32_t channel,
                     uint32_t number) {
    const loom_nccl_plan *plan = &self->plan;
    const loom_schedule_input among_hosts = {
        .op = self->leading->task->op,
        .ranks = self->hosts->count,
        .self = self->host_index,
        .stride = loom_rank_group_stride(loom_activity_group(self->leading), channel),
        .bytes = 1};
    loom_step step = schedule->step(&among_hosts, number, 0);
    uint32_t members = self->hosts->at[self->host_index].count;
    loom_lane_plan lane = {.id = channel * LOOM_MOST_LANES + number,
                           .to_id = channel * LOOM_MOST_LANES + step.to_lane,
                           .sink_count = step.sends,
                           .source_count = step.receives,
                           .from = sender_for(self, peer_in(self, self->host_index, channel).nic),
                           .bytes = loom_part((uint64_t)plan->edge_bytes, plan->channels, channel),
                           .start_delay = plan->launch + loom_host_collective_spreading_time(self),
                           .forward_delay =
                               plan->algorithm == LOOM_RING ? (members - 1) * plan->nvlink_hop : 0};
    for (uint32_t i = 0; i < 2; i++) {
        lane.sinks[i] = peer_in(self, i < step.sends ? step.to[i] : 0, channel);
        lane.sources[i] = peer_in(self, i < step.receives ? step.from[i] : 0, channel);
    }
    lane.steps = MAX(loom_divide_up(lane.bytes, plan->slice), 1);
    /* Its slices wait as those of a ring of all ranks do, where that leaves a host. */
    if (loom_host_collective_is_ring(self)) {
        uint64_t lap = plan->moves * plan->slices_in_chunk;
        lane.steps = loom_divide_up(lane.steps, lap) * lap;
        lane.stride = plan->slices_in_chunk;
        lane.lag = members * lane.stride;
        lane.lanes_on_nic = (uint32_t)loom_divide_up(plan->channels, self->hosts->least_nics);
    }
    if (self->mode->adapt_lane)
        self->mode->adapt_lane(self, &lane);
    if (lane.sink_count + lane.source_count > 0)
        loom_channels_add(self->channels, &lane);
}

void loom_host_collective_launch(loom_host_collective *self, const loom_breakdown *breakdown) {
    const loom_nccl_plan *plan = &self->plan;
    assert(!self->channels && self->joined == self->hosts->at[self->host_index].count);
    const loom_schedule *schedule = plan->algorithm != LOOM_RING         ? &loom_double_tree
                                    : loom_host_collective_is_ring(self) ? &loom_ring
                                                                         : &loom_chain;
    uint32_t lanes = self->hosts->count > 1 ? plan->channels * schedule->lanes : 0;
    loom_path_begin(&self->path, breakdown, host_of(self)->node.now);
    self->channels =
        loom_channels_new(self->leading, self->mode, &self->path, plan, lanes, on_done, self);
    for (uint32_t i = 0; i < self->joined && self->joined > 1; i++) {
        self->members[i]->nvlink_bytes = plan->nvlink_bytes;
        loom_channels_add_local(self->channels, self->members[i]->rank->number, plan->nvlink_bytes,
                                plan->latency);
    }
    for (uint32_t i = 0; i < lanes; i++)
        add_lane(self, schedule, i / schedule->lanes, i % schedule->lanes);
    if (self->joined == 1) /* so that it ends even if it has no lane */
        loom_channels_add_local(self->channels, self->leader->number, 0, 0);
}

static loom_host_collective *collective_of(const loom_activity *activity) {
    const loom_rank_group *group = loom_activity_group(activity);
    uint32_t host_index =
        group->hosts->host_at_place[loom_rank_group_place(group, activity->rank->number)];
    return find_or_make(activity->rank->job, group->hosts, host_index,
                        loom_activity_tag(activity).context);
}

/* Where slices take several queue pairs in turn, a slow one holds up all that follow it. */
static bool needs_messages(const loom_host_collective *first,
                           const loom_shared_collective *shared) {
    bool has_several_qps = false;
    for (uint32_t i = 0; i < first->hosts->count; i++)
        has_several_qps |= host_of(shared->hosts[i])->qps > 1;
    return has_several_qps || loom_may_meet_losses(host_of(first), (double)first->plan.ideal);
}

/* The first host to be ready settles the mode for all. */
static void share(loom_host_collective *first, const loom_nccl_mode *mode) {
    uint32_t count = first->hosts->count;
    loom_shared_collective *shared =
        g_rc_box_alloc0(sizeof *shared + count * sizeof(loom_host_collective *));
    loom_path_begin(&shared->path, &(loom_breakdown){0}, -1);
    for (uint32_t channel = 0; channel < first->plan.channels; channel++)
        shared->relays[channel] = (loom_relay){.unposted = count, .checked_at = -LOOM_HORIZON};
    for (uint32_t i = 0; i < count; i++) {
        shared->hosts[i] = find_or_make(first->leader->job, first->hosts, i, first->context);
        shared->hosts[i]->shared = i == 0 ? shared : g_rc_box_acquire(shared);
    }
    shared->mode =
        mode == &loom_followed_mode && needs_messages(first, shared) ? &loom_sliced_mode : mode;
}

void loom_host_collective_join(loom_activity *activity, const loom_nccl_mode *mode) {
    loom_host_collective *self = collective_of(activity);
    self->members[self->joined++] = activity;
    if (activity->rank == self->leader)
        self->leading = activity;
    if (self->joined < self->hosts->at[self->host_index].count)
        return;
    self->plan = loom_nccl_choose(self->leading);
    if (mode != &loom_sliced_mode && !self->shared)
        share(self, mode);
    self->mode = self->shared ? self->shared->mode : mode;
    self->mode->joined(self, activity);
}

void loom_host_collective_explain(const loom_activity *activity, GString *text) {
    const loom_host_collective *self = collective_of(activity);
    if (self->channels)
        loom_channels_explain(self->channels, text);
    else
        g_string_append_printf(
            text, "waits for ranks of %s to join",
            self->joined < self->hosts->at[self->host_index].count ? "its host" : "other hosts");
}

void loom_host_collectives_clear(loom_rank *rank) {
    while (rank->host_collectives) {
        loom_host_collective *self = rank->host_collectives;
        rank->host_collectives = self->next;
        destroy(self);
    }
}
