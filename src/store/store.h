/* store.h - jobs, grants and history on disk. It has one writer, on one connection.
 *
 * Each call happens whole or not at all, and survives a power cut after the next store_sync. On
 * SQLite it survives the process once it returns. PostgreSQL (postgres/postgres.h) keeps all the
 * calls between two syncs or none, and after a failure refuses every call. */
#pragma once
#include "base/text.h"
#include "job/spec.h"
#include "job/state.h"

#define STORE_FORMAT_VERSION 3

struct store;

/* Makes the SQLite file if it is absent. One of a later format is refused untouched. */
struct store *store_open(const char *path, struct error *err);
void store_close(struct store *store);

/* As store_open, but it makes and migrates nothing. ERROR_NOT_FOUND if it is absent or empty. */
struct store *store_open_to_read(const char *path, struct error *err);

/* What to do about a SQLite store that is damaged. */
#define STORE_REMEDY                                                                       \
    "put a backup in its place, or move it aside to begin an empty queue, and remove any " \
    "store.db-wal"

MUST_USE int store_sync(struct store *store, struct error *err);

/* Says that something about to be sent or launched depends on what has been written. The loop then
 * calls store_sync_if_wanted, so that one sync serves all the writes of a step. */
void store_want_sync(struct store *store);
MUST_USE int store_sync_if_wanted(struct store *store, struct error *err);
bool store_wants_sync(const struct store *store);

/* Makes several calls happen whole or not at all. These nest, and the outermost decides. Between
 * them, store_add must not be called. */
MUST_USE int transaction_begin(struct store *store, struct error *err);
/* Commits if `result` is 0, and otherwise, or if that fails, rolls back. Returns 0 or -1. */
MUST_USE int transaction_end(struct store *store, int result, struct error *err);

struct event_row {
    int64_t seq, time_ms;
    const char *body; /* JSON */
};

/* What the members of one submission have in common. */
struct submission_row {
    unsigned owner;
    const char *name;
    int priority;
    bool foreground;
    const char *request; /* JSON, as request_to_json makes it */
    const char *spec;    /* JSON, as job_spec_encode makes it */
    int64_t submitted_ms;
};

/* What changes as a job lives. Numbers that do not apply are UNKNOWN, and strings NULL. */
struct job_status {
    enum job_state state;
    int64_t started_ms, ended_ms;
    int exit_code, signal;
    const char *reason;
    const char *attempt; /* JSON: job/record.h once it has ended, and job/attempt.h before */
    int64_t held_by;     /* the uid of whoever placed the hold; UNKNOWN also for one in format 1 */
};

/* With nothing else known. */
struct job_status job_status_of(enum job_state state);

struct job_row {
    struct job_id id;
    struct submission_row submission;
    const char *line; /* of a sweep, or NULL */
    struct job_status status;
    int64_t retried_as;
    const char *progress; /* as job_progress_encode makes it, or NULL */
    int64_t revision; /* jobs of a submission that have the same one have the same description */
};

struct new_jobs {
    struct submission_row submission;
    enum job_state state;
    const struct text *environment; /* stored once however many jobs have it; may be empty */
    const char *script;             /* or NULL; kept out of the spec, which every report reads */
    const int *indexes;
    char *const *lines; /* one for each member, or NULL */
    size_t count;
    int64_t retry_of;       /* a number whose like members are marked as retried, or UNKNOWN */
    int64_t nonce;          /* the client's random name for this submission, or UNKNOWN */
    struct event_row event; /* stored with the jobs, unless its body is NULL */
};

/* Numbers rise, and are never used twice. */
MUST_USE int store_add(struct store *store, const struct new_jobs *jobs, int64_t *number,
                       struct error *err);

int64_t store_last_number(const struct store *store);

/* Has the next number be above `number`, which was given out by a store that has been lost. A
 * smaller number than the last changes nothing. */
MUST_USE int store_skip_numbers(struct store *store, int64_t number, struct error *err);

/* Sets *number to the recent submission with this nonce, or to UNKNOWN. A client that got no answer
 * asks again, and must not get a second job. */
MUST_USE int store_find_nonce(struct store *store, unsigned owner, int64_t nonce, int64_t *number,
                              struct error *err);

/* Replaces the name, priority, request and spec of all a submission's jobs that have not ended. */
MUST_USE int store_amend(struct store *store, int64_t number, const struct submission_row *row,
                         struct error *err);
/* The same for some jobs of one submission. */
MUST_USE int store_revise(struct store *store, const struct job_id *ids, size_t count,
                          const struct submission_row *row, struct error *err);

