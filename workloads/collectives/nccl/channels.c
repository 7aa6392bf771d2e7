/* Moves data through the lanes of NCCL's channels. Their messages are made and posted here. */
#include "workloads/collectives/nccl/channels.h"

#include "workloads/collectives/nccl/mode.h"

#include <assert.h>
#include <math.h>

/* From the top, the index of a message's tag has these three flags, the receiving lane, the number
 * of the send or receive, and for data the lane's count of steps. */
#define CLEARS (UINT64_C(1) << 63)          /* it is a clearance, and no data */
#define WANTS_CLEARANCE (UINT64_C(1) << 62) /* its sender needs the slot again */
#define UNHEEDED (UINT64_C(1) << 61)        /* no lane listens for it */
enum { LANE_SHIFT = 48, POSTING_SHIFT = 24, FIELD_MASK = (1 << 24) - 1 };

static loom_rank *rank_of(const loom_channels *self) {
    return self->activity->rank;
}

static void finish_part(loom_channels *self) {
    assert(self->parts_left > 0);
    if (--self->parts_left == 0)
        self->done(self->owner);
}

static void local_acknowledged(loom_listener *listener, const loom_message *message) {
    loom_path_acknowledged(((loom_channels *)listener)->path, message);
    finish_part((loom_channels *)listener);
}

loom_channels *loom_channels_new(loom_activity *activity, const loom_nccl_mode *mode,
                                 loom_path_tracker *path, const loom_nccl_plan *plan,
                                 uint32_t most_lanes, loom_channels_handler *done, void *owner) {
    assert(plan->channels > 0 && plan->window > 0);
    const loom_host *host = activity->rank->client.host;
    loom_channels *self = g_malloc(sizeof *self + most_lanes * sizeof(loom_lane));
    *self = (loom_channels){.listener = {local_acknowledged},
                            .mode = mode,
                            .activity = activity,
                            .path = path,
                            .plan = *plan,
                            .tag = loom_activity_tag(activity),
                            .done = done,
                            .owner = owner,
                            .began = host->node.now,
                            .lanes_ended = host->node.now,
                            .paused_before = most_lanes ? host->ops->paused_time(host) : 0};
    self->tag.index = (self->tag.index & FIELD_MASK) << POSTING_SHIFT;
    return self;
}

void loom_channels_free(loom_channels *channels) {
    for (uint32_t i = 0; i < channels->lane_count; i++) {
        if (channels->mode->close_lane)
            channels->mode->close_lane(&channels->lanes[i]);
        loom_arrivals_clear(&channels->lanes[i].to_pass_on);
    }
    g_free(channels);
}

void loom_channels_add_local(loom_channels *channels, uint32_t rank, uint64_t bytes,
                             loom_time delay) {
    loom_message message = loom_job_message(rank_of(channels)->job, rank, rank);
    message.flags = LOOM_MESSAGE_UNRECORDED | LOOM_MESSAGE_STEADY_PATH;
    message.bytes = bytes;
    message.delay = delay;
    message.cookie = channels;
    channels->parts_left++;
    loom_client_post(&rank_of(channels)->client, &message);
}

static loom_lane_counter *counter_at(loom_rank *rank, uint32_t peer, loom_tag tag) {
    loom_lane_counter wanted = {
        .key = {peer, {tag.context, tag.index & ~(WANTS_CLEARANCE | FIELD_MASK)}}};
    loom_lane_counter *found = g_hash_table_lookup(rank->match_table, &wanted);
    if (!found) {
        found = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(rank->match_table, found);
    }
    return found;
}

static loom_tag tag_for(const loom_channels *self, uint32_t id, uint64_t more) {
    return (loom_tag){self->tag.context, self->tag.index | (uint64_t)id << LANE_SHIFT | more};
}

bool loom_lane_is_local(const loom_lane *self, loom_peer peer) {
    const loom_rank *rank = rank_of(self->channels);
    return rank->job->settings.nvlink &&
           loom_job_host(rank->job, peer.rank) == rank->client.host->node.id;
}

static loom_message message_to(loom_lane *self, loom_peer peer, bool clears) {
    const loom_channels *channels = self->channels;
    loom_message message = loom_activity_message(channels->activity, peer.rank);
    if (!loom_lane_is_local(self, peer)) {
        message.from = self->plan.from;
        message.to.nic = peer.nic;
    }
    loom_nccl_address(&message, channels->activity, self->plan.id, clears);
    message.cookie = self;
    message.note = channels->path->snapshot;
    self->unacknowledged++;
    return message;
}

