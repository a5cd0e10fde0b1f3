/* paths.h - the patterns of --output, --error and --input. Pure. */
#pragma once
#include "batch/dialect.h"

struct slurm_path_facts {
    const struct batch_job *job;
    const char *directory; /* against which a relative path is resolved */
    const char *user;
    const char *node;      /* NULL leaves %N as it is */
    int64_t step;          /* or SLURM_BATCH_STEP */
    int64_t node_id, task; /* within the step */
};

/* The absolute path. The caller frees it. */
char *slurm_path_of(const struct slurm_path_facts *facts, const char *pattern);

/* Whether the pattern has one of these letters, such as the t of %3t. */
bool slurm_pattern_has(const char *pattern, const char *letters);

/* These are for a job whose options could be read. The caller frees each result. */

/* Where its script starts. */
char *slurm_job_directory(const struct batch_job *job);

/* The pattern of one of its script's streams. */
const char *slurm_job_pattern(const struct batch_job *job, enum batch_stream stream);

/* The path of a pattern of its script's, on `node`. */
char *slurm_job_path(const struct batch_job *job, const char *pattern, const char *user,
                     const char *node);
