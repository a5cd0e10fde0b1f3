#include "manager/limits.h"

#include <inttypes.h>

int limits_check_jobs(const struct user *user, size_t count, struct error *err)
{
    if (user->limits_unknown) {
        AUTO_TEXT struct text reason = {0};
        user_explain_unknown_limits(user, &reason);
        return error_set(err, ERROR_BUSY, "%s", reason.data);
    }
    if (count && user->live_jobs + (int64_t)count > user->limits.jobs)
        return error_set(err, ERROR_REFUSED,
                         "%s has %" PRId64 " jobs that have not ended, and the limit is %" PRId64,
                         user->name.text, user->live_jobs, user->limits.jobs);
    return 0;
}

int limits_check_gpus(const struct user *user, const struct job_sched *sched,
                      const struct request *request, struct error *err)
{
    if (user->limits.gpus == UNKNOWN || request_gpus(request) <= user->limits.gpus ||
        sched->preemptible)
        return 0;
    return error_set(err, ERROR_REFUSED,
                     "it asks for %" PRId64 " GPUs, and the limit for %s is %" PRId64,
                     request_gpus(request), user->name.text, user->limits.gpus);
}

int limits_check_priority(const struct user *user, int priority, struct error *err)
{
    if (user->limits.priority == UNKNOWN || priority <= user->limits.priority)
        return 0;
    return error_set(err, ERROR_REFUSED, "--priority is %d, and the limit for %s is %" PRId64,
                     priority, user->name.text, user->limits.priority);
}

int limits_apply_time(const struct user *user, struct rpc *rpc, struct request *request,
                      struct error *err)
{
    int64_t most_s = user->limits.time_s;
    if (most_s != UNKNOWN && request->time_limit_s > most_s)
        return error_set(err, ERROR_REFUSED, "--time is %s, and the limit for %s is %s",
                         duration_label(request->time_limit_s).text, user->name.text,
                         duration_label(most_s).text);
    if (most_s != UNKNOWN && !request->time_limit_s) {
        request->time_limit_s = most_s;
        rpc_notice(rpc, "with no --time it gets the longest allowed, %s",
                   duration_label(most_s).text);
    }
    return 0;
}

/* A long grace would be a way round the time limit. */
void limits_apply_grace(const struct manager *m, const struct user *user, struct rpc *rpc,
                        struct job_sched *sched)
{
    int64_t usual_s = m->config->kill_grace_s, most_s = MAX(usual_s, user->limits.grace_s);
    if (sched->grace_s <= most_s || rpc->caller.is_admin)
        return;
    sched->grace_s = most_s == usual_s ? UNKNOWN : most_s;
    rpc_notice(rpc, "from TERM to KILL it gets the longest allowed, %s",
               duration_label(most_s).text);
}
