#include "manager/begin_time.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "manager/reservations.h"

static int64_t reservation_begin_ms(const struct job *job)
{
    const struct booking *booking =
        booking_find(job->submission->manager, job->description->reservation);
    return booking ? booking->reservation.span.from_ms : 0;
}

int64_t begin_time_ms(const struct job *job)
{
    int64_t own_ms = MAX(job->description->not_before_ms, job_progress_of(job)->not_before_ms);
    return MAX(own_ms, reservation_begin_ms(job));
}

void begin_time_check(struct job *job)
{
    struct submission *submission = job->submission;
    struct manager *m = submission->manager;
    int64_t time_ms = begin_time_ms(job);
    job->deferred = time_ms && job_is_waiting(job) && time_ms > m->clock.wall_ms();
    if (!job->deferred)
        return;
    if (!submission->wake_ms)
        *ARRAY_PUSH(m->deferred, m->deferred_count) = submission->number;
    submission->wake_ms = submission->wake_ms ? MIN(submission->wake_ms, time_ms) : time_ms;
}

static void wake(struct submission *submission)
{
    submission->wake_ms = 0;
    AUTO_FREE struct job **deferred = NULL;
    size_t count = 0;
    for (size_t i = 0; i < submission->count; i++) {
        if (submission->jobs[i].deferred)
            *ARRAY_PUSH(deferred, count) = &submission->jobs[i];
    }
    jobs_update_eligibility(deferred, count);
}

void begin_time_tick(struct manager *m)
{
    int64_t now_ms = m->clock.wall_ms();
    for (size_t i = m->deferred_count; i-- > 0;) {
        struct submission *submission = submission_find(m, m->deferred[i]);
        if (submission && submission->wake_ms > now_ms)
            continue;
        m->deferred[i] = m->deferred[--m->deferred_count];
        if (submission)
            wake(submission);
    }
}

void begin_time_explain(const struct job *job, struct text *reason)
{
    const struct job_progress *progress = job_progress_of(job);
    int64_t left_s = (begin_time_ms(job) - job->submission->manager->clock.wall_ms()) / 1000;
    if (begin_time_ms(job) == progress->not_before_ms)
        text_addf(reason, "attempt %d ended soon after it began, so retry %d of %d waits another ",
                  progress->attempts, progress->retries, job->description->retry.retries);
    else if (begin_time_ms(job) == reservation_begin_ms(job))
        text_addf(reason, "its reservation %" PRId64 " begins in ", job->description->reservation);
    else
        text_add(reason, "it may not start for another ");
    text_add(reason, age_label(MAX(left_s, 1)).text);
}
