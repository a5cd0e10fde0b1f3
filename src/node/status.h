/* status.h - the requests that describe this host. docs/json.md lists the keys. */
#pragma once
#include "node/local_node.h"

int handle_gpus(struct local_node *n, struct rpc *rpc, struct error *err);
int handle_labels(struct local_node *n, struct rpc *rpc, struct error *err);

/* Adds to the reply all of `status` but its jobs: the cards, and who holds each. */
void status_describe_host(struct local_node *n, struct rpc *rpc);

/* For `watch`. Whether there is a recent sample; if not, return RPC_AGAIN. */
bool status_has_sample(struct local_node *n, struct rpc *rpc);

/* For `watch`, after status_describe_host. Adds each card's "load_percent", "temperature_c" and
 * "power_w", and each process's "job". */
void status_add_meters(const struct local_node *n, struct rpc *rpc);
