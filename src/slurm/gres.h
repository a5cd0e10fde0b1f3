/* gres.h - the options that ask for cards, for a job or for a step. */
#pragma once
#include "base/units.h"
#include "batch/options.h"

/* Zero is that of no options. A count that was not given is 0. */
struct slurm_cards {
    int64_t total, per_node, per_task, tasks_per_gpu;
    bool declined; /* they say that no card is wanted */
    struct strings types;
    struct size vram;
    int line; /* of the first of them */
};

MUST_USE int slurm_cards_read(struct slurm_cards *cards, const struct batch_options *options,
                              struct batch_diagnostics *diags);

/* Works out the numbers of tasks from those of the cards, or the other way, where Slurm does. */
MUST_USE int slurm_cards_settle(struct slurm_cards *cards, int64_t *tasks, int64_t *tasks_per_node,
                                struct batch_diagnostics *diags);

/* Refuses counts that contradict each other. Returns -1. */
int slurm_cards_refuse(const struct slurm_cards *cards, struct batch_diagnostics *diags,
                       const char *problem);

void slurm_cards_clear(struct slurm_cards *cards);
