/* One node's pending timers, as a binary heap. A timer cannot be cancelled: its owner checks, when
 * it fires, whether it still matters. */
#pragma once

#include "sim/clock.h"

#include <glib.h>
#include <stdbool.h>

/* A kind in the top byte and an argument below. Timers of one instant fire in order of id. */
typedef uint64_t loom_timer_id;

enum { LOOM_TIMER_ARGUMENT_BITS = 56 };

static inline loom_timer_id loom_timer_id_of(unsigned kind, uint64_t argument) {
    return (uint64_t)kind << LOOM_TIMER_ARGUMENT_BITS | argument;
}

static inline unsigned loom_timer_kind(loom_timer_id id) {
    return (unsigned)(id >> LOOM_TIMER_ARGUMENT_BITS);
}

static inline uint64_t loom_timer_argument(loom_timer_id id) {
    return id & ((UINT64_C(1) << LOOM_TIMER_ARGUMENT_BITS) - 1);
}

typedef struct {
    loom_timer_id id;
    loom_time time;
} loom_timer;

/* Every place from `count` on holds LOOM_NEVER, which saves the tests for the heap's end. */
typedef struct {
    loom_timer *heap;
    uint32_t count, capacity;
} loom_timers;

void loom_timers_grow(loom_timers *timers);

/* As one wide number, so that the comparison needs no branch. */
static inline bool loom_timer_precedes(loom_timer a, loom_timer b) {
    return ((__uint128_t)(uint64_t)a.time << 64 | a.id) <
           ((__uint128_t)(uint64_t)b.time << 64 | b.id);
}

static inline loom_time loom_timers_next(const loom_timers *timers) {
    return timers->heap[0].time;
}

static inline void loom_timers_push(loom_timers *timers, loom_timer timer) {
    if (G_UNLIKELY(timers->count + 1 >= timers->capacity))
        loom_timers_grow(timers);
    loom_timer *heap = timers->heap;
    size_t i = timers->count++;
    for (; i > 0 && loom_timer_precedes(timer, heap[(i - 1) / 2]); i = (i - 1) / 2)
        heap[i] = heap[(i - 1) / 2];
    heap[i] = timer;
}

static inline loom_timer loom_timers_pop(loom_timers *timers) {
    loom_timer *heap = timers->heap;
    size_t count = --timers->count, i = 0;
    loom_timer first = heap[0], moved = heap[count];
    for (size_t child = 1; child < count; i = child, child = 2 * i + 1) {
        child += loom_timer_precedes(heap[child + 1], heap[child]);
        if (!loom_timer_precedes(heap[child], moved))
            break;
        heap[i] = heap[child];
    }
    heap[i] = moved;
    heap[count].time = LOOM_NEVER;
    return first;
}
