/* Link-level retry (LLR): go-back-N on one link, below the transport. The far end answers a damaged
 * frame with a NACK, and discards what follows until that frame comes again. So the link delivers
 * nothing for a round trip, and then goes on in order. The port stands for that by staying busy. */
#pragma once

#include "scenario/schema/param.h"
#include "sim/clock.h"

typedef struct {
    bool enabled;
    const char *const *links; /* patterns */
    loom_time response;
    int64_t replays;
} loom_retry_config;

extern const loom_param loom_retry_params[];
