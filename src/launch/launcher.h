/* launcher.h - the daemon's end of gpulot-supervisor, which starts background jobs. */
#pragma once
#include "api/instance.h"
#include "launch/cgroup.h"
#include "launch/order.h"

/* Zero is one that has not been started. */
struct launcher {
    pid_t pid;
    int socket;
};

/* Sends `order`, first starting the program if it is not running. `cgroups` may be NULL. Whether
 * the job then began is for its record to say. */
MUST_USE int launcher_send(struct launcher *launcher, const struct instance *instance,
                           const struct cgroups *cgroups, struct message *order, struct error *err);

/* Supervisors that have been forked go on. */
void launcher_stop(struct launcher *launcher);
