/* Measures a partition's rates, and skips at them.
 *
 * Rates are of what lands, and are steady only while the queues do not grow and nothing is paused.
 * During a skip the queues keep their trains, and the congestion controls' time stands still. The
 * counters of marks gain at the pace of the windows that agreed. */
#include "models/hybrid/skips/partitions.h"

/* Rates agree if they differ by no more than this share. */
#define TOLERANCE 0.05
/* The queues may gain or lose this share of what lands. */
#define QUEUE_TOLERANCE 0.005
/* See level_of_sawtooth. It may move by this much over all the windows that agree. */
#define SAWTOOTH_TOLERANCE 0.02
#define SHORTEST_WINDOW (200 * LOOM_US)
#define WINDOW_GROWTH 1.5

enum {
    LEAST_PACKETS_LEFT = 4096,
    ROUND_TRIPS_IN_WINDOW = 8,
    LEAST_AGREEMENTS = 2,
    SLICES_OF_PLAY = 2,
    SKIP_FOR_AGE =
        4 /* a slow drift shows only in time, so a skip is no longer than this many ages */
};

static uint64_t position_of(const loom_stream *stream, loom_time now) {
    return loom_stream_position(stream, stream->landed, now);
}

static bool waits_its_turn(const loom_stream *stream) {
    return !stream->rules && stream->sent == 0 && stream->flow->sending != stream;
}

bool loom_stream_is_worth_measuring(const loom_stream *stream) {
    return stream->packets - stream->sent >= LEAST_PACKETS_LEFT || waits_its_turn(stream);
}

static int64_t *counter_in(loom_port_row *row, size_t which) {
    int64_t *const counters[LOOM_MARK_COUNTERS] = {&row->ecn_marks, &row->marks_received,
                                                   &row->cnps_sent, &row->cnps_handled,
                                                   &row->throttled_ps};
    return counters[which];
}

/* Noting them with a `sign` of -1, and later of 1, leaves their gains. */
static void note_counters(const loom_partition *partition, int sign) {
    for (guint i = 0; i < partition->links->len; i++) {
        const loom_hybrid_link *link = partition->links->pdata[i];
        for (size_t j = 0; j < LOOM_MARK_COUNTERS; j++)
            partition->gains[i][j] =
                (sign > 0 ? partition->gains[i][j] : 0) + sign * *counter_in(link->totals, j);
    }
}

static void add_gains(const loom_hybrid_link *link, loom_time now, loom_port_row *row) {
    const loom_partition *partition = link->partition;
    if (!partition || !partition->is_skipping)
        return;
    const loom_hybrid_nic *first = partition->nics->pdata[0];
    double times = (double)MAX(now - first->skip_began, 0) /
                   (double)(first->skip_began - partition->steady_since);
    for (size_t j = 0; j < LOOM_MARK_COUNTERS; j++)
        *counter_in(row, j) += llround(times * (double)partition->gains[link->place][j]);
}

void loom_link_add_skipped_marks(const loom_hybrid_link *link, loom_time now, loom_port_row *row) {
    add_gains(link, now, row);
    loom_link_add_skipped_replays(link, now, row);
}

static int64_t packets_under_way(const loom_partition *partition) {
    int64_t sum = 0;
    for (guint i = 0; i < partition->streams->len; i++) {
        const loom_stream *stream = partition->streams->pdata[i];
        sum += (int64_t)(stream->sent - stream->landed);
    }
    return sum;
}

/* A control that holds a queue at a step of ECN climbs slowly between bursts of marks, while what
 * lands stays the same. This is the mean logarithm of such flows' allowed rates. */
static double level_of_sawtooth(const loom_partition *partition) {
    double sum = 0;
    for (guint i = 0; i < partition->streams->len; i++) {
        const loom_qp *qp = ((const loom_stream *)partition->streams->pdata[i])->flow->qp;
        sum += qp->config->needs.ecn_step ? log((double)qp->limits.rate) : 0;
    }
    return sum / partition->streams->len;
}

