#include "sim/arrivals.h"

#include <glib.h>

static void grow(loom_arrivals *self) {
    uint32_t capacity = MAX(2 * self->capacity, 4);
    loom_time *times = g_new(loom_time, capacity);
    for (uint64_t age = 1; age <= capacity; age++)
        times[(self->count - age) & (capacity - 1)] = loom_arrival_time(self, self->count - age);
    g_free(self->times);
    self->times = times;
    self->capacity = capacity;
}

void loom_arrivals_add(loom_arrivals *self, loom_time now, loom_time memory) {
    if (memory > 0) {
        if (!self->times || loom_arrival_time(self, self->count - self->capacity) > now - memory)
            grow(self);
        self->times[self->count & (self->capacity - 1)] = now;
    }
    self->count++;
}

void loom_arrivals_clear(loom_arrivals *self) {
    g_clear_pointer(&self->times, g_free);
    self->capacity = 0;
}
