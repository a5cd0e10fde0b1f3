/* join.h - joining a cluster, and leaving it. Only the daemon's own user and root may. */
#pragma once
#include "cluster/agent/agent.h"

/* Takes a membership (cluster/proto/membership.h) as "credential". It is answered once the
 * controller has welcomed the host, and is undone if the proxy fails. For the cluster that the host
 * is in, it replaces the membership. */
int handle_join(struct agent *a, struct rpc *rpc, struct error *err);

/* With "force" it does not wait to tell the controller. */
int handle_leave(struct agent *a, struct rpc *rpc, struct error *err);
