/* launcher.h - the daemon's end of gpulot-supervisor, which starts background jobs. */
#pragma once
#include "api/instance.h"
#include "api/message.h"
#include "launch/caller.h"
#include "launch/cgroup.h"

/* Zero is one that has not been started. */
struct launcher {
    pid_t pid;
    int socket;
};

/* Sends a launch request, first starting the program if it is not running. `cgroups` may be NULL.
 * Whether the job then began is for its status file to say. */
MUST_USE int launcher_send(struct launcher *launcher, const struct instance *instance,
                           const struct cgroups *cgroups, struct message *request,
                           struct error *err);

/* Supervisors that have been forked go on. */
void launcher_stop(struct launcher *launcher);
