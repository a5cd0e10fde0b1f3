/* future.h - a pool as it will be when jobs end, supposing that each runs to its time limit. */
#pragma once
#include "place/place.h"
#include "queue/queue.h"

/* A time that no limit gives. */
#define NEVER_MS INT64_MAX

struct future {
    struct pool *pool;
    int64_t at_ms;
    struct heap holds; /* the grants that have yet to end */
    size_t holds_made;
};

/* Starts from `pool`, to which the queue's running entries are charged. What is withheld only
 * briefly is free at once, and so is what the `waiting` entry may preempt. */
void future_init(struct future *future, const struct queue *queue, const struct pool *pool,
                 const struct queue_entry *waiting, int64_t now_ms);
void future_clear(struct future *future);
#define AUTO_FUTURE AUTO(future_clear)

/* Ends the job that ends next; those without limits go last, oldest first, and after them the jobs
 * of other managers. False if none runs. */
bool future_step(struct future *future);

/* Ends every job. */
void future_run_out(struct future *future);

/* Steps until `request` fits, and fills the empty `grant`. False if it never does. */
bool future_place(struct future *future, const struct request *request, struct grant *grant);

/* Has `entry` start at the future's present time. It takes over `grant`. */
void future_start(struct future *future, const struct queue_entry *entry, struct grant *grant);
