/* Sets the mean change of a round's limits against the room that the tightest has left. */
#include "models/replays/drift.h"

#include <math.h>

#define LEAST_ROOM 0.02 /* as the logarithm of a ratio, like the changes */

/* A window changes as it is used. After this many, it has forgotten the round before. */
enum { WINDOWS_TO_SETTLE = 16 };

loom_control_change *loom_control_change_of(GArray *changes, loom_id_map *places,
                                            const loom_qp *qp) {
    guint place = GPOINTER_TO_UINT(loom_id_map_get(places, (uintptr_t)qp));
    if (place == 0) {
        const loom_control_change change = {.qp = qp, .before = qp->limits, .after = qp->limits};
        place = g_array_append_val(changes, change)->len;
        loom_id_map_set(places, (uintptr_t)qp, GUINT_TO_POINTER(place));
    }
    return &g_array_index(changes, loom_control_change, place - 1);
}

static double log_ratio(int64_t from, int64_t to) {
    return from == to ? 0 : log((double)MAX(to, 1) / (double)MAX(from, 1));
}

static bool creeps(const loom_qp *qp, const loom_cc_limits *limits) {
    const loom_cc *cc = qp->config->cc;
    return limits->rate < qp->line_rate && limits->wake_at != LOOM_NEVER && !cc->on_ack &&
           !cc->on_receive && !cc->on_switch;
}

bool loom_qp_creeps(const loom_qp *qp) {
    return creeps(qp, &qp->limits);
}

static double window_bytes(const loom_control_change *own) {
    return (double)MAX(own->after.window, 1) * loom_full_frame(own->qp->config);
}

static double window_change(const loom_control_change *own, loom_window_rule rule) {
    double change = log_ratio(own->before.window, own->after.window);
    if (rule == LOOM_EVERY_WINDOW_COUNTS)
        return fabs(change);
    return (double)own->bytes >= WINDOWS_TO_SETTLE * window_bytes(own) ? 0 : change;
}

static double room_of_window(const loom_control_change *own, loom_window_rule rule, double needed) {
    return rule == LOOM_EVERY_WINDOW_COUNTS
               ? 0
               : log(window_bytes(own) * LOOM_BYTE_AT_1BPS / (double)own->qp->base_rtt / needed);
}

double loom_drift_of(const GArray *changes, loom_window_rule rule) {
    double rates = 0, windows = 0, squared_windows = 0, changed = 0, room = INFINITY;
    for (guint i = 0; i < changes->len; i++) {
        const loom_control_change *own = &g_array_index(changes, loom_control_change, i);
        double needed = (double)own->qp->line_rate * own->share_of_nic;
        double own_room = log((double)own->after.rate / needed);
        if (own_room < 0 && creeps(own->qp, &own->after))
            return INFINITY;
        /* One that came at the line rate has carried nothing over. */
        double rate = own->before.rate < own->qp->line_rate
                          ? fabs(log_ratio(own->before.rate, own->after.rate))
                          : 0;
        double window = window_change(own, rule);
        if (rate == 0 && window == 0)
            continue;
        rates += rate;
        windows += window;
        squared_windows += window * window;
        changed++;
        if (window != 0)
            own_room = fmin(own_room, room_of_window(own, rule, needed));
        room = fmin(room, own_room);
    }
    /* Only a sum beyond two standard deviations is a trend. */
    double trend = rule == LOOM_EVERY_WINDOW_COUNTS
                       ? windows
                       : fmax(fabs(windows) - 2 * sqrt(squared_windows), 0);
    return changed > 0 ? (rates + trend) / changed / fmax(room, LEAST_ROOM) : 0;
}
