/* option_table.h - every option that Slurm's sbatch, salloc and srun have. */
#pragma once
#include "slurm/options.h"

/* In a rule's `flags`, beside the commands that take it. */
enum {
    SLURM_SCHEDULES = 8, /* it says only when or where a job runs */
    SLURM_FOR_JOBS = 16, /* it means nothing for a step */
};

/* A rule has one of `help`, `ignored`, `refused` and `same_as`; or none, if there is nothing to do.
 */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the table reads best in this order
struct slurm_option_rule {
    const char *name;
    char letter;
    const char *value; /* what it takes, in brackets if that may be left out; NULL for a switch */
    int flags;
    const char *help;
    const char *variable;          /* after SBATCH_, SALLOC_ or SLURM_ */
    const char *ignored, *refused; /* why */
    const char *same_as;
};

/* Ends with a NULL name. */
extern const struct slurm_option_rule slurm_option_rules[];
