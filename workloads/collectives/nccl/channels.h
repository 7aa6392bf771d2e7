/* These are the *channels* of one collective, send or receive, as one rank runs them.
 *
 * NCCL splits its data over channels, which run side by side. A *lane* is one direction of one
 * channel: it takes data from up to two *sources*, and sends data to up to two *sinks*. A ring's
 * channel has one lane, and a double tree's has four. Before a lane may send, each sink must
 * *clear* it, as with a clear-to-send. How slices and clearances travel is up to the mode (mode.h).
 *
 * Invariants:
 * - A lane sends only what has come from its sources and what its sinks have cleared.
 * - A lane ends once, when it has received everything and all its messages are acknowledged. */
#pragma once

#include "sim/arrivals.h"
#include "workloads/collectives/nccl/nccl.h"

/* The head of every message's cookie, which says who hears of its acknowledgement. */
typedef struct loom_listener {
    void (*acknowledged)(struct loom_listener *self, const loom_message *message);
} loom_listener;

typedef struct {
    uint32_t rank;
    uint16_t nic; /* at that rank's end */
} loom_peer;

typedef struct {
    uint32_t id;
    uint32_t to_id; /* the lane of its sinks that its slices go to */
    uint32_t sink_count;
    uint32_t source_count;
    loom_peer sinks[2];
    loom_peer sources[2];
    loom_endpoint from; /* the GPU and the NIC that send for it */
    bool is_cleared;    /* its sinks are known to be ready, and do not listen */

    uint64_t bytes;  /* that it sends to each sink */
    uint64_t steps;  /* the number of messages in which they go */
    uint64_t lag;    /* slice i needs slice i - lag from each source */
    uint64_t stride; /* slices before the lag are ready this many at a time, an NVLink hop apart */
    uint32_t lanes_on_nic;   /* in a ring, how many lanes share its NIC; otherwise 0 */
    loom_time forward_delay; /* from a slice's arrival until it can be sent on */
    loom_time start_delay;   /* from the start until the first slice can be sent */
} loom_lane_plan;

typedef struct loom_channels loom_channels;
typedef struct loom_lane loom_lane;
typedef void loom_channels_handler(void *owner);

/* An entry of the rank's match table. It counts what has come from one peer for one lane: either
 * slices or clearances. Those may come before the lane exists. */
typedef struct {
    loom_match_key key;
    uint64_t count;
    uint64_t total;    /* of slices to expect; 0 until one of them has told it */
    loom_time latest;  /* when the count last rose */
    const void *route; /* of the latest */
    loom_lane *owner;  /* or NULL */
} loom_lane_counter;

struct loom_lane {
    loom_listener listener;
    loom_channels *channels;
    loom_lane_plan plan;
    loom_lane_counter *arrivals[2];    /* by source */
    loom_lane_counter *clearances[2];  /* by sink; NULL if it needs none */
    loom_arrivals to_pass_on;          /* only a ring takes time for that, and it has one source */
    uint64_t sent;                     /* steps */
    uint64_t slices;                   /* that its streams stand for, or 0 */
    struct loom_lane_streams *streams; /* by queue pair, if the network follows them; or NULL */
    uint32_t window;                   /* the steps that its first clearance allows */
    uint32_t unacknowledged;           /* messages */
    loom_time next_free;               /* when its channel can start on another slice */
    bool is_done;
};

struct loom_channels {
    loom_listener listener; /* for its local messages */
    const struct loom_nccl_mode *mode;
    loom_activity *activity;
    loom_path_tracker *path;
    loom_nccl_plan plan;
    loom_tag tag; /* from which its lanes make theirs */
    loom_channels_handler *done;
    void *owner; /* for `done` */
    loom_time began;
    loom_time lanes_ended;   /* when a lane last ended, or else `began` */
    loom_time paused_before; /* the host's paused time when it began */
    loom_time flights;       /* summed over its acknowledged data */
    uint32_t lane_count;
    uint32_t parts_left;   /* lanes and local messages that have not ended */
    uint32_t flight_count; /* the messages in `flights` */
    loom_lane lanes[];
};

/* `done` is called when all lanes and local messages have ended, and never from within a call that
 * adds one. */
loom_channels *loom_channels_new(loom_activity *activity, const struct loom_nccl_mode *mode,
                                 loom_path_tracker *path, const loom_nccl_plan *plan,
                                 uint32_t most_lanes, loom_channels_handler *done, void *owner);
void loom_channels_free(loom_channels *channels);

/* Adds a lane, which starts at once. */
void loom_channels_add(loom_channels *channels, const loom_lane_plan *plan);
/* Adds a local message, which loads the rank's NVLink after the delay, or if empty only waits. */
void loom_channels_add_local(loom_channels *channels, uint32_t rank, uint64_t bytes,
                             loom_time delay);

/* Takes a slice or a clearance that has come for any lane of the rank. */
void loom_channels_received(loom_rank *rank, const loom_message *message);
/* Appends what it waits for. */
void loom_channels_explain(const loom_channels *channels, GString *text);

/* The mean flight of its messages over the network. */
loom_time loom_channels_flight(const loom_channels *channels);
/* How long each of the host's `nics` has been paused since it began, on average. */
loom_time loom_channels_paused(const loom_channels *channels, uint32_t nics);

/* The rest is for the modes. */

static inline loom_rank *loom_lane_rank(const loom_lane *lane) {
    return lane->channels->activity->rank;
}

/* Whether the peer is reached by NVLink. */
bool loom_lane_is_local(const loom_lane *self, loom_peer peer);
/* Sends every step that has its data and is cleared. */
void loom_lane_send_ready(loom_lane *self);
/* Posts a clearance to the source, as a message. */
void loom_lane_post_clearance(loom_lane *self, loom_peer source);
/* Writes one into the source's counter instead. It still takes its flight. */
void loom_lane_write_clearance(loom_lane *self, loom_peer source);
/* The counter in which the sink keeps what has come from this lane. */
const loom_lane_counter *loom_lane_arrivals_at(const loom_lane *self, loom_peer sink);
