/* task.h - one copy of pbsdsh's program, and the environment that follows it to another host.
 *
 * A job's variables differ by host, so only what has changed since its start is carried: whatever
 * the profile and the script have set. */
#pragma once
#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

/* Makes this process the task for a line of the node file. */
_Noreturn void pbs_task_become(char *const *command, int64_t slot);

/* As a shell gives it, from a status of waitpid. */
int pbs_task_status(int wait_status);

/* The job's id, as the daemon knows it, from the environment. The caller frees it. */
char *pbs_task_job(struct error *err);

/* Keeps this process's environment beside the node file, as the job's at its start. */
MUST_USE int pbs_task_keep_environment(struct error *err);

/* Adds how ours differs from that: NUL-ended NAME=VALUE, or NAME for one that was removed. */
MUST_USE int pbs_task_changes(struct text *changes, struct error *err);

/* Makes those changes in this process, which keeps pointers into `changes`. */
void pbs_task_apply(const struct text *changes);
