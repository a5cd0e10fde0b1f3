/* selection.h - chooses the jobs that squeue, sacct, scancel and scontrol are about. */
#pragma once
#include "slurm/job_row.h"
#include "slurm/notation.h"

/* Zero is every job that has not ended. A list that is empty lets any job through. */
struct slurm_selection {
    struct slurm_ids ids;
    struct strings users, states, partitions, names, accounts, qos, nodes, reservations;
    bool with_ended;
    int64_t ended_since_ms; /* with that, and no ids */
    bool each_member;       /* those of an array that have not started get a row each */
    size_t unknown_ids;     /* a result */
};

void slurm_selection_clear(struct slurm_selection *selection);
#define AUTO_SLURM_SELECTION AUTO(slurm_selection_clear)

/* Adds a list that is split by commas. `letter` is squeue's for it: j, u, t, p, n, A, q, w or R. */
MUST_USE int slurm_selection_add(struct slurm_selection *selection, int letter, const char *list,
                                 struct error *err);

/* The row and the jobs are borrowed. */
typedef void slurm_row_visitor(json_t *row, const struct slurm_jobs *jobs, void *context);

MUST_USE int slurm_selection_visit(struct slurm_selection *selection, struct batch_client *client,
                                   slurm_row_visitor *visit, void *context, struct error *err);
