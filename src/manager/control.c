/* The requests that act on jobs which have not ended. */
#include <signal.h>

#include "base/alloc.h"
#include "manager/attempts.h"
#include "manager/handlers.h"
#include "manager/transition.h"

struct selection {
    struct job_id id;
    struct job **jobs;
    size_t count;
    enum job_state ended_as; /* if there are none */
};

static void selection_clear(struct selection *selection)
{
    free(selection->jobs);
}
#define AUTO_SELECTION AUTO(selection_clear)

static int select_jobs(struct manager *m, const struct rpc *rpc, const char *deed,
                       struct selection *selection, struct error *err)
{
    if (rpc_job_id(rpc, &selection->id, err) < 0)
        return -1;
    selection->jobs = jobs_find(m, selection->id, &selection->count);
    if (selection->count)
        return user_check_owner(m, &rpc->caller, selection->jobs[0]->submission->owner->uid, deed,
                                selection->id, err);
    struct tally tally;
    if (store_tally(m->store, selection->id, tally.in_state, err) < 0)
        return -1;
    selection->ended_as = tally_state(&tally);
    return tally_total(&tally) ? 0 : no_such_job(selection->id, err);
}

static void select_own(const struct manager *m, uid_t uid, struct selection *selection)
{
    AUTO_FREE void **submissions = map_values(&m->submissions);
    for (size_t i = 0; i < m->submissions.count; i++) {
        const struct submission *submission = submissions[i];
        for (size_t j = 0; submission->owner->uid == uid && j < submission->count; j++) {
            if (!job_state_ended(submission->jobs[j].state))
                *ARRAY_PUSH(selection->jobs, selection->count) = &submission->jobs[j];
        }
    }
}

static int too_late(const struct selection *selection, struct error *err)
{
    return error_set(err, ERROR_REFUSED, "job %s has already ended, as %s",
                     job_id_label(selection->id).text, job_state_name(selection->ended_as));
}

/* Moves the waiting jobs to the front, and counts them. */
static size_t waiting_first(const struct selection *selection)
{
    size_t waiting = 0;
    for (size_t i = 0; i < selection->count; i++) {
        struct job *job = selection->jobs[i];
        if (job_is_waiting(job)) {
            selection->jobs[i] = selection->jobs[waiting];
            selection->jobs[waiting++] = job;
        }
    }
    return waiting;
}

int handle_cancel(struct manager *m, struct rpc *rpc, struct error *err)
{
    AUTO_SELECTION struct selection selection = {.ended_as = JOB_CANCELLED};
    if (rpc_flag(rpc, "all"))
        select_own(m, rpc->caller.uid, &selection);
    else if (select_jobs(m, rpc, "cancel it", &selection, err) < 0)
        return -1;
    if (selection.count == 0)
        return selection.ended_as == JOB_CANCELLED ? 0 : too_late(&selection, err);
    AUTO_FREE char *reason = xasprintf("cancelled by %s", user_get(m, rpc->caller.uid)->name.text);
    size_t waiting = waiting_first(&selection);
    for (size_t i = waiting; i < selection.count; i++)
        attempt_stop(m, selection.jobs[i], STOP_CANCELLED, reason);
    return job_transition(m, selection.jobs, waiting,
                          (struct transition){JOB_CANCELLED, .reason = reason}, err);
}

/* Narrows the selection to its waiting jobs, and sets *started to how many others it had. */
static int select_waiting(struct manager *m, const struct rpc *rpc, const char *deed,
                          struct selection *selection, size_t *started, struct error *err)
{
    if (select_jobs(m, rpc, deed, selection, err) < 0)
        return -1;
    if (selection->count == 0)
        return too_late(selection, err);
    *started = selection->count - waiting_first(selection);
    selection->count -= *started;
    if (selection->count == 0)
        return error_set(err, ERROR_REFUSED, "job %s has already started",
                         job_id_label(selection->id).text);
    return 0;
}

static bool is_held_by_admin(const struct job *job)
{
    return job->held_by != UNKNOWN && job->held_by != job->submission->owner->uid;
}

int handle_hold(struct manager *m, struct rpc *rpc, struct error *err)
{
    AUTO_SELECTION struct selection selection = {0};
    size_t started = 0, count = 0;
    if (select_waiting(m, rpc, "hold it", &selection, &started, err) < 0)
        return -1;
    if (started)
        rpc_notice(rpc, "%zu of its members had started, and go on", started);
    /* The owner's hold must not replace an administrator's. */
    for (size_t i = 0; i < selection.count; i++) {
        if (!is_held_by_admin(selection.jobs[i]))
            selection.jobs[count++] = selection.jobs[i];
    }
    return job_transition(m, selection.jobs, count,
                          (struct transition){JOB_HELD, .held_by = rpc->caller.uid}, err);
}

int handle_release(struct manager *m, struct rpc *rpc, struct error *err)
{
    AUTO_SELECTION struct selection selection = {0};
    size_t started = 0, count = 0;
    if (select_waiting(m, rpc, "release it", &selection, &started, err) < 0)
        return -1;
    for (size_t i = 0; i < selection.count; i++) {
        struct job *job = selection.jobs[i];
        if (is_held_by_admin(job) && !rpc->caller.is_admin)
            return error_set(err, ERROR_DENIED,
                             "%s was held by %s; only an administrator may release it",
                             job->entry.name, user_get(m, (uid_t)job->held_by)->name.text);
        if (job->state == JOB_HELD)
            selection.jobs[count++] = job;
    }
    return job_transition(m, selection.jobs, count, (struct transition){.state = JOB_QUEUED}, err);
}

int handle_signal(struct manager *m, struct rpc *rpc, struct error *err)
{
    struct executor *executor = m->executor;
    int64_t signal = json_get_integer(rpc->request.body, "signal", 0);
    if (signal < 1 || signal > SIGRTMAX)
        return error_set(err, ERROR_INVALID, "that is no signal");
    manager_refresh(m);
    AUTO_SELECTION struct selection selection = {0};
    if (select_jobs(m, rpc, "signal it", &selection, err) < 0)
        return -1;
    if (selection.count == 0)
        return too_late(&selection, err);
    size_t signalled = 0;
    for (size_t i = 0; i < selection.count; i++) {
        struct job *job = selection.jobs[i];
        signalled += job->attempt && executor->ops->signal(executor, job, (int)signal);
    }
    return signalled ? 0
                     : error_set(err, ERROR_REFUSED, "job %s is not running",
                                 job_id_label(selection.id).text);
}
