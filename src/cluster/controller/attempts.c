#include "cluster/controller/attempts.h"

#include "base/alloc.h"
#include "cluster/controller/hosts.h"
#include "cluster/controller/orphans.h"
#include "cluster/proto/message.h"
#include "manager/attempts.h"

static struct cluster_msg start_message(const struct attempt *attempt)
{
    return (struct cluster_msg){MSG_START, .token = attempt->record.token,
                                .rendezvous = attempt->rendezvous};
}

static struct cluster_msg stop_message(const struct attempt *attempt)
{
    return (struct cluster_msg){MSG_STOP, .token = attempt->record.token,
                                .reason = attempt->stop.reason, .unbegun = !attempt->may_begin,
                                .preempted = attempt->record.preempted};
}

static struct cluster_msg signal_message(const struct attempt *attempt)
{
    return (struct cluster_msg){MSG_SIGNAL, .token = attempt->record.token,
                                .signals = attempt->signals};
}

static struct cluster_msg retime_message(const struct job *job)
{
    return (struct cluster_msg){MSG_RETIME, .token = job->attempt->record.token,
                                .time_limit_s = job_attempt_limit_s(job)};
}

static void send_to_hosts(struct controller *c, const struct attempt *attempt,
                          struct cluster_msg msg)
{
    for (size_t i = 0; i < attempt->host_count; i++) {
        const struct cluster_host *host = hosts_find(c, attempt->hosts[i].name);
        if (!attempt->hosts[i].ended && host && host->greeted)
            controller_send(c, host->name, msg);
    }
}

void attempts_send_start(struct controller *c, const struct attempt *attempt)
{
    send_to_hosts(c, attempt, start_message(attempt));
}

void attempts_send_stop(struct controller *c, const struct attempt *attempt)
{
    send_to_hosts(c, attempt, stop_message(attempt));
}

void attempts_send_signals(struct controller *c, const struct attempt *attempt)
{
    send_to_hosts(c, attempt, signal_message(attempt));
}

void attempts_send_idle_warning(struct controller *c, const struct attempt *attempt, int64_t left_s)
{
    send_to_hosts(
        c, attempt,
        (struct cluster_msg){MSG_WARN_IDLE, .token = attempt->record.token, .left_s = left_s});
}

bool attempts_send_time_limit(struct controller *c, const struct job *job)
{
    const struct attempt *attempt = job->attempt;
    send_to_hosts(c, attempt, retime_message(job));
    for (size_t i = 0; i < attempt->host_count; i++) {
        const struct cluster_host *host = hosts_find(c, attempt->hosts[i].name);
        if (!attempt->hosts[i].ended && (!host || host_unreachable(host)))
            return false;
    }
    return true;
}

const char *attempts_find_old_host(const struct controller *c, const struct attempt *attempt)
{
    for (size_t i = 0; i < attempt->host_count; i++) {
        const struct cluster_host *host = hosts_find(c, attempt->hosts[i].name);
        if (host && !host->report->steers)
            return host->name;
    }
    return NULL;
}

/* A mistyped command says nothing about the host. 127 is a shell's status for it. */
static bool is_commands_fault(const struct node_status *status)
{
    return status->obstacle == OBSTACLE_LASTING && status->outcome.exit_code == 127;
}

/* This may free the job. */
static void report(struct controller *c, struct job *job, const char *host,
                   const struct node_status *status)
{
    const struct job_outcome *outcome = &status->outcome;
    if (outcome->state == JOB_QUEUED && !status->began && !status->refused &&
        !job->attempt->stop.cause)
        hosts_note_launch_reject(c, host,
                                 outcome->reason ? outcome->reason : "it could not be started");
    if (status->obstacle && outcome->reason && !is_commands_fault(status))
        hosts_note_obstacle(c, host, job->entry.name, outcome->reason);
    IGNORE(attempt_report(c->manager, job, host, status, NULL));
}

/* Ends the attempt on a host that cannot say so itself. This may free the job. */
static void report_for_host(struct controller *c, struct job *job, const char *host,
                            enum job_state state, const char *reason, bool began)
{
    AUTO_FREE char *name = xstrdup(host);
    AUTO_STATUS struct node_status status = {job_outcome_of(state, reason), UNKNOWN,
                                             .began = began};
    report(c, job, name, &status);
}

/* This is no fault of the host. It may free the job. */
static void give_back_unbegun(struct controller *c, struct job *job, const char *host)
{
    AUTO_FREE char *name = xstrdup(host);
    AUTO_STATUS struct node_status status = {job_outcome_of(JOB_QUEUED, NULL),
                                             .started_ms = UNKNOWN};
    IGNORE(attempt_report(c->manager, job, name, &status, NULL));
}

