/* A time axis is *broken* where a run stood idle, or nearly so, for long. Each such *gap* is drawn
 * narrow, and the *pieces* between the gaps share the rest of the axis, each at a scale of its own.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum { LOOM_MOST_GAPS = 24 };
#define LOOM_TRICKLE 0.05 /* of a run's highest goodput */

/* Stretches 0, 2, 4... are pieces, and the others gaps. Stretch i is from edge i to edge i + 1. */
typedef struct {
    guint gaps;
    bool are_lulls;                        /* a trickle of payload may flow in them */
    double times[2 * LOOM_MOST_GAPS + 2];  /* of the edges, in seconds */
    double places[2 * LOOM_MOST_GAPS + 2]; /* of the edges, from 0 to 1 along the axis */
} loom_breaks;

/* Each goes on in a straight line beyond the axis's ends. */
static inline double loom_breaks_convert(const loom_breaks *self, const double *from,
                                         const double *to, double value) {
    guint i = 0;
    while (i < 2 * self->gaps && value > from[i + 1])
        i++;
    double length = from[i + 1] - from[i];
    return to[i] + (length > 0 ? (value - from[i]) / length * (to[i + 1] - to[i]) : 0);
}

static inline double loom_place_of_time(const loom_breaks *self, double seconds) {
    return loom_breaks_convert(self, self->times, self->places, seconds);
}

static inline double loom_time_at_place(const loom_breaks *self, double place) {
    return loom_breaks_convert(self, self->places, self->times, place);
}
