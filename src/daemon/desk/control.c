#include "daemon/desk/control.h"

#include <signal.h>

#include "base/alloc.h"
#include "daemon/host/run.h"
#include "daemon/operations.h"
#include "daemon/users.h"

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

static int select_jobs(const struct call *call, const char *deed, struct selection *selection,
                       struct error *err)
{
    struct daemon *d = call->daemon;
    if (id_from_json(json_object_get(call->request.body, "id"), &selection->id, err) < 0)
        return -1;
    selection->jobs = jobs_find(d, selection->id, &selection->count);
    if (selection->count)
        return call_check_owner(call, selection->jobs[0]->submission->owner->uid, deed,
                                selection->id, err);
    struct tally tally;
    if (store_tally(d->store, selection->id, tally.in_state, err) < 0)
        return -1;
    selection->ended_as = tally_state(&tally);
    return tally_total(&tally) ? 0 : no_such_job(selection->id, err);
}

static int too_late(const struct selection *selection, struct error *err)
{
    return error_set(err, ERROR_REFUSED, "job %s has already ended, as %s",
                     job_id_label(selection->id).text, job_state_name(selection->ended_as));
}

/* Moves those that wait to the front, and counts them. */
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

static void select_own(const struct call *call, struct selection *selection)
{
    const struct map *all = &call->daemon->submissions;
    AUTO_FREE void **submissions = map_values(all);
    for (size_t i = 0; i < all->count; i++) {
        const struct submission *submission = submissions[i];
        for (size_t j = 0; submission->owner->uid == call->peer.uid && j < submission->count; j++) {
            if (!job_state_ended(submission->jobs[j].state))
                *ARRAY_PUSH(selection->jobs, selection->count) = &submission->jobs[j];
        }
    }
}

int op_cancel(struct call *call, struct error *err)
{
    struct daemon *d = call->daemon;
    AUTO_SELECTION struct selection selection = {.ended_as = JOB_CANCELLED};
    if (json_get_bool(call->request.body, "all"))
        select_own(call, &selection);
    else if (select_jobs(call, "cancel it", &selection, err) < 0)
        return -1;
    if (selection.count == 0)
        return selection.ended_as == JOB_CANCELLED ? 0 : too_late(&selection, err);
    AUTO_FREE char *reason = xasprintf("cancelled by %s", user_get(d, call->peer.uid)->name.text);
    size_t waiting = waiting_first(&selection);
    for (size_t i = waiting; i < selection.count; i++)
        d->ground->cancel(d, selection.jobs[i]->run, reason);
    return jobs_move(d, selection.jobs, waiting, JOB_CANCELLED, reason, err);
}

static int move_waiting(struct call *call, const char *deed, enum job_state state,
                        struct error *err)
{
    AUTO_SELECTION struct selection selection = {0};
    if (select_jobs(call, deed, &selection, err) < 0)
        return -1;
    if (selection.count == 0)
        return too_late(&selection, err);
    size_t waiting = waiting_first(&selection);
    if (waiting == 0)
        return error_set(err, ERROR_REFUSED, "job %s has already started",
                         job_id_label(selection.id).text);
    if (waiting < selection.count && state == JOB_HELD)
        call_notice(call, "%zu of its members had started, and go on", selection.count - waiting);
    for (size_t i = 0; i < waiting && !call_is_admin(call); i++) {
        const struct job *job = selection.jobs[i];
        if (job->state == JOB_HELD && job->held_by != UNKNOWN && job->held_by != call->peer.uid)
            return error_set(
                err, ERROR_DENIED, "%s was held by %s; only an administrator may release it",
                job->ticket.name, user_get(call->daemon, (uid_t)job->held_by)->name.text);
    }
    return state == JOB_HELD ? jobs_hold(call->daemon, selection.jobs, waiting, call->peer.uid, err)
                             : jobs_move(call->daemon, selection.jobs, waiting, state, NULL, err);
}

int op_hold(struct call *call, struct error *err)
{
    return move_waiting(call, "hold it", JOB_HELD, err);
}

int op_release(struct call *call, struct error *err)
{
    return move_waiting(call, "release it", JOB_QUEUED, err);
}

int op_signal(struct call *call, struct error *err)
{
    struct daemon *d = call->daemon;
    int64_t signal = json_get_integer(call->request.body, "signal", 0);
    if (signal < 1 || signal > SIGRTMAX)
        return error_set(err, ERROR_INVALID, "that is no signal");
    d->ground->refresh(d);
    AUTO_SELECTION struct selection selection = {0};
    if (select_jobs(call, "signal it", &selection, err) < 0)
        return -1;
    if (selection.count == 0)
        return too_late(&selection, err);
    size_t signalled = 0;
    for (size_t i = 0; i < selection.count; i++)
        signalled +=
            selection.jobs[i]->run && d->ground->signal(d, selection.jobs[i]->run, (int)signal);
    return signalled ? 0
                     : error_set(err, ERROR_REFUSED, "job %s is not running",
                                 job_id_label(selection.id).text);
}

void control_client_gone(struct daemon *d, struct submission *submission)
{
    static const char reason[] = "its 'gpulot run' went away";
    struct job *job = &submission->jobs[0];
    if (submission->call)
        TAKE(submission->call)->foreground = NULL;
    if (!job->run) {
        job_requeue(d, job);
        /* If the store refuses, a later turn finds that the client is dead and tries again. */
        IGNORE(jobs_move(d, &job, 1, JOB_CANCELLED, reason, NULL));
    } else if (job->run->phase == RUN_STARTING) {
        d->ground->cancel(d, job->run, reason);
    } else {
        job->run->suspect = true;
        d->changes++;
    }
}
