/* task.h - one copy of pbsdsh's program, and its environment on another host. A job's variables
 * differ by host, so only the changes that the profile and the script made are sent. */
#pragma once
#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

/* Executes `command` as the task for line `slot` of the node file. */
_Noreturn void pbs_task_become(char *const *command, int64_t slot);

/* Converts a status of waitpid to the exit code that a shell would give. */
int pbs_task_status(int wait_status);

/* The job's id, as the daemon knows it, from the environment. The caller frees it. */
char *pbs_task_job(struct error *err);

/* Saves this process's environment beside the node file, as the job's initial environment. */
MUST_USE int pbs_task_keep_environment(struct error *err);

/* Adds the changes since then: NUL-ended NAME=VALUE, or NAME for a variable that was removed. */
MUST_USE int pbs_task_changes(struct text *changes, struct error *err);

/* Makes those changes in this process, which keeps pointers into `changes`. */
void pbs_task_apply(const struct text *changes);
