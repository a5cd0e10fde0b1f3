#include "daemon/desk/jobs.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/desk/defer.h"
#include "daemon/desk/hook.h"
#include "daemon/host/run.h"
#include "daemon/member/part.h"
#include "daemon/operations.h"
#include "daemon/users.h"
#include "request/request_json.h"

/* A request that any number of submissions have in common. */
struct shape {
    struct request *request;
    char *text;
    size_t users;
};

static struct shape *shape_get(struct daemon *d, const char *text, struct request *parsed,
                               struct error *err)
{
    AUTO_REQUEST struct request *request = parsed;
    struct shape *shape = map_get(&d->shapes, text);
    if (!shape) {
        AUTO_JSON json_t *json = request ? NULL : json_loads(text, 0, NULL);
        if (!request && !(request = request_from_json(json, err)))
            return NULL;
        shape = xcalloc(1, sizeof *shape);
        *shape = (struct shape){.request = TAKE(request), .text = xstrdup(text)};
        map_put(&d->shapes, text, shape);
    }
    shape->users++;
    return shape;
}

static void shape_free(void *pointer)
{
    struct shape *shape = pointer;
    request_free(shape->request);
    free(shape->text);
    free(shape);
}

static void take_terms(struct daemon *d, struct submission *submission, const json_t *terms)
{
    submission->requeue = json_get_bool(terms, "requeue");
    submission->tagged = json_object_get(terms, "tags") != NULL;
    submission->grace_s = json_get_integer(terms, "grace_s", UNKNOWN);
    defer_until(d, submission, json_get_integer(terms, "not_before_ms", 0));
}

struct submission *submission_new(struct daemon *d, struct job_id id,
                                  const struct submission_row *row, const json_t *terms,
                                  struct request *request, struct error *err)
{
    struct shape *shape = shape_get(d, row->request, request, err);
    if (!shape)
        return NULL;
    struct submission *submission = xcalloc(1, sizeof *submission);
    *submission = (struct submission){
        .number = id.number,
        .member = id.index,
        .owner = user_get(d, row->owner),
        .priority = row->priority,
        .shape = shape,
        .gate.limit = (int)json_get_integer(terms, "max_running", 0),
        .client = {(pid_t)json_get_integer(terms, "client_pid", 0),
                   json_get_integer(terms, "client_ticks", 0)},
    };
    take_terms(d, submission, terms);
    if (submission->client.pid)
        TAILQ_INSERT_TAIL(&d->foreground, submission, link);
    map_put(&d->submissions, job_id_label(id).text, submission);
    return submission;
}

static void shape_release(struct daemon *d, struct shape *shape)
{
    if (--shape->users == 0)
        shape_free(map_remove(&d->shapes, shape->text));
}

void submission_amend(struct daemon *d, struct submission *submission,
                      const struct submission_row *row, const json_t *terms,
                      struct request *request)
{
    struct shape *old = submission->shape;
    submission->shape = shape_get(d, row->request, request, NULL);
    submission->priority = row->priority;
    take_terms(d, submission, terms);
    for (struct job *job = submission->jobs; job < submission->jobs + submission->count; job++) {
        queue_remove(job_queue(d, job), &job->ticket);
        job->ticket.priority = row->priority;
        job->ticket.request = submission->shape->request;
        if (job_is_waiting(job))
            job_moved(d, job, job->state, NULL);
    }
    shape_release(d, old);
}

struct job *submission_add_job(struct daemon *d, struct submission *submission, int member,
                               enum job_state state)
{
    struct job *job = ARRAY_PUSH(submission->jobs, submission->count);
    *job = (struct job){
        .ticket.id = {submission->number, member},
        .ticket.priority = submission->priority,
        .ticket.account = queue_account(d->queue, submission->owner->uid),
        .ticket.request = submission->shape->request,
        .ticket.throttle = submission->gate.limit ? &submission->gate : NULL,
        .submission = submission,
        .state = state,
        .held_by = UNKNOWN,
    };
    snprintf(job->ticket.name, sizeof job->ticket.name, "job %.27s",
             job_id_label(job->ticket.id).text);
    submission->live_count++;
    submission->owner->live_jobs++;
    return job;
}

static void submission_free(void *pointer)
{
    struct submission *submission = pointer;
    free(submission->jobs);
    free(submission->unmet);
    free(submission->told);
    part_free(submission->part);
    free(submission);
}

struct submission *submission_find(const struct daemon *d, int64_t number)
{
    return map_get(&d->submissions, job_id_label((struct job_id){number, NO_INDEX}).text);
}

static const struct submission *submission_of(const struct daemon *d, struct job_id id)
{
    const struct submission *whole = submission_find(d, id.number);
    return whole ? whole : map_get(&d->submissions, job_id_label(id).text);
}

static int compare_member(const void *member, const void *job)
{
    int a = *(const int *)member, b = ((const struct job *)job)->ticket.id.index;
    return (a > b) - (a < b);
}

struct job *job_find(const struct daemon *d, struct job_id id)
{
    const struct submission *submission = submission_of(d, id);
    struct job *job = submission ? bsearch(&id.index, submission->jobs, submission->count,
                                           sizeof *job, compare_member)
                                 : NULL;
    return job && !job_state_ended(job->state) ? job : NULL;
}

bool id_is_live(const struct daemon *d, struct job_id id)
{
    return id.index == NO_INDEX ? submission_find(d, id.number) != NULL : job_find(d, id) != NULL;
}

