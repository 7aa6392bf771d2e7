/* What a load balancer is told of a packet, and what it may ask about its switch. */
#pragma once

#include "models/switch/steering.h"

typedef struct {
    loom_lb_packet seen;
    loom_switch *at;
    const loom_packet *packet;
    const uint16_t *set; /* of its ways; NULL if they are all the ports */
} loom_question;

/* `usual` is a way. The random bits, the flow's state and the header are left to fill in. */
loom_question loom_question_of(loom_switch *self, const loom_packet *packet, const uint16_t *set,
                               uint32_t usual);
