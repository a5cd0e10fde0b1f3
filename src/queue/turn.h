/* turn.h - one walk down the queue, starting what may start. */
#pragma once
#include "queue/reservation.h"

struct turn {
    struct queue *queue;
    struct pool *pool; /* with the running tickets charged; those that start are charged too */
    const struct workload *mix;
    int64_t now_ms;
    size_t depth; /* it gives up after this many lanes that cannot start */

    /* Makes the start real, or returns false to end the turn with the ticket still waiting. If it
     * is NULL the turn only looks: nothing starts, and `reservation` is always worked out. */
    bool (*start)(struct ticket *ticket, const struct grant *grant, void *context);
    void *context;

    struct reservation reservation;
};

/* Returns whether it reached the end of the queue. Clear the reservation afterwards. */
bool turn_take(struct turn *turn);

/* Whether starting `gpu_milli` more would take the ticket's owner past their limit on cards. */
bool ticket_over_limit(const struct ticket *ticket, int64_t gpu_milli);

/* The least that a request can count against that limit; a share's part depends on its card. */
int64_t request_least_gpu_milli(const struct request *request);

static inline bool ticket_gated(const struct ticket *ticket)
{
    return ticket->gate && ticket->gate->running >= ticket->gate->limit;
}