void loom_lane_post_clearance(loom_lane *self, loom_peer source) {
    loom_message message = message_to(self, source, true);
    message.tag = tag_for(self->channels, self->plan.id, CLEARS);
    loom_client_post(&rank_of(self->channels)->client, &message);
}

void loom_lane_write_clearance(loom_lane *self, loom_peer source) {
    const loom_rank *rank = rank_of(self->channels);
    loom_rank *sender = (loom_rank *)rank->job->state.clients[source.rank];
    loom_time now = loom_client_now(&rank->client);
    loom_lane_counter *clearances =
        counter_at(sender, rank->number, tag_for(self->channels, self->plan.id, CLEARS));
    clearances->count = 1;
    clearances->latest = now + (loom_lane_is_local(self, source) ? 0 : rank->client.host->flight);
    if (!clearances->owner)
        return;
    loom_node_enter(&sender->client.host->node, now);
    loom_path_merge(clearances->owner->channels->path, self->channels->path->snapshot);
    loom_lane_send_ready(clearances->owner);
    loom_node_leave(&sender->client.host->node);
}

const loom_lane_counter *loom_lane_arrivals_at(const loom_lane *self, loom_peer sink) {
    const loom_rank *rank = rank_of(self->channels);
    return counter_at((loom_rank *)rank->job->state.clients[sink.rank], rank->number,
                      tag_for(self->channels, self->plan.to_id, 0));
}

static bool may_send(const loom_lane *self) {
    const loom_lane_plan *plan = &self->plan;
    bool may = self->sent < plan->steps && plan->sink_count > 0;
    for (uint32_t i = 0; i < plan->source_count; i++)
        may &= self->arrivals[i] && self->arrivals[i]->count + plan->lag > self->sent;
    for (uint32_t i = 0; i < plan->sink_count; i++)
        may &= !self->clearances[i] || (self->clearances[i]->count &&
                                        self->clearances[i]->count - 1 + self->window > self->sent);
    return may;
}

/* Returns when the next step can leave, and takes its channel from then on. */
static loom_time reserve_channel(loom_lane *self, uint64_t bytes, loom_time now) {
    const loom_lane_plan *plan = &self->plan;
    const loom_channels *channels = self->channels;
    loom_time ready = channels->began + plan->start_delay;
    bool is_passed_on = plan->source_count && self->sent >= plan->lag;
    if (is_passed_on)
        ready =
            MAX(ready, loom_arrival_time(&self->to_pass_on, (uint32_t)(self->sent - plan->lag)) +
                           plan->forward_delay);
    if (!is_passed_on && plan->stride)
        ready += (loom_time)(self->sent / plan->stride) * channels->plan.nvlink_hop;
    ready = MAX(MAX(ready, self->next_free), now);
    ready = MAX(ready, self->clearances[0] ? self->clearances[0]->latest : 0);
    /* A lane's streams leave together. The channel's speed is among their limits instead. */
    double byte_time = self->streams || self->slices ? 0 : channels->plan.channel_byte_time;
    self->next_free = ready + (loom_time)MIN((double)bytes * byte_time, LOOM_HORIZON);
    return ready;
}

void loom_lane_send_ready(loom_lane *self) {
    const loom_lane_plan *plan = &self->plan;
    const loom_nccl_plan *how = &self->channels->plan;
    loom_client *client = &rank_of(self->channels)->client;
    for (; may_send(self); self->sent++) {
        uint64_t bytes = loom_part(plan->bytes, plan->steps, self->sent);
        loom_time delay =
            reserve_channel(self, bytes, loom_client_now(client)) - loom_client_now(client);
        for (uint32_t i = 0; i < plan->sink_count; i++) {
            loom_message message = message_to(self, plan->sinks[i], false);
            bool needs_more = self->clearances[i] && self->sent + self->window < plan->steps;
            message.tag = tag_for(self->channels, plan->to_id,
                                  plan->steps | (needs_more ? WANTS_CLEARANCE : 0) |
                                      (plan->is_cleared ? UNHEEDED : 0));
            message.bytes = (uint64_t)ceil((double)bytes * how->wire_factor - 1e-6);
            message.delay = delay + (loom_lane_is_local(self, plan->sinks[i]) ? how->nvlink_hop
                                                                              : how->network_hop);
            if (self->channels->mode->limits)
                message.stream = self->channels->mode->limits(self, i);
            loom_client_post(client, &message);
        }
    }
}

