/* defer.h - jobs that wait for a time of day. */
#pragma once
#include "daemon/desk/jobs.h"

/* Keeps the submission back until `time_ms`, unless that is past. Requeue its jobs afterwards. */
void defer_until(struct daemon *d, struct submission *submission, int64_t time_ms);

/* Lets go those whose time has come. */
void defer_tick(struct daemon *d);

/* Adds "it may not start for another 2h". */
void defer_explain(const struct submission *submission, struct text *reason);
