/* ward.h - a plugin's ledger of health, kept in its state folder. The daemon's is in its store.
 *
 * Only the running plugin writes the ledger. `PROGRAM resume UUID` leaves a request beside it,
 * which the plugin takes up at its next reading. */
#pragma once
#include "base/error.h"
#include "inventory/node.h"

struct ward;

/* `program` is named in reasons, and is borrowed. Unless `keeps`, nothing on the disk changes; with
 * it the caller must have `folder` to itself. The rules come from gpulot.yaml. */
struct ward *ward_open(const char *folder, const char *program, bool keeps, struct error *err);
void ward_free(struct ward *ward);

/* Call with the latest node after every reading, whether or not it is new. Takes cards out of
 * service and puts them back in `node` itself, where health_judge finds it. What cannot be stored
 * holds all the same, and is tried again next time. */
void ward_review(struct ward *ward, struct node *node);

/* Asks that a card which a fault keeps out of service be put back. Fails if there is none such. */
MUST_USE int ward_resume(const char *folder, const char *uuid, struct error *err);
