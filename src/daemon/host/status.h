/* status.h - the operations that describe the host. docs/json.md lists the keys. */
#pragma once
#include "daemon/server.h"

operation_fn op_gpus;
operation_fn op_labels;

/* As `gpus`, with who holds each card, and the first of the jobs that have not ended. */
operation_fn op_status;

/* Adds to the reply all of `status` but its jobs. */
void status_describe_host(struct call *call);

/* The queue's jobs on one card: a list of {"id", "user", "uuid", "share_mib"}. */
json_t *status_holders(const struct queue *queue, const char *host, const struct gpu *gpu);
