/* Tallies and their replays (sim/tally.h) at hybrid fidelity.
 *
 * A tally notes the links that its messages cross, its share of what their counters gain meanwhile,
 * and the state in which its congestion controls end. The replay sends nothing. At its end the
 * counters gain as much again, and the congestion controls are put back in that state.
 *
 * Messages do not feel a replay. So a tally is replayed either with the company that it had, or on
 * idle links if it had those to itself. If other traffic then comes, and takes more than a link has
 * to spare, the replay ends later by the difference. If it has more company than it had, it is
 * slower in proportion to its busiest link's load. */
#include "models/hybrid/hybrid.h"
#include "models/nic/sender.h"
#include "sim/tally.h"

#include <string.h>

/* Other traffic counts once it has a link for more than this share of an exchange's time. */
#define NEGLIGIBLE 0.02
/* A replay has more company than its tally had once its busiest link has this much more to send. */
#define MORE_COMPANY 1.25

typedef struct {
    loom_hybrid_link *link;
    int64_t bytes;                      /* of the tally's own messages, on the wire */
    int64_t packets;                    /* likewise */
    int64_t before;                     /* the link's bytes, when the tally or its replay began */
    int64_t counts[LOOM_LINK_COUNTERS]; /* its counters, when the tally began */
} noted_link;

typedef struct {
    loom_hybrid_flow *flow;
    int64_t bytes;         /* of the tally's messages, on the wire */
    loom_cc_limits before; /* as the first of those found them */
    loom_cc_limits limits; /* as the last left them */
} noted_flow;

typedef struct {
    loom_tally base;
    GArray *links;        /* of noted_link */
    GArray *flows;        /* of noted_flow */
    loom_id_map places;   /* from a link's or a flow's address to its place in those, plus one */
    GByteArray *controls; /* for each flow: its congestion control's time, and then its state */
    loom_time last_acked;
    loom_time alone; /* on a replay's clock, when its load ends */
    double busiest;  /* the most time that any of its links was sending, for others too */
    int64_t payload;
    bool has_packets;
    bool is_contended;
} hybrid_tally;

typedef struct {
    loom_replay *listener; /* NULL while it is spare */
    const hybrid_tally *tally;
    loom_time began;
    loom_time clock; /* at the appointment that it waits for */
    bool holds_links;
} replay_state;

static loom_tally *open_tally(const loom_host *host G_GNUC_UNUSED) {
    hybrid_tally *tally = g_new0(hybrid_tally, 1);
    loom_tally_init(&tally->base);
    tally->links = g_array_new(FALSE, FALSE, sizeof(noted_link));
    tally->flows = g_array_new(FALSE, FALSE, sizeof(noted_flow));
    tally->controls = g_byte_array_new();
    return &tally->base;
}

static void free_tally(loom_tally *base) {
    hybrid_tally *tally = (hybrid_tally *)base;
    loom_tally_clear(base);
    loom_id_map_clear(&tally->places, NULL);
    g_array_unref(tally->links);
    g_array_unref(tally->flows);
    g_byte_array_unref(tally->controls);
    g_free(tally);
}

void loom_tally_cross(const loom_hybrid *self, loom_tally *base, loom_hybrid_link *link,
                      int64_t packets, int64_t bytes) {
    hybrid_tally *tally = (hybrid_tally *)base;
    guint place = GPOINTER_TO_UINT(loom_id_map_get(&tally->places, (uintptr_t)link));
    if (place == 0) {
        noted_link noted = {.link = link, .before = loom_link_bytes(link, self->node.now)};
        const loom_link_counters counters = loom_link_counters_of(self, link);
        for (size_t i = 0; i < LOOM_LINK_COUNTERS; i++)
            noted.counts[i] = *counters.at[i];
        place = g_array_append_val(tally->links, noted)->len;
        loom_id_map_set(&tally->places, (uintptr_t)link, GUINT_TO_POINTER(place));
    }
    tally->is_contended |= link->is_shared;
    g_array_index(tally->links, noted_link, place - 1).packets += packets;
    g_array_index(tally->links, noted_link, place - 1).bytes += bytes;
}

