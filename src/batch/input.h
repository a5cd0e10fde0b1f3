/* input.h - one standard input for several readers. */
#pragma once
#include <sys/types.h>

#include "base/error.h"

/* Zero is one with no readers. */
struct batch_input {
    int *fds; /* one for each reader */
    size_t count;
    pid_t copier; /* or 0 */
};

/* Gives each of `count` readers all that comes from `source`, which stays the caller's. One reader
 * reads it directly. Among several, one that stops reading holds up the rest once its pipe is full.
 */
MUST_USE int batch_input_share(struct batch_input *input, int source, size_t count,
                               struct error *err);

/* In a reader's process: returns its own descriptor, or -1 for SIZE_MAX, and closes the others. */
int batch_input_take(struct batch_input *input, size_t reader);

/* Closes the descriptors, once every reader has started. */
void batch_input_close(struct batch_input *input);

/* Also ends the copier. */
void batch_input_clear(struct batch_input *input);
