#include "manager/jobs.h"

#include <stdio.h>

#include "base/alloc.h"
#include "manager/begin_time.h"
#include "manager/manager.h"
#include "request/request_json.h"

/* Equal requests have one address, so that the queue tries their jobs as one class. */
struct shared_request {
    struct request *request;
    char *text;
    size_t references;
};

struct inner_queue {
    struct queue *queue;
    size_t references;
};

static struct shared_request *request_share(struct manager *m, const char *text,
                                            struct request *parsed, struct error *err)
{
    AUTO_REQUEST struct request *request = parsed;
    struct shared_request *shared = map_get(&m->requests, text);
    if (!shared) {
        AUTO_JSON json_t *json = request ? NULL : json_loads(text, 0, NULL);
        if (!request && !(request = request_from_json(json, err)))
            return NULL;
        shared = xcalloc(1, sizeof *shared);
        *shared = (struct shared_request){.request = TAKE(request), .text = xstrdup(text)};
        map_put(&m->requests, text, shared);
    }
    shared->references++;
    return shared;
}

static void request_release(struct manager *m, struct shared_request *shared)
{
    if (--shared->references)
        return;
    map_remove(&m->requests, shared->text);
    request_free(shared->request);
    free(shared->text);
    free(shared);
}

struct queue *queue_of_parent(const struct manager *m, struct job_id parent)
{
    if (!parent.number)
        return m->queue;
    const struct inner_queue *inner = map_get(&m->inner_queues, job_id_label(parent).text);
    return inner ? inner->queue : NULL;
}

static struct queue *queue_share(struct manager *m, struct job_id parent)
{
    if (!parent.number)
        return m->queue;
    struct inner_queue *inner = map_get(&m->inner_queues, job_id_label(parent).text);
    if (!inner) {
        inner = xcalloc(1, sizeof *inner);
        inner->queue = queue_new(1); /* it is one user's, so usage never decides its order */
        map_put(&m->inner_queues, job_id_label(parent).text, inner);
    }
    inner->references++;
    return inner->queue;
}

static void queue_release(struct manager *m, struct job_id parent)
{
    struct inner_queue *inner = map_get(&m->inner_queues, job_id_label(parent).text);
    if (!inner || --inner->references)
        return;
    queue_free(inner->queue);
    free(map_remove(&m->inner_queues, job_id_label(parent).text));
}

static void take_sched(struct submission *submission, const struct job_sched *sched)
{
    submission->priority = sched->priority;
    submission->requeue = sched->requeue;
    submission->ends_with_rank0 = sched->ends_with_rank0;
    begin_time_set(submission, sched->not_before_ms);
}

struct submission *submission_new(struct manager *m, int64_t number, const struct job_spec *spec,
                                  const char *request_text, struct request *request,
                                  struct error *err)
{
    struct shared_request *shared = request_share(m, request_text, request, err);
    if (!shared)
        return NULL;
    struct submission *submission = xcalloc(1, sizeof *submission);
    *submission = (struct submission){
        .manager = m,
        .number = number,
        .owner = user_get(m, spec->owner),
        .request = shared,
        .queue = queue_share(m, spec->client.parent),
        .throttle.limit = spec->sched.max_running,
        .client = spec->client.process,
        .parent = spec->client.parent,
    };
    take_sched(submission, &spec->sched);
    if (submission->client.pid)
        TAILQ_INSERT_TAIL(&m->foreground, submission, link);
    map_put(&m->submissions, job_id_label(job_id_whole(number)).text, submission);
    workload_observe(m->workload, shared->request);
    return submission;
}

struct job *submission_add_job(struct submission *submission, int index, enum job_state state)
{
    struct job *job = ARRAY_PUSH(submission->jobs, submission->count);
    *job = (struct job){
        .entry.id = {submission->number, index},
        .entry.priority = submission->priority,
        .entry.account = queue_account(submission->queue, submission->owner->uid),
        .entry.request = submission->request->request,
        .entry.throttle = submission->throttle.limit ? &submission->throttle : NULL,
        .submission = submission,
        .state = state,
        .held_by = UNKNOWN,
    };
    snprintf(job->entry.name, sizeof job->entry.name, "job %.27s",
             job_id_label(job->entry.id).text);
    submission->live_count++;
    submission->owner->live_jobs++;
    return job;
}

int submission_amend(struct submission *submission, const struct job_spec *spec,
                     const struct request *request, struct error *err)
{
    struct manager *m = submission->manager;
    AUTO_JSON json_t *json = request_to_json(request);
    AUTO_FREE char *request_text = json_compact(json), *spec_text = job_spec_encode(spec);
    if (strlen(spec_text) > JOB_SPEC_MAX_BYTES)
        return error_set(err, ERROR_INVALID, "its description would be longer than %d MiB",
                         JOB_SPEC_MAX_BYTES >> 20);
    struct submission_row row = {.name = spec->name,
                                 .priority = spec->sched.priority,
                                 .request = request_text,
                                 .spec = spec_text};
    if (store_amend(m->store, submission->number, &row, err) < 0)
        return -1;
    store_want_sync(m->store);

    struct shared_request *old = submission->request;
    submission->request = request_share(m, request_text, request_copy(request), NULL);
    take_sched(submission, &spec->sched);
    for (struct job *job = submission->jobs; job < submission->jobs + submission->count; job++) {
        queue_remove(submission->queue, &job->entry);
        job->entry.priority = submission->priority;
        job->entry.request = submission->request->request;
    }
    request_release(m, old);
    submission_update_eligibility(submission);
    return 0;
}

