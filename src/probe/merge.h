/* merge.h - completes a scan from the previous one, since a failed card may not report its UUID. */
#pragma once
#include "inventory/node.h"

/* `previous` is the last result of this function, or NULL. Afterwards:
 * - with the driver down, the cards are those last seen, with their links, and all unhealthy;
 *   with it released, they are drained;
 * - a failed card has the identity and the slices that were last read at its index;
 * - a lost card that the driver has stopped counting is still listed, with no index;
 * - no two cards or slices have one UUID: the later card is unhealthy and has none. */
void merge_previous_scan(struct node *node, const struct node *previous);
