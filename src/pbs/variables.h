/* variables.h - a PBS job's environment: what it takes from qsub, and is told at its start. */
#pragma once
#include "api/site.h"
#include "pbs/job.h"

/* The folder of qsub and the rest. The caller frees it. */
char *pbs_commands_folder(void);

/* Puts that on our PATH, which may have come from a host that has it elsewhere. */
void pbs_commands_reach(void);

/* The environment to keep with the job: a login's few variables or, with -V, all of ours; then -v,
 * PBS_O_* and what leads back to `site`. */
void pbs_variables_at_submission(const struct pbs_job *job, const char *queue,
                                 const struct site *site, struct text *environment,
                                 struct pbs_diagnostics *diags);

/* Adds NAME=VALUE for the job's identity and its allocation, but for the two files. */
void pbs_variables_at_start(const struct pbs_job *job, const json_t *manifest,
                            struct strings *variables);
