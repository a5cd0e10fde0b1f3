/* journal.h - the plugin's lines in the agent's log. Nomad takes each one's level from its prefix.
 */
#pragma once
#include "nomad/offer.h"

/* `level` is INFO, WARN or ERROR. */
void journal_write(const char *level, const char *format, ...) PRINTF(2, 3);

/* Describes the offer, but writes only the lines that are not in `said`, and leaves the whole
 * description there. So a card is logged when its health changes, and not at every reading. */
void journal_offer(struct strings *said, const struct offer *offer, const struct options *options,
                   const struct node *node);
