/* order.h - what the daemon tells a supervisor to run.
 *
 * An order is a message. Its descriptors are the job's record and then its claims; its attachment
 * is the job's environment. Its body has:
 *
 *   id, token, variables, time_limit_s, grace_s
 *   report_always   the daemon must hear of the end even if it has to be started for that
 *   join            (foreground) the command must ask the daemon to put it in the job's cgroup
 *   manifest        of a job with tags; a background command reads it, as JSON, on standard input
 */
#pragma once
#include "api/message.h"

static inline int order_record_fd(const struct message *order)
{
    return order->fds[0];
}

/* The caller's directory, umask, resource limits, nice value and CPU affinity. NULL if the
 * directory has been removed. */
json_t *caller_capture(struct error *err);

/* Gives this process what caller_capture recorded, as far as its own hard limits allow. */
MUST_USE int caller_restore(const json_t *caller, struct error *err);

/* The start of a request `op` for a new job: the caller's masks, the jobs that it runs inside, and
 * a nonce by which a daemon knows a request that is sent twice. */
json_t *caller_request(const char *op);

/* The name of something in `caller` that a child of this process could not be given, or NULL. */
const char *caller_out_of_reach(const json_t *caller);
