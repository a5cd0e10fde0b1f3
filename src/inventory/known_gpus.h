/* known_gpus.h - the lasting facts of a host's cards, stored so that they are still known after a
 * restart in which the driver, or a card, does not answer. */
#pragma once
#include "base/json.h"
#include "inventory/node.h"

/* Changes when cards or slices come, go or move. It is cheap enough for every reading. */
uint64_t known_gpus_digest(const struct node *node);

json_t *known_gpus_to_json(const struct node *node);

/* Its cards are healthy and idle. With `listed_only`, lost cards that the driver had stopped
 * counting are left out. NULL if `json` is no known_gpus. */
struct node *known_gpus_from_json(const json_t *json, bool listed_only);
