/* timeline.h - the reservations that have yet to end: cards booked for a time, and hosts booked for
 * maintenance. */
#pragma once
#include "base/map.h"
#include "place/pool.h"

/* A time that no limit gives. */
#define NEVER_MS INT64_MAX

/* It includes its first moment, and not its last. */
struct time_span {
    int64_t from_ms, until_ms;
};

static inline bool time_spans_overlap(struct time_span a, struct time_span b)
{
    return a.from_ms < b.until_ms && b.from_ms < a.until_ms;
}

struct reservation {
    int64_t id;
    struct time_span span;
    struct grant grant; /* whole cards; or for maintenance, a task on each host and no cards */
    bool is_maintenance;
    char closed_reason[64]; /* the timeline's own */
};

/* Zero is an empty one. */
struct timeline {
    struct map by_id;
    struct map tracks_by_key;
    struct track **tracks; /* the reservations of one card, or the maintenance of one host */
    size_t track_count;
};

/* Leaves the reservations to their owner. */
void timeline_clear(struct timeline *timeline);

/* The reservation is borrowed. It must not overlap another on any card or host. */
void timeline_add(struct timeline *timeline, struct reservation *reservation);
void timeline_remove(struct timeline *timeline, const struct reservation *reservation);

/* NULL if there is none. */
struct reservation *timeline_find(const struct timeline *timeline, int64_t id);

/* Which reservations are in a job's way. */
struct timeline_query {
    struct time_span span; /* for which it may hold its cards */
    int64_t except;        /* the id of its own reservation, or 0 */
    bool maintenance_only;
};

/* Of those in the way, the one that begins first and the one that ends first; or two NULLs. */
struct overlap {
    const struct reservation *first_to_begin, *first_to_end;
};

/* Each of these costs a binary search for each card and host that has a reservation. */

/* `grant`, unless NULL, narrows it to those cards and hosts. */
struct overlap timeline_overlap(const struct timeline *timeline, struct timeline_query query,
                                const struct grant *grant);

/* Withholds the cards, and closes the hosts, that are booked at any moment of the span. */
void timeline_withhold(const struct timeline *timeline, struct timeline_query query,
                       struct pool *pool);
