#include "manager/refusals.h"

#include "base/alloc.h"
#include "manager/snapshot.h"
#include "manager/transition.h"
#include "place/explain.h"

#define PAUSE_LEAST_MS 2000
#define PAUSE_MOST_MS 60000

static struct request *with_refusal(const struct submission *submission, const char *host,
                                    const struct node_status *status)
{
    struct request *request = request_copy(job_request(submission->jobs));
    strings_addf(&request->refusals, "%s: %s", host,
                 status->outcome.reason ? status->outcome.reason : "");
    return request;
}

static bool has_a_host(struct manager *m, const struct request *request, struct text *reason)
{
    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    snapshot_take(&snapshot, m, NO_JOB, POOL_BARE);
    return place_could_ever(snapshot.pass.pool, request, reason);
}

bool refusal_is_worth_waiting_out(const struct job *job, const char *host,
                                  const struct node_status *status)
{
    const struct attempt *attempt = job->attempt;
    if (!status->obstacle || status->outcome.state != JOB_FAILED || attempt->host_count > 1 ||
        attempt->stop.cause || attempt->no_wait || job_is_foreground(job))
        return false;
    AUTO_REQUEST struct request *request = with_refusal(job->submission, host, status);
    return status->obstacle == OBSTACLE_PASSING || job->submission->refusals.may_pass ||
           has_a_host(job->submission->manager, request, NULL);
}

static void retry_later(struct submission *submission)
{
    struct manager *m = submission->manager;
    struct refusals *refusals = &submission->refusals;
    if (refusals->retry_at_ms)
        return;
    refusals->pause_ms = MIN(MAX(2 * refusals->pause_ms, PAUSE_LEAST_MS), PAUSE_MOST_MS);
    refusals->retry_at_ms = m->clock.steady_ms() + refusals->pause_ms;
    *ARRAY_PUSH(m->refused, m->refused_count) = submission->number;
}

static int store_request(struct submission *submission, const struct request *request,
                         struct error *err)
{
    AUTO_SPEC struct job_spec spec = JOB_SPEC_INIT;
    return submission_load_spec(submission, &spec, err) < 0
               ? -1
               : submission_amend(submission, &spec, request, err);
}

int refusal_add(struct submission *submission, const char *host, const struct node_status *status,
                struct error *err)
{
    submission->refusals.may_pass |= status->obstacle == OBSTACLE_PASSING;
    retry_later(submission);
    if (request_refusal(job_request(submission->jobs), host))
        return 0;
    AUTO_REQUEST struct request *request = with_refusal(submission, host, status);
    return store_request(submission, request, err);
}

void refusals_recover(struct submission *submission)
{
    submission->refusals.may_pass = job_request(submission->jobs)->refusals.count > 0;
    if (submission->refusals.may_pass)
        retry_later(submission);
}

int refusals_fail_if_hopeless(const struct submission *submission, struct error *err)
{
    struct manager *m = submission->manager;
    const struct request *request = job_request(submission->jobs);
    AUTO_TEXT struct text reason = {0};
    if (!request->refusals.count || submission->refusals.may_pass ||
        has_a_host(m, request, &reason))
        return 0;
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, text_get(&reason), '\n');
    AUTO_FREE char *line = strings_join(&lines, "; ");
    size_t count = 0, waiting = 0;
    AUTO_FREE struct job **jobs = jobs_find(m, job_id_whole(submission->number), &count);
    for (size_t i = 0; i < count; i++) {
        if (job_is_waiting(jobs[i]))
            jobs[waiting++] = jobs[i];
    }
    return job_transition(m, jobs, waiting, (struct transition){JOB_FAILED, .reason = line}, err);
}

/* A member that has been running for a while shows that the job itself is sound. */
static bool runs_elsewhere(const struct submission *submission)
{
    int64_t before_ms = submission->manager->clock.wall_ms() - PAUSE_LEAST_MS;
    for (const struct job *job = submission->jobs; job < submission->jobs + submission->count;
         job++) {
        if (job->attempt && job->attempt->started_ms <= before_ms)
            return true;
    }
    return false;
}

/* Returns whether the refusals are gone. */
static bool lift(struct submission *submission)
{
    if (!submission->refusals.may_pass && !runs_elsewhere(submission))
        return false;
    AUTO_REQUEST struct request *request = request_copy(job_request(submission->jobs));
    strings_clear(&request->refusals);
    return store_request(submission, request, NULL) == 0;
}

void refusals_tick(struct manager *m)
{
    for (size_t i = m->refused_count; i-- > 0;) {
        struct submission *submission = submission_find(m, m->refused[i]);
        if (submission && submission->refusals.retry_at_ms > m->clock.steady_ms())
            continue;
        m->refused[i] = m->refused[--m->refused_count];
        if (!submission)
            continue;
        submission->refusals.retry_at_ms = 0;
        if (lift(submission))
            submission->refusals.may_pass = false;
        else
            retry_later(submission);
    }
}

bool refusals_explain(const struct submission *submission, const struct pool *pool,
                      struct text *reason)
{
    const struct request *request = job_request(submission->jobs);
    if (!submission->refusals.may_pass || !request->refusals.count ||
        place_could_ever(pool, request, NULL))
        return false;
    text_addf(reason, "it could not begin on %s; it will be tried again",
              request->refusals.items[request->refusals.count - 1]);
    return true;
}
