/* logs.h - the output of the cluster's jobs, which stays on the host that made it. */
#pragma once
#include "cluster/agent/agent.h"

/* Attaches up to "most" bytes from "offset", and gives the log's "size", or null if there is none
 * yet. The controller has checked the caller's rights. Its referral says whether the job has
 * "ended", and the "path" that the job chose for its output. That file is read as the caller. */
int handle_read_log(struct agent *a, struct rpc *rpc, struct error *err);

/* Now and then, removes the logs that are older than the history is kept. */
void logs_prune(struct agent *a);
