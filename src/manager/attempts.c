#include "manager/attempts.h"

#include "base/alloc.h"
#include "base/random.h"
#include "manager/foreground.h"
#include "manager/grants.h"
#include "manager/idle.h"
#include "manager/refusals.h"
#include "manager/snapshot.h"
#include "manager/transition.h"
#include "place/explain.h"
#include "place/place.h"

int attempt_start(struct manager *m, struct job *job, const struct grant *grant,
                  struct job_id overtook, struct error *err)
{
    char token[RANDOM_NAME_SIZE];
    random_name(token);
    job->attempt = attempt_new(token, grant, m->clock.wall_ms());
    job->attempt->overtook = overtook;
    job->attempt->end_by_ms = job->entry.end_by_ms;
    /* A host may find that the cards are not free after all. */
    job->attempt->no_wait =
        job->submission->no_wait && (m->executor->remote || job_is_foreground(job));

    struct executor *executor = m->executor;
    if (executor->ops->start(executor, job, err) == 0) {
        if (job_transition(m, &job, 1, (struct transition){.state = JOB_RUNNING}, err) == 0) {
            job->submission->no_wait = false;
            return 0;
        }
        executor->ops->abandon(executor, job);
    }
    attempt_free(TAKE(job->attempt));
    return -1;
}

/* The next status has all of this again, so a failure to store it loses nothing. */
static void save(struct manager *m, struct job *job, bool clearing)
{
    if (clearing && job->state == JOB_RUNNING)
        IGNORE(job_transition(m, &job, 1, (struct transition){.state = JOB_CLEARING}, NULL));
    else
        IGNORE(job_save_attempt(m, job, NULL));
}

static void pass_on_stop(struct manager *m, struct job *job)
{
    save(m, job, true);
    store_want_sync(m->store);
    m->executor->ops->stop(m->executor, job);
}

void attempt_stop(struct manager *m, struct job *job, enum stop_cause cause, const char *reason)
{
    struct attempt *attempt = job->attempt;
    /* Whatever else is ending the job could yet requeue it, and a cancel is final. */
    if (cause == STOP_CANCELLED && (attempt->stop.cause != STOP_CANCELLED || attempt->comeback)) {
        attempt->stop.cause = STOP_NONE;
        attempt->comeback = COMEBACK_NONE;
    }
    if (stop_set(&attempt->stop, cause, reason))
        pass_on_stop(m, job);
}

static void stop_to_come_back(struct manager *m, struct job *job, enum comeback comeback,
                              const char *reason)
{
    struct attempt *attempt = job->attempt;
    /* Its hosts may have heard an earlier reason, and will report that one. */
    if (attempt->stop.cause != STOP_CANCELLED) {
        attempt->stop.cause = STOP_NONE;
        stop_set(&attempt->stop, STOP_CANCELLED, reason);
    }
    attempt->comeback = comeback;
    pass_on_stop(m, job);
}

void attempt_preempt_for(struct manager *m, struct job *victim, const char *reason)
{
    victim->attempt->record.preempted = true;
    stop_to_come_back(m, victim, job_is_foreground(victim) ? COMEBACK_NONE : COMEBACK_PREEMPTED,
                      reason);
}

void attempt_preempt(struct manager *m, struct job *victim, struct job *displacer)
{
    AUTO_PROGRESS struct job_progress progress = {0};
    job_progress_copy(&progress, job_progress_of(displacer));
    job_progress_add_preempted(&progress, victim->entry.id);
    IGNORE(job_store_progress(displacer, &progress, NULL)); /* it is only for reports */
    job_take_progress(displacer, &progress);

    AUTO_FREE char *reason = xasprintf("preempted by %s of %s", displacer->entry.name,
                                       displacer->submission->owner->name.text);
    victim->attempt->record.preempted_by = displacer->entry.id;
    attempt_preempt_for(m, victim, reason);
}

int attempt_requeue(struct manager *m, struct job *job, const char *reason, int64_t nonce,
                    struct error *err)
{
    AUTO_PROGRESS struct job_progress progress = {0};
    job_progress_copy(&progress, job_progress_of(job));
    progress.nonce = nonce;
    if (transaction_begin(m->store, err) < 0)
        return -1;
    int result = job_store_progress(job, &progress, err);
    if (result == 0) {
        job_take_progress(job, &progress);
        stop_to_come_back(m, job, COMEBACK_REQUEUE, reason);
        result = job_save_attempt(m, job, err);
    }
    return transaction_end(m->store, result, err);
}

static int describe_row(const struct job_row *row, void *context, struct error *err)
{
    struct job_launch *launch = context;
    launch->line = xstrdup(row->line);
    return job_row_spec(row, &launch->spec, err);
}

int attempt_describe(struct manager *m, const struct job *job, struct job_launch *launch,
                     struct error *err)
{
    const struct grant *grant = &job->attempt->record.grant;
    launch->id = job->entry.id;
    launch->rendezvous = job->attempt->rendezvous;
    grant_hosts(grant, &launch->hosts);
    struct job_filter filter = job_filter_id(launch->id);
    if (store_each(m->store, &filter, describe_row, launch, err) < 0)
        return -1;
    if (!launch->spec.name)
        return error_set(err, ERROR_INVALID, "%s is missing from the store", job->entry.name);
    job_spec_specialise(&launch->spec, launch->id);
    launch->attempt = job_progress_of(job)->attempts + 1;
    /* On its first host, a foreground job has its client's environment. */
    if ((!job_is_foreground(job) || m->executor->remote) &&
        store_environment(m->store, launch->id.number, &launch->environment, err) < 0)
        return -1;
    if (!launch->spec.exec.wants_manifest)
        return 0;
    launch->tasks = grant_tasks_to_json(m, grant, job_request(job));
    return store_script(m->store, launch->id.number, &launch->script, err);
}

