/* offer.h - what a host tells the head of itself.
 *
 *   node     as node_to_offer has it, with each card in the mode that it has when no job changes it
 *   marks    a list of {"uuid", "outside_mib", "blocker", "withheld", "mode_lock"}, as in pool.h
 *   drain    why the node is drained; `problem`, why else it starts no job
 *   logs     the folder of its logs
 *   version  of its gpulotd */
#pragma once
#include "daemon/server.h"

/* NULL if it is as it was last time, or lately so but for trifles. There must have been a reading.
 */
json_t *offer_if_new(struct daemon *d);

/* Posts it if it is new. */
void offer_again(struct daemon *d);

/* One entry of the reply to `nodes`. `silence` is why the host cannot be heard, or NULL. */
json_t *offer_summary(const json_t *offer, const char *silence, const struct queue *queue,
                      const struct node *node);

/* How many of the node's cards the queue's running jobs have any of. Sets *jobs to their number. */
int64_t cards_held(const struct queue *queue, const struct node *node, int64_t *jobs);

/* `nodes`, on a host that is in no cluster. */
operation_fn op_own_node;
