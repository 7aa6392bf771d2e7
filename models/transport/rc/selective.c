/* Selective repeat, after IRN ("Revisiting Network Support for RDMA", SIGCOMM 2018). The receiver
 * keeps packets that come early, and names each in a NAK. The sender repeats each hole below such a
 * packet once, and again after a timeout. */
#include "models/transport/rc/selective.h"

#define LOOM_CONFIG loom_selective_config
const loom_param loom_selective_params[] = {
    {LOOM_KEY(gap), .type = LOOM_PARAM_CHOICE, .fallback = "auto",
     .choices = (const char *const[]){"auto", "loss", "wait", NULL},
     .help = "What a sender makes of a gap. loss: it repeats the packet at once. wait: only after "
             "a timeout, or if a switch has trimmed it. auto: wait where packets are sprayed or "
             "trimmed."},
    {LOOM_KEY(window), LOOM_RANGE(COUNT, "1", "1e8"), .fallback = "auto",
     .help = "New packets stay within this many of the oldest missing one. auto: the "
             "bandwidth-delay product, unless the congestion control has a window, or gaps are "
             "waited for."},
    {LOOM_KEY(low_timeout), LOOM_RANGE(TIME, "1us", "100s"), .fallback = "auto",
     .needs = LOOM_IF_SCHEME_TIMEOUTS,
     .help = "The timeout with few packets in flight. auto: 100us, or 2 idle RTTs if longer."},
    {LOOM_KEY(high_timeout), LOOM_RANGE(TIME, "1us", "100s"), .fallback = "auto",
     .needs = LOOM_IF_SCHEME_TIMEOUTS, .packets = LOOM_NEEDS_PACKETS_OR_OUTAGES,
     .help = "The timeout with more. auto: 320us, or 3 idle RTTs if longer."},
    {LOOM_KEY(few_packets), LOOM_RANGE(COUNT, "0", "1e8"), .fallback = "3",
     .needs = LOOM_IF_SCHEME_TIMEOUTS, .help = "The most packets in flight that count as few."},
    {LOOM_KEY(fast_resend), LOOM_RANGE(RATIO, "0.01", "1000"), .keyword = "never",
     .fallback = "never", .needs = LOOM_IF_GAPS_WAIT,
     .help = "Where gaps are waited for, a packet goes again once, without a timeout, when one has "
             "arrived that was sent this many bandwidth-delay products after it."},
    {0}};

/* The packets past a gap, by their number modulo the capacity. */
typedef struct {
    uint32_t capacity; /* a power of 2 */
    uint32_t count;    /* of those that are present */
    loom_piece pieces[];
} ring;

static loom_piece *place_in(ring *held, uint64_t psn) {
    return &held->pieces[psn & (held->capacity - 1)];
}

/* Returns a ring with places for `first` to `last`, which holds what `old` did. */
static ring *make_room(ring *old, uint32_t first, uint32_t last) {
    if (old && last - first < old->capacity)
        return old;
    uint32_t capacity = 1U << g_bit_storage(MAX(last - first, 63));
    ring *held = g_malloc0(sizeof *held + capacity * sizeof(loom_piece));
    held->capacity = capacity;
    held->count = old ? old->count : 0;
    for (uint32_t i = 0; old && i < old->capacity; i++)
        *place_in(held, first + i) = *place_in(old, first + i);
    g_free(old);
    return held;
}

static void hold(ring *held, uint32_t psn, loom_piece piece) {
    held->count += !place_in(held, psn)->present;
    *place_in(held, psn) = piece;
}

static loom_piece take(ring *held, uint64_t psn) {
    loom_piece piece = *place_in(held, psn);
    place_in(held, psn)->present = false;
    held->count -= piece.present;
    return piece;
}

typedef struct {
    loom_selective_config config;
    ring *held;       /* what the receiver is known to have, or NULL */
    uint64_t cleared; /* `held` has nothing below this */
    uint64_t cursor;  /* holes below this have been repeated */
    uint64_t top;     /* what is missing below this is lost */
    uint64_t probe;   /* to be repeated after the holes, or LOOM_NO_PSN */
} scoreboard;

loom_selective_config loom_selective_for(const loom_selective_config *config,
                                         loom_scheme_path path) {
    loom_selective_config own = *config;
    if (own.low_timeout == LOOM_AUTO)
        own.low_timeout = MAX(100 * LOOM_US, 2 * path.base_rtt);
    if (own.high_timeout == LOOM_AUTO)
        own.high_timeout = MAX(320 * LOOM_US, 3 * path.base_rtt);
    return own;
}

