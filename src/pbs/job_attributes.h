/* job_attributes.h - the daemon's report of a job, as PBS's attributes. */
#pragma once
#include "pbs/client.h"

struct pbs_job_format {
    const struct pbs_client *client;
    bool expand_arrays; /* one record for each job of an array, not one for all */
    bool pro;           /* with PBS Pro's F and Exit_status */
};

/* Adds attributes to `records`, by PBS id, for `jobs`: reports in detail, in order of id. */
void pbs_job_attributes_add(const struct pbs_job_format *format, const json_t *jobs,
                            json_t *records);

/* The reports of jobs that have not ended, or ended recently, in order of id. */
json_t *pbs_jobs_fetch(struct pbs_client *client, struct error *err);
