#include "manager/description.h"

#include "base/alloc.h"
#include "manager/events.h"
#include "manager/jobs.h"
#include "manager/learning.h"
#include "manager/listing.h"
#include "manager/notify.h"
#include "request/request_json.h"

/* Equal requests have one address, so that the queue tries their jobs as one class. */
struct shared_request {
    struct request *request;
    char *text;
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

struct description *description_new(struct submission *submission, const struct job_spec *spec,
                                    const char *request_text, struct request *request,
                                    struct error *err)
{
    struct manager *m = submission->manager;
    struct shared_request *shared = request_share(m, request_text, request, err);
    if (!shared)
        return NULL;
    const struct job_sched *sched = &spec->sched;
    struct description *description = xcalloc(1, sizeof *description);
    *description = (struct description){
        .submission = submission,
        .serial = ++m->descriptions_made,
        .name = xstrdup(spec->name),
        .request = shared,
        .priority = sched->priority,
        .requeue = sched->requeue,
        .preemptible = sched->preemptible,
        .exempt = sched->exempt,
        .retry = sched->retry,
        .not_before_ms = sched->not_before_ms,
        .grace_s = config_grace_s(m->config, sched->grace_s),
        .reservation = sched->reservation,
        .project = xstrdup(sched->project),
        .traits = learning_traits(spec, shared->request, submission->submitted_ms),
    };
    return description;
}

const struct request *description_request(const struct description *description)
{
    return description->request->request;
}

void description_give(struct description *description, struct job *job)
{
    struct description *old = job->description;
    listing_set_standing(job, STANDING_NONE);
    job->description = description;
    if (description) {
        description->references++;
        job->entry.request = description->request->request;
        job->entry.priority = description->priority;
        job->entry.preemptible = description->preemptible;
        job->entry.exempt = description->exempt;
        job->entry.grace_s = description->grace_s;
        job->entry.traits = &description->traits;
        job->entry.account = queue_account(job->submission->queue, job->submission->owner->uid,
                                           description->project);
    }
    if (!old || --old->references)
        return;
    request_release(job->submission->manager, old->request);
    free(old->name);
    free(old->project);
    free(old);
}

static int compare_kinds(const struct job *a, const struct job *b, bool active_apart)
{
    if (a->description != b->description)
        return a->description->serial < b->description->serial ? -1 : 1;
    return active_apart ? !a->attempt - !b->attempt : 0;
}

static int compare_jobs(const void *a, const void *b, void *active_apart)
{
    const struct job *first = *(struct job *const *)a, *second = *(struct job *const *)b;
    int order = compare_kinds(first, second, *(bool *)active_apart);
    return order ? order : first->entry.id.index - second->entry.id.index;
}

void jobs_sort_by_description(struct job **jobs, size_t count, bool active_apart)
{
    if (count)
        qsort_r(jobs, count, sizeof *jobs, compare_jobs, &active_apart);
}

size_t jobs_count_alike(struct job *const *jobs, size_t count, bool active_apart)
{
    size_t alike = 1;
    while (alike < count && compare_kinds(jobs[0], jobs[alike], active_apart) == 0)
        alike++;
    return alike;
}

static void note_nonce(const struct job *job, int64_t nonce, struct job_progress *progress)
{
    job_progress_copy(progress, job_progress_of(job));
    progress->nonce = nonce;
}

static int store_revision(struct job **jobs, size_t count, const struct revision *revision,
                          const struct submission_row *row, struct error *err)
{
    const struct submission *submission = jobs[0]->submission;
    struct manager *m = submission->manager;
    AUTO_FREE struct job_id *ids = xcalloc(count, sizeof *ids);
    bool is_all = count == submission->live_count;
    for (size_t i = 0; i < count; i++) {
        ids[i] = jobs[i]->entry.id;
        is_all = is_all && !job_state_ended(jobs[i]->state);
        AUTO_PROGRESS struct job_progress progress = {0};
        note_nonce(jobs[i], revision->nonce, &progress);
        if (revision->nonce && job_store_progress(jobs[i], &progress, err) < 0)
            return -1;
    }
    if (notify_expect(m, submission->number, revision->spec, err) < 0 ||
        (is_all ? store_amend(m->store, submission->number, row, err)
                : store_revise(m->store, ids, count, row, err)) < 0)
        return -1;
    struct job_id id = count == 1 ? *ids : job_id_whole(submission->number);
    return revision->reason ? events_add(m,
                                         event_of_spec("job_update", id, revision->spec,
                                                       jobs[0]->state, revision->reason),
                                         err)
                            : 0;
}

static void apply_revision(struct job *job, struct description *description, int64_t nonce)
{
    struct submission *submission = job->submission;
    int64_t now_ms = submission->manager->clock.wall_ms();
    queue_remove(submission->queue, &job->entry);
    if (job->attempt)
        queue_count_running(submission->queue, &job->entry, -1, now_ms);
    description_give(description, job);
    if (job->attempt)
        queue_count_running(submission->queue, &job->entry, 1, now_ms);
    if (!nonce)
        return;
    struct job_progress progress;
    note_nonce(job, nonce, &progress);
    job_take_progress(job, &progress);
}

int jobs_revise(struct job **jobs, size_t count, struct revision revision, struct error *err)
{
    struct submission *submission = jobs[0]->submission;
    struct store *store = submission->manager->store;
    const struct job_spec *spec = revision.spec;
    AUTO_JSON json_t *json = request_to_json(revision.request);
    AUTO_FREE char *request_text = json_compact(json), *spec_text = job_spec_encode(spec);
    if (strlen(spec_text) > JOB_SPEC_MAX_BYTES)
        return error_set(err, ERROR_INVALID, "its description would be longer than %d MiB",
                         JOB_SPEC_MAX_BYTES >> 20);
    struct submission_row row = {.name = spec->name,
                                 .priority = spec->sched.priority,
                                 .request = request_text,
                                 .spec = spec_text};
    if (transaction_begin(store, err) < 0 ||
        transaction_end(store, store_revision(jobs, count, &revision, &row, err), err) < 0)
        return -1;
    store_want_sync(store);

    struct description *description =
        description_new(submission, spec, request_text, request_copy(revision.request), NULL);
    for (size_t i = 0; i < count; i++)
        apply_revision(jobs[i], description, revision.nonce);
    jobs_update_eligibility(jobs, count);
    return 0;
}
