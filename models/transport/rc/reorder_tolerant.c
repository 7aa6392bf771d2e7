/* Reorder-tolerant selective repeat: a sender that reads each NAK of selective repeat as a
 * selective acknowledgement, and no more. A packet is lost once a switch has trimmed it, or a
 * timeout has passed since it was sent, or under fast_resend much later ones have arrived. It then
 * leaves the window, and goes again when there is room. */
#include "models/transport/rc/selective.h"

enum { IN_FLIGHT, ARRIVED, LOST, IN_FLIGHT_AGAIN /* so that it gets no second fast resend */ };

typedef struct {
    loom_selective_config config;
    uint8_t *fates;    /* by number modulo the capacity, from `cleared` on */
    uint64_t capacity; /* a power of 2, or 0 */
    uint64_t cleared;  /* all below this are acknowledged, and have no fate */
    uint64_t timed;    /* all below this had been sent when the timeout last began */
    uint64_t lead;     /* by which a later packet must have overtaken one for a fast resend; or 0 */
    uint64_t judged;   /* none below this is due one any more */
} scoreboard;

static uint8_t *fate_of(scoreboard *board, uint64_t psn) {
    if (psn - board->cleared >= board->capacity) {
        uint64_t capacity = UINT64_C(1) << g_bit_storage(MAX(psn - board->cleared, 63));
        uint8_t *fates = g_malloc0(capacity);
        for (uint64_t i = board->cleared; i < board->cleared + board->capacity; i++)
            fates[i & (capacity - 1)] = board->fates[i & (board->capacity - 1)];
        g_free(board->fates);
        board->fates = fates;
        board->capacity = capacity;
    }
    return &board->fates[psn & (board->capacity - 1)];
}

/* `resend` stays at the first that is lost. */
static void set_fate(scoreboard *board, loom_send_window *window, uint64_t psn, uint8_t fate) {
    uint8_t *own = fate_of(board, psn);
    window->held += (uint32_t)((fate == ARRIVED) - (*own == ARRIVED));
    window->lost += (uint32_t)((fate == LOST) - (*own == LOST));
    *own = fate;
    window->resend = fate == LOST ? MIN(window->resend, psn) : window->resend;
    if (window->lost == 0)
        window->resend = LOOM_NO_PSN;
    while (window->lost > 0 && *fate_of(board, window->resend) != LOST)
        window->resend++;
}

static void *open_board(loom_send_window *window, const loom_selective_config *config,
                        loom_scheme_path path) {
    scoreboard *board = g_new(scoreboard, 1);
    *board = (scoreboard){.config = loom_selective_for(config, path), .cleared = window->acked};
    if (config->fast_resend != LOOM_AUTO)
        board->lead = (uint64_t)(config->fast_resend * (double)path.packets_in_rtt) + 1;
    if (board->config.window != LOOM_AUTO)
        window->span = (uint32_t)board->config.window;
    return board;
}

static void close_board(void *board) {
    g_free(((scoreboard *)board)->fates);
    g_free(board);
}

/* LOOM_NO_PSN unless it has been sent, and is not yet covered by an ACK. */
static uint64_t outstanding(const loom_send_window *window, uint32_t psn) {
    uint64_t whole = window->acked + (uint32_t)(psn - (uint32_t)window->acked);
    return whole < window->next ? whole : LOOM_NO_PSN;
}

static loom_recovery resend_fast(scoreboard *board, loom_send_window *window, uint64_t arrived) {
    uint32_t lost = window->lost;
    board->judged = MAX(board->judged, window->acked);
    for (; arrived != LOOM_NO_PSN && board->judged + board->lead <= arrived; board->judged++)
        if (*fate_of(board, board->judged) == IN_FLIGHT)
            set_fate(board, window, board->judged, LOST);
    return window->lost > lost ? LOOM_RECOVERY_RESENDS : LOOM_RECOVERY_NONE;
}

static loom_recovery on_reply(void *state, loom_send_window *window, const loom_reply *reply) {
    scoreboard *board = state;
    board->timed = board->cleared < window->acked ? window->next : board->timed;
    for (; (window->held + window->lost > 0 || board->lead) && board->cleared < window->acked;
         board->cleared++)
        set_fate(board, window, board->cleared, IN_FLIGHT);
    board->cleared = window->acked;
    for (uint64_t left = reply->is_nak ? (uint64_t)reply->arrived_before << 1 | 1 : 0; left;
         left &= left - 1) {
        uint64_t psn = outstanding(window, reply->answers - (uint32_t)__builtin_ctzll(left));
        if (psn != LOOM_NO_PSN)
            set_fate(board, window, psn, ARRIVED);
    }
    return board->lead ? resend_fast(board, window, outstanding(window, reply->answers))
                       : LOOM_RECOVERY_NONE;
}

static bool lose(scoreboard *board, loom_send_window *window, uint64_t psn) {
    bool is_news = psn < window->next &&
                   (*fate_of(board, psn) == IN_FLIGHT || *fate_of(board, psn) == IN_FLIGHT_AGAIN);
    if (is_news)
        set_fate(board, window, psn, LOST);
    return is_news;
}

static bool on_trim(void *board, loom_send_window *window, uint32_t psn) {
    return lose(board, window, outstanding(window, psn));
}

static void on_all_overdue(void *board, const loom_send_window *window) {
    ((scoreboard *)board)->timed = window->next;
}

static loom_recovery on_timeout(void *state, loom_send_window *window,
                                uint64_t message_start G_GNUC_UNUSED) {
    scoreboard *board = state;
    set_fate(board, window, window->acked, LOST);
    for (uint64_t psn = window->acked; psn < board->timed; psn++)
        lose(board, window, psn);
    board->timed = window->next;
    return LOOM_RECOVERY_RESENDS;
}

static void on_resend(void *board, loom_send_window *window) {
    set_fate(board, window, window->resend,
             ((scoreboard *)board)->lead ? IN_FLIGHT_AGAIN : IN_FLIGHT);
}

static loom_time early_timeout(const void *board, const loom_send_window *window) {
    return loom_selective_timeout(&((const scoreboard *)board)->config, window);
}

const loom_recovery_scheme loom_reorder_tolerant_scheme = {
    .title = "selective repeat",
    .open = open_board,
    .close = close_board,
    .on_reply = on_reply,
    .on_all_overdue = on_all_overdue,
    .on_timeout = on_timeout,
    .on_trim = on_trim,
    .on_resend = on_resend,
    .early_timeout = early_timeout,
    .receive = loom_selective_receive,
    .release = loom_selective_release,
};
