/* forward.h - passes a client's request to the controller or to another host, and its reply back.
 *
 * A request is sent again to each new controller, marked "resent", as a client does with a new
 * daemon. */
#pragma once
#include "cluster/agent/agent.h"

/* For a handler to return. It gives RPC_AGAIN until rpc->reply is filled. It fails as ERROR_BUSY
 * when the cluster has been unreachable for a few seconds. */
MUST_USE int forward_to(struct agent *a, struct rpc *rpc, const char *host, struct error *err);

/* Asks the controller, and waits as long as it takes. */
MUST_USE int forward_and_wait(struct agent *a, struct rpc *rpc, struct error *err);

/* For `run`: all that the controller says is pushed to the client, until its job arrives. */
MUST_USE int forward_run(struct agent *a, struct rpc *rpc, struct error *err);

bool rpc_is_forwarded(const struct rpc *rpc);

/* The connection of this waiting `gpulot run`, or NULL. From now on it is known as job `id`. */
struct rpc *forward_find_run(struct agent *a, struct process client, struct job_id id);

/* Forgets the connection's forwarded request, if it has one. */
void forward_finish(struct rpc *rpc);

void forward_take_reply(struct agent *a, const struct cluster_msg *msg);
void forward_all_again(struct agent *a);
void forward_tick(struct agent *a);
