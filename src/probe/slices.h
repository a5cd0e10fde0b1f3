/* slices.h - the MIG slices of a card. */
#pragma once
#include "probe/card.h"

/* Adds the card's slices to `gpu`, whose memory has been read. */
void slices_read(struct card *card, const struct library *library, struct gpu *gpu);
