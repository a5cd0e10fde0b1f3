/* spool.h - a running job's own folder, with its node file, its GPU file and its script. */
#pragma once
#include "pbs/job.h"

#define PBS_NO_SPOOL \
    {                \
        .lock = -1   \
    }

struct pbs_spool {
    char *folder, *script;
    int lock; /* held while the folder is in use */
};

/* Writes the files, and puts the job's PBS variables into this process's environment. Also removes
 * the folders left behind by this user's killed jobs. */
MUST_USE int pbs_spool_create(struct pbs_spool *spool, const struct pbs_job *job,
                              const json_t *manifest, struct error *err);

/* Removes the folder. */
void pbs_spool_remove(struct pbs_spool *spool);
#define AUTO_SPOOL AUTO(pbs_spool_remove)
