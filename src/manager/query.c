/* The requests that list and describe jobs. */
#include "base/alloc.h"
#include "manager/handlers.h"
#include "manager/report.h"
#include "manager/snapshot.h"
#include "queue/outlook.h"
#include "store/loss.h"

#define PAGE_JOBS 500
#define STATUS_JOBS 20
#define WATCH_JOBS 100

int handle_jobs(struct manager *m, struct rpc *rpc, struct error *err)
{
    const json_t *body = rpc->request.body, *from = json_object_get(body, "from");
    struct job_id only = job_id_whole(UNKNOWN);
    if (json_object_get(body, "id") && rpc_job_id(rpc, &only, err) < 0)
        return -1;
    struct job_filter filter = only.number == UNKNOWN ? job_filter_all() : job_filter_id(only);
    filter.ended_from_ms = json_get_integer(body, "ended_since_ms", UNKNOWN);
    filter.unsuccessful_only = rpc_flag(rpc, "unsuccessful");
    filter.live_only = !rpc_flag(rpc, "all") && !filter.unsuccessful_only;
    filter.owner = rpc_flag(rpc, "mine") ? (int64_t)rpc->caller.uid : UNKNOWN;
    if (from && job_id_from_json(from, &filter.first, err) < 0)
        return -1;
    json_t *jobs = json_array();
    json_object_set_new(rpc->reply.body, "jobs", jobs);
    if (!from)
        manager_refresh(m);
    int more = report_jobs(m, rpc, &filter, PAGE_JOBS, jobs, err);
    if (more > 0)
        json_object_set_new(rpc->reply.body, "next", json_string(job_id_label(filter.first).text));
    return MIN(more, 0);
}

/* Turns one member's object into one for the whole array. */
static int summarise_array(struct manager *m, struct job_id id, json_t *object, struct error *err)
{
    static const char *const of_one_member[] = {"exit_code",  "signal",         "reason",
                                                "started_at", "ended_at",       "log",
                                                "retried_as", "peak_memory_mib"};
    struct tally tally;
    if (store_tally(m->store, id, tally.in_state, err) < 0)
        return -1;
    json_t *members = json_object();
    for (enum job_state state = 0; state < JOB_STATE_COUNT; state++) {
        if (tally.in_state[state])
            json_object_set_new(members, job_state_name(state),
                                json_integer(tally.in_state[state]));
    }
    for (size_t i = 0; i < ARRAY_LEN(of_one_member); i++)
        json_object_set_new(object, of_one_member[i], json_null());
    if (tally_state(&tally) == JOB_DONE)
        json_object_set_new(object, "exit_code", json_integer(0));
    return json_object_update_new(object,
                                  json_pack("{ss ss s[] s[] so}", "id", job_id_label(id).text,
                                            "state", job_state_name(tally_state(&tally)), "gpus",
                                            "hosts", "members", members));
}

