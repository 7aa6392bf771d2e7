/* The slices that have come from one source, and when the recent ones came. A slice is passed on a
 * fixed time after its own arrival, whatever has come since. */
#pragma once

#include "sim/clock.h"

/* All zero is none. */
typedef struct {
    uint64_t count;
    loom_time *times;  /* a circular array, by a slice's number */
    uint32_t capacity; /* a power of two, or 0 */
} loom_arrivals;

/* One more comes now. Its time is kept for at least `memory`. */
void loom_arrivals_add(loom_arrivals *self, loom_time now, loom_time memory);
void loom_arrivals_clear(loom_arrivals *self);

/* When that slice came, or long ago if its time is not kept. */
static inline loom_time loom_arrival_time(const loom_arrivals *self, uint64_t slice) {
    return slice < self->count && self->count - slice <= self->capacity
               ? self->times[slice & (self->capacity - 1)]
               : -LOOM_HORIZON;
}
