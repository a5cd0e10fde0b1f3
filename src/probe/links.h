/* links.h - how cards are joined: NVLink, NVSwitch, PCIe and a fabric between hosts. */
#pragma once
#include "inventory/node.h"
#include "probe/card.h"

/* Notes in `card` where each of its live NVLink lanes leads. */
void links_read_lanes(struct card *card, const struct library *library);

/* Notes the state of the card's fabric, and its clique. */
void links_read_fabric(struct card *card, const struct library *library, bool has_nvswitch);

/* Between two cards whose lanes have been read. */
struct link links_read_pair(const struct card *a, const struct card *b,
                            const struct library *library);
