/* vendors.h - one node from each vendor's reading, and back. */
#pragma once
#include "inventory/node.h"

/* NVIDIA's cards keep their indexes, and AMD's follow. The driver's state is that of whichever is
 * in trouble; one that is absent where it has no cards to serve is not. A processor's integrated
 * graphics is left out unless it is all that the host has, lest jobs be packed onto it. */
struct node *vendors_join(const struct node *nvidia, const struct node *amd, bool nvidia_on_bus);

/* Only that vendor's cards, with indexes from 0. */
struct node *vendors_select(const struct node *node, enum vendor vendor);
