/* turns.h - daemons on one host take turns for its cards.
 *
 * Each marks the cards that its next job waits for. A private daemon starts no job on a card that
 * another has awaited for longer. The system's daemon always goes first. */
#pragma once
#include "node/local_node.h"

struct turns *turns_new(void);
void turns_free(struct turns *turns);

/* Renews the marks. */
void turns_tick(struct local_node *n);

/* Fails with ERROR_BUSY if it is another daemon's turn for the card. */
MUST_USE int turns_check(const struct local_node *n, const char *card_uuid, struct error *err);
