/* control.h - the operations that change a job which has not ended. Each takes one "id". */
#pragma once
#include "daemon/desk/jobs.h"
#include "daemon/server.h"

/* With "all" in place of an id, every job of the caller's. */
operation_fn op_cancel;
operation_fn op_hold;
operation_fn op_release;

/* Sends "signal" to every process of a job, or of an array's running members. */
operation_fn op_signal;

/* A `gpulot run` has hung up or died. This may free the submission. */
void control_client_gone(struct daemon *d, struct submission *submission);
