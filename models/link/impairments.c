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

static bool defeats_fec(loom_port_detail *detail, int64_t bytes) {
    const loom_signal *signal = detail->signal;
    bool lost = happens(detail, loom_signal_loss(signal, bytes));
    detail->totals.fec_corrected +=
        (int64_t)(8 * (double)bytes / signal->codeword_bits * signal->corrected +
                  loom_random_unit(&detail->random));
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

static bool is_damaged(loom_port *port, const loom_packet *packet, bool is_first) {
    loom_port_detail *detail = port->detail;
    const loom_flaws *flaws = detail->edge->flaws;
    bool damaged = flaws && flaws->burst != LOOM_AUTO ? is_lost_in_burst(detail, flaws, is_first)
                                                      : happens(detail, detail->edge->cable.loss);
    if (flaws && flaws->bit_error_rate > 0)
        damaged |= happens(detail, -expm1(8.0 * (double)loom_frame_length(port, packet) *
                                          log1p(-flaws->bit_error_rate)));
    if (detail->signal && !detail->is_down)
        damaged |= defeats_fec(detail, loom_frame_length(port, packet));
    return damaged;
}

/* Returns whether the last try is damaged too. A bad spell may end among the frames that the far
 * end discards. */
static bool replay(loom_port *port, loom_time now, const loom_packet *packet) {
    enum { MOST_DISCARDED = 4096 };
    loom_port_detail *detail = port->detail;
    const loom_flaws *flaws = detail->edge->flaws;
    loom_time frame = MAX(port->free_at - now, 1),
              wait = 2 * detail->edge->cable.delay + detail->retry->response;
    bool damaged = true;
    for (int64_t i = 0; damaged && i < detail->retry->replays; i++) {
        for (int64_t j = 0;
             flaws && flaws->burst != LOOM_AUTO && j < MIN(wait / frame, MOST_DISCARDED); j++)
            is_lost_in_burst(detail, flaws, false);
        detail->replaying_until = port->free_at += wait + frame;
        detail->totals.link_replays++;
        damaged = is_damaged(port, packet, false);
    }
    return damaged;
}

bool loom_link_loses(loom_port *port, loom_time now, const loom_packet *packet) {
    loom_port_detail *detail = port->detail;
    bool lost = is_damaged(port, packet, port->tx_packets == 1);
    if (lost && detail->retry && !detail->is_down)
        lost = replay(port, now, packet);
    lost |= is_chosen_to_drop(port, packet);
    lost |= detail->longest_frame && loom_frame_length(port, packet) > detail->longest_frame;
    detail->totals.down_drops += detail->is_down;
    return lost || detail->is_down;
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
