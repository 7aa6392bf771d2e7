/* Measures the members window by window, and says when a skip may begin. The sampler *looks* from
 * time to time at whether a window has had enough messages, or whether a skip still holds. */
#include "models/replays/drift.h"
#include "models/sampling/sampling.h"

#include <math.h>

#define SHORTEST_WINDOW (30 * LOOM_US)
#define WINDOW_GROWTH 1.25 /* after each that does not agree, so that noise averages out */
/* How far the window before may miss the members' times, as shares of a window's length. */
#define MEAN_TOLERANCE 0.01
#define USUAL_TOLERANCE 0.03 /* their root mean square */
#define WORST_TOLERANCE 0.1
/* A member's packets may differ by this share, and by a message at each end of a window. */
#define PACKETS_TOLERANCE 0.1
/* Marks and trims may differ by this share of the earlier ones, and by that of all packets. */
#define SIGNALS_TOLERANCE 0.15
#define FEW_SIGNALS 0.005
#define QUEUEING_TOLERANCE 0.25 /* of an idle round trip */
#define FULL_NIC 0.9
#define FAIRNESS_TOLERANCE 0.05 /* of which ACKs take a part */
#define LEAST_RISE 0.005        /* of the mean latency, from one window to the next */

enum {
    NOISES_IN_RISE = 2, /* standard errors */
    ROUND_TRIPS_IN_WINDOW = 4,
    MESSAGES_IN_WINDOW = 2, /* of each member */
    LOOKS_IN_WINDOW = 4,
    WINDOWS_TO_RECOVER = 4, /* from a skip. After more, the traffic counts as having changed. */
    /* A slow drift shows only in time, so a skip is at most this many times as long as the traffic
     * has been steady. With no congestion there is little to drift. */
    CONGESTED_SKIP_FOR_AGE = 4,
    CALM_SKIP_FOR_AGE = 64,
};

static void look_after(loom_sampler *self, loom_time wait) {
    self->next_look = self->node.now + MAX(wait, 1);
    loom_sampler_wake_at(self, self->next_look, LOOM_LOOK_IS_DUE, 0);
}

loom_time loom_sampler_shortest_window(const loom_sampler *self) {
    return MAX(SHORTEST_WINDOW, ROUND_TRIPS_IN_WINDOW * self->fabric->config.longest_rtt);
}

static bool is_busy(const loom_sampled_qp *own) {
    return own->qp->oldest || own->first;
}

/* `earlier_length` is 0 to forget the window that ends. */
static void open_window(loom_sampler *self, loom_time earlier_length, loom_time length) {
    guint kept = 0;
    for (guint i = 0; i < self->members->len; i++) {
        loom_sampled_qp *own = self->members->pdata[i];
        own->earlier = earlier_length ? own->latest : (loom_window_sums){0};
        own->is_member = is_busy(own) || own->latest.messages > 0;
        own->latest = (loom_window_sums){0};
        own->qp->was_throttled = own->qp->is_throttled;
        if (own->is_member)
            self->members->pdata[kept++] = own;
    }
    g_ptr_array_set_size(self->members, (gint)kept);
    g_ptr_array_set_size(self->window_links, 0);
    self->window++;
    self->began = self->node.now;
    self->earlier_length = earlier_length;
    self->state = kept > 0 ? LOOM_MEASURING : LOOM_RESTING;
    if (kept > 0)
        look_after(self, MAX(length, loom_sampler_shortest_window(self)));
}

/* The next look opens a window. */
void loom_sampler_upset(loom_sampler *self) {
    if (self->state == LOOM_SKIPPING)
        loom_sampler_end_skip(self);
    self->began = self->steady_since = LOOM_NEVER;
}

static bool has_enough_messages(const loom_sampler *self) {
    for (guint i = 0; i < self->members->len; i++) {
        const loom_sampled_qp *own = self->members->pdata[i];
        if (own->latest.messages < MESSAGES_IN_WINDOW && is_busy(own))
            return false;
    }
    return true;
}

static bool keeps_its_load(const loom_sampled_qp *own, double lengthening) {
    double packets = (double)own->latest.packets;
    return fabs(packets - lengthening * (double)own->earlier.packets) <=
           PACKETS_TOLERANCE * packets + (1 + lengthening) * packets / (double)own->latest.messages;
}

static double rise_of_latency(const loom_sampled_qp *own) {
    return (double)own->latest.latency / (double)own->latest.messages -
           (double)own->earlier.latency / (double)own->earlier.messages;
}

