/* health_store.h - a plugin's ledger of health, kept in its state folder. The daemon's is in its
 * store.
 *
 * Only the running plugin writes the ledger. `PROGRAM resume UUID` leaves a request beside it,
 * which the plugin takes up at its next reading. */
#pragma once
#include "base/error.h"
#include "inventory/node.h"

struct health_store;

/* `program` is named in reasons, and is borrowed. Unless `writable`, nothing on the disk changes;
 * with it the caller must have `folder` to itself. The rules come from gpulot.yaml. */
struct health_store *health_store_open(const char *folder, const char *program, bool writable,
                                       struct error *err);
void health_store_free(struct health_store *store);

/* Call with the latest node after every reading, whether or not it is new. Takes cards out of
 * service and puts them back in `node` itself, where health_judge finds it. What cannot be stored
 * holds all the same, and is tried again next time. */
void health_store_review(struct health_store *store, struct node *node);

/* Asks that a card which a fault keeps out of service be put back. Fails if there is none such. */
MUST_USE int health_store_resume(const char *folder, const char *uuid, struct error *err);
