/* partition.h - a job's partition, which is one of the site's named queues. Pure. */
#pragma once
#include "batch/plan.h"

/* Sets the plan's queue, and its options and resources with that queue's defaults and limits. Of
 * several partitions it takes the first that allows the job. Returns -1 if an option was malformed.
 */
int slurm_plan_resources(struct batch_plan *plan, const struct batch_options *options,
                         const struct pbs_config *config, struct batch_diagnostics *diags);
