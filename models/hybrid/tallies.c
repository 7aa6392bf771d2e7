/* The tallies (sim/tally.h) of trains. replays/replays.h has their replays.
 *
 * A tally notes the links that its messages cross, its share of what their counters gain meanwhile,
 * and the state in which its congestion controls end. A replay puts those back in that state. */
#include "models/hybrid/hybrid.h"
#include "models/nic/sender.h"

#include <string.h>

/* Beside a loom_tallied_link. */
typedef struct {
    int64_t packets;                    /* of the tally's own messages */
    int64_t counts[LOOM_LINK_COUNTERS]; /* the link's counters, when the tally began */
} link_notes;

typedef struct {
    loom_link_tally base;
    GArray *notes;        /* of link_notes */
    GArray *changes;      /* of loom_control_change, one for each flow */
    loom_id_map places;   /* from a link's or a flow's address to its place in those, plus one */
    GByteArray *controls; /* for each flow: its congestion control's time, and then its state */
    bool has_packets;
    bool is_contended;
} hybrid_tally;

static loom_tally *open_tally(const loom_host *host G_GNUC_UNUSED) {
    hybrid_tally *tally = g_new0(hybrid_tally, 1);
    loom_link_tally_init(&tally->base);
    tally->notes = g_array_new(FALSE, FALSE, sizeof(link_notes));
    tally->changes = g_array_new(FALSE, FALSE, sizeof(loom_control_change));
    tally->controls = g_byte_array_new();
    return &tally->base.base;
}

static void free_tally(loom_tally *base) {
    hybrid_tally *tally = (hybrid_tally *)base;
    loom_link_tally_clear(&tally->base);
    loom_id_map_clear(&tally->places, NULL);
    g_array_unref(tally->notes);
    g_array_unref(tally->changes);
    g_byte_array_unref(tally->controls);
    g_free(tally);
}

static loom_control_change *change_at(const hybrid_tally *tally, guint place) {
    return &g_array_index(tally->changes, loom_control_change, place);
}

void loom_tally_cross(const loom_hybrid *self, loom_tally *base, loom_hybrid_link *link,
                      int64_t packets, int64_t bytes) {
    hybrid_tally *tally = (hybrid_tally *)base;
    guint place = GPOINTER_TO_UINT(loom_id_map_get(&tally->places, (uintptr_t)link));
    if (place == 0) {
        const loom_tallied_link noted = {link, &link->load,
                                         .before = loom_link_bytes(link, self->node.now)};
        const loom_link_counters counters = loom_link_counters_of(self, link);
        link_notes notes = {0};
        for (size_t i = 0; i < LOOM_LINK_COUNTERS; i++)
            notes.counts[i] = *counters.at[i];
        g_array_append_val(tally->notes, notes);
        place = g_array_append_val(tally->base.links, noted)->len;
        loom_id_map_set(&tally->places, (uintptr_t)link, GUINT_TO_POINTER(place));
    }
    tally->is_contended |= link->is_shared;
    g_array_index(tally->notes, link_notes, place - 1).packets += packets;
    loom_tallied_link_at(&tally->base, place - 1)->bytes += bytes;
}

void loom_tally_post(const loom_hybrid *self, const loom_stream *stream) {
    loom_hybrid_flow *flow = stream->flow;
    const loom_qp *qp = flow->qp;
    const loom_transfer *transfer = stream->transfer;
    hybrid_tally *tally = (hybrid_tally *)transfer->message.tally;
    int64_t packets = (int64_t)stream->packets,
            bytes = loom_stream_wire_bytes(stream, stream->packets);
    loom_sender_tally(flow->sender->nic, flow->receiver->nic, &transfer->message);
    tally->base.payload += (int64_t)transfer->message.bytes;
    loom_tally_note(transfer->message.tally, &flow->sender->totals->reused_packets, packets);
    for (uint32_t i = 0; i < (flow->is_sprayed && flow->is_active ? 1 : flow->hops); i++)
        loom_tally_cross(self, transfer->message.tally, flow->path[i], packets, bytes);
    /* Only a connection's queue pairs outlive their messages. */
    if (qp->sibling)
        loom_control_change_of(tally->changes, &tally->places, qp)->bytes += bytes;
}

void loom_tally_complete(loom_tally *base, const loom_hybrid_flow *flow, loom_time now) {
    ((hybrid_tally *)base)->base.last_acked = now;
    ((hybrid_tally *)base)->has_packets |= flow->sends_packets;
}

/* Of what the tally's messages had its NIC send. A rate below that holds the flow back. */
static double share_of_nic(const hybrid_tally *tally, const loom_control_change *change) {
    const loom_hybrid_link *link = loom_flow_of(change->qp)->sender->link;
    guint place = GPOINTER_TO_UINT(loom_id_map_get(&tally->places, (uintptr_t)link));
    return (double)MAX(change->bytes, 1) /
           (double)MAX(loom_tallied_link_at(&tally->base, place - 1)->bytes, 1);
}