/* A skip empties the queues. One that fills slowly would thus never come to mark or pause. */
static bool queues_fill(const loom_sampler *self) {
    double sum = 0, squares = 0, latencies = 0;
    for (guint i = 0; i < self->members->len; i++) {
        const loom_sampled_qp *own = self->members->pdata[i];
        double rise = rise_of_latency(own);
        sum += rise;
        squares += rise * rise;
        latencies += (double)own->latest.latency / (double)own->latest.messages;
    }
    double noise = sqrt(fmax(squares - sum * sum / self->members->len, 0));
    return sum > NOISES_IN_RISE * noise && sum > LEAST_RISE * latencies;
}

static bool windows_agree(const loom_sampler *self, double length) {
    double sum = 0, squares = 0, count = 0;
    for (guint i = 0; i < self->members->len; i++) {
        const loom_sampled_qp *own = self->members->pdata[i];
        const loom_window_sums *earlier = &own->earlier, *latest = &own->latest;
        if (earlier->messages == 0 || latest->messages == 0 || loom_qp_creeps(own->qp) ||
            own->qp->failed || !own->qp->transport->is_sequenced ||
            !keeps_its_load(own, length / (double)self->earlier_length))
            return false;
        if (loom_sampled_qp_is_light(own, (loom_time)length))
            continue;
        count++;
        double sending = (double)latest->sending - (double)earlier->sending *
                                                       (double)latest->packets /
                                                       (double)earlier->packets;
        double latency = rise_of_latency(own);
        double miss = (fabs(sending) + fabs(latency)) / length;
        if (miss > WORST_TOLERANCE)
            return false;
        sum += (sending + latency) / length;
        squares += miss * miss;
    }
    return count > 0 && fabs(sum) <= MEAN_TOLERANCE * count &&
           sqrt(squares / count) <= USUAL_TOLERANCE;
}

/* What all links have gained in a window. */
typedef struct {
    int64_t new_packets; /* of data, at the NICs */
    int64_t signals;     /* marks and trims */
    bool has_pauses;     /* or waits for credit */
    bool has_resends;
    bool is_lossy;
    loom_time most_throttled; /* of any NIC */
} link_gains;

/* Turns each link's counts into gains too. */
static link_gains survey_links(const loom_sampler *self) {
    link_gains all = {0};
    for (guint i = 0; i < self->window_links->len; i++) {
        loom_sampled_link *link = self->window_links->pdata[i];
        const loom_link_counts counts = loom_sampled_link_counts(link, self->node.now);
        int64_t *gains = link->in_window.at;
        all.is_lossy |= loom_sampled_link_is_lossy(link, &link->in_window, &counts);
        for (size_t j = 0; j < LOOM_LINK_COUNTS; j++)
            gains[j] = counts.at[j] - gains[j];
        all.signals += gains[LOOM_MARKS] + gains[LOOM_TRIMS];
        all.has_pauses |= gains[LOOM_PAUSED_TIME] + gains[LOOM_CREDIT_WAIT] > 0;
        all.has_resends |= gains[LOOM_RESENT_PACKETS] > 0;
        all.most_throttled = MAX(all.most_throttled, gains[LOOM_THROTTLED_TIME]);
        if (link->port->detail->totals.node < self->fabric->host_count)
            all.new_packets += gains[LOOM_DATA_PACKETS] - gains[LOOM_RESENT_PACKETS];
    }
    return all;
}

/* Pauses keep deep queues, which take long to fill again after a skip. */
static bool links_are_steady(const loom_sampler *self, const link_gains *gains) {
    double packets = (double)gains->new_packets, expected = self->earlier_signals * packets;
    return packets > 0 && !gains->is_lossy && !gains->has_pauses &&
           fabs((double)gains->signals - expected) <=
               SIGNALS_TOLERANCE * expected + FEW_SIGNALS * packets;
}

/* The share of the window for which the queue pair's NIC was sending, over the ports that it uses.
 */
static double load_of_nic(const loom_sampler *self, const loom_qp *qp, loom_time length) {
    const loom_nic *home = qp->home;
    loom_sampled_link *const *links =
        self->links + self->first_link[loom_nic_node(home)->id] + home->port.index;
    double bytes = 0;
    for (int64_t i = 0; i < qp->config->ports; i++)
        bytes += links[i]->window == self->window ? (double)links[i]->in_window.at[LOOM_BYTES] : 0;
    return bytes * LOOM_BYTE_AT_1BPS / (double)qp->line_rate / (double)length;
}

static double time_on_link(const loom_sampled_qp *own) {
    return (double)own->latest.packets * loom_full_frame(own->qp->config) * LOOM_BYTE_AT_1BPS /
           (double)own->qp->line_rate;
}

/* It has had its turns at its NIC. If that is not full, it has not waited for a queue either, which
 * would make its slices in flight set its rate. */
static bool is_unhindered(const loom_sampled_qp *own, int64_t flows, double load) {
    double latency = (double)own->latest.latency / (double)own->latest.messages;
    return (!own->qp->was_throttled || (double)own->latest.sending <= (1 + FAIRNESS_TOLERANCE) *
                                                                          (double)flows *
                                                                          time_on_link(own)) &&
           (load >= FULL_NIC || latency <= (1 + QUEUEING_TOLERANCE) * 2 * (double)own->qp->flight);
}

