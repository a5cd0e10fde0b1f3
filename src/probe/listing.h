/* listing.h - when a card's processes are worth listing again. See needs.h. */
#pragma once
#include "probe/card.h"

/* Gives `gpu` its processes, from the driver or from the last list. Its memory and its slices must
 * just have been read. */
void listing_read(struct card *card, const struct library *library, struct card_scan *scan,
                  struct gpu *gpu);