void attempt_note_launch(struct manager *m, const struct job *job)
{
    job_emit(m, JOB_LAUNCHED, job);
}

static struct attempt_rules rules_of(const struct manager *m, const struct job *job)
{
    return (struct attempt_rules){job->description->requeue, job->submission->ends_with_rank0,
                                  m->executor->remote};
}

/* The host's own manager knows at once what its node has found. */
static bool has_room_elsewhere(struct manager *m, const struct job *job)
{
    if (m->executor->remote || m->paused)
        return false;
    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    snapshot_take(&snapshot, m, job->submission->parent, POOL_FULL);
    return place_fits(snapshot.pass.pool, job_request(job));
}

static bool earns_retry(const struct job *job, const struct job_outcome *outcome)
{
    const struct attempt *attempt = job->attempt;
    bool cancelled = !attempt->comeback && (attempt->stop.cause == STOP_CANCELLED ||
                                            attempt->record.stop_cause == STOP_CANCELLED);
    /* After a restore, there may have been later attempts that nobody knows of. */
    return attempt->began && !cancelled && !attempt->restored &&
           retry_is_due(job->description->retry, job_progress_of(job)->retries, outcome->state,
                        attempt->record.warned);
}

static int finish(struct manager *m, struct job *job, struct error *err)
{
    const struct attempt *attempt = job->attempt;
    AUTO_OUTCOME struct job_outcome outcome =
        attempt_judge(attempt, rules_of(m, job), m->clock.wall_ms());
    bool turned_away = outcome.state == JOB_QUEUED && attempt->no_wait && !attempt->began;
    job->submission->no_wait = turned_away && has_room_elsewhere(m, job);
    if (turned_away && !job->submission->no_wait) {
        struct error no_room;
        error_set(&no_room, ERROR_BUSY, "no room: %s",
                  outcome.reason ? outcome.reason : "it could not be started");
        foreground_refuse(job->submission, &no_room);
        job_outcome_clear(&outcome);
        outcome = job_outcome_of(JOB_CANCELLED, no_room.text);
    }
    struct transition to = {outcome.state, outcome.reason, .outcome = &outcome};
    bool comes_back = attempt_comes_back(attempt, &outcome);
    to.uses_retry = !comes_back && earns_retry(job, &outcome);
    to.state = comes_back || to.uses_retry ? JOB_QUEUED : to.state;
    /* It ended by itself before the preemption reached it. */
    if (!job_is_foreground(job) && !comes_back) {
        job->attempt->record.preempted = false;
        job->attempt->record.preempted_by = NO_JOB;
    }
    if (job_transition(m, &job, 1, to, err) < 0)
        return -1;
    return outcome.state == JOB_QUEUED ? refusals_fail_if_hopeless(job, err) : 0;
}

int attempt_report(struct manager *m, struct job *job, const char *host_name,
                   const struct node_status *status, struct error *err)
{
    struct attempt *attempt = job->attempt;
    struct attempt_host *host = attempt_find_host(attempt, host_name);
    bool goes_on = job_state_active(status->outcome.state);
    if (!host || (host->ended && goes_on))
        return 0;
    struct node_status given_back = *status;
    if (refusal_is_worth_waiting_out(job, host_name, status)) {
        given_back.outcome.state = JOB_QUEUED;
        given_back.began = false;
        given_back.refused = true;
        status = &given_back;
    }
    if (status->refused && refusal_add(job, host_name, status, err) < 0)
        return -1;
    attempt->restored = attempt->restored && !(goes_on && status->began);
    bool decided = !host->ended && attempt_take_status(attempt, host, status, rules_of(m, job));
    if (attempt_all_ended(attempt))
        return finish(m, job, err);

    if (decided && !attempt->stop.cause) {
        AUTO_FREE char *ended_there = xasprintf("it has ended on %s", host_name);
        const char *reason = attempt->outcome.reason;
        attempt_stop(m, job, STOP_PEER_ENDED, reason ? reason : ended_there);
        return 0;
    }
    bool proceeds = !attempt->may_begin && !attempt->stop.cause && attempt_all_ready(attempt);
    attempt->may_begin = attempt->may_begin || proceeds;
    host->heard_ms = m->clock.steady_ms();
    if (status->outcome.state == JOB_RUNNING)
        idle_review(m, job);
    save(m, job, attempt->host_count == 1 && status->outcome.state == JOB_CLEARING);
    if (proceeds)
        m->executor->ops->proceed(m->executor, job);
    return 0;
}

bool attempts_cancel_inside(struct manager *m, struct job_id parent)
{
    static const char reason[] = "the job that it ran inside has ended";
    if (!queue_of_parent(m, parent))
        return true;
    for (struct submission *s = TAILQ_FIRST(&m->foreground), *next; s; s = next) {
        next = TAILQ_NEXT(s, link);
        struct job *job = s->jobs;
        if (!job_id_equal(s->parent, parent))
            continue;
        if (job->attempt)
            attempt_stop(m, job, STOP_CANCELLED, reason);
        else
            IGNORE(job_transition(m, &job, 1, (struct transition){JOB_CANCELLED, .reason = reason},
                                  NULL));
    }
    return !queue_of_parent(m, parent);
}

void attempts_list_holders(struct manager *m, struct holders *holders)
{
    for (size_t i = 0; i < m->queue->running_count; i++) {
        const struct job *job = job_of_entry(m->queue->running[i]);
        *ARRAY_PUSH(holders->items, holders->count) =
            (struct holder){job->entry.id, user_get(m, job->submission->owner->uid)->name,
                            &job->entry.grant, job_deadline_ms(job)};
    }
}
