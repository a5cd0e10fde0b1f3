/* interactive.h - qsub -I: a job in the foreground, on the caller's terminal. */
#pragma once
#include "pbs/client.h"

/* Sends the `run` request, whose attachment is the job's environment. When the job starts, runs a
 * login shell, with `command` in it unless that is NULL. Returns the job's exit code. */
MUST_USE int pbs_interact(struct pbs_client *client, struct message *request, const char *command,
                          struct error *err);

/* As pbs_login, for a multi-host job: also starts the task server on this host. */
int pbs_lead(const char *shell, char *const *command);
