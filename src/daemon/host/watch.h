/* watch.h - the operation behind `gpulot top`. */
#pragma once
#include "daemon/server.h"

/* As `status`, with more jobs, the running ones first; with each card's "load_percent",
 * "temperature_c" and "power_w", at most a second old; and with each process's "job". */
operation_fn op_watch;

/* The same, with the jobs that `overview` lists. */
MUST_USE int watch_with(struct call *call, operation_fn *overview, struct error *err);
