/* Random numbers come in streams. Each stream has one owner and one purpose, so that drawing from
 * it never changes what another gives. */
#pragma once

#include <math.h>
#include <stdint.h>

typedef enum {
    LOOM_RANDOM_TIES,
    LOOM_RANDOM_LOSS,
    LOOM_RANDOM_ECN,
    LOOM_RANDOM_ECMP,
    LOOM_RANDOM_SOURCE_PORT,
    LOOM_RANDOM_TRAFFIC,
    LOOM_RANDOM_CONTROL,
    LOOM_RANDOM_PLACEMENT,
    LOOM_RANDOM_COMPUTE,
    LOOM_RANDOM_BALANCE,
    LOOM_RANDOM_FAULTS,
    LOOM_RANDOM_TIMEOUT,
    LOOM_RANDOM_REPLIES,
} loom_purpose;

/* SplitMix64: eight bytes of state, so every port can afford a stream. */
typedef struct {
    uint64_t state;
} loom_random;

static inline uint64_t loom_mix(uint64_t x) {
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

static inline uint64_t loom_hash(uint64_t so_far, uint64_t value) {
    return loom_mix((so_far ^ value) + UINT64_C(0x9e3779b97f4a7c15));
}

/* For GHashTable, whose own hashes of wide keys and of pointers drop the upper half. */
static inline unsigned loom_hash_wide_key(const void *key) {
    return (unsigned)loom_mix(*(const uint64_t *)key);
}

static inline unsigned loom_hash_packed_key(const void *key) {
    return (unsigned)loom_mix((uintptr_t)key);
}

static inline loom_random loom_random_for(uint64_t seed, loom_purpose purpose, uint64_t owner) {
    return (loom_random){loom_hash(loom_hash(loom_hash(0, seed), purpose), owner)};
}

static inline uint64_t loom_random_next(loom_random *random) {
    return loom_mix(random->state += UINT64_C(0x9e3779b97f4a7c15));
}

/* Returns a uniform number in [0, 1). */
static inline double loom_random_unit(loom_random *random) {
    return (double)(int64_t)(loom_random_next(random) >> 11) * 0x1p-53;
}

/* Maps well-mixed bits onto [0, count) without a division. */
static inline uint32_t loom_reduce(uint64_t bits, uint32_t count) {
    return (uint32_t)((bits >> 32) * count >> 32);
}

static inline double loom_random_exponential(loom_random *random, double mean) {
    return -mean * log1p(-loom_random_unit(random));
}
