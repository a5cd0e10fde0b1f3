/* limits.h - holds a job's description to its owner's limits. */
#pragma once

#include "manager/manager.h"

/* Each fails with the limit in its words. ERROR_BUSY means that the limits are not yet known. */

/* For `count` more jobs. Call this one first. */
MUST_USE int limits_check_jobs(const struct user *user, size_t count, struct error *err);
MUST_USE int limits_check_gpus(const struct user *user, const struct job_sched *sched,
                               const struct request *request, struct error *err);
MUST_USE int limits_check_priority(const struct user *user, int priority, struct error *err);
/* A request with no time limit gets the longest that is allowed, and the caller is told. */
MUST_USE int limits_apply_time(const struct user *user, struct rpc *rpc, struct request *request,
                               struct error *err);
/* Cuts a grace that is too long, and tells the caller. */
void limits_apply_grace(const struct manager *m, const struct user *user, struct rpc *rpc,
                        struct job_sched *sched);
