/* accounting.h - the operation behind `gpulot usage`. */
#pragma once
#include "daemon/server.h"

/* One page of "holdings", one for each card of each job that has held any since "since_ms":
 * {"id", "name", "user", "state", "model", "held_gpu_s", "measured_gpu_s", "busy_gpu_s",
 * "peak_mib", "asked_mib"}. If there are more, "next" is what to send as "from". The client adds
 * them up, so that a long history never holds up the queue. */
operation_fn op_usage;
