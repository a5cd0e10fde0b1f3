/* schedule.h - scheduling passes over the manager's queues. */
#pragma once
#include "manager/manager.h"

/* Starts every job that may start, and tells waiting clients what they wait for. */
void schedule_run(struct manager *m);

/* Whether any job waits for something that may change without our being told. */
bool schedule_has_waiting_jobs(const struct manager *m);