static noted_flow *note_flow(hybrid_tally *tally, loom_hybrid_flow *flow) {
    guint place = GPOINTER_TO_UINT(loom_id_map_get(&tally->places, (uintptr_t)flow));
    if (place == 0) {
        const noted_flow noted = {.flow = flow, .before = flow->qp->limits};
        place = g_array_append_val(tally->flows, noted)->len;
        loom_id_map_set(&tally->places, (uintptr_t)flow, GUINT_TO_POINTER(place));
    }
    return &g_array_index(tally->flows, noted_flow, place - 1);
}

void loom_tally_post(const loom_hybrid *self, const loom_stream *stream) {
    loom_hybrid_flow *flow = stream->flow;
    const loom_qp *qp = flow->qp;
    const loom_transfer *transfer = stream->transfer;
    hybrid_tally *tally = (hybrid_tally *)transfer->message.tally;
    int64_t packets = (int64_t)stream->packets,
            bytes = loom_stream_wire_bytes(stream, stream->packets);
    loom_sender_tally(flow->sender->nic, flow->receiver->nic, &transfer->message);
    tally->payload += (int64_t)transfer->message.bytes;
    loom_tally_note(&tally->base, &flow->sender->totals->reused_packets, packets);
    for (uint32_t i = 0; i < (flow->is_sprayed && flow->is_active ? 1 : flow->hops); i++)
        loom_tally_cross(self, &tally->base, flow->path[i], packets, bytes);
    /* Only a connection's queue pairs outlive their messages. */
    if (qp->sibling)
        note_flow(tally, flow)->bytes += bytes;
}

void loom_tally_complete(loom_tally *base, const loom_hybrid_flow *flow, loom_time now) {
    ((hybrid_tally *)base)->last_acked = now;
    ((hybrid_tally *)base)->has_packets |= flow->sends_packets;
}

/* How long other traffic has had the link. `own` is what the tally's messages have put on it. */
static double foreign_time(const noted_link *noted, int64_t own, loom_time now) {
    return (double)(loom_link_bytes(noted->link, now) - noted->before - own) *
           noted->link->byte_time;
}

static void save_controls(hybrid_tally *tally, loom_time now) {
    for (guint i = 0; i < tally->flows->len; i++) {
        noted_flow *noted = &g_array_index(tally->flows, noted_flow, i);
        const loom_qp *qp = noted->flow->qp;
        loom_flow_catch_up(noted->flow, now);
        loom_time time = loom_flow_control_time(noted->flow);
        noted->limits = qp->limits;
        g_byte_array_append(tally->controls, (const guint8 *)&time, sizeof time);
        g_byte_array_append(tally->controls, qp->cc_state, (guint)qp->config->cc->state_size);
    }
}

static double log_change(int64_t from, int64_t to) {
    return from == to ? 0 : fabs(log((double)MAX(to, 1) / (double)MAX(from, 1)));
}

/* Of what the tally's messages had its NIC send. A rate below that holds the flow back. */
static double share_of_nic(const hybrid_tally *tally, const noted_flow *noted) {
    guint place =
        GPOINTER_TO_UINT(loom_id_map_get(&tally->places, (uintptr_t)noted->flow->sender->link));
    return (double)MAX(noted->bytes, 1) /
           (double)MAX(g_array_index(tally->links, noted_link, place - 1).bytes, 1);
}

/* Limits can sink for hundreds of rounds before any holds its flow back. So their mean change is
 * set against the room that the tightest has left. A window is taken to have next to none. */
