/* topology.h - how a node's cards are linked, as an annotation of its Node. Pure.
 *
 *     {"version": 1, "uuids": [...], "numa": [...], "nvlinks": [[...], ...], "pcie": [[...], ...]}
 *
 * Row N of each table has the links from card N to the cards before it. */
#pragma once
#include "base/json.h"
#include "inventory/node.h"

#define KUBE_TOPOLOGY_KEY "gpulot/topology"

/* NULL if there is no choice of cards that it could improve. The caller frees it. */
char *kube_topology_text(const struct node *node);

/* Sets the links and NUMA nodes of the cards of `node` that the text names. Links are only a
 * preference, so a text that cannot be read changes nothing. */
void kube_topology_apply(struct node *node, const char *text);
