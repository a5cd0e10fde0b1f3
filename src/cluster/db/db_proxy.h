/* db_proxy.h - carries an agent's messages to and from the database, and starts a controller when
 * the cluster has none.
 *
 * The agent is on standard input (cluster/agent/proxy_client.h). At any failure the proxy says why
 * and exits, and the agent starts another. */
#pragma once
#include "api/instance.h"

/* `identity` is that of the daemon's store, and `instance_ids` is as for presence_claim. Returns
 * the exit status. */
int db_proxy_run(const struct instance *instance, const char *identity, const char *instance_ids);
