/* Tallies and their replays (sim/tally.h) at flow fidelity.
 *
 * A tally notes each message's links, size and start. When it closes, those messages are played
 * once more with no other traffic. That gives their time alone, and the mean load that they put on
 * each link meanwhile. A replay puts those loads on the links as one flow, which weighs on each
 * link as much as the messages that it stands for there. So it and other traffic slow each other
 * much as the messages would have. */
#include "models/flow/network.h"
#include "models/nic/sender.h"

#include <math.h>

typedef struct {
    loom_share share;
    uint32_t first_hop; /* in its tally's `hops` */
    loom_time start;
    loom_time due; /* when it starts, and then when it ends at its present rate; or LOOM_NEVER */
    bool is_sharing;
    double left; /* wire bytes, as of `since` */
    double rate; /* from then on */
    loom_time since;
} noted_message;

typedef struct loom_flow_tally {
    loom_tally base;
    GArray *messages; /* of noted_message; NULL once it is closed */
    GArray *hops;     /* of loom_share_hop: those of the messages, and then those of a replay */
    loom_time last_sent;
    loom_time lead;  /* on a replay's clock, when its load begins */
    loom_time alone; /* and when that ends */
    double payload;  /* bytes that cross the fabric */
} flow_tally;

static loom_tally *open_tally(const loom_host *host G_GNUC_UNUSED) {
    flow_tally *tally = g_new0(flow_tally, 1);
    loom_tally_init(&tally->base);
    tally->messages = g_array_new(FALSE, FALSE, sizeof(noted_message));
    tally->hops = g_array_new(FALSE, FALSE, sizeof(loom_share_hop));
    return &tally->base;
}

static void free_tally(loom_tally *base) {
    flow_tally *tally = (flow_tally *)base;
    loom_tally_clear(base);
    g_clear_pointer(&tally->messages, g_array_unref);
    g_array_unref(tally->hops);
    g_free(tally);
}

void loom_flow_tally_sent(loom_flow_network *self, const loom_flow_state *own, double wire_bytes,
                          loom_time now) {
    const loom_message *message = &own->sending->message;
    flow_tally *tally = (flow_tally *)message->tally;
    int64_t bytes = (int64_t)message->bytes;
    tally->payload += (double)bytes;
    loom_sender_tally(own->nic, loom_fabric_nic(self->fabric, own->qp->dst), message);
    for (uint32_t i = 0; i < own->path_hops; i++)
        loom_tally_note(&tally->base, &self->port_bytes[own->share.hops[i].link],
                        (int64_t)wire_bytes);
    if (bytes == 0)
        return;
    noted_message noted = {
        .share = {.most_rate = own->share.most_rate, .hop_count = own->share.hop_count},
        .first_hop = tally->hops->len,
        .start = own->began,
        .left = wire_bytes};
    g_array_append_val(tally->messages, noted);
    g_array_append_vals(tally->hops, own->share.hops, own->share.hop_count);
    tally->last_sent = now;
}

/* A tally's messages as they are played alone. */
typedef struct {
    loom_sharing_solver *solver;
    noted_message *messages;
    loom_timers events; /* by message; those that are not its `due` are out of date */
    loom_time last_sent;
} lone_run;

static void expect(lone_run *run, noted_message *own, loom_time due) {
    own->due = due;
    loom_timers_push(&run->events, (loom_timer){(uint64_t)(own - run->messages), due});
}

static double left_at(const noted_message *own, loom_time time) {
    return fmax(own->left - own->rate * (double)(time - own->since), 0);
}

static void start_or_end(lone_run *run, noted_message *own, loom_time now) {
    (own->is_sharing ? loom_sharing_remove : loom_sharing_add)(run->solver, &own->share);
    if (own->is_sharing) {
        own->left = 0;
        run->last_sent = now;
    }
    own->is_sharing = !own->is_sharing;
    own->due = LOOM_NEVER;
}

static void play_through(lone_run *run, loom_time limit) {
    for (loom_time now; (now = loom_timers_next(&run->events)) <= limit && now != LOOM_NEVER;) {
        while (loom_timers_next(&run->events) == now) {
            noted_message *own = &run->messages[loom_timers_pop(&run->events).id];
            if (own->due == now)
                start_or_end(run, own, now);
        }
        const GPtrArray *changed = loom_sharing_solve(run->solver);
        for (guint i = 0; i < changed->len; i++) {
            noted_message *own = changed->pdata[i];
            own->left = left_at(own, now);
            own->since = now;
            own->rate = own->share.rate;
            expect(run, own, now + (loom_time)fmin(round(own->left / own->rate), LOOM_HORIZON));
        }
    }
}

/* Returns a hop for each link that has bytes left to carry. Its weight is their messages' number,
 * and its pace for now is their sum. */