/* Members that ended before the array was altered still have its old description. */
static int take_current_description(struct manager *m, struct rpc *rpc, struct job_id id,
                                    struct error *err)
{
    static const char *const alterable[] = {"name", "priority", "request", "time_limit_s"};
    AUTO_JSON json_t *jobs = json_array();
    struct job_filter live = job_filter_id(id);
    live.live_only = true;
    if (id_is_live(m, id) && report_jobs(m, rpc, &live, 1, jobs, err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(alterable); i++)
        json_object_set(rpc->reply.body, alterable[i],
                        json_object_get(json_array_get(jobs, 0), alterable[i]));
    return 0;
}

static int show(struct manager *m, struct rpc *rpc, struct job_id id, struct error *err)
{
    AUTO_JSON json_t *jobs = json_array();
    struct job_filter filter = job_filter_id(id);
    if (report_jobs(m, rpc, &filter, 2, jobs, err) < 0)
        return -1;
    json_t *first = json_array_get(jobs, 0);
    if (!first)
        return no_such_job(id, err);
    const json_t *next_command = json_object_get(json_array_get(jobs, 1), "command");
    if (next_command && !json_equal(next_command, json_object_get(first, "command")))
        json_object_set_new(first, "command", json_null()); /* a sweep has no one command */
    json_object_update(rpc->reply.body, first);
    if (string_equal(json_get_string(first, "id", ""), job_id_label(id).text))
        return 0;
    return take_current_description(m, rpc, id, err) < 0
               ? -1
               : summarise_array(m, id, rpc->reply.body, err);
}

int handle_show(struct manager *m, struct rpc *rpc, struct error *err)
{
    struct job_id id;
    manager_refresh(m);
    return rpc_job_id(rpc, &id, err) < 0 ? -1 : show(m, rpc, id, err);
}

static const struct job *first_waiting(const struct manager *m, struct job_id id)
{
    size_t count = 0;
    AUTO_FREE struct job **jobs = jobs_find(m, id, &count);
    for (size_t i = 0; i < count; i++) {
        if (job_is_waiting(jobs[i]))
            return jobs[i];
    }
    return NULL;
}

int handle_why(struct manager *m, struct rpc *rpc, struct error *err)
{
    json_t *reply = rpc->reply.body;
    struct job_id id;
    if (rpc_job_id(rpc, &id, err) < 0)
        return -1;
    manager_refresh(m);
    const struct job *job = first_waiting(m, id);
    if (show(m, rpc, job ? job->entry.id : id, err) < 0)
        return -1;
    json_object_update_new(
        reply, json_pack("{s[] sn sn sn}", "cards", "jobs_ahead", "earliest_start", "advice"));
    if (!job)
        return 0;

    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    snapshot_take(&snapshot, m, job->submission->parent, POOL_FULL);
    json_object_set_new(reply, "cards", snapshot_verdicts(&snapshot, &job->entry));
    if (!job->entry.job_class)
        return 0;
    size_t ahead = 0;
    int64_t start_ms = outlook_start_ms(snapshot_dry_run(&snapshot), &job->entry, &ahead);
    AUTO_TEXT struct text advice = {0};
    outlook_advice(snapshot_dry_run(&snapshot), &job->entry, &advice);
    return json_object_update_new(
        reply, json_pack("{sI so so}", "jobs_ahead", (json_int_t)ahead, "earliest_start",
                         json_time(start_ms == NEVER_MS ? UNKNOWN : start_ms), "advice",
                         json_nonempty(advice.data)));
}

static int list_oldest(struct manager *m, const struct rpc *rpc, int64_t most, json_t *jobs,
                       struct error *err)
{
    struct job_filter live = job_filter_all();
    live.live_only = true;
    manager_refresh(m);
    return report_jobs(m, rpc, &live, most, jobs, err) < 0 ? -1 : 0;
}

static int reply_with_overview(struct manager *m, struct rpc *rpc, json_t *jobs)
{
    int64_t total = 0, running = (int64_t)m->active_count;
    for (size_t i = 0; i < m->queue->account_count; i++)
        total += user_get(m, m->queue->accounts[i]->owner)->live_jobs;
    return json_object_update_new(rpc->reply.body, json_pack("{sO sI sI}", "jobs", jobs, "running",
                                                             (json_int_t)running, "waiting",
                                                             (json_int_t)(total - running)));
}

int handle_status(struct manager *m, struct rpc *rpc, struct error *err)
{
    AUTO_JSON json_t *jobs = json_array();
    struct store_loss loss;
    if (list_oldest(m, rpc, STATUS_JOBS, jobs, err) < 0 ||
        store_loss_read(m->store, &loss, err) < 0)
        return -1;
    if (store_loss_is_recent(&loss, m->clock.wall_ms()))
        rpc_notice(rpc, "%s ago, %s", age_label((m->clock.wall_ms() - loss.found_ms) / 1000).text,
                   loss.text);

    return reply_with_overview(m, rpc, jobs);
}

/* A long queue of older jobs must not push a running one off the list. */
int handle_watch(struct manager *m, struct rpc *rpc, struct error *err)
{
    AUTO_JSON json_t *jobs = json_array(), *oldest = json_array();
    if (list_oldest(m, rpc, WATCH_JOBS, oldest, err) < 0)
        return -1;
    const struct job *job;
    TAILQ_FOREACH (job, &m->active, link) {
        struct job_filter filter = job_filter_id(job->entry.id);
        if (json_array_size(jobs) < WATCH_JOBS &&
            report_jobs(m, rpc, &filter, WATCH_JOBS, jobs, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < json_array_size(oldest); i++) {
        json_t *listed = json_array_get(oldest, i);
        if (job_state_waiting(job_state_from_name(json_get_string(listed, "state", ""))))
            json_array_append(jobs, listed);
    }
    return reply_with_overview(m, rpc, jobs);
}
