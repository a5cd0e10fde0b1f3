/* The requests that act on jobs which have not ended. */
#include <signal.h>

#include "base/alloc.h"
#include "manager/attempts.h"
#include "manager/handlers.h"
#include "manager/selection.h"
#include "manager/transition.h"

int handle_cancel(struct manager *m, struct rpc *rpc, struct error *err)
{
    AUTO_SELECTION struct selection selection = {0};
    if (selection_read(&selection, m, rpc, "cancel it", err) < 0)
        return -1;
    if (selection.count == 0 && (selection.by_selector || selection.ended_as != JOB_CANCELLED))
        return selection_explain_none(&selection, rpc, err);
    AUTO_FREE char *reason =
        xasprintf(CANCEL_REASON_START "%s", user_get(m, rpc->caller.uid)->name.text);
    size_t waiting = selection_put_waiting_first(&selection);
    for (size_t i = waiting; i < selection.count; i++)
        attempt_stop(m, selection.jobs[i], STOP_CANCELLED, reason);
    return job_transition(m, selection.jobs, waiting,
                          (struct transition){JOB_CANCELLED, .reason = reason}, err);
}

/* Narrows the selection to its waiting jobs, and sets *started to how many others it had. */
static int select_waiting(struct manager *m, struct rpc *rpc, const char *deed,
                          struct selection *selection, size_t *started, struct error *err)
{
    if (selection_read(selection, m, rpc, deed, err) < 0)
        return -1;
    if (selection->count == 0)
        return selection_explain_none(selection, rpc, err);
    *started = selection->count - selection_put_waiting_first(selection);
    selection->count -= *started;
    if (selection->count == 0 && !selection->by_selector)
        return error_set(err, ERROR_REFUSED, "job %s has already started",
                         job_id_label(selection->id).text);
    return 0;
}

static bool is_held_by_admin(const struct job *job)
{
    return job_holder(job) != job->submission->owner->uid;
}

int handle_hold(struct manager *m, struct rpc *rpc, struct error *err)
{
    AUTO_SELECTION struct selection selection = {0};
    size_t started = 0, count = 0;
    if (select_waiting(m, rpc, "hold it", &selection, &started, err) < 0)
        return -1;
    if (started)
        rpc_notice(rpc, "%zu of %s had started, and go on", started,
                   selection.by_selector ? "those jobs" : "its members");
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
    struct job_signal signal = {0};
    if (job_signal_read(&signal, rpc->request.body, "signal", "target", NULL) < 0 || !signal.number)
        return error_set(err, ERROR_INVALID, "that is no signal");
    manager_refresh(m);
    AUTO_SELECTION struct selection selection = {0};
    if (selection_read(&selection, m, rpc, "signal it", err) < 0)
        return -1;
    if (selection.count == 0)
        return selection_explain_none(&selection, rpc, err);
    size_t signalled = 0;
    for (size_t i = 0; i < selection.count; i++) {
        struct job *job = selection.jobs[i];
        signalled += job->attempt && executor->ops->signal(executor, job, signal);
    }
    if (signalled && rpc_flag(rpc, "resent"))
        rpc_notice(rpc, "the daemon was replaced meanwhile, so the signal may have come twice");
    return signalled ? 0
                     : error_set(err, ERROR_REFUSED, "job %s is not running",
                                 job_id_label(selection.id).text);
}
