/* recover.h - taking up where the last daemon stopped, however it stopped. */
#pragma once
#include "daemon/daemon.h"

/* Loads the jobs that have not ended. Those that had grants hold them again until their records
 * have been read, which the first step does. */
MUST_USE int recover(struct daemon *d, struct error *err);
