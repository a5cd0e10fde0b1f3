/* Takes up where the last manager stopped, however it stopped. */
#include "manager/recover.h"
#include "manager/depend.h"
#include "manager/events.h"
#include "manager/fairshare.h"
#include "manager/learning.h"
#include "manager/notify.h"
#include "manager/refusals.h"
#include "manager/reservations.h"

/* The rows of one submission come together. */
struct loader {
    struct manager *manager;
    struct submission *submission;
    struct job_spec spec; /* of its first job that has not ended, or else of its last */
    bool spec_is_live;
    struct map descriptions; /* by revision */
    int64_t next_array;      /* that the walk of live jobs has stopped at, or 0 */
};

static struct description *load_description(struct loader *loader, const struct job_row *row,
                                            struct error *err)
{
    struct manager *m = loader->manager;
    struct label key = job_id_label(job_id_whole(row->revision));
    struct description *description = map_get(&loader->descriptions, key.text);
    bool is_live = !job_state_ended(row->status.state);
    if (description && (loader->spec_is_live || !is_live))
        return description;

    AUTO_SPEC struct job_spec spec = JOB_SPEC_INIT;
    /* A job whose description is damaged fails when it is started, and the others go on. */
    IGNORE(job_row_spec(row, &spec, NULL));
    job_client_check_boot(&spec.client, m->boot);
    if (!loader->submission)
        loader->submission = submission_new(m, row->id.number, row->submission.submitted_ms, &spec);
    if (!description)
        description =
            description_new(loader->submission, &spec, row->submission.request, NULL, err);
    map_put(&loader->descriptions, key.text, description);
    if (!loader->spec_is_live) {
        SWAP(loader->spec, spec);
        loader->spec_is_live = is_live;
    }
    return description;
}

static void resume_attempt(struct manager *m, struct job *job, const struct job_spec *spec)
{
    struct grant grant = {0};
    grant_copy(&grant, &job->attempt->record.grant);
    /* Usage is stored up to some time, and the grant has been held since then or since it began. */
    int64_t charged_to_ms = job->entry.account->usage.at_ms;
    queue_start(job->submission->queue, &job->entry, &grant,
                MAX(charged_to_ms, job->attempt->started_ms));
    job->entry.started_ms = job->attempt->started_ms;
    job->entry.end_by_ms = job->attempt->end_by_ms;
    job->entry.reservation = job->attempt->end_by_ms ? job->description->reservation : 0;
    job->entry.stopping = job->state == JOB_CLEARING;
    job_add_active(m, job);
    if (m->executor->ops->resume)
        m->executor->ops->resume(m->executor, job, spec);
}

/* Nothing may point at a job until all of its array is there. */
static struct submission *finish_submission(struct loader *loader)
{
    struct submission *submission = TAKE(loader->submission);
    map_clear(&loader->descriptions, NULL);
    loader->spec_is_live = false;
    if (!submission || !submission->count)
        return submission;
    submission->throttle.limit = loader->spec.sched.max_running;
    submission_take_spec(submission, &loader->spec);
    refusals_recover(submission);
    if (submission->live_count)
        workload_observe(loader->manager->workload, job_request(submission->jobs));
    /* If any member has started, the dependencies were all met. */
    if (submission->live_count && !submission_has_begun(submission))
        depend_set(submission, &loader->spec.sched);
    for (struct job *job = submission->jobs; job < submission->jobs + submission->count; job++) {
        job->entry.throttle = submission->throttle.limit ? &submission->throttle : NULL;
        if (!job->attempt) {
            job_update_eligibility(job);
            continue;
        }
        /* Members of an array may differ, and no walk of the store is under way for one. */
        if (submission_is_array(submission)) {
            job_spec_clear(&loader->spec);
            IGNORE(job_load_spec(job, &loader->spec, NULL));
        }
        resume_attempt(loader->manager, job, &loader->spec);
    }
    return submission;
}

static int load_job(const struct job_row *row, void *context, struct error *err)
{
    struct loader *loader = context;
    const struct job_status *status = &row->status;
    struct description *description = load_description(loader, row, err);
    if (!description)
        return error_wrap(err, "the stored job %s", job_id_label(row->id).text);
    struct job *job =
        submission_add_job(loader->submission, description, row->id.index, status->state);
    /* Release 0.1.0 leaves this as it was when it releases a job. */
    job->held_by = status->state == JOB_HELD ? status->held_by : UNKNOWN;
    job->may_have_run = status->state == JOB_HELD && status->reason;
    job->has_run = job_state_ended(status->state) && status->attempt;
    if (row->progress) {
        struct job_progress progress;
        job_progress_decode(&progress, row->progress);
        job_take_progress(job, &progress);
    }
    if (!job_state_active(status->state))
        return 0;
    job->attempt =
        attempt_decode(status->attempt, status->state, status->reason, status->started_ms, err);
    return job->attempt ? 0 : error_wrap(err, "%s", job->entry.name);
}

/* An array's ended members are loaded too, and that takes a walk of its own. */
static int load_unless_in_array(const struct job_row *row, void *context, struct error *err)
{
    struct loader *loader = context;
    if (row->id.index != NO_INDEX) {
        loader->next_array = row->id.number;
        return error_set(err, ERROR_NONE, "an array");
    }
    int result = load_job(row, loader, err);
    finish_submission(loader);
    return result;
}

struct submission *submission_load(struct manager *m, int64_t number, struct error *err)
{
    struct loader loader = {m, .spec = JOB_SPEC_INIT};
    struct job_filter filter = job_filter_id(job_id_whole(number));
    int result = store_each(m->store, &filter, load_job, &loader, err);
    struct submission *submission = finish_submission(&loader);
    job_spec_clear(&loader.spec);
    if (result < 0 && submission && !submission->live_count)
        submission_retire(submission);
    if (result == 0 && !submission)
        no_such_job(filter.first, err);
    return result < 0 ? NULL : submission;
}

static int load_live(struct manager *m, struct error *err)
{
    struct job_filter live = job_filter_all();
    live.live_only = true;
    for (;;) {
        struct loader loader = {m, .spec = JOB_SPEC_INIT};
        int result = store_each(m->store, &live, load_unless_in_array, &loader, err);
        job_spec_clear(&loader.spec);
        if (!loader.next_array)
            return result;
        if (!submission_load(m, loader.next_array, err))
            return -1;
        manager_keep_alive(m);
        live.first = job_id_whole(loader.next_array + 1);
    }
}

int manager_recover(struct manager *m, struct error *err)
{
    m->deep_pass_due = true;
    return events_recover(m, err) < 0 || fairshare_recover(m, err) < 0 ||
                   reservations_recover(m, err) < 0 || learning_recover(m, err) < 0 ||
                   load_live(m, err) < 0
               ? -1
               : notify_recover(m, err);
}
