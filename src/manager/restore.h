/* restore.h - what the manager does about a store that is older than the world, as one restored
 * from a backup is. Such a store lacks whatever happened after it was copied. */
#pragma once
#include "job/record.h"
#include "manager/manager.h"

/* Whether there is proof that the store is right about this job: that a waiting one has not been
 * started since, or that an active one's attempt still goes on. */
typedef bool job_proof(const struct job *job, void *context);

/* Holds each waiting job with a reason which says that it may have run, and adds their number to
 * *held. Each active job is marked, and will be `lost` where it would have gone back to the queue,
 * unless a host reports first that its attempt goes on. Jobs for which `is_proven` holds are left
 * alone; it may be NULL. So are the waiting jobs of `gpulot run`, which start only while their
 * clients still ask.
 *
 * Call it after manager_recover and before the next pass. After a failure it may be called again.
 * The store is not synced. Numbers that were given out since are for store_skip_numbers. */
MUST_USE int manager_hold_restored(struct manager *m, job_proof *is_proven, void *context,
                                   int64_t *held, struct error *err);

/* Queues again the jobs after `after_number` that are held only because they may have run. There
 * is proof now that they have not. */
MUST_USE int manager_release_restored(struct manager *m, int64_t after_number, struct error *err);

/* Makes a waiting job active, with an attempt that the store has lost and one host still knows of.
 * The executor is not told. */
MUST_USE int manager_adopt_attempt(struct manager *m, struct job *job,
                                   const struct attempt_record *record, int64_t started_ms,
                                   struct error *err);

/* Uses up one of the job's retries, for an attempt whose end will not be stored. */
void manager_forfeit_retry(struct job *job);
