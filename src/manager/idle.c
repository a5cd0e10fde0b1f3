#include "manager/idle.h"

#include "base/alloc.h"
#include "manager/attempts.h"
#include "manager/limits.h"

/* A node reports twice a minute. One that has not is no evidence of idleness. */
#define REPORT_LASTS_MS 60000
#define TOLD_MOST 3

/* 0 if there is none. Cards that are booked would be no use to others. */
static int64_t limit_ms_of(const struct job *job)
{
    const struct submission *submission = job->submission;
    if (submission->parent.number || job->entry.reservation)
        return 0;
    struct job_limits limits =
        limits_of_job(submission->manager, submission->owner, job->description->project);
    return MAX(limits.most.idle_s, 0) * 1000;
}

/* For how long all its cards have been idle. */
static int64_t idle_ms_of(const struct attempt *attempt)
{
    const struct attempt_record *record = &attempt->record;
    int64_t idle_ms = record->grant.gpu_count ? INT64_MAX : 0;
    for (size_t i = 0; i < record->grant.gpu_count; i++)
        idle_ms = MIN(idle_ms, job_usage_card(&record->usage, i).unloaded_ms);
    return idle_ms;
}

static bool is_heard_everywhere(const struct manager *m, const struct attempt *attempt)
{
    for (size_t i = 0; i < attempt->host_count; i++) {
        const struct attempt_host *host = &attempt->hosts[i];
        bool has_cards = false;
        for (size_t j = 0; j < attempt->record.grant.gpu_count; j++) {
            const struct grant *grant = &attempt->record.grant;
            has_cards =
                has_cards || string_equal(grant->tasks[grant->gpus[j].task].host, host->name);
        }
        if (has_cards && !host->ended &&
            (!host->heard_ms || m->clock.steady_ms() - host->heard_ms > REPORT_LASTS_MS))
            return false;
    }
    return true;
}

static int64_t left_s_of(const struct job *job)
{
    int64_t since_ms = job->submission->manager->clock.wall_ms() - job->attempt->idle_warned_ms;
    return MAX(limit_ms_of(job) / 2 - since_ms + 999, 0) / 1000;
}

void idle_review(struct manager *m, struct job *job)
{
    struct attempt *attempt = job->attempt;
    int64_t limit_ms = limit_ms_of(job), idle_ms = idle_ms_of(attempt);
    if (!limit_ms || idle_ms < limit_ms / 2) {
        attempt->idle_warned_ms = 0;
    } else if (attempt->stop.cause || !is_heard_everywhere(m, attempt)) {
        return;
    } else if (!attempt->idle_warned_ms) {
        attempt->idle_warned_ms = m->clock.wall_ms();
        m->executor->ops->warn_of_idleness(m->executor, job, left_s_of(job));
    } else if (idle_ms >= limit_ms && !left_s_of(job)) {
        AUTO_FREE char *reason =
            xasprintf("its cards were idle for %s, and limits.idle is %s",
                      age_label(idle_ms / 1000).text, duration_label(limit_ms / 1000).text);
        attempt_stop(m, job, STOP_CANCELLED, reason);
    }
}

bool idle_explain(const struct job *job, struct text *words)
{
    if (job->state != JOB_RUNNING || !job->attempt->idle_warned_ms)
        return false;
    text_addf(words, "idle for %s, and will be ended in %s unless it uses a card",
              age_label(idle_ms_of(job->attempt) / 1000).text,
              age_label(MAX(left_s_of(job), 1)).text);
    return true;
}

void idle_tell(const struct manager *m, struct rpc *rpc)
{
    size_t told = 0;
    const struct job *job;
    TAILQ_FOREACH (job, &m->active, link) {
        AUTO_TEXT struct text words = {0};
        bool is_theirs = rpc->caller.is_admin || rpc->caller.uid == job->submission->owner->uid;
        if (is_theirs && idle_explain(job, &words) && told++ < TOLD_MOST)
            rpc_notice(rpc, "warning: %s has been %s", job->entry.name, words.data);
    }
    if (told > TOLD_MOST)
        rpc_notice(rpc, "and %zu more; 'gpulot jobs' lists them", told - TOLD_MOST);
}
