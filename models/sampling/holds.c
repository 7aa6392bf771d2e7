/* While all traffic is extrapolated, the real NICs take the fabric for idle. A receiver's timers
 * would go on, and RCCC's would hand out credit that nobody spends. The next real round would then
 * be faster than any in a run of packets.
 *
 * So those timers are *held* meanwhile. Between two real messages they run for as long as the
 * longest pause in the traffic, extrapolated or not. */
#include "models/sampling/sampling.h"

typedef struct {
    loom_node *node;
    loom_timer_id id;
} held_timer;

GArray *loom_held_timers_new(void) {
    return g_array_new(FALSE, FALSE, sizeof(held_timer));
}

bool loom_sampler_holds_timer(loom_nic *nic, loom_timer_id id) {
    loom_timer_hold *hold = &loom_sampler_of(nic)->hold;
    if (hold->is_on)
        g_array_append_vals(hold->timers, &(held_timer){loom_nic_node(nic), id}, 1);
    return hold->is_on;
}

static void release(loom_timer_hold *hold, loom_time now) {
    for (guint i = 0; i < hold->timers->len; i++) {
        held_timer own = g_array_index(hold->timers, held_timer, i);
        loom_node_set_timer(own.node, now, own.id);
        loom_node_leave(own.node);
    }
    g_array_set_size(hold->timers, 0);
    hold->is_on = false;
    hold->running_since = now;
}

/* Unless real transfers need the timers, or nothing is extrapolated. */
static void begin(loom_sampler *self) {
    loom_timer_hold *hold = &self->hold;
    loom_time now = self->node.now;
    if (hold->is_on || hold->transfers > 0 || hold->busy_until <= now)
        return;
    hold->is_on = true;
    hold->idle_time += now - hold->running_since;
    loom_sampler_wake_at(self, hold->busy_until + hold->idle_time, LOOM_HOLD_IS_DUE, 0);
}

void loom_sampler_count_transfer(loom_nic *nic, loom_qp *qp G_GNUC_UNUSED) {
    loom_timer_hold *hold = &loom_sampler_of(nic)->hold;
    hold->transfers++;
    release(hold, loom_nic_now(nic));
}

void loom_sampler_count_completion(loom_sampler *self) {
    self->hold.transfers--;
    self->hold.running_since = self->node.now;
    self->hold.idle_time = 0;
    begin(self);
}

void loom_sampler_hold_until(loom_sampler *self, loom_time time) {
    self->hold.busy_until = MAX(self->hold.busy_until, time);
    begin(self);
}

void loom_sampler_end_hold_if_due(loom_sampler *self) {
    loom_timer_hold *hold = &self->hold;
    loom_time due = hold->busy_until + hold->idle_time;
    if (hold->is_on && due > self->node.now)
        loom_sampler_wake_at(self, due, LOOM_HOLD_IS_DUE, 0);
    else if (hold->is_on)
        release(hold, self->node.now);
}
