#include "queue/future.h"

#include "base/alloc.h"

struct future_hold {
    const char *name;
    const struct grant *grant; /* NULL once it has ended */
    struct grant *own;         /* of a job that starts only in this future */
    int64_t end_ms;
};

void future_init(struct future *future, const struct queue *queue, const struct pool *pool,
                 int64_t now_ms)
{
    *future = (struct future){.pool = pool_copy(pool), .at_ms = now_ms};
    for (size_t i = 0; i < queue->running_count; i++) {
        const struct queue_entry *entry = queue->running[i];
        *ARRAY_PUSH(future->holds, future->hold_count) =
            (struct future_hold){entry->name, &entry->grant, NULL, queue_entry_deadline_ms(entry)};
    }
}

void future_clear(struct future *future)
{
    pool_free(future->pool);
    for (size_t i = 0; i < future->hold_count; i++) {
        if (future->holds[i].own)
            grant_clear(future->holds[i].own);
        free(future->holds[i].own);
    }
    free(future->holds);
    *future = (struct future){0};
}

bool future_step(struct future *future)
{
    struct future_hold *next = NULL;
    for (size_t i = 0; i < future->hold_count; i++) {
        struct future_hold *hold = &future->holds[i];
        if (hold->grant && (!next || hold->end_ms < next->end_ms))
            next = hold;
    }
    if (!next)
        return false;
    pool_release(future->pool, TAKE(next->grant), next->name);
    future->at_ms = MAX(future->at_ms, next->end_ms);
    return true;
}

bool future_place(struct future *future, const struct request *request, struct grant *grant)
{
    while (!place(future->pool, NULL, request, grant)) {
        if (!future_step(future))
            return false;
    }
    return true;
}

void future_start(struct future *future, const struct queue_entry *entry, struct grant *grant)
{
    struct grant *own = xmemdup(grant, sizeof *grant);
    *grant = (struct grant){0};
    pool_charge(future->pool, own, entry->name);
    int64_t limit_ms = entry->request->time_limit_s * 1000;
    bool ends = limit_ms && future->at_ms != NEVER_MS;
    *ARRAY_PUSH(future->holds, future->hold_count) =
        (struct future_hold){entry->name, own, own, ends ? future->at_ms + limit_ms : NEVER_MS};
}
