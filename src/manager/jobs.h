/* jobs.h - the jobs that have not ended, as the manager keeps them in memory.
 *
 * Only what scheduling needs is here. Commands and environments stay in the store. */
#pragma once
#include "job/attempt.h"
#include "manager/users.h"
#include "queue/queue.h"

struct job {
    struct queue_entry entry;
    struct submission *submission;
    enum job_state state;    /* only job_transition changes it */
    int64_t held_by;         /* a uid, or UNKNOWN if the owner may release it */
    bool may_have_run;       /* it is held, as manager/restore.h says */
    struct attempt *attempt; /* while it is active */
    TAILQ_ENTRY(job) link;   /* among the active */
};

/* One job, or an array. It is freed when its last job ends. */
struct submission {
    struct manager *manager;
    int64_t number;
    struct user *owner;
    int priority;
    struct shared_request *request;
    struct queue *queue; /* the manager's, or that of the job which it runs inside */
    struct array_throttle throttle;
    bool requeue, ends_with_rank0;
    bool no_wait;          /* it has just come, with --no-wait */
    int64_t not_before_ms; /* 0 once that time has come */
    struct job *jobs;      /* by rising index; some may have ended */
    size_t count, live_count;
    struct dependency *unmet;
    size_t unmet_count;
    struct refusals {
        bool may_pass;                 /* some host's cause may go away by itself */
        int64_t pause_ms, retry_at_ms; /* by the steady clock, or 0 */
    } refusals;

    /* For `gpulot run`. */
    struct process client;
    struct job_id parent;
    struct rpc_watch connection; /* detached while the client has yet to find a new daemon */
    bool suspended;      /* the client is stopped, as by Ctrl-Z, and could not use a grant */
    int64_t detached_ms; /* for the executor's `client_state` */
    char *last_reason;   /* what the client was last told that it waits for */
    TAILQ_ENTRY(submission) link;
};

static inline struct job *job_of_entry(const struct queue_entry *entry)
{
    return CONTAINER_OF(entry, struct job, entry);
}

static inline const struct request *job_request(const struct job *job)
{
    return job->entry.request;
}

static inline bool job_is_foreground(const struct job *job)
{
    return job->submission->client.pid != 0;
}

static inline bool job_is_waiting(const struct job *job)
{
    return job_state_waiting(job->state);
}

/* Takes up a stored submission, with no jobs yet. `request`, unless NULL, is `request_text` parsed,
 * and is taken over. */
struct submission *submission_new(struct manager *m, int64_t number, const struct job_spec *spec,
                                  const char *request_text, struct request *request,
                                  struct error *err);

/* Add all of a submission's jobs before anything points at one. */
struct job *submission_add_job(struct submission *submission, int index, enum job_state state);

/* Stores a changed description and request, and applies them. Active jobs keep their grants. */
MUST_USE int submission_amend(struct submission *submission, const struct job_spec *spec,
                              const struct request *request, struct error *err);

/* The stored description of one of its jobs that has not ended. */
MUST_USE int submission_load_spec(const struct submission *submission, struct job_spec *spec,
                                  struct error *err);

/* Frees a submission whose last job has ended. */
void submission_retire(struct submission *submission);

struct submission *submission_find(const struct manager *m, int64_t number);

/* NULL if it has ended or never was. */
struct job *job_find(const struct manager *m, struct job_id id);

/* These keep the manager's list of active jobs. The job must have its attempt. */
void job_add_active(struct manager *m, struct job *job);
void job_remove_active(struct manager *m, struct job *job);

/* The job whose attempt has this token, or NULL. */
struct job *job_find_by_token(const struct manager *m, const char *token);

/* Those that `id` names and that have not ended: one, or an array's. The caller frees the list. */
struct job **jobs_find(const struct manager *m, struct job_id id, size_t *count);

/* Whether the job, or any member of the array, has yet to end. */
bool id_is_live(const struct manager *m, struct job_id id);

/* Fails with ERROR_NOT_FOUND unless there is, or was, such a job or array. */
MUST_USE int id_check_known(struct manager *m, struct job_id id, struct error *err);

/* Fails with "no job ID". */
int no_such_job(struct job_id id, struct error *err);

/* The queue of the jobs inside `parent`, or the manager's own for NO_JOB. NULL if there are none.
 */
struct queue *queue_of_parent(const struct manager *m, struct job_id parent);

/* Puts a waiting job into its queue if nothing else holds it back, or takes it out. */
void job_update_eligibility(struct job *job);

/* The same for all of a submission's jobs, and asks for a pass. */
void submission_update_eligibility(struct submission *submission);

void jobs_free(struct manager *m);
