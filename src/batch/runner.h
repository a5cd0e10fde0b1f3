/* runner.h - a batch job's own command. It runs as the owner, needs no daemon, and exits as the
 * job's script or interactive command did. */
#pragma once
#include "batch/dialect.h"

/* `gpulot-DIALECT job`, with the manifest on standard input. On the first host it opens the
 * outputs, runs the script and sends mail. On a job's other hosts it is only the task server. */
int batch_run_job(const struct batch_dialect *dialect);

/* `gpulot-DIALECT lead FD [WORD...]`, on the first host of an interactive job. The words are a
 * command; or, if the job reads a profile, the arguments of its shell. */
int batch_run_lead(const struct batch_dialect *dialect, const char *manifest_fd,
                   char *const *words);
