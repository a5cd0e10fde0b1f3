/* task_server.h - a job's process on each of its hosts, which starts tasks there for launchers. It
 * gets queries (task_set.h) through the daemon, but holds the tasks and their output itself, so
 * they survive an outage of a daemon or the database. The job's spool must exist. */
#pragma once
#include "batch/job.h"

/* Serves until it gets TERM, and its tasks have ended. */
MUST_USE int batch_task_server_serve(const struct batch_job *job, struct error *err);

/* Serves in a child process that has a session of its own. Returns its pid. */
MUST_USE pid_t batch_task_server_start(const struct batch_job *job, struct error *err);
