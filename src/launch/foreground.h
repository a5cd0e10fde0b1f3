/* foreground.h - the side of `gpulot run` that stands between the caller and the supervisor.
 *
 * The client, the supervisor and the command share the caller's process group and terminal. Either
 * of the first two ends the job's tree if the other is killed. */
#pragma once
#include "launch/supervisor.h"

/* Runs `argv` under `launch`, which came on `socket` and has been given the environment, passing on
 * signals, until its whole tree has gone. `interrupted` says that the terminal sent an interrupt
 * meanwhile. Leaves signals blocked.
 */
MUST_USE int foreground_run(const struct instance *instance, int socket,
                            struct launch_request *launch, char **argv, struct status_file *file,
                            bool *interrupted, struct error *err);
