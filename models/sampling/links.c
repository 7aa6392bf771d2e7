/* The sampler's view of the links: which of their counters are extrapolated, and what each has sent
 * in a window. What skips and replays add is kept apart, so the ports' own counters stay exact. */
#include "models/sampling/sampling.h"

#include <math.h>

#define NEGLIGIBLE_CHANCE 1e-12 /* that a link which retries gives a frame up */
enum { LONGEST_FRAME = 9216 };

#define AT(counter) offsetof(loom_port_row, counter)
/* clang-format off */
static const size_t places[] = {
    AT(tx_bytes), AT(tx_packets), AT(tx_data_packets),
    AT(resent_packets), AT(ecn_marks), AT(trimmed_packets), AT(paused_ps), AT(credit_wait_ps),
    AT(throttled_ps), AT(marks_received), AT(cnps_sent), AT(cnps_handled), AT(pauses_sent),
    AT(pauses_caused), AT(slowed_ps), AT(slow_drain_ps), AT(naks_received), AT(loss_probes),
    AT(out_of_order_packets), AT(fec_corrected), AT(fec_uncorrectable), AT(link_replays),
    AT(parity_bytes), AT(resent_bytes), AT(wasted_bytes), AT(late_packets), AT(duplicate_packets)};
/* clang-format on */
_Static_assert(G_N_ELEMENTS(places) == LOOM_LINK_COUNTS, "each count has a place");

static int64_t *counter_in(loom_port_row *row, size_t which) {
    return (int64_t *)((char *)row + places[which]);
}

loom_link_counts loom_sampled_link_counts(const loom_sampled_link *link, loom_time now) {
    loom_port_row row = loom_port_totals(link->port, now);
    loom_link_counts counts = {.losses = row.link_drops + row.buffer_drops + row.watchdog_drops +
                                         row.ack_timeouts};
    for (size_t i = 0; i < LOOM_LINK_COUNTS; i++)
        counts.at[i] = *counter_in(&row, i) + link->skipped.at[i];
    return counts;
}

loom_link_counts loom_sampled_link_counts_before(const loom_sampled_link *link,
                                                 const loom_packet *frame, loom_time now) {
    loom_link_counts counts = loom_sampled_link_counts(link, now);
    counts.at[LOOM_BYTES] -= frame->wire_bytes;
    counts.at[LOOM_PACKETS]--;
    counts.at[LOOM_DATA_PACKETS] -= frame->kind == LOOM_PACKET_DATA;
    return counts;
}

/* A rare loss can cost a long timeout, and a sample would not show it. A link that is down may
 * still be sent a sprayer's probes. */
bool loom_sampled_link_is_lossy(const loom_sampled_link *link, const loom_link_counts *before,
                                const loom_link_counts *after) {
    const loom_port_detail *detail = link->port->detail;
    const loom_edge *edge = detail->edge;
    bool damages = detail->signal || edge->cable.loss > 0 || edge->flaws;
    bool mends =
        detail->retry &&
        loom_link_give_up_chance(link->port, LONGEST_FRAME,
                                 loom_port_time_for(link->port, LONGEST_FRAME)) < NEGLIGIBLE_CHANCE;
    return (damages && !mends) || edge->drops || edge->drop_every ||
           (after->losses > before->losses &&
            after->at[LOOM_DATA_PACKETS] > before->at[LOOM_DATA_PACKETS]);
}

bool loom_sampled_link_has_lost_to_congestion(const loom_sampled_link *link) {
    const loom_port_row *totals = &link->port->detail->totals;
    return totals->buffer_drops + totals->headroom_drops > 0 ||
           (totals->ack_timeouts > 0 && !link->sampler->has_had_outage);
}

void loom_sampled_link_complete_row(const loom_sampled_link *link, loom_time now,
                                    loom_port_row *row) {
    const loom_sampler *sampler = link->sampler;
    double windows = link->window == sampler->window ? loom_sampler_skipped_windows(sampler) : 0;
    loom_link_counts skipped = link->skipped;
    for (size_t i = 0; i < LOOM_LINK_COUNTS; i++) {
        skipped.at[i] += llround(windows * (double)link->in_window.at[i]);
        *counter_in(row, i) += skipped.at[i] + link->replayed.at[i];
    }
    row->tx_bytes += loom_replay_load_bytes(&link->load, now);
    if (row->node >= sampler->fabric->host_count)
        return;
    row->skipped_packets = skipped.at[LOOM_DATA_PACKETS];
    row->reused_packets = link->replayed.at[LOOM_DATA_PACKETS];
}

static void on_send(loom_port_observer *observer, const loom_port *port G_GNUC_UNUSED,
                    loom_node *node, const loom_packet *frame) {
    loom_sampled_link *link = (loom_sampled_link *)observer;
    loom_sampler *sampler = link->sampler;
    if (frame->kind == LOOM_PACKET_PFC)
        return;
    if (G_UNLIKELY(link->window != sampler->window) && sampler->state != LOOM_SKIPPING) {
        link->window = sampler->window;
        link->queued_before = loom_port_queued_bytes(link->port);
        link->in_window = loom_sampled_link_counts_before(link, frame, node->now);
        g_ptr_array_add(sampler->window_links, link);
    }
    loom_sampler_tally_frame(link, frame, node->now);
}

static void free_link(loom_port_observer *observer) {
    g_free(observer);
}

void loom_sampler_build_links(loom_sampler *self) {
    const loom_fabric *fabric = self->fabric;
    self->first_link = g_new(uint32_t, fabric->node_count);
    self->links = g_new(loom_sampled_link *, 2 * (size_t)fabric->config.graph->link_count);
    for (uint32_t node = 0, count = 0; node < fabric->node_count; node++) {
        self->first_link[node] = count;
        for (uint32_t i = 0; i < loom_graph_ports(fabric->config.graph, node); i++) {
            loom_port *port = loom_fabric_port(fabric, node, i);
            loom_sampled_link *link = self->links[count++] = g_new(loom_sampled_link, 1);
            *link =
                (loom_sampled_link){{.on_send = on_send, .free = free_link}, self, .port = port};
            loom_port_observe(port, &link->observer);
        }
    }
}
