/* handlers.h - the requests that a manager answers. Each returns as rpc/rpc.h says. docs/json.md
 * lists the keys of a job's report. */
#pragma once
#include "manager/manager.h"

typedef int manager_handler(struct manager *m, struct rpc *rpc, struct error *err);

/* submit.c */
manager_handler handle_submit;

/* Also how a waiting client takes its place again with a new daemon. `parent` is the job on whose
 * cards the new one draws, or NO_JOB. */
int handle_run_inside(struct manager *m, struct rpc *rpc, struct job_id parent, struct error *err);

/* retry.c */
manager_handler handle_retry;

/* alter.c. Takes "id", a whole new "request", and what job_spec_read_change reads. All of the
 * submission must be waiting. It keeps its id, and so its age. */
manager_handler handle_alter;

/* control.c. Each takes one "id". `cancel` takes "all" in its place, for all the caller's jobs. */
manager_handler handle_cancel, handle_hold, handle_release, handle_signal;

/* query.c. `jobs` gives one page. If there are more, "next" is what to send as "from". */
manager_handler handle_jobs, handle_show, handle_why;

/* Each puts "jobs", "running" and "waiting" into the reply. `status` lists the oldest few jobs, and
 * `watch` the running ones and then the oldest that wait. */
manager_handler handle_status, handle_watch;

/* private.c. `log` gives the "host" of the log, whether the job has "ended" or is "waiting", and
 * the "path" of a file that it was told to write instead. */
manager_handler handle_log, handle_environment;

/* accounting.c. One page of "holdings", one for each card of each job that has held any since
 * "since_ms". The client adds them up, so that a long history never holds up the queue. */
manager_handler handle_usage;
