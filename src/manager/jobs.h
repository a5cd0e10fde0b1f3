/* jobs.h - the jobs that have not ended, as the manager keeps them in memory.
 *
 * Only what scheduling needs is here. Commands and environments stay in the store. */
#pragma once
#include "job/attempt.h"
#include "job/progress.h"
#include "manager/description.h"
#include "manager/users.h"
#include "queue/queue.h"

struct job {
    struct queue_entry entry;
    struct submission *submission;
    struct description *description;
    struct job_progress *progress; /* NULL for zero */
    enum job_state state;          /* only job_transition changes it */
    int64_t held_by;               /* a uid, or UNKNOWN if the owner may release it */
    bool may_have_run;             /* it is held, as manager/restore.h says */
    bool has_run;                  /* it has ended, and its last attempt began */
    bool deferred;                 /* it waits for a time */
    enum job_standing standing;
    struct attempt *attempt; /* while it is active */
    TAILQ_ENTRY(job) link;   /* among the active */
};

/* One job, or an array. It is freed when its last job ends. */
struct submission {
    struct manager *manager;
    int64_t number, submitted_ms;
    struct user *owner;
    struct grid grid;
    struct queue *queue; /* the manager's, or that of the job which it runs inside */
    struct array_throttle throttle;
    bool ends_with_rank0, notifies;
    bool no_wait;     /* it has just come, with --no-wait */
    int64_t wake_ms;  /* when the first of its deferred jobs may start, or 0 */
    struct job *jobs; /* all of them, by rising index */
    size_t count, live_count;
    size_t first_waiting; /* no job before this place waits */
    struct tally tally;
    uint64_t listed_in; /* the last listing that had it */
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
    bool client_is_steerable;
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

static inline bool submission_is_array(const struct submission *submission)
{
    return submission->jobs->entry.id.index != NO_INDEX;
}

/* When an active job's time limit, or its reservation's end, ends it; else UNKNOWN. */
static inline int64_t job_deadline_ms(const struct job *job)
{
    int64_t deadline_ms =
        job->attempt ? queue_entry_deadline_ms(&job->entry, job->attempt->started_ms) : NEVER_MS;
    return deadline_ms == NEVER_MS ? UNKNOWN : deadline_ms;
}

/* The time limit that an active job's hosts must keep, or 0. */
static inline int64_t job_attempt_limit_s(const struct job *job)
{
    int64_t deadline_ms = job_deadline_ms(job);
    return deadline_ms == UNKNOWN ? 0
                                  : MAX((deadline_ms - job->attempt->started_ms + 999) / 1000, 1);
}

const struct job_progress *job_progress_of(const struct job *job);
/* Takes over `progress`, which has been stored, and leaves it zero. */
void job_take_progress(struct job *job, struct job_progress *progress);
MUST_USE int job_store_progress(const struct job *job, const struct job_progress *progress,
                                struct error *err);
/* The caller frees it. */
char *job_name(const struct job *job);
/* Its stored description, which is the submission's and not yet specialised. */
MUST_USE int job_load_spec(const struct job *job, struct job_spec *spec, struct error *err);

/* Takes up a stored submission, with no jobs yet. */
struct submission *submission_new(struct manager *m, int64_t number, int64_t submitted_ms,
                                  const struct job_spec *spec);
/* Add all of a submission's jobs before anything points at one. */
struct job *submission_add_job(struct submission *submission, struct description *description,
                               int index, enum job_state state);
/* Takes what holds for the whole submission, but for its dependencies, from a changed spec. */
void submission_take_spec(struct submission *submission, const struct job_spec *spec);
/* NULL if none waits. */
struct job *submission_first_waiting(struct submission *submission);
/* Whether any job of it has started, and has not gone back to the queue. */
bool submission_has_begun(const struct submission *submission);
/* Frees a submission whose last job has ended. */
void submission_retire(struct submission *submission);

struct submission *submission_find(const struct manager *m, int64_t number);

/* NULL if it has ended or never was. */
struct job *job_find(const struct manager *m, struct job_id id);
/* Of a submission in memory, whether or not the job has ended; or NULL. */
struct job *submission_job(const struct submission *submission, int index);

/* Who holds a held job; its owner, unless another does. */
uid_t job_holder(const struct job *job);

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

/* The same for some jobs, or all of a submission's. These ask for a pass. */
void jobs_update_eligibility(struct job **jobs, size_t count);
void submission_update_eligibility(struct submission *submission);

void jobs_free(struct manager *m);
