/* submit.h - what sbatch, salloc and srun have in common when they make a new job. */
#pragma once
#include "batch/interactive.h"
#include "batch/submission.h"
#include "slurm/plan.h"

/* Plans the submission, whose job has its options and a name to fall back on, and fills its
 * directory and environment. Returns -1 if an option was malformed. */
int slurm_submission_plan(struct batch_submission *submission, struct slurm_extras *extras,
                          const struct batch_client *client, enum slurm_command command);

/* Prints the diagnostics, and fills the empty `message` with the request to the daemon. Returns 0,
 * or an exit status. */
int slurm_submission_compose(struct batch_submission *submission, const struct slurm_extras *extras,
                             struct batch_client *client, struct message *message);

/* --test-only: says whether the job would start now. Returns the exit status. */
int slurm_submission_test(struct batch_client *client, struct message *message);

/* Runs `words` in a new job that has these options, and returns the exit status. */
int slurm_allocate(struct batch_client *client, enum slurm_command command,
                   const struct batch_options *options, const char *name, char *const *words);

/* The request of a planned job. An interactive one in a cluster also gets a part on `from`, or this
 * host if that is NULL, which has no cards or CPUs, for its command to run in. */
struct request *slurm_request(struct batch_client *client, struct batch_plan *plan,
                              const char *from, struct batch_diagnostics *diags);
