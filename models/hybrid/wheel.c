/* Lends arrays to the wheel's buckets, and finds the next tick that has events. */
#include "models/hybrid/wheel.h"

void loom_wheel_grow(loom_wheel *wheel, loom_bucket *bucket) {
    size_t index = (size_t)(bucket - wheel->buckets);
    wheel->filled[index / 64] |= UINT64_C(1) << index % 64;
    if (!bucket->events && wheel->spare_count) {
        *bucket = wheel->spares[--wheel->spare_count];
        return;
    }
    bucket->capacity = MAX(16, 2 * bucket->capacity);
    bucket->events = g_renew(loom_wheel_event, bucket->events, bucket->capacity);
}

void loom_wheel_keep(loom_wheel *wheel, loom_bucket *bucket, uint32_t count) {
    size_t index = (size_t)(bucket - wheel->buckets);
    bucket->count = count;
    if (count > 0 || !bucket->events)
        return;
    wheel->filled[index / 64] &= ~(UINT64_C(1) << index % 64);
    wheel->spares[wheel->spare_count++] = *bucket;
    *bucket = (loom_bucket){0};
}

loom_time loom_wheel_next(const loom_wheel *wheel, loom_time now) {
    uint64_t first = ((uint64_t)now >> LOOM_TICK_BITS) + 1;
    for (uint64_t tick = first; tick < first + LOOM_BUCKETS; tick += 64 - tick % 64) {
        uint64_t bits = wheel->filled[tick % LOOM_BUCKETS / 64] >> tick % 64;
        if (bits)
            return (loom_time)((tick + (uint64_t)__builtin_ctzll(bits)) << LOOM_TICK_BITS);
    }
    return LOOM_NEVER;
}

void loom_wheel_clear(loom_wheel *wheel) {
    for (uint32_t i = 0; i < LOOM_BUCKETS; i++)
        g_free(wheel->buckets[i].events);
    for (uint32_t i = 0; i < wheel->spare_count; i++)
        g_free(wheel->spares[i].events);
}
