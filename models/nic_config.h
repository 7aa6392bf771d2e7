/* The settings under `nic`. */
#pragma once

#include "models/cc/cc.h"
#include "models/port.h"

typedef struct {
    int64_t mtu, ack_every, qps;
    loom_latency latency;
    int cc_choice, reliability;
    int64_t timeout_exponent, retry_count, ack_dscp, cnp_dscp;
    loom_time cnp_interval;

    loom_time timeout; /* 0: none */
    const loom_cc_ops *cc;
    max_align_t cc_config[];
} loom_nic_config;

extern const loom_param loom_nic_params[];

/* Returns new memory, or NULL. */
loom_nic_config *loom_nic_config_read(loom_layers layers, GError **error);
