/* drain.h - the operations that take cards, or the node, out of service and back. */
#pragma once
#include "daemon/server.h"

/* Each takes "targets": cards by index, UUID or UUID prefix, or the node's name. None means the
 * node. It does all of them or none. `drain` also takes a "reason". */
operation_fn op_drain;
operation_fn op_resume;

/* The call's reason and who gives it, for the caller to free. NULL if it is too long. */
char *drain_reason(const struct call *call, struct error *err);
