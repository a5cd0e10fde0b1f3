/* report.h - the operations that describe jobs. docs/json.md lists the keys. */
#pragma once
#include "daemon/desk/scene.h"
#include "daemon/server.h"

/* One page of "jobs". If there are more, "next" is what to send as "from". */
operation_fn op_jobs;
operation_fn op_show;
operation_fn op_why;

/* These two are for the job's owner. `log` replies with a descriptor for the daemon's own file, if
 * there is one yet, and with the "path" of a file that the job was told to write instead. */
operation_fn op_log;
operation_fn op_environment;

/* Adds up to `most` of the jobs that match, as objects. Returns 1 if it stopped short, and then
 * sets filter->first to where to go on. */
MUST_USE int report_jobs(struct call *call, struct job_filter *filter, int64_t most, json_t *jobs,
                         struct error *err);

/* Adds one job as it stands. Unlike report_jobs, this never ends a run. */
MUST_USE int report_job(struct call *call, struct job_id id, json_t *jobs, struct error *err);
