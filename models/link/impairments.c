/* What a bad link does to frames: it is down or slow, or it loses, delays or repeats them. Each
 * port draws from a random stream of its own. */
#include "models/common/extension.h"
#include "models/link/port.h"

#include <math.h>

void loom_port_impair(loom_port *port, loom_time now, bool is_down, int64_t rate,
                      const loom_signal *signal) {
    loom_port_detail *detail = port->detail;
    detail->totals.link_downs += is_down && !detail->is_down;
    detail->totals.down_ps += detail->is_down ? MAX(now - detail->down_since, 0) : 0;
    detail->down_since = now;
    detail->is_down = is_down;
    detail->signal = signal;
    detail->odds[0] = detail->odds[1] = (loom_link_odds){0};
    detail->carry = rate == detail->rate ? detail->carry : 0;
    detail->rate = rate;
    detail->odd_bits = LOOM_BYTE_AT_1BPS % rate;
    port->ps_per_byte = (uint32_t)(LOOM_BYTE_AT_1BPS / rate);
    port->features |= LOOM_PORT_IMPAIRED;
}

static bool happens(loom_port_detail *detail, double chance) {
    return loom_random_unit(&detail->random) < chance;
}

/* Spells are counted in packets, and bad ones come often enough to give the cable's loss. */
static bool is_lost_in_burst(loom_port_detail *detail, const loom_flaws *flaws, bool is_first) {
    double bad_share = MIN(detail->edge->cable.loss / flaws->burst_loss, 1);
    double stays = 1 - 1 / flaws->burst, begins = bad_share / (1 - bad_share) / flaws->burst;
    detail->is_in_bad_spell = happens(detail, is_first                  ? bad_share
                                              : detail->is_in_bad_spell ? stays
                                                                        : begins);
    return detail->is_in_bad_spell && happens(detail, flaws->burst_loss);
}

static double codewords_corrected(const loom_signal *signal, int64_t length) {
    return 8 * (double)length / signal->codeword_bits * signal->corrected;
}

/* Up or down by chance, so that the mean is kept. */
static int64_t rounded(loom_port_detail *detail, double value) {
    return (int64_t)(value + loom_random_unit(&detail->random));
}

static bool defeats_fec(loom_port_detail *detail, int64_t bytes) {
    const loom_signal *signal = detail->signal;
    bool lost = happens(detail, loom_signal_loss(signal, bytes));
    detail->totals.fec_corrected += rounded(detail, codewords_corrected(signal, bytes));
    detail->totals.fec_uncorrectable += lost && signal->codeword_bits > 1;
    return lost;
}

/* Probes and echoes have no number, so that they do not shift those of the packets to drop. */
static bool is_chosen_to_drop(loom_port *port, const loom_packet *packet) {
    loom_port_detail *detail = port->detail;
    if (packet->kind == LOOM_PACKET_PROBE || packet->kind == LOOM_PACKET_ECHO) {
        detail->unnumbered++;
        return false;
    }
    int64_t number = port->tx_packets - detail->unnumbered;
    bool is_chosen = detail->edge->drop_every && number % detail->edge->drop_every == 0;
    for (; detail->next_drop && *detail->next_drop == number; detail->next_drop++)
        is_chosen = true;
    return is_chosen;
}

static double bit_error_loss(const loom_flaws *flaws, int64_t length) {
    return -expm1(8.0 * (double)length * log1p(-flaws->bit_error_rate));
}

static bool is_damaged(loom_port *port, int64_t length, bool is_first) {
    loom_port_detail *detail = port->detail;
    const loom_flaws *flaws = detail->edge->flaws;
    bool damaged = loom_link_has_bursts(port) ? is_lost_in_burst(detail, flaws, is_first)
                                              : happens(detail, detail->edge->cable.loss);
    if (flaws && flaws->bit_error_rate > 0)
        damaged |= happens(detail, bit_error_loss(flaws, length));
    if (detail->signal && !detail->is_down)
        damaged |= defeats_fec(detail, length);
    return damaged;
}

