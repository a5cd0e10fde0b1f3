/* projects.h - which project a job is charged to. */
#pragma once
#include "job/spec.h"
#include "manager/manager.h"

/* Gives the queue each project's weight and limit. */
void projects_configure(struct manager *m);

/* Settles the project of a job that is submitted or changed. It is the request's "project", or its
 * "account" where there are projects; else the one that the job has; else its owner's only one.
 * Only an administrator may name a project that the owner is not in. */
MUST_USE int project_choose(struct manager *m, const struct rpc *rpc, struct job_spec *spec,
                            struct error *err);
