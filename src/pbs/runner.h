/* runner.h - `gpulot-pbs job`, a batch job's command. It runs as the owner, with the manifest on
 * standard input, and needs no daemon. On the first host it opens the outputs, runs the script,
 * sends mail, and exits as the script did. On any job's other hosts it is only the task server. */
#pragma once

/* Torque's exit_status for a process that a signal killed is this plus the signal. */
#define PBS_SIGNAL_BASE 256

int pbs_run_job(void);

/* From a status of waitpid. */
int pbs_exit_status(int wait_status);

/* Raises the signal. Returns only if that signal does not kill. */
void pbs_die_of(int number);