static void *open_board(loom_send_window *window, const loom_selective_config *config,
                        loom_scheme_path path) {
    scoreboard *board = g_new(scoreboard, 1);
    *board = (scoreboard){
        .config = loom_selective_for(config, path), .cleared = window->acked, .probe = LOOM_NO_PSN};
    const loom_selective_config *own = &board->config;
    if (own->window != LOOM_AUTO || path.bdp)
        window->span = (uint32_t)MIN(own->window == LOOM_AUTO ? path.bdp : own->window, INT32_MAX);
    return board;
}

static void close_board(void *board) {
    g_free(((scoreboard *)board)->held);
    g_free(board);
}

static bool has_arrived(const scoreboard *board, uint64_t psn) {
    return psn < board->cleared || (board->held && psn - board->cleared < board->held->capacity &&
                                    place_in(board->held, psn)->present);
}

static void find_hole(scoreboard *board, loom_send_window *window) {
    board->cursor = MAX(board->cursor, window->acked);
    while (board->cursor < board->top && has_arrived(board, board->cursor))
        board->cursor++;
    if (board->probe < board->top || has_arrived(board, board->probe))
        board->probe = LOOM_NO_PSN;
    window->resend = board->cursor < board->top ? board->cursor : board->probe;
}

static loom_recovery on_reply(void *state, loom_send_window *window, const loom_reply *reply) {
    scoreboard *board = state;
    for (; board->held && board->held->count && board->cleared < window->acked; board->cleared++)
        take(board->held, board->cleared);
    board->cleared = window->acked;
    int32_t ahead = (int32_t)(reply->answers - (uint32_t)window->acked);
    bool lost = false;
    if (reply->is_nak && ahead > 0) {
        uint64_t psn = window->acked + (uint32_t)ahead;
        board->held = make_room(board->held, (uint32_t)window->acked, reply->answers);
        hold(board->held, reply->answers, (loom_piece){.present = true});
        lost = psn > MAX(board->top, window->acked);
        board->top = MAX(board->top, psn + 1);
    }
    window->held = board->held ? board->held->count : 0;
    find_hole(board, window);
    return lost ? LOOM_RECOVERY_RESENDS : LOOM_RECOVERY_NONE;
}

/* The newest packet goes too. If a whole tail was lost, its NAK then shows every hole at once,
 * where each would otherwise cost a timeout. */
static loom_recovery on_timeout(void *state, loom_send_window *window,
                                uint64_t message_start G_GNUC_UNUSED) {
    scoreboard *board = state;
    board->cursor = window->acked;
    board->top = MAX(board->top, window->acked + 1);
    board->probe = window->next - 1;
    find_hole(board, window);
    return LOOM_RECOVERY_RESENDS;
}

static void on_resend(void *state, loom_send_window *window) {
    scoreboard *board = state;
    if (window->resend == board->probe)
        board->probe = LOOM_NO_PSN;
    else
        board->cursor++;
    find_hole(board, window);
}

static loom_time early_timeout(const void *board, const loom_send_window *window) {
    return loom_selective_timeout(&((const scoreboard *)board)->config, window);
}

loom_arrival loom_selective_receive(loom_receive_window *window, uint32_t psn, loom_piece piece) {
    int32_t ahead = (int32_t)(psn - window->expected);
    if (ahead < 0)
        return LOOM_ARRIVAL_DUPLICATE;
    if (ahead == 0) {
        window->expected++;
        return LOOM_ARRIVAL_IN_ORDER;
    }
    window->held = make_room(window->held, window->expected, psn);
    hold(window->held, psn, piece);
    return LOOM_ARRIVAL_OPENS_GAP;
}

loom_piece loom_selective_release(loom_receive_window *window) {
    ring *held = window->held;
    loom_piece piece = held ? take(held, window->expected) : (loom_piece){0};
    window->expected += piece.present;
    if (held && held->count == 0)
        g_clear_pointer(&window->held, g_free);
    return piece;
}

uint32_t loom_selective_bitmap(const loom_receive_window *window, uint32_t psn) {
    uint32_t bits = 0;
    for (uint32_t i = 0; window->held && i < 32 && (int32_t)(psn - 1 - i - window->expected) > 0;
         i++)
        bits |= (uint32_t)place_in(window->held, psn - 1 - i)->present << i;
    return bits;
}

const loom_recovery_scheme loom_selective_scheme = {
    .title = "selective repeat",
    .open = open_board,
    .close = close_board,
    .on_reply = on_reply,
    .on_timeout = on_timeout,
    .on_resend = on_resend,
    .early_timeout = early_timeout,
    .receive = loom_selective_receive,
    .release = loom_selective_release,
};
