#include "cluster/agent/cluster_job.h"

#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "cluster/agent/forward.h"
#include "cluster/proto/message.h"
#include "node/monitor.h"
#include "request/request_json.h"

#define NAMESPACE "part"

static struct cluster_job *cluster_job_new(struct agent *a, const char *token)
{
    struct cluster_job *job = xcalloc(1, sizeof *job);
    job->agent = a;
    STRING_COPY(job->status.record.token, token);
    map_put(&a->jobs, token, job);
    return job;
}

static void cluster_job_free(void *pointer)
{
    struct cluster_job *job = pointer;
    node_status_clear(&job->status);
    json_decref(job->description);
    strings_clear(&job->hosts);
    free(job);
}

static int forget(struct cluster_job *job, struct error *err)
{
    struct agent *a = job->agent;
    if (store_kv_put(a->node->store, NAMESPACE, job->status.record.token, NULL, err) < 0)
        return -1;
    cluster_job_free(map_remove(&a->jobs, job->status.record.token));
    return 0;
}

static int store_status(struct cluster_job *job, const struct node_status *status,
                        struct error *err)
{
    struct node_status receipted = *status;
    receipted.receipt = job->status.receipt;
    AUTO_JSON json_t *json = node_status_to_json(&receipted);
    json_object_update(json, job->description);
    json_object_set_new(json, "signalled", json_integer(job->signalled));
    AUTO_FREE char *text = json_compact(json);
    if (store_kv_put(job->agent->node->store, NAMESPACE, status->record.token, text, err) < 0)
        return -1;
    node_status_clear(&job->status);
    node_status_from_json(&job->status, json);
    return 0;
}

static void send_status(struct cluster_job *job)
{
    agent_send(job->agent, TO_CONTROLLER,
               (struct cluster_msg){MSG_STATUS, .statuses = &job->status, .status_count = 1});
}

static void note_end(struct cluster_job *job)
{
    const struct node_job *running = TAKE(job->running);
    const struct job_outcome *end = &job->status.outcome;
    struct rpc *client = running->connection.rpc;
    if (end->state == JOB_QUEUED) {
        if (running->obstacle)
            log_notice("%s is given back: %s", running->name, running->obstacle);
        return;
    }
    job->agent->ended_counts[end->state]++;
    /* A client whose command ran has read the status file for itself. */
    if (client && !job->status.began && end->reason) {
        struct error err;
        error_set(&err, ERROR_REFUSED, "%s: %s", running->name, end->reason);
        rpc_push_error(client, &err);
    }
    if (client)
        forward_finish(client);
}

static int report(struct node_job *running, const struct node_status *status, struct error *err)
{
    struct cluster_job *job = running->context;
    /* The last daemon died before the launch. After a hello the controller sends it again. */
    if (job->resumed && status->outcome.state == JOB_QUEUED && !status->began) {
        job->agent->hello_due = true;
        return forget(job, err);
    }
    bool newly_stopped = status->record.stop_cause != job->status.record.stop_cause;
    if (store_status(job, status, err) < 0)
        return -1;
    if (newly_stopped)
        store_want_sync(running->node->store);
    send_status(job);
    if (!job_state_active(status->outcome.state))
        note_end(job);
    return 0;
}

static void take_charge(struct cluster_job *job, struct node_job *running)
{
    job->running = running;
    running->report = report;
    running->context = job;
    user_get(running->node->manager, running->owner); /* so that the metrics list the user */
}

static json_t *encode_request(const struct request *request)
{
    AUTO_JSON json_t *json = request_to_json(request);
    AUTO_FREE char *text = json_compact(json);
    return json_string(text);
}

/* Only what is needed to follow the job. Its command and environment are never stored here. */
static json_t *describe(const struct node_job *running, const struct job_spec *spec)
{
    struct job_spec kept = JOB_SPEC_INIT;
    kept.sched.requeue = spec->sched.requeue;
    kept.sched.grace_s = spec->sched.grace_s;
    kept.sched.ram_limit_mib = spec->sched.ram_limit_mib;
    kept.client = spec->client;
    return json_pack("{ss so sI so so so}", "id", job_id_label(running->id).text, "job_name",
                     json_from_bytes(spec->name), "uid", (json_int_t)spec->owner, "request",
                     encode_request(running->request), "terms", job_spec_to_json(&kept), "hosts",
                     json_from_strings(&running->launch.hosts));
}

