/* care.h - the cards' health as the daemon keeps it, and what a card's failure means for its jobs.
 */
#pragma once
#include "daemon/host/run.h"
#include "health/fault_log.h"

struct care {
    struct fault_log ledger;
    uint64_t roster_digest; /* of the roster that is stored */
    int64_t read_at_ms;     /* by clock_steady_ms */
};

/* Takes up the stored ledger, and tells the probe which cards were last seen. */
MUST_USE int care_open(struct daemon *d, struct error *err);
void care_close(struct daemon *d);

/* Call whenever d->node has been replaced. Judges its cards in place, and ends the jobs on those
 * that can no longer compute. */
void care_review(struct daemon *d);

/* Stores `ledger`, and only then makes it the daemon's and leaves the old one in its place. */
MUST_USE int care_adopt(struct daemon *d, struct fault_log *ledger, struct error *err);

/* Asks for the readings that watching the cards takes. */
void care_tick(struct daemon *d);

/* Call before a run is ended. A command that a card's failure kills is gone before the daemon has
 * heard of the failure, so this is false for one that failed until the cards have been read again.
 * Then it sets `hardware_failure` if one of them is to blame. */
bool care_has_examined(struct daemon *d, struct run *run);

/* Why the node starts no job, or NULL. */
const char *care_node_drain(const struct daemon *d);

/* A drain is a wait and not a refusal, and does not bind a job inside one that has the card. So the
 * placement engine is shown drained cards as healthy, and care_mark withholds them. *node is NULL
 * for the daemon's own, and is replaced by a copy if need be. */
void care_hide_drains(const struct daemon *d, struct node **node);
void care_mark(const struct daemon *d, struct pool *pool);
