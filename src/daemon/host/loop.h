/* loop.h - gpulotd's life.
 *
 * Events only take note of what happened. After each round of them comes one step, always in this
 * order: follow running jobs, read the cluster's letters, answer requests, start waiting jobs, sync
 * the store if anything about to be said or done depends on it, launch, and send. */
#pragma once
#include "daemon/daemon.h"

/* Takes over `instance`, opens the store, takes up the jobs in it, and listens. On failure call
 * daemon_close all the same. */
MUST_USE int daemon_open(struct daemon *d, struct instance *instance, struct error *err);

/* Until it is stopped, or a private one has been idle long enough. */
MUST_USE int daemon_serve(struct daemon *d, struct error *err);
void daemon_close(struct daemon *d);

/* Has the running jobs looked at again soon, without waiting for the tick. */
void daemon_look_again(struct daemon *d);
