/* top_job.h - the first waiting job that cannot start, and what is kept back for it. */
#pragma once
#include "base/strings.h"
#include "queue/future.h"

/* Zero is none. */
struct top_job {
    struct queue_entry *entry;
    int64_t start_ms; /* by when time limits will have freed its cards, or NEVER_MS */
    /* A later job may use what is kept back if its time limit ends it by then. It is `start_ms` if
     * that is known. Otherwise it is 0, until top_job_estimate has found an estimate. */
    int64_t backfill_until_ms;
    bool is_settled;      /* there is no estimate left to make */
    struct pool *spare;   /* the pool, less what is kept back */
    struct grant kept;    /* the CPUs and RAM that are charged to `spare` for it */
    struct strings units; /* the UUIDs that are kept back */
};

/* For so long a job stays the top job after something other than a job has got in its way. */
#define TOP_JOB_PATIENCE_MS 15000

/* Fails if the entry would not fit even with every running job gone. Then something that gpulot
 * does not control is in its way, perhaps for weeks, and idle cards would not help it.
 *
 * `idle` is the pool with every job gone. It is made on first use, and serves a whole pass. */
bool top_job_plan(struct top_job *top_job, struct queue *queue, const struct pool *pool,
                  struct future *idle, struct queue_entry *entry, int64_t now_ms);
void top_job_clear(struct top_job *top_job);

/* Opens backfill up to the estimated start of a top job whose start no time limits settle. The
 * estimate is never later than the entry's `promised_ms`, so backfill can put the start off only
 * until that time, however often the jobs in its way outrun their estimates. */
void top_job_estimate(struct top_job *top_job, struct queue *queue, const struct pool *pool,
                      int64_t now_ms);

/* Call when a job that is not preemptible starts on what is kept back. */
void top_job_note_backfill(const struct top_job *top_job);

/* The pool in which a later job may be placed without delaying the top job: all of `pool` if its
 * time limit ends it in time or it can be preempted, else the spare part. */
struct pool *top_job_room(const struct top_job *top_job, struct pool *pool,
                          const struct queue_entry *entry, int64_t now_ms);
/* Whether a grant that is yet to be charged takes any of what is kept back. */
bool top_job_is_touched(const struct top_job *top_job, const struct grant *grant);
