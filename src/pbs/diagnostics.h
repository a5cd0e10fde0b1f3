/* diagnostics.h - what would not carry over from Torque, each with the line that asked for it. */
#pragma once
#include "base/strings.h"

/* In place of a script's line number. */
enum { PBS_COMMAND_LINE = 0, PBS_STORED = -1, PBS_QUEUE_DEFAULT = -2 };

/* Zero is none. A job with an error is not submitted. Each list ends with a count of the rest if
 * it would pass PBS_DIAGNOSTICS_MOST. */
struct pbs_diagnostics {
    struct strings warnings, errors;
    size_t warning_count, error_count;
};

#define PBS_DIAGNOSTICS_MOST 200

/* Says nothing of what is PBS_STORED: that was said when the job was submitted. */
void pbs_warn(struct pbs_diagnostics *diags, int line, const char *format, ...) PRINTF(3, 4);

/* Returns -1. */
int pbs_refuse(struct pbs_diagnostics *diags, int line, const char *format, ...) PRINTF(3, 4);

void pbs_diagnostics_clear(struct pbs_diagnostics *diags);
#define AUTO_DIAGNOSTICS AUTO(pbs_diagnostics_clear)