/* An old host would run the job, and never send its warning. This may free the job. */
static void refuse_for_old_host(struct controller *c, struct job *job, const char *host)
{
    struct job_id id = job->entry.id;
    AUTO_STATUS struct node_status status = {
        job_outcome_of(JOB_QUEUED, "its gpulot is too old for --signal"), UNKNOWN, .refused = true};
    report(c, job, host, &status);
    attempts_supersede(c, job_find(c->manager, id));
}

/* To one of the job's hosts, or to all if `only` is NULL. A job that is being stopped is not let
 * begin. Returns false if the job has failed instead, and so may have been freed. */
static bool send_launch(struct controller *c, struct job *job, const char *only)
{
    const struct attempt *attempt = job->attempt;
    AUTO_REQUEST struct request *request = request_copy(job_request(job));
    request->time_limit_s = job_attempt_limit_s(job);
    AUTO_LAUNCH struct job_launch described = JOB_LAUNCH_INIT;
    struct error err;
    bool failed = attempt_describe(c->manager, job, &described, &err) < 0;
    const char *old_host = described.spec.sched.warning.signal.number && !only
                               ? attempts_find_old_host(c, attempt)
                               : NULL;
    if (old_host) {
        refuse_for_old_host(c, job, old_host);
        return false;
    }
    struct job_id id = job->entry.id;
    for (size_t rank = 0; rank < described.hosts.count; rank++) {
        const char *host = described.hosts.items[rank];
        if (only && !string_equal(only, host))
            continue;
        if (failed) {
            if ((job = job_find(c->manager, id)) && job->attempt)
                report_for_host(c, job, host, JOB_FAILED, err.text, false);
            continue;
        }
        struct node_launch launch = {described, request,
                                     .may_begin = attempt->may_begin && !attempt->stop.cause};
        launch.job.rank = (int)rank;
        grant_on_host(&attempt->record.grant, host, &launch.grant);
        controller_send(
            c, host,
            (struct cluster_msg){MSG_LAUNCH, .token = attempt->record.token, .launch = &launch});
        grant_clear(&launch.grant);
    }
    return !failed;
}

void attempts_send_launches(struct controller *c)
{
    for (size_t i = 0; i < c->unlaunched_count; i++) {
        struct job *job = job_find(c->manager, c->unlaunched[i]);
        if (!job || !job->attempt || !send_launch(c, job, NULL))
            continue;
        attempt_note_launch(c->manager, job);
        /* These may have been sent already, before the hosts knew of the job. */
        if (job->attempt->signals.count)
            attempts_send_signals(c, job->attempt);
        if (job->attempt->stop.cause)
            attempts_send_stop(c, job->attempt);
    }
    free(TAKE(c->unlaunched));
    c->unlaunched_count = 0;
}

struct host_acks {
    char host[HOST_NAME_SIZE];
    struct strings tokens;
};

static void host_acks_free(void *acks)
{
    strings_clear(&((struct host_acks *)acks)->tokens);
    free(acks);
}

static void add_ack(struct controller *c, const char *host, const char *token)
{
    struct host_acks *acks = map_get(&c->acks, host);
    if (!acks) {
        acks = xcalloc(1, sizeof *acks);
        STRING_COPY(acks->host, host);
        map_put(&c->acks, host, acks);
    }
    strings_add(&acks->tokens, token);
}

void attempts_send_acks(struct controller *c)
{
    AUTO_FREE void **all = map_values(&c->acks);
    for (size_t i = 0; i < c->acks.count; i++) {
        const struct host_acks *acks = all[i];
        controller_send(c, acks->host, (struct cluster_msg){MSG_ACK, .tokens = acks->tokens});
    }
    map_clear(&c->acks, host_acks_free);
}

void attempts_clear(struct controller *c)
{
    map_clear(&c->acks, host_acks_free);
    free(c->unlaunched);
}

void attempts_take_status(struct controller *c, const char *host, const struct node_status *status)
{
    const char *token = status->record.token;
    bool lost = !job_find_by_token(c->manager, token) && orphans_take_status(c, host, status);
    struct job *job = job_find_by_token(c->manager, token);
    if (!job_state_active(status->outcome.state))
        add_ack(c, host, token);
    if (job && attempt_is_live_on(job->attempt, host))
        report(c, job, host, status);
    else if (status->outcome.state == JOB_RUNNING && !lost)
        controller_send(c, host,
                        (struct cluster_msg){MSG_STOP, .token = token,
                                             .reason = "the cluster has given it up"});
}

