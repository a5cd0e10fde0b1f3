/* handlers.h - the requests that agents forward to the controller. */
#pragma once
#include "cluster/controller/controller.h"

/* Answers a request, as rpc/rpc.h has it, or has the manager answer it. */
int controller_handle(struct controller *c, struct rpc *rpc, struct error *err);