static void save_controls(hybrid_tally *tally, loom_time now) {
    for (guint i = 0; i < tally->changes->len; i++) {
        loom_control_change *change = change_at(tally, i);
        const loom_qp *qp = change->qp;
        loom_flow_catch_up(loom_flow_of(qp), now);
        loom_time time = loom_flow_control_time(loom_flow_of(qp));
        change->after = qp->limits;
        change->share_of_nic = share_of_nic(tally, change);
        g_byte_array_append(tally->controls, (const guint8 *)&time, sizeof time);
        g_byte_array_append(tally->controls, qp->cc_state, (guint)qp->config->cc->state_size);
    }
}

static void restore_controls(const loom_link_tally *base, loom_time now) {
    const hybrid_tally *tally = (const hybrid_tally *)base;
    const guint8 *saved = tally->controls->data;
    for (guint i = 0; i < tally->changes->len; i++) {
        loom_hybrid_flow *flow = loom_flow_of(change_at(tally, i)->qp);
        size_t bytes = flow->qp->config->cc->state_size;
        loom_time time;
        memcpy(&time, saved, sizeof time);
        if (!flow->is_active && !flow->sends_packets) {
            memcpy(flow->qp->cc_state, saved + sizeof time, bytes);
            flow->qp->limits = change_at(tally, i)->after;
            flow->clock = MAX(flow->clock, now);
            flow->lag = flow->clock - time;
        }
        saved += sizeof time + bytes;
    }
}

static void note_gains(const loom_hybrid *self, hybrid_tally *tally, guint place, loom_time now) {
    const loom_tallied_link *noted = loom_tallied_link_at(&tally->base, place);
    const link_notes *notes = &g_array_index(tally->notes, link_notes, place);
    const loom_hybrid_link *link = noted->link;
    const loom_link_counters counters = loom_link_counters_of(self, link);
    loom_tally *base = &tally->base.base;
    double share = loom_tallied_share(noted, &self->replays, now);
    for (size_t i = 0; i < LOOM_LINK_COUNTERS; i++)
        if (*counters.at[i] > notes->counts[i])
            loom_tally_note(base, counters.at[i],
                            llround(share * (double)(*counters.at[i] - notes->counts[i])));
    loom_tally_note(base, &link->port->tx_bytes, noted->bytes);
    loom_tally_note(base, &link->port->tx_packets, notes->packets);
    loom_tally_note(base, &link->port->tx_data_packets, notes->packets);
}

static loom_tally_times close_tally(const loom_host *host, loom_tally *base, loom_time since) {
    const loom_hybrid *self = loom_hybrid_of(host);
    hybrid_tally *tally = (hybrid_tally *)base;
    loom_time now = host->node.now;
    save_controls(tally, now);
    loom_tally_times times = loom_link_tally_close(&tally->base, &self->replays, since, now);
    times.is_contended = tally->is_contended;
    times.drift = loom_drift_of(tally->changes, LOOM_EVERY_WINDOW_COUNTS);
    times.is_lossy = tally->has_packets;
    for (guint i = 0; i < tally->notes->len; i++)
        note_gains(self, tally, i, now);
    loom_id_map_clear(&tally->places, NULL);
    return times;
}

static bool has_idle_links(const loom_host *host, const loom_tally *base) {
    const loom_link_tally *tally = (const loom_link_tally *)base;
    for (guint i = 0; i < tally->links->len; i++) {
        const loom_hybrid_link *link = loom_tallied_link_at(tally, i)->link;
        if (link->load.replays || link->first || link->flow_count || link->sprayed ||
            (!link->owner && loom_link_nic(loom_hybrid_of(host), link)->flow_count))
            return false;
    }
    return true;
}

static void replay(const loom_host *host, const loom_tally *base, loom_replay *listener) {
    loom_hybrid *self = loom_hybrid_of(host);
    loom_hybrid_enter(self, host->node.now);
    loom_replays_begin(&self->replays, (const loom_link_tally *)base, listener, host->node.now);
    loom_hybrid_leave(self);
}

const loom_replay_ops loom_hybrid_tallies = {.open = open_tally,
                                             .close = close_tally,
                                             .has_idle_links = has_idle_links,
                                             .replay = replay,
                                             .free = free_tally};

static int64_t bytes_of(const void *link, loom_time now) {
    return loom_link_bytes(link, now);
}

static double byte_time_of(const void *link) {
    return ((const loom_hybrid_link *)link)->byte_time;
}

static void appoint(void *hybrid, loom_time time, uint32_t index) {
    loom_hybrid_appoint(hybrid, time, LOOM_REPLAY_GOES_ON, index);
}

const loom_replays_ops loom_hybrid_replays = {bytes_of, byte_time_of, appoint, restore_controls};