static bool has_all(const loom_lane_counter *arrivals) {
    return arrivals->total && arrivals->count == arrivals->total;
}

static void advance(loom_lane *self) {
    const loom_lane_plan *plan = &self->plan;
    loom_lane_send_ready(self);
    bool is_done =
        self->unacknowledged == 0 && (plan->sink_count == 0 || self->sent == plan->steps);
    for (uint32_t i = 0; i < plan->source_count; i++)
        is_done &= has_all(self->arrivals[i]);
    if (!is_done)
        return;
    assert(!self->is_done);
    self->is_done = true;
    self->channels->lanes_ended = loom_client_now(&rank_of(self->channels)->client);
    GHashTable *match_table = rank_of(self->channels)->match_table;
    for (uint32_t i = 0; i < 2; i++) {
        if (self->arrivals[i])
            g_hash_table_remove(match_table, self->arrivals[i]);
        if (self->clearances[i])
            g_hash_table_remove(match_table, self->clearances[i]);
    }
    finish_part(self->channels);
}

static void lane_acknowledged(loom_listener *listener, const loom_message *message) {
    loom_lane *self = (loom_lane *)listener;
    self->unacknowledged--;
    if (!(message->tag.index & CLEARS)) {
        self->channels->flights += message->flight;
        self->channels->flight_count++;
        loom_path_acknowledged(self->channels->path, message);
    }
    advance(self);
}

void loom_channels_add(loom_channels *channels, const loom_lane_plan *plan) {
    loom_rank *rank = rank_of(channels);
    loom_lane *self = &channels->lanes[channels->lane_count++];
    *self = (loom_lane){.listener = {lane_acknowledged}, .channels = channels, .plan = *plan};
    channels->mode->open_lane(self);
    channels->parts_left++;
    for (uint32_t i = 0; i < plan->source_count; i++) {
        self->arrivals[i] = counter_at(rank, plan->sources[i].rank, tag_for(channels, plan->id, 0));
        self->arrivals[i]->owner = self;
        channels->mode->clear_to_send(self, plan->sources[i]);
    }
    for (uint32_t i = 0; i < plan->sink_count && !plan->is_cleared; i++) {
        self->clearances[i] =
            counter_at(rank, plan->sinks[i].rank, tag_for(channels, plan->to_id, CLEARS));
        self->clearances[i]->owner = self;
    }
    loom_lane_send_ready(self);
}

void loom_channels_received(loom_rank *rank, const loom_message *message) {
    if (message->tag.index & UNHEEDED)
        return;
    loom_lane_counter *own = counter_at(rank, message->sender_rank, message->tag);
    own->count++;
    own->latest = loom_client_now(&rank->client);
    own->route = message->route;
    own->total = message->tag.index & FIELD_MASK;
    loom_lane *self = own->owner;
    if (!self)
        return;
    loom_path_received(self->channels->path, message);
    if (!(message->tag.index & CLEARS)) {
        self->channels->activity->last_peer = message->sender_rank;
        loom_arrivals_add(&self->to_pass_on, own->latest, own->latest - self->plan.forward_delay);
    }
    if (message->tag.index & WANTS_CLEARANCE)
        self->channels->mode->clear_to_send(self, self->plan.sources[own == self->arrivals[1]]);
    advance(self);
}

void loom_channels_explain(const loom_channels *channels, GString *text) {
    for (const loom_lane *self = channels->lanes; self < channels->lanes + channels->lane_count;
         self++) {
        for (uint32_t i = 0; !self->is_done && i < self->plan.sink_count; i++)
            if (self->clearances[i] && self->clearances[i]->count == 0) {
                g_string_append_printf(text, "waits for rank %u to clear it to send",
                                       self->plan.sinks[i].rank);
                return;
            }
        for (uint32_t i = 0; !self->is_done && i < self->plan.source_count; i++)
            if (!has_all(self->arrivals[i])) {
                g_string_append_printf(text, "waits for rank %u", self->plan.sources[i].rank);
                return;
            }
    }
    g_string_append(text, "waits for its data to be acknowledged");
}

loom_time loom_channels_flight(const loom_channels *channels) {
    return channels->flights / MAX(channels->flight_count, 1);
}

loom_time loom_channels_paused(const loom_channels *channels, uint32_t nics) {
    const loom_host *host = rank_of(channels)->client.host;
    return channels->lane_count ? (host->ops->paused_time(host) - channels->paused_before) / nics
                                : 0;
}