static double drift_of(const hybrid_tally *tally) {
    double changes = 0, changed = 0, room = INFINITY;
    for (guint i = 0; i < tally->flows->len; i++) {
        const noted_flow *noted = &g_array_index(tally->flows, noted_flow, i);
        const loom_cc_limits *before = &noted->before, *after = &noted->limits;
        int64_t line_rate = noted->flow->qp->line_rate;
        double own_room = log((double)after->rate / (double)line_rate / share_of_nic(tally, noted));
        if (own_room < 0 && loom_flow_drifts(noted->flow))
            return INFINITY;
        /* One that came at the line rate has carried nothing over. */
        double change = (before->rate < line_rate ? log_change(before->rate, after->rate) : 0) +
                        log_change(before->window, after->window);
        if (change == 0)
            continue;
        changes += change;
        changed++;
        room = fmin(room, before->window == after->window ? own_room : 0);
    }
    return changed > 0 ? changes / changed / fmax(room, NEGLIGIBLE) : 0;
}

static void restore_controls(const hybrid_tally *tally, loom_time now) {
    const guint8 *saved = tally->controls->data;
    for (guint i = 0; i < tally->flows->len; i++) {
        const noted_flow *noted = &g_array_index(tally->flows, noted_flow, i);
        loom_hybrid_flow *flow = noted->flow;
        size_t bytes = flow->qp->config->cc->state_size;
        loom_time time;
        memcpy(&time, saved, sizeof time);
        if (!flow->is_active && !flow->sends_packets) {
            memcpy(flow->qp->cc_state, saved + sizeof time, bytes);
            flow->qp->limits = noted->limits;
            flow->clock = MAX(flow->clock, now);
            flow->lag = flow->clock - time;
        }
        saved += sizeof time + bytes;
    }
}

static void note_gains(const loom_hybrid *self, loom_tally *base, const noted_link *noted,
                       loom_time now) {
    loom_port *port = noted->link->port;
    const loom_link_counters counters = loom_link_counters_of(self, noted->link);
    int64_t carried = loom_link_bytes(noted->link, now) - noted->before;
    double share = carried > noted->bytes ? (double)noted->bytes / (double)carried : 1;
    for (size_t i = 0; i < LOOM_LINK_COUNTERS; i++)
        if (*counters.at[i] > noted->counts[i])
            loom_tally_note(base, counters.at[i],
                            llround(share * (double)(*counters.at[i] - noted->counts[i])));
    loom_tally_note(base, &port->tx_bytes, noted->bytes);
    loom_tally_note(base, &port->tx_packets, noted->packets);
    loom_tally_note(base, &port->tx_data_packets, noted->packets);
}

static loom_tally_times close_tally(const loom_host *host, loom_tally *base, loom_time since) {
    hybrid_tally *tally = (hybrid_tally *)base;
    loom_time now = host->node.now;
    tally->alone = MAX(tally->last_acked - since, 0);
    save_controls(tally, now);
    loom_tally_times times = {.taken = tally->alone,
                              .alone = tally->alone,
                              .is_contended = tally->is_contended,
                              .drift = drift_of(tally),
                              .is_lossy = tally->has_packets};
    for (guint i = 0; i < tally->links->len; i++) {
        const noted_link *noted = &g_array_index(tally->links, noted_link, i);
        times.is_crowded |= noted->link->replays || foreign_time(noted, noted->bytes, now) >
                                                        NEGLIGIBLE * (double)tally->alone;
        tally->busiest = fmax(tally->busiest, foreign_time(noted, 0, now));
        note_gains(loom_hybrid_of(host), base, noted, now);
    }
    loom_id_map_clear(&tally->places, NULL);
    return times;
}

static bool has_idle_links(const loom_host *host, const loom_tally *base) {
    const GArray *links = ((const hybrid_tally *)base)->links;
    for (guint i = 0; i < links->len; i++) {
        const loom_hybrid_link *link = g_array_index(links, noted_link, i).link;
        if (link->replays || link->first || link->flow_count || link->sprayed ||
            (!link->owner && loom_link_nic(loom_hybrid_of(host), link)->flow_count))
            return false;
    }
    return true;
}

static void go_on(loom_hybrid *self, uint32_t index, loom_time from, loom_time now) {
    replay_state *own = &g_array_index(self->replays, replay_state, index);
    own->clock = MIN(own->listener->mark, own->holds_links ? own->tally->alone : LOOM_NEVER);
    self->replayed_until = MAX(self->replayed_until, now + own->clock - from);
    loom_hybrid_appoint(self, now + own->clock - from, LOOM_REPLAY_GOES_ON, index);
}

