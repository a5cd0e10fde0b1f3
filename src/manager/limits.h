/* limits.h - holds a job's description to its owner's and its project's limits. */
#pragma once

#include "manager/manager.h"

/* The limits of one user's job in one project. */
struct job_limits {
    const struct user *user;
    const struct project_config *project; /* or NULL */
    struct user_limits most;
};

struct job_limits limits_of_job(const struct manager *m, const struct user *user,
                                const char *project);

/* Each fails with the limit in its words. ERROR_BUSY means that the limits are not yet known. */

/* For `count` more jobs. Call this one first. */
MUST_USE int limits_check_jobs(const struct user *user, size_t count, struct error *err);
MUST_USE int limits_check_gpus(const struct job_limits *limits, const struct request *request,
                               struct error *err);
MUST_USE int limits_check_priority(const struct job_limits *limits, int priority,
                                   struct error *err);
/* A request with no time limit gets the default, or else the longest allowed, and the caller is
 * told. */
MUST_USE int limits_apply_time(const struct job_limits *limits, struct rpc *rpc,
                               struct request *request, struct error *err);
/* Sets the limit that holds where the job asks for no RAM. */
MUST_USE int limits_apply_ram(const struct job_limits *limits, const struct request *request,
                              struct job_sched *sched, struct error *err);
int64_t limits_longest_grace_s(const struct manager *m, const struct job_limits *limits);
/* Cuts a grace that is too long, and tells the caller. */
void limits_apply_grace(const struct manager *m, const struct job_limits *limits, struct rpc *rpc,
                        struct job_sched *sched);

/* Whether the limits on cards hold for the job: they do not if it is preemptible, or is in a
 * reservation that an administrator made. */
bool limits_count_gpus_of(const struct manager *m, const struct job_sched *sched);
