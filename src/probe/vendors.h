/* vendors.h - joins the vendors' scans into one node, and splits them again. */
#pragma once
#include "inventory/node.h"

/* NVIDIA's cards keep their indexes, and AMD's follow. The driver state is that of whichever driver
 * has a problem; being absent with no cards to serve is no problem. Integrated graphics is left out
 * unless the host has nothing else, so that jobs are not packed onto it. */
struct node *vendors_join(const struct node *nvidia, const struct node *amd, bool nvidia_on_bus);

/* Only that vendor's cards, with indexes from 0. */
struct node *vendors_select(const struct node *node, enum vendor vendor);