loom_time loom_link_replay_wait(const loom_port *port) {
    return 2 * port->detail->edge->cable.delay + port->detail->retry->response;
}

/* The frames that the far end discards before each replay. A bad spell may end among them. */
static int64_t discarded(const loom_port *port, loom_time frame_time) {
    enum { MOST_DISCARDED = 4096 };
    return MIN(loom_link_replay_wait(port) / frame_time, MOST_DISCARDED);
}

/* The frame is lost if its last try is damaged too. */
static void replay(loom_port *port, int64_t length, loom_time frame_time, loom_link_fate *fate) {
    loom_port_detail *detail = port->detail;
    bool damaged = true;
    for (int64_t i = 0; damaged && i < detail->retry->replays; i++) {
        for (int64_t j = loom_link_has_bursts(port) ? discarded(port, frame_time) : 0; j > 0; j--)
            is_lost_in_burst(detail, detail->edge->flaws, false);
        fate->stall += loom_link_replay_wait(port) + frame_time;
        detail->totals.link_replays++;
        damaged = is_damaged(port, length, false);
    }
    fate->is_lost |= damaged;
}

loom_link_fate loom_link_try(loom_port *port, const loom_packet *packet, loom_time frame_time) {
    loom_port_detail *detail = port->detail;
    int64_t length = loom_frame_length(port, packet);
    loom_link_fate fate = {0};
    bool damaged = is_damaged(port, length, port->tx_packets == 1);
    if (damaged && detail->retry && !detail->is_down)
        replay(port, length, MAX(frame_time, 1), &fate);
    else
        fate.is_lost = damaged || detail->is_down;
    fate.is_lost |= is_chosen_to_drop(port, packet);
    fate.is_lost |= detail->longest_frame && length > detail->longest_frame;
    detail->totals.down_drops += detail->is_down;
    return fate;
}

bool loom_link_loses(loom_port *port, loom_time now, const loom_packet *packet) {
    loom_link_fate fate = loom_link_try(port, packet, port->free_at - now);
    if (fate.stall) {
        port->detail->replaying_until = port->free_at += fate.stall;
        port->detail->stalled_for += fate.stall;
    }
    return fate.is_lost;
}

/* The chances that a frame is damaged, where the cable damages a share `loss` of them. */
static loom_link_odds odds_with(const loom_port *port, int64_t length, double loss) {
    const loom_port_detail *detail = port->detail;
    const loom_flaws *flaws = detail->edge->flaws;
    double by_signal = detail->signal ? loom_signal_loss(detail->signal, length) : 0;
    loss += flaws ? (1 - loss) * bit_error_loss(flaws, length) : 0;
    loss += (1 - loss) * by_signal;
    return (loom_link_odds){length, loss, by_signal, -log1p(-loss)};
}

/* The last answer is kept, as nearly all frames have one of two lengths. */
static loom_link_odds odds_of(const loom_port *port, int64_t length) {
    loom_port_detail *detail = port->detail;
    loom_link_odds *kept = &detail->odds[length > detail->wire->least_frame * 2];
    if (kept->length != length)
        *kept = odds_with(port, length, detail->edge->cable.loss);
    return *kept;
}

double loom_link_damage(const loom_port *port, int64_t length) {
    return odds_of(port, length).damage;
}

double loom_link_give_up_chance(const loom_port *port, int64_t length, loom_time frame_time) {
    const loom_edge *edge = port->detail->edge;
    double again = edge->cable.loss;
    if (loom_link_has_bursts(port))
        again += edge->flaws->burst_loss *
                 pow(1 - 1 / edge->flaws->burst, 1 + (double)discarded(port, MAX(frame_time, 1)));
    return loom_link_damage(port, length) *
           pow(odds_with(port, length, MIN(again, 1)).damage, (double)port->detail->retry->replays);
}

