#include "manager/limits.h"

#include <inttypes.h>

#include "manager/reservations.h"

struct job_limits limits_of_job(const struct manager *m, const struct user *user,
                                const char *project)
{
    const struct limits_config *config = &m->config->limits;
    return (struct job_limits){user, limits_find_project(config, project),
                               limits_of_user(config, user->name.text, user->uid, project)};
}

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

bool limits_count_gpus_of(const struct manager *m, const struct job_sched *sched)
{
    const struct booking *booking = booking_find(m, sched->reservation);
    return !sched->preemptible && !(booking && booking->by_admin);
}

int limits_check_gpus(const struct job_limits *limits, const struct request *request,
                      struct error *err)
{
    const struct project_config *project = limits->project;
    int64_t gpus = request_gpus(request);
    if (limits->most.gpus != UNKNOWN && gpus > limits->most.gpus)
        return error_set(err, ERROR_REFUSED,
                         "it asks for %" PRId64 " GPUs, and the limit for %s is %" PRId64, gpus,
                         limits->user->name.text, limits->most.gpus);
    if (project && project->limits.gpus != UNKNOWN && gpus > project->limits.gpus)
        return error_set(err, ERROR_REFUSED,
                         "it asks for %" PRId64
                         " GPUs, and the limit for the project %s is %" PRId64,
                         gpus, project->name, project->limits.gpus);
    return 0;
}

int limits_check_priority(const struct job_limits *limits, int priority, struct error *err)
{
    if (limits->most.priority == UNKNOWN || priority <= limits->most.priority)
        return 0;
    return error_set(err, ERROR_REFUSED, "--priority is %d, and the limit for %s is %" PRId64,
                     priority, limits->user->name.text, limits->most.priority);
}

int limits_apply_time(const struct job_limits *limits, struct rpc *rpc, struct request *request,
                      struct error *err)
{
    int64_t most_s = limits->most.time_s, usual_s = limits->most.default_time_s;
    if (most_s != UNKNOWN && request->time_limit_s > most_s)
        return error_set(err, ERROR_REFUSED, "--time is %s, and the limit for %s is %s",
                         duration_label(request->time_limit_s).text, limits->user->name.text,
                         duration_label(most_s).text);
    bool has_default = usual_s != UNKNOWN && (most_s == UNKNOWN || usual_s < most_s);
    if (request->time_limit_s || (!has_default && most_s == UNKNOWN))
        return 0;
    request->time_limit_s = has_default ? usual_s : most_s;
    rpc_notice(rpc, "with no --time it gets the %s, %s",
               has_default ? "default" : "longest allowed",
               duration_label(request->time_limit_s).text);
    return 0;
}

int limits_apply_ram(const struct job_limits *limits, const struct request *request,
                     struct job_sched *sched, struct error *err)
{
    int64_t most_mib = limits->most.ram_mib;
    double asked_mib = 0;
    for (size_t i = 0; i < request->group_count; i++)
        asked_mib += (double)request->groups[i].count * (double)request->groups[i].ram_mib;
    if (most_mib != UNKNOWN && asked_mib > (double)most_mib)
        return error_set(err, ERROR_REFUSED,
                         "it asks for %.0f MiB of RAM, and the limit for %s is %" PRId64 " MiB",
                         asked_mib, limits->user->name.text, most_mib);
    sched->ram_limit_mib = MAX(most_mib, 0);
    return 0;
}

/* A long grace would be a way round the time limit. */
int64_t limits_longest_grace_s(const struct manager *m, const struct job_limits *limits)
{
    return MAX(m->config->kill_grace_s, limits->most.grace_s);
}

void limits_apply_grace(const struct manager *m, const struct job_limits *limits, struct rpc *rpc,
                        struct job_sched *sched)
{
    int64_t usual_s = m->config->kill_grace_s, most_s = limits_longest_grace_s(m, limits);
    if (sched->grace_s <= most_s || rpc->caller.is_admin)
        return;
    sched->grace_s = most_s == usual_s ? UNKNOWN : most_s;
    rpc_notice(rpc, "from TERM to KILL it gets the longest allowed, %s",
               duration_label(most_s).text);
}
