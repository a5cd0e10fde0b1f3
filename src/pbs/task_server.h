/* task_server.h - a job's process on each of its hosts, which starts tasks there for pbsdsh.
 *
 * It takes questions (task_set.h) from the host's daemon, and holds the tasks and their output
 * itself, so both outlast any daemon and the database. It needs the job's stage to have been set.
 */
#pragma once
#include "base/error.h"

/* Serves until it gets TERM, and its tasks have ended. */
MUST_USE int pbs_task_server_serve(struct error *err);

/* Serves in a process of its own, which is not our child, and which the job's end takes away. */
MUST_USE int pbs_task_server_detach(struct error *err);
