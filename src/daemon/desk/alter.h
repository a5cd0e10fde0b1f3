/* alter.h - changing a submission while all of it waits. */
#pragma once
#include "daemon/server.h"

/* Takes "id", a whole new "request", and any of submit's "name", "priority", "after", "requeue",
 * "not_before_ms", "grace_s", "tags" and "notes". The job keeps its id, and so its age. */
operation_fn op_alter;
