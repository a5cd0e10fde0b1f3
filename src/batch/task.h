/* task.h - one task of pbsdsh, srun or mpirun, on whichever host it starts.
 *
 * A task's details are NULL, or a JSON object with any of these:
 *   variables      changes to its environment
 *   cards          those of the job's cards on its host that it sees, as their places there
 *   target         by which batch/signals.h finds it; only a step's task has one, and a reaper
 *   reads_input    whether it gets standard input
 *   input, output, errors   the paths of its streams; `appends` if it adds to the last two
 *   label          what goes before each line that it writes
 */
#pragma once
#include "batch/dialect.h"

/* Executes `command`, for line `slot` of the node file. `input` is its standard input, or -1.
 * `lock` is as in task_reaper.h. */
_Noreturn void batch_task_become(const struct batch_dialect *dialect, char *const *command,
                                 int64_t slot, const json_t *details, int input, int lock);

/* A job's variables differ by host, so another host is sent only the changes that the profile and
 * the script have made. This adds them, given the file of the job's first environment: NUL-ended
 * NAME=VALUE, or NAME for a variable that was removed. */
MUST_USE int batch_task_changes(const char *first_environment, struct text *changes,
                                struct error *err);

/* Makes those changes in this process, which keeps pointers into `changes`. */
void batch_task_apply(const struct text *changes);
