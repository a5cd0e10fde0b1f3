/* caller.h - what a client records of its own process, and giving that to a job. */
#pragma once
#include "job/process_attrs.h"

/* Fails if the current directory has been removed. */
MUST_USE int caller_capture(struct process_attrs *attrs, struct error *err);

/* Gives this process those attributes, as far as its own hard limits allow. */
MUST_USE int caller_restore(const struct process_attrs *attrs, struct error *err);

/* The name of an attribute that a child of this process could not be given, or NULL. */
const char *caller_out_of_reach(const struct process_attrs *attrs);

/* The start of a request `op` for a new job: the caller's masks, the jobs that it runs inside, and
 * a nonce by which a daemon recognises a request that is sent twice. */
json_t *caller_request(const char *op);
