/* wait.h - the operation that is answered when jobs have ended. */
#pragma once
#include "daemon/server.h"

/* Takes "ids", or "all" and "since_ms". Replies with "unsuccessful", a list of the first few that
 * did not succeed as {"id", "state", "reason"}, and with their "count". */
operation_fn op_wait;
