/* Tallies of real packets. Each frame counts for the tally of its queue pair's latest message. A
 * tally gets its share, by bytes, of all else that its links' counters gain meanwhile. */
#include "models/replays/drift.h"
#include "models/sampling/sampling.h"

#include <math.h>
#include <string.h>

#define ALONE_AT_NICS 0.95 /* of their bytes, a round has at least this share */
/* A link is idle once no stray data has crossed it for this many round trips. */
enum { QUIET_ROUND_TRIPS = 4 };

/* Beside a loom_tallied_link, until the tally closes. */
typedef struct {
    int64_t own[LOOM_FRAME_COUNTS];
    int64_t in_window[LOOM_FRAME_COUNTS]; /* of those, in the window of this number: */
    uint64_t window;
    loom_link_counts before; /* the link's, at the tally's first frame */
} link_notes;

typedef struct {
    loom_link_tally base;
    loom_sampler *model;   /* NULL unless it is open */
    GArray *notes;         /* of link_notes */
    GArray *changes;       /* of loom_control_change */
    GArray *keys;          /* of uint64_t: where it has been put in the model's `tallies` */
    loom_id_map places;    /* from a link's or a queue pair's address to its place, plus one */
    loom_id_map nic_bytes; /* from a NIC's address to an int64_t: the sum of its changes' bytes */
} packet_tally;

static loom_sampler *model_of(const loom_host *host) {
    return loom_sampler_of(((const loom_server *)host)->nics);
}

static uint64_t key_of(const loom_sampler *self, uint32_t address, uint32_t qp) {
    return loom_qp_key(address / self->fabric->config.graph->nics, qp);
}

static link_notes *notes_at(const packet_tally *tally, guint place) {
    return &g_array_index(tally->notes, link_notes, place);
}

static guint note_link(packet_tally *tally, loom_sampled_link *link, const loom_packet *first,
                       loom_time now) {
    const loom_tallied_link noted = {link, &link->load,
                                     .before = link->sampler->replays.ops->bytes_of(link, now) -
                                               first->wire_bytes};
    const link_notes notes = {.before = loom_sampled_link_counts_before(link, first, now)};
    g_array_append_val(tally->base.links, noted);
    guint place = g_array_append_val(tally->notes, notes)->len;
    loom_id_map_set(&tally->places, (uintptr_t)link, GUINT_TO_POINTER(place));
    link->open_tallies++;
    return place;
}

static void count_frame(int64_t *counts, const loom_packet *frame) {
    counts[LOOM_BYTES] += frame->wire_bytes;
    counts[LOOM_PACKETS]++;
    counts[LOOM_DATA_PACKETS] += frame->kind == LOOM_PACKET_DATA;
}

void loom_sampler_tally_frame(loom_sampled_link *link, const loom_packet *frame, loom_time now) {
    const loom_sampler *self = link->sampler;
    bool goes_back = loom_packet_is_reply(frame) || frame->kind == LOOM_PACKET_CC_TO_SENDER ||
                     frame->kind == LOOM_PACKET_CONTROL;
    packet_tally *tally = loom_id_map_get(
        &self->tallies, key_of(self, goes_back ? frame->dst : frame->src, frame->qp));
    if (!tally) {
        link->stray_at = frame->kind == LOOM_PACKET_DATA ? now : link->stray_at;
        return;
    }
    if (link->latest_tally != tally) {
        guint place = GPOINTER_TO_UINT(loom_id_map_get(&tally->places, (uintptr_t)link));
        link->latest_tally = tally;
        link->place = (place ? place : note_link(tally, link, frame, now)) - 1;
    }
    link_notes *notes = notes_at(tally, link->place);
    count_frame(notes->own, frame);
    if (self->state == LOOM_SKIPPING)
        return;
    if (G_UNLIKELY(notes->window != self->window)) {
        notes->window = self->window;
        memset(notes->in_window, 0, sizeof notes->in_window);
    }
    count_frame(notes->in_window, frame);
}

void loom_sampler_tally_skip(const loom_sampler *self, double windows) {
    for (guint i = 0; i < self->open_tallies->len; i++) {
        const packet_tally *tally = self->open_tallies->pdata[i];
        for (guint place = 0; place < tally->notes->len; place++) {
            link_notes *notes = notes_at(tally, place);
            for (size_t j = 0; j < LOOM_FRAME_COUNTS && notes->window == self->window; j++)
                notes->own[j] += llround(windows * (double)notes->in_window[j]);
        }
    }
}

static void stop_noting(packet_tally *tally) {
    loom_sampler *model = g_steal_pointer(&tally->model);
    for (guint i = 0; i < tally->keys->len; i++) {
        uint64_t key = g_array_index(tally->keys, uint64_t, i);
        if (loom_id_map_get(&model->tallies, key) == tally)
            loom_id_map_take(&model->tallies, key);
    }
    g_ptr_array_remove_fast(model->open_tallies, tally);
    g_array_unref(tally->notes);
    g_array_unref(tally->changes);
    g_array_unref(tally->keys);
    loom_id_map_clear(&tally->places, NULL);
    loom_id_map_clear(&tally->nic_bytes, g_free);
}

