/* task_client.h - a launcher's child process for one other host. It starts tasks there, and carries
 * their input and output. If a daemon or the database is down, it waits. */
#pragma once
#include "batch/spawn.h"

/* Has the tasks sent the signal in si_int, or TERM if it was not queued. The client ignores all
 * other signals, since those sent to the whole job reach its tasks directly. */
#define BATCH_SIGNAL_RELAY (SIGRTMIN + 8)

struct batch_remote_tasks {
    const struct batch_spawn *spawn;
    const struct batch_task *tasks;
    const size_t *places; /* of this host's, among `tasks` and `statuses` */
    size_t count;
    int *statuses; /* each is set when its task has ended, and the parent is sent CHLD */
    int input;     /* or -1 */
};

MUST_USE int batch_task_client_run(const struct batch_remote_tasks *remote, struct error *err);
