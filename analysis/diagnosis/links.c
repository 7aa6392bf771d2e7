/* This detector finds links that were down, lost frames or ran slowly. */
#include "analysis/diagnosis/detectors.h"

#define CODEWORD_BYTES 642.5
#define RARE 0.01 /* errors that a sound link is expected to have */

static void note_trouble(void *context, loom_table_id table G_GNUC_UNUSED, const void *data) {
    static const char *const errors[] = {"flap_count", "link_down_events_phy", "rx_crc_errors_phy",
                                         "SAI_PORT_STAT_IF_IN_ERRORS", NULL};
    const loom_detection *self = context;
    const loom_counter_sample *row = data;
    if (row->node >= self->layout->nodes->len ||
        row->port >= self->first_port[row->node + 1] - self->first_port[row->node] ||
        !g_strv_contains(errors, row->name))
        return;
    loom_span *span =
        &self->trouble[loom_detection_port(self, self->first_port[row->node] + row->port)->link];
    *span = (loom_span){span->to ? span->from : row->time_ps - row->interval_ps,
                        MIN(row->time_ps, loom_reader_sim_time(self->reader))};
}

static void say_when(const loom_detection *self, GString *text, const loom_port_row *port) {
    loom_span span = self->trouble[port->link];
    if (span.to)
        g_string_append_printf(text, " between %s and %s", TIME(span.from), TIME(span.to));
}

bool loom_nics_may_have_lost(const loom_detection *self) {
    bool any = false;
    for (guint i = 0; i < self->ports->len; i++) {
        const loom_port_row *port = loom_detection_port(self, i);
        any |= self->tiers[port->node] == LOOM_TIER_HOST &&
               (port->naks_received || port->ack_timeouts ||
                !loom_sees(self, port, LOOM_SEES_TRANSPORT));
    }
    return any;
}

void loom_say_recovery(const loom_detection *self, GString *text) {
    int64_t timeouts = 0, resent = 0, naks = 0, failed = 0;
    bool is_seen = false;
    for (guint i = 0; i < self->ports->len; i++) {
        const loom_port_row *port = loom_detection_port(self, i);
        timeouts += port->ack_timeouts;
        resent += port->resent_packets;
        naks += port->naks_received;
        failed += port->failed_qps;
        is_seen |= loom_sees(self, port, LOOM_SEES_TRANSPORT);
    }
    if (is_seen)
        g_string_append_printf(text, "; over all NICs, ACK timeouts: %s, %s: %s", COUNT(timeouts),
                               loom_has_only_counters(self) ? "NAKs" : "packets sent again",
                               COUNT(loom_has_only_counters(self) ? naks : resent));
    if (failed)
        g_string_append_printf(text, ", queue pairs out of retries: %s", COUNT(failed));
}

/* What the links beside it carried in its place, as far as that made them the bottleneck. */
static double cost_of_detour(const loom_detection *self, const loom_port_row *port) {
    const loom_port_row *up = self->ends[2 * (size_t)port->link];
    double busiest = 0, rate = 0, missing = 0;
    for (uint32_t i = self->first_port[up->node]; i < self->first_port[up->node + 1]; i++) {
        const loom_port_row *own = loom_detection_port(self, i);
        if (self->tiers[own->peer_node] != self->tiers[up->peer_node])
            continue;
        busiest = fmax(
            busiest, fmax(loom_port_busy_time(own), loom_port_busy_time(loom_far_port(self, own))));
        rate += (double)own->rate_bps;
        missing += own->down_ps > 0 && (double)own->down_ps >= (double)up->down_ps / 2
                       ? (double)own->rate_bps
                       : 0;
    }
    return fmax(fmin(busiest * missing / fmax(rate, 1), busiest - self->nic_time), 0);
}

