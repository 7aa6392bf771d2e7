/* A *stream* is one message that stands for a connection's whole run of slices. It carries the
 * limits that sending them one by one would have set. */
#pragma once

#include "sim/clock.h"

/* All zero sets none. */
typedef struct {
    int64_t most_rate;     /* bit/s of payload */
    double round_trips;    /* how often the sender would have waited for one */
    loom_time round_delay; /* what each such wait lasts beyond the wires' round trip */
} loom_stream_limits;
