/* A timing wheel holds the hybrid model's events. Time is cut into *ticks*, and each tick has a
 * *bucket*. A bucket's events run in the order of their adding, not of their times, which spares
 * all sorting; each still carries its own exact time. A tick is shorter than a packet at 400G, as
 * trains that overtake each other leave a link idle, and so make false queues.
 *
 * Ticks take the buckets in rotation. An event that is a whole turn or more ahead waits in its
 * bucket until its tick comes round. */
#pragma once

#include "sim/clock.h"

#include <glib.h>
#include <stdbool.h>

enum { LOOM_TICK_BITS = 16, LOOM_BUCKETS = 8192 };
enum { LOOM_BATCH_BITS = 19 }; /* of the ticks that run at once: about half a microsecond */

typedef struct {
    loom_time time;
    void *target;
    uint32_t kind;
    uint32_t argument;
} loom_wheel_event;

typedef struct {
    loom_wheel_event *events; /* NULL while it is empty */
    uint32_t count;
    uint32_t capacity;
} loom_bucket;

/* All zero is empty. */
typedef struct {
    loom_bucket buckets[LOOM_BUCKETS];
    uint64_t filled[LOOM_BUCKETS / 64]; /* a bit for each bucket that has events */
    loom_bucket spares[LOOM_BUCKETS];   /* arrays that buckets have given back, still in cache */
    uint32_t spare_count;
    loom_time running; /* the start of the tick that runs, which takes any earlier event; or 0 */
} loom_wheel;

static inline loom_time loom_tick_start(loom_time time) {
    return time >> LOOM_TICK_BITS << LOOM_TICK_BITS;
}

static inline loom_time loom_tick_end(loom_time time) {
    return loom_tick_start(time) + (1 << LOOM_TICK_BITS);
}

static inline loom_bucket *loom_wheel_bucket(loom_wheel *wheel, loom_time time) {
    return &wheel->buckets[(uint64_t)time >> LOOM_TICK_BITS & (LOOM_BUCKETS - 1)];
}

/* Makes room for one more event. */
void loom_wheel_grow(loom_wheel *wheel, loom_bucket *bucket);

static inline void loom_wheel_add(loom_wheel *wheel, loom_wheel_event event) {
    loom_bucket *bucket = loom_wheel_bucket(wheel, MAX(event.time, wheel->running));
    if (G_UNLIKELY(bucket->count == bucket->capacity))
        loom_wheel_grow(wheel, bucket);
    bucket->events[bucket->count++] = event;
}

/* The bucket has been run, and only its first `count` events are left. */
void loom_wheel_keep(loom_wheel *wheel, loom_bucket *bucket, uint32_t count);
/* The start of the first tick after that of `now` whose bucket has events, or LOOM_NEVER. */
loom_time loom_wheel_next(const loom_wheel *wheel, loom_time now);
void loom_wheel_clear(loom_wheel *wheel);
