/* One switch's choice among its ways, on the general path. */
#pragma once

#include "models/common/extension.h"
#include "models/routing/routing.h"
#include "models/switch/switch.h"

typedef struct loom_steering {
    const loom_fabric_config *fabric;
    const loom_routing *routing;
    loom_lb_switch place;
    loom_extension_format format; /* of an extension that is there only for the balancer's header */
    loom_random random;
    void *state;         /* the balancer's */
    loom_id_map flows;   /* likewise, by sender and queue pair */
    loom_id_map leaves;  /* likewise, by leaf */
    char *port_states;   /* likewise, by port */
    uint32_t flows_kept; /* by the last sweep of idle ones */
    /* Of traffic engineering, by loom_pair_key. The values are numbers, and not pointers. */
    loom_id_map rules; /* a port plus 1 */
    loom_id_map
        demands; /* bytes that have entered the fabric here since the controller last asked */
} loom_steering;

static inline uint64_t loom_pair_key(uint32_t src, uint32_t dst) {
    return (uint64_t)src << 32 | dst;
}

static inline loom_time loom_balancer_time(const loom_switch *self) {
    const loom_fabric_config *fabric = self->steering->fabric;
    return MIN(self->node.now, fabric->balancer_clock.stop) - fabric->balancer_clock.lag;
}

loom_steering *loom_steering_new(const loom_fabric_config *fabric, uint32_t node);
void loom_steering_free(loom_steering *self);

static inline void *loom_steering_port_state(const loom_steering *self, uint32_t port) {
    size_t size = self->routing->balancer->port_size;
    return size ? self->port_states + port * loom_aligned_size(size) : NULL;
}

/* What a packet carries for the balancer, at routing->header_offset in its extension. */
typedef struct {
    uint32_t trunks; /* links between switches that it has crossed */
    max_align_t header[];
} loom_lb_header;

/* The port by which the packet leaves. At its first switch it may gain an extension, which it loses
 * at its last. */
uint16_t loom_steer(loom_switch *self, loom_packet *packet);
