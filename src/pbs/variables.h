/* variables.h - a PBS job's environment: the variables from qsub, and those set at its start. */
#pragma once
#include "api/instance.h"
#include "pbs/job.h"

/* The folder of qsub and the other commands. The caller frees it. */
char *pbs_commands_folder(void);

/* Adds that folder to PATH, which may have come from a host where the folder is elsewhere. */
void pbs_commands_reach(void);

/* The environment to store with the job: a login's few variables or, with -V, all of ours; then -v,
 * PBS_O_* and the variables that locate this daemon. */
void pbs_variables_at_submission(const struct pbs_job *job, const char *queue,
                                 const struct instance *instance, struct text *environment,
                                 struct pbs_diagnostics *diags);

/* Adds NAME=VALUE for the job's identity and allocation, except the node and GPU files' paths. */
void pbs_variables_at_start(const struct pbs_job *job, const json_t *manifest,
                            struct strings *variables);
