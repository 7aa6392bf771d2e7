/* Go-back-N: the rules for sequence numbers at both ends. An ACK or NAK carries the number that the
 * receiver expects next. The sender counts in 64 bits, and packets carry the low 32. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*   acknowledged | in flight | to be sent again | never sent |
 *              acked        next             highest       posted */
typedef struct {
    uint64_t acked, next, highest, posted;
    uint64_t awaited; /* an ACK of all below this has been asked for */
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

static inline void loom_window_rewind(loom_send_window *window) {
    window->next = window->awaited = window->acked;
}

static inline bool loom_window_awaits_ack(const loom_send_window *window) {
    return window->awaited > window->acked;
}

typedef struct {
    uint32_t expected;
    bool nak_sent;
} loom_receive_window;

typedef enum {
    LOOM_ARRIVAL_IN_ORDER,
    LOOM_ARRIVAL_DUPLICATE,  /* repeat the ACK */
    LOOM_ARRIVAL_OPENS_GAP,  /* send a NAK */
    LOOM_ARRIVAL_BEYOND_GAP, /* say nothing */
} loom_arrival;

static inline loom_arrival loom_window_receive(loom_receive_window *window, uint32_t psn) {
    int32_t ahead = (int32_t)(psn - window->expected);
    if (ahead < 0)
        return LOOM_ARRIVAL_DUPLICATE;
    bool nak_was_sent = window->nak_sent;
    window->nak_sent = ahead > 0;
    if (ahead > 0)
        return nak_was_sent ? LOOM_ARRIVAL_BEYOND_GAP : LOOM_ARRIVAL_OPENS_GAP;
    window->expected++;
    return LOOM_ARRIVAL_IN_ORDER;
}
