/* Carries the messages of a skip, as *parcels*. Those of one queue pair leave one after another.
 * When the skip ends, all that has not left goes to the real queue pair, which has stood idle with
 * its congestion control as it was. */
#include "models/sampling/sampling.h"

#include <math.h>

/* A member has changed its pace once it is this share, and so many messages, from its windows'. */
#define PACE_TOLERANCE 0.1
enum { MESSAGES_OF_PLAY = 4 };
/* Likewise for all members together. */
#define RATE_TOLERANCE 0.02
#define MESSAGES_OF_ALL 1.25
/* One has stopped once it has been idle for this many of its longest gaps. */
#define GAPS_UNTIL_STOPPED 1.5

typedef enum { WAITING, FLYING, RECEIVED } parcel_stage;

typedef struct loom_skipped_message {
    loom_sampled_qp *sender;
    loom_transfer *transfer;
    uint64_t number;
    parcel_stage stage;
    loom_time acked_at;
    struct loom_skipped_message *next; /* that waits */
} parcel;

static loom_time sending_time(const loom_sampled_qp *own, int64_t packets) {
    return (loom_time)((double)own->latest.sending * (double)packets / (double)own->latest.packets);
}

bool loom_sampler_skip_holds(const loom_sampler *self) {
    loom_time now = self->node.now;
    double windows = (double)(now - self->began) / (double)self->earlier_length;
    for (guint i = 0; i < self->members->len; i++) {
        const loom_sampled_qp *own = self->members->pdata[i];
        double packets = (double)own->latest.packets, messages = (double)own->latest.messages;
        double idle = (double)(now - MAX(own->posted_at, own->free_at));
        /* Its windows had whole messages only. */
        double play = (MESSAGES_OF_PLAY + windows) * packets / messages;
        double lead = (double)own->skipped_packets - windows * packets;
        double allowed = PACE_TOLERANCE * windows * packets + play;
        bool lags = lead < -allowed || idle > GAPS_UNTIL_STOPPED * (double)own->longest_gap;
        /* The others do not feel a light one stop. */
        if (lead > allowed || (lags && !loom_sampled_qp_is_light(own, self->earlier_length)))
            return false;
    }
    return true;
}

/* Where a queue's delay follows from the slices in flight, fixed latencies give another rate. */
bool loom_sampler_skip_keeps_rate(const loom_sampler *self) {
    double sent = 0, play = 0;
    for (guint i = 0; i < self->members->len; i++) {
        const loom_sampled_qp *own = self->members->pdata[i];
        sent += (double)own->skipped_packets;
        play += (double)own->latest.packets / (double)own->latest.messages;
    }
    double expected = self->window_rate * (double)(self->node.now - self->began);
    return fabs(sent - expected) <= RATE_TOLERANCE * expected + MESSAGES_OF_ALL * play;
}

static void move_at(loom_sampler *self, const parcel *own, loom_time time) {
    loom_host_expect_progress(own->sender->qp->home->host, time);
    loom_sampler_wake_at(self, MAX(time, self->node.now), LOOM_PARCEL_IS_DUE, own->number);
}

/* Packets would find the queues empty, and so gain on the parcels by the wait that those had. */
static loom_time turn_of_packets(const loom_sampled_qp *own) {
    return own->free_at + own->queueing;
}

bool loom_sampler_take(loom_sampler *self, loom_sampled_qp *sender, loom_transfer *transfer) {
    if (self->state != LOOM_SKIPPING && !sender->first && self->node.now >= turn_of_packets(sender))
        return false;
    parcel *own = g_new(parcel, 1);
    *own = (parcel){sender, transfer, .number = ++self->parcel_count};
    loom_id_map_set(&self->parcels, own->number, own);
    if (!sender->first)
        move_at(self, own,
                self->state == LOOM_SKIPPING ? sender->free_at : turn_of_packets(sender));
    *(sender->first ? &sender->last->next : &sender->first) = own;
    sender->last = own;
    return true;
}

static void begin_skipping(loom_sampler *self, loom_sampled_qp *own) {
    loom_qp *qp = own->qp;
    loom_window_sums *both = &own->latest;
    both->messages += own->earlier.messages;
    both->packets += own->earlier.packets;
    both->payload += own->earlier.payload;
    both->sending += own->earlier.sending;
    both->latency += own->earlier.latency;
    both->throttled += own->earlier.throttled;
    both->recovery += own->earlier.recovery;
    loom_transfer *waiting = loom_sender_take_back(qp);
    own->skipped_packets = (int64_t)(qp->queued_end - qp->window.next);
    own->free_at = self->node.now + sending_time(own, own->skipped_packets);
    own->queueing = MAX(both->latency / both->messages - 2 * qp->flight, 0);
    for (loom_transfer *transfer; (transfer = waiting);) {
        waiting = g_steal_pointer(&transfer->next);
        loom_sampler_take(self, own, transfer);
    }
}

void loom_sampler_begin_skip(loom_sampler *self, loom_time length) {
    loom_time now = self->node.now;
    self->state = LOOM_SKIPPING;
    self->fabric->config.balancer_clock.stop = now;
    self->window_rate = (double)self->window_packets / (double)(now - self->began);
    self->earlier_length += now - self->began;
    self->began = now;
    self->skip_ends = now + length;
    self->skipped_packets = 0;
    for (guint i = 0; i < self->members->len; i++)
        begin_skipping(self, self->members->pdata[i]);
}

