/* health.h - the cards' health as the node keeps it, and what a card's failure means for its jobs.
 */
#pragma once
#include "health/fault_log.h"
#include "inventory/known_gpus.h"
#include "node/node_job.h"
#include "place/pool_state.h"

struct node_health {
    struct fault_log faults;
    uint64_t known_gpus_digest; /* of the list that is stored */
    int64_t scanned_at_ms;      /* by clock_steady_ms */
};

/* Takes up the stored fault log, and tells the probe which cards were last seen. */
MUST_USE int node_health_open(struct local_node *n, struct error *err);
void node_health_close(struct local_node *n);

/* Call whenever the inventory has been replaced. Judges its cards in place, and stops the jobs on
 * those that can no longer compute. */
void node_health_review(struct local_node *n);

/* Stores `faults`, and only then swaps it with the node's own. */
MUST_USE int node_health_adopt(struct local_node *n, struct fault_log *faults, struct error *err);

/* Asks for the scans that are needed to notice a failure. */
void node_health_tick(struct local_node *n);

/* Call before a job is ended. A command that a card's failure kills is gone before the node has
 * heard of the failure. So for a command that failed, this is false until the cards have been
 * scanned again. If one of them is to blame, the job gets STOP_CARD_FAILED. */
bool node_health_has_checked(struct local_node *n, struct node_job *job);

/* Why the node is drained, or NULL. */
const char *node_health_node_drain(const struct local_node *n);

/* A drain, a slow answer or a fabric that is not up makes a job wait, and does not refuse it. Nor
 * does it bind a job inside one that has the card. So the placement engine is shown those cards as
 * healthy, and node_health_mark withholds them. *node is NULL for the node's own inventory, and is
 * replaced by a copy if need be. */
void node_health_presume_recovery(const struct local_node *n, struct node **node);
void node_health_mark(const struct local_node *n, struct pool *pool);
