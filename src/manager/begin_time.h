/* begin_time.h - jobs that wait for a time of day. */
#pragma once
#include "manager/manager.h"

/* Keeps the submission back until `time_ms`, unless that is past. Update its eligibility next. */
void begin_time_set(struct submission *submission, int64_t time_ms);

/* Releases those whose time has come. */
void begin_time_tick(struct manager *m);

/* Adds "it may not start for another 2h". */
void begin_time_explain(const struct submission *submission, struct text *reason);
