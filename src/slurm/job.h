/* job.h - a Slurm job, as its annotations and its grant describe it.
 *
 * Beside those of every batch job, its tags have "tasks", "counts_tasks" if an option gave their
 * number, "options" with those that schedule it, "interactive", and "array" with the count, least,
 * most and step of its indexes. */
#pragma once
#include "batch/dialect.h"

extern const struct batch_dialect slurm_dialect;

/* The value of an option that schedules the job, which anyone may see; or NULL. */
const char *slurm_job_option(const struct batch_job *job, const char *name);

/* As batch_job_nodes, without the host on which salloc only waits. */
struct batch_node *slurm_job_nodes(const struct batch_job *job, size_t *count);

/* Their names as a host list. The caller frees it. */
char *slurm_nodes_list(const struct batch_node *nodes, size_t count);