static void leave_links(const packet_tally *tally) {
    for (guint i = 0; i < tally->base.links->len; i++) {
        loom_sampled_link *link = loom_tallied_link_at(&tally->base, i)->link;
        link->open_tallies--;
        link->latest_tally = NULL;
    }
}

/* The switches may yet note packets in an open one. */
static void free_tally(loom_tally *base) {
    packet_tally *tally = (packet_tally *)base;
    if (tally->model) {
        g_ptr_array_add(tally->model->abandoned_tallies, tally);
        return;
    }
    loom_link_tally_clear(&tally->base);
    g_free(tally);
}

void loom_sampler_synchronize(loom_sampler *self) {
    loom_node_synchronize(&self->node);
    for (GPtrArray *left = self->abandoned_tallies; left->len > 0;) {
        packet_tally *tally = g_ptr_array_steal_index_fast(left, left->len - 1);
        leave_links(tally);
        stop_noting(tally);
        free_tally(&tally->base.base);
    }
}

void loom_sampler_let_tallies_go(loom_sampler *self) {
    while (self->open_tallies->len > 0)
        stop_noting(self->open_tallies->pdata[0]);
    for (guint i = 0; i < self->abandoned_tallies->len; i++)
        free_tally(self->abandoned_tallies->pdata[i]);
}

