#include "manager/begin_time.h"

#include "base/alloc.h"

void begin_time_set(struct submission *submission, int64_t time_ms)
{
    struct manager *m = submission->manager;
    bool listed = submission->not_before_ms != 0;
    submission->not_before_ms = time_ms > m->clock.wall_ms() ? time_ms : 0;
    if (submission->not_before_ms && !listed)
        *ARRAY_PUSH(m->deferred, m->deferred_count) = submission->number;
}

void begin_time_tick(struct manager *m)
{
    int64_t now_ms = m->clock.wall_ms();
    for (size_t i = m->deferred_count; i-- > 0;) {
        struct submission *submission = submission_find(m, m->deferred[i]);
        if (submission && submission->not_before_ms > now_ms)
            continue;
        m->deferred[i] = m->deferred[--m->deferred_count];
        if (submission) {
            submission->not_before_ms = 0;
            submission_update_eligibility(submission);
        }
    }
}

void begin_time_explain(const struct submission *submission, struct text *reason)
{
    int64_t left_s = (submission->not_before_ms - submission->manager->clock.wall_ms()) / 1000;
    text_addf(reason, "it may not start for another %s", age_label(MAX(left_s, 1)).text);
}
