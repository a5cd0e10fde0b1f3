/* stock.h - the cards that are this plugin's to offer: their stored layout, and its claims on them.
 *
 * A device is healthy only once its place is on the disk and its card is claimed, in that order. */
#pragma once
#include "nomad/offer.h"

enum stock_mode {
    STOCK_KEEP,  /* stores and claims; only one process at a time may */
    STOCK_LOOK,  /* makes the same offer, and changes nothing */
    STOCK_AFRESH /* as STOCK_LOOK, but as if nothing were stored */
};

struct stock;

/* Fails with ERROR_REFUSED if `options` would regroup what is stored. Borrows `options`. */
struct stock *stock_open(const struct host_identity *host, const struct options *options,
                         enum stock_mode mode, struct error *err);

/* The claims stand. */
void stock_free(struct stock *stock);

/* Takes in a reading, judges its cards in place, and tries again whatever failed before. The offer
 * lasts until the next call. */
const struct offer *stock_update(struct stock *stock, struct node *node);

/* Forgets the layout and ends the claims, adding a sentence about each to `report`. Fails while a
 * plugin keeps this stock. Tasks are beyond our sight: the caller must know that none is left. */
MUST_USE int stock_withdraw(const struct host_identity *host, const struct options *options,
                            struct strings *report, struct error *err);
