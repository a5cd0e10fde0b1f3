/* node_attributes.h - a host and its cards, as PBS's attributes. `jobs` are the reports of those
 * that have been placed. The caller owns each result. */
#pragma once
#include "pbs/client.h"

json_t *pbs_node_attributes_torque(const struct batch_client *client, const struct batch_host *host,
                                   const json_t *jobs);

/* With "jobs" as an array of ids. */
json_t *pbs_node_attributes_pro(const struct batch_client *client, const struct batch_host *host,
                                const json_t *jobs);
