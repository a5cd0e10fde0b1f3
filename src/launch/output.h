/* output.h - carries a background job's output to its files, through pipes.
 *
 * Were the files themselves the job's streams, opening /dev/stdout by name would truncate them, and
 * nothing could bound the log. So a process of its own copies the output. It is reached through a
 * socket, and has every signal blocked. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* The copier's whole work. It returns after output_finish, or once nothing more can be written. */
void output_copy(int control);

/* For the command, just before it is executed. Each of standard output and standard error that is a
 * regular file is replaced by a pipe to the copier. `log`, unless negative, is the file that is
 * kept within `max_log_bytes`, and must be open for reading too. */
MUST_USE int output_hand_over(int control, int log, int64_t max_log_bytes, struct error *err);

/* Adds `note` as a line of standard error, while the job goes on. */
void output_add_note(int control, const char *note);

/* Waits a short while for all that has been written to reach the files. `note`, unless NULL, is
 * then added as a line of standard error. */
void output_finish(int control, const char *note);