static int copy_spec(const struct job_row *row, void *spec, struct error *err)
{
    return job_row_spec(row, spec, err);
}

int submission_load_spec(const struct submission *submission, struct job_spec *spec,
                         struct error *err)
{
    struct job_filter filter = job_filter_id(job_id_whole(submission->number));
    filter.limit = 1;
    filter.live_only = true;
    if (store_each(submission->manager->store, &filter, copy_spec, spec, err) < 0)
        return -1;
    return spec->name ? 0 : no_such_job(filter.first, err);
}

void submission_retire(struct submission *submission)
{
    struct manager *m = submission->manager;
    rpc_detach(&submission->connection);
    if (submission->client.pid)
        TAILQ_REMOVE(&m->foreground, submission, link);
    request_release(m, submission->request);
    queue_release(m, submission->parent);
    map_remove(&m->submissions, job_id_label(job_id_whole(submission->number)).text);
    free(submission->jobs);
    free(submission->unmet);
    free(submission->last_reason);
    free(submission);
}

void jobs_free(struct manager *m)
{
    struct job *job;
    TAILQ_FOREACH (job, &m->active, link) {
        grant_clear(&job->entry.grant);
        attempt_free(job->attempt);
    }
    AUTO_FREE void **submissions = map_values(&m->submissions);
    for (size_t i = m->submissions.count; i-- > 0;)
        submission_retire(submissions[i]);
    map_clear(&m->submissions, NULL);
    map_clear(&m->requests, NULL);
    map_clear(&m->active_by_token, NULL);
    map_clear(&m->inner_queues, NULL);
}

struct submission *submission_find(const struct manager *m, int64_t number)
{
    return map_get(&m->submissions, job_id_label(job_id_whole(number)).text);
}

static int compare_index(const void *index, const void *job)
{
    int a = *(const int *)index, b = ((const struct job *)job)->entry.id.index;
    return (a > b) - (a < b);
}

struct job *job_find(const struct manager *m, struct job_id id)
{
    const struct submission *submission = submission_find(m, id.number);
    struct job *job = submission ? bsearch(&id.index, submission->jobs, submission->count,
                                           sizeof *job, compare_index)
                                 : NULL;
    return job && !job_state_ended(job->state) ? job : NULL;
}

void job_add_active(struct manager *m, struct job *job)
{
    TAILQ_INSERT_TAIL(&m->active, job, link);
    m->active_count++;
    map_put(&m->active_by_token, job->attempt->record.token, job);
}

void job_remove_active(struct manager *m, struct job *job)
{
    TAILQ_REMOVE(&m->active, job, link);
    m->active_count--;
    map_remove(&m->active_by_token, job->attempt->record.token);
}

struct job *job_find_by_token(const struct manager *m, const char *token)
{
    return map_get(&m->active_by_token, token);
}

struct job **jobs_find(const struct manager *m, struct job_id id, size_t *count)
{
    struct job **found = NULL;
    *count = 0;
    if (id.index != NO_INDEX) {
        if (job_find(m, id))
            *ARRAY_PUSH(found, *count) = job_find(m, id);
        return found;
    }
    const struct submission *submission = submission_find(m, id.number);
    for (size_t i = 0; submission && i < submission->count; i++) {
        struct job *job = &submission->jobs[i];
        if (!job_state_ended(job->state))
            *ARRAY_PUSH(found, *count) = job;
    }
    return found;
}

bool id_is_live(const struct manager *m, struct job_id id)
{
    return id.index == NO_INDEX ? submission_find(m, id.number) != NULL : job_find(m, id) != NULL;
}

int no_such_job(struct job_id id, struct error *err)
{
    return error_set(err, ERROR_NOT_FOUND, "no job %s", job_id_label(id).text);
}

static int note_found(const struct job_row *row, void *found, struct error *err)
{
    (void)row, (void)err;
    *(bool *)found = true;
    return 0;
}

int id_check_known(struct manager *m, struct job_id id, struct error *err)
{
    struct job_filter filter = job_filter_id(id);
    filter.limit = 1;
    bool found = id_is_live(m, id);
    if (!found && store_each(m->store, &filter, note_found, &found, err) < 0)
        return -1;
    return found ? 0 : no_such_job(id, err);
}

void job_update_eligibility(struct job *job)
{
    const struct submission *submission = job->submission;
    bool has_client = submission->connection.rpc && !submission->suspended;
    queue_remove(submission->queue, &job->entry);
    if (job->state == JOB_QUEUED && !submission->unmet_count && !submission->not_before_ms &&
        (!job_is_foreground(job) || has_client))
        queue_add(submission->queue, &job->entry);
}

void submission_update_eligibility(struct submission *submission)
{
    struct manager *m = submission->manager;
    for (size_t i = 0; i < submission->count; i++)
        job_update_eligibility(&submission->jobs[i]);
    /* A pass that is due already follows a scan that has only just ended. */
    if (!m->pass_due)
        m->executor->ops->request_pass(m->executor);
}
