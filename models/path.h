/* The way that a queue pair's packets take, worked out without sending one. */
#pragma once

#include "models/blueprint.h"

enum { LOOM_MOST_HOPS = 16 };

typedef struct {
    struct {
        uint32_t node;
        uint16_t port;
    } hops[LOOM_MOST_HOPS];
    uint32_t count;
} loom_path;

loom_path loom_path_between(const loom_blueprint *blueprint, uint32_t src, uint32_t dst,
                            uint16_t udp_source);

/* From posting to the last ACK, for a message alone in the fabric. Results use this only as the
 * yardstick for slowdown. */
loom_time loom_ideal_time(const loom_blueprint *blueprint, uint32_t src, uint32_t dst,
                          uint16_t udp_source, uint64_t bytes, uint64_t mtu);
