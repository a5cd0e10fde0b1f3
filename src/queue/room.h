/* room.h - the part of a pool that reservations leave to a job. */
#pragma once
#include "queue/queue.h"

/* A copy of `pool` without the cards that the entry may not have if it starts at `start_ms`: those
 * that are booked before it must have ended, and if it is in a reservation, all but that one's.
 * NULL if nothing need be left out. */
struct pool *room_narrow(const struct pool *pool, const struct queue_entry *entry,
                         int64_t start_ms);
