/* attempt.h - one start of a job, on one host or several, as the manager follows it.
 *
 * With several hosts, each takes its cards and sets its modes, and none starts the command until
 * all are ready. The first host to end badly decides the outcome, and the others are stopped. The
 * grant lasts until every host has ended. */
#pragma once
#include "job/signal.h"
#include "job/status.h"

#define SIGNAL_LOG_SIZE 32

/* The last signals that an attempt was sent. They are numbered from 1, so that a node which is
 * given the log again delivers none twice. */
struct signal_log {
    struct logged_signal {
        int64_t number;
        struct job_signal signal;
    } entries[SIGNAL_LOG_SIZE];
    size_t count;
};

void signal_log_add(struct signal_log *log, struct job_signal signal);
json_t *signal_log_to_json(const struct signal_log *log);
void signal_log_from_json(struct signal_log *log, const json_t *json);

struct attempt_host {
    char name[HOST_NAME_SIZE];
    bool ready, ended;
    int64_t heard_ms; /* of its last status, by the steady clock; not stored */
};

/* Why a job whose attempt is being stopped goes back to the queue. Its hosts know only of a cancel.
 */
enum comeback { COMEBACK_NONE, COMEBACK_REQUEUE, COMEBACK_PREEMPTED };

struct attempt {
    struct attempt_record record;
    int64_t started_ms;
    struct stop stop;
    enum comeback comeback;
    struct job_id overtook; /* the job whose reserved cards it has until its limit; or number 0 */
    bool no_wait;           /* the job is cancelled if a host gives it back */
    bool restored;     /* it is from a restored store, and no host has since said that it goes on */
    int64_t end_by_ms; /* when it is ended for its reservation's sake, or 0 */
    int64_t idle_warned_ms; /* when its owner was told that it will be ended for idleness, or 0 */

    struct attempt_host *hosts; /* in order of rank */
    size_t host_count;
    bool may_begin; /* every host has been ready */
    bool began;     /* on some host that has ended */
    struct rendezvous rendezvous;
    struct signal_log signals;

    struct job_outcome outcome; /* so far */
    bool decided;               /* no later status changes `outcome` */

    void *handle; /* the executor's own; not stored */
};

/* What of the job's description bears on its outcome. */
struct attempt_rules {
    bool requeue, ends_with_rank0;
    bool remote; /* a reason may need the host's name */
};

struct attempt *attempt_new(const char *token, const struct grant *grant, int64_t now_ms);
void attempt_free(struct attempt *attempt);

/* The stored form of an attempt that goes on. The caller frees it. */
char *attempt_encode(const struct attempt *attempt);

/* `state`, `reason` and `started_ms` are the job's, as they were stored beside `text`. */
struct attempt *attempt_decode(const char *text, enum job_state state, const char *reason,
                               int64_t started_ms, struct error *err);

/* NULL if the attempt has no such host. */
struct attempt_host *attempt_find_host(const struct attempt *attempt, const char *name);

/* Whether the attempt has this host, and has not ended there. */
bool attempt_is_live_on(const struct attempt *attempt, const char *name);
bool attempt_all_ready(const struct attempt *attempt);
bool attempt_all_ended(const struct attempt *attempt);

/* Takes in a status from a host on which the attempt is live. Returns whether that has decided the
 * outcome. */
bool attempt_take_status(struct attempt *attempt, struct attempt_host *host,
                         const struct node_status *status, struct attempt_rules rules);

/* What becomes of the job once every host has ended: an end, or JOB_QUEUED. */
struct job_outcome attempt_judge(const struct attempt *attempt, struct attempt_rules rules,
                                 int64_t now_ms);
/* Whether the job is queued again after this outcome, as it was stopped to be. */
bool attempt_comes_back(const struct attempt *attempt, const struct job_outcome *outcome);
