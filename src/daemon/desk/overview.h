/* overview.h - the queue at a glance. Each puts "jobs", "running" and "waiting" into the reply. */
#pragma once
#include "daemon/server.h"

/* For `status`: the oldest few jobs. */
operation_fn op_overview;

/* For `top`: the running jobs, and then the oldest that wait. */
operation_fn op_long_overview;
