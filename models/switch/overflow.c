/* What follows when an account reaches its threshold: a drop, or headroom and a pause, and later
 * the resume. */
#include "models/switch/pipeline.h"

static inline void note_resume_level(const loom_account *account) {
    int64_t level = loom_buffer_resume_level(account->buffer, account);
    account->buffer->resume_level = MAX(account->buffer->resume_level, level);
}

/* Returns whether it did. */
static bool resume_if_it_may(loom_switch *self, uint32_t index) {
    loom_account *account = &self->accounts[index];
    account->pausing = account->buffer->used > loom_buffer_resume_level(account->buffer, account);
    if (!account->pausing)
        loom_pfc_resume_peer(&self->ports[index / self->class_count], &self->node,
                             index % self->class_count);
    return !account->pausing;
}

/* Any departure raises every threshold of its partition, so it may free an ingress other than its
 * own. */
static void resume_those_that_may(loom_switch *self, loom_buffer *buffer) {
    buffer->resume_level = -1;
    for (guint i = self->pausing ? self->pausing->len : 0; i-- > 0;) {
        uint32_t index = g_array_index(self->pausing, uint32_t, i);
        if (self->accounts[index].buffer != buffer)
            continue;
        if (resume_if_it_may(self, index))
            g_array_remove_index_fast(self->pausing, i);
        else
            note_resume_level(&self->accounts[index]);
    }
}

G_GNUC_NO_INLINE void loom_switch_resume(loom_switch *self, uint32_t account) {
    if (self->accounts[account].pausing) {
        if (self->features & LOOM_SWITCH_NS3_RESUME)
            resume_if_it_may(self, account);
        else
            note_resume_level(&self->accounts[account]);
    }
    loom_buffer *buffer = self->accounts[account].buffer;
    if (buffer->used <= buffer->resume_level)
        resume_those_that_may(self, buffer);
}

void loom_switch_drop(loom_switch *self, const loom_packet *packet, int64_t *counter) {
    ++*counter;
    self->dropped_bytes += packet->wire_bytes;
    loom_packet_discard(&self->node, packet);
}

/* Added up only when it is asked for, so that departures need not keep count. */
bool loom_switch_has_shared_headroom(const loom_switch *self, const loom_buffer *buffer,
                                     int64_t bytes) {
    if (self->config->shared_headroom == LOOM_AUTO)
        return true;
    for (uint32_t i = 0; i < self->port_count * self->class_count; i++)
        bytes += self->accounts[i].buffer == buffer ? self->accounts[i].headroom_bytes : 0;
    return bytes * self->config->partitions <= self->config->shared_headroom;
}

void loom_switch_pause_ingress(loom_switch *self, uint32_t account, uint32_t out) {
    self->accounts[account].pausing = true;
    self->ports[out].detail->totals.pauses_caused++;
    if (self->pausing) {
        g_array_append_val(self->pausing, account);
        note_resume_level(&self->accounts[account]);
    }
    loom_pfc_stop_peer(&self->ports[account / self->class_count], &self->node,
                       account % self->class_count);
}

G_GNUC_NO_INLINE bool loom_switch_overflow(loom_switch *self, const loom_packet *packet,
                                           uint32_t out) {
    if (!loom_switch_is_lossless(self, packet)) {
        loom_switch_drop(self, packet, &self->ports[out].detail->totals.buffer_drops);
        return false;
    }
    loom_port *in = &self->ports[packet->port];
    uint32_t index = loom_switch_account(self, packet, out);
    loom_account *account = &self->accounts[index];
    if (in->detail->never_stops >> packet->traffic_class & 1) {
        loom_switch_drop(self, packet, &in->detail->totals.buffer_drops);
        return false;
    }
    int64_t bytes = loom_occupancy(in, packet);
    bool kept = loom_switch_has_shared_headroom(self, account->buffer, bytes) &&
                loom_account_use_headroom(account, bytes);
    if (!kept)
        loom_switch_drop(self, packet, &in->detail->totals.headroom_drops);
    /* With nothing held, no departure would ever end the pause. */
    if (!account->pausing && account->bytes + account->headroom_bytes > 0)
        loom_switch_pause_ingress(self, index, out);
    return kept;
}
