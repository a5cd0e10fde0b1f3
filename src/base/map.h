/* map.h - a hash table from strings to pointers. It copies its keys and borrows its values. */
#pragma once
#include <stddef.h>

/* Zero is the empty map. */
struct map {
    struct map_entry **buckets;
    size_t bucket_count, count;
};

/* NULL if absent. */
void *map_get(const struct map *map, const char *key);

/* Adds or replaces. */
void map_put(struct map *map, const char *key, void *value);

/* Gives the value that was removed, or NULL. */
void *map_remove(struct map *map, const char *key);

/* The map's `count` values, in no order. The caller frees the array. */
void **map_values(const struct map *map);

/* Empties the map, first calling `free_value`, unless it is NULL, on each value. */
void map_clear(struct map *map, void (*free_value)(void *));