/* Independent errors need a draw only for each damaged frame, of the sound ones before it. */
loom_link_fate loom_link_try_many(loom_port *port, int64_t frames, int64_t length,
                                  loom_time frame_time) {
    loom_port_detail *detail = port->detail;
    loom_link_fate fate = {0};
    frame_time = MAX(frame_time, 1);
    if (loom_link_has_bursts(port)) {
        while (frames-- > 0)
            if (is_damaged(port, length, false))
                replay(port, length, frame_time, &fate);
        return fate;
    }
    const loom_signal *signal = detail->signal;
    const loom_link_odds odds = odds_of(port, length);
    if (signal)
        detail->totals.fec_corrected +=
            rounded(detail, codewords_corrected(signal, frames * length));
    for (double left = (double)frames, draw; left > 0;) {
        draw = loom_random_unit(&detail->random);
        if (draw >= left * odds.damage) /* which mostly spares the logarithm */
            break;
        left -= 1 + floor(-log1p(-draw) / odds.hazard);
        if (left < 0)
            break;
        if (signal && signal->codeword_bits > 1)
            detail->totals.fec_uncorrectable += happens(detail, odds.by_signal / odds.damage);
        replay(port, length, frame_time, &fate);
    }
    return fate;
}

void loom_link_add_mean_replays(const loom_port *port, double frames, int64_t length,
                                double rounding, loom_port_row *row) {
    const loom_signal *signal = port->detail->signal;
    const loom_link_odds odds = odds_of(port, length);
    double tries = frames / (1 - odds.damage);
    row->link_replays += (int64_t)(tries * odds.damage + rounding);
    if (!signal)
        return;
    row->fec_corrected += (int64_t)(tries * codewords_corrected(signal, length) + rounding);
    if (signal->codeword_bits > 1)
        row->fec_uncorrectable += (int64_t)(tries * odds.by_signal + rounding);
}

static gboolean has_passed(void *time, void *unused G_GNUC_UNUSED, void *now) {
    return (loom_time)GPOINTER_TO_SIZE(time) < *(const loom_time *)now;
}

/* The first odd picosecond from `time` on that no other late packet has. */
static loom_time book_late_arrival(loom_port_detail *detail, loom_time now, loom_time time) {
    if (!detail->late_arrivals)
        detail->late_arrivals = g_hash_table_new(NULL, NULL);
    if (g_hash_table_size(detail->late_arrivals) > 2 * detail->late_arrivals_kept) {
        g_hash_table_foreach_remove(detail->late_arrivals, has_passed, &now);
        detail->late_arrivals_kept = g_hash_table_size(detail->late_arrivals);
    }
    time |= 1;
    while (!g_hash_table_add(detail->late_arrivals, GSIZE_TO_POINTER((gsize)time)))
        time += 2;
    return time;
}

/* Late ones arrive at odd picoseconds and the others at even ones, as no two may tie. */
void loom_link_propagate_with_strays(loom_port *port, loom_node *node, const loom_packet *packet) {
    loom_port_detail *detail = port->detail;
    const loom_flaws *flaws = detail->edge->flaws;
    loom_time due = (port->free_at + port->flight + 1) & ~(loom_time)1;
    for (int copies = 1 + happens(detail, flaws->duplicate); copies > 0; copies--) {
        bool is_late = copies == 2 || happens(detail, flaws->reorder);
        double delay = is_late ? loom_random_unit(&detail->random) * (double)flaws->stray_delay : 0;
        loom_packet *sent = loom_node_send(
            node, packet, port->peer, port->peer_port,
            is_late ? book_late_arrival(detail, node->now, due + (loom_time)delay) : due);
        if (copies == 1)
            continue;
        detail->lost_bytes -= packet->wire_bytes;
        loom_credits_spend(port, node, packet);
        if (loom_extension_of(packet))
            sent->header.extension = loom_extension_copy(node, packet->header.extension);
    }
}
