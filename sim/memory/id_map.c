/* Adds entries to an id map and removes them. Look-ups are inline, in the header. */
#include "sim/memory/id_map.h"

#include <glib.h>

static void grow(loom_id_map *map) {
    loom_id_map old = *map;
    map->capacity = MAX(4, 2 * old.capacity);
    map->entries = g_new0(loom_id_entry, map->capacity);
    for (uint32_t i = 0; i < old.capacity; i++)
        if (old.entries[i].value)
            *loom_id_map_place(map, old.entries[i].key) = old.entries[i];
    g_free(old.entries);
}

void loom_id_map_set(loom_id_map *map, uint64_t key, void *value) {
    if (2 * (map->count + 1) > map->capacity)
        grow(map);
    loom_id_entry *entry = loom_id_map_place(map, key);
    map->count += !entry->value;
    *entry = (loom_id_entry){key, value};
}

void *loom_id_map_get_or_zero(loom_id_map *map, uint64_t key, size_t bytes) {
    void *value = loom_id_map_get(map, key);
    if (!value)
        loom_id_map_set(map, key, value = g_malloc0(bytes));
    return value;
}

void *loom_id_map_take(loom_id_map *map, uint64_t key) {
    void *value = loom_id_map_get(map, key);
    if (!value)
        return NULL;
    uint32_t mask = map->capacity - 1, gap = (uint32_t)(loom_id_map_place(map, key) - map->entries);
    /* Entries that were pushed past the gap move back, so that searches still reach them. */
    for (uint32_t i = (gap + 1) & mask; map->entries[i].value; i = (i + 1) & mask)
        if (((i - loom_id_map_home(map, map->entries[i].key)) & mask) >= ((i - gap) & mask)) {
            map->entries[gap] = map->entries[i];
            gap = i;
        }
    map->entries[gap] = (loom_id_entry){0};
    map->count--;
    return value;
}

void loom_id_map_clear(loom_id_map *map, void (*free_value)(void *)) {
    for (uint32_t i = 0; free_value && i < map->capacity; i++)
        if (map->entries[i].value)
            free_value(map->entries[i].value);
    g_free(map->entries);
    *map = (loom_id_map){0};
}
