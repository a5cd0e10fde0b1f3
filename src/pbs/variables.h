/* variables.h - a PBS job's environment: the variables from qsub, and those set at its start. */
#pragma once
#include "batch/submission.h"
#include "pbs/job.h"

/* Fills the environment to store with the job: a login's few variables or, with -V, all of ours;
 * then -v, PBS_O_* and the variables that locate this daemon. */
void pbs_variables_at_submission(struct batch_submission *submission,
                                 const struct instance *instance);

/* Adds NAME=VALUE for the job's identity and allocation. */
void pbs_variables_at_start(const struct batch_job *job, const char *spool,
                            struct strings *variables);