MUST_USE int store_update(struct store *store, struct job_id id, const struct job_status *status,
                          struct error *err);

/* Puts a job back in the queue, and keeps how the attempt that it has made turned out. */
MUST_USE int store_requeue(struct store *store, struct job_id id, const struct job_status *attempt,
                           struct error *err);

/* The same for a job that has ended. */
MUST_USE int store_reopen(struct store *store, struct job_id id, struct error *err);
MUST_USE int store_put_progress(struct store *store, struct job_id id, const char *progress,
                                struct error *err);

/* Visits the last `most` of a job's earlier attempts, oldest first. */
typedef void attempt_visitor(int number, const struct job_status *attempt, void *context);
MUST_USE int store_each_attempt(struct store *store, struct job_id id, int64_t most,
                                attempt_visitor *visit, void *context, struct error *err);

struct job_filter {
    struct job_id first, last; /* inclusive */
    bool live_only;
    bool unsuccessful_only; /* ended, not done, and not retried */
    int64_t owner;          /* this and the rest may be UNKNOWN */
    int64_t ended_from_ms, limit;
};

/* Matches every job. */
struct job_filter job_filter_all(void);

/* Matches a job, or all members of an array. */
struct job_filter job_filter_id(struct job_id id);

/* The row's strings last until it returns. It may read the store, except by store_each. A negative
 * result ends the walk as a failure. */
typedef int job_visitor(const struct job_row *row, void *context, struct error *err);

/* In order of id. */
MUST_USE int store_each(struct store *store, const struct job_filter *filter, job_visitor *visit,
                        void *context, struct error *err);

/* Moves *from_ms later, if need be, until at most `most` jobs have ended from then on. */
MUST_USE int store_narrow_to_last_ends(struct store *store, int64_t most, int64_t *from_ms,
                                       struct error *err);

/* Fills the empty `spec`, even if its stored form is damaged and this fails. */
MUST_USE int job_row_spec(const struct job_row *row, struct job_spec *spec, struct error *err);

/* Counts a job, or an array's members, by state. */
MUST_USE int store_tally(struct store *store, struct job_id id, int64_t in_state[JOB_STATE_COUNT],
                         struct error *err);

MUST_USE int store_environment(struct store *store, int64_t number, struct text *environment,
                               struct error *err);

/* Sets *script to a copy for the caller to free, or to NULL if there is none. */
MUST_USE int store_script(struct store *store, int64_t number, char **script, struct error *err);

MUST_USE int store_add_event(struct store *store, const struct event_row *event, struct error *err);
/* 0 if there is none, or -1. */
MUST_USE int64_t store_last_event(struct store *store, struct error *err);
/* Visits up to `most` events after `after_seq` that are no older than `since_ms`, in order. */
typedef void event_visitor(const struct event_row *event, void *context);
MUST_USE int store_each_event(struct store *store, int64_t after_seq, int64_t since_ms,
                              int64_t most, event_visitor *visit, void *context, struct error *err);
/* Removes up to `most` of the oldest events: those from before `before_ms`, and those that are not
 * among the last `keep`. The very last always stays. Returns how many went, or -1. */
MUST_USE int64_t store_prune_events(struct store *store, int64_t before_ms, int64_t keep,
                                    int64_t most, struct error *err);

/* A key-value table, for what belongs to no job. A NULL `value` removes one. */
MUST_USE int store_kv_put(struct store *store, const char *namespace, const char *key,
                          const char *value, struct error *err);

/* Adds the value to `value`, if there is one. */
MUST_USE int store_kv_get(struct store *store, const char *namespace, const char *key,
                          struct text *value, struct error *err);

typedef void kv_visitor(const char *key, const char *value, void *context);
MUST_USE int store_kv_each(struct store *store, const char *namespace, kv_visitor *visit,
                           void *context, struct error *err);

/* Is asked before a submission is removed, in the same transaction, and may use the store but for
 * store_prune. Returns 1 to let it go, 0 to keep it, or -1. */
typedef int prune_check(int64_t number, void *context, struct error *err);

/* Removes up to `most` jobs that ended before `before_ms` or are not among the last `keep` to end,
 * oldest submissions first. A submission goes whole, and only once all of it qualifies. Returns how
 * many jobs went, or -1. */
MUST_USE int64_t store_prune(struct store *store, int64_t before_ms, int64_t keep, int64_t most,
                             prune_check *may_go, void *context, struct error *err);
