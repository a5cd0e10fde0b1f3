/* transition.h - the one place where a job's state changes. */
#pragma once
#include "manager/manager.h"

/* The stored reason of a job that is held because it may have run. */
#define MAY_HAVE_RUN_REASON "the store was restored from an earlier copy, and it may have run since"

struct transition {
    enum job_state state;
    const char *reason; /* of an end or a stop; or NULL */
    int64_t held_by;    /* for JOB_HELD: a uid, or UNKNOWN if nobody asked for it */
    bool may_have_run;  /* for JOB_HELD; see manager/restore.h */
    /* For the end of an attempt, or NULL. */
    const struct job_outcome *outcome;
    bool uses_retry; /* that attempt's job goes back to the queue by --retries */
    int64_t nonce;   /* for a job that has ended: of the request that queues it again */
};

/* Checks the change against the table, stores it, applies it to the queue, and tells the listeners.
 * Several jobs can change at once only while none is active, and then all do or none.
 *
 * If the store refuses, nothing changes. The exception is JOB_CLEARING, since a full disk must not
 * prevent a cancel. A job that ends may be freed, and so may its submission. */
MUST_USE int job_transition(struct manager *m, struct job **jobs, size_t count,
                            struct transition to, struct error *err);

/* Stores an active job's attempt as it now is. */
MUST_USE int job_save_attempt(struct manager *m, const struct job *job, struct error *err);

void job_emit(struct manager *m, enum job_event_kind kind, const struct job *job);
