/* ending.h - what a run's end means for its job, and storing that. */
#pragma once
#include "daemon/host/run.h"

/* Call once none of the job's processes is left. Stores its end, or its return to the queue, and
 * frees its cards and `run`. If the store refuses, nothing changes. */
MUST_USE int run_end(struct daemon *d, struct run *run, struct error *err);
