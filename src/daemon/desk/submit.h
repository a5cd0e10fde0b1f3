/* submit.h - the operations that make new jobs. */
#pragma once
#include "daemon/server.h"

operation_fn op_submit;

/* Also how a waiting client takes its place again with a new daemon. */
operation_fn op_run;

operation_fn op_retry;
