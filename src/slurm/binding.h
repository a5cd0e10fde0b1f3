/* binding.h - how a step's tasks are numbered across its nodes, and which cards each sees. Pure. */
#pragma once
#include "base/error.h"
#include "inventory/node.h"

/* Gives how many tasks in a row go to one node before the next gets any, or 0 for all of its own.
 */
MUST_USE int slurm_distribution_parse(const char *text, int64_t *run_length, struct error *err);

/* Zero lets each task see all of the step's cards on its node. */
struct slurm_binding {
    int64_t cards_per_task, tasks_per_card;
    uint64_t
        masks[NODE_MAX_GPUS]; /* for the tasks of a node in turn, by places among those cards */
    size_t mask_count;
};

MUST_USE int slurm_binding_parse(const char *text, struct slurm_binding *binding,
                                 struct error *err);

/* Those of `cards`, a bit for each, that the node's task with this number sees. */
uint64_t slurm_binding_apply(const struct slurm_binding *binding, uint64_t cards, int64_t local_id);
