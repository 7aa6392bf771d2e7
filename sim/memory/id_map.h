/* An id map takes a number to a pointer, and is quick enough to consult for every packet: a look-up
 * touches one cache line, where GHashTable needs three and two calls. It uses open addressing with
 * linear probing. All zero is an empty map. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t key;
    void *value; /* NULL: the place is free */
} loom_id_entry;

typedef struct {
    loom_id_entry *entries;
    uint32_t count;    /* entries in use, at most half of `capacity` */
    uint32_t capacity; /* entries allocated: a power of two, or 0 */
} loom_id_map;

/* Returns the index at which the search for a key starts. */
static inline uint32_t loom_id_map_home(const loom_id_map *map, uint64_t key) {
    return (uint32_t)((key ^ key >> 27) * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (map->capacity - 1);
}

/* The key's place, or the free one where it would go. */
static inline loom_id_entry *loom_id_map_place(const loom_id_map *map, uint64_t key) {
    uint32_t i = loom_id_map_home(map, key);
    while (map->entries[i].key != key && map->entries[i].value)
        i = (i + 1) & (map->capacity - 1);
    return &map->entries[i];
}

static inline void *loom_id_map_get(const loom_id_map *map, uint64_t key) {
    return map->count ? loom_id_map_place(map, key)->value : NULL;
}

void loom_id_map_set(loom_id_map *map, uint64_t key, void *value);
/* Gives the key that many zero bytes as its value, if it has none. Free them with g_free. */
void *loom_id_map_get_or_zero(loom_id_map *map, uint64_t key, size_t bytes);
/* Removes the key, and returns its value, or NULL if it had none. */
void *loom_id_map_take(loom_id_map *map, uint64_t key);
/* `free_value` may be NULL. */
void loom_id_map_clear(loom_id_map *map, void (*free_value)(void *));
