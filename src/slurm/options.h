/* options.h - the options of sbatch, salloc and srun, from a command line, the environment or a
 * script.
 *
 * Each is kept under its long name. Three more are ours: "command" is the script's path,
 * "arguments" are its arguments as a shell would read them, and "interactive" marks salloc's job.
 */
#pragma once
#include "batch/options.h"

enum slurm_command { SLURM_SBATCH = 1, SLURM_SALLOC = 2, SLURM_SRUN = 4 };

/* Adds the options in `argv`, whose first word is the command's name. Returns the index of the
 * first word that is none. */
int slurm_options_parse(struct batch_options *options, enum slurm_command command, int argc,
                        char **argv, int line, struct batch_diagnostics *diags);

/* Adds those of variables such as SBATCH_PARTITION. */
void slurm_options_from_environment(struct batch_options *options, enum slurm_command command,
                                    struct batch_diagnostics *diags);

/* Adds those of a script's #SBATCH lines. */
void slurm_directives_read(const char *script, struct batch_options *options,
                           struct batch_diagnostics *diags);

/* Sets each option of `later`. */
void slurm_options_merge(struct batch_options *options, const struct batch_options *later,
                         struct batch_diagnostics *diags);

/* Warns of each option that is ignored here, and refuses each that must not be. */
void slurm_options_judge(const struct batch_options *options, enum slurm_command command,
                         struct batch_diagnostics *diags);

/* Refuses an option, for the reason in `err`. Returns -1. */
int slurm_option_refuse(const struct batch_option *option, const struct error *err,
                        struct batch_diagnostics *diags);

/* Reads a count from `least` up, and leaves *count alone if the option is absent. */
int slurm_option_count(const struct batch_options *options, const char *name, int64_t least,
                       int64_t *count, struct batch_diagnostics *diags);

/* As in struct batch_dialect. */
batch_option_test slurm_option_schedules, slurm_option_is_stored;

/* Whether the option means something only for a new job, and not for a step. */
bool slurm_option_is_for_jobs(const char *name);

/* Whether srun warns that it ignores the option. */
bool slurm_option_is_ignored(const char *name);

/* For --help. */
void slurm_options_print(enum slurm_command command);
