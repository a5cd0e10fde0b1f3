/* top_job.h - the first waiting job that cannot start, and what is kept back for it. */
#pragma once
#include "base/strings.h"
#include "queue/future.h"

/* Zero is none. */
struct top_job {
    const struct queue_entry *entry;
    int64_t start_ms;     /* by when time limits will have freed its cards, or NEVER_MS */
    struct pool *spare;   /* the pool, less what is kept back */
    struct grant kept;    /* the CPUs and RAM that are charged to `spare` for it */
    struct strings units; /* the UUIDs that are kept back */
};

/* For so long a job keeps its reservation after something other than a job has got in its way. */
#define TOP_JOB_PATIENCE_MS 15000

/* Fails if the entry would not fit even with every running job gone. Then something that gpulot
 * does not control is in its way, perhaps for weeks, and idle cards would not help it.
 *
 * `idle` is the pool with every job gone. It is made on first use, and serves a whole pass. */
bool top_job_plan(struct top_job *top_job, const struct queue *queue, const struct pool *pool,
                  struct future *idle, struct queue_entry *entry, int64_t now_ms);
void top_job_clear(struct top_job *top_job);

/* The pool in which a later job may be placed without delaying the reserved one: all of `pool` if
 * its time limit ends it in time or it can be preempted, else the spare part. */
struct pool *top_job_room(const struct top_job *top_job, struct pool *pool,
                          const struct queue_entry *entry, int64_t now_ms);
/* Whether a grant that is yet to be charged takes any of what is kept back. */
bool top_job_is_touched(const struct top_job *top_job, const struct grant *grant);
