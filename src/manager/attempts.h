/* attempts.h - starting, stopping and ending a job's attempt. It is the same on one host and on
 * many: the executor runs the attempt, and reports each host's status here. */
#pragma once
#include "job/holders.h"
#include "job/launch.h"
#include "manager/manager.h"

/* Gives a queued job an attempt with this grant, and stores it. Fails as the executor's `start`
 * does, or if the store refuses. */
MUST_USE int attempt_start(struct manager *m, struct job *job, const struct grant *grant,
                           struct job_id overtook, struct error *err);

/* Has an active job ended: TERM first, and then KILL. */
void attempt_stop(struct manager *m, struct job *job, enum stop_cause cause, const char *reason);

/* Stops an active job, and has it queued again. A foreground one is only stopped. */
void attempt_preempt(struct manager *m, struct job *victim, struct job *displacer);
/* The same, for something other than a job. */
void attempt_preempt_for(struct manager *m, struct job *victim, const char *reason);
/* The same on request. `nonce` is the request's. */
MUST_USE int attempt_requeue(struct manager *m, struct job *job, const char *reason, int64_t nonce,
                             struct error *err);

/* The rest is for executors. */

/* Reads from the store what the hosts need to launch the attempt. ERROR_INVALID means that the job
 * can never be launched. */
MUST_USE int attempt_describe(struct manager *m, const struct job *job, struct job_launch *launch,
                              struct error *err);

void attempt_note_launch(struct manager *m, const struct job *job);

/* Takes a host's status. When that is the last host's end, the job ends or goes back to the queue,
 * and may be freed. If the store refuses, report the same again later. */
MUST_USE int attempt_report(struct manager *m, struct job *job, const char *host,
                            const struct node_status *status, struct error *err);

/* Cancels the jobs that run or wait inside `parent`. Returns whether none is left. */
bool attempts_cancel_inside(struct manager *m, struct job_id parent);

/* Adds the active jobs that run inside no other. */
void attempts_list_holders(struct manager *m, struct holders *holders);
