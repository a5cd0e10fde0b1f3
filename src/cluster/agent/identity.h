/* identity.h - keeps a copy of this host, as from a disk image, from taking its place in the
 * cluster.
 *
 * A copy has the host's name and store. Two things tell it apart. Its cards are others than the
 * store remembers. And its instance id is another: the database has the id of the instance that
 * last connected, and takes a new one only from a store that knows the old, while the old is not
 * running. */
#pragma once
#include "cluster/agent/agent.h"

/* Adds the operands by which the database proxy claims the host's name. Returns 1 when it has, 0
 * until the cards have been scanned, and fails if they show that this is a copy. */
MUST_USE int identity_present(struct agent *a, struct strings *operands, struct error *err);

/* The database has taken the claim. */
void identity_confirm(struct agent *a);

/* The host of this name is running elsewhere, so this store no longer speaks for it. */
void identity_renounce(struct agent *a);

/* The host is leaving its cluster. */
MUST_USE int identity_forget_cards(struct agent *a, struct error *err);

/* Call when there is no membership file. Says so if the store remembers a cluster. */
MUST_USE int identity_note_lost_membership(struct agent *a, struct error *err);
