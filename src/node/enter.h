/* enter.h - the requests by which a process puts itself into a job. Only the job's owner may. */
#pragma once

#include "node/local_node.h"

/* From a foreground job's command, before it is executed: puts it in the job's cgroup. */
int handle_join_cgroup(struct local_node *n, struct rpc *rpc, struct error *err);
/* From `gpulot exec`: makes it part of a job that runs here. The attachment is the job's directory
 * and then its environment. ERROR_BUSY means that the job's command has yet to start. */
int handle_exec(struct local_node *n, struct rpc *rpc, struct error *err);
