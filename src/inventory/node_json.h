/* node_json.h - a node as `gpulot gpus --json` shows it. */
#pragma once
#include "base/json.h"
#include "inventory/node.h"

/* {"host", "simulated", "cpus", "ram_mib", "driver": {"state", "problem", "version",
 * "cuda_version"}, "gpus": [...]}. docs/hardware.md lists a card's keys. */
json_t *node_to_json(const struct node *node);
