/* Runs replays, and holds them against the other traffic on their links. */
#include "models/replays/replays.h"

#include <math.h>

/* Other traffic counts once it has a link for more than this share of an exchange's time. */
#define NEGLIGIBLE 0.02
/* A replay has more company than its tally had once its busiest link has this much more to send. */
#define MORE_COMPANY 1.25

typedef struct {
    loom_replay *listener; /* NULL while it is spare */
    const loom_link_tally *tally;
    loom_time began;
    loom_time clock; /* at the appointment that it waits for */
    bool holds_links;
} replay_state;

static replay_state *state_at(const loom_replays *self, uint32_t index) {
    return &g_array_index(self->states, replay_state, index);
}

static int64_t carried_since(const loom_replays *self, const loom_tallied_link *noted,
                             loom_time now) {
    return self->ops->bytes_of(noted->link, now) - noted->before;
}

void loom_link_tally_init(loom_link_tally *self) {
    *self = (loom_link_tally){.links = g_array_new(FALSE, FALSE, sizeof(loom_tallied_link))};
    loom_tally_init(&self->base);
}

void loom_link_tally_clear(loom_link_tally *self) {
    loom_tally_clear(&self->base);
    g_array_unref(self->links);
}

loom_tally_times loom_link_tally_close(loom_link_tally *self, const loom_replays *replays,
                                       loom_time since, loom_time now) {
    self->alone = MAX(self->last_acked - since, 0);
    loom_tally_times times = {.taken = self->alone, .alone = self->alone};
    for (guint i = 0; i < self->links->len; i++) {
        const loom_tallied_link *noted = loom_tallied_link_at(self, i);
        int64_t carried = carried_since(replays, noted, now);
        double byte_time = replays->ops->byte_time_of(noted->link);
        times.is_crowded |= noted->load->replays || (double)(carried - noted->bytes) * byte_time >
                                                        NEGLIGIBLE * (double)self->alone;
        self->busiest = fmax(self->busiest, (double)carried * byte_time);
    }
    return times;
}

double loom_tallied_share(const loom_tallied_link *noted, const loom_replays *replays,
                          loom_time now) {
    int64_t carried = carried_since(replays, noted, now);
    return carried > noted->bytes ? (double)noted->bytes / (double)carried : 1;
}

loom_replays loom_replays_for(const loom_replays_ops *ops, void *model) {
    return (loom_replays){ops, model, g_array_new(FALSE, FALSE, sizeof(replay_state)), 0};
}

void loom_replays_clear(loom_replays *self) {
    g_array_unref(self->states);
}

static void go_on(loom_replays *self, uint32_t index, loom_time from, loom_time now) {
    replay_state *own = state_at(self, index);
    own->clock = MIN(own->listener->mark, own->holds_links ? own->tally->alone : LOOM_NEVER);
    self->sure_until = MAX(self->sure_until, now + own->clock - from);
    self->ops->appoint(self->model, now + own->clock - from, index);
}

/* `change` is 1 as the replay begins, and -1 as its load ends. */
static void load_link(const replay_state *own, const loom_tallied_link *noted, int change) {
    loom_replay_load *load = noted->load;
    double rate = change * (double)noted->bytes / (double)MAX(own->tally->alone, 1);
    load->replays += (uint32_t)change;
    load->rate = load->replays ? load->rate + rate : 0;
    load->start = load->replays ? load->start + rate * (double)own->began : 0;
}

double loom_replays_delivered(const loom_replays *self, loom_time now) {
    double sum = 0;
    for (guint i = 0; i < self->states->len; i++) {
        const replay_state *own = state_at(self, i);
        if (own->holds_links)
            sum += (double)own->tally->payload * (double)(now - own->began) /
                   (double)MAX(own->tally->alone, 1);
    }
    return sum;
}

void loom_replays_begin(loom_replays *self, const loom_link_tally *tally, loom_replay *listener,
                        loom_time now) {
    uint32_t index = 0;
    while (index < self->states->len && state_at(self, index)->listener)
        index++;
    g_array_set_size(self->states, MAX(self->states->len, index + 1));
    replay_state *own = state_at(self, index);
    *own = (replay_state){.listener = listener, .tally = tally, .began = now, .holds_links = true};
    for (guint i = 0; i < tally->links->len; i++) {
        loom_tallied_link *noted = loom_tallied_link_at(tally, i);
        load_link(own, noted, 1);
        noted->before = self->ops->bytes_of(noted->link, now);
    }
    go_on(self, index, 0, now);
}

/* Returns how much longer other traffic makes it take. */
static loom_time end_load(const loom_replays *self, replay_state *own, loom_time now) {
    const loom_link_tally *tally = own->tally;
    double alone = (double)tally->alone, longest = alone, busiest = 0, most_foreign = 0;
    for (guint i = 0; i < tally->links->len; i++) {
        const loom_tallied_link *noted = loom_tallied_link_at(tally, i);
        load_link(own, noted, -1);
        double byte_time = self->ops->byte_time_of(noted->link);
        double foreign = (double)carried_since(self, noted, now) * byte_time;
        most_foreign = fmax(most_foreign, foreign);
        busiest = fmax(busiest, foreign + fmin((double)noted->bytes * byte_time, alone));
    }
    if (!own->listener->has_same_company) {
        own->listener->was_disturbed = most_foreign > NEGLIGIBLE * alone;
        longest = fmax(alone, busiest);
    } else if (busiest > MORE_COMPANY * tally->busiest) {
        longest = alone * busiest / tally->busiest;
    }
    own->holds_links = false;
    loom_tally_credit(&tally->base);
    if (self->ops->on_credit)
        self->ops->on_credit(tally, now);
    return (loom_time)(longest - alone);
}

/* Reaching a mark may begin another replay, which may move this one. */
void loom_replays_go_on(loom_replays *self, uint32_t index, loom_time now) {
    replay_state *own = state_at(self, index);
    loom_replay *listener = own->listener;
    loom_time clock = own->clock;
    loom_time delay = own->holds_links && clock == own->tally->alone ? end_load(self, own, now) : 0;
    while (delay == 0 && listener->mark == clock)
        if (!listener->reached(listener, now)) {
            state_at(self, index)->listener = NULL;
            return;
        }
    go_on(self, index, clock, now + delay);
}
