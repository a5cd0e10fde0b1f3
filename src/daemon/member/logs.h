/* logs.h - the output of the cluster's jobs, which stays on the host that made it. */
#pragma once
#include "daemon/server.h"

/* Attaches up to "most" bytes from "offset", and gives the log's "size", or null if there is none
 * yet. The head has let the caller through, and said "with" it whether the job has "ended", and the
 * "path" that it chose for its output. That file is read with the caller's own rights. */
operation_fn op_read_log;

/* Now and then, removes those that are older than the history is kept. */
void logs_prune(struct daemon *d);
