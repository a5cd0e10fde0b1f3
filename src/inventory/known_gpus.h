/* known_gpus.h - the lasting facts of a host's cards, stored so that they are still known after a
 * restart in which the driver, or a card, does not answer. */
#pragma once
#include "base/json.h"
#include "inventory/node.h"

/* Changes when cards or slices come, go or move, and with the driver's version. Cheap enough to
 * compute after every scan. */
uint64_t known_gpus_digest(const struct node *node);

json_t *known_gpus_to_json(const struct node *node);

/* Returns a node whose cards are healthy and idle, or NULL if `json` is malformed. With
 * `listed_only`, leaves out lost cards that the driver no longer listed. */
struct node *known_gpus_from_json(const json_t *json, bool listed_only);
