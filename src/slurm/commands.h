/* commands.h - the commands. */
#pragma once
#include "batch/program.h"
#include "slurm/job.h"

/* As Slurm's commands exit when an option is wrong. */
#define SLURM_EXIT_MISUSED 255

/* Programs look for this line. */
#define SLURM_NO_SUCH_JOB "slurm_load_jobs error: Invalid job id specified"

batch_command_function slurm_sbatch, slurm_salloc, slurm_srun;
batch_command_function slurm_squeue, slurm_sacct, slurm_sinfo, slurm_scancel, slurm_scontrol;
batch_examiner slurm_examine;

/* Logs "error: " and the text, and returns 1. */
int slurm_fail(const struct error *err);

/* For the value of --clusters. */
void slurm_warn_of_clusters(const char *names);
