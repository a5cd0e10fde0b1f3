/* idle.h - ends a job whose cards have all been idle for `limits.idle`. */
#pragma once
#include "manager/jobs.h"

/* Call with each status of a running job, before it is stored. Its owner is warned at half the
 * limit. The job is stopped only when the other half has passed since that warning. */
void idle_review(struct manager *m, struct job *job);

/* Returns false, adding nothing, unless the job's owner has been warned. */
bool idle_explain(const struct job *job, struct text *words);

/* Tells the caller of their own jobs that have been warned; an administrator, of everyone's. */
void idle_tell(const struct manager *m, struct rpc *rpc);
