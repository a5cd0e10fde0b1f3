/* submit.h - the operations that make new jobs. */
#pragma once
#include "daemon/server.h"

operation_fn op_submit;

/* Also how a waiting client takes its place again with a new daemon. */
operation_fn op_run;

operation_fn op_retry;

/* The caller's own job on this host that it runs inside, or NULL. */
struct job *job_around(const struct call *call);
