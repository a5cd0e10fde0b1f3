/* backlog.h - how much waits, for the metrics. */
#pragma once
#include "daemon/desk/jobs.h"

/* {"waiting": jobs by user's name, "oldest_ms": when the oldest that waits only for room was
 * submitted, or null if none does}. */
json_t *backlog_to_json(struct daemon *d);

/* Of this user's jobs, those that hold a grant. */
int64_t running_jobs(const struct daemon *d, const struct user *user);
