/* Replays (sim/tally.h) on a fabric of packets or trains. A replay sends nothing. It puts a *load*
 * on its tally's links, and at its end their counters gain what they gained during the tally.
 *
 * Messages do not feel a replay. So a tally is replayed either with the company that it had, or on
 * idle links if it had those to itself. If other traffic then comes, and takes more than a link has
 * to spare, the replay ends later by the difference. If it has more company than it had, it is
 * slower in proportion to its busiest link's load. */
#pragma once

#include "sim/tally.h"

/* Of the replays that are under way on one link. */
typedef struct {
    uint32_t replays;
    double rate;  /* their wire bytes a picosecond */
    double start; /* what that rate would have carried before they began */
} loom_replay_load;

/* The wire bytes that they have carried, and that no counter has yet. */
static inline int64_t loom_replay_load_bytes(const loom_replay_load *load, loom_time now) {
    double bytes = load->rate * (double)now - load->start;
    return bytes > 0 ? (int64_t)bytes : 0;
}

typedef struct {
    void *link; /* the model's own */
    loom_replay_load *load;
    int64_t bytes;  /* of the tally's own messages, on the wire */
    int64_t before; /* the link's bytes, when the tally first crossed it or its replay began */
} loom_tallied_link;

/* A model puts this at the head of its tallies. */
typedef struct {
    loom_tally base;
    GArray *links; /* of loom_tallied_link */
    int64_t payload;
    loom_time last_acked;
    loom_time alone; /* on a replay's clock, when its load ends */
    double busiest;  /* the most time that any of its links was sending, for others too */
} loom_link_tally;

static inline loom_tallied_link *loom_tallied_link_at(const loom_link_tally *tally, guint place) {
    return &g_array_index(tally->links, loom_tallied_link, place);
}

typedef struct {
    /* All the wire bytes that a link has carried, in replays too. */
    int64_t (*bytes_of)(const void *link, loom_time now);
    double (*byte_time_of)(const void *link); /* picoseconds */
    /* Has loom_replays_go_on called then. */
    void (*appoint)(void *model, loom_time time, uint32_t index);
    void (*on_credit)(const loom_link_tally *tally, loom_time now); /* may be NULL */
} loom_replays_ops;

/* All of a fabric's. */
typedef struct {
    const loom_replays_ops *ops;
    void *model;
    GArray *states;
    loom_time sure_until; /* some replay goes on until then */
} loom_replays;

loom_replays loom_replays_for(const loom_replays_ops *ops, void *model);
void loom_replays_clear(loom_replays *self);
void loom_replays_begin(loom_replays *self, const loom_link_tally *tally, loom_replay *listener,
                        loom_time now);
void loom_replays_go_on(loom_replays *self, uint32_t index, loom_time now);
/* The payload that those under way have delivered, and that no NIC counts yet. */
double loom_replays_delivered(const loom_replays *self, loom_time now);

void loom_link_tally_init(loom_link_tally *self);
void loom_link_tally_clear(loom_link_tally *self);
/* Fills in all of the times that its links tell. */
loom_tally_times loom_link_tally_close(loom_link_tally *self, const loom_replays *replays,
                                       loom_time since, loom_time now);
/* As it closes: its share of what the link has carried since it first crossed that. */
double loom_tallied_share(const loom_tallied_link *noted, const loom_replays *replays,
                          loom_time now);
