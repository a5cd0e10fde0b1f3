/* job.h - a PBS job's name and paths, from what is kept with it. */
#pragma once
#include "batch/dialect.h"

/* Torque's exit_status for a process that a signal killed is this plus the signal. */
#define PBS_SIGNAL_BASE 256

extern const struct batch_dialect pbs_dialect;

/* Each result is the caller's to free. */

/* The job's name, with its array index if it has one. */
char *pbs_job_name(const struct batch_job *job);

/* As pbs_path_of. Only for a job whose notes could be read. */
char *pbs_job_path(const struct batch_job *job, enum batch_stream stream,
                   const struct text *environment);

/* Where the script starts. */
char *pbs_job_start_directory(const struct batch_job *job);

/* The scratch folder of a job that has -W sandbox=PRIVATE, or else NULL. Only inside that job. */
char *pbs_job_sandbox(const struct batch_job *job);

/* The node file in this spool folder. The GPU file has the same path, with "gpu" after it. */
char *pbs_job_node_file(const struct batch_job *job, const char *spool);

/* Takes -N as the job's name, if it is given. */
void pbs_job_take_name(struct batch_job *job);
