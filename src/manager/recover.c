/* Takes up where the last manager stopped, however it stopped. */
#include "manager/depend.h"
#include "manager/fairshare.h"
#include "manager/refusals.h"

/* The rows of one submission come together, and share its description. */
struct loader {
    struct manager *manager;
    struct submission *submission;
    struct job_spec spec;
};

static int load_submission(struct loader *loader, const struct job_row *row, struct error *err)
{
    struct manager *m = loader->manager;
    struct job_spec *spec = &loader->spec;
    job_spec_clear(spec);
    /* A job whose description is damaged fails when it is started, and the others go on. */
    IGNORE(job_row_spec(row, spec, NULL));
    /* Its pid means nothing in another boot, and no process has this start time. */
    if (!string_equal(spec->client.boot, m->boot))
        spec->client.process.start_ticks = UNKNOWN;
    loader->submission =
        submission_new(m, row->id.number, spec, row->submission.request, NULL, err);
    if (!loader->submission)
        return error_wrap(err, "the stored job %s", job_id_label(row->id).text);
    return 0;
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
    job_add_active(m, job);
    if (m->executor->ops->resume)
        m->executor->ops->resume(m->executor, job, spec);
}

/* Nothing may point at a job until all of its array is there. */
static void finish_submission(struct loader *loader)
{
    struct submission *submission = TAKE(loader->submission);
    if (!submission)
        return;
    refusals_recover(submission);

    /* If any member has started, the dependencies were all met. */
    bool started = false;
    for (size_t i = 0; i < submission->count; i++)
        started = started || submission->jobs[i].attempt;
    if (!started)
        depend_set(submission, &loader->spec.sched);
    for (struct job *job = submission->jobs; job < submission->jobs + submission->count; job++) {
        if (job->attempt)
            resume_attempt(loader->manager, job, &loader->spec);
        else
            job_update_eligibility(job);
    }
}

static int load_job(const struct job_row *row, void *context, struct error *err)
{
    struct loader *loader = context;
    const struct job_status *status = &row->status;
    if (!loader->submission || loader->submission->number != row->id.number) {
        finish_submission(loader);
        if (load_submission(loader, row, err) < 0)
            return -1;
    }
    struct job *job = submission_add_job(loader->submission, row->id.index, status->state);
    /* Release 0.1.0 leaves this as it was when it releases a job. */
    job->held_by = status->state == JOB_HELD ? status->held_by : UNKNOWN;
    job->may_have_run = status->state == JOB_HELD && status->reason;
    if (job_is_waiting(job))
        return 0;
    job->attempt =
        attempt_decode(status->attempt, status->state, status->reason, status->started_ms, err);
    return job->attempt ? 0 : error_wrap(err, "%s", job->entry.name);
}

int manager_recover(struct manager *m, struct error *err)
{
    struct job_filter live = job_filter_all();
    live.live_only = true;
    struct loader loader = {m, .spec = JOB_SPEC_INIT};
    int result =
        fairshare_recover(m, err) < 0 ? -1 : store_each(m->store, &live, load_job, &loader, err);
    finish_submission(&loader);
    job_spec_clear(&loader.spec);
    m->deep_pass_due = true;
    return result;
}
