/* log_copy.h - copies one log to standard output, whole or its last lines. */
#pragma once

#include "api/job_log.h"

/* Where the copying of one log has got to. */
struct log_cursor {
    int64_t offset;
    int64_t tail_lines; /* with which to begin, or UNKNOWN for the whole; then UNKNOWN */
    bool ends_mid_line; /* what was copied last does */
};

/* Copies from the cursor to the end of a log that was found. In a tail, a line that was redrawn
 * after carriage returns, as a progress bar is, is shown as it last stood. */
MUST_USE int log_copy(struct job_log *log, struct log_cursor *cursor, struct error *err);
