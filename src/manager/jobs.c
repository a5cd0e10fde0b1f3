#include "manager/jobs.h"

#include <stdio.h>

#include "base/alloc.h"
#include "manager/begin_time.h"
#include "manager/listing.h"
#include "manager/manager.h"
#include "manager/reservations.h"
#include "request/request_json.h"

struct inner_queue {
    struct queue *queue;
    size_t references;
};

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

void submission_take_spec(struct submission *submission, const struct job_spec *spec)
{
    submission->notifies = spec->exec.notify && *spec->exec.notify;
    struct array_throttle *throttle = &submission->throttle;
    if (throttle->limit == spec->sched.max_running)
        return;
    *throttle = (struct array_throttle){.limit = spec->sched.max_running};
    for (struct job *job = submission->jobs; job < submission->jobs + submission->count; job++) {
        queue_remove(submission->queue, &job->entry);
        job->entry.throttle = throttle->limit ? throttle : NULL;
        throttle->running += job->entry.throttle && job->attempt;
        job_update_eligibility(job);
    }
}

struct submission *submission_new(struct manager *m, int64_t number, int64_t submitted_ms,
                                  const struct job_spec *spec)
{
    struct submission *submission = xcalloc(1, sizeof *submission);
    *submission = (struct submission){
        .manager = m,
        .number = number,
        .submitted_ms = submitted_ms,
        .owner = user_get(m, spec->owner),
        .queue = queue_share(m, spec->client.parent),
        .throttle.limit = spec->sched.max_running,
        .ends_with_rank0 = spec->sched.ends_with_rank0,
        .client = spec->client.process,
        .client_is_steerable = spec->client.steerable,
        .parent = spec->client.parent,
    };
    grid_copy(&submission->grid, &spec->exec.grid);
    submission_take_spec(submission, spec);
    if (submission->client.pid)
        TAILQ_INSERT_TAIL(&m->foreground, submission, link);
    map_put(&m->submissions, job_id_label(job_id_whole(number)).text, submission);
    return submission;
}

struct job *submission_add_job(struct submission *submission, struct description *description,
                               int index, enum job_state state)
{
    struct job *job = ARRAY_PUSH(submission->jobs, submission->count);
    *job = (struct job){
        .entry.id = {submission->number, index},

        .entry.throttle = submission->throttle.limit ? &submission->throttle : NULL,
        .submission = submission,
        .state = state,
        .held_by = UNKNOWN,
    };
    snprintf(job->entry.name, sizeof job->entry.name, "job %.27s",
             job_id_label(job->entry.id).text);
    description_give(description, job);
    submission->tally.in_state[state]++;
    submission->live_count += !job_state_ended(state);
    submission->owner->live_jobs += !job_state_ended(state);
    return job;
}

static int copy_spec(const struct job_row *row, void *spec, struct error *err)
{
    return job_row_spec(row, spec, err);
}

int job_load_spec(const struct job *job, struct job_spec *spec, struct error *err)
{
    struct job_filter filter = job_filter_id(job->entry.id);
    if (store_each(job->submission->manager->store, &filter, copy_spec, spec, err) < 0)
        return -1;
    return spec->name ? 0 : no_such_job(filter.first, err);
}

char *job_name(const struct job *job)
{
    return job_name_of(job->description->name, &job->submission->grid, job->entry.id.index);
}

const struct job_progress *job_progress_of(const struct job *job)
{
    static const struct job_progress none;
    return job->progress ? job->progress : &none;
}

int job_store_progress(const struct job *job, const struct job_progress *progress,
                       struct error *err)
{
    AUTO_FREE char *text = job_progress_encode(progress);
    return store_put_progress(job->submission->manager->store, job->entry.id, text, err);
}

void job_take_progress(struct job *job, struct job_progress *progress)
{
    if (!job->progress)
        job->progress = xcalloc(1, sizeof *job->progress);
    SWAP(*job->progress, *progress);
    job_progress_clear(progress);
}

struct job *submission_first_waiting(struct submission *submission)
{
    size_t *first = &submission->first_waiting;
    while (*first < submission->count && !job_is_waiting(&submission->jobs[*first]))
        ++*first;
    return *first < submission->count ? &submission->jobs[*first] : NULL;
}

bool submission_has_begun(const struct submission *submission)
{
    for (size_t i = 0; i < submission->count; i++) {
        if (submission->jobs[i].attempt || submission->jobs[i].has_run)
            return true;
    }
    return false;
}

void submission_retire(struct submission *submission)
{
    struct manager *m = submission->manager;
    rpc_detach(&submission->connection);
    if (submission->client.pid)
        TAILQ_REMOVE(&m->foreground, submission, link);
    for (struct job *job = submission->jobs; job < submission->jobs + submission->count; job++) {
        description_give(NULL, job);
        if (job->progress)
            job_progress_clear(job->progress);
        free(job->progress);
    }
    grid_clear(&submission->grid);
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

struct job *submission_job(const struct submission *submission, int index)
{
    return bsearch(&index, submission->jobs, submission->count, sizeof *submission->jobs,
                   compare_index);
}

struct job *job_find(const struct manager *m, struct job_id id)
{
    const struct submission *submission = submission_find(m, id.number);
    struct job *job = submission ? submission_job(submission, id.index) : NULL;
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
    struct submission *submission = job->submission;
    bool has_client = submission->connection.rpc && !submission->suspended;
    queue_remove(submission->queue, &job->entry);
    if (job_is_waiting(job)) {
        job->entry.queued_ms = MAX(submission->submitted_ms, job_progress_of(job)->requeued_ms);
        job->entry.exempt = job->description->exempt;
        reservation_apply(submission->manager, job->description->reservation, &job->entry);
    }
    begin_time_check(job);
    if (job->state == JOB_QUEUED && !submission->unmet_count && !job->deferred &&
        (!job_is_foreground(job) || has_client))
        queue_add(submission->queue, &job->entry);
    if (job_is_waiting(job))
        submission->first_waiting =
            MIN(submission->first_waiting, (size_t)(job - submission->jobs));
    listing_set_standing(job, job->entry.job_class  ? STANDING_ELIGIBLE
                              : job_is_waiting(job) ? STANDING_KEPT_BACK
                                                    : STANDING_NONE);
}

static void ask_for_pass(struct manager *m)
{
    /* A pass that is due already follows a scan that has only just ended. */
    if (!m->pass_due)
        m->executor->ops->request_pass(m->executor);
}

void jobs_update_eligibility(struct job **jobs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        job_update_eligibility(jobs[i]);
    if (count)
        ask_for_pass(jobs[0]->submission->manager);
}

void submission_update_eligibility(struct submission *submission)
{
    for (size_t i = 0; i < submission->count; i++)
        job_update_eligibility(&submission->jobs[i]);
    ask_for_pass(submission->manager);
}

uid_t job_holder(const struct job *job)
{
    return job->held_by == UNKNOWN ? job->submission->owner->uid : (uid_t)job->held_by;
}
