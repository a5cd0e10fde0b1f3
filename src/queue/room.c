#include "queue/room.h"

#include <inttypes.h>

#include "base/alloc.h"

struct pool *room_narrow(const struct pool *pool, const struct queue_entry *entry, int64_t start_ms)
{
    const struct timeline *timeline = &entry->account->queue->timeline;
    const struct reservation *own = timeline_find(timeline, entry->reservation);
    struct timeline_query query = queue_entry_query(entry, start_ms);
    if (!own && !timeline_overlap(timeline, query, NULL).first_to_begin)
        return NULL;
    struct pool *narrowed = pool_copy(pool);
    timeline_withhold(timeline, query, narrowed);
    if (own) {
        AUTO_FREE char *reason = xasprintf("not in reservation %" PRId64, own->id);
        pool_withhold_others(narrowed, &own->grant, reason);
    }
    return narrowed;
}
