/* start.h - from a placement to a running command. */
#pragma once
#include "daemon/desk/jobs.h"

/* A turn's `start`, with the daemon as its context: claims the cards and stores the grant. */
bool start_grant(struct queue_entry *ticket, const struct grant *grant, void *context);

/* Launches each granted job whose modes are set. The store must have been synced. */
void start_ready_jobs(struct daemon *d);

/* Puts into an order's body what the job's row has: a manifest, and a background command. */
MUST_USE int start_describe(const struct daemon *d, const struct job *job,
                            const struct job_row *row, const char *script, json_t *body,
                            struct error *err);
