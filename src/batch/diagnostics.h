/* diagnostics.h - warnings and errors about a job's options, each with its line in the script. */
#pragma once
#include "base/strings.h"

/* In place of a script's line number. */
enum { BATCH_COMMAND_LINE = 0, BATCH_STORED = -1, BATCH_QUEUE_DEFAULT = -2 };

/* Zero is empty. A job with an error is not submitted. A list that would exceed
 * BATCH_DIAGNOSTICS_MOST ends with a count of the rest. */
struct batch_diagnostics {
    struct strings warnings, errors;
    size_t warning_count, error_count;
};

#define BATCH_DIAGNOSTICS_MOST 200

/* Ignores BATCH_STORED lines, whose warnings were shown when the job was submitted. */
void batch_warn(struct batch_diagnostics *diags, int line, const char *format, ...) PRINTF(3, 4);

/* Returns -1. */
int batch_refuse(struct batch_diagnostics *diags, int line, const char *format, ...) PRINTF(3, 4);

void batch_diagnostics_clear(struct batch_diagnostics *diags);
#define AUTO_DIAGNOSTICS AUTO(batch_diagnostics_clear)