static void send(loom_sampler *self, parcel *own) {
    loom_sampled_qp *sender = own->sender;
    const loom_window_sums *sums = &sender->latest;
    loom_message *message = &own->transfer->message;
    int64_t packets = (int64_t)(own->transfer->end_psn - own->transfer->first_psn);
    loom_time latency = sums->latency / sums->messages;
    sender->skipped_packets += packets;
    self->skipped_packets += packets;
    sender->free_at = message->last_sent_at = self->node.now + sending_time(sender, packets);
    message->holdup = (loom_holdup){.recovery = sums->recovery / sums->messages,
                                    .throttled = sums->throttled / sums->messages};
    sender->leaving = own;
    own->stage = FLYING;
    own->acked_at = sender->free_at + latency;
    loom_sampler_hold_until(self, own->acked_at);
    move_at(self, own, own->acked_at - MIN(message->flight, latency / 2));
    if ((sender->first = own->next))
        move_at(self, sender->first, sender->free_at);
}

static void give_back(loom_sampler *self, loom_sampled_qp *sender) {
    loom_nic *nic = sender->qp->home;
    loom_node_enter(loom_nic_node(nic), self->node.now);
    for (parcel *own; (own = sender->first);
         g_free(loom_id_map_take(&self->parcels, own->number))) {
        sender->first = own->next;
        loom_sender_enqueue(nic, sender->qp, own->transfer);
    }
    loom_node_leave(loom_nic_node(nic));
}

static void receive(loom_sampler *self, parcel *own) {
    loom_nic *nic = loom_fabric_nic(self->fabric, own->sender->qp->dst);
    own->stage = RECEIVED;
    move_at(self, own, own->acked_at);
    loom_node_enter(loom_nic_node(nic), self->node.now);
    loom_receiver_accept_bytes(nic, (int64_t)own->transfer->message.bytes);
    loom_host_deliver(nic->host, &own->transfer->message, false);
    loom_node_leave(loom_nic_node(nic));
}

static void acknowledge(loom_sampler *self, uint64_t number) {
    g_autofree parcel *own = loom_id_map_take(&self->parcels, number);
    loom_qp *qp = own->sender->qp;
    loom_node *node = loom_nic_node(qp->home);
    loom_node_enter(node, self->node.now);
    self->completed_at = self->node.now;
    loom_qp_catch_up(qp, node->now);
    own->transfer->recovery_mark = qp->recovery;
    loom_sampler_tally_completion(qp, own->transfer);
    loom_sender_finish(qp->home, qp, own->transfer);
    loom_node_leave(node);
}

void loom_sampler_move_parcel(loom_sampler *self, uint64_t number) {
    parcel *own = loom_id_map_get(&self->parcels, number);
    if (!own)
        return;
    if (own->stage == RECEIVED)
        acknowledge(self, number);
    else if (own->stage == FLYING)
        receive(self, own);
    else if (self->state == LOOM_SKIPPING)
        send(self, own);
    else if (self->node.now >= turn_of_packets(own->sender))
        give_back(self, own->sender);
}

/* What is left of the parcel goes back to the head of those that wait. Its timer is void. */
static void cut_short(loom_sampler *self, parcel *own) {
    loom_sampled_qp *sender = own->sender;
    loom_transfer *transfer = own->transfer;
    int64_t packets = (int64_t)(transfer->end_psn - transfer->first_psn);
    int64_t left = (int64_t)ceil((double)packets * (double)(sender->free_at - self->node.now) /
                                 (double)sending_time(sender, packets));
    left = CLAMP(left, 1, packets);
    self->skipped_packets -= left;
    transfer->first_psn = transfer->end_psn - (uint64_t)left;
    transfer->message.last_sent_at = 0;
    int64_t carried = (packets - left) * sender->qp->config->mtu;
    transfer->message.bytes -= (uint64_t)carried;
    loom_fabric_nic(self->fabric, sender->qp->dst)->delivered_bytes += carried;
    loom_id_map_take(&self->parcels, own->number);
    *own = (parcel){sender, transfer, ++self->parcel_count, .next = sender->first};
    loom_id_map_set(&self->parcels, own->number, own);
    sender->last = sender->first ? sender->last : own;
    sender->first = own;
}

/* All go back together. Any that went alone would have its NIC to itself, and send too fast. */
static void stop_sending(loom_sampler *self, loom_sampled_qp *sender) {
    if (sender->leaving && sender->free_at > self->node.now)
        cut_short(self, sender->leaving);
    sender->leaving = NULL;
    sender->free_at = MIN(sender->free_at, self->node.now);
    if (sender->first)
        move_at(self, sender->first, turn_of_packets(sender));
}

/* The next look opens a window. */
void loom_sampler_end_skip(loom_sampler *self) {
    for (guint i = 0; i < self->members->len; i++)
        stop_sending(self, self->members->pdata[i]);
    double windows = loom_sampler_skipped_windows(self);
    for (guint i = 0; i < self->window_links->len; i++) {
        loom_sampled_link *link = self->window_links->pdata[i];
        for (size_t j = 0; j < LOOM_LINK_COUNTS; j++)
            link->skipped.at[j] += llround(windows * (double)link->in_window.at[j]);
    }
    loom_sampler_tally_skip(self, windows);
    self->fabric->config.balancer_clock.lag += self->node.now - self->began;
    self->fabric->config.balancer_clock.stop = LOOM_NEVER;
    self->state = LOOM_MEASURING;
    self->began = LOOM_NEVER;
}

void loom_sampler_record_parcels(const loom_sampler *self) {
    for (uint32_t i = 0; i < self->parcels.capacity; i++) {
        const parcel *own = self->parcels.entries[i].value;
        if (own)
            loom_sender_record(own->sender->qp->home, &own->transfer->message, &own->transfer->row);
    }
}

static void free_parcel(void *data) {
    parcel *own = data;
    loom_part_release(&own->transfer->message);
    g_free(own->transfer);
    g_free(own);
}

void loom_sampler_free_parcels(loom_sampler *self) {
    loom_id_map_clear(&self->parcels, free_parcel);
}
