#include "node/node_job.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/environment.h"
#include "base/file.h"
#include "claim/claim.h"
#include "node/job_file.h"
#include "node/modes.h"
#include "node/monitor.h"
#include "node/scan.h"
#include "node/shares.h"
#include "node/turns.h"
#include "rpc/server.h"
#include "worker/worker.h"

#define ANCESTORS_MAX 256

struct node_job *node_job_new(struct local_node *n, struct job_id id, const struct job_spec *spec,
                              const struct request *request, const struct attempt_record *record)
{
    struct node_job *job = xcalloc(1, sizeof *job);
    *job = (struct node_job){
        .node = n,
        .id = id,
        .job_name = xstrdup(spec->name),
        .owner = spec->owner,
        .request = request_copy(request),
        .requeue = spec->sched.requeue,
        .grace_s = spec->sched.grace_s,
        .ram_limit_mib = spec->sched.ram_limit_mib,
        .parent = node_job_find(n, spec->client.parent),
        .client = spec->client.process,
        .launch = JOB_LAUNCH_INIT,
        .found_file = -1,
        .limit_sent_s = UNKNOWN,
        .created_ms = clock_steady_ms(),
    };
    snprintf(job->name, sizeof job->name, "job %.40s", job_id_label(id).text);
    attempt_record_copy(&job->record, record);
    TAILQ_INSERT_TAIL(&n->jobs, job, link);
    return job;
}

void node_job_free(struct node_job *job)
{
    TAILQ_REMOVE(&job->node->jobs, job, link);
    rpc_detach(&job->connection);
    for (size_t i = 0; i < job->claim_count; i++)
        fd_close(&job->claims[i]);
    fd_close(&job->found_file);
    worker_cancel(job->directory_check);
    job_scripts_clear(&job->scripts);
    free(job->claims);
    free(job->job_name);
    request_free(job->request);
    attempt_record_clear(&job->record);
    job_launch_clear(&job->launch);
    tree_clear(&job->tree);
    free(job->stop.reason);
    free(job->obstacle);
    free(job);
}

void node_job_abandon(struct node_job *job)
{
    job_file_remove(job);
    node_job_free(job);
}

static int claim_cards(struct node_job *job, struct error *err)
{
    const struct grant *grant = &job->record.grant;
    int result = 0;
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct grant_gpu *card = &grant->gpus[i];
        if (grant_find(grant, card->card_uuid) != card)
            continue; /* another slice of the same card */
        int claim = claim_take(job->node->claims, card->card_uuid, err);
        if (claim < 0)
            result = error_wrap(err, "%s", card->card_uuid);
        else
            *ARRAY_PUSH(job->claims, job->claim_count) = claim;
    }
    return result;
}

static int check_turn(const struct node_job *job, struct error *err)
{
    const struct grant *grant = &job->record.grant;
    for (size_t i = 0; !job->parent && i < grant->gpu_count; i++) {
        if (turns_check(job->node, grant->gpus[i].card_uuid, err) < 0)
            return error_wrap(err, "%s", grant->gpus[i].card_uuid);
    }
    return 0;
}

int node_job_take_cards(struct node_job *job, struct error *err)
{
    struct local_node *n = job->node;
    struct attempt_record *record = &job->record;
    STRING_COPY(record->boot, n->boot);
    record->since_ticks = ticks_now();
    /* A job inside another stays in that one's cgroup, and so under its limits. */
    record->confined = n->cgroups && !job->parent;
    record->steerable = !node_job_is_foreground(job) || job->launch.spec.client.steerable;
    record->share_level = shares_level(n, &record->grant);
    if (check_turn(job, err) == 0 && claim_cards(job, err) == 0) {
        job->granted_after_scan = n->scans_done;
        if (record->grant.gpu_count && !job->parent)
            job->listed_at_scan = node_want_processes(n, &record->grant);
        AUTO_CLOSE int file = job_file_create(job, err);
        return file < 0 ? -1 : modes_prepare(n, &record->grant, job->request->mode, err);
    }
    n->has_other_managers = true;
    if (err->kind == ERROR_BUSY)
        node_want_scan(n);
    return -1;
}

void node_job_resume(struct node_job *job, const struct stop *stop, bool clearing)
{
    job->phase = PHASE_RUNNING;
    job->needs_poll = job->may_begin = true;
    job->clearing = clearing;
    job->stop = (struct stop){stop->cause, xstrdup(stop->reason)};
    job->record.confined = job->record.confined && job->node->cgroups;
    job->earlier_boot = !string_equal(job->record.boot, job->node->boot);
    /* A job that still runs has held its claims itself. Otherwise they may be another's by now. */
    IGNORE(claim_cards(job, NULL));
}

void node_jobs_renew_claims(struct local_node *n)
{
    struct node_job *job;
    TAILQ_FOREACH (job, &n->jobs, link) {
        bool removed = false;
        for (size_t i = 0; i < job->claim_count; i++)
            removed = removed || claim_was_removed(job->claims[i]);
        if (!removed)
            continue;
        size_t count = job->claim_count;
        AUTO_FREE int *old = TAKE(job->claims);
        job->claim_count = 0;
        IGNORE(claim_cards(job, NULL));
        while (count)
            fd_close(&old[--count]);
    }
}

static void on_client_close(struct rpc_watch *watch, enum rpc_close how)
{
    struct node_job *job = CONTAINER_OF(watch, struct node_job, connection);
    if (how == RPC_SHUTDOWN)
        return;
    if (job->phase == PHASE_STARTING)
        node_job_stop(job, STOP_CANCELLED, "its 'gpulot run' went away");
    job->needs_poll = true;
    rpc_server_wake(job->node->server);
}

