/* A store-and-forward switch with output queues in one buffer. */
#pragma once

#include "models/blueprint.h"
#include "models/buffer.h"
#include "models/switch_config.h"
#include "scenario/scenario.h"

/* A queue no longer than its threshold marks nothing. */
typedef struct {
    int64_t arrival_threshold, departure_threshold;
    const loom_switch_port_config *config;
} loom_marker;

typedef struct {
    loom_node node;
    const loom_routes *routes;
    uint64_t ecmp_seed;
    uint32_t port_count, class_count;
    uint8_t lossless; /* mask of classes */
    loom_port *ports;
    loom_marker *markers;   /* by port */
    loom_queue *queues;     /* by port, then class */
    loom_account *accounts; /* likewise */
    loom_buffer buffer;
    GArray *pausing; /* indexes of accounts */
    loom_random ecn_random;
    int64_t buffer_size;
    int64_t received_bytes, dropped_bytes; /* on the wire */
} loom_switch;

extern const loom_node_ops loom_switch_ops;

/* Refuses a buffer that cannot hold its headroom, and warns of headroom that is too small. */
loom_switch *loom_switch_new(const loom_blueprint *blueprint, uint32_t id,
                             const loom_switch_config *config,
                             const loom_switch_port_config *const *port_configs,
                             loom_scenario *scenario, GError **error);
void loom_switch_free(loom_switch *self);
