/* masks.h - keeps a request within the cards that its caller may use. */
#pragma once
#include "node/node_job.h"

/* Narrows `request` by three things: the caller's masks, with a notice; the mask under which the
 * caller's own job was submitted; and that of the other manager's job in which this daemon runs.
 * `parent` is the job on whose cards the request draws, or NULL. */
void masks_apply(const struct local_node *n, struct rpc *rpc, const struct node_job *parent,
                 struct request *request);
