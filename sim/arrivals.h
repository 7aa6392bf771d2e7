/* How many slices or clearances have come from one peer, and when the recent ones came. What waits
 * for one goes on from that one's own time, whatever has come since. */
#pragma once

#include "sim/clock.h"

enum { LOOM_FEW_ARRIVALS = 2 };

/* All zero is none. The times are a circular array, by an arrival's number. */
typedef struct {
    uint32_t count;
    uint32_t capacity; /* of `many`: a power of two, or 0 while `few` will do */
    loom_time *many;
    loom_time few[LOOM_FEW_ARRIVALS];
} loom_arrivals;

/* One more comes at `time`. Times up to `stale` need not be kept. */
void loom_arrivals_add(loom_arrivals *self, loom_time time, loom_time stale);
/* So many more have come, and the recent ones are as they were, only later by `delay`. */
void loom_arrivals_shift(loom_arrivals *self, uint32_t count, loom_time delay);
void loom_arrivals_clear(loom_arrivals *self);

static inline uint32_t loom_arrivals_kept(const loom_arrivals *self) {
    return self->many ? self->capacity : LOOM_FEW_ARRIVALS;
}

/* When that one came, or long ago if its time is not kept. */
static inline loom_time loom_arrival_time(const loom_arrivals *self, uint32_t number) {
    uint32_t kept = loom_arrivals_kept(self);
    return number < self->count && self->count - number <= kept
               ? (self->many ? self->many : self->few)[number & (kept - 1)]
               : -LOOM_HORIZON;
}
