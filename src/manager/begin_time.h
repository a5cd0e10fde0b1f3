/* begin_time.h - jobs that wait for a time: that of --begin, or the end of a pause before a retry.
 */
#pragma once

#include "manager/manager.h"

/* Sets the job's `deferred`, and sees that it is looked at again when its time comes. */
void begin_time_check(struct job *job);
/* Releases those whose time has come. */
void begin_time_tick(struct manager *m);
/* Adds "it may not start for another 2h". */
void begin_time_explain(const struct job *job, struct text *reason);

/* The time before which it may not start, or 0. */
int64_t begin_time_ms(const struct job *job);
