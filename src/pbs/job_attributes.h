/* job_attributes.h - the daemon's report of a job, as PBS's attributes. */
#pragma once
#include "pbs/client.h"

/* The attributes are those of the client's dialect. */
struct pbs_job_format {
    struct batch_client *client;
    bool whole_arrays, members; /* which records an array has: one for all, one for each, or both */
    bool json;                  /* which has PBS Pro's F and Exit_status in either dialect */
    bool percent;               /* adds percent_done */
    bool estimates;             /* adds estimated.start_time, which PBS Pro's dialect always has */
};

/* Adds attributes to `records`, by PBS id, for `jobs`: reports in detail, in order of id. */
void pbs_job_attributes_add(const struct pbs_job_format *format, const json_t *jobs,
                            json_t *records);

/* An array shows the state of its member for which this is highest. */
int pbs_report_activity(const json_t *report);

/* Reads an attribute that is a time back. UNKNOWN if there is none. */
int64_t pbs_attribute_time_s(const json_t *attributes, const char *key);

/* When a job started, and when one that waits is expected to; or UNKNOWN. */
int64_t pbs_record_start_s(const json_t *job);
int64_t pbs_record_estimate_s(const json_t *job);
