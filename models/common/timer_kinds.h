/* The models' timers, in the order in which those of one instant fire. */
#pragma once

#include "sim/message.h"

enum {
    /* The argument is a queue pair's number. Ticks come first, so that catching up on them at the
     * next touch gives what firing them on time gives. */
    LOOM_TIMER_CC_TICK,
    LOOM_TIMER_DEADLINE,
    LOOM_TIMER_PACING,
    LOOM_TIMER_QP_ADMISSION,
    /* The argument is a receiver's key: loom_qp_key. */
    LOOM_TIMER_CNP,
    LOOM_TIMER_CLOSE,
    LOOM_TIMER_RECEIVER,
    LOOM_TIMER_CC_RECEIVER,
    /* The argument is a port and a class: loom_port_class_id. */
    LOOM_TIMER_PAUSE_EXPIRY,
    LOOM_TIMER_PAUSE_REFRESH,
    LOOM_TIMER_WATCHDOG,
    /* The low 32 bits of the argument are a NIC. */
    LOOM_TIMER_DRAIN,
    LOOM_TIMER_NIC_ADMISSION,
    LOOM_TIMER_TRANSPORT,
    LOOM_TIMER_CC_NIC,
    /* No argument. */
    LOOM_TIMER_BUS,
    /* The argument is a port. It comes last, to choose among all that the other timers brought. */
    LOOM_TIMER_DEPARTURE = LOOM_TIMER_CLIENT + 1,
};
