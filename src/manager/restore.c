#include "manager/restore.h"

#include "base/alloc.h"
#include "manager/transition.h"

/* UNKNOWN for a job that nobody has asked to hold. */
static int64_t holder_of(const struct job *job)
{
    return job->state == JOB_HELD && !job->may_have_run ? job_holder(job) : job->held_by;
}

/* A job that was held in the store may have been released since. It keeps its holder. */
static int hold(struct manager *m, struct job **jobs, size_t count, struct error *err)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        struct transition to = {JOB_HELD, .held_by = holder_of(jobs[first]), .may_have_run = true};
        while (end < count && holder_of(jobs[end]) == to.held_by)
            end++;
        if (job_transition(m, jobs + first, end - first, to, err) < 0)
            return -1;
    }
    return 0;
}

int manager_hold_restored(struct manager *m, job_proof *is_proven, void *context, int64_t *held,
                          struct error *err)
{
    AUTO_FREE void **submissions = map_values(&m->submissions);
    AUTO_FREE struct job **waiting = NULL;
    size_t count = 0;
    for (size_t i = 0; i < m->submissions.count; i++) {
        const struct submission *submission = submissions[i];
        for (struct job *job = submission->jobs; job < submission->jobs + submission->count;
             job++) {
            if (job_state_ended(job->state) || (is_proven && is_proven(job, context)))
                continue;
            if (job->attempt) {
                job->attempt->restored = true;
                if (job_save_attempt(m, job, err) < 0)
                    return -1;
            } else if (!job_is_foreground(job)) {
                *ARRAY_PUSH(waiting, count) = job;
            }
        }
    }
    if (hold(m, waiting, count, err) < 0)
        return -1;
    *held += (int64_t)count;
    store_want_sync(m->store);
    return 0;
}

int manager_release_restored(struct manager *m, int64_t after_number, struct error *err)
{
    AUTO_FREE void **submissions = map_values(&m->submissions);
    AUTO_FREE struct job **held = NULL;
    size_t count = 0;
    for (size_t i = 0; i < m->submissions.count; i++) {
        const struct submission *submission = submissions[i];
        for (struct job *job = submission->jobs; job < submission->jobs + submission->count;
             job++) {
            if (job->may_have_run && submission->number > after_number && job->held_by == UNKNOWN)
                *ARRAY_PUSH(held, count) = job;
        }
    }
    return job_transition(m, held, count, (struct transition){.state = JOB_QUEUED}, err);
}

int manager_adopt_attempt(struct manager *m, struct job *job, const struct attempt_record *record,
                          int64_t started_ms, struct error *err)
{
    if (job->state == JOB_HELD &&
        job_transition(m, &job, 1, (struct transition){.state = JOB_QUEUED}, err) < 0)
        return -1;
    job->attempt = attempt_new(record->token, &record->grant, started_ms);
    if (job_transition(m, &job, 1, (struct transition){.state = JOB_RUNNING}, err) < 0) {
        attempt_free(TAKE(job->attempt));
        return -1;
    }
    struct grant grant = {0};
    grant_copy(&grant, &record->grant);
    queue_start(job->submission->queue, &job->entry, &grant, m->clock.wall_ms());
    job->entry.started_ms = started_ms;
    job_emit(m, JOB_LAUNCHED, job);
    return 0;
}

void manager_forfeit_retry(struct job *job)
{
    AUTO_PROGRESS struct job_progress progress = {0};
    job_progress_copy(&progress, job_progress_of(job));
    progress.retries++;
    IGNORE(job_store_progress(job, &progress, NULL));
    job_take_progress(job, &progress);
}
