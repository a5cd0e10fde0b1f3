#include "manager/transition.h"

#include "base/alloc.h"
#include "manager/events.h"
#include "manager/learning.h"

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
    return store_update(m->store, job->entry.id, &status, err);
}

int job_save_attempt(struct manager *m, const struct job *job, struct error *err)
{
    return store_active(m, job, job->state, err);
}

static int store_attempt_end(struct manager *m, const struct job *job, const struct transition *to,
                             struct error *err)
{
    const struct attempt *attempt = job->attempt;
    const struct job_outcome *outcome = to->outcome;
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
    if (to->state != JOB_QUEUED)
        return store_update(m->store, job->entry.id, &status, err);
    if (outcome->state == JOB_QUEUED)
        status.state = attempt->record.stop_cause == STOP_CARD_FAILED ? JOB_FAILED : JOB_LOST;
    return store_requeue(m->store, job->entry.id, &status, err);
}

static int store_state(struct manager *m, const struct job *job, const struct transition *to,
                       struct error *err)
{
    if (job_state_active(to->state))
        return store_active(m, job, to->state, err);
    if (job_state_ended(job->state))
        return store_reopen(m->store, job->entry.id, err);
    if (to->outcome && job->attempt->began)
        return store_attempt_end(m, job, to, err);

    /* Nothing ran, so there is no attempt to keep. */
    struct job_status status = job_status_of(to->state);
    if (job_state_ended(to->state)) {
        status.reason = to->reason;
        status.ended_ms = m->clock.wall_ms();
    }
    if (to->state == JOB_HELD) {
        status.held_by = to->held_by;
        /* Another hold must not hide the warning. */
        status.reason = to->may_have_run || job->may_have_run ? MAY_HAVE_RUN_REASON : NULL;
    }
    return store_update(m->store, job->entry.id, &status, err);
}

/* Fills the empty `next`, and returns true, if the transition changes the job's progress. */
static bool advance_progress(const struct job *job, const struct transition *to,
                             struct job_progress *next)
{
    const struct attempt *attempt = job->attempt;
    bool reopens = job_state_ended(job->state);
    if (to->state != JOB_QUEUED || !(reopens || (attempt && attempt->began)))
        return false;
    job_progress_copy(next, job_progress_of(job));
    next->attempts += !reopens || job->has_run;
    next->preempted_by = reopens ? NO_JOB : attempt->record.preempted_by;
    next->not_before_ms = 0;
    /* Otherwise one job could be first again and again. A preempted one has not had its turn. */
    if (reopens || !attempt->record.preempted)
        next->requeued_ms = job->submission->manager->clock.wall_ms();
    if (reopens) {
        next->retries = 0;
        next->nonce = to->nonce;
    } else if (to->uses_retry) {
        int64_t ended_ms = to->outcome->ended_ms;
        int64_t pause_ms =
            retry_pause_ms(next->retries++, to->outcome->state, ended_ms - attempt->started_ms);
        next->not_before_ms = pause_ms ? ended_ms + pause_ms : 0;
    }
    return true;
}

/* NULL for a change that is no news. */
static const char *event_name(const struct job *job, enum job_state to)
{
    if (job_state_ended(to))
        return "job_end";
    if (to == JOB_CLEARING)
        return job->attempt->stop.cause ? "job_stop" : NULL;
    if (to == JOB_QUEUED)
        return job->state == JOB_HELD ? "job_release" : "job_requeue";
    return to == JOB_HELD ? "job_hold" : "job_start";
}

static int store_transition(struct manager *m, const struct job *job, const struct transition *to,
                            struct error *err)
{
    AUTO_PROGRESS struct job_progress progress = {0};
    if (store_state(m, job, to, err) < 0 ||
        (advance_progress(job, to, &progress) && job_store_progress(job, &progress, err) < 0))
        return -1;
    const char *event = event_name(job, to->state);
    AUTO_OUTCOME struct job_outcome outcome = job_outcome_of(
        to->state, to->state == JOB_CLEARING ? job->attempt->stop.reason : to->reason);
    outcome.exit_code = to->outcome ? to->outcome->exit_code : UNKNOWN;
    return event ? events_add(m, event_of_job(event, job, &outcome), err) : 0;
}

static int store_transitions(struct manager *m, struct job **jobs, size_t count,
                             const struct transition *to, struct error *err)
{
    if (transaction_begin(m->store, err) < 0)
        return -1;
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++)
        result = store_transition(m, jobs[i], to, err);
    return transaction_end(m->store, result, err);
}

/* A power cut must not undo what a client was told, or let a job run twice. An attempt's end can be
 * found again from its node, and a foreground job dies with its client. */
static bool needs_sync(const struct job *job, enum job_state to)
{
    if (to == JOB_CLEARING)
        return job->attempt->stop.cause != STOP_NONE;
    return !job->attempt || (to == JOB_RUNNING && !job_is_foreground(job));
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
    struct job_progress progress = {0};
    if (advance_progress(job, to, &progress))
        job_take_progress(job, &progress);
    if (job_state_ended(job->state)) {
        submission->owner->live_jobs++;
        submission->live_count++;
    }
    if (to->outcome && job->attempt->began)
        learning_note_end(m, &job->description->traits, to->outcome->state,
                          to->outcome->ended_ms - job->attempt->started_ms);
    submission->tally.in_state[job->state]--;
    submission->tally.in_state[to->state]++;
    job->has_run = job_state_ended(to->state) && job->attempt && job->attempt->began;
    job->entry.stopping = to->state == JOB_CLEARING;
    job->state = to->state;
    job->held_by = to->state == JOB_HELD ? to->held_by : UNKNOWN;
    job->may_have_run = to->state == JOB_HELD && (to->may_have_run || job->may_have_run);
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
    }
    if (count == 0)
        return 0;
    int64_t event_before = m->last_event;
    if (store_transitions(m, jobs, count, &to, err) < 0 && to.state != JOB_CLEARING)
        return -1;
    if (needs_sync(jobs[0], to.state))
        store_want_sync(m->store);
    for (size_t i = 0; i < count; i++) {
        m->emitted_event = event_before + 1 + (int64_t)i;
        apply(m, jobs[i], &to);
    }
    if (!job_state_active(to.state) && (m->queue->waiting_count || !TAILQ_EMPTY(&m->foreground)))
        m->executor->ops->request_pass(m->executor);
    return 0;
}
