/* options.h - qsub's options, from a command line or a directive, as one list of settings. */
#pragma once
#include "base/json.h"
#include "pbs/diagnostics.h"

#define PBS_OPTIONS_MOST 2000

/* `name` is the option's letter. The lists of -l, -v and -W are taken apart, as "l.walltime",
 * "v.NAME" and "W.depend", and -W x=KEY:VALUE is "l.key". `value` is "" for a switch, and NULL for
 * a variable that is only named. */
struct pbs_option {
    char *name, *value;
    int line;
};

/* Zero is empty. Names are unique, and in the order in which they were last set. */
struct pbs_options {
    struct pbs_option *items;
    size_t count;
};

/* Adds the options in NULL-ended `words`. Others go to `operands`, if any, or are warned of. */
void pbs_options_parse(struct pbs_options *options, char *const *words, int line,
                       struct strings *operands, struct pbs_diagnostics *diags);

/* Replaces any earlier value. Of nodes, procs and select only the last is kept. */
void pbs_options_set(struct pbs_options *options, const char *name, const char *value, int line,
                     struct pbs_diagnostics *diags);

/* Sets each option of `later`. */
void pbs_options_merge(struct pbs_options *options, const struct pbs_options *later,
                       struct pbs_diagnostics *diags);

/* NULL if it was not given. */
const struct pbs_option *pbs_option_find(const struct pbs_options *options, const char *name);
const char *pbs_option_value(const struct pbs_options *options, const char *name);

/* Whether the option says only when or where a job runs, so that an administrator may change it. */
bool pbs_option_schedules(const char *name);

/* For storing with a job. Variables are left out, since they are in the job's environment. */
json_t *pbs_options_to_json(const struct pbs_options *options);
void pbs_options_from_json(struct pbs_options *options, const json_t *json);

void pbs_options_clear(struct pbs_options *options);
#define AUTO_OPTIONS AUTO(pbs_options_clear)
