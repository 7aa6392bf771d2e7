/* Judges whether a window shows traffic that a skip can stand for: it is like the window before,
 * and only the NICs and the workload set its pace. */
#include "models/replays/drift.h"
#include "models/sampling/sampling.h"

#include <math.h>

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
#define LIMITS_TOLERANCE 0.002
#define FULL_NIC 0.9
#define FAIRNESS_TOLERANCE 0.05 /* of which ACKs take a part */
#define LEAST_RISE 0.005        /* of the mean latency, from one window to the next */

enum {
    NOISES_IN_RISE = 2, /* standard errors */
    FRAMES_OF_PLAY = 2, /* by which a queue may grow in a window, where marks draw CNPs */
};

static bool keeps_its_load(const loom_sampled_qp *own, double lengthening) {
    double packets = (double)own->latest.packets;
    return fabs(packets - lengthening * (double)own->earlier.packets) <=
           PACKETS_TOLERANCE * packets + (1 + lengthening) * packets / (double)own->latest.messages;
}

/* It may not hold the flow up yet, but would in the end. */
static bool control_sinks(const loom_sampled_qp *own) {
    const loom_cc_limits *before = &own->earlier_limits, *now = &own->qp->limits;
    return (double)now->rate < (1 - LIMITS_TOLERANCE) * (double)before->rate ||
           (double)now->window < (1 - LIMITS_TOLERANCE) * (double)before->window;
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
            control_sinks(own) || own->qp->failed || !own->qp->transport->is_sequenced ||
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
    int64_t most_growth; /* of any queue, in bytes */
    bool has_resends;
    bool may_stall; /* some link retries */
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
        all.may_stall |= link->port->detail->retry && link->port->features & LOOM_PORT_IMPAIRED;
        all.most_growth =
            MAX(all.most_growth, loom_port_queued_bytes(link->port) - link->queued_before);
        all.has_resends |= gains[LOOM_RESENT_PACKETS] > 0;
        all.most_throttled = MAX(all.most_throttled, gains[LOOM_THROTTLED_TIME]);
        if (link->port->detail->totals.node < self->fabric->host_count)
            all.new_packets += gains[LOOM_DATA_PACKETS] - gains[LOOM_RESENT_PACKETS];
    }
    return all;
}

/* Pauses keep deep queues, which take long to fill again after a skip. */
static bool links_are_steady(const loom_sampler *self, const link_gains *gains) {
    double packets = (double)gains->new_packets, expected = self->signals * packets;
    bool may_come_to_mark =
        gains->most_growth > FRAMES_OF_PLAY * self->fabric->config.largest_frame;
    return packets > 0 && !(self->has_cnps && may_come_to_mark) && !gains->is_lossy &&
           !gains->has_pauses &&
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

bool loom_sampler_judge_window(loom_sampler *self, loom_time length) {
    const link_gains gains = survey_links(self);
    bool is_steady = self->earlier_length > 0 && !self->skips_mislead && self->unconnected == 0 &&
                     links_are_steady(self, &gains) && windows_agree(self, (double)length) &&
                     !queues_fill(self) && nics_set_the_pace(self, &gains, length);
    self->is_calm = gains.signals == 0 && !gains.may_stall;
    self->window_packets = gains.new_packets;
    self->signals = (double)gains.signals / (double)MAX(gains.new_packets, 1);
    return is_steady;
}
