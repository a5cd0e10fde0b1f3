/* sched_pass.h - one scheduling pass: a walk down the queue that starts every job that may start.
 */
#pragma once
#include "queue/order.h"
#include "queue/preempt.h"
#include "queue/top_job.h"

/* A running job that must stop so that a waiting one can start. */
struct displacement {
    struct queue_entry *victim, *displacer;
};

struct sched_pass {
    struct queue *queue;
    struct pool *pool; /* with the running entries charged; those that start are charged too */
    const struct workload *workload;
    int64_t now_ms;
    size_t depth; /* the pass gives up after this many classes cannot start */

    /* Makes the start real, or returns false to end the pass with the entry still waiting. If this
     * is NULL the pass is a dry run: nothing starts, and `top_job` is always worked out. */
    bool (*start)(struct queue_entry *entry, const struct grant *grant, void *context);
    void *context;

    /* Called before each entry is tried or explained, since that may add up to seconds. May be
     * NULL. */
    void (*on_progress)(void *context);
    void *progress_context;

    /* Nothing is kept back for any job, so a large one may starve. It is for baselines. */
    bool is_greedy;

    /* The results. */
    struct top_job top_job;
    struct displacement *displacements; /* for the caller to carry out */
    size_t displacement_count;
    const struct queue_entry **first_in_reservation; /* of each, the first that cannot start */
    size_t blocked_reservation_count;
    struct rooms *rooms; /* the pass's own */
};

/* Call sched_pass_clear afterwards. */
void sched_pass_run(struct sched_pass *pass);
/* Frees the results. */
void sched_pass_clear(struct sched_pass *pass);

/* The pool in which the entry may be placed, given the reservations, and the top job if it
 * `is_behind` that. It is good until the next call. */
struct pool *sched_pass_room(const struct sched_pass *pass, const struct queue_entry *entry,
                             bool is_behind);
/* `room`, which sched_pass_room has just given, as it could be without preemptible jobs. NULL
 * if the entry can preempt none. */
struct vacancy *sched_pass_vacancy(const struct sched_pass *pass, const struct queue_entry *entry,
                                   const struct pool *room);

static inline void sched_pass_note_progress(const struct sched_pass *pass)
{
    if (pass->on_progress)
        pass->on_progress(pass->progress_context);
}

static inline bool queue_entry_is_limited(const struct queue_entry *entry)
{
    return !entry->preemptible && !entry->exempt;
}

/* The limit on cards that the entry would pass by starting with `gpu_milli`, or NULL. */
static inline struct quota *queue_entry_over_limit(const struct queue_entry *entry,
                                                   int64_t gpu_milli)
{
    return gpu_milli && queue_entry_is_limited(entry)
               ? account_quota_passed(entry->account, gpu_milli)
               : NULL;
}

/* The first job of the entry's reservation that could not start in this pass, or NULL. */
const struct queue_entry *sched_pass_first_in_reservation(const struct sched_pass *pass,
                                                          const struct queue_entry *entry);

static inline bool queue_entry_throttled(const struct queue_entry *entry)
{
    return entry->throttle && entry->throttle->running >= entry->throttle->limit;
}
