/* helper.h - starts one of gpulot's own programs, with a socket to it as its standard input. */
#pragma once
#include <sys/types.h>

#include "base/error.h"

/* `argv[0]` is the name of a program that lies beside this one. `flags` are the socket's, such as
 * SOCK_NONBLOCK. Returns our end, and sets *pid. */
MUST_USE int helper_start(char *const *argv, int flags, pid_t *pid, struct error *err);
