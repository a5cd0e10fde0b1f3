/* sched_pass.h - one scheduling pass: a walk down the queue that starts every job that may start.
 */
#pragma once
#include "queue/reservation.h"

struct sched_pass {
    struct queue *queue;
    struct pool *pool; /* with the running entries charged; those that start are charged too */
    const struct workload *workload;
    int64_t now_ms;
    size_t depth; /* the pass gives up after this many classes cannot start */

    /* Makes the start real, or returns false to end the pass with the entry still waiting. If this
     * is NULL the pass is a dry run: nothing starts, and `reservation` is always worked out. */
    bool (*start)(struct queue_entry *entry, const struct grant *grant, void *context);
    void *context;

    /* Called before each entry is tried or explained, since that may add up to seconds. May be
     * NULL. */
    void (*on_progress)(void *context);
    void *progress_context;

    struct reservation reservation;
};

/* Returns whether it reached the end of the queue. Clear the reservation afterwards. */
bool sched_pass_run(struct sched_pass *pass);

static inline void sched_pass_note_progress(const struct sched_pass *pass)
{
    if (pass->on_progress)
        pass->on_progress(pass->progress_context);
}

/* Whether starting `gpu_milli` more would take the entry's owner past their limit on cards. */
bool queue_entry_over_limit(const struct queue_entry *entry, int64_t gpu_milli);

/* The least that a request can count against that limit; a share's part depends on its card. */
int64_t request_least_gpu_milli(const struct request *request);

static inline bool queue_entry_throttled(const struct queue_entry *entry)
{
    return entry->throttle && entry->throttle->running >= entry->throttle->limit;
}
