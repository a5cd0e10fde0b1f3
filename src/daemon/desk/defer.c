#include "daemon/desk/defer.h"

#include "base/alloc.h"
#include "base/clock.h"

void defer_until(struct daemon *d, struct submission *submission, int64_t time_ms)
{
    bool listed = submission->not_before_ms != 0;
    submission->not_before_ms = time_ms && time_ms > clock_wall_ms() ? time_ms : 0;
    if (submission->not_before_ms && !listed)
        *ARRAY_PUSH(d->deferred, d->deferred_count) = submission->number;
}

void defer_tick(struct daemon *d)
{
    int64_t now_ms = clock_wall_ms();
    for (size_t i = d->deferred_count; i-- > 0;) {
        struct submission *submission = submission_find(d, d->deferred[i]);
        if (submission && submission->not_before_ms > now_ms)
            continue;
        d->deferred[i] = d->deferred[--d->deferred_count];
        if (!submission)
            continue;
        submission->not_before_ms = 0;
        for (size_t j = 0; j < submission->count; j++) {
            if (submission->jobs[j].state == JOB_QUEUED)
                job_moved(d, &submission->jobs[j], JOB_QUEUED, NULL);
        }
    }
}

void defer_explain(const struct submission *submission, struct text *reason)
{
    int64_t left_s = (submission->not_before_ms - clock_wall_ms()) / 1000;
    text_addf(reason, "it may not start for another %s", age_label(MAX(left_s, 1)).text);
}
