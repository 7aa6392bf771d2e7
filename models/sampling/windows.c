/* Measures the members window by window, and says when a skip may begin. The sampler *looks* from
 * time to time at whether a window has had enough messages, or whether a skip still holds. */
#include "models/sampling/sampling.h"

#define SHORTEST_WINDOW (30 * LOOM_US)
#define SHORTEST_WINDOW_WITH_CNPS (100 * LOOM_US) /* to see a queue fill by a few frames */
#define WINDOW_GROWTH 1.25 /* after each that does not agree, so that noise averages out */

enum {
    ROUND_TRIPS_IN_WINDOW = 4,
    MESSAGES_IN_WINDOW = 2, /* of each member */
    LOOKS_IN_WINDOW = 4,
    WINDOWS_TO_RECOVER = 4, /* from a skip. After more, the traffic counts as having changed. */
    /* A slow drift shows only in time, so a skip is at most this many times as long as the traffic
     * has been steady. With no congestion there is little to drift. */
    SKIP_FOR_AGE = 4,
    CALM_SKIP_FOR_AGE = 64,
    WINDOWS_IN_AGE = 16, /* so that a longer skip rests on more of what happens by chance */
};

static void look_after(loom_sampler *self, loom_time wait) {
    self->next_look = self->node.now + MAX(wait, 1);
    loom_sampler_wake_at(self, self->next_look, LOOM_LOOK_IS_DUE, 0);
}

loom_time loom_sampler_shortest_window(const loom_sampler *self) {
    return MAX(self->has_cnps ? SHORTEST_WINDOW_WITH_CNPS : SHORTEST_WINDOW,
               ROUND_TRIPS_IN_WINDOW * self->fabric->config.longest_rtt);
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
        own->earlier_limits = own->latest_limits;
        own->latest_limits = own->qp->limits;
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

/* A fault is to find the queues as they would be, so a skip ends well before it. */
static loom_time longest_skip(const loom_sampler *self) {
    loom_time now = self->node.now, windows = now - self->began + self->earlier_length;
    loom_time age = MIN(now - self->steady_since, LOOM_HORIZON / CALM_SKIP_FOR_AGE);
    loom_calm calm = loom_sampler_calm(self, now);
    return calm.since > self->steady_since
               ? 0
               : MIN(age * (self->is_calm ? CALM_SKIP_FOR_AGE : SKIP_FOR_AGE),
                     calm.until - now - windows);
}

static void end_window(loom_sampler *self) {
    loom_time length = self->node.now - self->began;
    bool is_first = self->earlier_length == 0, agrees = loom_sampler_judge_window(self, length);
    self->disagreements = agrees ? 0 : self->disagreements + 1;
    if (agrees)
        self->steady_since = MIN(self->steady_since, self->began - self->earlier_length);
    loom_time skip = agrees ? longest_skip(self) : 0;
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
    for (guint i = 0; i < self->members->len; i++)
        loom_qp_catch_up(((loom_sampled_qp *)self->members->pdata[i])->qp, now);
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
        open_window(self, 0, self->is_calm ? 0 : MAX(now - self->steady_since, 0) / WINDOWS_IN_AGE);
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
