/* node_json.h - a node as `gpulot gpus --json` shows it. */
#pragma once
#include "base/json.h"
#include "inventory/node.h"

/* {"host", "simulated", "cpus", "ram_mib", "driver": {"state", "problem", "version",
 * "cuda_version"}, "gpus": [...]}. docs/hardware.md lists a card's keys. */
json_t *node_to_json(const struct node *node);

/* The same without what changes from moment to moment, and with "labels" and the little more that
 * placement needs: for a manager on another host. */
json_t *node_to_offer(const struct node *node);

/* NULL unless it has a name and a possible number of cards. Unknown keys are passed over. */
struct node *node_from_offer(const json_t *json);
