#include "manager/refusals.h"

#include "base/alloc.h"
#include "manager/snapshot.h"
#include "manager/transition.h"
#include "place/explain.h"

#define PAUSE_LEAST_MS 2000
#define PAUSE_MOST_MS 60000

static struct request *with_refusal(const struct job *job, const char *host,
                                    const struct node_status *status)
{
    struct request *request = request_copy(job_request(job));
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
    AUTO_REQUEST struct request *request = with_refusal(job, host, status);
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

/* Those that have not ended, and have the job's description. The caller frees the list. */
static struct job **find_alike(const struct job *job, size_t *count)
{
    size_t live = 0;
    struct job **jobs =
        jobs_find(job->submission->manager, job_id_whole(job->entry.id.number), &live);
    *count = 0;
    for (size_t i = 0; i < live; i++) {
        if (jobs[i]->description == job->description)
            jobs[(*count)++] = jobs[i];
    }
    return jobs;
}

static int store_request(const struct job *job, const struct request *request, struct error *err)
{
    AUTO_SPEC struct job_spec spec = JOB_SPEC_INIT;
    size_t count = 0;
    AUTO_FREE struct job **jobs = find_alike(job, &count);
    if (job_load_spec(job, &spec, err) < 0)
        return -1;
    return jobs_revise(jobs, count, (struct revision){&spec, .request = request}, err);
}

/* One that has not ended and has refusals, from `from` on; or NULL. */
static const struct job *next_refused(const struct submission *submission, const struct job *from)
{
    for (const struct job *job = from; job < submission->jobs + submission->count; job++) {
        if (!job_state_ended(job->state) && job_request(job)->refusals.count)
            return job;
    }
    return NULL;
}

int refusal_add(const struct job *job, const char *host, const struct node_status *status,
                struct error *err)
{
    job->submission->refusals.may_pass |= status->obstacle == OBSTACLE_PASSING;
    retry_later(job->submission);
    if (request_refusal(job_request(job), host))
        return 0;
    AUTO_REQUEST struct request *request = with_refusal(job, host, status);
    return store_request(job, request, err);
}

void refusals_recover(struct submission *submission)
{
    submission->refusals.may_pass = next_refused(submission, submission->jobs) != NULL;
    if (submission->refusals.may_pass)
        retry_later(submission);
}

int refusals_fail_if_hopeless(const struct job *job, struct error *err)
{
    const struct submission *submission = job->submission;
    struct manager *m = submission->manager;
    const struct request *request = job_request(job);
    AUTO_TEXT struct text reason = {0};
    if (!request->refusals.count || submission->refusals.may_pass ||
        has_a_host(m, request, &reason))
        return 0;
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, text_get(&reason), '\n');
    AUTO_FREE char *line = strings_join(&lines, "; ");
    size_t count = 0, waiting = 0;
    AUTO_FREE struct job **jobs = find_alike(job, &count);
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
    for (const struct job *job = submission->jobs; (job = next_refused(submission, job));) {
        AUTO_REQUEST struct request *request = request_copy(job_request(job));
        strings_clear(&request->refusals);
        if (store_request(job, request, NULL) < 0)
            return false;
    }
    return true;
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

bool refusals_explain(const struct job *job, const struct pool *pool, struct text *reason)
{
    const struct request *request = job_request(job);
    if (!job->submission->refusals.may_pass || !request->refusals.count ||
        place_could_ever(pool, request, NULL))
        return false;
    text_addf(reason, "it could not begin on %s; it will be tried again",
              request->refusals.items[request->refusals.count - 1]);
    return true;
}
