/* job_row.h - the daemon's report of a job, as a row of all that Slurm's commands say of one. */
#pragma once
#include "batch/client.h"

/* A job, or those members of an array that have not started and are in one state. */
struct slurm_jobs {
    const json_t *report; /* of the first */
    const int *indexes;   /* of such members; otherwise NULL */
    size_t count;
    int64_t running;     /* how many of the array's members were seen to run */
    bool members_differ; /* so what was asked for may not be the whole array */
};

/* A value that does not apply is absent. The caller owns the row. */
json_t *slurm_job_row(const struct batch_client *client, const struct slurm_jobs *jobs);

/* As squeue names a report's state: "PENDING". */
const char *slurm_job_state(const json_t *report);

/* The full name of a state that is given in either form, in any case; or NULL. */
const char *slurm_state_find(const char *name);

/* Adds "cpu=8,mem=4G,node=2,billing=8,gres/gpu=4", or the same in order of name, as sacct has it. A
 * count of 0 is left out. */
struct slurm_tres {
    int64_t cpus, ram_mib, nodes, billing, gpus;
};
void slurm_row_put_tres(json_t *row, const char *key, struct slurm_tres tres, bool by_name);
