/* start.h - from a placement to a running command. */
#pragma once
#include "daemon/daemon.h"

/* A turn's `start`, with the daemon as its context: claims the cards and stores the grant. */
bool start_grant(struct ticket *ticket, const struct grant *grant, void *context);

/* Launches each granted job whose modes are set. The store must have been synced. */
void start_ready_jobs(struct daemon *d);
