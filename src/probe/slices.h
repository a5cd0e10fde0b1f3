/* slices.h - the MIG slices of a card. */
#pragma once
#include "probe/card.h"

/* Adds the card's slices to `gpu`, whose memory has been read. With `with_processes` it also adds
 * each slice's processes, which ordinary users can list where they cannot list the card's. */
void slices_read(struct card *card, const struct library *library, bool with_processes,
                 struct gpu *gpu);
