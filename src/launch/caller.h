/* caller.h - what a client records of its own process, and giving that to a job. */
#pragma once
#include "job/process_attrs.h"
#include "job/status.h"

/* Fails if the current directory has been removed. */
MUST_USE int caller_capture(struct process_attrs *attrs, struct error *err);

/* Gives this process those attributes but the directory, as far as its own hard limits allow. */
void caller_restore(const struct process_attrs *attrs);

/* Fills *err unless the result is OBSTACLE_NONE. */
enum start_obstacle caller_enter_directory(const struct process_attrs *attrs, struct error *err);

/* Call with errno and *err as a failure to use `path` has left them. It may add to *err. */
enum start_obstacle caller_judge_failure(const char *path, struct error *err);

/* The name of an attribute that a child of this process could not be given, or NULL. */
const char *caller_out_of_reach(const struct process_attrs *attrs);

/* The start of a request `op` for a new job: the caller's masks, the jobs that it runs inside, and
 * a nonce by which a daemon recognises a request that is sent twice. */
json_t *caller_request(const char *op);
/* The same for a request that changes a job, of which the caller's masks say nothing. */
json_t *caller_steering_request(const char *op);
