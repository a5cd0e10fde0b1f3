/* step_options.h - what srun's options ask of a step inside a job. */
#pragma once
#include "slurm/binding.h"
#include "slurm/gres.h"
#include "slurm/step.h"

/* Zero is empty. */
struct slurm_step {
    struct slurm_step_request request;
    struct slurm_cards cards;
    struct slurm_binding binding;
    int64_t run_length; /* as in binding.h */
    int64_t time_limit_s;
};

void slurm_step_clear(struct slurm_step *step);
#define AUTO_STEP AUTO(slurm_step_clear)

/* Reads the options of srun's command line, and takes what they leave open from the job's
 * variables. The step is valid only if `diags` then has no error. */
void slurm_step_read(struct slurm_step *step, struct batch_options *options,
                     const struct batch_node *nodes, size_t count, struct batch_diagnostics *diags);

/* Refuses an --mpi that asks srun to connect the tasks. */
void slurm_step_check_mpi(const struct batch_options *options, struct batch_diagnostics *diags);
