/* Trains in a switch's buffer. They are charged to its real accounts, which send its real PFC
 * frames. A train is never dropped, so it may take more than its port's headroom. What is lost when
 * the headroom that ports share overflows depends on single packets, so a run that comes near that
 * is given up.
 *
 * An account jumps by whole trains, which would make and lift a pause at once. Packets keep it at
 * its threshold for as long as they come in faster than they leave. So a pause stands until the
 * last train has come, or one more has left than the account's headroom held. */
#include "models/hybrid/hybrid.h"
#include "models/switch/pipeline.h"

#define SPARE_HEADROOM 0.25 /* of the shared */

/* The model's events are ahead of the node's clock, which must not move on for good. */
static loom_time act_as(loom_node *node, loom_time now) {
    loom_time before = node->now;
    loom_node_enter(node, MAX(now, node->worker->window_end));
    return before;
}

static void stop_acting_as(loom_node *node, loom_time before) {
    loom_node_leave(node);
    node->now = before;
}

/* The link has credit for as much as the far end's account has room, less what is on the wire. */
G_GNUC_NO_INLINE static void follow_credit(loom_hybrid *self, const loom_hybrid_link *link,
                                           loom_time now) {
    loom_port *port = link->port;
    int64_t on_wire = (int64_t)((double)port->flight / link->byte_time);
    bool is_spent = link->account->bytes > MAX(link->account->reserve - on_wire, 0);
    if (is_spent == link->is_paused)
        return;
    loom_node *node = self->fabric->nodes[port->detail->totals.node];
    loom_time before = act_as(node, MAX(now, port->detail->paused_since));
    loom_pfc_pause_until(port, node, self->traffic_class, is_spent ? LOOM_NEVER : node->now);
    stop_acting_as(node, before);
}

G_GNUC_NO_INLINE static void overflow(loom_hybrid *self, const loom_train *train,
                                      int64_t occupancy) {
    loom_switch *owner = train->link->owner;
    loom_account *account = train->from->account;
    int64_t spare = (int64_t)(SPARE_HEADROOM * (double)owner->config->shared_headroom) /
                    owner->config->partitions;
    if (!loom_switch_has_shared_headroom(owner, account->buffer, occupancy + spare))
        self->fabric->obstacle = "a switch's shared headroom comes near to overflowing";
    account->headroom_bytes += occupancy;
    if (!account->pausing) {
        loom_time before = act_as(&owner->node, train->time);
        account->awaits_trains = true;
        loom_switch_pause_ingress(owner, (uint32_t)(account - owner->accounts),
                                  train->link->port->index);
        stop_acting_as(&owner->node, before);
    }
}

void loom_train_charge(loom_hybrid *self, const loom_train *train, int64_t occupancy) {
    loom_account *account = train->from->account;
    if (G_UNLIKELY(self->has_credits)) {
        account->bytes += occupancy;
        follow_credit(self, train->from, train->time);
    } else if (G_UNLIKELY(!loom_buffer_admit(account->buffer, account, occupancy))) {
        overflow(self, train, occupancy);
    }
}

static bool has_stopped(const loom_hybrid *self, const loom_hybrid_link *link, loom_time now) {
    loom_time paused_at = link->port->detail->pause_began[self->traffic_class];
    return link->is_paused && MAX(link->free_at, paused_at) + link->flight <= now;
}

void loom_train_discharge(loom_hybrid *self, const loom_train *train, int64_t occupancy,
                          loom_time now) {
    loom_account *account = train->from->account;
    if (G_UNLIKELY(self->has_credits)) {
        account->bytes -= occupancy;
        follow_credit(self, train->from, now);
        return;
    }
    bool was_over = account->headroom_bytes > 0;
    loom_buffer_release(account->buffer, account, occupancy);
    if (G_LIKELY(!loom_switch_may_resume(account)))
        return;
    if (account->awaits_trains)
        account->awaits_trains = was_over && account->bytes + account->headroom_bytes > 0 &&
                                 !has_stopped(self, train->from, now);
    loom_switch *owner = train->link->owner;
    loom_time before = act_as(&owner->node, now);
    loom_switch_resume(owner, (uint32_t)(account - owner->accounts));
    stop_acting_as(&owner->node, before);
}
