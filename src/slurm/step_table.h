/* step_table.h - the steps that run, in a file of the job's spool. A step lasts as long as a
 * process holds its lock. */
#pragma once
#include "slurm/step.h"

/* Opens the table. The descriptor is also the lock of the step that is entered through it. */
MUST_USE int slurm_step_table_open(struct error *err);

/* If the job has room for the step now, records it, fills `got` and sets *number. Returns 1 if so,
 * and 0 if other steps are in its way. */
MUST_USE int slurm_step_table_enter(int table, const struct slurm_step_request *request,
                                    const struct batch_node *nodes, size_t count,
                                    struct slurm_use *got, int64_t *number, struct error *err);
