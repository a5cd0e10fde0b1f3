#include "base/map.h"

#include "base/alloc.h"
#include "base/text.h"

struct map_entry {
    struct map_entry *next;
    void *value;
    char key[];
};

/* The link that points, or would point, at the entry for `key`. */
static struct map_entry **find(const struct map *map, const char *key)
{
    struct map_entry **link = &map->buckets[bytes_hash(key, strlen(key)) & (map->bucket_count - 1)];
    while (*link && !string_equal((*link)->key, key))
        link = &(*link)->next;
    return link;
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->bucket_count = MAX(old.bucket_count * 2, 16);
    map->buckets = xcalloc(map->bucket_count, sizeof *map->buckets);
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (struct map_entry *entry = old.buckets[i], *next; entry; entry = next) {
            next = TAKE(entry->next);
            *find(map, entry->key) = entry;
        }
    }
    free(old.buckets);
}

void *map_get(const struct map *map, const char *key)
{
    const struct map_entry *entry = map->count ? *find(map, key) : NULL;
    return entry ? entry->value : NULL;
}

void map_put(struct map *map, const char *key, void *value)
{
    if (map->count >= map->bucket_count)
        grow(map);
    struct map_entry **link = find(map, key);
    if (!*link) {
        size_t size = strlen(key) + 1;
        *link = xcalloc(1, sizeof **link + size);
        memcpy((*link)->key, key, size);
        map->count++;
    }
    (*link)->value = value;
}

void *map_remove(struct map *map, const char *key)
{
    struct map_entry **link = map->count ? find(map, key) : NULL;
    if (!link || !*link)
        return NULL;
    AUTO_FREE struct map_entry *entry = *link;
    *link = entry->next;
    map->count--;
    return entry->value;
}

void **map_values(const struct map *map)
{
    void **values = xcalloc(map->count, sizeof *values), **next = values;
    for (size_t i = 0; i < map->bucket_count; i++) {
        for (const struct map_entry *entry = map->buckets[i]; entry; entry = entry->next)
            *next++ = entry->value;
    }
    return values;
}

void map_clear(struct map *map, void (*free_value)(void *))
{
    for (size_t i = 0; i < map->bucket_count; i++) {
        for (struct map_entry *entry = map->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            if (free_value)
                free_value(entry->value);
            free(entry);
        }
    }
    free(map->buckets);
    *map = (struct map){0};
}
