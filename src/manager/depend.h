/* depend.h - jobs that wait for other jobs. */
#pragma once
#include "manager/manager.h"

/* Makes a new job wait for the end of each job of its owner's that has the same name. */
MUST_USE int depend_on_namesakes(const struct manager *m, struct job_spec *spec, struct error *err);

/* Refuses dependencies on unknown jobs. Sets *pending if one of those jobs has yet to end. */
MUST_USE int depend_check(struct manager *m, const struct job_sched *sched, bool *pending,
                          struct error *err);

/* Tells the caller if one of them can no longer be met. */
MUST_USE int depend_warn(struct manager *m, struct rpc *rpc, const struct job_sched *sched,
                         struct error *err);
/* The job whose failure had this one cancelled, or NO_JOB. */
struct job_id depend_failure_behind(const struct job_status *status);
/* Refuses dependencies that would have the submission wait for itself. */
MUST_USE int depend_check_cycle(const struct submission *submission, const struct job_sched *sched,
                                struct error *err);

/* Replaces the submission's dependencies. It waits until depend_settle finds each one met. */
void depend_set(struct submission *submission, const struct job_sched *sched);

job_listener depend_on_event;

/* Releases the submissions whose dependencies are met, and cancels those whose never can be. */
void depend_settle(struct manager *m);

/* Adds "waiting for job 12 to succeed". */
void depend_explain(const struct submission *submission, struct text *reason);

void depend_free(struct manager *m);

/* Refuses new dependencies for a submission of which some job has started. */
MUST_USE int depend_check_unbegun(const struct submission *submission, struct error *err);
