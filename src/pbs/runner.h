/* runner.h - `gpulot-pbs job`, the command that the daemon runs for a batch job.
 *
 * It runs as the job's owner, with the job's manifest on standard input, and needs no daemon. On
 * the job's first host it opens the output files, runs the script, sends mail, and ends as the
 * script did. On any other, even of an interactive job, it is only a sister (task_server.h). */
#pragma once

/* Torque's exit_status for a process that a signal killed is this plus the signal. */
#define PBS_SIGNAL_BASE 256

int pbs_run_job(void);

/* From a status of waitpid. */
int pbs_exit_status(int wait_status);

/* Returns only if the signal is not one that kills. */
void pbs_die_of(int number);
