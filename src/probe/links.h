/* links.h - how cards are joined: NVLink, NVSwitch, PCIe and a fabric between hosts. */
#pragma once
#include "inventory/node.h"
#include "probe/card.h"

/* Notes in `card` where each of its live NVLink lanes leads. */
void links_read_lanes(struct card *card, const struct library *library);

/* Notes the card's clique, and clears `joining_fabric` unless it is worth asking again. */
void links_read_fabric(struct card *card, const struct library *library);

/* Between two cards whose lanes have been read. */
struct link links_read_pair(const struct card *a, const struct card *b,
                            const struct library *library);
