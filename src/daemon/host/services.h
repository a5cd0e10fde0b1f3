/* services.h - what a client can ask of a host's own queue. */
#pragma once
#include "daemon/operations.h"

extern const struct operation host_operations[];

/* Puts into a reply from op_log the descriptor of the job's log on this host, if it has one. */
MUST_USE int reply_add_log(struct call *call, struct error *err);
