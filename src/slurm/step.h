/* step.h - which of a job's nodes, CPUs and cards a step gets. Pure. */
#pragma once
#include "batch/job.h"

/* Slurm's own default limit. */
#define SLURM_TASKS_PER_NODE_MOST 512

/* A count that was not given is 0. */
struct slurm_step_request {
    int64_t nodes, tasks, tasks_per_node, cpus_per_task;
    int64_t gpus, gpus_per_node, gpus_per_task; /* with none, it takes all on its nodes */
    bool declines_gpus;
    bool exact;       /* it takes only its tasks' CPUs, and not all on its nodes */
    bool overlaps;    /* it neither waits for other steps nor keeps them waiting */
    bool overcommits; /* its tasks may share CPUs */
    struct strings required, excluded;
    uint64_t *unsuited; /* for each node, the cards that it may not have; or NULL */
};

/* What one step has, or all steps have together, of one of the job's nodes. */
struct slurm_use {
    int64_t tasks, cpus;
    uint64_t cards; /* a bit for each, by its place among the job's there */
};

/* Fills `got`, for each of the `count` nodes, from what `used` leaves. False if that is too little.
 */
bool slurm_step_place(const struct slurm_step_request *request, const struct batch_node *nodes,
                      const struct slurm_use *used, size_t count, struct slurm_use *got);

/* Fills `node_of`, which has room for each task, with its node. `run_length` is as in binding.h. */
void slurm_step_number_tasks(const struct slurm_use *got, size_t count, int64_t run_length,
                             size_t *node_of);
