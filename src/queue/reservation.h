/* reservation.h - what is kept back for the first waiting job that cannot start. */
#pragma once
#include "queue/future.h"

/* Zero is no reservation. */
struct reservation {
    const struct queue_entry *entry;
    int64_t start_ms;   /* by when time limits will have freed its cards, or NEVER_MS */
    struct pool *spare; /* the pool, less what is kept back */
    struct grant kept;  /* the CPUs and RAM that are charged to `spare` for it */
};

/* Fails if the entry would not fit even with every running job gone. Then something that gpulot
 * does not control is in its way, perhaps for weeks, and idle cards would not help it. */
bool reservation_make(struct reservation *reservation, const struct queue *queue,
                      const struct pool *pool, const struct queue_entry *entry, int64_t now_ms);
void reservation_clear(struct reservation *reservation);

/* The pool in which a later job may be placed without delaying the reserved one: all of `pool` if
 * its time limit ends it in time, else the spare part. */
struct pool *reservation_room(const struct reservation *reservation, struct pool *pool,
                              const struct request *request, int64_t now_ms);