static void open_window(loom_hybrid *self, loom_partition *partition, loom_time now,
                        loom_time length) {
    for (guint i = 0; i < partition->streams->len; i++) {
        loom_stream *stream = partition->streams->pdata[i];
        const loom_hybrid_flow *flow = stream->flow;
        loom_time round_trip = flow->out + flow->back +
                               loom_links_wait(flow->path, (uint32_t)flow->hops + flow->back_hops);
        length = MAX(length, ROUND_TRIPS_IN_WINDOW * round_trip);
        stream->window_start = position_of(stream, now);
    }
    if (partition->agreements == 0) {
        note_counters(partition, -1);
        partition->steady_since = now;
        partition->sawtooth = level_of_sawtooth(partition);
    }
    partition->under_way = packets_under_way(partition);
    partition->window_began = now;
    partition->window_ends = now + length;
    const loom_hybrid_nic *first = partition->nics->pdata[0];
    loom_hybrid_appoint(self, partition->window_ends, LOOM_WINDOW_ENDS, first->nic->address);
}

void loom_partition_begin_windows(loom_hybrid *self, loom_partition *partition, loom_time now) {
    loom_time length = MAX(partition->last_window, SHORTEST_WINDOW);
    if (!partition->gains)
        partition->gains = g_malloc_n(partition->links->len, sizeof *partition->gains);
    partition->last_window = 0;
    partition->agreements = 0;
    open_window(self, partition, now, length);
}

static bool agree(double one, double other) {
    return fabs(one - other) <= TOLERANCE * fmax(one, other);
}

static double gain_of(const loom_stream *stream, loom_time now) {
    return (double)(int64_t)(position_of(stream, now) - stream->window_start);
}

/* Returns whether that agrees with the window before. */
static bool note_gain(const loom_partition *partition, loom_stream *stream, double gain,
                      loom_time now) {
    double length = (double)(now - partition->window_began),
           before = (double)partition->last_window;
    bool agrees = agree(gain / length, stream->window_rate) && (gain > 0 || waits_its_turn(stream));
    stream->mean_rate = (gain + stream->window_rate * before) / (length + before);
    stream->window_rate = gain / length;
    return agrees && before > 0;
}

/* The members of a relay keep in step, give or take a slice or two, so they get one rate. */
static bool measure_relay(const loom_partition *partition, const loom_relay *relay, loom_time now) {
    double sum = 0, count = 0;
    for (const loom_stream *member = relay->members; member; member = member->next_member) {
        sum += gain_of(member, now);
        count++;
    }
    bool all_agree = true;
    for (loom_stream *member = relay->members; member; member = member->next_member) {
        double mean = sum / count, play = SLICES_OF_PLAY * (double)member->size;
        all_agree &=
            fabs(gain_of(member, now) - mean) <= TOLERANCE * mean + play && mean > 4 * play;
        all_agree &= note_gain(partition, member, mean, now);
    }
    return all_agree;
}

static bool has_steady_queues(const loom_partition *partition, loom_time now) {
    for (guint i = 0; i < partition->links->len; i++) {
        const loom_hybrid_link *link = partition->links->pdata[i];
        if (link->is_paused || link->resumed_at > partition->window_began)
            return false;
    }
    double landed = 0;
    for (guint i = 0; i < partition->streams->len; i++)
        landed += gain_of(partition->streams->pdata[i], now);
    return (double)llabs(packets_under_way(partition) - partition->under_way) <=
           QUEUE_TOLERANCE * landed;
}

/* Returns whether all agree with those of the window before. */
static bool measure_rates(loom_partition *partition, loom_time now) {
    bool all_agree = true;
    for (guint i = 0; i < partition->streams->len; i++) {
        loom_stream *stream = partition->streams->pdata[i];
        const loom_relay *relay = stream->rules ? stream->rules->relay : NULL;
        all_agree &= !loom_qp_creeps(stream->flow->qp);
        if (!relay)
            all_agree &= note_gain(partition, stream, gain_of(stream, now), now);
        else if (relay->members == stream)
            all_agree &= measure_relay(partition, relay, now);
    }
    partition->last_window = now - partition->window_began;
    return all_agree;
}