static void say_outage(const loom_detection *self, GString *text, const loom_port_row *port,
                       bool is_whole, int64_t times, int64_t down) {
    bool is_counted = loom_sees(self, port, LOOM_SEES_OUTAGES) ||
                      loom_sees(self, loom_far_port(self, port), LOOM_SEES_OUTAGES),
         is_down = loom_view_of(self, port)->is_down;
    g_string_assign(text, is_whole ? "all its links" : "it");
    if (is_down && down > 0 && times == 1) {
        g_string_append(text, " showed as down in both snapshots");
    } else if (!is_counted && !is_down) {
        g_string_append(text, " may have been down, as both ends discarded what no queue dropped");
    } else {
        g_string_append_printf(text, " went down %s%s%s", times > 1 ? COUNT(times) : "once",
                               times > 1 ? " times" : "", is_down ? ", with no return" : "");
        say_when(self, text, port);
    }
    if (!loom_has_only_counters(self))
        g_string_append_printf(text, ", for %s in all", TIME(down));
}

/* The ports from `first` up to `end` are one link, or all that a node has. */
static void find_outage(loom_detection *self, const loom_port_row *first,
                        const loom_port_row *end) {
    bool is_whole = end - first > 1,
         is_switch = is_whole && self->tiers[first->node] != LOOM_TIER_HOST;
    int64_t drops = 0, down = INT64_MAX, times = is_whole ? first->isolations : first->link_downs;
    double detour = 0;
    const loom_port_row *example = first;
    for (const loom_port_row *port = first; port < end; port++) {
        if (port->link_downs > times) /* it has trouble of its own */
            continue;
        drops += port->down_drops + loom_far_port(self, port)->down_drops;
        down = MIN(down, port->down_ps);
        detour = fmax(detour, cost_of_detour(self, port));
        self->is_explained[port->link] = true;
        example = port;
    }
    if (down == INT64_MAX)
        return;
    double lost = loom_has_only_counters(self)
                      ? NAN
                      : loom_cost_of_drops(self, drops) + fmin(detour, (double)down);
    const char *kind = times > 1 ? "flap" : "link_down";
    GString *text = loom_add_finding(
        self, NULL,
        (loom_finding){is_switch ? "switch_down" : kind,
                       is_whole ? g_strdup(loom_node_name(self->layout, first->node))
                                : loom_detection_name(self, first),
                       true, lost,
                       .advice = times > 1 && !is_switch
                                     ? "shut the port until its cable and optics are replaced"
                                     : "repair it; faster detection shortens the stall, as does a "
                                       "shorter first timeout (nic.adaptive_timeout)",
                       .packets = (double)drops});
    say_outage(self, text, example, is_whole, times, down);
    g_string_append_printf(text, ", and lost %s packets", COUNT(drops));
    loom_say_recovery(self, text);
}

static void find_outages(loom_detection *self) {
    for (uint32_t node = self->layout->nodes->len; node-- > 0;) {
        const loom_port_row *first = loom_detection_port(self, self->first_port[node]),
                            *end = loom_detection_port(self, self->first_port[node + 1]);
        bool any_new = false;
        for (const loom_port_row *port = first; port < end; port++)
            any_new |= !self->is_explained[port->link];
        if (end - first > 1 && first->isolations && any_new)
            find_outage(self, first, end);
    }
    for (size_t link = 0; link < self->links->len; link++)
        if (self->ends[2 * link]->link_downs && !self->is_explained[link])
            find_outage(self, self->ends[2 * link], self->ends[2 * link] + 1);
}

/* What most links between the same two tiers are built to. */
typedef struct {
    double rate; /* bit/s */
    double loss; /* the probability that a packet is lost */
    double ber;  /* the bit error rate */
} norm;

static size_t class_of(const loom_detection *self, size_t link) {
    return (size_t)self->tiers[self->ends[2 * link]->node] * LOOM_TIER_COUNT +
           self->tiers[self->ends[2 * link]->peer_node];
}