/* Where the fabric and the congestion controls share out a link, the shares keep moving for longer
 * than any windows, and a skip would disturb them. So it may stand only for the NICs' own turns. */
static bool nics_set_the_pace(const loom_sampler *self, const link_gains *gains, loom_time length) {
    loom_id_map flows = {0}; /* by NIC, how many members are not light */
    for (guint i = 0; i < self->members->len; i++) {
        const loom_sampled_qp *own = self->members->pdata[i];
        *(int64_t *)loom_id_map_get_or_zero(&flows, own->qp->home->address, sizeof(int64_t)) +=
            !loom_sampled_qp_is_light(own, length);
    }
    bool all = !gains->has_resends &&
               (double)gains->most_throttled <= LOOM_LITTLE_THROTTLING * (double)length;
    for (guint i = 0; i < self->members->len && all; i++) {
        const loom_sampled_qp *own = self->members->pdata[i];
        all = loom_sampled_qp_is_light(own, length) ||
              is_unhindered(own, *(const int64_t *)loom_id_map_get(&flows, own->qp->home->address),
                            load_of_nic(self, own->qp, length));
    }
    loom_id_map_clear(&flows, g_free);
    return all;
}

/* A fault is to find the queues as they would be, so a skip ends well before it. */
static loom_time longest_skip(const loom_sampler *self, bool is_congested) {
    loom_time now = self->node.now, windows = now - self->began + self->earlier_length;
    loom_time age = MIN(now - self->steady_since, LOOM_HORIZON / CALM_SKIP_FOR_AGE);
    loom_calm calm = loom_sampler_calm(self, now);
    return calm.since > self->steady_since
               ? 0
               : MIN(age * (is_congested ? CONGESTED_SKIP_FOR_AGE : CALM_SKIP_FOR_AGE),
                     calm.until - now - windows);
}

static void end_window(loom_sampler *self) {
    loom_time length = self->node.now - self->began;
    const link_gains gains = survey_links(self);
    bool is_first = self->earlier_length == 0;
    bool agrees = !is_first && !self->skips_mislead && self->unconnected == 0 &&
                  links_are_steady(self, &gains) && windows_agree(self, (double)length) &&
                  !queues_fill(self) && nics_set_the_pace(self, &gains, length);
    self->disagreements = agrees ? 0 : self->disagreements + 1;
    if (agrees)
        self->steady_since = MIN(self->steady_since, self->began - self->earlier_length);
    loom_time skip = agrees ? longest_skip(self, gains.signals > 0) : 0;
    self->window_packets = gains.new_packets;
    self->earlier_signals = (double)gains.signals / (double)MAX(gains.new_packets, 1);
    if (skip > length) {
        loom_sampler_begin_skip(self, skip);
        look_after(self, length / LOOKS_IN_WINDOW);
        return;
    }
    if (agrees || self->disagreements > WINDOWS_TO_RECOVER)
        self->steady_since = LOOM_NEVER;
    open_window(self, length, is_first ? length : (loom_time)(WINDOW_GROWTH * (double)length));
}

void loom_sampler_look(loom_sampler *self) {
    loom_time now = self->node.now;
    if (now != self->next_look)
        return;
    loom_sampler_synchronize(self);
    if (self->state == LOOM_SKIPPING) {
        bool holds = loom_sampler_skip_holds(self);
        self->skips_mislead = holds && !loom_sampler_skip_keeps_rate(self);
        if (!holds || self->skips_mislead)
            loom_sampler_upset(self);
        else if (now >= self->skip_ends)
            loom_sampler_end_skip(self);
    }
    if (self->state == LOOM_SKIPPING)
        look_after(self, MIN(self->earlier_length / LOOKS_IN_WINDOW, self->skip_ends - now));
    else if (self->began == LOOM_NEVER)
        open_window(self, 0, 0);
    else if (has_enough_messages(self))
        end_window(self);
    else
        look_after(self, (now - self->began) / LOOKS_IN_WINDOW);
}

/* Measuring begins again soon, so that newcomers that come close together cost one look. */
void loom_sampler_note_newcomer(loom_sampler *self) {
    loom_time wait = loom_sampler_shortest_window(self) / LOOKS_IN_WINDOW;
    if (self->state == LOOM_SKIPPING)
        loom_sampler_synchronize(self);
    loom_sampler_upset(self);
    if (self->next_look < self->node.now || self->next_look > self->node.now + wait ||
        self->state == LOOM_RESTING)
        look_after(self, wait);
    self->state = LOOM_MEASURING;
    self->skips_mislead = false;
}
