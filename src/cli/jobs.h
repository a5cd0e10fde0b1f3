/* jobs.h - printing lists of jobs. */
#pragma once

#include "base/json.h"

/* On a terminal it has the columns that suit a person, and a report may be of a whole array. */
void jobs_print(const json_t *jobs, bool with_users);
bool job_is_clusters(const json_t *job);
/* "0,1", or "2 (10240 MiB)"; in a cluster, "a:0,1 b:0". With `in_full`, by UUID as well. The caller
 * frees it. */
char *job_describe_cards(const json_t *job, bool in_full);
