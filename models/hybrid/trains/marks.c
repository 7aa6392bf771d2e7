/* How a receiver answers marked trains with CNPs. A train's packets would have come one by one,
 * among those of other flows, so its marks are spread over the time until its flow's next train.
 * A deep queue shows that time. Otherwise it is taken from the trains before, which lags where
 * rates change, and leaves gaps among the marks just when flows are cut most.
 *
 * That matters most where one interval serves the whole port. The first mark after each interval
 * then decides which flow is cut. Taking whole trains in turn would be fairer than packets are.
 * And as marks are spread evenly, a fixed interval would lock on to one flow, so it varies. */
#include "models/hybrid/hybrid.h"

#define INTERVAL_SPREAD 0.2 /* from the shortest to the longest, as a share of the mean */

enum { TRAINS_IN_MEAN = 8 };

/* The marks of one train that are still to come. */
typedef struct {
    loom_hybrid_flow *flow;
    loom_time next;
    loom_time gap;
    uint32_t left;
    uint32_t generation; /* the flow's */
} mark_run;

void loom_flow_send_cnps(loom_hybrid *self, loom_hybrid_flow *flow, uint32_t count,
                         loom_time time) {
    flow->receiver->totals->cnps_sent += count;
    while (count-- > 0)
        loom_hybrid_at(self, time + loom_flow_return_time(self, flow, flow->cnps_queue),
                       LOOM_FLOW_GETS_CNP, flow, flow->generation);
}

/* Returns whether any is left from then on. */
static bool pass_over(mark_run *run, loom_time until) {
    for (; run->left > 0 && run->next < until; run->left--)
        run->next += run->gap;
    return run->left > 0;
}

static void expect_mark(loom_hybrid *self, loom_hybrid_nic *receiver, loom_time time) {
    if (time >= receiver->next_mark)
        return;
    receiver->next_mark = time;
    loom_hybrid_at(self, time, LOOM_MARK_COMES, receiver, 0);
}

static const mark_run *first_mark(loom_hybrid_nic *receiver) {
    mark_run *runs = (mark_run *)receiver->marks->data, *first = NULL;
    guint kept = 0;
    for (guint i = 0; i < receiver->marks->len; i++) {
        if (!pass_over(&runs[i], receiver->next_cnp))
            continue;
        runs[kept] = runs[i];
        first = first && first->next <= runs[kept].next ? first : &runs[kept];
        kept++;
    }
    receiver->marks->len = kept;
    return first;
}

void loom_nic_answer_mark(loom_hybrid *self, loom_hybrid_nic *receiver, loom_time now) {
    if (receiver->next_mark != now)
        return;
    mark_run *run = (mark_run *)first_mark(receiver);
    if (run->flow->generation == run->generation)
        loom_flow_send_cnps(self, run->flow, 1, now);
    double stretch = 1 + INTERVAL_SPREAD * (loom_random_unit(&self->random) - 0.5);
    receiver->next_cnp = now + MAX((loom_time)(stretch * (double)run->flow->cnp_interval), 1);
    receiver->next_mark = LOOM_NEVER;
    const mark_run *next = first_mark(receiver);
    if (next)
        expect_mark(self, receiver, next->next);
}

static void answer_by_port(loom_hybrid *self, mark_run run) {
    loom_hybrid_nic *receiver = run.flow->receiver;
    if (!pass_over(&run, receiver->next_cnp))
        return;
    if (!receiver->marks)
        receiver->marks = g_array_new(FALSE, FALSE, sizeof run);
    g_array_append_val(receiver->marks, run);
    expect_mark(self, receiver, run.next);
}

/* Where each queue pair has its own interval, a mark within it is answered at its end. */
static void answer_by_flow(loom_hybrid *self, mark_run run) {
    loom_hybrid_flow *flow = run.flow;
    for (; run.left > 0; run.left--, run.next += run.gap) {
        if (run.next <= flow->next_cnp - flow->cnp_interval)
            continue;
        loom_time time = MAX(run.next, flow->next_cnp);
        flow->next_cnp = time + flow->cnp_interval;
        loom_flow_send_cnps(self, flow, 1, time);
    }
}

/* Marks that lie close together win fewer intervals than their number deserves. By packets, a burst
 * pushes other flows' marks aside, as far as they fill the link together. So far, too, the trains
 * that come to one port spread theirs alike, over their mean span of late. */
static loom_time span_among_others(const loom_train *train, loom_time span) {
    loom_hybrid_nic *receiver = train->flow->receiver;
    loom_mark_history *own = &receiver->mark_history;
    float since = (float)MAX(train->time - own->latest, 0),
          marked = (float)(train->marks * receiver->frame_time);
    own->latest = train->time;
    own->span += ((float)span - own->span) / TRAINS_IN_MEAN;
    own->marked += (marked - own->marked) / TRAINS_IN_MEAN;
    own->gap += (MIN(since, TRAINS_IN_MEAN * own->span) - own->gap) / TRAINS_IN_MEAN;
    float filled = own->gap > own->marked ? own->marked / own->gap : 1;
    return span + (loom_time)(filled * (own->span - (float)span));
}

void loom_train_answer_marks(loom_hybrid *self, const loom_train *train) {
    loom_hybrid_flow *flow = train->flow;
    flow->receiver->totals->marks_received += train->marks;
    if (!flow->qp->config->wants_cnps)
        return;
    loom_time span = train->spacing ? (loom_time)train->spacing << LOOM_TICK_BITS
                                    : flow->landing_gap * train->packets;
    span = flow->has_cnps_by_port ? span_among_others(train, span) : span;
    const mark_run run = {flow, train->time, span / train->marks, train->marks, flow->generation};
    (flow->has_cnps_by_port ? answer_by_port : answer_by_flow)(self, run);
}
