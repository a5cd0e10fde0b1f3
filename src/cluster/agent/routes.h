/* routes.h - which requests a host answers itself, and which it forwards. */
#pragma once
#include "cluster/agent/agent.h"

/* Answers any request to this host, as rpc/rpc.h has it, whether or not it is in a cluster. */
int agent_handle(struct agent *a, struct rpc *rpc, struct error *err);
