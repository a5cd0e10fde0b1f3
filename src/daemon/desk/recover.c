#include "daemon/desk/recover.h"

#include "base/alloc.h"
#include "daemon/desk/depend.h"
#include "daemon/host/run.h"
#include "request/grant_json.h"

struct loader {
    struct daemon *daemon;
    struct submission *last;
};

struct submission *submission_recover(struct daemon *d, struct job_id id,
                                      const struct submission_row *row, const json_t *terms,
                                      struct error *err)
{
    struct submission *submission = submission_new(d, id, row, terms, NULL, err);
    if (!submission)
        error_wrap(err, "the stored job %s", job_id_label(id).text);
    /* Its pid means nothing in another boot, and no process has this start time. */
    else if (!string_equal(json_get_string(terms, "boot", ""), d->boot))
        submission->client.start_ticks = UNKNOWN;
    return submission;
}

static int load_job(const struct job_row *row, void *context, struct error *err)
{
    struct loader *loader = context;
    if (!loader->last || loader->last->number != row->id.number) {
        AUTO_JSON json_t *terms = json_loads(row->submission.terms, 0, NULL);
        loader->last = submission_recover(loader->daemon, (struct job_id){row->id.number, NO_INDEX},
                                          &row->submission, terms, err);
        if (!loader->last)
            return -1;
    }
    submission_add_job(loader->daemon, loader->last, row->id.index, row->progress.state)->held_by =
        row->progress.held_by;
    return 0;
}

int run_recover(struct daemon *d, struct job *job, const struct progress_row *progress,
                struct error *err)
{
    AUTO_JSON json_t *json = json_loads(progress->run ? progress->run : "", 0, NULL);
    AUTO_GRANT struct grant grant = {0};
    if (grant_from_json(json_object_get(json, "grant"), &grant, err) < 0)
        return error_wrap(err, "%s", job->ticket.name);
    struct run *run = job->run = run_new(job);
    run_from_json(d, run, json);
    run->phase = RUN_WATCHING;
    run->suspect = true;
    run->stop_reason = progress->state == JOB_CLEARING ? xstrdup(progress->reason) : NULL;
    TAILQ_INSERT_TAIL(&d->runs, run, link);

    struct queue *queue = job_queue(d, job);
    job->ticket.account = queue_account(queue, job->ticket.account->owner);
    /* Usage is stored up to some time, and this job has been held since then or since it began. */
    int64_t charged_to_ms = job->ticket.account->usage.at_ms;
    queue_start(queue, &job->ticket, &grant, MAX(charged_to_ms, progress->started_ms));
    job->ticket.started_ms = progress->started_ms;
    return d->ground->resume(d, run, json, err);
}

static void resume_submission(struct daemon *d, struct submission *submission, const char *text)
{
    AUTO_JSON json_t *terms = json_loads(text, 0, NULL);
    struct job_id id;
    if (job_id_parse(json_get_string(terms, "parent", ""), &id, NULL) == 0) {
        struct job *parent = job_find(d, id);
        submission->parent = parent && parent->run ? parent : NULL;
    }
    /* If any member has started, they were all met. */
    bool started = false;
    for (size_t i = 0; i < submission->count; i++)
        started = started || !job_is_waiting(&submission->jobs[i]);
    if (!started)
        depend_watch(d, submission, json_object_get(terms, "after"));
    workload_observe(d->mix, job_request(&submission->jobs[0]));
}

static int resume_job(const struct job_row *row, void *context, struct error *err)
{
    struct daemon *d = context;
    struct job *job = job_find(d, row->id);
    if (job == job->submission->jobs)
        resume_submission(d, job->submission, row->submission.terms);
    if (!job_is_waiting(job))
        return run_recover(d, job, &row->progress, err);
    job_requeue(d, job);
    return 0;
}

int recover(struct daemon *d, struct error *err)
{
    struct job_filter live = job_filter_all();
    live.live_only = true;
    /* Twice, since a job may be pointed at only when all of its array is there. */
    if (store_each(d->store, &live, load_job, &(struct loader){.daemon = d}, err) < 0 ||
        store_each(d->store, &live, resume_job, d, err) < 0)
        return -1;
    d->deep_turn_due = true;
    return 0;
}