static GArray *sum_what_is_left(const flow_tally *tally, loom_time time) {
    GArray *sums = g_array_new(FALSE, FALSE, sizeof(loom_share_hop));
    loom_id_map places = {0};
    for (guint i = 0; i < tally->messages->len; i++) {
        const noted_message *own = &g_array_index(tally->messages, noted_message, i);
        double left = left_at(own, time);
        for (uint32_t j = 0; left > 0 && j < own->share.hop_count; j++) {
            uint32_t link = own->share.hops[j].link;
            guint place = GPOINTER_TO_UINT(loom_id_map_get(&places, link));
            if (place == 0) {
                place = g_array_append_vals(sums, &(loom_share_hop){.link = link}, 1)->len;
                loom_id_map_set(&places, link, GUINT_TO_POINTER(place));
            }
            g_array_index(sums, loom_share_hop, place - 1).weight++;
            g_array_index(sums, loom_share_hop, place - 1).pace += (float)left;
        }
    }
    loom_id_map_clear(&places, NULL);
    return sums;
}

/* How long after that time the bytes that are then left start, on average. */
static loom_time mean_start_after(const flow_tally *tally, loom_time time) {
    double bytes = 0, sum = 0;
    for (guint i = 0; i < tally->messages->len; i++) {
        const noted_message *own = &g_array_index(tally->messages, noted_message, i);
        bytes += left_at(own, time);
        sum += left_at(own, time) * (double)MAX(own->start - time, 0);
    }
    return bytes > 0 ? llround(sum / bytes) : 0;
}

static loom_tally_times close_tally(const loom_host *host, loom_tally *base, loom_time since) {
    loom_flow_network *self = loom_flow_network_of(host);
    flow_tally *tally = (flow_tally *)base;
    if (!self->lone_solver)
        self->lone_solver = loom_sharing_new(self->capacities, self->link_count);
    lone_run run = {.solver = self->lone_solver,
                    .messages = (noted_message *)tally->messages->data};
    loom_timers_grow(&run.events);
    for (guint i = 0; i < tally->messages->len; i++) {
        noted_message *own = &run.messages[i];
        own->share.hops = &g_array_index(tally->hops, loom_share_hop, own->first_hop);
        expect(&run, own, own->start);
    }
    play_through(&run, since);
    GArray *sums = sum_what_is_left(tally, since);
    loom_time lead = mean_start_after(tally, since);
    play_through(&run, LOOM_NEVER);
    g_free(run.events.heap);
    g_clear_pointer(&tally->messages, g_array_unref);
    g_array_unref(tally->hops);

    tally->hops = sums;
    tally->alone = MAX(run.last_sent - since, 0);
    tally->lead = sums->len ? MIN(lead, tally->alone) : tally->alone;
    for (guint i = 0; i < sums->len; i++) {
        loom_share_hop *hop = &g_array_index(sums, loom_share_hop, i);
        hop->pace /= hop->weight * (float)MAX(tally->alone - tally->lead, 1);
    }
    return (loom_tally_times){.taken = MAX(tally->last_sent - since, 0), .alone = tally->alone};
}

/* Waits for the next mark, or for the load to begin or end if that is sooner. */
static void go_on(loom_flow_network *self, loom_flow_state *own, loom_time from, loom_time now) {
    if (!own->is_sharing) {
        loom_flow_schedule(self, own, LOOM_FLOW_MARKED, now + own->clock - from);
        return;
    }
    own->left = (double)(own->clock - from);
    own->since = now;
    loom_flow_pace(self, own, own->paced_rate, now);
}

static void replay(const loom_host *host, const loom_tally *base, loom_replay *listener) {
    loom_flow_network *self = loom_flow_network_of(host);
    const flow_tally *tally = (const flow_tally *)base;
    loom_flow_state *own = loom_flow_take(self, tally->hops->len);
    own->replay = listener;
    own->tally = tally;
    own->clock = MIN(listener->mark, tally->lead);
    go_on(self, own, 0, host->node.now);
    loom_flow_wake_by(self, loom_timers_next(&self->events));
}

static void begin_load(loom_flow_network *self, loom_flow_state *own) {
    const flow_tally *tally = own->tally;
    if (tally->alone == tally->lead) {
        self->sent_bytes += tally->payload;
        return;
    }
    own->share.most_rate = 1;
    own->share.hop_count = tally->hops->len;
    memcpy(own->share.hops, tally->hops->data, tally->hops->len * sizeof(loom_share_hop));
    own->frame_share = (double)(tally->alone - tally->lead) / tally->payload;
    loom_flow_share(self, own);
}

void loom_flow_replay_step(loom_flow_network *self, loom_flow_state *own, loom_time now) {
    loom_time clock = own->clock, lead = own->tally->lead, alone = own->tally->alone;
    if (clock == lead)
        begin_load(self, own);
    if (clock == alone) {
        loom_flow_withdraw(self, own, now);
        loom_tally_credit(&own->tally->base);
    }
    while (own->replay->mark == clock)
        if (!own->replay->reached(own->replay, now)) {
            g_ptr_array_add(self->spare, own);
            return;
        }
    own->clock = MIN(own->replay->mark, clock < lead ? lead : clock < alone ? alone : LOOM_NEVER);
    go_on(self, own, clock, now);
}

const loom_replay_ops loom_flow_replays = {
    .open = open_tally, .close = close_tally, .replay = replay, .free = free_tally};
