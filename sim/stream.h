/* A *stream* is one message that stands for a connection's whole run of slices. It carries the
 * limits that sending them one by one would have set. */
#pragma once

#include "sim/clock.h"

/* How a lane's slices follow each other. A slice is posted once its receiver has cleared it, and in
 * a ring once the lane's source has brought the slice that is `lag` before it. */
typedef struct {
    uint64_t bytes;          /* in a slice */
    uint32_t window;         /* slices that may be posted and not yet cleared again */
    uint32_t lag;            /* slices; 0 outside a ring */
    loom_time delay;         /* from a slice's posting until the NIC has it */
    loom_time forward_delay; /* from a slice's arrival until it can be passed on */
} loom_slicing;

/* All zero sets none. */
typedef struct {
    int64_t most_rate;     /* bit/s of payload */
    double round_trips;    /* how often the sender would have waited for one */
    loom_time round_delay; /* what each such wait lasts beyond the wires' round trip */
    /* For a network that follows slices, in place of those two. It lasts as long as the stream. */
    const loom_slicing *slicing;
    uint32_t id;      /* in a ring: unique among the streams of its collective and connection */
    uint32_t follows; /* the id of the stream whose slices it passes on */
} loom_stream_limits;
