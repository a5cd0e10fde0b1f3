/* report.h - a stored job as clients are shown it. docs/json.md lists the keys. */
#pragma once
#include "manager/manager.h"

/* Adds up to `most` of the jobs that match, as objects. Returns 1 if it stopped short, and then
 * sets filter->first to where to go on. */
MUST_USE int report_jobs(struct manager *m, const struct rpc *rpc, struct job_filter *filter,
                         int64_t most, json_t *jobs, struct error *err);