static norm norm_of(const loom_detection *self, size_t class) {
    g_autoptr(GArray) rates = g_array_new(FALSE, FALSE, sizeof(double));
    g_autoptr(GArray) seen_rates = g_array_new(FALSE, FALSE, sizeof(double));
    g_autoptr(GArray) bers = g_array_new(FALSE, FALSE, sizeof(double));
    g_autoptr(GArray) losses = g_array_new(FALSE, FALSE, sizeof(double));
    for (size_t i = 0; i < self->links->len; i++) {
        const loom_link_row *link = &g_array_index(self->links, loom_link_row, i);
        if (class_of(self, i) != class)
            continue;
        g_array_append_vals(rates, &(double){(double)self->ends[2 * i]->rate_bps}, 1);
        if (loom_sees(self, self->ends[2 * i], LOOM_SEES_RATE))
            g_array_append_vals(seen_rates, &(double){(double)self->ends[2 * i]->rate_bps}, 1);
        g_array_append_vals(bers, &link->ber, 1);
        g_array_append_vals(losses, &link->loss, 1);
    }
    /* The topology may have a whole tier's rate wrong. */
    GArray *known = seen_rates->len > 1 ? seen_rates : rates;
    if (isnan(loom_median_of(known)))
        return (norm){0};
    /* Where over a quarter are slower, the mix is by design. */
    return (norm){g_array_index(known, double, (known->len + 2) / 4), loom_median_of(losses),
                  loom_median_of(bers)};
}

/* A run counts errors in frames only. Real ports also count those in the idle time between. */
static double bytes_at_risk(const loom_detection *self, const loom_port_row *port) {
    return loom_has_only_counters(self)
               ? (double)port->rate_bps * self->diagnosis->run_time / (double)LOOM_BYTE_AT_1BPS
               : (double)port->tx_bytes;
}

/* The most errors that chance could give a link that is built like its kind, or is a long one. */
static double allowance_of(const loom_detection *self, size_t link, norm usual) {
    const loom_link_row *built = &g_array_index(self->links, loom_link_row, link);
    const loom_port_row *a = self->ends[2 * link], *b = self->ends[2 * link + 1];
    bool is_long =
        self->tiers[a->node] == LOOM_TIER_BORDER && self->tiers[b->node] == LOOM_TIER_BORDER;
    double mean =
        (is_long ? built->loss : usual.loss) * (double)(a->tx_packets + b->tx_packets) +
        (is_long ? built->ber : usual.ber) * 8 * (bytes_at_risk(self, a) + bytes_at_risk(self, b));
    /* Where no error at all is due, a second one is no chance. */
    if (loom_has_only_counters(self) && mean < RARE)
        return fmax(built->burst, 1);
    return mean > 0 ? 2 * mean + 8 * fmax(built->burst, 1) : 0;
}

/* A replay takes the link a round trip and a frame. That counts as far as it made the link slower
 * than the busiest NIC. */
static double cost_of_replays(const loom_detection *self, const loom_port_row *port) {
    double delay = (double)g_array_index(self->links, loom_link_row, port->link).delay_ps,
           busy = loom_port_busy_time(port);
    double time =
        (double)port->link_replays * (2 * delay + busy / (double)MAX(port->tx_packets, 1));
    return CLAMP(busy + time - self->nic_time, 0, time);
}

/* Returns its losses, if its errors are no more than its kind of link is expected to have. */
static int64_t find_errors(loom_detection *self, size_t link, norm usual) {
    const loom_port_row *a = self->ends[2 * link], *b = self->ends[2 * link + 1];
    int64_t errors = loom_port_crc_errors(a) + loom_port_crc_errors(b),
            replays = a->link_replays + b->link_replays,
            corrected = a->fec_corrected + b->fec_corrected;
    double codewords = (bytes_at_risk(self, a) + bytes_at_risk(self, b)) / CODEWORD_BYTES;
    /* One dirty connector spoils one direction of a real link. */
    int64_t strained =
        loom_has_only_counters(self) ? 2 * MAX(a->fec_corrected, b->fec_corrected) : corrected;
    if ((double)errors <= allowance_of(self, link, usual) && (double)strained <= codewords / 2)
        return errors - replays;
    GString *text = loom_add_finding(
        self, a,
        (loom_finding){
            "marginal_link", loom_detection_name(self, a), true,
            loom_cost_of_drops(self, errors - replays) +
                fmax(cost_of_replays(self, a), cost_of_replays(self, b)),
            .advice = replays ? "clean its connectors or replace its optics"
                              : "clean its connectors or replace its optics; until then, shut it, "
                                "or use nic.reliability = \"selective\"",
            .packets = (double)errors});
    g_string_printf(text, "%s of its %s frames had CRC errors", COUNT(errors),
                    COUNT(a->tx_packets + b->tx_packets));
    say_when(self, text, a);
    if (replays)
        g_string_append_printf(text, "; the link replayed %s", COUNT(replays));
    if (corrected)
        g_string_append_printf(text, "; FEC corrected %s codewords and failed on %s",
                               COUNT(corrected),
                               COUNT(a->fec_uncorrectable + b->fec_uncorrectable));
    loom_say_recovery(self, text);
    return 0;
}

