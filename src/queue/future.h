/* future.h - a pool as it will be when jobs end. */
#pragma once
#include "place/place.h"
#include "queue/queue.h"

/* When each job is supposed to end. */
enum future_basis { BY_LIMITS, BY_ESTIMATES };

struct future {
    const struct queue *queue;
    enum future_basis basis;
    struct pool *pool;
    int64_t now_ms, at_ms;
    struct heap holds; /* the grants that have yet to end */
    size_t holds_made;
};

/* Starts from `pool`, to which the queue's running entries are charged. What is withheld only
 * briefly is free at once, and so is what the `waiting` entry may preempt. */
void future_init(struct future *future, enum future_basis basis, const struct pool *pool,
                 const struct queue_entry *waiting, int64_t now_ms);
void future_clear(struct future *future);
#define AUTO_FUTURE AUTO(future_clear)

/* Ends every job. */
void future_run_out(struct future *future);

/* Whether the entry fits a future that has run out. An entry with no time limit fits no card that
 * has a reservation, however far off: waiting for those could keep other cards idle for months. */
bool future_has_room(const struct future *future, const struct queue_entry *entry);

/* Steps until the entry fits, and can end before any reservation of its cards, and fills the empty
 * `grant`. False if it never does, or only after many reservations. */
bool future_place(struct future *future, const struct queue_entry *entry, struct grant *grant);

/* Has `entry` start at the future's present time. It takes over `grant`. */
void future_start(struct future *future, const struct queue_entry *entry, struct grant *grant);