void node_job_attach_client(struct node_job *job, struct rpc *rpc)
{
    rpc_attach(rpc, &job->connection, on_client_close);
}

struct node_job *node_job_of_client(const struct rpc *rpc)
{
    struct rpc_watch *watch = rpc_find_watch(rpc, on_client_close);
    return watch ? CONTAINER_OF(watch, struct node_job, connection) : NULL;
}

int node_job_report(struct node_job *job, struct error *err)
{
    job->record.stop_cause = job->stop.cause;
    const struct node_status status = {
        .outcome = {job->clearing ? JOB_CLEARING : JOB_RUNNING, job->stop.reason, UNKNOWN, UNKNOWN,
                    UNKNOWN},
        .started_ms = job->started_ms,
        .began = node_job_began(job),
        .ready = job->ready,
        .rendezvous = job->rendezvous,
        .record = job->record,
    };
    job->unreported = job->report(job, &status, err) < 0;
    return job->unreported ? -1 : 0;
}

void node_job_stop(struct node_job *job, enum stop_cause cause, const char *reason)
{
    if (!stop_set(&job->stop, cause, reason))
        return;
    if (job->phase == PHASE_STARTING)
        job->phase = PHASE_RESTORING;
    job->clearing = job->needs_poll = job->unreported = true;
    rpc_server_wake(job->node->server);
}

void node_job_retime(struct node_job *job, int64_t limit_s)
{
    job->request->time_limit_s = limit_s;
    job->needs_poll = true;
    rpc_server_wake(job->node->server);
    monitor_poll_soon(job->node);
}

void node_job_give_back(struct node_job *job, const char *reason, enum start_obstacle refusal)
{
    job->obstacle = xstrdup(reason);
    job->refusal = refusal;
    job->phase = PHASE_RESTORING;
    rpc_server_wake(job->node->server);
}

int64_t node_job_grace_s(const struct node_job *job)
{
    return config_grace_s(job->node->config, job->grace_s);
}

int64_t node_job_ram_mib(const struct node_job *job)
{
    int64_t ram_mib = 0;
    for (size_t i = 0; i < job->record.grant.task_count; i++)
        ram_mib += job->record.grant.tasks[i].ram_mib;
    return ram_mib ? ram_mib : job->ram_limit_mib;
}

int64_t node_job_cpu_milli(const struct node_job *job)
{
    int64_t cpu_milli = 0;
    for (size_t i = 0; i < job->record.grant.task_count; i++)
        cpu_milli += job->record.grant.tasks[i].cpu_milli;
    return cpu_milli;
}

struct node_job *node_job_first_outer(struct node_job *job)
{
    while (job && job->parent)
        job = TAILQ_NEXT(job, link);
    return job;
}

const struct node_job *node_job_outermost(const struct node_job *job)
{
    while (job && job->parent)
        job = job->parent;
    return job;
}

const struct grant *node_job_reachable(const struct node_job *job)
{
    job = node_job_outermost(job);
    return job && job->record.confined ? &job->record.grant : NULL;
}

struct node_job *node_job_find(const struct local_node *n, struct job_id id)
{
    struct node_job *job = id.number ? TAILQ_FIRST(&n->jobs) : NULL;
    while (job && !job_id_equal(job->id, id))
        job = TAILQ_NEXT(job, link);
    return job;
}

struct node_job *node_job_of_tokens(const struct local_node *n, const char *tokens)
{
    struct node_job *job, *innermost = NULL;
    TAILQ_FOREACH (job, &n->jobs, link) {
        if (tokens && strstr(tokens, job->record.token))
            innermost = job;
    }
    return innermost;
}

/* Of jobs that have begun since the last tick. */
static void learn_supervisors(const struct local_node *n)
{
    struct node_job *job;
    TAILQ_FOREACH (job, &n->jobs, link) {
        if (job->phase != PHASE_RUNNING || job->file.supervisor.pid)
            continue;
        struct status_file file;
        if (job_file_read(job, &file) == 0)
            job->file.supervisor = file.supervisor;
    }
}

struct node_job *node_job_of_pid(const struct local_node *n, pid_t pid)
{
    if (TAILQ_EMPTY(&n->jobs))
        return NULL;
    learn_supervisors(n);
    /* A process that has cleared its environment still has an ancestor that we know. */
    struct process_status status;
    for (int i = 0; i < ANCESTORS_MAX && pid > 1 && process_read(pid, &status); i++) {
        struct node_job *job;
        TAILQ_FOREACH (job, &n->jobs, link) {
            if (process_equal(job->file.supervisor, status.process))
                return job;
        }
        AUTO_TEXT struct text environment = {0};
        process_environment(pid, &environment);
        if ((job = node_job_of_tokens(n, environment_get(&environment, TOKEN_VARIABLE))))
            return job;
        pid = status.parent;
    }
    return NULL;
}

bool node_jobs_hold_card(const struct local_node *n, const char *card_uuid)
{
    const struct node_job *job;
    TAILQ_FOREACH (job, &n->jobs, link) {
        if (job->claim_count && grant_find(&job->record.grant, card_uuid))
            return true;
    }
    return false;
}

void node_jobs_list_holders(const struct local_node *n, struct holders *holders)
{
    NODE_EACH_OUTER_JOB (job, n)
        *ARRAY_PUSH(holders->items, holders->count) = (struct holder){
            job->id, node_user_name(n, job->owner), &job->record.grant,
            job->request->time_limit_s ? job->started_ms + job->request->time_limit_s * 1000
                                       : UNKNOWN};
}