static void find_slowness(loom_detection *self, size_t link, norm usual) {
    const loom_port_row *a = self->ends[2 * link], *b = self->ends[2 * link + 1];
    const loom_port_row *worse = a->slowed_ps + (int64_t)loom_port_busy_time(a) >
                                         b->slowed_ps + (int64_t)loom_port_busy_time(b)
                                     ? a
                                     : b;
    bool has_peers = self->tiers[a->node] != self->tiers[b->node];
    double full_rate = fmax(has_peers ? usual.rate : 0, (double)a->rate_bps);
    double took = loom_port_sending_time(worse),
           due = (double)worse->tx_bytes * (double)LOOM_BYTE_AT_1BPS / full_rate;
    bool has_fallen = a->rate_bps < g_array_index(self->links, loom_link_row, link).rate_bps &&
                      (double)a->rate_bps < full_rate;
    if (!loom_sees(self, a, LOOM_SEES_RATE) ||
        (!a->slowed_ps && !b->slowed_ps && !has_fallen && !loom_is_notable(self, took - due)))
        return;
    GString *text = loom_add_finding(
        self, a,
        (loom_finding){"slow_link", loom_detection_name(self, a), true,
                       fmax(took - due, (double)MAX(a->slowed_ps, b->slowed_ps)),
                       .advice = "check the speed and lanes that it negotiated; until "
                                 "then, keep traffic off it"});
    g_string_printf(text, "%s from %s took %s on the wire, where %s takes %s",
                    SIZE(worse->tx_bytes), loom_node_name(self->layout, worse->node), TIME(took),
                    RATE(full_rate), TIME(due));
    if (has_fallen)
        g_string_append_printf(text, "; its utilisation is that of a link of %s",
                               RATE(a->rate_bps));
}

void loom_find_faulty_links(loom_detection *self) {
    norm norms[LOOM_TIER_COUNT * LOOM_TIER_COUNT];
    for (size_t i = 0; i < G_N_ELEMENTS(norms); i++)
        norms[i] = norm_of(self, i);
    loom_detection_scan(self, LOOM_TABLE_COUNTERS, note_trouble, self);
    find_outages(self);
    int64_t expected = 0, most = 0;
    size_t worst = 0;
    for (size_t link = 0; link < self->links->len; link++) {
        int64_t errors = find_errors(self, link, norms[class_of(self, link)]);
        find_slowness(self, link, norms[class_of(self, link)]);
        expected += errors;
        worst = errors > most ? link : worst;
        most = MAX(most, errors);
    }
    if (!expected || !loom_is_notable(self, loom_cost_of_drops(self, expected)))
        return;
    GString *text = loom_add_finding(
        self, NULL,
        (loom_finding){"link_loss", loom_detection_name(self, self->ends[2 * worst]), false,
                       loom_cost_of_drops(self, expected),
                       .advice = "choose a nic.reliability that resends less: selective, "
                                 "or over long links one of SDR's"});
    g_string_printf(text, "links that are built to lose packets lost %s, and this one %s",
                    COUNT(expected), COUNT(most));
    loom_say_recovery(self, text);
}
