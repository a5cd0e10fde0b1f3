#include "manager/foreground.h"

#include "base/alloc.h"
#include "manager/snapshot.h"
#include "manager/transition.h"

/* If the store refuses, a later check finds that the client has gone and tries again. */
static void cancel_for_client(struct submission *submission)
{
    struct transition to = {JOB_CANCELLED, .reason = "its 'gpulot run' went away"};
    struct job *job = submission->jobs;
    IGNORE(job_transition(submission->manager, &job, 1, to, NULL));
}

/* Once the job has a grant, its node watches the client. */
static void on_close(struct rpc_watch *watch, enum rpc_close how)
{
    struct submission *submission = CONTAINER_OF(watch, struct submission, connection);
    job_update_eligibility(submission->jobs);
    if (how == RPC_HUNG_UP && job_is_waiting(submission->jobs))
        cancel_for_client(submission);
}

void foreground_attach(struct submission *submission, struct rpc *rpc)
{
    rpc_attach(rpc, &submission->connection, on_close);
    submission->detached_ms = 0;
}

struct submission *foreground_of(const struct rpc *rpc)
{
    struct rpc_watch *watch = rpc_find_watch(rpc, on_close);
    return watch ? CONTAINER_OF(watch, struct submission, connection) : NULL;
}

bool foreground_reattach(struct manager *m, struct rpc *rpc)
{
    struct submission *submission;
    TAILQ_FOREACH (submission, &m->foreground, link) {
        if (process_equal(submission->client, rpc->caller.process) && !submission->connection.rpc &&
            submission->owner->uid == rpc->caller.uid)
            break;
    }
    if (!submission)
        return false;
    foreground_attach(submission, rpc);
    foreground_set_suspended(submission, false);
    return true;
}

void foreground_refuse(struct submission *submission, const struct error *failure)
{
    if (submission->connection.rpc)
        rpc_push_error(submission->connection.rpc, failure);
    rpc_detach(&submission->connection);
}

void foreground_set_suspended(struct submission *submission, bool suspended)
{
    submission->suspended = suspended;
    submission_update_eligibility(submission);
}

void foreground_check_clients(struct manager *m)
{
    for (struct submission *s = TAILQ_FIRST(&m->foreground), *next; s; s = next) {
        next = TAILQ_NEXT(s, link);
        if (!job_is_waiting(s->jobs))
            continue;
        enum client_state state = m->executor->ops->client_state(m->executor, s);
        if (state == CLIENT_GONE)
            cancel_for_client(s);
        else if (s->suspended != (state == CLIENT_SUSPENDED))
            foreground_set_suspended(s, state == CLIENT_SUSPENDED);
    }
}

bool foreground_has_new_client(const struct manager *m)
{
    const struct submission *s;
    TAILQ_FOREACH (s, &m->foreground, link) {
        if (s->connection.rpc && !s->last_reason && job_is_waiting(s->jobs))
            return true;
    }
    return false;
}

void foreground_tell_reasons(struct manager *m)
{
    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    struct submission *s;
    TAILQ_FOREACH (s, &m->foreground, link) {
        struct rpc *rpc = s->connection.rpc;
        if (!rpc || !job_is_waiting(s->jobs) || rpc_is_backed_up(rpc) ||
            (s->last_reason && !m->deep_pass_due))
            continue;
        AUTO_TEXT struct text reason = {0};
        snapshot_explain(&snapshot, m, s->jobs, &reason);
        if (s->last_reason && string_equal(s->last_reason, text_get(&reason)))
            continue;
        AUTO_MESSAGE struct message message = {
            .body = json_pack("{ss so}", "id", job_id_label(s->jobs->entry.id).text, "waiting",
                              json_from_bytes(text_get(&reason)))};
        rpc_push(rpc, &message);
        free(s->last_reason);
        s->last_reason = text_take(&reason);
    }
}
