#include "queue/heap.h"

#include "base/alloc.h"

static void put(struct heap *heap, struct heap_item *item, size_t place)
{
    heap->items[place] = item;
    item->place = place;
}

void heap_update(struct heap *heap, struct heap_item *item)
{
    size_t place = item->place;
    while (place > 0 && heap->before(item, heap->items[(place - 1) / 2])) {
        put(heap, heap->items[(place - 1) / 2], place);
        place = (place - 1) / 2;
    }
    for (size_t child; (child = place * 2 + 1) < heap->count; place = child) {
        child +=
            child + 1 < heap->count && heap->before(heap->items[child + 1], heap->items[child]);
        if (!heap->before(heap->items[child], item))
            break;
        put(heap, heap->items[child], place);
    }
    put(heap, item, place);
}

void heap_add(struct heap *heap, struct heap_item *item)
{
    item->place = heap->count;
    *ARRAY_PUSH(heap->items, heap->count) = item;
    heap_update(heap, item);
}

void heap_remove(struct heap *heap, struct heap_item *item)
{
    struct heap_item *last = heap->items[--heap->count];
    if (last == item)
        return;
    put(heap, last, item->place);
    heap_update(heap, last);
}