static int note_found(const struct job_row *row, void *found, struct error *err)
{
    (void)row, (void)err;
    *(bool *)found = true;
    return 0;
}

int id_check_known(struct daemon *d, struct job_id id, struct error *err)
{
    struct job_filter filter = job_filter_id(id);
    filter.limit = 1;
    bool found = id_is_live(d, id);
    if (!found && store_each(d->store, &filter, note_found, &found, err) < 0)
        return -1;
    return found ? 0 : no_such_job(id, err);
}

struct job **jobs_find(const struct daemon *d, struct job_id id, size_t *count)
{
    struct job **found = NULL;
    *count = 0;
    const struct submission *submission = submission_of(d, id);
    for (size_t i = 0; submission && i < submission->count; i++) {
        struct job *job = &submission->jobs[i];
        if (!job_state_ended(job->state) &&
            (id.index == NO_INDEX || id.index == job->ticket.id.index))
            *ARRAY_PUSH(found, *count) = job;
    }
    return found;
}

struct queue *job_queue(const struct daemon *d, const struct job *job)
{
    const struct job *parent = job->submission->parent;
    return parent ? run_inner_queue(parent->run) : d->queue;
}

void job_requeue(struct daemon *d, struct job *job)
{
    const struct submission *submission = job->submission;
    struct queue *queue = job_queue(d, job);
    bool ready = job->state == JOB_QUEUED && !submission->unmet_count &&
                 !submission->not_before_ms &&
                 (!job_is_foreground(job) || (submission->call && !submission->suspended));
    queue_remove(queue, &job->ticket);
    if (!ready)
        return;
    job->ticket.account = queue_account(queue, submission->owner->uid);
    queue_add(queue, &job->ticket);
}

struct progress_row progress_of(enum job_state state, const char *reason)
{
    return (struct progress_row){
        .state = state,
        .started_ms = UNKNOWN,
        .ended_ms = job_state_ended(state) ? clock_wall_ms() : UNKNOWN,
        .exit_code = UNKNOWN,
        .signal = UNKNOWN,
        .reason = reason,
        .held_by = UNKNOWN,
    };
}

static void note_end(struct daemon *d, struct job_id id)
{
    if (map_get(&d->dependents, job_id_label(id).text))
        *ARRAY_PUSH(d->just_ended, d->just_ended_count) = id;
}

static void retire(struct daemon *d, struct submission *submission, const char *reason)
{
    if (submission->call && reason) {
        struct error err;
        error_set(&err, ERROR_REFUSED, "%s: %s", submission->jobs[0].ticket.name, reason);
        AUTO_MESSAGE struct message message = {.body = error_to_json(&err)};
        call_push(submission->call, &message);
    }
    if (submission->call)
        submission->call->foreground = NULL;
    if (submission->client.pid)
        TAILQ_REMOVE(&d->foreground, submission, link);
    shape_release(d, submission->shape);
    struct job_id id = {submission->number, submission->member};
    submission_free(map_remove(&d->submissions, job_id_label(id).text));
}

void job_moved(struct daemon *d, struct job *job, enum job_state state, const char *reason)
{
    struct submission *submission = job->submission;
    job->state = state;
    job_requeue(d, job);
    d->changes++;
    if (job_state_ended(state)) {
        submission->owner->live_jobs--;
        d->ended_counts[state]++;
        if (!submission->part)
            hooks_note_end(d, job->ticket.id);
        note_end(d, job->ticket.id);
        if (--submission->live_count == 0 && job->ticket.id.index != NO_INDEX)
            note_end(d, (struct job_id){submission->number, NO_INDEX});
        if (submission->live_count == 0)
            retire(d, submission, reason);
    }
    if (d->queue->waiting_count || !TAILQ_EMPTY(&d->foreground))
        daemon_want_reading(d);
}

int jobs_move(struct daemon *d, struct job **jobs, size_t count, enum job_state state,
              const char *reason, struct error *err)
{
    if (count == 0)
        return 0;
    AUTO_FREE struct job_id *ids = xcalloc(count, sizeof *ids);
    for (size_t i = 0; i < count; i++)
        ids[i] = jobs[i]->ticket.id;
    struct progress_row progress = progress_of(state, reason);
    if (store_update(d->store, ids, count, &progress, err) < 0)
        return -1;
    d->sync_due = true;
    for (size_t i = 0; i < count; i++)
        job_moved(d, jobs[i], state, reason);
    return 0;
}

int jobs_hold(struct daemon *d, struct job **jobs, size_t count, uid_t by, struct error *err)
{
    AUTO_FREE struct job_id *ids = xcalloc(count, sizeof *ids);
    for (size_t i = 0; i < count; i++)
        ids[i] = jobs[i]->ticket.id;
    struct progress_row progress = progress_of(JOB_HELD, NULL);
    progress.held_by = by;
    if (store_update(d->store, ids, count, &progress, err) < 0)
        return -1;
    d->sync_due = true;
    for (size_t i = 0; i < count; i++) {
        jobs[i]->held_by = by;
        job_moved(d, jobs[i], JOB_HELD, NULL);
    }
    return 0;
}

void job_withdraw(struct daemon *d, struct job *job)
{
    job->submission->owner->live_jobs--;
    retire(d, job->submission, NULL);
    d->changes++;
}

void jobs_free(struct daemon *d)
{
    map_clear(&d->submissions, submission_free);
    map_clear(&d->shapes, shape_free);
    free(d->deferred);
}
