/* node_rows.h - the hosts and the queues, as rows of all that sinfo and scontrol say of them. */
#pragma once
#include "batch/client.h"

/* An array in order of name, or NULL. The caller owns it. A row's numbers "cpus#" and "cpus_taken#"
 * are for adding up. */
json_t *slurm_node_rows(struct batch_client *client, struct error *err);

/* Every node is in every partition. */
json_t *slurm_partition_rows(const struct batch_client *client);
