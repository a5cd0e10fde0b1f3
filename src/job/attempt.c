#include "job/attempt.h"

#include "base/alloc.h"

/* A shell's statuses for a command that could not be executed. */
#define FIRST_EXEC_FAILURE 125
#define LAST_EXEC_FAILURE 127

static void add_host(struct attempt *attempt, const char *name)
{
    if (!attempt_find_host(attempt, name))
        string_copy(ARRAY_PUSH(attempt->hosts, attempt->host_count)->name, HOST_NAME_SIZE, name);
}

struct attempt *attempt_new(const char *token, const struct grant *grant, int64_t now_ms)
{
    struct attempt *attempt = xcalloc(1, sizeof *attempt);
    STRING_COPY(attempt->record.token, token);
    grant_copy(&attempt->record.grant, grant);
    for (size_t i = 0; i < grant->task_count; i++)
        add_host(attempt, grant->tasks[i].host);
    attempt->started_ms = now_ms;
    attempt->may_begin = attempt->host_count == 1;
    attempt->outcome = job_outcome_of(JOB_LOST, NULL);
    return attempt;
}

void attempt_free(struct attempt *attempt)
{
    if (!attempt)
        return;
    attempt_record_clear(&attempt->record);
    job_outcome_clear(&attempt->outcome);
    free(attempt->stop.reason);
    free(attempt->hosts);
    free(attempt);
}

struct attempt_host *attempt_find_host(const struct attempt *attempt, const char *name)
{
    for (size_t i = 0; i < attempt->host_count; i++) {
        if (string_equal(attempt->hosts[i].name, name))
            return &attempt->hosts[i];
    }
    return NULL;
}

bool attempt_is_live_on(const struct attempt *attempt, const char *name)
{
    const struct attempt_host *host = attempt_find_host(attempt, name);
    return host && !host->ended;
}

bool attempt_all_ready(const struct attempt *attempt)
{
    for (size_t i = 0; i < attempt->host_count; i++) {
        if (!attempt->hosts[i].ready)
            return false;
    }
    return true;
}

bool attempt_all_ended(const struct attempt *attempt)
{
    for (size_t i = 0; i < attempt->host_count; i++) {
        if (!attempt->hosts[i].ended)
            return false;
    }
    return true;
}

/* `there` has the host's cards only, in the order in which the whole grant has them. */
static void take_record(struct attempt_record *record, const char *host,
                        const struct attempt_record *there)
{
    const struct grant *grant = &record->grant;
    for (size_t i = 0, place = 0; i < grant->gpu_count && place < there->usage.count; i++) {
        if (string_equal(grant->tasks[grant->gpus[i].task].host, host))
            *job_usage_open(&record->usage, i) = there->usage.cards[place++];
    }
    record->share_level = MAX(record->share_level, there->share_level);
    record->warned = record->warned || there->warned;
    if (*record->boot) /* it is the node's only record, and a prolog puts this off */
        record->since_ticks = MAX(record->since_ticks, there->since_ticks);
    attempt_record_copy_visitors(record, there); /* for a host that has no record but this */
    if (there->pid && string_equal(grant->tasks[0].host, host))
        record->pid = there->pid;
}

static bool take_end(struct attempt *attempt, struct attempt_host *host,
                     const struct node_status *status, struct attempt_rules rules)
{
    const struct job_outcome *end = &status->outcome;
    int64_t ended_ms = MAX(attempt->outcome.ended_ms, end->ended_ms);
    host->ended = true;
    attempt->began = attempt->began || status->began;
    attempt->outcome.ended_ms = ended_ms;

    bool is_first = host == attempt->hosts;
    bool decides = end->state != JOB_DONE || (is_first && rules.ends_with_rank0);
    if (attempt->decided || (!decides && !is_first))
        return false;
    bool not_executed = end->exit_code >= FIRST_EXEC_FAILURE && end->exit_code <= LAST_EXEC_FAILURE;
    bool names_host = rules.remote && (attempt->host_count > 1 || not_executed) && end->reason &&
                      attempt->stop.cause != STOP_CANCELLED;
    job_outcome_clear(&attempt->outcome);
    attempt->outcome = (struct job_outcome){
        end->state,
        names_host ? xasprintf("on %s: %s", host->name, end->reason) : xstrdup(end->reason),
        end->exit_code, end->signal, ended_ms};
    attempt->record.stop_cause = status->record.stop_cause;
    return attempt->decided = decides;
}

bool attempt_take_status(struct attempt *attempt, struct attempt_host *host,
                         const struct node_status *status, struct attempt_rules rules)
{
    const struct job_outcome *now = &status->outcome;
    take_record(&attempt->record, host->name, &status->record);
    if (!job_state_active(now->state))
        return take_end(attempt, host, status, rules);
    host->ready = host->ready || status->ready;
    if (status->rendezvous.port)
        attempt->rendezvous = status->rendezvous;
    /* With several hosts, a node's own stop counts only once it has ended the job there. */
    if (attempt->host_count == 1) {
        attempt->record.stop_cause = status->record.stop_cause;
        stop_set(&attempt->stop,
                 attempt_record_stop_cause(&status->record, now->state, now->reason), now->reason);
    }
    return false;
}

struct job_outcome attempt_judge(const struct attempt *attempt, struct attempt_rules rules,
                                 int64_t now_ms)
{
    const struct job_outcome *decided = &attempt->outcome;
    bool given_back = decided->state == JOB_QUEUED;
    struct job_outcome outcome;
    /* A node that was stopping the job for a requeue does not hear of the cancel that followed. */
    bool cancelled = attempt->stop.cause == STOP_CANCELLED;
    /* Unless a user cancelled it there, the node's reason is an earlier one, or was forgotten. */
    bool has_own_reason =
        attempt->comeback && decided->reason && string_starts(decided->reason, CANCEL_REASON_START);
    if (cancelled && (given_back || (decided->state == JOB_CANCELLED && !has_own_reason)))
        outcome = job_outcome_of(JOB_CANCELLED, attempt->stop.reason);
    else if (given_back && attempt->restored)
        outcome = job_outcome_of(JOB_LOST, "the store was restored from an earlier copy, so what "
                                           "became of it is unknown");
    else if (given_back && attempt->began && !rules.requeue)
        outcome = job_outcome_of(JOB_LOST, decided->reason); /* it must not run twice */
    else
        outcome = job_outcome_of(decided->state, decided->reason);
    outcome.ended_ms = now_ms;
    if (!attempt->began)
        return outcome;
    outcome.exit_code = decided->exit_code;
    outcome.signal = decided->signal;
    /* A node's clock may differ from ours. */
    if (decided->ended_ms != UNKNOWN)
        outcome.ended_ms = MIN(decided->ended_ms, now_ms);
    outcome.ended_ms = MAX(outcome.ended_ms, attempt->started_ms);
    return outcome;
}

bool attempt_comes_back(const struct attempt *attempt, const struct job_outcome *outcome)
{
    if (!attempt->comeback || attempt->restored)
        return false;
    /* Another reason is that of a cancel on a host which could not reach the controller. */
    if (outcome->state == JOB_CANCELLED)
        return outcome->reason && string_equal(outcome->reason, attempt->stop.reason);
    return attempt->comeback == COMEBACK_REQUEUE || outcome->state == JOB_LOST;
}