static loom_tally *open_tally(const loom_host *host) {
    packet_tally *tally = g_new(packet_tally, 1);
    *tally = (packet_tally){.model = model_of(host),
                            .notes = g_array_new(FALSE, FALSE, sizeof(link_notes)),
                            .changes = g_array_new(FALSE, FALSE, sizeof(loom_control_change)),
                            .keys = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    loom_link_tally_init(&tally->base);
    g_ptr_array_add(tally->model->open_tallies, tally);
    return &tally->base.base;
}

static int64_t *bytes_of_nic(packet_tally *tally, const loom_nic *nic) {
    return loom_id_map_get_or_zero(&tally->nic_bytes, nic->address, sizeof(int64_t));
}

bool loom_sampler_begins_round(const loom_sampler *self, const loom_qp *qp,
                               const loom_message *message) {
    return loom_id_map_get(&self->tallies, key_of(self, qp->home->address, qp->number)) !=
           message->tally;
}

void loom_sampler_tally_post(loom_sampler *self, loom_qp *qp, const loom_transfer *transfer) {
    loom_nic *nic = qp->home;
    packet_tally *tally = (packet_tally *)transfer->message.tally;
    if (loom_sampler_begins_round(self, qp, &transfer->message)) {
        uint64_t key = key_of(self, nic->address, qp->number);
        loom_sampler_synchronize(self);
        loom_id_map_take(&self->tallies, key);
        if (tally) {
            loom_id_map_set(&self->tallies, key, tally);
            g_array_append_val(tally->keys, key);
        }
    }
    if (!tally)
        return;
    loom_sender_tally(nic, loom_fabric_nic(self->fabric, qp->dst), &transfer->message);
    tally->base.payload += (int64_t)transfer->message.bytes;
    int64_t bytes =
        (int64_t)(transfer->end_psn - transfer->first_psn) * loom_full_frame(qp->config);
    *bytes_of_nic(tally, nic) += bytes;
    if (qp->sibling) {
        loom_qp_catch_up(qp, loom_nic_now(nic));
        loom_control_change_of(tally->changes, &tally->places, qp)->bytes += bytes;
    }
}

void loom_sampler_tally_completion(const loom_qp *qp, const loom_transfer *transfer) {
    packet_tally *tally = (packet_tally *)transfer->message.tally;
    if (!tally)
        return;
    tally->base.last_acked = loom_nic_now(qp->home);
    if (qp->sibling)
        loom_control_change_of(tally->changes, &tally->places, qp)->after = qp->limits;
}

/* Returns whether the tally's data could have been lost there. */
static bool note_gains(packet_tally *tally, guint place, loom_time now) {
    const link_notes *notes = notes_at(tally, place);
    loom_sampled_link *link = loom_tallied_link_at(&tally->base, place)->link;
    const loom_link_counts counts = loom_sampled_link_counts(link, now);
    double share =
        loom_tallied_share(loom_tallied_link_at(&tally->base, place), &tally->model->replays, now);
    for (size_t i = 0; i < LOOM_LINK_COUNTS; i++) {
        int64_t gain = i < LOOM_FRAME_COUNTS
                           ? notes->own[i]
                           : llround(share * (double)(counts.at[i] - notes->before.at[i]));
        if (gain > 0)
            loom_tally_note(&tally->base.base, &link->replayed.at[i], gain);
    }
    return loom_sampled_link_is_lossy(link, &notes->before, &counts) ||
           loom_sampled_link_has_lost_to_congestion(link);
}

static double drift_of(packet_tally *tally) {
    loom_control_change *changes = (loom_control_change *)tally->changes->data;
    for (guint i = 0; i < tally->changes->len; i++)
        changes[i].share_of_nic =
            (double)changes[i].bytes / (double)*bytes_of_nic(tally, changes[i].qp->home);
    return loom_drift_of(tally->changes, LOOM_TREND_OF_WINDOWS_COUNTS);
}

/* Its balancer keeps a flow on one path until there is a gap, which a replay would look like. */
static bool keeps_paths(const loom_routing *routing) {
    return routing->balancer->choose && !routing->needs.sprays;
}

/* Other rounds of the same ranks have run beside it. */
static bool shares_nics(const packet_tally *tally, loom_time now) {
    const loom_sampler *self = tally->model;
    double own = 0, all = 0;
    for (guint i = 0; i < tally->base.links->len; i++) {
        const loom_tallied_link *noted = loom_tallied_link_at(&tally->base, i);
        const loom_sampled_link *link = noted->link;
        if (link->port->detail->totals.node >= self->fabric->host_count)
            continue;
        own += (double)noted->bytes;
        all += (double)noted->bytes / loom_tallied_share(noted, &self->replays, now);
    }
    return own < ALONE_AT_NICS * all;
}

/* Its congestion controls have had work to do, or follow every jitter. Beside other rounds, that
 * depends on how those overlap, which changes at either end of their reuse. */
static bool was_held_up(const packet_tally *tally, loom_time now) {
    for (guint i = 0; i < tally->changes->len; i++)
        if (loom_qp_follows_round_trips(g_array_index(tally->changes, loom_control_change, i).qp))
            return true;
    for (guint i = 0; i < tally->notes->len; i++) {
        const loom_link_counts counts =
            loom_sampled_link_counts(loom_tallied_link_at(&tally->base, i)->link, now);
        const int64_t *before = notes_at(tally, i)->before.at;
        if (counts.at[LOOM_TRIMS] > before[LOOM_TRIMS] ||
            (double)(counts.at[LOOM_THROTTLED_TIME] - before[LOOM_THROTTLED_TIME]) >
                LOOM_LITTLE_THROTTLING * (double)tally->base.alone)
            return true;
    }
    return false;
}

/* Every round is worth reusing, contended or not, as each costs all its packets. */
static loom_tally_times close_tally(const loom_host *host, loom_tally *base, loom_time since) {
    packet_tally *tally = (packet_tally *)base;
    loom_time now = host->node.now;
    loom_sampler_synchronize(tally->model);
    loom_node_enter(&tally->model->node, now);
    loom_sampler_upset(tally->model);
    for (guint i = 0; i < tally->notes->len; i++)
        loom_tallied_link_at(&tally->base, i)->bytes = notes_at(tally, i)->own[LOOM_BYTES];
    loom_tally_times times =
        loom_link_tally_close(&tally->base, &tally->model->replays, since, now);
    times.is_contended = true;
    bool is_unsure = keeps_paths(&tally->model->fabric->routing) ||
                     (shares_nics(tally, now) && was_held_up(tally, now));
    times.drift = is_unsure ? INFINITY : drift_of(tally);
    for (guint i = 0; i < tally->base.links->len; i++)
        times.is_lossy |= note_gains(tally, i, now);
    leave_links(tally);
    stop_noting(tally);
    return times;
}

static bool has_idle_links(const loom_host *host, const loom_tally *base) {
    const packet_tally *tally = (const packet_tally *)base;
    loom_sampler *self = model_of(host);
    loom_time lately = host->node.now - QUIET_ROUND_TRIPS * self->fabric->config.longest_rtt;
    loom_sampler_synchronize(self);
    for (guint i = 0; i < tally->base.links->len; i++) {
        const loom_sampled_link *link = loom_tallied_link_at(&tally->base, i)->link;
        if (link->load.replays || link->open_tallies || link->stray_at > MAX(lately, 0) ||
            (self->state == LOOM_SKIPPING && link->window == self->window))
            return false;
    }
    return true;
}

static void replay(const loom_host *host, const loom_tally *base, loom_replay *listener) {
    loom_sampler *self = model_of(host);
    loom_sampler_synchronize(self);
    loom_node_enter(&self->node, host->node.now);
    if (self->state == LOOM_SKIPPING)
        loom_sampler_upset(self);
    loom_replays_begin(&self->replays, (const loom_link_tally *)base, listener, host->node.now);
}

const loom_replay_ops loom_sampler_tallies = {.open = open_tally,
                                              .close = close_tally,
                                              .has_idle_links = has_idle_links,
                                              .replay = replay,
                                              .free = free_tally};
