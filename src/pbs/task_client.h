/* task_client.h - pbsdsh's child for one other host: it has tasks started there, and copies their
 * output to its own. It waits for as long as a daemon or the database is away. */
#pragma once
#include <signal.h>

#include "base/error.h"
#include "base/json.h"

/* Those that end pbsdsh, and that it passes on to its tasks. */
void pbs_ending_signals(sigset_t *set);

/* Runs `command` for each of `slots`, an array of numbers, and fills as many `statuses`. The ending
 * signals and PIPE must be blocked. */
MUST_USE int pbs_task_client_run(const char *host, char *const *command, json_t *slots,
                                 int *statuses, struct error *err);
