/* sched_pass.h - one scheduling pass: a walk down the queue that starts every job that may start.
 */
#pragma once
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

    /* The results. */
    struct top_job top_job;
    struct displacement *displacements; /* for the caller to carry out */
    size_t displacement_count;
    struct vacancy *vacancies; /* of `pool`, and of the reservation's spare part */
};

/* Returns whether it reached the end of the queue. Call sched_pass_clear afterwards. */
bool sched_pass_run(struct sched_pass *pass);
/* Frees the results. */
void sched_pass_clear(struct sched_pass *pass);
/* `room`, which top_job_room gave for this pass, as it could be without preemptible jobs. NULL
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

/* Whether starting `gpu_milli` more would take the entry's owner past their limit on cards. */
bool queue_entry_over_limit(const struct queue_entry *entry, int64_t gpu_milli);

/* The least that a request can count against that limit; a share's part depends on its card. */
int64_t request_least_gpu_milli(const struct request *request);

static inline bool queue_entry_throttled(const struct queue_entry *entry)
{
    return entry->throttle && entry->throttle->running >= entry->throttle->limit;
}
