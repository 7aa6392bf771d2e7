/* A queue pair's packets, counted in 64 bits from its first. On the wire a packet sequence number
 * (PSN) is the low 32.
 *
 *       acknowledged | in flight | to be sent again | never sent |
 *                  acked        next             highest       limit
 *
 * The transport moves all but `limit`. The NIC reads them to tell whether the queue pair may send.
 * Always acked <= next <= highest. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LOOM_NO_PSN UINT64_MAX

typedef struct {
    uint64_t acked;
    uint64_t next;
    uint64_t highest;
    uint64_t limit;   /* the least of what is queued, permitted and admitted */
    uint64_t awaited; /* an ACK of all below this has been asked for */
    uint64_t resend;  /* a single packet that is to go before `next`, or LOOM_NO_PSN */
    uint32_t held;    /* packets past `acked` that the receiver is known to have */
    uint32_t lost;    /* packets that are known to be lost, and wait for room in the window */
    uint32_t span;    /* `next` stays within this many packets of `acked` */
} loom_send_window;

/* Returns whether the ACK or NAK covers anything new. */
static inline bool loom_window_acknowledge(loom_send_window *window, uint32_t expected) {
    int32_t gained = (int32_t)(expected - (uint32_t)window->acked);
    if (gained <= 0)
        return false;
    window->acked += (uint32_t)gained;
    if (window->next < window->acked)
        window->next = window->acked;
    return true;
}

static inline bool loom_window_awaits_ack(const loom_send_window *window) {
    return window->awaited > window->acked;
}

static inline int64_t loom_window_in_flight(const loom_send_window *window) {
    return (int32_t)((uint32_t)(window->next - window->acked) - window->held - window->lost);
}
