/* task_client.h - pbsdsh's child process for one remote host. It starts tasks there and copies
 * their output to its own. If a daemon or the database is down, it waits. */
#pragma once
#include <signal.h>

#include "base/error.h"
#include "base/json.h"

/* The signals that end pbsdsh, and that pbsdsh passes on to its tasks. */
void pbs_ending_signals(sigset_t *set);

/* Runs `command` for each number in `slots`, filling `statuses`. Block PIPE and those signals. */
MUST_USE int pbs_task_client_run(const char *host, char *const *command, json_t *slots,
                                 int *statuses, struct error *err);
