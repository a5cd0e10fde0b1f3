#include "daemon/desk/overview.h"

#include "daemon/desk/report.h"
#include "daemon/host/run.h"
#include "daemon/users.h"

#define STATUS_JOBS 20
#define WATCH_JOBS 100

static int reply_with(struct call *call, json_t *jobs)
{
    struct daemon *d = call->daemon;
    int64_t total = 0, running = 0;
    for (size_t i = 0; i < d->queue->account_count; i++)
        total += user_get(d, d->queue->accounts[i]->owner)->live_jobs;
    const struct run *run;
    TAILQ_FOREACH (run, &d->runs, link)
        running++;
    return json_object_update_new(call->reply.body, json_pack("{sO sI sI}", "jobs", jobs, "running",
                                                              (json_int_t)running, "waiting",
                                                              (json_int_t)(total - running)));
}

int op_overview(struct call *call, struct error *err)
{
    AUTO_JSON json_t *jobs = json_array();
    struct job_filter live = job_filter_all();
    live.live_only = true;
    return report_jobs(call, &live, STATUS_JOBS, jobs, err) < 0 ? -1 : reply_with(call, jobs);
}

static bool is_waiting(const json_t *job)
{
    enum job_state state = job_state_from_name(json_get_string(job, "state", ""));
    return state == JOB_QUEUED || state == JOB_HELD;
}

/* A long queue of older jobs must not push a running one off the list. */
static int list_jobs(struct call *call, json_t *jobs, struct error *err)
{
    AUTO_JSON json_t *oldest = json_array();
    struct job_filter live = job_filter_all();
    live.live_only = true;
    if (report_jobs(call, &live, WATCH_JOBS, oldest, err) < 0)
        return -1;
    const struct run *run;
    TAILQ_FOREACH (run, &call->daemon->runs, link) {
        if (json_array_size(jobs) < WATCH_JOBS &&
            report_job(call, run->job->ticket.id, jobs, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < json_array_size(oldest); i++) {
        if (is_waiting(json_array_get(oldest, i)))
            json_array_append(jobs, json_array_get(oldest, i));
    }
    return 0;
}

int op_long_overview(struct call *call, struct error *err)
{
    AUTO_JSON json_t *jobs = json_array();
    return list_jobs(call, jobs, err) < 0 ? -1 : reply_with(call, jobs);
}
