#include "queue/future.h"

#include "base/alloc.h"

struct future_hold {
    struct heap_item item;
    const char *name;
    const struct grant *grant;
    struct grant own; /* of a job that starts only in this future */
    int64_t end_ms;
    size_t number; /* lower is older */
};

static bool ends_before(const struct heap_item *a, const struct heap_item *b)
{
    const struct future_hold *first = (const void *)a, *second = (const void *)b;
    return first->end_ms != second->end_ms ? first->end_ms < second->end_ms
                                           : first->number < second->number;
}

static struct future_hold *add_hold(struct future *future, const struct queue_entry *entry,
                                    int64_t end_ms)
{
    struct future_hold *hold = xcalloc(1, sizeof *hold);
    *hold = (struct future_hold){.name = entry->name,
                                 .grant = &entry->grant,
                                 .end_ms = end_ms,
                                 .number = future->holds_made++};
    heap_add(&future->holds, &hold->item);
    return hold;
}

static void hold_free(struct future_hold *hold)
{
    grant_clear(&hold->own);
    free(hold);
}

void future_init(struct future *future, const struct queue *queue, const struct pool *pool,
                 const struct queue_entry *waiting, int64_t now_ms)
{
    *future = (struct future){pool_copy(pool), now_ms, .holds.before = ends_before};
    pool_lift(future->pool, WITHHELD_BRIEFLY);
    for (size_t i = 0; i < queue->running_count; i++) {
        const struct queue_entry *entry = queue->running[i];
        bool gives_way = entry->preemptible && !waiting->preemptible;
        add_hold(future, entry, gives_way ? now_ms : queue_entry_deadline_ms(entry));
    }
}

void future_clear(struct future *future)
{
    pool_free(future->pool);
    for (size_t i = 0; i < future->holds.count; i++)
        hold_free((struct future_hold *)future->holds.items[i]);
    free(future->holds.items);
    *future = (struct future){0};
}

bool future_step(struct future *future)
{
    struct future_hold *next = heap_first(&future->holds);
    if (!next) {
        bool lifted = pool_lift(future->pool, WITHHELD_UNTIL_TURN);
        future->at_ms = lifted ? NEVER_MS : future->at_ms;
        return lifted;
    }
    heap_remove(&future->holds, &next->item);
    pool_release(future->pool, next->grant, next->name);
    future->at_ms = MAX(future->at_ms, next->end_ms);
    hold_free(next);
    return true;
}

void future_run_out(struct future *future)
{
    while (future_step(future))
        ;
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
    int64_t limit_ms = entry->request->time_limit_s * 1000;
    bool ends = limit_ms && future->at_ms != NEVER_MS;
    struct future_hold *hold = add_hold(future, entry, ends ? future->at_ms + limit_ms : NEVER_MS);
    SWAP(hold->own, *grant);
    hold->grant = &hold->own;
    pool_charge(future->pool, hold->grant, entry->name);
}