/* This may free the job. */
static void repeat_to_host(struct controller *c, struct job *job, const char *host, bool has_it,
                           enum recall recall)
{
    struct attempt *attempt = job->attempt;
    if (!has_it && recall == RECALL_PARTIAL && attempt->may_begin) {
        AUTO_FREE char *reason =
            xasprintf("%s has lost its record of the job, so what became of it is unknown", host);
        attempt->restored = true; /* it may be running yet, so it must get no retry */
        report_for_host(c, job, host, JOB_LOST, reason, true);
        return;
    }
    /* The hello may have crossed the launch. So the host is sent both that and the stop, and says
     * for itself whether the job began. */
    bool must_ask =
        recall == RECALL_WHOLE && attempt->may_begin && stop_is_managers(&attempt->stop);
    if (!has_it && attempt->stop.cause && !must_ask) {

        report_for_host(c, job, host, JOB_CANCELLED, attempt->stop.reason, false);
        return;
    }
    if (!has_it && recall == RECALL_AHEAD) {
        give_back_unbegun(c, job, host);
        return;
    }
    if (!has_it) {
        attempt_find_host(attempt, host)->ready = false;
        if (!send_launch(c, job, host))
            return;
    }
    if (has_it && job_attempt_limit_s(job) && attempt->record.steerable)
        controller_send(c, host, retime_message(job));
    if (attempt->signals.count)
        controller_send(c, host, signal_message(attempt));
    if (stop_is_managers(&attempt->stop))
        controller_send(c, host, stop_message(attempt));
    else if (has_it && attempt->may_begin)
        controller_send(c, host, start_message(attempt));
}

void attempts_reconcile(struct controller *c, const char *host, const struct node_status *statuses,
                        size_t count, enum recall recall)
{
    struct map known = {0};
    orphans_forget_host(c, host);
    for (size_t i = 0; i < count; i++) {
        map_put(&known, statuses[i].record.token, c);
        attempts_take_status(c, host, &statuses[i]);
    }
    for (struct job *job = TAILQ_FIRST(&c->manager->active), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (attempt_is_live_on(job->attempt, host))
            repeat_to_host(c, job, host, map_get(&known, job->attempt->record.token), recall);
    }
    map_clear(&known, NULL);
}

/* A host on which the attempt has not ended and that has no heartbeat, or NULL. */
static const struct cluster_host *stalled_on(const struct controller *c,
                                             const struct attempt *attempt)
{
    for (size_t i = 0; i < attempt->host_count; i++) {
        const struct cluster_host *host = hosts_find(c, attempt->hosts[i].name);
        if (!attempt->hosts[i].ended && host && !host->has_heartbeat)
            return host;
    }
    return NULL;
}

void attempts_give_back_stalled(struct controller *c)
{
    static const char reason[] = "it fell silent";
    for (struct job *job = TAILQ_FIRST(&c->manager->active), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        const struct attempt *attempt = job->attempt;
        const struct cluster_host *host = attempt->may_begin ? NULL : stalled_on(c, attempt);
        if (!host || rollback_doubts_host(c, host->name))
            continue;
        controller_send(
            c, host->name,
            (struct cluster_msg){MSG_STOP, .token = attempt->record.token, .reason = reason});
        report_for_host(c, job, host->name, JOB_QUEUED, reason, false);
    }
}

void attempts_supersede(struct controller *c, struct job *job)
{
    struct job_id id = job ? job->entry.id : NO_JOB;
    for (size_t i = 0; job && job->attempt && i < job->attempt->host_count; i++) {
        give_back_unbegun(c, job, job->attempt->hosts[i].name);
        job = job_find(c->manager, id);
    }
}

size_t attempts_count_on(const struct controller *c, const char *host)
{
    size_t count = 0;
    const struct job *job;
    TAILQ_FOREACH (job, &c->manager->active, link)
        count += attempt_is_live_on(job->attempt, host);
    return count;
}

void attempts_lose_host(struct controller *c, const char *host, const char *reason)
{
    for (struct job *job = TAILQ_FIRST(&c->manager->active), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        bool began = job->attempt->may_begin || rollback_doubts_host(c, host);
        if (attempt_is_live_on(job->attempt, host))
            report_for_host(c, job, host,
                            began && !job->description->requeue ? JOB_LOST : JOB_QUEUED, reason,
                            began);
    }
}
