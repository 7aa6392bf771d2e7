/* Keeps the times of recent arrivals, in as little room as they need. */
#include "sim/arrivals.h"

#include <glib.h>

static loom_time *place_of(loom_arrivals *self, uint32_t number) {
    return &(self->many ? self->many : self->few)[number & (loom_arrivals_kept(self) - 1)];
}

static void rebuild(loom_arrivals *self, uint32_t capacity, uint32_t more, loom_time delay) {
    loom_arrivals own = {.count = self->count + more};
    if (capacity > LOOM_FEW_ARRIVALS)
        own.many = g_new(loom_time, own.capacity = capacity);
    for (uint32_t age = 1; age <= capacity; age++)
        *place_of(&own, own.count - age) = loom_arrival_time(self, self->count - age) + delay;
    g_free(self->many);
    *self = own;
}

void loom_arrivals_add(loom_arrivals *self, loom_time time, loom_time stale) {
    uint32_t kept = loom_arrivals_kept(self);
    if (G_UNLIKELY(loom_arrival_time(self, self->count - kept) > stale))
        rebuild(self, 2 * kept, 0, 0);
    *place_of(self, self->count++) = time;
}

void loom_arrivals_shift(loom_arrivals *self, uint32_t count, loom_time delay) {
    rebuild(self, loom_arrivals_kept(self), count, delay);
}

void loom_arrivals_clear(loom_arrivals *self) {
    g_free(self->many);
    *self = (loom_arrivals){0};
}
