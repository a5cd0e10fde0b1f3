/* step_tasks.h - starts the tasks of a step that has its place, and reports their ends. */
#pragma once
#include "slurm/step_options.h"

struct slurm_placed_step {
    const struct slurm_step *step;
    const struct batch_options *options;
    const struct batch_job *job;
    const char *address;            /* by which the other nodes reach this host */
    const struct batch_node *nodes; /* the job's */
    const struct slurm_use *got;    /* of each */
    size_t node_count;
    int table; /* of steps, which holds its lock */
    int64_t number;
};

/* Returns srun's exit status. */
int slurm_step_run(const struct slurm_placed_step *placed, char *const *command);
