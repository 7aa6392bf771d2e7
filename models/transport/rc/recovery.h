/* A recovery scheme is a reliable connection's rules for sequence numbers, at both ends. An ACK or
 * NAK carries the number that the receiver expects next. Packets that come in order, with no gap
 * before them, need no scheme's help.
 *
 * A sender's *scoreboard* is whatever its scheme keeps about single packets. */
#pragma once

#include "models/nic/send_window.h"
#include "scenario/schema/param.h"

#define LOOM_IF_SCHEME_TIMEOUTS "timeouts that the congestion control does not set"
#define LOOM_IF_GAPS_WAIT "selective repeat that waits for gaps"

typedef struct {
    bool is_nak;
    uint32_t answers;        /* the packet that drew it */
    uint32_t arrived_before; /* as in loom_header */
    uint64_t message_start;  /* the first packet of the oldest message */
} loom_reply;

typedef enum {
    LOOM_RECOVERY_NONE,
    LOOM_RECOVERY_RESENDS, /* single packets */
    LOOM_RECOVERY_REWINDS, /* all from the window's `next`, which is in the oldest message */
} loom_recovery;

/* What a data packet adds to its message. */
typedef struct {
    const struct loom_message *ends; /* if it is the last */
    uint32_t payload;                /* bytes */
    bool present;
} loom_piece;

typedef struct {
    uint32_t expected; /* the PSN that is next in order */
    uint32_t
        message_start; /* under a scheme that forgets: the first PSN of the message under way */
    uint32_t highest;  /* under such a scheme: the most that `expected` has been */
    bool nak_sent;     /* for the present gap */
    void *held;        /* the packets past a gap, in one block; or NULL */
} loom_receive_window;

typedef enum {
    LOOM_ARRIVAL_IN_ORDER,
    LOOM_ARRIVAL_DUPLICATE,  /* repeat the ACK */
    LOOM_ARRIVAL_OPENS_GAP,  /* send a NAK */
    LOOM_ARRIVAL_BEYOND_GAP, /* say nothing */
} loom_arrival;

typedef struct {
    int64_t bdp;        /* packets that fill the path and an ACK's interval; 0 if a window rules */
    loom_time base_rtt; /* of the idle path */
    int64_t packets_in_rtt; /* at the line rate */
} loom_scheme_path;

/* The settings under nic.selective. */
typedef struct {
    int gap;        /* a loom_gap_rule */
    int64_t window; /* packets, or LOOM_AUTO */
    int64_t few_packets;
    loom_time low_timeout;  /* with few packets in flight; or LOOM_AUTO */
    loom_time high_timeout; /* with more; or LOOM_AUTO */
    double fast_resend;     /* bandwidth-delay products, or LOOM_AUTO for never */
} loom_selective_config;

typedef enum { LOOM_GAP_AUTO, LOOM_GAP_IS_LOSS, LOOM_GAP_WAITS } loom_gap_rule;

/* All hooks but on_reply, on_timeout and receive may be NULL. */
typedef struct {
    const char *title;
    bool forgets; /* a loss undoes what the receiver had of the message */

    /* Returns a scoreboard. A scheme that has one hears of every ACK, and not only of NAKs. */
    void *(*open)(loom_send_window *window, const loom_selective_config *config,
                  loom_scheme_path path);
    void (*close)(void *board);
    /* After the reply's cumulative part has been applied. */
    loom_recovery (*on_reply)(void *board, loom_send_window *window, const loom_reply *reply);
    /* Before on_timeout, if even the newest packet is overdue. */
    void (*on_all_overdue)(void *board, const loom_send_window *window);
    loom_recovery (*on_timeout)(void *board, loom_send_window *window, uint64_t message_start);
    /* A switch has cut the packet to its header. Returns whether that is news. */
    bool (*on_trim)(void *board, loom_send_window *window, uint32_t psn);
    /* `resend` has been sent. */
    void (*on_resend)(void *board, loom_send_window *window);
    /* A timeout that comes before nic.ack_timeout. */
    loom_time (*early_timeout)(const void *board, const loom_send_window *window);

    loom_arrival (*receive)(loom_receive_window *window, uint32_t psn, loom_piece piece);
    /* A piece that was held back, and is now in order; or one that is not present. */
    loom_piece (*release)(loom_receive_window *window);
} loom_recovery_scheme;

extern const loom_recovery_scheme loom_go_back_n_scheme, loom_go_back_0_scheme,
    loom_selective_scheme, loom_reorder_tolerant_scheme;
