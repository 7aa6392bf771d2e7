/* The family of congestion controls. An algorithm turns signals into limits; it never touches
 * packets or events. */
#pragma once

#include "scenario/param.h"

/* What the NIC obeys. It starts as line rate and no timer. */
typedef struct {
    int64_t rate;      /* of wire bytes, in bit/s */
    loom_time wake_at; /* when on_timer is due, or LOOM_NEVER */
} loom_cc_limits;

/* Any hook may be NULL. The NIC owns `state`, which starts as zeros, and keeps `config` alive. */
typedef struct {
    loom_alternative head;
    size_t state_size;
    void (*start)(void *state, const void *config, int64_t line_rate);
    void (*on_send)(void *state, loom_cc_limits *limits, uint32_t wire_bytes);
    /* Only a sender that has this hook is sent CNPs. */
    void (*on_cnp)(void *state, loom_cc_limits *limits, loom_time now);
    /* `now` is the time that was asked for, though the call may come when the queue pair is next
     * touched. The timers of an idle queue pair must come to an end. */
    void (*on_timer)(void *state, loom_cc_limits *limits, loom_time now);
} loom_cc_ops;

extern const loom_cc_ops loom_dcqcn;
