/* The sampler hears of each message as it is posted and completed, through the hooks of an
 * admission scheme that limits nothing. */
#include "models/nic/admission.h"
#include "models/sampling/sampling.h"

/* One that comes back amid other traffic only makes the windows disagree, and so grow. */
static bool is_newcomer(loom_sampler *self, const loom_sampled_qp *own) {
    bool is_idle = self->hold.transfers == 0 && self->parcels.count == 0;
    if (is_idle && self->node.now - self->completed_at > loom_sampler_shortest_window(self))
        self->traffic_began = self->node.now;
    return !own->has_posted || own->posted_at < self->traffic_began ||
           (!own->is_member && self->state != LOOM_MEASURING);
}

static bool takes(loom_nic *nic, loom_qp *qp, loom_transfer *transfer) {
    loom_sampler *self = loom_sampler_of(nic);
    loom_sampled_qp *own = qp->admission;
    const loom_message *message = &transfer->message;
    loom_time now = loom_nic_now(nic);
    loom_node_enter(&self->node, now);
    if (is_newcomer(self, own) || message->operation != own->operation ||
        loom_sampler_begins_round(self, qp, message)) {
        loom_sampler_note_newcomer(self);
        own->longest_gap = 0;
        own->posted_at = now;
        own->has_posted = true;
        own->operation = message->operation;
    }
    own->longest_gap = MAX(own->longest_gap, now - own->posted_at);
    own->posted_at = now;
    /* Only a connection's queue pairs outlive their messages. */
    if (!qp->sibling) {
        self->unconnected++;
    } else if (!own->is_member) {
        own->is_member = true;
        g_ptr_array_add(self->members, own);
    }
    loom_sampler_tally_post(self, qp, transfer);
    return loom_sampler_take(self, own, transfer);
}

static void on_complete(loom_qp *qp, const loom_transfer *transfer) {
    loom_sampler *self = loom_sampler_of(qp->home);
    loom_sampled_qp *own = qp->admission;
    const loom_message *message = &transfer->message;
    loom_time turn = MAX(transfer->queued_at, own->last_sent_at);
    loom_sampler_tally_completion(qp, transfer);
    loom_node_enter(&self->node, loom_nic_now(qp->home));
    loom_sampler_count_completion(self);
    self->completed_at = self->node.now;
    self->unconnected -= !qp->sibling;
    own->last_sent_at = MAX(message->last_sent_at, turn);
    if (self->state == LOOM_SKIPPING || !message->last_sent_at)
        return;
    own->latest.messages++;
    own->latest.packets += (int64_t)(transfer->end_psn - transfer->first_psn);
    own->latest.payload += (int64_t)message->bytes;
    own->latest.sending += own->last_sent_at - turn;
    own->latest.latency += loom_nic_now(qp->home) - own->last_sent_at;
    own->latest.throttled += message->holdup.throttled;
    own->latest.recovery += message->holdup.recovery;
}

static void open_qp(loom_nic *nic G_GNUC_UNUSED, loom_qp *qp) {
    qp->admission = g_memdup2(&(loom_sampled_qp){.qp = qp}, sizeof(loom_sampled_qp));
}

const loom_admission loom_sampler_admission = {.open = open_qp,
                                               .takes = takes,
                                               .on_post = loom_sampler_count_transfer,
                                               .holds_timer = loom_sampler_holds_timer,
                                               .on_complete = on_complete};
