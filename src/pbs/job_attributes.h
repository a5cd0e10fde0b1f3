/* job_attributes.h - the daemon's report of a job, as PBS's attributes. */
#pragma once
#include "pbs/client.h"

struct pbs_job_format {
    const struct batch_client *client;
    bool expand_arrays; /* one record for each job of an array, not one for all */
    bool pro;           /* with PBS Pro's F and Exit_status */
};

/* Adds attributes to `records`, by PBS id, for `jobs`: reports in detail, in order of id. */
void pbs_job_attributes_add(const struct pbs_job_format *format, const json_t *jobs,
                            json_t *records);

/* The reports of the jobs under `id`, or if that is NULL of those that have not ended or ended
 * since `since_ms`, in order of id. Unless `expand_arrays` is set, it keeps only the jobs that
 * stand for an array. An id that has no job is ERROR_NOT_FOUND. */
json_t *pbs_jobs_fetch(struct batch_client *client, const struct job_id *id, int64_t since_ms,
                       bool expand_arrays, struct error *err);
