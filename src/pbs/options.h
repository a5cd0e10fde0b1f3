/* options.h - qsub's options, from a command line or a directive.
 *
 * An option's name is its letter. The lists of -l, -v and -W are taken apart, as "l.walltime",
 * "v.NAME" and "W.depend", and -W x=KEY:VALUE is "l.key". A variable that is only named has no
 * value. */
#pragma once
#include "batch/options.h"

/* Adds the options in NULL-ended `words`. Others go to `operands`, if any, or are warned of.
 * Returns whether "--" stood before the first operand. */
bool pbs_options_parse(struct batch_options *options, char *const *words, int line,
                       struct strings *operands, struct batch_diagnostics *diags);

/* Replaces any earlier value. Of nodes, procs and select only the last is kept. */
void pbs_options_set(struct batch_options *options, const char *name, const char *value, int line,
                     struct batch_diagnostics *diags);

/* Sets each option of `later`. */
void pbs_options_merge(struct batch_options *options, const struct batch_options *later,
                       struct batch_diagnostics *diags);

/* As in struct batch_dialect. Variables are not stored, since they are in the job's environment. */
batch_option_test pbs_option_schedules, pbs_option_is_stored;
