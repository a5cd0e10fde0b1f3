/* jobs.h - the jobs that have not ended, as the daemon keeps them in memory.
 *
 * Only what scheduling needs is here; commands and environments stay in the store. Every change of
 * state is stored first, so a failure leaves both as they were. */
#pragma once
#include "base/json.h"
#include "base/process.h"
#include "daemon/ground.h"
#include "job/dependency.h"

struct job {
    struct queue_entry ticket; /* first, so that a ticket is its job */
    struct submission *submission;
    enum job_state state;
    int64_t held_by;
    struct run *run; /* while it holds a grant */
};

struct dependency {
    struct job_id on;
    enum dependency_kind kind;
};

/* One job, or an array. It is freed when its last job ends. */
struct submission {
    int64_t number;
    int member;        /* NO_INDEX unless it is the part of an array's member */
    struct part *part; /* if it is this host's part of a cluster's job; it owns it */
    struct user *owner;
    int priority;
    struct shape *shape;
    struct array_throttle gate;
    bool requeue, tagged;
    bool impatient;        /* it has just come, with --no-wait */
    int64_t grace_s;       /* from TERM to KILL, or UNKNOWN for the setting */
    int64_t not_before_ms; /* 0 once that time has come */
    struct job *jobs;      /* by rising member; some may have ended */
    size_t count, live_count;
    struct dependency *unmet;
    size_t unmet_count;

    /* For `gpulot run`. */
    struct process client;
    struct call *call;      /* NULL while the client has yet to find a new daemon */
    struct job *parent;     /* the job on whose cards it draws, or NULL */
    bool suspended;         /* the client is stopped, as by Ctrl-Z, and could not use a grant */
    int64_t alone_since_ms; /* in a cluster: when it was first found to have no call, or 0 */
    char *told;             /* what the client was last told that it waits for */
    TAILQ_ENTRY(submission) link;
};

static inline const struct request *job_request(const struct job *job)
{
    return job->ticket.request;
}

static inline bool job_is_foreground(const struct job *job)
{
    return job->submission->client.pid != 0;
}

static inline bool job_is_waiting(const struct job *job)
{
    return job->state == JOB_QUEUED || job->state == JOB_HELD;
}

static inline int64_t job_grace_s(const struct daemon *d, const struct job *job)
{
    return job->submission->grace_s == UNKNOWN ? d->config->kill_grace_s : job->submission->grace_s;
}

/* Takes up a stored submission, whose `terms` have been parsed, with no jobs yet. `request`, unless
 * NULL, is row->request parsed, and is taken over. */
struct submission *submission_new(struct daemon *d, struct job_id id,
                                  const struct submission_row *row, const json_t *terms,
                                  struct request *request, struct error *err);

/* Takes up a stored change to a submission. Running jobs keep their grants. It takes over
 * `request`. */
void submission_amend(struct daemon *d, struct submission *submission,
                      const struct submission_row *row, const json_t *terms,
                      struct request *request);

/* Add all of its jobs before anything points at one. */
struct job *submission_add_job(struct daemon *d, struct submission *submission, int member,
                               enum job_state state);

struct submission *submission_find(const struct daemon *d, int64_t number);

/* NULL if it has ended or never was. */
struct job *job_find(const struct daemon *d, struct job_id id);

/* Whether the job, or any member of the array, has yet to end. */
bool id_is_live(const struct daemon *d, struct job_id id);

/* Fails with ERROR_NOT_FOUND unless there is, or was, such a job or array. */
MUST_USE int id_check_known(struct daemon *d, struct job_id id, struct error *err);

/* Those that `id` names and that have not ended: one, or an array's. The caller frees the list. */
struct job **jobs_find(const struct daemon *d, struct job_id id, size_t *count);

/* The daemon's queue, or for a job inside another, that one's. */
struct queue *job_queue(const struct daemon *d, const struct job *job);

/* Puts a job that has no grant into its queue if nothing else holds it back, or takes it out. */
void job_requeue(struct daemon *d, struct job *job);

/* A progress with `state` and `reason`, and nothing else known. */
struct progress_row progress_of(enum job_state state, const char *reason);

/* Moves jobs that have no grant to `state`, all or none. Any that end are freed, and a client that
 * waits for one is told `reason`. */
MUST_USE int jobs_move(struct daemon *d, struct job **jobs, size_t count, enum job_state state,
                       const char *reason, struct error *err);

MUST_USE int jobs_hold(struct daemon *d, struct job **jobs, size_t count, uid_t by,
                       struct error *err);
/* As jobs_move, for a change that has been stored. */
void job_moved(struct daemon *d, struct job *job, enum job_state state, const char *reason);

/* Removes a part that goes back to the cluster's queue, and frees it. */
void job_withdraw(struct daemon *d, struct job *job);

void jobs_free(struct daemon *d);