/* Returns how long all its streams can go on. */
static double set_rates(const loom_partition *partition, double length) {
    for (guint i = 0; i < partition->streams->len; i++) {
        loom_stream *stream = partition->streams->pdata[i];
        stream->skip_room =
            stream->mean_rate > 0 && stream->sent < stream->packets ? loom_stream_room(stream) : 0;
        stream->skip_rate = stream->mean_rate / (double)loom_stream_stride(stream);
        if (stream->mean_rate > 0)
            length =
                fmin(length, ((double)stream->skip_room - stream->skip_carry) / stream->skip_rate);
    }
    return length;
}

/* A negative `delay` takes back some of an earlier one. */
static void stop_controls(const loom_hybrid_nic *nic, loom_time delay) {
    loom_hybrid_flow *flow;
    TAILQ_FOREACH (flow, &nic->flows, listing) {
        flow->clock += delay;
        flow->lag += delay;
        flow->paced_from += delay;
    }
}

/* Returns whether it did. */
static bool skip(loom_hybrid *self, loom_partition *partition, loom_time now) {
    loom_hybrid_nic **nics = (loom_hybrid_nic **)partition->nics->pdata;
    for (guint i = 0; i < partition->nics->len; i++)
        loom_nic_end_skip(self, nics[i], now);
    for (guint i = 0; i < partition->nics->len; i++)
        loom_nic_end_fluid(self, nics[i], now);
    double length =
        set_rates(partition, fmin(SKIP_FOR_AGE * (double)(now - partition->since), LOOM_HORIZON));
    if (length < (double)partition->last_window)
        return false;
    note_counters(partition, 1);
    partition->is_skipping = true;
    partition->window_ends = LOOM_NEVER;
    for (guint i = 0; i < partition->links->len; i++)
        ((loom_hybrid_link *)partition->links->pdata[i])->is_frozen = true;
    for (guint i = 0; i < partition->streams->len; i++) {
        loom_stream *stream = partition->streams->pdata[i];
        loom_flow_catch_up(stream->flow, now);
        stream->is_skipping = stream->skip_room > 0; /* so that none follows one that is set free */
    }
    for (guint i = 0; i < partition->nics->len; i++) {
        stop_controls(nics[i], (loom_time)ceil(length));
        loom_nic_begin_skip(self, nics[i], now, (loom_time)ceil(length));
    }
    return true;
}

void loom_partition_end_window(loom_hybrid *self, loom_partition *partition, loom_time now) {
    if (partition->window_ends != now)
        return;
    bool is_steady = measure_rates(partition, now) && has_steady_queues(partition, now) &&
                     fabs(level_of_sawtooth(partition) - partition->sawtooth) <= SAWTOOTH_TOLERANCE;
    partition->agreements = is_steady ? partition->agreements + 1 : 0;
    if (partition->agreements < LEAST_AGREEMENTS || !skip(self, partition, now))
        open_window(
            self, partition, now,
            (loom_time)fmin((is_steady ? 1 : WINDOW_GROWTH) * (double)partition->last_window,
                            LOOM_HORIZON));
}

void loom_partition_end_skip(loom_hybrid *self, loom_partition *partition, loom_time now) {
    loom_hybrid_nic **nics = (loom_hybrid_nic **)partition->nics->pdata;
    now = CLAMP(now, nics[0]->skip_began, nics[0]->skip_due);
    loom_time unused = nics[0]->skip_due - now;
    for (guint i = 0; i < partition->links->len; i++) {
        loom_hybrid_link *link = partition->links->pdata[i];
        add_gains(link, now, link->totals);
        loom_link_thaw(self, link, now - nics[0]->skip_began, now);
    }
    partition->is_skipping = false;
    for (guint i = 0; i < partition->nics->len; i++) {
        stop_controls(nics[i], -unused);
        loom_nic_end_skip(self, nics[i], now);
        loom_hybrid_flow *flow;
        TAILQ_FOREACH (flow, &nics[i]->flows, listing)
            loom_flow_schedule(self, flow, now);
    }
    loom_partition_begin_windows(self, partition, now);
}

bool loom_partition_is_skipping(const loom_partition *partition) {
    return partition->is_skipping;
}