int cluster_job_add(struct agent *a, struct node_job *running, const struct job_spec *spec,
                    int64_t stamp_ms, struct error *err)
{
    struct cluster_job *job = cluster_job_new(a, running->record.token);
    job->description = describe(running, spec);
    strings_add_all(&job->hosts, &running->launch.hosts);
    job->status.receipt =
        (struct launch_receipt){stamp_ms, running->id, running->owner, job->hosts.count > 1};
    /* This first status is not sent: the controller made the grant. */
    struct node_status status = {job_outcome_of(JOB_RUNNING, NULL), running->started_ms,
                                 .record = running->record};
    if (store_status(job, &status, err) < 0) {
        cluster_job_free(map_remove(&a->jobs, running->record.token));
        return -1;
    }
    /* A power cut must not let a job run twice. A foreground one would die with its client. */
    if (!node_job_is_foreground(running))
        store_want_sync(a->node->store);
    take_charge(job, running);
    return 0;
}

void cluster_job_reject(struct agent *a, const char *token, enum job_state state,
                        const char *reason, bool refused)
{
    struct cluster_job *job = cluster_job_new(a, token);
    job->status.outcome = job_outcome_of(state, reason);
    job->status.started_ms = UNKNOWN;
    job->status.refused = refused;
    send_status(job);
}

struct cluster_job *cluster_job_find(const struct agent *a, struct job_id id)
{
    const struct node_job *running = node_job_find(a->node, id);
    return running && running->report == report ? running->context : NULL;
}

static int resume(struct cluster_job *job, json_t *stored, struct error *err)
{
    static const char *const described[] = {"id", "job_name", "uid", "request", "terms", "hosts"};
    const struct node_status *status = &job->status;
    struct job_id id;
    AUTO_SPEC struct job_spec spec = JOB_SPEC_INIT;
    AUTO_JSON json_t *json = json_loads(json_get_string(stored, "request", ""), 0, NULL);
    AUTO_REQUEST struct request *request = request_from_json(json, err);
    if (!request || job_id_from_json(json_object_get(stored, "id"), &id, err) < 0 ||
        job_spec_from_json(&spec, json_object_get(stored, "terms"), err) < 0)
        return -1;
    if (!status->record.grant.task_count)
        return error_set(err, ERROR_INVALID, "its grant is damaged");
    spec.owner = (uid_t)json_get_integer(stored, "uid", UNKNOWN);
    spec.name = json_get_bytes(stored, "job_name");
    job_client_check_boot(&spec.client, job->agent->node->boot);

    job->resumed = true;
    job->signalled = json_get_integer(stored, "signalled", 0);
    json_to_strings(json_object_get(stored, "hosts"), &job->hosts);
    job->description = json_object();
    for (size_t i = 0; i < ARRAY_LEN(described); i++)
        json_object_set(job->description, described[i], json_object_get(stored, described[i]));

    const struct job_outcome *now = &status->outcome;
    take_charge(job, node_job_new(job->agent->node, id, &spec, request, &status->record));
    job->running->started_ms = status->started_ms;
    job->running->ready = status->ready;
    job->running->rendezvous = status->rendezvous;
    struct stop stop = {attempt_record_stop_cause(&status->record, now->state, now->reason),
                        now->reason};
    node_job_resume(job->running, &stop, now->state == JOB_CLEARING);
    return 0;
}

static void read_stored(const char *token, const char *value, void *all)
{
    json_t *json = json_loads(value, 0, NULL);
    json_object_set_new(all, token, json ? json : json_null());
}

int cluster_jobs_recover(struct agent *a, struct error *err)
{
    AUTO_JSON json_t *all = json_object();
    if (store_kv_each(a->node->store, NAMESPACE, read_stored, all, err) < 0)
        return -1;
    const char *token;
    json_t *stored;
    json_object_foreach (all, token, stored) {
        if (!string_equal(json_get_string(stored, "token", ""), token) ||
            strlen(token) >= TOKEN_SIZE)
            return error_set(err, ERROR_INVALID, "the stored part %s is damaged", token);
        struct cluster_job *job = cluster_job_new(a, token);
        node_status_from_json(&job->status, stored);
        if (job_state_active(job->status.outcome.state) && resume(job, stored, err) < 0)
            return error_wrap(err, "the stored part %s", token);
    }
    return 0;
}

