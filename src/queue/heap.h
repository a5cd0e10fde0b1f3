/* heap.h - a binary heap whose items can be removed or moved wherever they stand. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* The first member of whatever a heap holds. */
struct heap_item {
    size_t place;
};

struct heap {
    bool (*before)(const struct heap_item *a, const struct heap_item *b);
    struct heap_item **items;
    size_t count;
};

void heap_add(struct heap *heap, struct heap_item *item);
void heap_remove(struct heap *heap, struct heap_item *item);

/* Call after a change to what orders `item`. */
void heap_update(struct heap *heap, struct heap_item *item);

/* NULL if it is empty. */
static inline void *heap_first(const struct heap *heap)
{
    return heap->count ? heap->items[0] : NULL;
}
