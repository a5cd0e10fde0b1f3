/* node_json.h - a node as `gpulot gpus --json` shows it. */
#pragma once
#include "base/json.h"
#include "inventory/node.h"

/* {"host", "simulated", "cpus", "ram_mib", "driver": {"state", "problem", "version",
 * "cuda_version"}, "gpus": [...]}. docs/hardware.md lists a card's keys. */
json_t *node_to_json(const struct node *node);

/* What an agent sends the controller: node_to_json without the fast-changing values, plus "labels"
 * and the other facts that placement needs. */
json_t *node_to_offer(const struct node *node);

/* NULL unless `json` has a name and a valid number of cards. Unknown keys are ignored. */
struct node *node_from_offer(const json_t *json);