void cluster_jobs_free(struct agent *a)
{
    map_clear(&a->jobs, cluster_job_free);
}

/* One that cannot be forgotten now is reported again at the next hello. */
static void forget_if_ended(struct cluster_job *job)
{
    if (job && !job->running && ledger_add(&job->agent->ledger, &job->status, NULL) == 0)
        IGNORE(forget(job, NULL));
}

void cluster_jobs_forget_all(struct agent *a)
{
    size_t count = a->jobs.count;
    AUTO_FREE void **jobs = map_values(&a->jobs);
    for (size_t i = 0; i < count; i++)
        forget_if_ended(jobs[i]);
}

size_t cluster_jobs_count(const struct agent *a)
{
    size_t count = 0;
    NODE_EACH_OUTER_JOB (running, a->node)
        count += running->report == report;
    return count;
}

void cluster_jobs_add_statuses(const struct agent *a, struct node_status **statuses, size_t *count)
{
    AUTO_FREE void **jobs = map_values(&a->jobs);
    for (size_t i = 0; i < a->jobs.count; i++)
        *ARRAY_PUSH(*statuses, *count) = ((struct cluster_job *)jobs[i])->status;
}

static void begin(struct node_job *running, struct rendezvous rendezvous)
{
    if (running->may_begin || running->phase != PHASE_STARTING)
        return;
    running->may_begin = true;
    running->launch.rendezvous = rendezvous;
    /* Its time limit does not count the wait for the other hosts. */
    running->record.since_ticks = ticks_now();
    IGNORE(node_job_report(running, NULL));
}

static void retime(struct cluster_job *job, int64_t limit_s)
{
    struct node_job *running = job->running;
    if (limit_s == running->request->time_limit_s)
        return;
    node_job_retime(running, limit_s);
    json_object_set_new(job->description, "request", encode_request(running->request));
    running->unreported = true;
}

static void deliver_signals(struct cluster_job *job)
{
    for (size_t i = 0; i < job->signals.count; i++) {
        struct logged_signal next = job->signals.entries[i];
        if (next.number <= job->signalled)
            continue;
        if (!monitor_signal(job->running, next.signal))
            return;
        job->signalled = next.number;
        IGNORE(node_job_report(job->running, NULL));
    }
}

void cluster_jobs_deliver_signals(struct agent *a)
{
    NODE_EACH_OUTER_JOB (running, a->node) {
        if (running->report == report)
            deliver_signals(running->context);
    }
}

void cluster_jobs_take_message(struct agent *a, const struct cluster_msg *msg)
{
    for (size_t i = 0; msg->kind == MSG_ACK && i < msg->tokens.count; i++)
        forget_if_ended(map_get(&a->jobs, msg->tokens.items[i]));

    struct cluster_job *job = map_get(&a->jobs, msg->token);
    struct node_job *running = job ? job->running : NULL;
    if (!running)
        return;
    if (msg->kind == MSG_START) {
        begin(running, msg->rendezvous);
    } else if (((msg->kind == MSG_STOP && msg->unbegun) ||
                (msg->kind == MSG_WITHDRAW && !running->may_begin)) &&
               running->phase == PHASE_STARTING) {
        node_job_give_back(running, NULL, OBSTACLE_NONE);
    } else if (msg->kind == MSG_WARN_IDLE) {
        monitor_warn_of_idleness(running, msg->left_s);
    } else if (msg->kind == MSG_RETIME) {
        retime(job, msg->time_limit_s);
    } else if (msg->kind == MSG_STOP) {
        running->record.preempted = msg->preempted;
        node_job_stop(running, STOP_CANCELLED, msg->reason ? msg->reason : "cancelled");
    } else if (msg->kind == MSG_SIGNAL) {
        job->signals = msg->signals;
        running->needs_poll = true;
        if (monitor_follow(running))
            deliver_signals(job);
    }
}
