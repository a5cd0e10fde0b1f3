/* diagnostics.h - warnings and errors about a job's options, each with its line in the script. */
#pragma once
#include "base/strings.h"

/* In place of a script's line number. */
enum { PBS_COMMAND_LINE = 0, PBS_STORED = -1, PBS_QUEUE_DEFAULT = -2 };

/* Zero is empty. A job with an error is not submitted. A list that would exceed
 * PBS_DIAGNOSTICS_MOST ends with a count of the rest. */
struct pbs_diagnostics {
    struct strings warnings, errors;
    size_t warning_count, error_count;
};

#define PBS_DIAGNOSTICS_MOST 200

/* Ignores PBS_STORED lines, whose warnings were shown when the job was submitted. */
void pbs_warn(struct pbs_diagnostics *diags, int line, const char *format, ...) PRINTF(3, 4);

/* Returns -1. */
int pbs_refuse(struct pbs_diagnostics *diags, int line, const char *format, ...) PRINTF(3, 4);

void pbs_diagnostics_clear(struct pbs_diagnostics *diags);
#define AUTO_DIAGNOSTICS AUTO(pbs_diagnostics_clear)
