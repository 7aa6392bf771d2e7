/* A *stream* is one message that stands for a connection's whole run of slices. It carries either
 * the limits that sending them one by one would have set, or, for a network that follows slices,
 * the rules by which they are sent. */
#pragma once

#include "sim/arrivals.h"

#include <stdbool.h>

/* What one stream has brought to a lane that passes it on. The sender provides it, all zero but
 * for its delay, and the network fills it in. */
typedef struct {
    loom_time delay; /* from a slice's arrival until it can be passed on */
    loom_arrivals landed;
    bool is_free;     /* they are counted no more, and hold nothing up */
    bool is_skipping; /* they will be counted later, and hold up only the last */
    void *followers[2];
} loom_feed;

/* A *relay* is a ring or a tree: the streams of one channel of one collective, on all its hosts. */
typedef struct {
    uint32_t unposted; /* streams, and hosts that have not launched */
    /* The network fills in the rest. */
    bool ran_free; /* some ran without waiting for the others, and so may have ended too soon */
    bool is_clear;
    loom_time checked_at;
    void *members;
} loom_relay;

/* How a stream's slices follow each other. A slice is posted once its receiver has cleared it, and
 * each source has brought the slice that is `lag` before it. */
typedef struct {
    uint64_t count;         /* of slices */
    uint32_t window;        /* slices that may be posted and not yet cleared again */
    uint32_t lag;           /* slices; 0 outside a ring */
    loom_time busy_time;    /* the least between two postings */
    loom_time delay;        /* from a slice's posting until the NIC has it */
    loom_feed *sources[2];  /* either may be NULL */
    loom_feed *sink;        /* NULL if its receiver passes nothing on */
    loom_relay *relay;      /* NULL between two ranks */
    const void *way_back;   /* the `route` of a clearance for it, or NULL */
    loom_time stride_delay; /* those before the lag are ready this far apart, */
    uint32_t stride;        /* this many at a time */
    bool is_send;           /* its rank sends to no other peer in this operation */
} loom_slicing;

/* All zero sets none. */
typedef struct {
    int64_t most_rate;           /* bit/s of payload */
    double round_trips;          /* how often the sender would have waited for one */
    loom_time round_delay;       /* what each such wait lasts beyond the wires' round trip */
    const loom_slicing *slicing; /* in place of those. It lasts until the stream is acknowledged. */
} loom_stream_limits;
