#include "queue/future.h"

#include "base/alloc.h"
#include "queue/estimate.h"
#include "queue/room.h"

/* A job is planned past at most this many reservations, so that many cost no more than a few. */
#define RESERVATIONS_AHEAD_MOST 16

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

static int64_t end_ms_of(const struct future *future, const struct queue_entry *entry,
                         int64_t started_ms)
{
    return future->basis == BY_LIMITS ? queue_entry_deadline_ms(entry, started_ms)
                                      : estimate_end_ms(entry, started_ms, future->now_ms);
}

void future_init(struct future *future, enum future_basis basis, const struct pool *pool,
                 const struct queue_entry *waiting, int64_t now_ms)
{
    const struct queue *queue = waiting->account->queue;
    *future =
        (struct future){queue, basis, pool_copy(pool), now_ms, now_ms, .holds.before = ends_before};
    pool_lift(future->pool, WITHHELD_BRIEFLY);
    for (size_t i = 0; i < queue->running_count; i++) {
        const struct queue_entry *entry = queue->running[i];
        bool gives_way = entry->preemptible && !waiting->preemptible;
        add_hold(future, entry, gives_way ? now_ms : end_ms_of(future, entry, entry->started_ms));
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

/* Ends the job that ends next; those with no known end go last, oldest first, and after them the
 * jobs of other managers. False if none runs. */
static bool future_step(struct future *future)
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

static bool ends_by_itself(const struct queue_entry *entry)
{
    return entry->request->time_limit_s || entry->preemptible;
}

bool future_has_room(const struct future *future, const struct queue_entry *entry)
{
    /* Otherwise there is a gap between the reservations in the end. */
    bool keeps_off = entry->reservation || !ends_by_itself(entry);
    AUTO_POOL struct pool *narrowed =
        keeps_off ? room_narrow(future->pool, entry, future->now_ms) : NULL;
    return place_fits(narrowed ? narrowed : future->pool, entry->request);
}

/* Returns whether the entry can start at the future's present time. If only reservations are in its
 * way, *clear_ms is set to when the first of them ends. */
static bool place_now(struct future *future, const struct queue_entry *entry, struct grant *grant,
                      int64_t *clear_ms)
{
    if (!place_fits(future->pool, entry->request))
        return false;
    bool can_wait = ends_by_itself(entry) && !entry->reservation;
    int64_t start_ms = can_wait ? future->at_ms : future->now_ms;
    AUTO_POOL struct pool *narrowed =
        start_ms == NEVER_MS ? NULL : room_narrow(future->pool, entry, start_ms);
    if (place(narrowed ? narrowed : future->pool, NULL, entry->request, grant))
        return true;
    if (can_wait && narrowed)
        *clear_ms =
            timeline_overlap(&future->queue->timeline, queue_entry_query(entry, start_ms), NULL)
                .first_to_end->span.until_ms;
    return false;
}

bool future_place(struct future *future, const struct queue_entry *entry, struct grant *grant)
{
    /* Reservations that end while it still waits for jobs must not use up the count for those that
     * are in its way afterwards. */
    int passed_beside_jobs = 0, passed_after_jobs = 0;
    for (;;) {
        int64_t clear_ms = NEVER_MS;
        if (place_now(future, entry, grant, &clear_ms))
            return true;
        const struct future_hold *next = heap_first(&future->holds);
        int64_t next_end_ms = next ? next->end_ms : NEVER_MS;
        int *passed = next_end_ms == NEVER_MS ? &passed_after_jobs : &passed_beside_jobs;
        if (clear_ms < next_end_ms && (*passed)++ < RESERVATIONS_AHEAD_MOST)
            future->at_ms = clear_ms;
        else if (!future_step(future))
            return false;
    }
}

void future_start(struct future *future, const struct queue_entry *entry, struct grant *grant)
{
    struct future_hold *hold = add_hold(future, entry, end_ms_of(future, entry, future->at_ms));
    SWAP(hold->own, *grant);
    hold->grant = &hold->own;
    pool_charge(future->pool, hold->grant, entry->name);
}