/* `change` is 1 as the replay begins, and -1 as its load ends. */
static void load_link(const replay_state *own, const noted_link *noted, int change) {
    loom_hybrid_link *link = noted->link;
    double rate = change * (double)noted->bytes / (double)MAX(own->tally->alone, 1);
    link->replays += (uint32_t)change;
    link->replay_rate = link->replays ? link->replay_rate + rate : 0;
    link->replay_start = link->replays ? link->replay_start + rate * (double)own->began : 0;
}

double loom_replays_payload(const loom_hybrid *self, loom_time now) {
    double sum = 0;
    for (guint i = 0; i < self->replays->len; i++) {
        const replay_state *own = &g_array_index(self->replays, replay_state, i);
        if (own->holds_links)
            sum += (double)own->tally->payload * (double)(now - own->began) /
                   (double)MAX(own->tally->alone, 1);
    }
    return sum;
}

static void replay(const loom_host *host, const loom_tally *base, loom_replay *listener) {
    loom_hybrid *self = loom_hybrid_of(host);
    const hybrid_tally *tally = (const hybrid_tally *)base;
    loom_time now = host->node.now;
    uint32_t index = 0;
    while (index < self->replays->len && g_array_index(self->replays, replay_state, index).listener)
        index++;
    g_array_set_size(self->replays, MAX(self->replays->len, index + 1));
    replay_state *own = &g_array_index(self->replays, replay_state, index);
    *own = (replay_state){.listener = listener, .tally = tally, .began = now, .holds_links = true};
    for (guint i = 0; i < tally->links->len; i++) {
        noted_link *noted = &g_array_index(tally->links, noted_link, i);
        load_link(own, noted, 1);
        noted->before = loom_link_bytes(noted->link, now);
    }
    loom_hybrid_enter(self, now);
    go_on(self, index, 0, now);
    loom_hybrid_leave(self);
}

/* Returns how much longer other traffic makes it take. */
static loom_time end_load(replay_state *own, loom_time now) {
    const hybrid_tally *tally = own->tally;
    double alone = (double)tally->alone, longest = alone, busiest = 0, most_foreign = 0;
    for (guint i = 0; i < tally->links->len; i++) {
        const noted_link *noted = &g_array_index(tally->links, noted_link, i);
        load_link(own, noted, -1);
        double foreign = foreign_time(noted, 0, now);
        most_foreign = fmax(most_foreign, foreign);
        busiest =
            fmax(busiest, foreign + fmin((double)noted->bytes * noted->link->byte_time, alone));
    }
    if (!own->listener->has_same_company) {
        own->listener->was_disturbed = most_foreign > NEGLIGIBLE * alone;
        longest = fmax(alone, busiest);
    } else if (busiest > MORE_COMPANY * tally->busiest) {
        longest = alone * busiest / tally->busiest;
    }
    own->holds_links = false;
    loom_tally_credit(&tally->base);
    restore_controls(tally, now);
    return (loom_time)(longest - alone);
}

/* Reaching a mark may begin another replay, which may move this one. */
void loom_replay_go_on(loom_hybrid *self, uint32_t index, loom_time now) {
    replay_state *own = &g_array_index(self->replays, replay_state, index);
    loom_replay *listener = own->listener;
    loom_time clock = own->clock;
    loom_time delay = own->holds_links && clock == own->tally->alone ? end_load(own, now) : 0;
    while (delay == 0 && listener->mark == clock)
        if (!listener->reached(listener, now)) {
            g_array_index(self->replays, replay_state, index).listener = NULL;
            return;
        }
    go_on(self, index, clock, now + delay);
}

GArray *loom_replays_new(void) {
    return g_array_new(FALSE, FALSE, sizeof(replay_state));
}

const loom_replay_ops loom_hybrid_replays = {.open = open_tally,
                                             .close = close_tally,
                                             .has_idle_links = has_idle_links,
                                             .replay = replay,
                                             .free = free_tally};
