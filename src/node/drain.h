/* drain.h - the requests that take cards, or the node, out of service and back. */
#pragma once
#include "node/local_node.h"

/* Each takes "targets": cards by index, UUID or UUID prefix, or the node's name. None means the
 * node. It does all of them or none. `drain` also takes a "reason", and "release", with which it
 * replies "released" once no process of ours has the driver open. */
int handle_drain(struct local_node *n, struct rpc *rpc, struct error *err);
int handle_resume(struct local_node *n, struct rpc *rpc, struct error *err);
