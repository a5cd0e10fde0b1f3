#include "manager/transition.h"

#include "base/alloc.h"

static int store_active(struct manager *m, const struct job *job, enum job_state state,
                        struct error *err)
{
    AUTO_FREE char *attempt = attempt_encode(job->attempt);
    struct job_status status = job_status_of(state);
    status.started_ms = job->attempt->started_ms;
    /* A controller of release 0.1.0 would send a node's own stop back to it as a cancel. A node
     * repeats its stop to each new controller in any case. */
    if (!m->executor->remote || stop_is_managers(&job->attempt->stop))
        status.reason = job->attempt->stop.reason;
    status.attempt = attempt;
    return store_update(m->store, &job->entry.id, 1, &status, err);
}

int job_save_attempt(struct manager *m, const struct job *job, struct error *err)
{
    return store_active(m, job, job->state, err);
}

static int store_attempt_end(struct manager *m, const struct job *job,
                             const struct job_outcome *outcome, struct error *err)
{
    const struct attempt *attempt = job->attempt;
    AUTO_JSON json_t *json = attempt_record_to_json(&attempt->record);
    AUTO_FREE char *record = json_compact(json);
    struct job_status status = {outcome->state,
                                attempt->started_ms,
                                outcome->ended_ms,
                                outcome->exit_code,
                                outcome->signal,
                                outcome->reason,
                                record,
                                UNKNOWN};
    if (outcome->state != JOB_QUEUED)
        return store_update(m->store, &job->entry.id, 1, &status, err);
    status.state = attempt->record.stop_cause == STOP_CARD_FAILED ? JOB_FAILED : JOB_LOST;
    return store_requeue(m->store, job->entry.id, &status, err);
}

static int store_transition(struct manager *m, struct job **jobs, size_t count,
                            const struct transition *to, struct error *err)
{
    if (job_state_active(to->state))
        return store_active(m, jobs[0], to->state, err);
    if (to->outcome && jobs[0]->attempt->began)
        return store_attempt_end(m, jobs[0], to->outcome, err);

    /* Nothing ran, so there is no attempt to keep. */
    struct job_status status = job_status_of(to->state);
    if (job_state_ended(to->state)) {
        status.reason = to->reason;
        status.ended_ms = m->clock.wall_ms();
    }
    if (to->state == JOB_HELD) {
        status.held_by = to->held_by;
        status.reason = to->may_have_run ? MAY_HAVE_RUN_REASON : NULL;
    }
    AUTO_FREE struct job_id *ids = xcalloc(count, sizeof *ids);
    for (size_t i = 0; i < count; i++)
        ids[i] = jobs[i]->entry.id;
    return store_update(m->store, ids, count, &status, err);
}

/* A power cut must not undo what a client was told, or let a job run twice. An attempt's end can be
 * found again from its node, and a foreground job dies with its client. */
static bool needs_sync(const struct job *job, enum job_state to)
{
    if (to == JOB_CLEARING)
        return job->attempt->stop.cause != STOP_NONE;
    return job_is_waiting(job) && !(to == JOB_RUNNING && job_is_foreground(job));
}

void job_emit(struct manager *m, enum job_event_kind kind, const struct job *job)
{
    for (size_t i = 0; i < m->listener_count; i++)
        m->listeners[i].notify(m->listeners[i].context, kind, job);
}

static void release_attempt(struct manager *m, struct job *job)
{
    queue_finish(job->submission->queue, &job->entry, m->clock.wall_ms());
    job_remove_active(m, job);
    m->usage_unsaved = true;
    attempt_free(TAKE(job->attempt));
}

/* A client whose command ran has read the status file for itself. */
static void tell_client_of_end(const struct job *job, const char *reason)
{
    struct rpc *rpc = job->submission->connection.rpc;
    if (!rpc || !reason || (job->attempt && job->attempt->began))
        return;
    struct error err;
    error_set(&err, ERROR_REFUSED, "%s: %s", job->entry.name, reason);
    rpc_push_error(rpc, &err);
}

static void apply(struct manager *m, struct job *job, const struct transition *to)
{
    struct submission *submission = job->submission;
    bool was_active = job_state_active(job->state);
    job->state = to->state;
    job->held_by = to->state == JOB_HELD ? (int64_t)to->held_by : UNKNOWN;
    job->may_have_run = to->state == JOB_HELD && to->may_have_run;
    if (job_state_ended(job->state)) {
        tell_client_of_end(job, to->reason);
        submission->owner->live_jobs--;
        submission->live_count--;
        m->ended_counts[job->state]++;
    }
    if (job->state == JOB_RUNNING)
        job_add_active(m, job);
    else if (was_active && job->state != JOB_CLEARING)
        release_attempt(m, job);
    job_update_eligibility(job);
    job_emit(m, JOB_CHANGED_STATE, job);
    if (submission->live_count == 0)
        submission_retire(submission);
}

int job_transition(struct manager *m, struct job **jobs, size_t count, struct transition to,
                   struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!job_state_may_change(jobs[i]->state, to.state))
            return error_set(err, ERROR_REFUSED, "%s is %s, and cannot become %s",
                             jobs[i]->entry.name, job_state_name(jobs[i]->state),
                             job_state_name(to.state));
        /* Another hold must not hide the warning. */
        to.may_have_run = to.may_have_run || jobs[i]->may_have_run;
    }
    if (count == 0)
        return 0;
    if (store_transition(m, jobs, count, &to, err) < 0 && to.state != JOB_CLEARING)
        return -1;
    if (needs_sync(jobs[0], to.state))
        store_want_sync(m->store);
    for (size_t i = 0; i < count; i++)
        apply(m, jobs[i], &to);
    if (!job_state_active(to.state) && (m->queue->waiting_count || !TAILQ_EMPTY(&m->foreground)))
        m->executor->ops->request_pass(m->executor);
    return 0;
}
