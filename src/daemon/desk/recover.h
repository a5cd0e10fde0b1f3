/* recover.h - taking up where the last daemon stopped, however it stopped. */
#pragma once
#include "daemon/desk/jobs.h"

/* Loads the jobs that have not ended. Those that had grants hold them again until their records
 * have been read, which the first step does. */
MUST_USE int recover(struct daemon *d, struct error *err);

/* Two of its steps, for a job that is stored elsewhere. */
struct submission *submission_recover(struct daemon *d, struct job_id id,
                                      const struct submission_row *row, const json_t *terms,
                                      struct error *err);
MUST_USE int run_recover(struct daemon *d, struct job *job, const struct progress_row *progress,
                         struct error *err);
