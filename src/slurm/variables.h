/* variables.h - a Slurm job's environment: what sbatch passes on, and what is set at its start. */
#pragma once
#include "base/text.h"
#include "batch/job.h"

/* Fills the empty `environment` from this process's, as `list`, the value of --export, says.
 * Returns whether it passes on all of them. */
bool slurm_variables_export(const char *list, struct text *environment);

/* Adds the changes that remove what an enclosing job was told of itself. */
void slurm_variables_forget_job(struct strings *changes);

/* As `add_variables` in struct batch_dialect. */
void slurm_variables_at_start(const struct batch_job *job, const char *spool,
                              struct strings *changes);

/* Adds NAME=VALUE with the indexes of those of the node's cards that `cards` has a bit for; or, if
 * there are none, the change that removes it. */
void slurm_variables_add_cards(struct strings *changes, const char *name,
                               const struct batch_node *node, uint64_t cards);
