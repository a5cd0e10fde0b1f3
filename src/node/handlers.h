/* handlers.h - the requests that a host answers by itself. */
#pragma once
#include "node/node_job.h"

/* Answers a request, as rpc/rpc.h has it, or has the host's manager answer it. */
int node_handle(struct local_node *n, struct rpc *rpc, struct error *err);

/* The job inside which the caller runs, if that is the caller's own; or NULL. */
const struct node_job *node_job_of_caller(const struct local_node *n, const struct rpc *rpc);

/* Attaches the log of the request's "id" to the reply, if there is one yet. */
MUST_USE int node_attach_log(const struct local_node *n, struct rpc *rpc, struct error *err);

/* For a submission that has been accepted. */
void node_warn_of_removed_ipc(const struct local_node *n, struct rpc *rpc);
