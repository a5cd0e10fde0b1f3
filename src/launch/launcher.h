/* launcher.h - the daemon's end of gpulot-supervisor, which starts background jobs.
 *
 * No call waits for that program. A request that it never reads is dropped with its descriptors,
 * and so reads as a job that never began. */
#pragma once
#include "api/instance.h"
#include "api/message.h"
#include "launch/cgroup.h"

/* Zero is one that has not been started. */
struct launcher {
    pid_t pid;
    int socket;
    struct frame *unsent; /* oldest first */
    size_t unsent_count;
    int unread_bytes;    /* in the socket, when last seen */
    int64_t progress_ms; /* when it last read some, or had none to read */
};

/* Queues a launch request, first starting the program if it is not running. `cgroups` may be NULL.
 * Whether the job then began is for its status file to say. */
MUST_USE int launcher_send(struct launcher *launcher, const struct instance *instance,
                           const struct cgroups *cgroups, struct message *request,
                           struct error *err);

/* Sends what the socket has room for. Fails, and stops the program, if that has died with requests
 * unsent or has long read none. */
MUST_USE int launcher_flush(struct launcher *launcher, struct error *err);

/* Whether some had yet to be read, at the last flush. */
static inline bool launcher_has_requests(const struct launcher *launcher)
{
    return launcher->unsent_count || launcher->unread_bytes;
}

/* Supervisors that have taken their requests go on. */
void launcher_stop(struct launcher *launcher);
