/* store.h - jobs, grants and history on disk. It has one writer, on one connection.
 *
 * Each call happens whole or not at all, and survives a power cut after the next store_sync. On
 * SQLite it survives the process once it returns. PostgreSQL (postgres/postgres.h) keeps all the
 * calls between two syncs or none, and after a failure refuses every call. */
#pragma once
#include "base/text.h"
#include "job/id.h"
#include "job/state.h"

#define STORE_FORMAT_VERSION 2

struct store;

/* Makes the SQLite file if it is absent. One of a later format is refused untouched. */
struct store *store_open(const char *path, struct error *err);
void store_close(struct store *store);

MUST_USE int store_sync(struct store *store, struct error *err);

/* What the members of one submission have in common. */
struct submission_row {
    unsigned owner;
    const char *name;
    int priority;
    bool foreground;
    const char *request; /* JSON, as request_to_json makes it */
    const char *terms;   /* JSON: the command, its folder, dependencies and the like */
    int64_t submitted_ms;
};

/* What changes as a job lives. Numbers that do not apply are UNKNOWN, and strings NULL. */
struct progress_row {
    enum job_state state;
    int64_t started_ms, ended_ms;
    int exit_code, signal;
    const char *reason;
    const char *run; /* JSON: the grant, and what finds its processes again */
    int64_t held_by; /* the uid of whoever placed the hold; UNKNOWN also for one in format 1 */
};

struct job_row {
    struct job_id id;
    struct submission_row submission;
    const char *line; /* of a sweep, or NULL */
    struct progress_row progress;
    int64_t retried_as;
};

struct new_jobs {
    struct submission_row submission;
    enum job_state state;
    const struct text *environment; /* stored once however many jobs have it; may be empty */
    const char *script;             /* or NULL; kept out of the terms, which every report reads */
    const int *members;
    char *const *lines; /* one for each member, or NULL */
    size_t count;
    int64_t retry_of; /* a number whose like members are marked as retried, or UNKNOWN */
    int64_t nonce;    /* the client's random name for this submission, or UNKNOWN */
};

/* Numbers rise, and are never used twice. */
MUST_USE int store_add(struct store *store, const struct new_jobs *jobs, int64_t *number,
                       struct error *err);

int64_t store_last_number(const struct store *store);

/* Sets *number to the recent submission with this nonce, or to UNKNOWN. A client that got no answer
 * asks again, and must not get a second job. */
MUST_USE int store_find_nonce(struct store *store, unsigned owner, int64_t nonce, int64_t *number,
                              struct error *err);

/* Replaces a submission's name, priority, request and terms. Its jobs that have ended keep theirs.
 */
MUST_USE int store_amend(struct store *store, int64_t number, const struct submission_row *row,
                         struct error *err);

/* Gives each of the jobs the same progress. */
MUST_USE int store_update(struct store *store, const struct job_id *ids, size_t count,
                          const struct progress_row *progress, struct error *err);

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

/* Counts a job, or an array's members, by state. */
MUST_USE int store_tally(struct store *store, struct job_id id, int64_t in_state[JOB_STATE_COUNT],
                         struct error *err);

MUST_USE int store_environment(struct store *store, int64_t number, struct text *environment,
                               struct error *err);

/* Sets *script to a copy for the caller to free, or to NULL if there is none. */
MUST_USE int store_script(struct store *store, int64_t number, char **script, struct error *err);

/* Small facts that belong to no job, by topic and key. A NULL `value` removes one. */
MUST_USE int store_put_note(struct store *store, const char *topic, const char *key,
                            const char *value, struct error *err);

typedef void note_visitor(const char *key, const char *value, void *context);
MUST_USE int store_each_note(struct store *store, const char *topic, note_visitor *visit,
                             void *context, struct error *err);

/* Removes up to `most` jobs that ended before `before_ms` or are not among the last `keep` to end,
 * oldest submissions first. A submission goes whole, and only once all of it qualifies. `forget` is
 * told of each job before it goes. Returns how many went, or -1. */
MUST_USE int64_t store_prune(struct store *store, int64_t before_ms, int64_t keep, int64_t most,
                             void (*forget)(struct job_id id, void *context), void *context,
                             struct error *err);
