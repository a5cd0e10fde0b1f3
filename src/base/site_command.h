/* site_command.h - runs a command from the settings, such as the hook, beside an event loop. */
#pragma once
#include <sys/types.h>

#include "base/error.h"
#include "base/strings.h"

/* Zero is one that does not run. */
struct site_command {
    pid_t pid; /* which also names its process group */
    int pidfd; /* readable once it has exited; -1 on a kernel that has none */
    int64_t deadline_ms;
    bool timed_out;
};

/* It gets our environment, with `changes` as environment_change takes them. */
MUST_USE int site_command_start(struct site_command *command, const struct strings *argv,
                                const struct strings *changes, int input, int output,
                                int64_t timeout_s, struct error *err);

/* Returns whether it has ended, and then sets *failure to what went wrong, or to no error. Kills
 * its group once it is past its timeout. The caller closes `pidfd`. */
bool site_command_poll(struct site_command *command, struct error *failure);
