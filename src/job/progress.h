/* progress.h - what one job carries from each attempt to the next. */
#pragma once

#include "job/id.h"

#define PREEMPTED_KEPT_MOST 100

/* Zero is that of a job which has only been submitted. */
struct job_progress {
    int attempts;               /* before the present one, or before the next if it waits */
    int retries;                /* of those that --retries allows */
    int64_t not_before_ms;      /* the end of its pause before a retry, or 0 */
    struct job_id preempted_by; /* number 0 unless that ended its last attempt, and it waits */
    struct job_id *preempted;   /* the first jobs that were stopped to make room for it */
    size_t preempted_count;
    int64_t requeued_ms; /* when it was last queued again, other than by a preemption; or 0 */
    int64_t nonce;       /* of the last request that changed it and must not do so twice; or 0 */
};

void job_progress_clear(struct job_progress *progress);
#define AUTO_PROGRESS AUTO(job_progress_clear)
/* Fills the empty `copy`. */
void job_progress_copy(struct job_progress *copy, const struct job_progress *progress);
void job_progress_add_preempted(struct job_progress *progress, struct job_id id);

/* The stored form, which is NULL for zero. The caller frees it. */
char *job_progress_encode(const struct job_progress *progress);
/* Fills the empty `progress`. `text` may be NULL. */
void job_progress_decode(struct job_progress *progress, const char *text);
/* Its `preempted`, as a list of ids. */
json_t *job_progress_preempted_to_json(const struct job_progress *progress);
